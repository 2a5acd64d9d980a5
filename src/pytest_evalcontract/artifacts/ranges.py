"""Physical limits: every value of a variable is finite, and lies within its range."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from pytest_evalcontract.contract.validation.schema import Artifact, ValueRange
from pytest_evalcontract.host.errors import EvidenceError
from pytest_evalcontract.verdict.closeness import Region
from pytest_evalcontract.verdict.distances import Array, holds_numbers, rounded
from pytest_evalcontract.verdict.numbers import as_fraction, format_block

from .formats.contents import Contents, describe_absence, in_type_of
from .places import axes_of, place_rows, units_of


def range_faults(artifact: Artifact, contents: Contents) -> Iterator[str]:
    for name, limits in artifact.ranges.items():
        if name not in contents.variables:
            yield f"`ranges`: {describe_absence('variable', name, contents.variables)}"
            continue
        try:
            yield from _faults_of(name, limits, contents, may_be_missing=_mask_is_compared(artifact, name))
        except EvidenceError as error:
            yield str(error)


def _mask_is_compared(artifact: Artifact, name: str) -> bool:
    """Whether a reference says which values may be missing. Without one, a land mask looks like a run that blew up."""
    tolerance = artifact.numerical_tolerances
    return bool(artifact.reference and tolerance and tolerance.non_finite == "match" and not artifact.ignores(name))


@dataclass
class _Offenders:
    """The elements that fail in one way, and the worst of them."""

    count: int = 0
    region: Region = field(default_factory=Region)
    index: tuple[int, ...] = ()
    value: Any = None
    excess: float = -1.0

    def add(self, block: Array, flags: Array, origin: list[int], limit: float | None = None) -> None:
        """Without a limit that they lie beyond, the first is the worst."""
        self.count += int(np.count_nonzero(flags))
        self.region.add(flags, origin)
        at, excess = int(flags.argmax()), 0.0
        if limit is not None:
            beyond = np.asarray(block)[flags]
            farthest = max(beyond.min(), beyond.max(), key=lambda value: abs(float(value) - limit))
            at, excess = int((flags & (np.asarray(block) == farthest)).argmax()), abs(float(farthest) - limit)
        if excess > self.excess:
            inside = np.unravel_index(at, flags.shape)
            self.index = tuple(int(offset) + start for offset, start in zip(inside, origin, strict=True))
            self.value, self.excess = block[inside], excess


def _faults_of(name: str, limits: ValueRange, contents: Contents, *, may_be_missing: bool) -> Iterator[str]:
    variable = contents.variables[name]
    not_finite, outside = _Offenders(), _Offenders()
    total = present = 0
    for origin, block in variable.blocks(f"the artifact's `{name}`"):
        if block.dtype.kind == "c" or not holds_numbers(block):
            raise EvidenceError(f"{name}: unjudgeable: `ranges` needs real numbers, not values of type {block.dtype}")
        values = np.asarray(block)
        missing = np.ma.getmaskarray(block) | np.isnan(rounded(values))
        blank = missing | np.isinf(rounded(values))
        total, present = total + values.size, present + values.size - int(np.count_nonzero(missing))
        if (flags := blank & ~missing if may_be_missing else blank).any():
            not_finite.add(block, flags, origin)
        for limit, beyond in _beyond(values, limits):
            if (flags := beyond & ~blank).any():
                outside.add(block, flags, origin, limit)

    if not present and not not_finite.count:
        yield f"{name}: unjudgeable: it holds no value, so its range was not checked"
    units = units_of(variable)
    for found, reason in (not_finite, "not-finite: missing or not finite"), (outside, "range: outside its range"):
        if found.count:
            headline = f"{name}: {reason}"
            if found.index:
                headline += f" in {found.count:,} of {total:,} elements, worst at {list(found.index)}"
            value = "missing (masked, or a fill value)" if found.value is np.ma.masked else f"{found.value!s}"
            rows = [("actual", value), ("allowed", f"{limits}{f' ({units})' if units else ''}")]
            rows += place_rows(axes_of(contents, name), found.index, found.region)
            if found is not_finite and not may_be_missing:
                rows.append(("note", "a mask is accepted where a `reference` has it too, under `nonFinite: match`"))
            yield format_block(headline, *rows)


def _beyond(values: Array, limits: ValueRange) -> Iterator[tuple[float, Array]]:
    """Each limit, and the elements beyond it. Integers meet the nearest integer within it, so nothing is rounded."""
    for limit, is_beyond, inward in (limits.lower, np.less, math.ceil), (limits.upper, np.greater, math.floor):
        if limit is None:
            continue
        if values.dtype.kind in "iu":
            yield limit, is_beyond(values, inward(as_fraction(limit)))
        elif values.dtype.kind == "O":
            yield limit, is_beyond(np.where(np.isnan(rounded(values)), 0.0, values), np.array(limit, object))
        else:  # a limit means its value in the data's type, unless it is so small that this would be zero
            yield limit, is_beyond(values, in_type_of(values, np.float64(limit)) or np.float64(limit))
