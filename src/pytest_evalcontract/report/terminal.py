"""The report as lines for a terminal or a CI log."""

import io
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from rich.console import Console
from rich.table import Table
from rich.text import Text

from pytest_evalcontract.contract.errors import format_path
from pytest_evalcontract.verdict.decide import blocks

from . import summary
from .model import Report
from .text import one_line, printable

_ROWS = 30
_ENTRIES = 12
_TABLES = 6
_ANNOTATIONS = 50
_UNWRAPPED = 100_000  # a log can scroll; a folded number cannot be read
COLOURS = {"passed": "green", "failed": "red", "partial": "yellow"}


def lines(report: Report) -> Iterator[tuple[str, str | None]]:
    """Each line, and its colour."""
    for contract in report.contracts:
        yield one_line(summary.title(contract)), COLOURS[contract.status]
        if contract.rules.checks and not contract.rules.problems:
            yield from ((line, None) for line in _table(summary.ranking(contract, _ROWS)))
        for name, entries in summary.sections(contract):
            yield f"  {name}:", None
            for entry in entries[:_ENTRIES]:
                yield from ((f"    {line}", None) for line in printable(entry).split("\n"))
            if len(entries) > _ENTRIES:
                yield f"    and {len(entries) - _ENTRIES:,} more, in report.json", None
        for table in islice(summary.tables(contract, _ENTRIES), _TABLES):
            yield f"  {one_line(table.title)}:", None
            yield from ((f"  {line}", None) for line in _table(table))
        yield "", None
    for path in report.passed_over:
        yield f"passed over, as another tool's file: {one_line(path)}", None
    if scheduler := report.provenance.scheduler:
        yield one_line("scheduler: " + ", ".join(f"{key} {value}" for key, value in scheduler.items())), None


def _table(content: summary.TextTable) -> list[str]:
    table = Table(box=None, pad_edge=False)
    for column, name in enumerate(content.header):
        table.add_column(Text(one_line(name)), justify="right" if column in content.numeric else "left")
    for row in content.rows:
        table.add_row(*(Text(one_line(cell)) for cell in row))
    console = Console(file=io.StringIO(), width=_UNWRAPPED, color_system=None)
    with console.capture() as capture:
        console.print(table)
    more = [f"  and {content.left_out:,} more {content.noun}, in report.json"] if content.left_out else []
    return [f"  {line}".rstrip() for line in capture.get().splitlines()] + more


def annotations(report: Report, root: Path, workspace: Path) -> list[str]:
    """GitHub Actions' workflow commands, which mark each blocking failure's line in the pull request."""
    marks = []
    for contract in (contract for contract in report.contracts if contract.status == "failed"):
        planned = {(check.candidate, check.id): check for check in contract.rules.checks}
        own = [
            (check.file, check.line, f"{result.name}: {check.message}")
            for result in contract.candidates
            for check in result.checks
            if blocks(contract.rules, planned[result.name, check.id], check.outcome)
        ]
        marks += own or [_place(reason, contract.path) for reason in contract.reasons]
    return [
        f"::error file={_escaped(format_path(root / file, workspace), ':,')},line={line}::{_escaped(text)}"
        for file, line, text in marks[:_ANNOTATIONS]
    ]


def _place(reason: str, path: str) -> tuple[str, int, str]:
    """A broken contract's reasons start with their file and line."""
    file, _, rest = reason.partition(":")
    line, _, text = rest.partition(": ")
    return (file, int(line), text) if line.isdecimal() else (path, 1, reason)


def _escaped(text: str, also: str = "") -> str:
    return printable(text).translate({ord(mark): f"%{ord(mark):02X}" for mark in "%\n" + also})
