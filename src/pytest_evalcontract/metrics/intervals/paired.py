"""The one entry to an interval for the difference in a metric between two candidates."""

import math
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from pytest_evalcontract.host.errors import EvidenceError, describe_error
from pytest_evalcontract.metrics.groups import ByGroup
from pytest_evalcontract.metrics.metric import MetricValue
from pytest_evalcontract.metrics.row_scores import Quantile
from pytest_evalcontract.metrics.samples import OverSamples
from pytest_evalcontract.metrics.scored import Scored, or_nan
from pytest_evalcontract.verdict.limits import Interval, Limit
from pytest_evalcontract.verdict.numbers import format_number
from pytest_evalcontract.verdict.stats.advice import what_would_decide
from pytest_evalcontract.verdict.stats.bootstrap import SEED, Draws, Indexes, resampled, rows_by_width
from pytest_evalcontract.verdict.stats.noise import Jackknife, Noise

from .arms import LEAST_CLUSTERS, Arms, mean_over_seeds

_SHUFFLES = 20
_ROUNDING = 1e-5  # relative; a sum of float32 values changes by less when its order does


@dataclass(frozen=True)
class Paired:
    interval: Interval
    method: str
    remedy: Callable[[], str]  # what would decide it, if it is inconclusive


class Bounds(NamedTuple):
    interval: Interval
    method: str
    noise: Noise | None = None  # where one describes the interval


def paired_interval(arms: Arms, limit: Limit, estimate: float, confidence: float) -> Paired:
    """Bounds on the candidate's value less the threshold, or less the limit's factor times the baseline's value."""
    interval, method, noise = interval_of(arms, estimate, confidence)

    def remedy() -> str:
        size = arms.size
        if not interval.is_bounded:
            return why_unbounded(arms) if noise else _why_too_few(arms)
        if noise:
            return what_would_decide(limit, estimate, noise, confidence, size)
        needed = rows_by_width(limit, interval, size.count)
        return f"about {needed:,} {size.noun} like these would" if needed else "the estimate is at the limit"

    return Paired(interval, method, remedy)


def interval_of(arms: Arms, estimate: float, confidence: float) -> Bounds:
    first = arms.ours[0]
    with warnings.catch_warnings(action="ignore"):  # those of the user's function, on samples that lack a class
        check_resampling(arms)
        if arms.is_plain and arms.theirs and first.suits_bootstrap:
            return _bootstrap(arms, estimate, confidence)
        if arms.is_plain and isinstance(first.metric, Quantile) and not isinstance(first, ByGroup | OverSamples):
            low, high = (bound - first.value + estimate for bound in first.metric.bounds(first.rows, confidence))
            return Bounds(Interval.around(estimate, low, high), f"order statistics of {len(first.rows):,} rows")
        if isinstance(first, ByGroup) and first.grouping.reduce != "mean":
            sign = 1 if first.grouping.direction == "higher" else -1
            interval = (
                worst_group_interval(arms, sign, estimate, confidence)
                if first.grouping.reduce == "worst"
                else gap_interval(arms, estimate, confidence)
            )
            return Bounds(interval, f"{jackknife_name(arms)}, group by group")
        noise = arms.noise()
        return Bounds(noise.interval(estimate, confidence), jackknife_name(arms), noise)


def seeds_interval(
    ours: Sequence[MetricValue], theirs: Sequence[MetricValue], limit: Limit, estimate: float, confidence: float
) -> Paired:
    """For finished values, of which only the spread over seeds is known."""
    noise = Jackknife.of_seeds(np.array(ours, float), limit.constraint.factor * np.array(theirs, float)).noise()
    return Paired(
        noise.interval(estimate, confidence),
        "t interval over seeds; the noise of the rows is not covered",
        lambda: what_would_decide(limit, estimate, noise, confidence, None),
    )


def check_resampling(arms: Arms) -> None:
    for run in (arms.ours[0], *arms.theirs[:1]):
        if run.metric.why_no_interval:
            raise EvidenceError(run.metric.why_no_interval)
        if run.metric.may_depend_on_order:
            require_any_order(run)


def jackknife_name(arms: Arms) -> str:
    seeds = max(len(arms.ours), len(arms.theirs))
    name = f"{'paired ' if arms.theirs else ''}jackknife over {arms.size.count:,} {arms.size.noun}"
    adverse = "one adverse row" if arms.heaviest_unit is None else f"two adverse {arms.size.noun}"
    return f"{name}{f' and {seeds} seeds' if seeds > 1 else ''}, with {adverse}"


def why_unbounded(arms: Arms) -> str:
    if arms.has_too_few_clusters:
        return f"{LEAST_CLUSTERS} clusters at least are needed, and there are {arms.units.count}"
    if arms.units.count < 2:
        return "one row shows nothing of how the metric varies; add rows"
    with warnings.catch_warnings(action="ignore"):
        return why_undefined(arms.ours[0], (arms.theirs or arms.ours)[0])


def _bootstrap(arms: Arms, estimate: float, confidence: float) -> Bounds:
    (ours,), (theirs,) = arms.ours, arms.theirs
    our_rows, their_rows = ours.rows.aligned_with(theirs.rows)
    ours, theirs = ours.with_rows(our_rows), theirs.with_rows(their_rows)
    if ours.statistics and theirs.statistics:
        draws = ours.statistics.cells_against(theirs.statistics, arms.factor).draws(confidence)
        method = "paired Bayesian bootstrap with one adverse pseudo-row"
    else:
        draws = resample(ours, theirs, arms.factor, confidence)
        method = "paired bootstrap of rows with one adverse pseudo-row"
    return Bounds(draws.interval(estimate, confidence), method, draws.noise(len(ours.rows)))


def _why_too_few(arms: Arms) -> str:
    if not isinstance(arms.ours[0], ByGroup):
        return f"{arms.size.count:,} rows are too few to bound this quantile; add rows"
    name, smallest = min(arms_of_groups(arms).items(), key=lambda entry: entry[1].size.count)
    return f"in the group `{name}`, {why_unbounded(smallest)}"


def resample(ours: Scored, theirs: Scored, factor: float, confidence: float) -> Draws:
    """The bootstrap for a metric that has no statistics."""

    def difference(candidate: Scored, baseline: Scored) -> Callable[[Indexes], float]:
        return lambda rows: or_nan(lambda: candidate.take(rows).value - factor * baseline.take(rows).value)

    return resampled(len(ours.rows), [difference(*arms) for arms in _with_pseudo_row(ours, theirs)], confidence)


def require_any_order(scored: Scored) -> None:
    """An interval takes rows apart, so it says nothing of a value that depends on their order.

    Where predictions tie, a function may break the ties by order. It passes if the order given is like any other.
    """
    rng, value = np.random.default_rng(SEED), float(scored.value)

    def shuffled() -> float:
        return or_nan(lambda: scored.take(rng.permutation(len(scored.rows))).value)

    if math.isclose(shuffled(), value, rel_tol=_ROUNDING):
        return
    others = np.array([shuffled() for _ in range(_SHUFFLES)])
    predicted = scored.rows.predicted
    can_tie = predicted.dtype.kind != "f" or len(np.unique(predicted)) < len(predicted)
    stands_out = abs(others.mean() - value) > 4 * others.std() + _ROUNDING * abs(value)
    if np.isfinite(others).all() and (stands_out or not can_tie):
        raise EvidenceError(
            f"its function depends on the order of the rows: it gives {format_number(value)}, but about "
            f"{format_number(float(others.mean()))} when they are shuffled, so `confidence` cannot resample them; "
            "put what depends on order into a column of the data and pass it with `columns`, or remove `confidence`"
        )


def why_undefined(ours: Scored, theirs: Scored) -> str:
    """What goes wrong on a sample of the rows."""
    rng, rows = np.random.default_rng(SEED), len(ours.rows)
    for draw in range(200):
        picked = rng.integers(rows, size=rows + 1) if draw % 2 else np.flatnonzero(rng.random(rows) < 0.9)
        try:
            values = [float(arm.take(picked).value) for arm in (ours, theirs)]
        except Exception as error:  # noqa: BLE001 (the user's function may raise anything)
            return f"on a sample of the rows, the metric fails: {describe_error(error)}"
        if not all(map(math.isfinite, values)):
            break
    return "the metric has no finite value on some samples of the rows; add rows of the rarest kind"


def _with_pseudo_row(ours: Scored, theirs: Scored) -> list[tuple[Scored, Scored]]:
    """Both arms with one more row on which they disagree, one way round and then the other."""
    every = np.arange(len(ours.rows))
    disagreement = ours.disagreement(theirs, every)
    extended = np.append(every, disagreement.row)
    one_way = ours.rows.take(extended), theirs.rows.take(extended)
    if disagreement.predictions:
        one_way[0].predicted[-1], one_way[1].predicted[-1] = disagreement.predictions
    other_way = ours.rows.take(extended), theirs.rows.take(extended)
    for target, source in zip(other_way, reversed(one_way), strict=True):
        for field in target.PREDICTED:
            if getattr(target, field) is not None and getattr(source, field) is not None:
                getattr(target, field)[-1] = getattr(source, field)[-1]
    return [(ours.with_rows(candidate), theirs.with_rows(baseline)) for candidate, baseline in (one_way, other_way)]


class _Group(NamedTuple):
    """With the sign that makes higher better."""

    ours: float
    theirs: float
    of_difference: Noise
    of_ours: Noise
    of_theirs: Noise

    def swapped(self) -> "_Group":
        return _Group(self.theirs, self.ours, self.of_difference, self.of_theirs, self.of_ours)


def arms_of_groups(arms: Arms) -> dict[str, Arms]:
    ours, theirs = ([run.groups for run in arm if isinstance(run, ByGroup)] for arm in (arms.ours, arms.theirs))
    return {
        group.name: Arms(
            [groups[index].scored for groups in ours],
            [groups[index].scored for groups in theirs],
            None if arms.clusters is None else arms.clusters[group.members],
            arms.factor,
        )
        for index, group in enumerate(ours[0])
    }


def worst_group_interval(arms: Arms, sign: int, estimate: float, confidence: float) -> Interval:
    """`sign` is 1 if higher is better, and -1 if lower is.

    The group that looks worst is often only the unluckiest, so no one group is trusted to be it. The candidate's worst
    group is within the allowance if each of its groups is, against either the baseline's same group or its worst.
    """
    return _around(estimate, arms, *_bounds_of_worst(arms, sign, 1 - confidence))


def gap_interval(arms: Arms, estimate: float, confidence: float) -> Interval:
    """A gap is the highest group less the lowest, and each of the two takes half of the error."""
    highest, lowest = (_bounds_of_worst(arms, sign, (1 - confidence) / 2) for sign in (-1, 1))
    return _around(estimate, arms, highest[0] - lowest[1], highest[1] - lowest[0])


def _around(estimate: float, arms: Arms, low: float, high: float) -> Interval:
    """One arm's bounds are of its value, and the estimate is of that less the threshold."""
    threshold = 0.0 if arms.theirs else float(mean_over_seeds([run.value for run in arms.ours])) - estimate
    return Interval.around(estimate, low - threshold, high - threshold)


def _bounds_of_worst(arms: Arms, sign: int, error: float) -> tuple[float, float]:
    groups = []
    for part in arms_of_groups(arms).values():
        ours, theirs = (sign * float(mean_over_seeds([run.value for run in arm] or [0])) for arm in part.both)
        groups.append(_Group(ours, theirs * arms.factor, part.noise(), part.noise(theirs=0), part.noise(ours=0)))
    if arms.theirs:
        low, high = _lower_bound(groups, error), -_lower_bound([group.swapped() for group in groups], error)
    else:  # every group must be above a floor, but any one of them can be below it
        low = min(group.ours - group.of_ours.half_width(1 - error) for group in groups)
        high = min(group.ours + group.of_ours.half_width(1 - error / len(groups)) for group in groups)
    return (low, high) if sign > 0 else (-high, -low)


def _lower_bound(groups: Sequence[_Group], error: float) -> float:
    """Half of the error goes to each of the two comparisons. Every group must pass one, so that needs no correction."""
    lowest = min(groups, key=lambda group: group.theirs)
    their_worst_at_most = lowest.theirs + lowest.of_theirs.half_width(1 - error / 4 / len(groups))
    return min(
        max(
            group.ours - group.theirs - group.of_difference.half_width(1 - error / 2),
            group.ours - group.of_ours.half_width(1 - error / 4) - their_worst_at_most,
        )
        for group in groups
    )
