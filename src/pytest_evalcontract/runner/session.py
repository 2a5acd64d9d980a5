"""The plugin object that --eval-contract registers: pytest's hooks, in the order in which they are called."""

import os
import shutil
import sys
from collections import Counter
from collections.abc import Generator
from contextlib import ExitStack
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import pytest

from pytest_evalcontract.contract.discovery import CLIO_FOLDER, SUFFIXES
from pytest_evalcontract.host import children, progress
from pytest_evalcontract.host.secrets import redact
from pytest_evalcontract.report import store
from pytest_evalcontract.report.places import ReportError
from pytest_evalcontract.systems.answers import parcels
from pytest_evalcontract.systems.answers.store import has_answers_of
from pytest_evalcontract.text.wording import join_names, missing_extra
from pytest_evalcontract.verdict.records import Outcome, Record

from . import benchmarks, distributed, failures, settings
from .catalog import Catalog
from .conclusion import Conclusion, provenance_of
from .nodes import CheckItem, ContractFile, ContractItem, GateItem

_ORDINARY_ENDS = (pytest.ExitCode.OK, pytest.ExitCode.TESTS_FAILED, pytest.ExitCode.NO_TESTS_COLLECTED)


class ContractSession:
    def __init__(self, config: pytest.Config, gives_verdict: bool) -> None:
        self.config = config
        self.undo = ExitStack()
        config.add_cleanup(self.undo.close)
        self.is_worker = distributed.is_worker(config)
        self.concludes = gives_verdict and not self.is_worker
        self.conclusion: Conclusion | None = None
        self.files: dict[str, str] = {}
        self.outputs: dict[str, str] = {}
        self.printed: list[str] = []
        self.page = settings.path_option(config, "eval_html")
        self.items: dict[str, CheckItem] = {}
        self.waiting: Counter[tuple[str, str]] = Counter()
        self.grouped = bool(distributed.handed_over(config).get("grouped"))

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionstart(self) -> None:
        config = self.config
        self.run, self.is_controller = settings.run_of(config), distributed.is_controller(config)
        self.undo.callback(children.close)
        self.undo.callback(self.run.close)
        children.remove_at_death(self.run.scratch)
        children.keep_waits_interruptible()
        if self.concludes:
            self._reserve_the_report()
            self._show_progress()
            self.undo.enter_context(children.ending_as_an_interruption())
        self.catalog = Catalog(config, self.run)
        config.args[:] = self.catalog.arguments()
        self.undo.callback(self._release_all)
        if self.is_controller or self.is_worker:
            config.stash[distributed.SHARED] = shared = self.run.report / f".run-{self.run.job}"
            shared.mkdir(parents=True, exist_ok=True)
        if self.is_controller:
            self.undo.callback(shutil.rmtree, shared, ignore_errors=True)
            children.remove_at_death(shared)
            self.grouped = distributed.keep_groups_together(config)
            benchmarks.run_alone(config)
        elif self.grouped:
            config.option.loadgroup = True

    def _reserve_the_report(self) -> None:
        try:
            self.undo.enter_context(store.reserved(self.run.report, self.page))
        except ReportError as error:
            raise pytest.UsageError(str(error)) from None
        if self.page and not all(map(find_spec, ("jinja2", "matplotlib"))):
            raise pytest.UsageError(f"--eval-html {missing_extra('html')}")

    def _show_progress(self) -> None:
        """Progress goes past pytest's capture."""
        if sys.stdout.isatty():
            stream = os.fdopen(os.dup(sys.stdout.fileno()), "w")
            self.undo.callback(stream.close)
            self.undo.callback(progress.terminal.reset, progress.terminal.set(stream))

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: Any) -> None:
        run = self.run
        node.workerinput["evalcontract"] = {
            "root": str(run.root),
            "report": str(run.report),
            "job": run.job,
            "grouped": self.grouped,
            "is_remote": not node.gateway.spec.popen,
        }

    @pytest.hookimpl(tryfirst=True)
    def pytest_ignore_collect(self, collection_path: Path) -> bool | None:
        if collection_path.name == CLIO_FOLDER:
            return False
        if self.is_controller and collection_path.suffix not in SUFFIXES and collection_path.is_file():
            return True  # the user's own tests are the workers' business
        return True if collection_path == self.run.report and (collection_path / ".gitignore").exists() else None

    @pytest.hookimpl(specname="pytest_ignore_collect", trylast=True)
    def pytest_ignore_collect_by_default(self, collection_path: Path) -> bool | None:
        return self.catalog.hides(collection_path) or None

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_make_collect_report(
        self, collector: pytest.Collector
    ) -> Generator[None, pytest.CollectReport, pytest.CollectReport]:
        report = yield
        if isinstance(collector, pytest.Directory) and isinstance(report.longrepr, tuple):
            self.catalog.skipped[collector.path] = redact(report.longrepr[2].removeprefix("Skipped: "))
        return report

    def pytest_collect_file(self, file_path: Path, parent: pytest.Collector) -> ContractFile | None:
        if not self.catalog.wants(file_path):
            return None
        entry = self.catalog.entry(file_path, parent.session.gethookproxy(file_path))
        return ContractFile.from_parent(parent, path=file_path, entry=entry)

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_collection_modifyitems(
        self, session: pytest.Session, items: list[pytest.Item]
    ) -> Generator[None, None, None]:
        for path in self.catalog.overlooked():
            if file := self.pytest_collect_file(path, session):
                items += session.genitems(file)
        self.catalog.add_deleted()
        for item in items if self.grouped else ():
            if isinstance(item, CheckItem):
                item.add_marker(pytest.mark.xdist_group(distributed.group_of(item.entry.rules.path, item.check)))
        return (yield)

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_collection_finish(self, session: pytest.Session) -> Generator[None, None, None]:
        """After every plugin that reorders."""
        self.items = {item.nodeid: item for item in session.items if isinstance(item, CheckItem)}
        if self.is_worker or self.is_controller:
            session.items[:] = [item for item in session.items if _runs_alone(item) != self.is_worker]
        session.items.sort(key=lambda item: isinstance(item, GateItem))
        self.waiting.update(_owner(item) for item in session.items if isinstance(item, CheckItem))
        yield
        if not self.catalog.entries and not self.is_worker and sys.exception() is None:
            others = join_names(sorted(self.catalog.passed_over))
            passed_over = f"; passed over, as other tools' files: {others}" if others else ""
            raise pytest.UsageError(
                "--eval-contract found no contract: it looked for task.yaml and validation.yaml in "
                f"{join_names(self.catalog.places)}{passed_over}. "
                "Name the file, set evalcontract_paths, or run `evalcontract init`."
            )

    @pytest.hookimpl(wrapper=True)
    def pytest_runtestloop(self, session: pytest.Session) -> Generator[None, object, object]:
        if not self.is_controller:
            return (yield)
        alone = distributed.collect_quietly(session)
        result = yield
        distributed.run_items(session, alone)
        return result

    def pytest_runtest_setup(self) -> None:
        children.restore_the_alarm()

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item, call: pytest.CallInfo[None]
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        if not isinstance(item, ContractItem):
            return report
        records = []
        if isinstance(item, CheckItem) and (call.when == "call" or (call.when == "setup" and call.excinfo)):
            records = item.records or [self._unrecorded(item, call)]
        elif isinstance(item, CheckItem) and (record := self._unrecorded(item, call)).outcome == "error":
            records = [record]
        if isinstance(report.longrepr, tuple):
            path, line, _ = item.reportinfo()
            report.longrepr = str(path), (line or 0) + 1, report.longrepr[2]
            report.keywords = {**report.keywords, "pytestmark": 1}  # or `-rs` drops the line of a marked skip
        if call.when == "teardown" and isinstance(item, CheckItem):
            self._done_with(item)
        # An attribute of the report, which is how xdist carries it.
        vars(report)["evalcontract"] = {
            "contract": item.entry.rules.path,
            "records": [record.model_dump(mode="json") for record in records],
            "files": self.run.digests.take(),
            "outputs": {name: self.run.outputs.pop(name) for name in list(self.run.outputs)},
            "answers": self._answers_to_hand_over(),
        }
        return report

    def _answers_to_hand_over(self) -> dict[str, str]:
        journals = list(self.run.journals)
        self.run.journals.clear()
        return parcels.packed(journals, self.run.cache) if distributed.handed_over(self.config).get("is_remote") else {}

    def _unrecorded(self, item: CheckItem, call: pytest.CallInfo[None]) -> Record:
        """For an item that a marker, a fixture or another plugin ended before its check gave a record."""
        error = call.excinfo.value if call.excinfo else None
        check = item.check
        outcome: Outcome = "skipped"
        message = (self.run.no_timing if check.timed else None) or f"skipped: {error or 'by a plugin'}"
        if error is not None and not isinstance(error, pytest.skip.Exception | pytest.xfail.Exception):
            outcome, message = "error", f"{check.id}: {type(error).__name__} in its {call.when}: {error}"
        return Record(
            candidate=check.candidate, check=check.id, outcome=outcome, message=redact(message), job=self.run.job
        )

    def _done_with(self, item: CheckItem) -> None:
        self.waiting[_owner(item)] -= 1
        evaluation, name = item.entry.evaluation, item.check.candidate
        if evaluation and not self.waiting[_owner(item)] and name not in evaluation.contract.yardsticks:
            evaluation.release(name)

    def _release_all(self) -> None:
        for evaluation in filter(None, (entry.evaluation for entry in self.catalog.entries.values())):
            for name in evaluation.plan.candidates:
                evaluation.release(name)

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if self.is_worker:
            return
        if payload := getattr(report, "evalcontract", None):
            entry = self.catalog.entries.get(payload["contract"])
            records = [Record.model_validate(record) for record in payload["records"]]
            self.files |= payload["files"]
            self.outputs |= payload["outputs"]
            parcels.unpack(payload.pop("answers", {}), self.run.cache)
        elif report.failed and (
            item := self.items.get(report.nodeid) or self.items.get(report.nodeid.rpartition("@")[0])
        ):
            entry, records = item.entry, [distributed.crash_record(item.check)]
        else:
            return
        if entry and entry.evaluation:
            entry.has_failed_item |= report.failed
            entry.records += records
            for record in records:
                entry.evaluation.remember(record)

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_sessionfinish(self, session: pytest.Session, exitstatus: int) -> Generator[None, None, None]:
        if not self.concludes or not self.catalog.entries:
            return (yield)
        clock = benchmarks.name_of_other_clock(self.config)
        devices = {record.details.device for entry in self.catalog.entries.values() for record in entry.records}
        files = self.files | self.run.digests.take()
        provenance = provenance_of(self.run, files, self.outputs, clock, used_gpu="cuda" in devices)
        self.conclusion = conclusion = Conclusion(self.catalog, provenance, self.page)
        conclusion.publish()
        conclusion.call_report_hooks()
        if exitstatus in _ORDINARY_ENDS or not session.testsfailed:
            conclusion.log_failures()
        yield
        # Last, so that no other plugin's hook can turn it green again.
        if not conclusion.is_green and session.exitstatus in _ORDINARY_ENDS:
            session.exitstatus = pytest.ExitCode.TESTS_FAILED
        elif session.exitstatus == pytest.ExitCode.NO_TESTS_COLLECTED:
            session.exitstatus = pytest.ExitCode.OK

    @pytest.hookimpl(specname="pytest_terminal_summary", wrapper=True, tryfirst=True)
    def pytest_before_the_failures(self, terminalreporter: pytest.TerminalReporter) -> Generator[None, None, None]:
        if self.conclusion:
            self.printed = failures.prepare(terminalreporter, self.conclusion.report)
        return (yield)

    @pytest.hookimpl(trylast=True)
    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter, exitstatus: int) -> None:
        if self.conclusion and exitstatus == pytest.ExitCode.INTERRUPTED and has_answers_of(self.run):
            terminalreporter.write_line("evalcontract: the answers so far are kept; continue with --eval-resume")
        if self.conclusion:
            self.conclusion.summarize(terminalreporter, self.printed)


def _runs_alone(item: pytest.Item) -> bool:
    return isinstance(item, GateItem) or (isinstance(item, CheckItem) and item.runs_alone)


def _owner(item: CheckItem) -> tuple[str, str]:
    return item.entry.rules.path, item.check.candidate
