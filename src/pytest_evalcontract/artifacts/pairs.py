"""One variable of an artifact and of its reference, read side by side."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

from pytest_evalcontract.contract.common import Closeness
from pytest_evalcontract.host.errors import EvidenceError
from pytest_evalcontract.verdict.closeness import ArrayComparison, shape_fault
from pytest_evalcontract.verdict.distances import Array
from pytest_evalcontract.verdict.labels import mean_step

from .formats.contents import Variable, boxes, format_attribute, reading


@dataclass(frozen=True)
class Pair:
    name: str
    ours: Variable
    theirs: Variable

    def _require_same_meaning(self) -> None:
        name, ours, theirs = self.name, self.ours, self.theirs
        if fault := shape_fault(name, ours.shape, theirs.shape):
            raise EvidenceError(fault)
        pairs = {key: (ours.meaning.get(key), theirs.meaning.get(key)) for key in {**ours.meaning, **theirs.meaning}}
        if len(ours.axes) > 1 and theirs.axes:  # on a square grid, the shape does not show a transposed field
            pairs["dimensions"] = ours.axes, theirs.axes
        for key, pair in pairs.items():
            found, expected = ("none" if value is None else repr(format_attribute(value)) for value in pair)
            if found != expected:
                raise EvidenceError(f"{name}: {key}: {found}, but the reference has {expected}")

    def comparison(self, field: str, tolerance: Closeness) -> ArrayComparison:
        """A new comparison, to which the blocks of one field can be added."""
        return ArrayComparison(field, tolerance, time_step=self._time_step)

    def compared(self, tolerance: Closeness) -> list[ArrayComparison]:
        """One comparison for a plain variable, and one for each field of a compound one."""
        comparisons: dict[str, ArrayComparison] = {}
        for field, actual, reference, origin in self.blocks():
            comparisons.setdefault(field, self.comparison(field, tolerance)).add(actual, reference, origin)
        return list(comparisons.values())

    def blocks(self, fixed: Mapping[int, int] | None = None) -> Iterator[tuple[str, Array, Array, list[int]]]:
        """Each block's field, its two sides and its origin. A plain variable is one field, with its own name."""
        self._require_same_meaning()
        name = self.name
        for box in boxes(self.ours, self.theirs, fixed):
            with reading(f"the artifact's `{name}`"):
                actual = _fields(name, self.ours.read(box))
            with reading(f"the reference's `{name}`"):
                reference = _fields(name, self.theirs.read(box))
            layout, wanted = ({key: list(part.shape) for key, part in side.items()} for side in (actual, reference))
            if layout != wanted:
                raise EvidenceError(
                    f"{name}: shape-mismatch: its fields are {layout}, but the reference's are {wanted}"
                )
            for field, block in actual.items():
                yield field, block, reference[field], [part.start for part in box] + [0] * (block.ndim - len(box))

    @cached_property
    def _time_step(self) -> float | None:
        if not (self.ours.holds_times or self.theirs.holds_times):
            return None
        return mean_step(block for _, block in self.theirs.blocks(f"the reference's `{self.name}`"))


def _fields(name: str, block: Array) -> dict[str, Array]:
    """A compound type is compared field by field."""
    if block.dtype.names is None:
        return {name: block}
    return dict(leaf for field in block.dtype.names for leaf in _fields(f"{name}.{field}", block[field]).items())
