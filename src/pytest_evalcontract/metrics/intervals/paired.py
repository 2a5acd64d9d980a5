"""The one entry to an interval for the difference in a metric between two candidates."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from pytest_evalcontract.host.errors import EvidenceError
from pytest_evalcontract.metrics.groups import ByGroup
from pytest_evalcontract.metrics.metric import Score
from pytest_evalcontract.verdict.limits import Interval, Limit
from pytest_evalcontract.verdict.stats.advice import what_would_decide
from pytest_evalcontract.verdict.stats.bootstrap import rows_by_width
from pytest_evalcontract.verdict.stats.noise import Noise, Runs

from .arms import LEAST_CLUSTERS, Arms
from .resampling import require_any_order, resample, why_undefined
from .worst_group import arms_of_groups, gap_interval, worst_group_interval


@dataclass(frozen=True)
class Paired:
    interval: Interval
    method: str
    remedy: Callable[[], str]  # what would decide it, if it is inconclusive


def paired_interval(arms: Arms, limit: Limit, estimate: float, confidence: float) -> Paired:
    """Bounds on the candidate's value less the limit's factor times the baseline's."""
    first = arms.ours[0]
    with warnings.catch_warnings(action="ignore"):  # those of the user's function, on samples that lack a class
        check_resampling(arms)
        if arms.is_plain and first.suits_bootstrap:
            interval, noise, method = _bootstrap(arms, estimate, confidence)
        elif isinstance(first, ByGroup) and first.grouping.reduce == "worst":
            sign = 1 if first.grouping.direction == "higher" else -1
            return _group_by_group(arms, limit, worst_group_interval(arms, sign, estimate, confidence))
        elif isinstance(first, ByGroup) and first.grouping.reduce == "gap":
            return _group_by_group(arms, limit, gap_interval(arms, estimate, confidence))
        else:
            noise = arms.noise()
            interval, method = noise.interval(estimate, confidence), jackknife_name(arms)

    def remedy() -> str:
        if not interval.is_bounded:
            return why_unbounded(arms)
        return what_would_decide(limit, estimate, noise, confidence, arms.size)

    return Paired(interval, method, remedy)


def seeds_interval(
    ours: Sequence[Score], theirs: Sequence[Score], limit: Limit, estimate: float, confidence: float
) -> Paired:
    """For finished values, of which only the spread over seeds is known."""
    candidate, baseline = (Runs(np.array(values, float), np.zeros((len(values), 1))) for values in (ours, theirs))
    noise = Noise.between(candidate, baseline.times(limit.constraint.factor), step=0, units=np.inf)
    return Paired(
        noise.interval(estimate, confidence),
        "t interval over seeds; the noise of the rows is not covered",
        lambda: what_would_decide(limit, estimate, noise, confidence, None),
    )


def check_resampling(arms: Arms) -> None:
    for run in (arms.ours[0], arms.theirs[0]):
        if run.metric.why_no_interval:
            raise EvidenceError(run.metric.why_no_interval)
        if run.metric.may_depend_on_order:
            require_any_order(run)


def jackknife_name(arms: Arms) -> str:
    seeds = max(len(arms.ours), len(arms.theirs))
    name = f"paired jackknife over {arms.size.count:,} {arms.size.noun}"
    return f"{name}{f' and {seeds} seeds' if seeds > 1 else ''}, with one adverse row"


def why_unbounded(arms: Arms) -> str:
    if arms.has_too_few_clusters:
        return f"{LEAST_CLUSTERS} clusters at least are needed, and there are {arms.units.count}"
    if arms.units.count < 2:
        return "one row shows nothing of how the metric varies; add rows"
    with warnings.catch_warnings(action="ignore"):
        return why_undefined(arms.ours[0], arms.theirs[0])


def _bootstrap(arms: Arms, estimate: float, confidence: float) -> tuple[Interval, Noise, str]:
    (ours,), (theirs,) = arms.ours, arms.theirs
    our_rows, their_rows = ours.rows.aligned_with(theirs.rows)
    ours, theirs = ours.with_rows(our_rows), theirs.with_rows(their_rows)
    if ours.statistics and theirs.statistics:
        draws = ours.statistics.cells_against(theirs.statistics, arms.factor).draws(confidence)
        method = "paired Bayesian bootstrap with one adverse pseudo-row"
    else:
        draws = resample(ours, theirs, arms.factor, confidence)
        method = "paired bootstrap of rows with one adverse pseudo-row"
    return draws.interval(estimate, confidence), draws.noise(len(ours.rows)), method


def _group_by_group(arms: Arms, limit: Limit, interval: Interval) -> Paired:
    def remedy() -> str:
        size = arms.size
        if not interval.is_bounded:
            name, smallest = min(arms_of_groups(arms).items(), key=lambda entry: entry[1].size.count)
            return f"in the group `{name}`, {why_unbounded(smallest)}"
        needed = rows_by_width(limit, interval, size.count)
        return f"about {needed:,} {size.noun} like these would" if needed else "the estimate is at the limit"

    return Paired(interval, f"{jackknife_name(arms)}, group by group", remedy)
