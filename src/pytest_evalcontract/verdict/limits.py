"""One-sided limits: does a value, or the interval around a difference, meet a constraint?"""

import math
import operator
import struct
from dataclasses import dataclass
from fractions import Fraction

from pytest_evalcontract.contract.common import Tolerance
from pytest_evalcontract.contract.task.schema import Constraint

from .numbers import as_fraction, finite_or_none, format_block, format_number, format_signed, nearest_float
from .records import Comparison, Outcome

_OPERATORS = {">=": operator.ge, ">": operator.gt, "<=": operator.le, "<": operator.lt}
_SIDES = {">=": "{} and above", ">": "above {}", "<=": "{} and below", "<": "below {}"}
_NEAR = Fraction(1, 10**9)
_LARGEST_BITS = 0x7FEF_FFFF_FFFF_FFFF


@dataclass(frozen=True)
class Interval:
    """One-sided bounds on an estimate. A bound that the evidence cannot give is infinite."""

    estimate: float
    low: float
    high: float

    @classmethod
    def around(cls, estimate: float, low: float, high: float) -> "Interval":
        """Widened to hold its estimate, which a resampling need not do. So no rule passes against its own value."""
        return cls(estimate, min(low, estimate), max(high, estimate))

    @property
    def is_bounded(self) -> bool:
        return math.isfinite(self.low) and math.isfinite(self.high)

    def __str__(self) -> str:
        return f"{format_signed(self.estimate)}, interval {format_signed(self.low)} to {format_signed(self.high)}"


@dataclass(frozen=True)
class Ruling:
    outcome: Outcome
    message: str
    comparison: Comparison


@dataclass(frozen=True)
class Limit:
    """A constraint's limit as an exact decimal: its threshold, or its share of the baseline's value."""

    constraint: Constraint
    baseline: float | Fraction | None = None
    note: str = ""  # said beside the baseline's value

    @property
    def nominal(self) -> Fraction:
        if self.baseline is None:
            assert not isinstance(self.constraint.threshold, str)
            return as_fraction(self.constraint.threshold)
        return as_fraction(self.constraint.factor) * as_fraction(self.baseline)

    def distance(self, value: float | Fraction) -> Fraction:
        return as_fraction(value) - self.nominal

    def allowance(self, combine: str | None = None) -> Fraction:
        """How far the tolerance moves the limit, signed: always to the lenient side."""
        tolerance = self.constraint.tolerance
        if tolerance is None:
            return Fraction(0)
        sign = -1 if self.constraint.is_floor else 1
        sizes = _allowances(tolerance, self.nominal, sign)
        return sign * (min(sizes) if (combine or tolerance.combine) == "all" else max(sizes))

    def admits(self, difference: float | Fraction, combine: str | None = None) -> bool:
        """Whether a value this far from the nominal limit meets the constraint."""
        return bool(_OPERATORS[self.constraint.op](difference, self.allowance(combine)))

    def outcome(self, interval: Interval, *, final: bool) -> Outcome:
        """`final`: no more evidence will come."""
        pessimistic, optimistic = (
            (interval.low, interval.high) if self.constraint.is_floor else (interval.high, interval.low)
        )
        holds = self.admits(interval.estimate)
        if holds and self.admits(pessimistic):
            return "passed"
        # Too little evidence for any bound must not be a way round the rule.
        counts = interval.low > 0 or interval.high < 0 or not interval.is_bounded
        if not self.admits(optimistic) or (final and not self.constraint.is_early and counts and not holds):
            return "failed"
        return "inconclusive"


def _allowances(tolerance: Tolerance, limit: Fraction, sign: int) -> list[Fraction]:
    sizes = []
    if tolerance.absolute is not None:
        sizes.append(as_fraction(tolerance.absolute))
    if tolerance.relative is not None:
        sizes.append(as_fraction(tolerance.relative) * abs(limit))
    if tolerance.ulp is not None:
        moved = as_fraction(_stepped(nearest_float(limit), sign * tolerance.ulp))
        sizes.append(max(Fraction(0), sign * (moved - limit)))
    return sizes


def _stepped(number: float, steps: int) -> float:
    """The double that lies `steps` doubles away, across zero too."""
    (bits,) = struct.unpack("q", struct.pack("d", abs(number)))
    position = (bits if number > 0 else -bits) + steps
    (magnitude,) = struct.unpack("d", struct.pack("q", min(abs(position), _LARGEST_BITS)))
    return float(magnitude if position > 0 else -magnitude)


def rule_exactly(limit: Limit, value: float | Fraction, note: str, support: int | None) -> Ruling:
    difference = limit.distance(value)
    comparison = comparison_of(limit, value, support)
    rows = describe_figures(limit, comparison, note)
    if limit.admits(difference):
        return Ruling("passed", format_block(f"{limit.constraint} holds", *rows), comparison)
    gap = abs(difference - limit.allowance())
    rows.append(("short by" if limit.constraint.is_floor else "over by", format_number(nearest_float(gap))))
    if limit.admits(difference, "any"):
        rows.append(("note", "`combine: any` would have passed"))
    elif not gap:
        rows.append(("note", f"the value equals the limit, which `{limit.constraint.op}` excludes"))
    elif limit.constraint.tolerance is None and gap <= _NEAR * abs(limit.nominal):
        rows.append(
            ("note", "a near miss, of the size of a rounding error; a `tolerance` such as {ulp: 1} allows for one")
        )
    return Ruling("failed", format_block(f"{limit.constraint} does not hold", *rows), comparison)


def rule_on_interval(
    limit: Limit,
    value: float | Fraction,
    interval: Interval,
    *,
    note: str,
    support: int,
    confidence: float,
    method: str,
    remedy: str,
) -> Ruling:
    """`interval` bounds the value's distance from the nominal limit. `remedy` is shown if that decides nothing."""
    outcome = limit.outcome(interval, final=True)
    comparison = with_bounds(comparison_of(limit, value, support), interval, confidence, method)
    level = f"{confidence:.1%}" if confidence <= 0.999 else f"{100 * confidence:.5g}%"  # never rounded to certainty
    rows = [
        *describe_figures(limit, comparison, note),
        ("difference", f"{interval} (each bound at {level} confidence)"),
        ("allowance", format_signed(nearest_float(limit.allowance()))),
        ("method", method),
    ]
    if outcome == "inconclusive" or not interval.is_bounded:
        rows.append(("to decide", remedy))
    words = {"passed": "holds", "failed": "does not hold"}.get(outcome, "is inconclusive")
    return Ruling(outcome, format_block(f"{limit.constraint} {words}", *rows), comparison)


def comparison_of(limit: Limit, value: float | Fraction, support: int | None) -> Comparison:
    allowed = limit.nominal + limit.allowance()
    inside = as_fraction(value) - allowed
    return Comparison(
        op=limit.constraint.op,
        value=float(value),
        limit=nearest_float(limit.nominal),
        allowed=nearest_float(allowed),
        margin=nearest_float(inside if limit.constraint.is_floor else -inside),
        baseline=None if limit.baseline is None else float(limit.baseline),
        difference=None if limit.baseline is None else nearest_float(limit.distance(value)),
        support=support,
    )


def with_bounds(comparison: Comparison, interval: Interval, confidence: float | None, method: str) -> Comparison:
    bounds = {"low": finite_or_none(interval.low), "high": finite_or_none(interval.high)}
    bounds["difference"] = finite_or_none(interval.estimate) if comparison.difference is None else comparison.difference
    return comparison.model_copy(update={**bounds, "confidence": confidence, "method": method})


def describe_figures(limit: Limit, comparison: Comparison, note: str) -> list[tuple[str, str]]:
    """The lines of a message that give the value, the baseline's and what is allowed."""
    tolerance = limit.constraint.tolerance
    side = _SIDES[comparison.op].format(format_number(comparison.allowed, comparison.value))
    why = f"{format_number(comparison.limit)} with tolerance {tolerance}" if tolerance else "no tolerance"
    rows = [("value", format_number(comparison.value, comparison.allowed) + note), ("allowed", f"{side} ({why})")]
    if comparison.baseline is not None:
        theirs = format_number(comparison.baseline, comparison.value) + limit.note
        rows.insert(1, (str(limit.constraint.threshold), theirs))
    return rows
