"""report.md: sized for a pull-request comment or a job summary."""

import re
from collections.abc import Iterator
from itertools import islice

from . import headline, standing, summary
from .leaderboard import leaderboards
from .model import ContractReport, Report
from .places import TITLE
from .text import one_line, printable

LIMIT = 65_000  # bytes; GitHub takes 65,536 characters in a comment
_ENTRY = 2000
_MARKUP = re.compile(r"[\\`*\[\]|~#!$]|(?<![^\W_])_|_(?![^\W_])|:(?=//|\w+:)|(?<=www)\.|^[-+=>]")
_NUMBERED = re.compile(r"^(\d+)([.)](?: |$))")
_CUT = "\n*Cut to fit; report.json has the rest.*\n"


def _text(text: str) -> str:
    escaped = _MARKUP.sub(r"\\\g<0>", re.sub(" +", " ", text[:_ENTRY]).strip())
    escaped = _NUMBERED.sub(r"\1\\\2", escaped)
    # The zero-width space keeps a name from notifying anyone.
    return escaped.replace("&", "&amp;").replace("<", "&lt;").replace("@", "@&#8203;")


def render(report: Report) -> str:
    """Fewer rows and entries until it fits. The verdicts come first, so no cut loses them."""
    for most in (200, 50, 10, 3):
        text = "\n".join(_lines(report, most)) + "\n"
        if len(text.encode()) <= LIMIT:
            return text
    return text.encode()[: LIMIT - len(_CUT)].decode(errors="ignore").rpartition("\n")[0] + "\n" + _CUT


def _lines(report: Report, most: int) -> Iterator[str]:
    yield f"{TITLE}{report.status}\n"
    contracts = report.worst_first()
    if len(contracts) > 1:
        yield from (f"- {_text(one_line(headline.title(contract, report)))}" for contract in contracts)
    for contract in contracts:
        yield from _contract(contract, report, most)
    if report.passed_over:
        yield f"\nPassed over, as other tools' files: {_text(one_line(', '.join(report.passed_over)))}"
    origin = report.provenance
    facts = {"commit": origin.git_commit, "clock": origin.clock, **origin.scheduler, **origin.hardware}
    yield "\n" + _text(one_line("; ".join(f"{key} {value}" for key, value in facts.items() if value)))


def _contract(contract: ContractReport, report: Report, most: int) -> Iterator[str]:
    yield f"\n## {_text(one_line(contract.path))}: {contract.status}"
    if answer := headline.answer(contract, report):
        yield f"\n**{_text(one_line(answer))}**"
    if gate := headline.gate(contract):
        yield f"\nGate: {_text(one_line(gate))}."
    # Messages are long, so the figures of several failures stand together before them.
    if len((shortfalls := summary.shortfalls(contract, most)).rows) > 1:
        yield ""
        yield from _table(shortfalls)
    if why := summary.why(contract):
        yield from _section("why", why, most)
    if standing.has_run(contract):
        yield from _titled(summary.ranking(contract, most))
        for table in islice(leaderboards(contract, most), most):
            yield from _titled(table)
    for name, entries in summary.sections(contract):
        yield from _section(name, entries, most)
    for table in islice(summary.tables(contract, most), most):
        yield from _titled(table)


def _section(name: str, entries: list[str], most: int) -> Iterator[str]:
    yield f"\n**{name.capitalize()}**\n"
    for entry in entries[:most]:
        yield "- " + "<br>".join(_text(line) for line in printable(entry[:_ENTRY]).split("\n"))
    if len(entries) > most:
        yield f"- *{len(entries) - most:,} more are in report.json.*"


def _titled(table: summary.TextTable) -> Iterator[str]:
    yield f"\n**{_text(one_line(table.title))}**\n"
    yield from _table(table)


def _table(table: summary.TextTable) -> Iterator[str]:
    yield _row(table.header)
    yield "|" + "".join("--:|" if column in table.numeric else "---|" for column in range(len(table.header)))
    yield from map(_row, table.rows)
    if table.left_out:
        yield f"\n*{table.left_out:,} more {table.noun} are in report.json.*"


def _row(cells: list[str]) -> str:
    return "| " + " | ".join(cell if cell == "-" else _text(one_line(cell)) for cell in cells) + " |"
