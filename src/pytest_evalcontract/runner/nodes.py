"""A contract as pytest's nodes: a file, its candidates, their checks, and the gate."""

from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from types import ModuleType
from typing import Any

import pytest

from pytest_evalcontract.host.errors import EvidenceError
from pytest_evalcontract.report.terminal import unless_printed
from pytest_evalcontract.report.text import one_line, printable
from pytest_evalcontract.verdict.decide import Verdict, blocks, decide
from pytest_evalcontract.verdict.records import Check, Record

from . import benchmarks
from .catalog import Entry
from .distributed import crash_guard, is_worker

_MARKERS = {
    "health": "eval_health",
    "constraint": "eval_constraint",
    "check": "eval_constraint",
    "measurement": "eval_measurement",
}
GATE = "gate"


def _plain(request: pytest.FixtureRequest) -> None:
    """Its arguments are the fixtures that an item needs; `runtest` does the work."""


def _timed(request: pytest.FixtureRequest, benchmark: Any) -> None:
    """Likewise, for an item that has a row in pytest-benchmark's table."""


def gate_message(verdict: Verdict, printed: Sequence[str] = ()) -> str:
    """`printed`: the failures that the log holds already."""
    lines = [f"{verdict.path}: {verdict.status}", *(unless_printed(reason, printed) for reason in verdict.reasons[:10])]
    if verdict.status == "partial":
        lines += [f"not run: {check}" for check in verdict.not_run[:10]]
        lines.append("run them, or pass --eval-allow-incomplete and join the jobs with `evalcontract merge`")
    return printable("\n".join(lines))


class ContractFile(pytest.Module):
    """A module to pytest, so that fixtures of every scope work."""

    def __init__(self, *args: Any, entry: Entry, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.entry = entry
        self.obj = ModuleType(self.path.stem)
        vars(self.obj).update(__file__=str(self.path), check=_plain)

    def istestfunction(self, obj: object, name: str) -> bool:
        return True

    def collect(self) -> Iterator[pytest.Item | pytest.Collector]:
        rules = self.entry.rules
        if self.entry.evaluation is None:
            if is_worker(self.config):
                return  # the controller reports it
            raise self.CollectError(printable("\n".join(rules.problems)))
        # A candidate is evaluated once, so a parametrized autouse fixture takes its first value.
        made: Any = self.ihook.pytest_pycollect_makeitem(collector=self, name="check", obj=_plain)
        callspec = getattr(made[0], "callspec", None) if isinstance(made, list) and made else None
        checks: dict[str, list[Check]] = {}
        for check in () if rules.problems else rules.checks:
            checks.setdefault(check.candidate, []).append(check)
        for name, own in checks.items():
            yield CandidateNode.from_parent(self, name=one_line(name), entry=self.entry, checks=own, callspec=callspec)
        yield GateItem.from_parent(self, name=GATE, entry=self.entry)


class CandidateNode(pytest.Collector):
    def __init__(self, *args: Any, entry: Entry, checks: list[Check], callspec: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.entry, self.checks, self.callspec = entry, checks, callspec

    def collect(self) -> Iterator[pytest.Item]:
        has_table = benchmarks.is_present(self.config) and not is_worker(self.config)
        for check in self.checks:
            has_row = has_table and check.timed and check.stage == "measurement"
            item = CheckItem.from_parent(
                self,
                name=one_line(check.id).replace("::", ":"),
                callobj=_timed if has_row else _plain,
                callspec=self.callspec,
                entry=self.entry,
                check=check,
            )
            item.add_marker("evalcontract")
            item.add_marker(_MARKERS[check.stage])
            if check.cuda:
                item.add_marker("cuda")
            if has_row:
                item.replay = benchmarks.Replay()
                item.add_marker(item.replay.marker(one_line(f"{self.entry.rules.path}: {check.component}")))
            yield item


class ContractItem(pytest.Item):
    entry: Entry

    def repr_failure(self, excinfo: pytest.ExceptionInfo[BaseException], style: Any = None) -> Any:
        if isinstance(excinfo.value, pytest.fail.Exception):
            return str(excinfo.value)
        return super().repr_failure(excinfo)


class CheckItem(ContractItem, pytest.Function):
    def __init__(self, *args: Any, entry: Entry, check: Check, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.entry, self.check = entry, check
        self.replay: benchmarks.Replay | None = None
        self.records: list[Record] = []

    @property
    def runs_alone(self) -> bool:
        """The commands of a validation contract share the working tree, and may time themselves."""
        return self.check.timed or self.check.joins_seeds or self.entry.rules.kind == "validation"

    def reportinfo(self) -> tuple[Path, int, str]:
        assert self.entry.evaluation is not None
        return (
            self.entry.evaluation.run.root / self.check.file,
            self.check.line - 1,
            one_line(f"{self.check.candidate}: {self.check.id}"),
        )

    def runtest(self) -> None:
        check, evaluation = self.check, self.entry.evaluation
        assert evaluation is not None
        evaluation.run.fixtures = self._fixture
        with crash_guard(self.config, self.entry.rules.path, check) as crashed:
            self.records = [crashed] if crashed else evaluation.records(check.candidate, check.id)
        record = self.records[0]
        if self.replay:
            self._publish(self.replay, record)
        if record.outcome == "skipped":
            pytest.skip(printable(f"{check.candidate}: {record.message}"))
        if record.outcome != "passed":
            end = pytest.fail if blocks(self.entry.rules, check, record) else pytest.xfail
            end(printable(f"{check.file}:{check.line}: {check.candidate}: {record.message}"))

    def _publish(self, replay: benchmarks.Replay, record: Record) -> None:
        benchmark: Any = self.funcargs["benchmark"]
        samples = record.details.samples_ms
        if samples:
            benchmark.name = one_line(f"{record.candidate}: {self.check.component}")
            replay.publish(benchmark, samples, candidate=record.candidate, device=record.details.device)
        else:
            self.addfinalizer(partial(setattr, benchmark, "skipped", True))  # or it warns of not being used

    def _fixture(self, name: str) -> Any:
        request: Any = self.funcargs["request"]
        try:
            return request.getfixturevalue(name)
        except pytest.FixtureLookupError as error:
            raise EvidenceError(f"there is no fixture `{error.argname}`; define it in a conftest.py") from None
        except pytest.fail.Exception as error:
            raise EvidenceError(f"the fixture `{name}` failed: {error}") from None


class GateItem(ContractItem):
    """Shows the verdict as a test. Nothing rests on it: the verdict is taken again when the run ends."""

    def __init__(self, *args: Any, entry: Entry, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.entry = entry
        self.add_marker("evalcontract")

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, 0, one_line(f"{self.entry.rules.path}: {GATE}")

    def runtest(self) -> None:
        verdict = decide(self.entry.rules, self.entry.records)
        if verdict.status == "partial" and self.config.option.eval_allow_incomplete:
            pytest.skip(printable(f"partial: {'; '.join(verdict.reasons)}"))
        if verdict.status != "passed":
            pytest.fail(gate_message(verdict), pytrace=False)
