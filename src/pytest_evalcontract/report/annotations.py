"""GitHub Actions' workflow commands, which mark a blocking failure's line in the pull request."""

from itertools import zip_longest
from pathlib import Path
from typing import NamedTuple

from pytest_evalcontract.contract.errors import format_path
from pytest_evalcontract.verdict.decide import blocks

from .model import ContractReport, Report
from .text import printable

_MOST = 10  # GitHub shows no more errors of one step


class _Mark(NamedTuple):
    file: str
    line: int
    text: str


def annotations(report: Report, root: Path, workspace: Path) -> list[str]:
    """The failed contracts take turns, so that one with many failures hides no other."""
    queues = [_by_importance(contract) for contract in report.contracts if contract.status == "failed"]
    marks = [mark for turn in zip_longest(*queues) for mark in turn if mark is not None]
    shown = marks[:_MOST]
    if len(marks) > _MOST:
        last = shown[-1]
        shown[-1] = last._replace(text=f"{last.text}\n{len(marks) - _MOST:,} more failures are in the report.")
    return [
        f"::error file={_escaped(format_path(root / file, workspace), ':,')},line={line}::{_escaped(text)}"
        for file, line, text in shown
    ]


def _by_importance(contract: ContractReport) -> list[_Mark]:
    """Each failing line comes once before any is repeated, and an undecided check follows those that failed."""
    planned = {(check.candidate, check.id): check for check in contract.rules.checks}
    failures = [
        (result.name, check)
        for result in contract.candidates
        for check in result.checks
        if blocks(contract.rules, planned[result.name, check.id], check)
    ]
    failures.sort(key=lambda failure: failure[1].outcome == "inconclusive")
    marks = [_Mark(check.file, check.line, f"{name}: {check.message}") for name, check in failures]
    by_line: dict[tuple[str, int], list[_Mark]] = {}
    for mark in marks or [_located(reason, contract.path) for reason in contract.reasons]:
        by_line.setdefault((mark.file, mark.line), []).append(mark)
    return [mark for turn in zip_longest(*by_line.values()) for mark in turn if mark is not None]


def _located(reason: str, path: str) -> _Mark:
    """A broken contract's reasons start with their file and line."""
    file, _, rest = reason.partition(":")
    line, _, text = rest.partition(": ")
    return _Mark(file, int(line), text) if line.isdecimal() else _Mark(path, 1, reason)


def _escaped(text: str, also: str = "") -> str:
    return printable(text).translate({ord(mark): f"%{ord(mark):02X}" for mark in "%\n" + also})
