"""A candidate's latency against the baseline's, from calls that take turns."""

from contextlib import closing
from functools import partial

from pytest_evalcontract.engine.evaluation import Finding
from pytest_evalcontract.engine.task.measurements import feed_for, hosts_for_timing, require_runnable
from pytest_evalcontract.systems.measuring.timing import Pairing
from pytest_evalcontract.verdict.stats.latency import rule_on_blocks
from pytest_evalcontract.verdict.stats.tails import TAILS, rule_on_tail

from .rule import Rule


class PairedTiming(Rule):
    def fits(self) -> bool:
        return self.rival is not None and self.quantity.timed

    def judge(self, candidate: str) -> Finding:
        protocol = self.quantity.protocol
        assert protocol is not None
        arms = self.candidates.sources(candidate), self.candidates.sources(self.require_valid(self.rival))
        for arm in arms:
            require_runnable(arm, timed=True)
        in_workers = any(arm.files.entry.runs_in_worker for arm in arms)
        hosts = partial(hosts_for_timing, arms, protocol, in_workers=in_workers)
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
