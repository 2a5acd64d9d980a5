"""Numbers that a table writes out with more digits than a double holds, and which are therefore compared again."""

import math
from collections.abc import Iterator
from decimal import Decimal
from fractions import Fraction

import numpy as np

from pytest_evalcontract.contract.common import Closeness
from pytest_evalcontract.verdict.numbers import format_block

from .formats.contents import Box, Variable, boxes, reading
from .pairs import Pair

_FIRST_ROUNDED = 2**53


def long_number_fault(pair: Pair, tolerance: Closeness) -> str | None:
    """What rounding hid, in a column that met the tolerance as doubles."""
    if not (pair.ours.read_digits or pair.theirs.read_digits):
        return None
    with reading(f"`{pair.name}`"):
        failing = (found for found in _unequal(pair) if not _holds(found[1], found[2], tolerance))
        if (first := next(failing, None)) is None:
            return None
        count = 1 + sum(1 for _ in failing)
    row, actual, reference = first
    return format_block(
        f"{pair.name}: digits: differs from the reference in {count:,} of {pair.ours.shape[0]:,} elements, "
        f"first at [{row}]",
        ("actual", str(actual)),
        ("reference", str(reference)),
        ("allowed", str(tolerance)),
    )


def _unequal(pair: Pair) -> Iterator[tuple[int, Decimal, Decimal]]:
    for box in boxes(pair.ours, pair.theirs):
        ours, theirs = _large_values(pair.ours, box), _large_values(pair.theirs, box)
        for row, actual in ours.items():
            if row in theirs and actual != theirs[row]:
                yield row, actual, theirs[row]


def _large_values(variable: Variable, box: Box) -> dict[int, Decimal]:
    """The exact values, by row, from a little below the size at which doubles skip whole numbers."""
    values = np.ma.filled(variable.read(box), 0)
    digits = variable.read_digits(box) if variable.read_digits else [None] * len(values)
    large = np.flatnonzero(np.abs(values.astype(np.float64)) >= _FIRST_ROUNDED / 2).tolist()
    return {box[0].start + at: Decimal(digits[at] or values[at].item()) for at in large}


def _holds(actual: Decimal, reference: Decimal, tolerance: Closeness) -> bool:
    if not (actual.is_finite() and reference.is_finite()):
        return False
    distance = abs(Fraction(actual) - Fraction(reference))
    # Values that only their digits tell apart are still one step apart.
    step = math.ulp(float(reference))
    gaps = {
        "absolute": distance,
        "relative": distance / abs(Fraction(reference)),
        "ulp": max(1, distance // Fraction(step)) if math.isfinite(step) else math.inf,
    }
    within = (gaps[name] <= bound for name, bound in tolerance.bounds().items())
    return all(within) if tolerance.combine == "all" else any(within)
