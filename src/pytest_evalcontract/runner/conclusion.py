"""The end of a run: the verdict, the reports, and a failure that no deselection or marker can hide."""

import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

import pytest

from pytest_evalcontract.contract.errors import format_path
from pytest_evalcontract.contract.identity import digest
from pytest_evalcontract.host import machine
from pytest_evalcontract.host.errors import EvidenceError, describe_error
from pytest_evalcontract.host.files import sha256
from pytest_evalcontract.host.git import Repository
from pytest_evalcontract.host.run import Run
from pytest_evalcontract.host.secrets import redact
from pytest_evalcontract.report import store, terminal
from pytest_evalcontract.report.model import ContractReport, Provenance, Report, contract_report, report_of
from pytest_evalcontract.report.places import ReportError
from pytest_evalcontract.report.text import printable
from pytest_evalcontract.verdict.stats.bootstrap import SEED

from .catalog import Catalog, Entry
from .nodes import GATE, gate_message


def provenance_of(
    run: Run, files: Mapping[str, str], outputs: Mapping[str, str], clock: str | None, *, used_gpu: bool = False
) -> Provenance:
    commit = dirty = edits = None
    with suppress(EvidenceError):
        repository = Repository(run.root)
        commit, edited = repository.commit("HEAD"), repository.edited()
        code = {run.shown(path): path.is_file() and sha256(path) for path in edited if path.suffix == ".py"}
        dirty, edits = bool(edited), digest(code) if code else None
    return Provenance(
        versions=machine.versions(),
        git_commit=commit,
        git_dirty=dirty,
        git_edits=edits,
        hardware=machine.hardware(used_gpu=used_gpu),
        scheduler=machine.scheduler(),
        clock=clock,
        seeds={"bootstrap": SEED, "order": SEED, "inputs": 0},
        files=dict(sorted(files.items())),
        outputs=dict(sorted(outputs.items())),
        jobs=(run.job,),
        created=datetime.now(UTC).isoformat(timespec="seconds"),
    )


class Conclusion:
    def __init__(self, catalog: Catalog, provenance: Provenance, html: Path | None) -> None:
        self._catalog, self._config, self._html = catalog, catalog.config, html
        self.error: str | None = None
        contracts = [self._concluded(entry, provenance) for entry in catalog.entries.values()]
        self.report: Report = report_of(contracts, provenance, catalog.passed_over)

    @property
    def is_green(self) -> bool:
        return self.error is None and not any(map(self._fails, self.report.contracts))

    def publish(self) -> None:
        try:
            if self.error is None:
                store.write(self.report, self._catalog.run.report, self._html)
        except ReportError as error:
            self.error = str(error)

    def call_report_hooks(self) -> None:
        """A hook that raises fails the run, so the report is written again to say the same."""
        hook = self._config.hook.pytest_evalcontract_report
        if self.error or not hook.get_hookimpls():
            return
        if reporter := self._config.pluginmanager.get_plugin("terminalreporter"):
            reporter.write_line("")  # what a hook prints must not continue the line of progress
        try:
            hook(config=self._config, report=self.report.model_dump(mode="json", by_alias=True))
        except KeyboardInterrupt:
            raise
        except BaseException as error:  # noqa: BLE001 (`sys.exit` and `pytest.exit` must not set the exit code either)
            problem = redact(f"a pytest_evalcontract_report hook raised {describe_error(error)}")
            contracts = [_failed_by(problem, contract) for contract in self.report.contracts]
            self.report = report_of(contracts, self.report.provenance, self.report.passed_over)
            self.publish()
            self.error = self.error or problem

    def log_failures(self) -> None:
        """Logs a failed test for a contract that fails without one, so that JUnit XML agrees with the exit code."""
        for contract in self.report.contracts:
            if self._fails(contract) and not self._catalog.entries[contract.path].has_failed_item:
                self._log(contract.path, GATE, gate_message(contract))
        if self.error:
            self._log("evalcontract", "report", printable(self.error))

    def summarize(self, reporter: pytest.TerminalReporter, printed: Sequence[str] = ()) -> None:
        run = self._catalog.run
        reporter.write_sep("=", "evaluation contracts")
        for line, colour in terminal.lines(self.report, printed):
            reporter.write_line(line, **({colour: True, "bold": True} if colour else {}))
        if os.environ.get("GITHUB_ACTIONS") == "true":
            for line in terminal.annotations(self.report, run.root, Path(os.environ.get("GITHUB_WORKSPACE", run.root))):
                reporter.write_line(line)
        line, colour = self._last_line()
        reporter.write_line(printable(f"evalcontract: {line}"), **{colour: True, "bold": True})

    def _last_line(self) -> tuple[str, str]:
        """Its text and its colour."""
        if self.error:
            return f"error: {self.error}", "red"
        status = self.report.status
        waived = " (allowed by --eval-allow-incomplete)" if status == "partial" and self.is_green else ""
        folder = format_path(self._catalog.run.report, self._config.invocation_params.dir)
        return f"{status}{waived}; report: {folder}", terminal.COLOURS[status]

    def _fails(self, contract: ContractReport) -> bool:
        return contract.status == "failed" or (
            contract.status == "partial" and not self._config.option.eval_allow_incomplete
        )

    def _concluded(self, entry: Entry, provenance: Provenance) -> ContractReport:
        if entry.rules.kind != "validation":
            return contract_report(entry.rules, entry.records)
        from pytest_evalcontract.engine.validation import history
        from pytest_evalcontract.engine.validation.evaluation import ValidationEvaluation

        assert isinstance(entry.evaluation, ValidationEvaluation)
        report = contract_report(entry.rules, entry.records)
        try:
            report = report.model_copy(update={"rules": history.annotated(entry.evaluation, entry.rules)})
            context = provenance.model_dump(mode="json", include={"git_commit", "hardware", "scheduler", "versions"})
            history.record(entry.evaluation, report.rules, report, provenance.created, context)
        except OSError as error:
            self.error = f"cannot write the report's ledger in {self._catalog.run.report}: {error.strerror}"
        return report

    def _log(self, path: str, name: str, message: str) -> None:
        path = format_path(self._catalog.run.root / path, self._config.rootpath)
        nodeid, location, hook = f"{path}::{name}", (path, 0, f"{path}: {name}"), self._config.hook
        hook.pytest_runtest_logstart(nodeid=nodeid, location=location)
        hook.pytest_runtest_logreport(report=pytest.TestReport(nodeid, location, {}, "failed", message, "call"))
        hook.pytest_runtest_logreport(report=pytest.TestReport(nodeid, location, {}, "passed", None, "teardown"))
        hook.pytest_runtest_logfinish(nodeid=nodeid, location=location)


def _failed_by(problem: str, contract: ContractReport) -> ContractReport:
    """The problem goes into the rules, where `merge` finds it too. A contract that has failed keeps its own reasons."""
    if contract.status == "failed":
        return contract
    return contract_report(contract.rules.model_copy(update={"problems": (problem,)}), contract.records)
