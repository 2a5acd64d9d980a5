"""The report in a terminal or a CI log: its lines, and the commands by which GitHub marks a failure's line."""

import re
from collections.abc import Iterator, Sequence
from itertools import islice, zip_longest
from pathlib import Path
from typing import NamedTuple

from rich.cells import cell_len

from pytest_evalcontract.contract.errors import format_path
from pytest_evalcontract.host.errors import logged
from pytest_evalcontract.verdict.decide import blocks

from . import headline, standing, summary
from .leaderboard import leaderboards
from .model import ContractReport, Report, contract_report
from .text import one_line, printable

_ROWS = 30
_ENTRIES = 12
_TABLES = 6
_BRIEF = 160  # characters
_LEAD = re.compile(r"^(?:[^:\n]*:\d+: )?.*?: ")  # a place and a candidate, which each section words otherwise
COLOURS = {"passed": "green", "failed": "red", "partial": "yellow"}
_MOST_MARKS = 10  # GitHub shows no more errors of one step


def lines(report: Report, printed: Sequence[str] = ()) -> Iterator[tuple[str, str | None]]:
    """Each line, and its colour. `printed`: the failures that the log holds already."""
    for contract in map(with_errors_in_full, report.contracts):
        yield one_line(headline.title(contract, report)), COLOURS[contract.status]
        if gate := headline.gate(contract):
            yield f"  gate: {one_line(gate)}", None
        if why := summary.why(contract):
            yield from _section("why", [unless_printed(reason, printed) for reason in why])
        if standing.has_run(contract):
            yield from ((line, None) for line in table_lines(summary.ranking(contract, _ROWS)))
            for table in islice(leaderboards(contract, _ROWS), _TABLES):
                yield from _titled(table)
        for name, entries in summary.sections(contract):
            yield from _section(name, entries)
        for table in islice(summary.tables(contract, _ENTRIES), _TABLES):
            yield from _titled(table)
        yield "", None
    for path in report.passed_over:
        yield f"passed over, as another tool's file: {one_line(path)}", None
    if clock := report.provenance.clock:
        yield one_line(f"clock: {clock}, and not the default time.perf_counter"), "yellow"
    if scheduler := report.provenance.scheduler:
        yield one_line("scheduler: " + ", ".join(f"{key} {value}" for key, value in scheduler.items())), None


def unless_printed(reason: str, printed: Sequence[str]) -> str:
    """Only the start of a reason that the log holds already."""
    body, brief = _LEAD.sub("", printable(reason)), in_brief(reason)
    return f"{brief} (in full above)" if brief != reason and any(body in text for text in printed) else reason


def in_brief(message: str) -> str:
    line = headline.first_line(message)
    return line if len(line) <= _BRIEF else line[:_BRIEF] + "..."


def with_errors_in_full(contract: ContractReport) -> ContractReport:
    if not any(record.withheld.message for record in contract.records):
        return contract
    records = (r.model_copy(update={"message": logged(r.withheld.message or r.message)}) for r in contract.records)
    return contract_report(contract.rules, records)


def _section(name: str, entries: list[str]) -> Iterator[tuple[str, None]]:
    yield f"  {name}:", None
    for entry in entries[:_ENTRIES]:
        yield from ((f"    {line}", None) for line in printable(entry).split("\n"))
    if len(entries) > _ENTRIES:
        yield f"    and {len(entries) - _ENTRIES:,} more, in report.json", None


def _titled(table: summary.TextTable) -> Iterator[tuple[str, None]]:
    yield f"  {one_line(table.title)}:", None
    yield from ((f"  {line}", None) for line in table_lines(table))


def table_lines(content: summary.TextTable) -> list[str]:
    """Never wrapped: a log can scroll, but a folded number cannot be read."""
    rows = [[one_line(cell) for cell in row] for row in (content.header, *content.rows)]
    columns = [
        _padded(cells, is_right_aligned=column in content.numeric)
        for column, cells in enumerate(zip_longest(*rows, fillvalue=""))
    ]
    more = [f"  and {content.left_out:,} more {content.noun}, in report.json"] if content.left_out else []
    return [f"  {'  '.join(cells)}".rstrip() for cells in zip(*columns, strict=True)] + more


def _padded(cells: Sequence[str], is_right_aligned: bool) -> list[str]:
    width = max(map(cell_len, cells))
    gaps = [" " * (width - cell_len(cell)) for cell in cells]
    return [gap + cell if is_right_aligned else cell + gap for cell, gap in zip(cells, gaps, strict=True)]


class _Mark(NamedTuple):
    file: str
    line: int
    text: str


def annotations(report: Report, root: Path, workspace: Path) -> list[str]:
    """The failed contracts take turns, so that one with many failures hides no other."""
    queues = [_by_importance(contract) for contract in report.contracts if contract.status == "failed"]
    marks = [mark for turn in zip_longest(*queues) for mark in turn if mark is not None]
    shown = marks[:_MOST_MARKS]
    if len(marks) > _MOST_MARKS:
        last = shown[-1]
        shown[-1] = last._replace(text=f"{last.text}\n{len(marks) - _MOST_MARKS:,} more failures are in the report.")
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
