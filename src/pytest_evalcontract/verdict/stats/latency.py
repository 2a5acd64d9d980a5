"""A timing against its baseline, decided over blocks of calls: by their medians or, for a tail, by the slow calls."""

import math
import statistics
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import astuple, dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from pytest_evalcontract.contract.task.schema import Constraint
from pytest_evalcontract.verdict.distances import Array
from pytest_evalcontract.verdict.limits import Interval, Limit, Ruling, rule_on_interval
from pytest_evalcontract.verdict.numbers import format_block

from .bootstrap import SEED, rows_by_width
from .sequential import looks, median_interval

PAIRS = 6  # a block: three in each order
Block = Sequence[tuple[float, float]]  # the candidate's and the baseline's milliseconds in each pair
BLOCKS = 20  # of a tail's calls, before the first look
_FIRST_LOOK = 10  # of a median, in blocks
_LOOKS = 4
_CONFIDENCE = 0.95
_HELD_UP = 0.1  # a call that lost more than this share of its time was held up by the machine
_LOADED = 0.2  # the machine shapes the tail once the calls that it held up could fill this share of it
_AT_THE_LIMIT = "the estimate is at the limit, so more repeats will not; change the model or the tolerance"


def rule_on_blocks(
    constraint: Constraint, blocks: Iterator[Block], repeats: int, arrangement: Callable[[], str]
) -> Ruling:
    """Takes blocks until a look decides. `blocks` gives one at least, and ends early at the timeout."""
    confidence = constraint.confidence or _CONFIDENCE
    first = max(_FIRST_LOOK, math.ceil(repeats / PAIRS))
    sizes = looks(first, first * 2 ** (_LOOKS - 1))
    taken: list[Block] = []
    for block in blocks:
        taken.append(block)
        if len(taken) in sizes:
            limit, interval = _look_at_median(constraint, taken, confidence)
            if len(taken) == sizes[-1] or limit.outcome(interval, final=False) != "inconclusive":
                remedy = _more_pairs(limit, interval, len(taken) * PAIRS)
                break
    else:
        limit, interval = _look_at_median(constraint, taken, confidence)
        remedy = "the timeout ended the measurement; raise `timeout_seconds`"
    value = float(limit.nominal) + interval.estimate
    return rule_on_interval(
        limit,
        value,
        interval,
        note=f" ms ({value / float(limit.baseline or 1) - 1:+.1%}; {len(taken)} blocks of {PAIRS} pairs)",
        support=len(taken) * PAIRS,
        confidence=confidence,
        method=f"order statistics of paired blocks, {arrangement()}",
        remedy=remedy,
    )


def _look_at_median(constraint: Constraint, blocks: Sequence[Block], confidence: float) -> tuple[Limit, Interval]:
    logs = [statistics.median(math.log(ours / theirs) for ours, theirs in block) for block in blocks]
    bounds = median_interval(logs, (1 - confidence) / _LOOKS)
    ratio = Interval(*map(math.exp, astuple(bounds)))
    baseline = statistics.median(theirs for block in blocks for _, theirs in block)
    return Limit(constraint, baseline), _from_limit(ratio, constraint.factor, baseline)


def _more_pairs(limit: Limit, interval: Interval, pairs: int) -> str:
    if (enough := rows_by_width(limit, interval, pairs)) is None:
        return _AT_THE_LIMIT
    return f"about {enough:,} pairs would; set `repeats` to {math.ceil(enough / 2 ** (_LOOKS - 1)):,} or more"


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
    taken: list[Array] = []  # each is arms x calls x the fields of `TimedCall`
    calls = 0
    take_look = partial(_look_at_tail, constraint, tail, taken, 1 - (1 - confidence) / len(sizes))
    for block in blocks:
        taken.append(np.array(block))
        calls += len(block.candidate)
        if calls in sizes:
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
        load = f"{look.held_up:.1%} of the calls waited for a processor, which is enough to move {tail.name}"
        return replace(ruling, message=format_block(ruling.message, ("machine", f"it is loaded: {load}")))
    return ruling


def _look_at_tail(constraint: Constraint, tail: Tail, blocks: Sequence[Array], confidence: float) -> _Look:
    ms, share_lost = np.moveaxis(np.concatenate(blocks, axis=1), 2, 0)
    block_of = np.repeat(np.arange(len(blocks)), [block.shape[1] for block in blocks])
    calls, held_up = len(block_of), float(np.mean(share_lost > _HELD_UP))
    is_loaded = held_up >= _LOADED * (1 - tail.quantile)

    baseline, ratio = _ratio(tail, ms, block_of, confidence)
    limit = Limit(constraint, baseline)
    interval = _from_limit(ratio, constraint.factor, baseline)
    if limit.outcome(interval, final=True) == "passed":
        # A few disturbed blocks can supply all the slow calls of both arms, so the median block must bear a pass out.
        tails = (np.quantile(block[..., 0], tail.quantile, axis=1) for block in blocks)
        bounds = [ratio.low, ratio.high, statistics.median(float(ours / theirs) for ours, theirs in tails)]
        if is_loaded:
            # Waits that both arms share can bury a slower tail too, so the same goes for the times without them.
            own = _ratio(tail, ms * (1 - share_lost), block_of, confidence)[1]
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
    return _AT_THE_LIMIT if enough is None else f"about {enough:,} calls would; raise `repeats`"


def _from_limit(ratio: Interval, factor: float, baseline: float) -> Interval:
    """In milliseconds from the nominal limit."""
    return Interval(*((bound - factor) * baseline for bound in astuple(ratio)))


def _ratio(tail: Tail, ms: Array, block_of: Array, confidence: float) -> tuple[float, Interval]:
    """The baseline's quantile, and the candidate's as a multiple of it. `ms` is arms x calls."""
    ours, baseline = map(float, np.quantile(ms, tail.quantile, axis=1))
    low, high = -math.inf, math.inf
    if len(block_of) >= tail.least_calls and block_of.max() > 0:
        low, high = ratio_bounds(ms[0], ms[1], block_of, tail.quantile, confidence)
    return baseline, Interval.around(ours / baseline, low, high)


def ratio_bounds(
    ours: Array, theirs: Array, block_of: Array, quantile: float, confidence: float
) -> tuple[float, float]:
    """The outermost ratios that are not rejected, each a one-sided bound.

    Suppose that the candidate's tail is r times the baseline's. If its times are divided by r, each arm then has half
    of the slowest calls of both. A ratio is rejected if one arm has more of them than the spread between blocks
    explains. It only matters through how many of those calls are the candidate's, so each such split is tested.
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
