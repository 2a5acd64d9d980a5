"""Two candidates' outputs for the same rows, compared as they arrive and never held whole."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from pytest_evalcontract.contract.common import Closeness
from pytest_evalcontract.text.wording import join_names

from .closeness import ArrayComparison, shape_fault
from .distances import Array

# One output for consecutive rows: an array whose first axis is the rows or, if their shapes differ, an array a row.
RowValues = Array | list[Array]
Outputs = Mapping[str, RowValues]
BY_CLASS = "proba_("  # starts the name of an output that goes on to list the class of each of its columns


@dataclass(frozen=True)
class Difference:
    """Why one output is not close to the other candidate's."""

    message: str
    row: int | None = None  # the worst


class OutputComparison:
    def __init__(self, tolerance: Closeness) -> None:
        self._tolerance = tolerance
        self._comparisons: dict[str, ArrayComparison] = {}
        self._mismatches: dict[str, Difference] = {}  # the first of each output that kept it from being compared
        self.rows = 0
        self.could_be_labels = True  # each output so far has been one whole number a row

    @property
    def count(self) -> int:
        """How many numbers have been compared."""
        return sum(comparison.count for comparison in self._comparisons.values())

    @property
    def is_all_blank(self) -> bool:
        """Whether every number was missing or not finite on both sides."""
        return all(comparison.blank == comparison.count for comparison in self._comparisons.values())

    def take(self, ours: Iterable[Outputs], theirs: Iterable[Outputs]) -> None:
        """Both cover the same rows in the same order, but may cut them into other batches."""
        for our_part, their_part in _in_step(iter(ours), iter(theirs)):
            self._add(our_part, their_part)

    def differences(self) -> list[Difference]:
        found = dict(self._mismatches)
        for name, comparison in self._comparisons.items():
            if name not in found and (fault := comparison.fault()):
                found[name] = Difference(fault, comparison.worst_index[0] if comparison.worst_index else None)
        return list(found.values())

    def _add(self, ours: Outputs, theirs: Outputs) -> None:
        if (partners := _partners(ours, theirs)) is None:
            message = (
                f"its scores are in {join_names(ours)}, but those of the reference are in "
                f"{join_names(theirs)}; a `predict` function can pick those that must agree"
            )
            cause = "class-mismatch" if len(ours) == len(theirs) else "count-mismatch"
            self._mismatches.setdefault("", Difference(f"outputs: {cause}: {message}"))
        else:
            for name, other in partners.items():
                self._add_output(name, ours[name], theirs[other])
        self.rows += _length(ours)

    def _add_output(self, name: str, ours: RowValues, theirs: RowValues) -> None:
        if name not in self._comparisons:
            self._comparisons[name] = ArrayComparison(name, self._tolerance)
        if isinstance(ours, list) or isinstance(theirs, list):
            for offset, (one, other) in enumerate(zip(ours, theirs, strict=True)):
                self._add_block(name, np.asanyarray(one)[np.newaxis], np.asanyarray(other)[np.newaxis], offset)
        else:
            self._add_block(name, ours, theirs, 0)

    def _add_block(self, name: str, ours: Array, theirs: Array, offset: int) -> None:
        row = self.rows + offset
        if ours.ndim != theirs.ndim:
            ours, theirs = _without_lone_column(ours), _without_lone_column(theirs)
        if fault := shape_fault(f"a row of {name}", ours.shape[1:], theirs.shape[1:]):
            self._mismatches.setdefault(name, Difference(fault, row))
            return
        self._comparisons[name].add(ours, theirs, [row] + [0] * (ours.ndim - 1))
        self.could_be_labels = self.could_be_labels and _are_whole_numbers(ours) and _are_whole_numbers(theirs)


def _partners(ours: Outputs, theirs: Outputs) -> dict[str, str] | None:
    """Outputs of one name belong together. An export may rename the others, but it keeps their order."""
    if len(ours) != len(theirs):
        return None
    our_own, their_own = [name for name in ours if name not in theirs], [name for name in theirs if name not in ours]
    renamed = dict(zip(our_own, their_own, strict=True))
    if any(name.startswith(BY_CLASS) and other.startswith(BY_CLASS) for name, other in renamed.items()):
        return None
    return {name: renamed.get(name, name) for name in ours}


def _without_lone_column(values: Array) -> Array:
    return values[:, 0] if values.shape[1:] == (1,) else values


def _are_whole_numbers(values: Array) -> bool:
    values = _without_lone_column(values)
    return values.ndim == 1 and (values.dtype.kind != "f" or bool((values == np.round(values)).all()))


def _in_step(ours: Iterator[Outputs], theirs: Iterator[Outputs]) -> Iterator[tuple[Outputs, Outputs]]:
    """Pairs of pieces that hold the same rows."""
    one, other = next(ours, None), next(theirs, None)
    while one is not None and other is not None:
        rows = min(_length(one), _length(other))
        yield _cut(one, slice(rows)), _cut(other, slice(rows))
        one = _cut(one, slice(rows, None)) if rows < _length(one) else next(ours, None)
        other = _cut(other, slice(rows, None)) if rows < _length(other) else next(theirs, None)
    if one is not None or other is not None:
        raise ValueError("the two candidates' outputs are for different numbers of rows")


def _length(outputs: Outputs) -> int:
    return len(next(iter(outputs.values())))


def _cut(outputs: Outputs, rows: slice) -> Outputs:
    return {name: values[rows] for name, values in outputs.items()}
