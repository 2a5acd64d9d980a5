"""What a file of arrays holds, whatever its format, and how to walk two of its arrays in bounded memory."""

import itertools
import math
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Self

import numpy as np

from pytest_evalcontract.contract.doubts import Remark
from pytest_evalcontract.host.errors import EvidenceError
from pytest_evalcontract.text.wording import suggest_name
from pytest_evalcontract.verdict.distances import Array
from pytest_evalcontract.verdict.labels import TIME_ATTRIBUTES, is_time

Box = tuple[slice, ...]

BOX_BYTES = 4 << 20
FILL_ATTRIBUTES = ("_FillValue", "missing_value")
# The CF conventions keep a map projection, a mesh or a geometry in the attributes of a scalar that has no value.
_PLACEHOLDER_ATTRIBUTES = {"grid_mapping_name", "crs_wkt", "spatial_ref", "cf_role", "geometry_type"}
ONLY_ARRAY = "array"  # what a contract and its messages call the one variable of a file that gives it no name
TEXT_BYTES = 256  # assumed of an element of variable length


@dataclass(frozen=True)
class Variable:
    shape: tuple[int, ...]
    itemsize: int
    read: Callable[[Box], Array]
    grain: tuple[int, ...] | None = None  # the smallest box that is cheap to read: a chunk, or a run of bytes
    fortran: bool = False
    meaning: dict[str, Any] = field(default_factory=dict)  # attributes without which equal numbers are not equal
    axes: tuple[str, ...] = ()  # the names of its dimensions, if it has them
    scales: tuple[str, ...] = ()  # the variables that give each axis's coordinates, where its name does not tell
    holds_times: bool = False
    is_placeholder: bool = False  # it exists for its attributes, and is not meant to have a value
    is_index: bool = False  # the labels of a table's rows
    refusal: str = ""  # why its values are not to be read
    stray_text: str = ""  # the first cell that is no number, in a column that is mostly numbers and is held as text
    hides_non_finite: bool = False  # whether such a column spells a NaN or an infinity

    def described_by(
        self, keys: Collection[str], read: Callable[[str], Any], labels: Mapping[str, int] | None = None
    ) -> Self:
        """With what its attributes say of it by the CF conventions, and the `labels` of an enum."""
        meaning = {key: read(key) for key in ("units", "calendar") if key in keys} | self.meaning
        if labels:
            meaning["labels"] = sorted(f"{label}={code}" for label, code in labels.items())
        holds_times = is_time({key: read(key) for key in TIME_ATTRIBUTES if key in keys})
        is_placeholder = not self.shape and not _PLACEHOLDER_ATTRIBUTES.isdisjoint(keys)
        return replace(self, meaning=meaning, holds_times=holds_times, is_placeholder=is_placeholder)

    def blocks(self, name: str) -> Iterator[tuple[list[int], Array]]:
        """Each block, after the index of its first element. `name` is what a message calls the variable."""
        for box in boxes(self, self):
            with reading(name):
                block = self.read(box)
            yield [part.start for part in box], block


@dataclass
class Contents:
    variables: dict[str, Variable] = field(default_factory=dict)
    dimensions: dict[str, set[int]] = field(default_factory=dict)  # HDF5 lets one label stand for several sizes
    attributes: dict[str, Callable[[], Any]] = field(default_factory=dict)  # read only if asked for
    unreadable: list[str] = field(default_factory=list)  # why some values cannot be compared
    remarks: list[Remark] = field(default_factory=list)

    def add(self, name: str, variable: Variable) -> None:
        self.variables[name or ONLY_ARRAY] = variable
        for axis, size in enumerate(variable.shape):
            self.add_dimension(f"{name}.axis{axis}" if name else f"axis{axis}", size)

    def add_attributes(self, owner: str, keys: Iterable[str], read: Callable[[str], Any]) -> None:
        self.attributes |= {f"{owner}:{key}" if owner else key: partial(read, key) for key in keys}

    def add_dimension(self, name: str, size: int) -> None:
        self.dimensions.setdefault(name, set()).add(size)


@contextmanager
def reading(name: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # noqa: BLE001 - a damaged file makes its library raise nearly any type
        cause = error if isinstance(error, EvidenceError) else f"{type(error).__name__}: {str(error)[:500]}"
        raise EvidenceError(f"{name} cannot be read: {cause}") from None


def refuse_pickle(box: Box) -> Array:
    raise EvidenceError("it holds pickled objects, which are never loaded; save numbers or text")


def in_type_of(block: Array, number: Any) -> Any:
    """A marker or limit is often written in a wider float type than the data's, and means its rounded value."""
    with np.errstate(over="ignore"):
        return number.astype(block.dtype) if block.dtype.kind == "f" else number


def mask_markers(block: Array, attributes: Iterable[Any]) -> Array:
    """Masks the elements that equal a fill value. Each attribute may hold several."""
    for markers in map(np.ravel, attributes):
        if markers.dtype.kind in "iuf":
            for marker in markers:
                block = np.ma.masked_where(block == in_type_of(block, marker), block)
    return block


def grown(grain: Sequence[int], shape: Sequence[int], most: int, *, fortran: bool) -> tuple[int, ...]:
    """As many whole grains as fit in `most` elements, along the axes that vary fastest."""
    box = list(grain)
    for axis in range(len(box)) if fortran else reversed(range(len(box))):
        box[axis] = max(1, min(shape[axis], box[axis] * max(1, most // math.prod(box))))
        if box[axis] < shape[axis]:
            break
    return tuple(box)


def boxes(ours: Variable, theirs: Variable, fixed: Mapping[int, int] | None = None) -> Iterator[Box]:
    """Boxes that cover both arrays once, cut to suit the storage of each. `fixed` holds some axes at one index."""
    if refusal := ours.refusal or theirs.refusal:
        raise EvidenceError(refusal)
    fixed = fixed or {}
    shape = [1 if axis in fixed else size for axis, size in enumerate(ours.shape)]
    most = max(1, BOX_BYTES // max(ours.itemsize, theirs.itemsize, 1))
    grains = [side.grain or (1,) * len(shape) for side in (ours, theirs)]
    grain = [max(1, min(size, max(pair))) for size, *pair in zip(shape, *grains, strict=True)]
    # Chunks that cross each other can span the whole array. A single chunk is in memory when read in any case.
    while math.prod(grain) > max(8 * most, *map(math.prod, grains)):
        longest = grain.index(max(grain))
        grain[longest] = (grain[longest] + 1) // 2
    steps = grown(grain, shape, most, fortran=ours.fortran)
    axes = [
        [slice(start, min(start + step, size)) for start in range(0, size, step)]
        for size, step in zip(shape, steps, strict=True)
    ]
    for axis, index in fixed.items():
        axes[axis] = [slice(index, index + 1)]
    if ours.fortran:
        return (box[::-1] for box in itertools.product(*axes[::-1]))
    return itertools.product(*axes)


def describe_absence(noun: str, name: str, present: Mapping[str, object]) -> str:
    return f"{noun} `{name}` is missing{suggest_name(name, present) or f'; the file has no {noun}s'}"


def format_attribute(value: Any) -> str:
    items = (item.decode(errors="replace") if isinstance(item, bytes) else str(item) for item in np.ravel(value))
    return ", ".join(items)
