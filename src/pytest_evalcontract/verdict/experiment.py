"""A pre-registered experiment, decided over pairs of runs."""

import math
import statistics
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice

from pytest_evalcontract.contract.validation.schema import MetricLimit, Objective, Threshold, Thresholds

from .limits import Interval, Ruling
from .numbers import finite_or_none, format_block, format_number
from .records import Comparison, Outcome
from .stats.sequential import looks, median_interval, spread

Pair = tuple[float, float]  # the candidate's value and the baseline's
_ERROR = 0.05
_DEFAULT = Threshold("improvement", 0.05, "5%")
_BETTER = "is better, by 5% or more in the median"  # than that default


class Undefined(Exception):
    """The gain cannot be computed from these values."""


@dataclass(frozen=True)
class Decision(Ruling):
    pairs: Sequence[Pair]
    tier: str | None


@dataclass(frozen=True)
class Design:
    objective: Objective
    thresholds: Thresholds | None

    @cached_property
    def tiers(self) -> dict[str, Threshold]:
        return self.thresholds.tiers() if self.thresholds else {"minimum": _DEFAULT}

    @cached_property
    def minimum(self) -> Threshold:
        return self.tiers["minimum"]

    @cached_property
    def sizes(self) -> list[int]:
        return looks(self.objective.trials, self.objective.max_trials or 4 * self.objective.trials)

    @property
    def _sign(self) -> int:
        return -1 if self.objective.direction == "lower" else 1

    def run(self, pairs: Iterator[Pair]) -> Decision:
        """Takes pairs until a look decides. The looks share the error."""
        taken: list[Pair] = []
        for size in self.sizes:
            taken += islice(pairs, size - len(taken))
            interval = self._interval([self._gain(pair, self.minimum.kind) for pair in taken])
            outcome = self._outcome(interval)
            if outcome != "inconclusive":
                break
        return self._result(outcome, interval, taken)

    def noise(self, pairs: Sequence[Pair]) -> str | None:
        """Why the baseline, measured against itself, is too unsteady to judge `minimum`; None if it is not."""
        kind = "value" if self.minimum.kind == "value" else "improvement"
        shifts = [
            self._sign * (ours - theirs) if kind == "value" else self._gain((ours, theirs), kind)
            for ours, theirs in pairs
        ]
        interval = median_interval(shifts, _ERROR / 2)  # one look: a share of the error could leave it unbounded
        origin = {"ratio": 1.0, "improvement": 0.0, "value": statistics.median(theirs for _, theirs in pairs)}
        if (
            interval.low <= 0 <= interval.high
            or abs(interval.estimate) <= abs(self.minimum.amount - origin[self.minimum.kind]) / 2
        ):
            return None
        low, middle, high = (_text(number, kind) for number in (interval.low, interval.estimate, interval.high))
        return (
            f"the baseline is noisy: against itself it differs by {middle} (interval {low} to {high}), over half of "
            f"the minimum of {self.minimum.text}; quieten the machine, or pass --eval-allow-noisy"
        )

    def _gain(self, pair: Pair, kind: str) -> float:
        """In the threshold's unit."""
        ours, theirs = pair
        if kind == "value":
            return ours
        if kind == "ratio" and min(pair) > 0:
            gain = ours / theirs if self._sign > 0 else theirs / ours
        elif kind == "improvement" and (theirs or not ours):
            gain = self._sign * (ours - theirs) / abs(theirs) if theirs else 0.0
        else:
            gain = math.nan
        if not math.isfinite(gain):
            raise Undefined(
                f"no {kind} can be taken of {format_number(ours)} against the baseline's {format_number(theirs)}"
            )
        return gain

    def _interval(self, values: Sequence[float]) -> Interval:
        return median_interval(values, _ERROR / max(2, len(self.sizes)))

    def _reaches(self, number: float, threshold: Threshold) -> bool:
        # A gain that is the threshold in decimals can miss it by a rounding error in doubles.
        lead = (number - threshold.amount) * (self._sign if threshold.kind == "value" else 1)
        return lead >= 0 or (threshold.kind != "value" and math.isclose(number, threshold.amount, rel_tol=1e-14))

    def _outcome(self, interval: Interval) -> Outcome:
        reached = [self._reaches(bound, self.minimum) for bound in (interval.low, interval.high)]
        if all(reached) or (not self.thresholds and interval.low > 0 and self._reaches(interval.estimate, _DEFAULT)):
            return "passed"
        return "inconclusive" if any(reached) else "failed"

    def _result(self, outcome: Outcome, interval: Interval, pairs: Sequence[Pair]) -> Decision:
        minimum, name = self.minimum, self.objective.metric
        reached = [
            tier
            for tier, threshold in self.tiers.items()
            if self.thresholds and all(self._reaches(bound, threshold) for bound in (interval.low, interval.high))
        ]
        tier = reached[-1] if reached else None
        words = {
            "passed": f"reaches the {tier} of {self.tiers[tier].text}" if tier else _BETTER,
            "failed": f"falls short of the minimum of {minimum.text}",
            "inconclusive": f"may or may not reach the minimum of {minimum.text}",
        }[outcome]
        low, middle, high = (_text(number, minimum.kind) for number in (interval.low, interval.estimate, interval.high))
        ours, theirs = (statistics.median(side) for side in zip(*pairs, strict=True))
        rows = [("value", format_number(ours)), ("result", f"{middle}, interval {low} to {high} ({len(pairs)} trials)")]
        if not math.isnan(theirs):
            rows.insert(1, ("baseline", format_number(theirs)))
        if outcome == "inconclusive":
            rows.append(("to decide", f"raise `max_trials` above {len(pairs)}, or lessen the noise"))
        falling = minimum.kind == "value" and self._sign < 0
        comparison = Comparison(
            op="<=" if falling else ">=",
            value=interval.estimate,
            limit=minimum.amount,
            allowed=minimum.amount,
            margin=finite_or_none((interval.estimate - minimum.amount) * (-1 if falling else 1)),
            difference=interval.estimate - minimum.amount,
            low=finite_or_none(interval.low - minimum.amount),
            high=finite_or_none(interval.high - minimum.amount),
            confidence=1 - _ERROR,
            method=f"order statistics of the paired {minimum.kind}",
            support=len(pairs),
        )
        return Decision(outcome, format_block(f"{name} {words}", *rows), comparison, pairs, tier)


def unsteadiness(values: Sequence[float], cap: MetricLimit) -> str | None:
    """How run-to-run variation passes its cap; None if it does not."""
    tolerance = cap.as_tolerance()
    if tolerance.absolute is not None:
        allowed = tolerance.absolute
    else:
        allowed = (tolerance.relative or 0) * abs(statistics.median(values))
    if spread(values) <= allowed:
        return None
    found, most = format_number(spread(values), allowed), format_number(allowed)
    return f"an interquartile range of {found}, where {cap.tolerance} allows {most}"


def _text(number: float, kind: str) -> str:
    if kind == "improvement":
        return f"{number:+.2%}"
    return f"{number:.4g}x" if kind == "ratio" else format_number(number)
