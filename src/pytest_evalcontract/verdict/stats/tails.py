"""A high quantile of the time of a call against the baseline's, decided by counting slow calls in blocks.

Suppose that the candidate's tail is r times the baseline's. If its times are divided by r, each arm then has half of
the slowest calls of both. A ratio is rejected if one arm has more of them than the spread between blocks explains.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from pytest_evalcontract.contract.task.schema import Constraint
from pytest_evalcontract.verdict.distances import Array
from pytest_evalcontract.verdict.limits import Interval, Limit, Ruling, rule_on_interval
from pytest_evalcontract.verdict.numbers import format_block

from .bootstrap import SEED, rows_by_width

BLOCKS = 20
_CONFIDENCE = 0.95
_HELD_UP = 0.1  # a call that lost more than this share of its time was held up by the machine
_LOADED = 0.2  # the machine shapes the tail once the calls that it held up could fill this share of it


@dataclass(frozen=True)
class Tail:
    name: str
    quantile: float
    default_calls: int  # of each arm
    least_calls: int  # with fewer, there are no bounds


TAILS = {tail.name: tail for tail in (Tail("p95", 0.95, 2_000, 500), Tail("p99", 0.99, 20_000, 2_500))}


class TimedCall(NamedTuple):
    ms: float
    share_lost: float = 0.0  # of that time, spent waiting for a processor


class TailBlock(NamedTuple):
    """Equally many calls of each arm."""

    candidate: Sequence[TimedCall]
    baseline: Sequence[TimedCall]


def rule_on_tail(
    constraint: Constraint, tail: Tail, blocks: Sequence[TailBlock], planned_calls: int, arrangement: str
) -> Ruling:
    """`blocks` holds fewer calls than were planned if the timeout ended the measurement."""
    confidence = constraint.confidence or _CONFIDENCE
    calls = sum(len(block.candidate) for block in blocks)
    held_up = sum(call.share_lost > _HELD_UP for block in blocks for arm in block for call in arm) / (2 * calls)
    is_loaded = held_up >= _LOADED * (1 - tail.quantile)

    baseline, ratio = _ratio(tail, blocks, confidence, lambda call: call.ms)
    limit = Limit(constraint, baseline)
    interval = _from_limit(ratio, constraint.factor, baseline)
    if is_loaded and limit.outcome(interval, final=True) == "passed":
        # Waits that both arms share can bury a slower tail, so the times without them must bear the pass out.
        own = _ratio(tail, blocks, confidence, lambda call: call.ms * (1 - call.share_lost))[1]
        widened = Interval(ratio.estimate, min(ratio.low, own.low), max(ratio.high, own.high))
        interval = _from_limit(widened, constraint.factor, baseline)
        # Load also cools the caches, which no clock shows. So the tolerance is not to be relied on then.
        strict = Limit(constraint.model_copy(update={"tolerance": None}), baseline)
        if strict.outcome(interval, final=False) != "passed":
            interval = Interval(interval.estimate, -math.inf, math.inf)

    ruling = rule_on_interval(
        limit,
        ratio.estimate * baseline,
        interval,
        note=f" ms ({ratio.estimate - 1:+.1%}; {tail.name} of {calls:,} calls of each arm)",
        support=calls,
        confidence=confidence,
        method=f"counts of slow calls in {len(blocks)} blocks, {arrangement}",
        remedy="run it on a quieter machine"
        if is_loaded and calls >= tail.least_calls
        else _remedy(tail, calls, planned_calls, rows_by_width(limit, interval, calls), interval),
    )
    if is_loaded and ruling.outcome != "passed":
        word = f"it is loaded: {held_up:.1%} of the calls waited for a processor, which is enough to move {tail.name}"
        return replace(ruling, message=format_block(ruling.message, ("machine", word)))
    return ruling


def _remedy(tail: Tail, calls: int, planned_calls: int, enough: int | None, interval: Interval) -> str:
    if calls < planned_calls:
        return f"the timeout ended the measurement after {calls:,} of {planned_calls:,} calls; raise `timeout_seconds`"
    if calls < tail.least_calls:
        return (
            f"{tail.name} needs {tail.least_calls:,} calls at least; "
            f"raise `repeats`, or remove it to get {tail.default_calls:,}"
        )
    if not interval.is_bounded:
        return "the slow calls come in a few bursts; raise `warmup` or `repeats`"
    if enough is None:
        return "the estimate is at the limit, so more repeats will not; change the model or the tolerance"
    return f"about {enough:,} calls would; raise `repeats`"


def _from_limit(ratio: Interval, factor: float, baseline: float) -> Interval:
    """In milliseconds from the nominal limit."""
    return Interval(*((bound - factor) * baseline for bound in (ratio.estimate, ratio.low, ratio.high)))


def _ratio(
    tail: Tail, blocks: Sequence[TailBlock], confidence: float, time_of: Callable[[TimedCall], float]
) -> tuple[float, Interval]:
    """The baseline's quantile, and the candidate's as a multiple of it."""
    ours = np.array([time_of(call) for block in blocks for call in block.candidate])
    theirs = np.array([time_of(call) for block in blocks for call in block.baseline])
    baseline = float(np.quantile(theirs, tail.quantile))
    low, high = -math.inf, math.inf
    if len(ours) >= tail.least_calls and len(blocks) > 1:
        block_of = np.repeat(np.arange(len(blocks)), [len(block.candidate) for block in blocks])
        low, high = ratio_bounds(ours, theirs, block_of, tail.quantile, confidence)
    return baseline, Interval.around(float(np.quantile(ours, tail.quantile)) / baseline, low, high)


def ratio_bounds(
    ours: Array, theirs: Array, block_of: Array, quantile: float, confidence: float
) -> tuple[float, float]:
    """The outermost ratios that are not rejected, each a one-sided bound.

    A ratio only matters through how many of the pooled slow calls are the candidate's, so each such split is tested.
    """
    from scipy.special import stdtrit  # slow to import, and most gates never need it

    slow, blocks = round(2 * len(ours) * (1 - quantile)), int(block_of.max()) + 1
    our_times, our_counts = _slowest(ours, block_of, slow)
    their_times, their_counts = _slowest(theirs, block_of, slow)
    # In row k, the candidate has k of the slow calls. It has more than k if the ratio is below `edges[k + 1]`.
    differences = our_counts - their_counts[::-1]
    edges = np.concatenate([[math.inf], our_times / their_times[::-1], [-math.inf]])
    surplus = differences.sum(axis=1)
    margin = 1 + stdtrit(blocks - 1, confidence) * np.sqrt(blocks * differences.var(axis=1, ddof=1) + 1)
    fewest, most = np.flatnonzero(surplus + margin >= 0)[0], np.flatnonzero(surplus - margin <= 0)[-1]
    return float(edges[most + 1]), float(edges[fewest])


def _slowest(times: Array, block_of: Array, count: int) -> tuple[Array, Array]:
    """The longest times, from the top; and for each k from 0 to `count`, how many of the first k each block has."""
    # Equal times, as a coarse clock gives, are taken in random order, and not all from the first block.
    shuffled = np.random.default_rng(SEED).permutation(len(times))
    top = shuffled[np.argsort(-times[shuffled], kind="stable")[:count]]
    steps = np.zeros((count + 1, int(block_of.max()) + 1), np.int32)
    steps[np.arange(1, count + 1), block_of[top]] = 1
    return times[top], steps.cumsum(axis=0)
