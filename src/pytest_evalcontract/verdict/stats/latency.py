"""A timing against its baseline, decided over blocks of paired calls."""

import math
import statistics
from collections.abc import Callable, Iterator, Sequence

from pytest_evalcontract.contract.task.schema import Constraint
from pytest_evalcontract.verdict.limits import Interval, Limit, Ruling, rule_on_interval

from .bootstrap import rows_by_width
from .sequential import looks, median_interval

PAIRS = 6  # a block: three in each order
Block = Sequence[tuple[float, float]]  # the candidate's and the baseline's milliseconds in each pair
_FIRST_LOOK = 10
_LOOKS = 4
_CONFIDENCE = 0.95


def rule_on_blocks(
    constraint: Constraint, blocks: Iterator[Block], repeats: int, arrangement: Callable[[], str]
) -> Ruling:
    """Takes blocks until a look decides. `blocks` gives one at least, and ends early at the timeout."""
    confidence = constraint.confidence or _CONFIDENCE
    first = max(_FIRST_LOOK, math.ceil(repeats / PAIRS))
    sizes = looks(first, first * 2 ** (_LOOKS - 1))
    taken: list[Block] = []
    timed_out = True
    for block in blocks:
        taken.append(block)
        if len(taken) in sizes:
            limit, interval = _look(constraint, taken, confidence)
            if len(taken) == sizes[-1] or limit.outcome(interval, final=False) != "inconclusive":
                timed_out = False
                break
    limit, interval = _look(constraint, taken, confidence)
    pairs = len(taken) * PAIRS
    enough = rows_by_width(limit, interval, pairs)
    remedy = "the estimate is at the limit, so more repeats will not; change the model or the tolerance"
    if timed_out:
        remedy = "the timeout ended the measurement; raise `timeout_seconds`"
    elif enough is not None:
        remedy = f"about {enough:,} pairs would; set `repeats` to {math.ceil(enough / 2 ** (_LOOKS - 1)):,} or more"
    value = float(limit.nominal) + interval.estimate
    return rule_on_interval(
        limit,
        value,
        interval,
        note=f" ms ({value / float(limit.baseline or 1) - 1:+.1%}; {len(taken)} blocks of {PAIRS} pairs)",
        support=pairs,
        confidence=confidence,
        method=f"order statistics of paired blocks, {arrangement()}",
        remedy=remedy,
    )


def _look(constraint: Constraint, blocks: Sequence[Block], confidence: float) -> tuple[Limit, Interval]:
    """The ratio's bounds, in milliseconds from the limit."""
    logs = [statistics.median(math.log(ours / theirs) for ours, theirs in block) for block in blocks]
    bounds = median_interval(logs, (1 - confidence) / _LOOKS)
    baseline = statistics.median(theirs for block in blocks for _, theirs in block)
    estimate, low, high = (
        (math.exp(log) - constraint.factor) * baseline for log in (bounds.estimate, bounds.low, bounds.high)
    )
    return Limit(constraint, baseline), Interval(estimate, low, high)
