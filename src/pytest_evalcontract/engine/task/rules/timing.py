"""A candidate's latency against the baseline's, from calls that take turns."""

import os
import random
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from functools import partial

from pytest_evalcontract.contract.task.schema import Protocol
from pytest_evalcontract.engine.evaluation import Finding
from pytest_evalcontract.engine.task.measurements import feed_for, require_runnable
from pytest_evalcontract.engine.task.sources import Sources
from pytest_evalcontract.systems.measuring.timing import Pairing
from pytest_evalcontract.systems.model_host import ModelHost
from pytest_evalcontract.verdict.stats.latency import TAILS, rule_on_blocks, rule_on_tail

from .rule import Rule


class PairedTiming(Rule):
    def fits(self) -> bool:
        return self.rival is not None and self.quantity.timed

    def judge(self, candidate: str) -> Finding:
        protocol = self.quantity.protocol
        assert protocol is not None
        arms = self.candidates.sources(candidate), self.candidates.sources(self.candidates.require_valid(self.rival))
        for arm in arms:
            require_runnable(arm, timed=True)
        in_workers = any(arm.files.entry.runs_in_worker for arm in arms)
        hosts = partial(_hosts_for_timing, arms, protocol, in_workers=in_workers)
        pairing = Pairing(hosts, protocol, (feed_for(arms[0], protocol), feed_for(arms[1], protocol)), in_workers)
        if tail := TAILS.get(protocol.statistic):
            sizes = tail.sizes(protocol.chosen_repeats)
            with closing(pairing.tail_blocks(sizes)) as blocks:
                ruling = rule_on_tail(self.constraint, tail, blocks, sizes, lambda: pairing.arrangement)
        else:
            ruling = rule_on_blocks(self.constraint, pairing.blocks(), protocol.repeats, lambda: pairing.arrangement)
        for arm in arms:
            if arm.files.seed is not None:  # a seed changes the weights, not the work, so the first stands for all
                arm.release_model()
        return Finding.of(ruling)


@contextmanager
def _hosts_for_timing(
    arms: Sequence[Sources], protocol: Protocol, *, in_workers: bool
) -> Iterator[tuple[ModelHost, ...]]:
    if not in_workers:
        yield tuple(arm.model.built() for arm in arms)
        return
    # Cores differ in speed from moment to moment, so single-threaded arms share one.
    shared = protocol.threads == 1 and hasattr(os, "sched_setaffinity")
    rng = random.SystemRandom()
    cpu = rng.choice(sorted(os.sched_getaffinity(0))) if shared else None
    with ExitStack() as stack:
        workers = {}
        for arm in rng.sample(arms, len(arms)):
            arm.release_model()  # so that no model is held twice
            workers[arm] = arm.model.new_worker(cpu)
            stack.callback(workers[arm].release)
        for worker in workers.values():
            worker.build()
        yield tuple(workers[arm] for arm in arms)
