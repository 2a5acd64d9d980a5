"""The report as lines for a terminal or a CI log."""

import io
from collections.abc import Iterator
from itertools import islice

from rich.console import Console
from rich.table import Table
from rich.text import Text

from pytest_evalcontract.host.errors import logged

from . import headline, standing, summary
from .model import ContractReport, Report, contract_report
from .text import one_line, printable

_ROWS = 30
_ENTRIES = 12
_TABLES = 6
_UNWRAPPED = 100_000  # a log can scroll; a folded number cannot be read
COLOURS = {"passed": "green", "failed": "red", "partial": "yellow"}


def lines(report: Report) -> Iterator[tuple[str, str | None]]:
    """Each line, and its colour."""
    for published in report.contracts:
        yield one_line(headline.title(published, report)), COLOURS[published.status]
        contract = _with_errors_in_full(published)
        if gate := headline.gate(contract):
            yield f"  gate: {one_line(gate)}", None
        if why := summary.why(contract):
            yield from _section("why", why)
        if standing.has_run(contract):
            yield from ((line, None) for line in table_lines(summary.ranking(contract, _ROWS)))
        for name, entries in summary.sections(contract):
            yield from _section(name, entries)
        for table in islice(summary.tables(contract, _ENTRIES), _TABLES):
            yield f"  {one_line(table.title)}:", None
            yield from ((f"  {line}", None) for line in table_lines(table))
        yield "", None
    for path in report.passed_over:
        yield f"passed over, as another tool's file: {one_line(path)}", None
    if clock := report.provenance.clock:
        yield one_line(f"clock: {clock}, and not the default time.perf_counter"), "yellow"
    if scheduler := report.provenance.scheduler:
        yield one_line("scheduler: " + ", ".join(f"{key} {value}" for key, value in scheduler.items())), None


def _with_errors_in_full(contract: ContractReport) -> ContractReport:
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


def table_lines(content: summary.TextTable) -> list[str]:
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
