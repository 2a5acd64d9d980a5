"""Places in a variable, in its own dimensions and coordinates."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from pytest_evalcontract.host.errors import EvidenceError
from pytest_evalcontract.verdict.closeness import Region
from pytest_evalcontract.verdict.numbers import format_number

from .formats.contents import Contents, Variable, format_attribute, reading

_TIME_NAMES = ("time", "times", "t", "step", "timestep", "time_step")
_ROW_NAMES = ("index", "id", "row", "date", "datetime", "timestamp", "iteration", "epoch")


@dataclass(frozen=True)
class Axis:
    name: str
    size: int
    coordinate: Variable | None = None
    is_named: bool = True

    @property
    def is_time(self) -> bool:
        return self.name.lower() in _TIME_NAMES or bool(self.coordinate and self.coordinate.holds_times)

    def describe(self, first: int, last: int | None = None) -> str:
        """One index or an inclusive span of them, such as `x[3..5] = 0.3 to 0.5 m`."""
        indices = [first] if last in (None, first) else [first, last]
        text = f"{self.name}[{'..'.join(map(str, indices))}]"
        if self.coordinate is None:
            return text
        try:
            values = [_format_coordinate(self.coordinate, index) for index in indices if index is not None]
        except EvidenceError:  # the comparison of the coordinate itself says why
            return text
        return f"{text} = {' to '.join(values)} {units_of(self.coordinate)}".rstrip()


def units_of(variable: Variable) -> str:
    units = format_attribute(variable.meaning.get("units", ""))[:80]
    return "" if units == "1" else units


def axes_of(contents: Contents, name: str, count: int | None = None) -> list[Axis]:
    """A variable's axes. A field of a compound type may have more, which `count` asks for."""
    variable, axes = contents.variables[name], []
    for position, size in enumerate(variable.shape):
        scale = variable.scales[position] if variable.scales else ""
        label = variable.axes[position] if variable.axes else scale.rpartition("/")[2]
        found = (contents.variables.get(path) for path in (scale, *_paths_in_scope(name, label)) if label)
        coordinate = next((each for each in found if each and each.shape == (size,) and not each.refusal), None)
        axes.append(Axis(label or f"axis{position}", size, coordinate, is_named=bool(label)))
    return axes + [Axis(f"axis{position}", 0, is_named=False) for position in range(len(axes), count or 0)]


def is_coordinate(contents: Contents, name: str) -> bool:
    variable = contents.variables[name]
    is_scale = any(name in other.scales for other in contents.variables.values())
    return variable.is_index or is_scale or variable.axes == (name.rpartition("/")[2],)


def may_be_coordinate(contents: Contents, name: str) -> bool:
    """Tables and NumPy files do not mark their coordinates, and a `time` may be a result as well."""
    variable = contents.variables[name]
    is_called_so = name.rpartition("/")[2].lower() in (*_TIME_NAMES, *_ROW_NAMES)
    return variable.holds_times or (is_called_so and len(variable.shape) == 1)


def describe_point(axes: Iterable[Axis], index: Iterable[int]) -> str:
    return ", ".join(axis.describe(at) for axis, at in zip(axes, index, strict=True))


def place_rows(axes: Sequence[Axis], index: Sequence[int], region: Region) -> list[tuple[str, str]]:
    """The lines of a message that say where its worst element lies, and where all that fail do."""
    rows = []
    if any(axis.is_named for axis in axes):
        rows.append(("worst at", describe_point(axes, index)))
    spans = list(zip(axes, region.spans, strict=True))
    if any(first != last for first, last in region.spans):
        rows.append(("all within", ", ".join(axis.describe(*span) for axis, span in spans)))
    rows += [("first at", axis.describe(first)) for axis, (first, _) in spans if axis.is_time][:1]
    return rows


def _paths_in_scope(variable: str, axis: str) -> list[str]:
    """A coordinate has its dimension's name, and stands in the variable's group or in one above it."""
    groups = variable.split("/")[:-1]
    return ["/".join([*groups[:depth], axis]) for depth in range(len(groups), -1, -1)]


def _format_coordinate(coordinate: Variable, index: int) -> str:
    with reading("a coordinate"):
        block = coordinate.read((slice(index, index + 1),))
    if np.ma.is_masked(block):
        return "missing"
    if block.dtype.kind != "f":
        return format_attribute(block)[:80]
    # Six digits would not tell neighbouring times apart, if they count from a distant origin.
    value = float(block[0])
    return f"{value:.12g}" if abs(value) >= 1e4 else format_number(value)
