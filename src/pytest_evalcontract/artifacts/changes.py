"""How a new version of a reference differs from the old one, variable by variable, for someone who must accept it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from pytest_evalcontract.contract.common import Closeness
from pytest_evalcontract.contract.validation.schema import Artifact, CheckTolerance
from pytest_evalcontract.host.errors import EvidenceError
from pytest_evalcontract.verdict.closeness import ArrayComparison
from pytest_evalcontract.verdict.distances import Array
from pytest_evalcontract.verdict.numbers import format_number

from .findings import format_count
from .formats import Format, opened
from .formats.contents import Contents
from .inspection import reference_format
from .long_numbers import long_number_fault
from .pairs import Pair
from .places import axes_of, describe_point, units_of


@dataclass
class Changes:
    lines: list[str] = field(default_factory=list)  # one for each variable that differs
    with_new_gaps: set[str] = field(default_factory=set)  # the variables that have lost finite values


def changes_between(artifact: Artifact, new: Path, kind: Format, old: Path) -> Changes:
    """Raises `EvidenceError` if either file cannot be opened. Ignored variables are left out."""
    with opened(new, kind) as ours, opened(old, reference_format(old, "the old reference", new, kind)) as theirs:
        return changes_of_contents(ours, theirs, artifact.numerical_tolerances, artifact.ignores)


def changes_of_contents(
    new: Contents, old: Contents, tolerance: CheckTolerance | None, is_ignored: Callable[[str], bool]
) -> Changes:
    changes = Changes([*new.unreadable, *old.unreadable])
    for name in {**old.variables, **new.variables}:
        if is_ignored(name):
            continue
        if name not in new.variables:
            changes.lines.append(f"{name}: removed")
        elif name not in old.variables:
            changes.lines.append(f"{name}: added, with shape {list(new.variables[name].shape)}")
        else:
            try:
                _add_variable(changes, new, Pair(name, new.variables[name], old.variables[name]), tolerance)
            except EvidenceError as error:
                changes.lines.append(str(error))
    return changes


def _add_variable(changes: Changes, new: Contents, pair: Pair, tolerance: CheckTolerance | None) -> None:
    pair.require_same_meaning()
    equality = Closeness.model_validate({"absolute": 0, "nonFinite": "match"})
    fields: dict[str, _FieldChange] = {}
    for name, actual, reference, origin in pair.blocks():
        if name not in fields:
            bounded = pair.comparison(name, tolerance.of(pair.name)) if tolerance else None
            fields[name] = _FieldChange(pair.comparison(name, equality), bounded)
        fields[name].add(actual, reference, origin)
    for name, change in fields.items():
        if change.exact.unjudgeable:
            changes.lines.append(f"{name}: {change.exact.unjudgeable}")
        elif change.exact.differing:
            changes.lines.append(f"{name}: {'; '.join(change.phrases(new, pair))}")
        elif fault := long_number_fault(pair, equality):
            changes.lines.append(fault.splitlines()[0])
        if change.lost:
            changes.with_new_gaps.add(pair.name)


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
        if actual.dtype.kind in "iufc" and reference.dtype.kind in "iufc":
            is_finite, was_finite = (np.isfinite(np.asarray(s)) & ~np.ma.getmaskarray(s) for s in (actual, reference))
            self.lost += int(np.count_nonzero(was_finite & ~is_finite))
            self.gained += int(np.count_nonzero(is_finite & ~was_finite))
            old_values = np.asarray(reference)[was_finite].astype(np.result_type(reference.dtype, np.float64))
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
