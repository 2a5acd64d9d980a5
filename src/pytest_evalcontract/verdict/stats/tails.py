"""A high quantile of the time of a call against the baseline's, decided by counting slow calls in blocks.

Suppose that the candidate's tail is r times the baseline's. If its times are divided by r, each arm then has half of
the slowest calls of both. A ratio is rejected if one arm has more of them than the spread between blocks explains.
"""

import math
import statistics
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from pytest_evalcontract.contract.task.schema import Constraint
from pytest_evalcontract.verdict.distances import Array
from pytest_evalcontract.verdict.limits import Interval, Limit, Ruling, rule_on_interval
from pytest_evalcontract.verdict.numbers import format_block

from .bootstrap import SEED, rows_by_width
from .sequential import looks

BLOCKS = 20  # before the first look
_LOOKS = 4
_CONFIDENCE = 0.95
_HELD_UP = 0.1  # a call that lost more than this share of its time was held up by the machine
_LOADED = 0.2  # the machine shapes the tail once the calls that it held up could fill this share of it


@dataclass(frozen=True)
class Tail:
    name: str
    quantile: float
    default_calls: int  # of each arm, before the first look
    least_calls: int  # with fewer, there are no bounds

    def sizes(self, repeats: int | None) -> list[int]:
        """The calls of each arm at each look. Calls may cost money, so a number that the user chose is kept to."""
        return [repeats] if repeats else looks(self.default_calls, self.default_calls * 2 ** (_LOOKS - 1))


TAILS = {tail.name: tail for tail in (Tail("p95", 0.95, 2_000, 500), Tail("p99", 0.99, 20_000, 2_500))}


class TimedCall(NamedTuple):
    ms: float
    share_lost: float = 0.0  # of that time, spent waiting for a processor


class TailBlock(NamedTuple):
    """Equally many calls of each arm."""

    candidate: Sequence[TimedCall]
    baseline: Sequence[TimedCall]


class _Look(NamedTuple):
    limit: Limit
    ms: float
    ratio: float
    interval: Interval
    calls: int
    held_up: float | None  # the share of calls that waited for a processor, if it is enough to move the tail


def rule_on_tail(
    constraint: Constraint,
    tail: Tail,
    blocks: Iterable[TailBlock],
    sizes: Sequence[int],
    arrangement: Callable[[], str],
) -> Ruling:
    """Takes blocks until a look at one of `sizes` calls decides. `blocks` ends early at the timeout."""
    confidence = constraint.confidence or _CONFIDENCE
    taken: list[TailBlock] = []
    take_look = partial(_look, constraint, tail, taken, 1 - (1 - confidence) / len(sizes))
    for block in blocks:
        taken.append(block)
        if _calls(taken) in sizes:
            look = take_look()
            if look.calls == sizes[-1] or look.limit.outcome(look.interval, final=False) != "inconclusive":
                break
    else:
        look = take_look()

    ruling = rule_on_interval(
        look.limit,
        look.ms,
        look.interval,
        note=f" ms ({look.ratio - 1:+.1%}; {tail.name} of {look.calls:,} calls of each arm)",
        support=look.calls,
        confidence=confidence,
        method=f"counts of slow calls in {len(taken)} blocks, {arrangement()}",
        remedy=_remedy(tail, look, sizes[-1]),
    )
    if look.held_up is not None and ruling.outcome != "passed":
        word = (
            f"it is loaded: {look.held_up:.1%} of the calls waited for a processor, which is enough to move {tail.name}"
        )
        return replace(ruling, message=format_block(ruling.message, ("machine", word)))
    return ruling


def _calls(blocks: Sequence[TailBlock]) -> int:
    return sum(len(block.candidate) for block in blocks)


def _look(constraint: Constraint, tail: Tail, blocks: Sequence[TailBlock], confidence: float) -> _Look:
    calls = _calls(blocks)
    held_up = sum(call.share_lost > _HELD_UP for block in blocks for arm in block for call in arm) / (2 * calls)
    is_loaded = held_up >= _LOADED * (1 - tail.quantile)

    baseline, ratio = _ratio(tail, blocks, confidence, lambda call: call.ms)
    limit = Limit(constraint, baseline)
    interval = _from_limit(ratio, constraint.factor, baseline)
    if limit.outcome(interval, final=True) == "passed":
        # A few disturbed blocks can supply all the slow calls of both arms, so the median block must bear a pass out.
        bounds = [ratio.low, ratio.high, _ratio_of_median_block(tail, blocks)]
        if is_loaded:
            # Waits that both arms share can bury a slower tail too, so the same goes for the times without them.
            own = _ratio(tail, blocks, confidence, lambda call: call.ms * (1 - call.share_lost))[1]
            bounds += [own.low, own.high]
        interval = _from_limit(Interval(ratio.estimate, min(bounds), max(bounds)), constraint.factor, baseline)
        # Load also cools the caches, which no clock shows. So the tolerance is not to be relied on then.
        strict = Limit(constraint.model_copy(update={"tolerance": None}), baseline)
        if is_loaded and strict.outcome(interval, final=False) != "passed":
            interval = Interval(interval.estimate, -math.inf, math.inf)
    return _Look(limit, ratio.estimate * baseline, ratio.estimate, interval, calls, held_up if is_loaded else None)


def _remedy(tail: Tail, look: _Look, most_calls: int) -> str:
    if look.held_up is not None and look.calls >= tail.least_calls:
        return "run it on a quieter machine"
    if look.calls < most_calls:
        return (
            f"the timeout ended the measurement after {look.calls:,} of {most_calls:,} calls; raise `timeout_seconds`"
        )
    if look.calls < tail.least_calls:
        return (
            f"{tail.name} needs {tail.least_calls:,} calls at least; "
            f"raise `repeats`, or remove it to get {tail.default_calls:,} or more"
        )
    if not look.interval.is_bounded:
        return "the slow calls come in a few bursts; raise `warmup` or `repeats`"
    enough = rows_by_width(look.limit, look.interval, look.calls)
    if enough is None:
        return "the estimate is at the limit, so more repeats will not; change the model or the tolerance"
    return f"about {enough:,} calls would; raise `repeats`"


def _ratio_of_median_block(tail: Tail, blocks: Sequence[TailBlock]) -> float:
    def tail_of(calls: Sequence[TimedCall]) -> float:
        return float(np.quantile([call.ms for call in calls], tail.quantile))

    return statistics.median(tail_of(block.candidate) / tail_of(block.baseline) for block in blocks)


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
