"""The `eval_latency` fixture: a contract's timing rules, in an ordinary test."""

import statistics
from collections.abc import Callable, Mapping
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import pytest
from pydantic import ValidationError

from pytest_evalcontract.contract.common import Candidate
from pytest_evalcontract.contract.task.schema import Constraint, Protocol
from pytest_evalcontract.host.errors import EvidenceError, NotMeasured
from pytest_evalcontract.systems.batches import Batch, Feed
from pytest_evalcontract.systems.local import LocalHost
from pytest_evalcontract.systems.measuring import timing
from pytest_evalcontract.verdict.limits import Limit, rule_exactly
from pytest_evalcontract.verdict.stats.latency import rule_on_blocks

from . import benchmarks

_PROTOCOL = {"inputs": "fixture:nothing"}
_NO_ARGUMENTS = Feed.of(Batch(inputs=()))


class LatencyFixture:
    def __init__(self, request: pytest.FixtureRequest) -> None:
        self._request = request

    def __call__(
        self,
        fn: Callable[[], object],
        *,
        baseline: Callable[[], object] | None = None,
        max_ms: float | None = None,
        tolerance: Mapping[str, Any] | None = None,
    ) -> float:
        """The median in milliseconds. The tolerance belongs to `baseline` if there is one, and else to `max_ms`."""
        __tracebackhide__ = True
        if baseline is not None and tolerance is None:
            raise ValueError('a timing against `baseline` needs a tolerance, such as {"relative": 0.05}')
        if baseline is None and max_ms is None and tolerance is not None:
            raise ValueError("`tolerance` needs `baseline` or `max_ms`")
        fixed = None if max_ms is None else _constraint(max_ms, None if baseline else tolerance)
        relative = None if baseline is None else _constraint("baseline", tolerance)
        config = self._request.config
        if reason := benchmarks.why_off(config):
            pytest.skip(reason)

        protocol, system = Protocol.model_validate(_PROTOCOL), self._system(fn)
        try:
            samples, _ = timing.samples(system, protocol, _NO_ARGUMENTS)
        except NotMeasured as reason:
            pytest.skip(str(reason))
        except EvidenceError as error:
            raise AssertionError(str(error)) from None
        self._publish(samples)
        median = statistics.median(samples)
        rulings = (
            [rule_exactly(Limit(fixed), median, f" ms (median of {len(samples)} calls)", len(samples))] if fixed else []
        )
        if baseline and relative:
            arms = system, self._system(baseline)
            pairing = timing.Pairing(
                lambda: nullcontext(arms), protocol, (_NO_ARGUMENTS, _NO_ARGUMENTS), in_workers=False
            )
            rulings.append(
                rule_on_blocks(relative, pairing.blocks(), protocol.repeats, lambda: "of the functions as they are")
            )
        if failures := [ruling.message for ruling in rulings if ruling.outcome != "passed"]:
            raise AssertionError("\n".join(failures))
        return median

    def _system(self, fn: Callable[[], object]) -> LocalHost:
        if not callable(fn):
            raise TypeError(f"eval_latency takes functions of no arguments, not {type(fn).__name__}")
        candidate = Candidate.model_validate({"model": "fixture:function"})
        # Wrapped, so that it is never copied: its state is the test's.
        return LocalHost(candidate, Path(), None, lambda _: lambda: fn(), benchmarks.clock(self._request.config))

    def _publish(self, samples: list[float]) -> None:
        """A test has one row in pytest-benchmark's table."""
        if "benchmark" not in self._request.fixturenames:
            replay = benchmarks.Replay()
            self._request.applymarker(replay.marker(None))
            replay.publish(self._request.getfixturevalue("benchmark"), samples)


def _constraint(threshold: object, tolerance: object) -> Constraint:
    try:
        return Constraint.model_validate(
            {"component": "latency", "op": "<=", "threshold": threshold, "tolerance": tolerance}
        )
    except ValidationError as error:
        first = error.errors()[0]
        name = ".".join(map(str, first["loc"])).replace("threshold", "max_ms")
        raise ValueError(f"`{name}`: {first['msg'].removeprefix('Value error, ')}") from None
