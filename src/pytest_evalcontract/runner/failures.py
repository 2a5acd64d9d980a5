"""pytest's FAILURES section. Each failure is printed in full once, and with the errors that only the log may hold.

JUnit XML and other plugins keep the test reports as they were logged, which are safe to publish.
"""

from copy import copy
from dataclasses import dataclass
from typing import Any

import pytest

from pytest_evalcontract.host.errors import logged
from pytest_evalcontract.report import terminal
from pytest_evalcontract.report.model import Report
from pytest_evalcontract.report.text import printable
from pytest_evalcontract.verdict.records import Record

from .nodes import gate_message


@dataclass(frozen=True)
class _Crash:
    message: str

    def __str__(self) -> str:
        return self.message


@dataclass(frozen=True)
class _Failure:
    """What pytest prints of a failed test. Of a plain string, its short summary would repeat every line in CI."""

    text: str
    reprcrash: _Crash

    def toterminal(self, out: Any) -> None:
        out.line(self.text)

    def __str__(self) -> str:
        return self.text


def prepare(reporter: pytest.TerminalReporter, report: Report) -> list[str]:
    """Call it before pytest prints its sections. Gives the texts that those will hold."""
    is_shown = reporter.config.option.tbstyle not in ("no", "line")
    printed = [str(error.longrepr) for error in reporter.getreports("error") if error.when == "collect"]
    gates = {gate_message(contract): contract for contract in report.contracts}
    failed = reporter.stats.get("failed", [])
    for place, test in enumerate(failed):
        if not isinstance(test.longrepr, str):
            continue
        if contract := gates.get(test.longrepr):
            text = gate_message(terminal.with_errors_in_full(contract), printed)
        elif payload := getattr(test, "evalcontract", None):
            text = _with_errors_in_full(test.longrepr, list(map(Record.model_validate, payload["records"])))
        else:
            continue
        printed.append(text)
        failed[place] = copy(test)
        failed[place].longrepr = _Failure(text if is_shown else "", _Crash(terminal.in_brief(text)))
    return printed if is_shown else []


def _with_errors_in_full(text: str, records: list[Record]) -> str:
    for record in records:
        if record.withheld.message:
            text = text.replace(printable(record.message), printable(logged(record.withheld.message)))
    return text
