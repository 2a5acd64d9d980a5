"""Whether a candidate is shown to be worse than the winner."""

import math

import numpy as np

from pytest_evalcontract.verdict.records import Spread

from .noise import Jackknife, Runs


def is_behind(gap: float, ours: Spread, winners: Spread, error: float) -> bool:
    """`gap`: by how much the winner's score is better. Where their rows are not the same, the two count as unpaired."""
    if ours.why_unbounded or winners.why_unbounded:
        return False
    first, second = (np.array(spread.folds) for spread in (ours, winners))
    if first.shape[1] > 1 and 0.5 ** first.shape[1] > error:  # of two equals, one loses all rows more often than that
        return False
    if ours.rows != winners.rows:
        first, second = np.pad(first, ((0, 0), (0, second.shape[1]))), np.pad(second, ((0, 0), (first.shape[1], 0)))
    jackknife = Jackknife(
        Runs(np.array(ours.seeds), first),
        Runs(np.array(winners.seeds), second),
        step=max(ours.step, winners.step),
        worth=min(ours.units or math.inf, winners.units or math.inf),
        of_clusters=ours.of_clusters or winners.of_clusters,
        least_skew=max(ours.least_skew, winners.least_skew),
    )
    # Each term with bounds of its own has taken a part of the error, for each of the two candidates.
    confidence = 1 - error / (2 * max(ours.apart, winners.apart) + 1)
    return gap > jackknife.noise().half_width(confidence) + ours.above + winners.below
