"""Latency: one host's samples, and blocks of pairs against a baseline."""

import random
import sys
import threading
import time
import tracemalloc
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import count, islice
from typing import Any, NamedTuple, TypeVar

from pytest_evalcontract.contract.task.schema import Protocol
from pytest_evalcontract.host.errors import EvidenceError, NotMeasured
from pytest_evalcontract.host.progress import progress
from pytest_evalcontract.systems.batches import Batch, Feed
from pytest_evalcontract.systems.model_host import ModelHost, Opened
from pytest_evalcontract.verdict.stats.bootstrap import SEED
from pytest_evalcontract.verdict.stats.latency import BLOCKS, PAIRS, Block, TailBlock, TimedCall

Result = TypeVar("Result")
_MONITORING_TOOLS = range(6)
_REWARM = 3  # calls for a copy of a model that this process has already warmed
_LONGEST_TURN = 8  # timed calls in a row, where a tail is taken in workers


@contextmanager
def opened(host: ModelHost, protocol: Protocol, *, fresh: bool = False) -> Iterator[Opened]:
    try:
        yield host.open(protocol.device, protocol.threads, fresh=fresh, own_input=protocol.batch_size is None)
    finally:
        host.close()


def samples(host: ModelHost, protocol: Protocol, feed: Feed) -> tuple[list[float], str]:
    """Milliseconds of each repeat, and the device."""
    batches = [feed.batch(0)]
    if feed.count > 1:  # the repeats have a walk of their own, so that they reach every batch if they are enough
        batches = [*islice(feed.walk(SEED + 1), protocol.warmup), *islice(feed.walk(SEED), protocol.repeats)]
    return untraced(partial(_samples, host, protocol, batches))


def _samples(host: ModelHost, protocol: Protocol, batches: list[Batch]) -> tuple[list[float], str]:
    deadline = time.monotonic() + protocol.timeout_seconds
    taken: list[float] = []
    with opened(host, protocol) as (device, _):
        host.warm_up(protocol, batches, 0)
        total = protocol.warmup + protocol.repeats
        while len(taken) < total:
            # In runs of about a tenth of a second: work between calls would cool the caches.
            taken += host.sample(min(total - len(taken), max(1, int(100 / taken[-1]))) if taken else 1)
            if time.monotonic() > deadline:
                raise EvidenceError(
                    f"timed out after {len(taken)} of {total} calls; `timeout_seconds` is {protocol.timeout_seconds:g}"
                )
    return taken[protocol.warmup :], device


class _Draw(NamedTuple):
    """What is left to chance in one block."""

    rng: random.Random
    arms: tuple[int, int]
    walks: list[Iterator[Batch]]

    def order(self) -> list[int]:
        return self.rng.sample(self.arms, 2)


@dataclass
class Pairing:
    """Blocks of paired calls. `arms` gives the candidate's and the baseline's host for one block."""

    arms: Callable[[], AbstractContextManager[tuple[ModelHost, ...]]]
    protocol: Protocol
    feeds: tuple[Feed, Feed]
    in_workers: bool
    copied: bool = True
    _deadline: float = 0.0

    @property
    def arrangement(self) -> str:
        if self.in_workers:
            return "each in two new worker processes"
        if self.copied:
            return "each with new copies of both models"
        return "with models that were not copied, timed as they are"

    def blocks(self) -> Iterator[Block]:
        for number, draw in enumerate(self._draws()):
            warmup = min(self.protocol.warmup, _REWARM) if number and not self.in_workers else self.protocol.warmup
            yield untraced(partial(self._block, draw, warmup))

    def _draws(self) -> Iterator[_Draw]:
        """One for each block, while there is time. Each second one mirrors the last, so that luck favours no arm."""
        self._deadline = time.monotonic() + self.protocol.timeout_seconds
        walks = [feed.walk(SEED) for feed in self.feeds]  # one seed, so both calls of a pair get the same rows
        for number in count():
            yield _Draw(random.Random(SEED + number // 2), (1, 0) if number % 2 else (0, 1), walks)
            if time.monotonic() > self._deadline:
                return

    @property
    def _calls_a_turn(self) -> int:
        """Only the last is kept: a process that has just woken has cold caches."""
        return 2 if self.in_workers else 1

    def _block(self, draw: _Draw, warmup: int) -> Block:
        with self._warm_hosts(draw, warmup, PAIRS * self._calls_a_turn) as hosts:
            pairs = []
            for first in draw.rng.sample(draw.arms * (PAIRS // 2), PAIRS):
                times = {arm: hosts[arm].sample(self._calls_a_turn)[-1] for arm in (first, 1 - first)}
                pairs.append((times[0], times[1]))
        return pairs

    def tail_blocks(self, sizes: Sequence[int]) -> Generator[TailBlock, None, None]:
        """Blocks whose calls of each arm add up to each of `sizes` in turn, for as long as there is time.

        Each size is a multiple of the first.
        """
        first_blocks = min(BLOCKS, sizes[0])
        calls_of_blocks = [len(range(number, sizes[0], first_blocks)) for number in range(first_blocks)]
        calls_of_blocks *= sizes[-1] // sizes[0]
        with progress(f"timing {self.protocol.statistic}", len(calls_of_blocks)) as advance:
            for calls, draw in zip(calls_of_blocks, self._draws(), strict=False):
                yield untraced(partial(self._tail_block, draw, self._turns(calls, draw.rng)))
                advance(1)

    def _turns(self, calls: int, rng: random.Random) -> list[int]:
        """How many calls an arm is timed for in each of its turns.

        A worker's turn begins with a call that is left out. Were the turns of one length, every slow call of a model
        that is slow at regular intervals could be such a call.
        """
        turns = []
        while calls:
            turns.append(min(calls, rng.randint(1, _LONGEST_TURN)) if self.in_workers else 1)
            calls -= turns[-1]
        return turns

    def _tail_block(self, draw: _Draw, turns: list[int]) -> TailBlock:
        taken: tuple[list[TimedCall], list[TimedCall]] = [], []
        left_out = self._calls_a_turn - 1
        with self._warm_hosts(draw, self.protocol.warmup, sum(turns) + len(turns) * left_out) as hosts:
            for turn in turns:
                for arm in draw.order():
                    taken[arm].extend(hosts[arm].watched_sample(left_out + turn)[left_out:])
                if time.monotonic() > self._deadline:
                    break
        return TailBlock(*taken)

    @contextmanager
    def _warm_hosts(self, draw: _Draw, warmup: int, calls: int) -> Iterator[tuple[ModelHost, ...]]:
        """A model's place in memory and its process both bias its speed, so each block draws them anew."""
        batches = [list(islice(walk, warmup + calls if self.feeds[0].count > 1 else 1)) for walk in draw.walks]
        asked = time.monotonic()
        with self.arms() as hosts, ExitStack() as stack:
            self._deadline += time.monotonic() - asked  # a model that is slow to load is timed as often as any other
            for arm in draw.order():
                self.copied &= stack.enter_context(opened(hosts[arm], self.protocol, fresh=not self.in_workers)).is_copy
            for arm in draw.order():
                hosts[arm].warm_up(self.protocol, batches[arm], warmup)
            yield hosts


def untraced(work: Callable[[], Result]) -> Result:
    """Does the work with tracers and profilers off: they slow Python code, but not native code.

    This is no context manager, since a tracer keeps a stack of calls and must resume in the frame where it stopped.
    """
    if tracemalloc.is_tracing():  # it cannot be paused, only stopped with the loss of what it has seen
        raise NotMeasured("not measured: tracemalloc slows Python code; time it in a run without tracemalloc")
    with ExitStack() as undo:
        _pause_profiler(undo)
        _pause_monitoring(undo)
        undo.callback(threading.settrace, threading.gettrace())
        threading.settrace(None)
        tracer = sys.gettrace()
        sys.settrace(None)
        try:
            return work()
        finally:
            sys.settrace(tracer)


def _pause_profiler(undo: ExitStack) -> None:
    profiler: Any = sys.getprofile()
    if callable(profiler):
        undo.callback(sys.setprofile, profiler)
        sys.setprofile(None)
    elif hasattr(profiler, "enable"):  # cProfile, before Python 3.12
        undo.callback(profiler.enable)
        profiler.disable()


def _pause_monitoring(undo: ExitStack) -> None:
    monitoring = getattr(sys, "monitoring", None)  # since Python 3.12
    if monitoring is None:
        return
    for tool in _MONITORING_TOOLS:
        if monitoring.get_tool(tool) and (events := monitoring.get_events(tool)):
            undo.callback(monitoring.set_events, tool, events)
            monitoring.set_events(tool, 0)
