"""Latency: one host's samples, and blocks of pairs against a baseline."""

import random
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import count, islice

from pytest_evalcontract.contract.task.schema import Protocol
from pytest_evalcontract.host.errors import EvidenceError
from pytest_evalcontract.verdict.stats.bootstrap import SEED
from pytest_evalcontract.verdict.stats.latency import PAIRS, Block

from .batches import Batch, Feed
from .model_host import ModelHost, Opened
from .tracing import untraced

_REWARM = 3  # calls for a copy of a model that this process has already warmed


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


@dataclass
class Pairing:
    """Blocks of paired calls. `arms` gives the candidate's and the baseline's host for one block."""

    arms: Callable[[], AbstractContextManager[tuple[ModelHost, ...]]]
    protocol: Protocol
    feeds: tuple[Feed, Feed]
    in_workers: bool
    copied: bool = True

    @property
    def arrangement(self) -> str:
        if self.in_workers:
            return "each in two new worker processes"
        return (
            "each with new copies of both models"
            if self.copied
            else "with models that were not copied, timed as they are"
        )

    def blocks(self) -> Iterator[Block]:
        """Every second block mirrors the one before it, so that no luck of the draw favours an arm."""
        deadline = time.monotonic() + self.protocol.timeout_seconds
        walks = [feed.walk(SEED) for feed in self.feeds]  # one seed, so both calls of a pair get the same rows
        for number in count():
            warmup = min(self.protocol.warmup, _REWARM) if number and not self.in_workers else self.protocol.warmup
            needed = warmup + PAIRS * self._calls_a_turn if self.feeds[0].count > 1 else 1
            batches = [list(islice(walk, needed)) for walk in walks]
            rng, arms = random.Random(SEED + number // 2), (1, 0) if number % 2 else (0, 1)
            yield untraced(partial(self._block, rng, arms, warmup, batches))
            if time.monotonic() > deadline:
                return

    @property
    def _calls_a_turn(self) -> int:
        """Only the last is kept: a process that has just woken has cold caches."""
        return 2 if self.in_workers else 1

    def _block(self, rng: random.Random, arms: tuple[int, int], warmup: int, batches: list[list[Batch]]) -> Block:
        """A model's place in memory and its process both bias its speed, so each block draws them anew."""
        with self.arms() as hosts, ExitStack() as stack:
            for arm in rng.sample(arms, 2):
                self.copied &= stack.enter_context(opened(hosts[arm], self.protocol, fresh=not self.in_workers)).is_copy
            for arm in rng.sample(arms, 2):
                hosts[arm].warm_up(self.protocol, batches[arm], warmup)
            pairs = []
            for first in rng.sample(arms * (PAIRS // 2), PAIRS):
                times = {arm: hosts[arm].sample(self._calls_a_turn)[-1] for arm in (first, 1 - first)}
                pairs.append((times[0], times[1]))
        return pairs
