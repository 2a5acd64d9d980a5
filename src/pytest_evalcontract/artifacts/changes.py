"""How a new version of a reference differs from the old one, variable by variable, for someone who must accept it."""

import operator
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import filterfalse
from pathlib import Path

import numpy as np

from pytest_evalcontract.contract.common import Closeness
from pytest_evalcontract.contract.validation.schema import Artifact, CheckTolerance
from pytest_evalcontract.host.errors import EvidenceError
from pytest_evalcontract.text.wording import format_count
from pytest_evalcontract.verdict.closeness import ArrayComparison
from pytest_evalcontract.verdict.distances import Array, holds_numbers, rounded
from pytest_evalcontract.verdict.numbers import format_number

from .formats import Format, opened
from .formats.contents import Contents
from .inspection import reference_format
from .pairs import Pair
from .places import axes_of, describe_point, units_of

_EQUALITY = Closeness.model_validate({"absolute": 0, "nonFinite": "match"})


@dataclass
class Changes:
    lines: list[str] = field(default_factory=list)  # one for each variable that differs
    lost: list[str] = field(default_factory=list)  # the variables of which the new version lacks some values, or all


def changes_between(artifact: Artifact, new: Path, kind: Format, old: Path) -> Changes:
    """Raises `EvidenceError` if either file cannot be opened. Ignored variables are left out."""
    with opened(new, kind) as ours, opened(old, reference_format(old, "the old reference", new, kind)) as theirs:
        return changes_of_contents(ours, theirs, artifact.numerical_tolerances, artifact.ignores)


def changes_of_contents(
    new: Contents, old: Contents, tolerance: CheckTolerance | None, is_ignored: Callable[[str], bool]
) -> Changes:
    changes = Changes([*new.unreadable, *old.unreadable])
    for name in filterfalse(is_ignored, {**old.variables, **new.variables}):
        if name not in old.variables:
            changes.lines.append(f"{name}: added, with shape {list(new.variables[name].shape)}")
        elif name not in new.variables:
            changes.lines.append(f"{name}: removed")
            changes.lost.append(name)
        elif _add_variable(changes.lines, new, Pair(name, new.variables[name], old.variables[name]), tolerance):
            changes.lost.append(name)
    return changes


def _add_variable(lines: list[str], new: Contents, pair: Pair, tolerance: CheckTolerance | None) -> bool:
    """Describes its change, and tells whether values are lost."""
    fields: dict[str, _FieldChange] = {}
    try:
        for name, actual, reference, origin in pair.blocks():
            if name not in fields:
                bounded = pair.comparison(name, tolerance.of(pair.name)) if tolerance else None
                fields[name] = _FieldChange(pair.comparison(name, _EQUALITY), bounded)
            fields[name].add(actual, reference, origin)
    except EvidenceError as error:
        lines.append(str(error))
        return _has_shrunk(pair)
    for name, change in fields.items():
        if change.exact.unjudgeable:
            lines.append(f"{name}: {change.exact.unjudgeable}")
        elif change.exact.differing:
            lines.append(f"{name}: {'; '.join(change.phrases(new, pair))}")
    return any(change.lost or change.exact.unjudgeable for change in fields.values())


def _has_shrunk(pair: Pair) -> bool:
    """For versions whose elements do not pair up. A finer grid does not make up for fewer steps."""
    ours, theirs = pair.ours, pair.theirs
    if len(ours.shape) == len(theirs.shape) and any(map(operator.lt, ours.shape, theirs.shape)):
        return True
    try:
        now, before = (sum(_has_value(block).sum() for _, block in side.blocks(pair.name)) for side in (ours, theirs))
    except EvidenceError:
        return True
    return bool(now < before)


def _has_value(block: Array) -> Array:
    if block.dtype.names:
        return np.ones(block.shape, bool)
    present = ~np.ma.getmaskarray(block)
    if holds_numbers(block) or block.dtype.kind in "mM":
        present &= np.isfinite(rounded(np.asarray(block)))
    return present


@dataclass
class _FieldChange:
    exact: ArrayComparison
    bounded: ArrayComparison | None  # under the contract's tolerance
    lost: int = 0  # elements that were finite, and are now missing or not finite
    gained: int = 0
    scale: float = 0.0  # the largest modulus among the old values

    def add(self, actual: Array, reference: Array, origin: list[int]) -> None:
        self.exact.add(actual, reference, origin)
        if self.bounded:
            self.bounded.add(actual, reference, origin)
        is_finite, was_finite = _has_value(actual), _has_value(reference)
        self.lost += int(np.count_nonzero(was_finite & ~is_finite))
        self.gained += int(np.count_nonzero(is_finite & ~was_finite))
        if holds_numbers(reference):
            old_values = rounded(np.asarray(reference)[was_finite])
            old_values = old_values.astype(np.result_type(old_values.dtype, np.float64))
            self.scale = max(self.scale, float(np.abs(old_values).max(initial=0)))

    def phrases(self, new: Contents, pair: Pair) -> Iterator[str]:
        yield f"{self.exact.differing:,} of {format_count(self.exact.count, 'element')} changed"
        if self.exact.farthest:
            index, distance = self.exact.farthest
            size = f"by up to {format_number(distance)} {units_of(pair.ours)}".rstrip()
            if self.scale and not pair.theirs.holds_times:
                size += f" ({distance / self.scale:.2g} of the largest old value)"
            yield f"{size} at {describe_point(axes_of(new, pair.name, len(index)), index)}" if index else size
        if self.lost:
            yield f"{self.lost:,} became missing or not finite"
        if self.gained:
            yield f"{self.gained:,} were missing or not finite before"
        if self.bounded:
            beyond = self.bounded.differing
            yield f"{beyond:,} beyond {self.bounded.tolerance}" if beyond else f"all within {self.bounded.tolerance}"
