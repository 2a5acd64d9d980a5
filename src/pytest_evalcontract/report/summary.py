"""The tables and lists that every format shows of a contract, as plain text."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from pytest_evalcontract.text.wording import format_count, join_names
from pytest_evalcontract.verdict.decide import CandidateResult
from pytest_evalcontract.verdict.doubts import still_open
from pytest_evalcontract.verdict.numbers import format_number
from pytest_evalcontract.verdict.records import AnswerCounts, RowsUsed

from . import choice, standing
from .figures import figures_of, how_it_held, short_unit
from .model import ContractReport


@dataclass(frozen=True)
class TextTable:
    """A table whose cells are text already. Each format has one function that draws it."""

    title: str
    header: list[str]
    rows: list[list[str]]
    numeric: set[int]  # the columns that are aligned to the right
    left_out: int
    noun: str = "rows"


def ranking(contract: ContractReport, most: int) -> TextTable:
    """The candidates with their values, in the order of `standing.in_order`."""
    rules, results, roles = contract.rules, standing.in_order(contract, most), standing.roles(contract)
    is_ranking = standing.is_ranking(contract)
    texts = [("rank", [str(result.rank or "-") for result in results])] if is_ranking else []
    texts += [
        ("candidate", [c.name + (f" ({roles[c.name]})" if c.name in roles else "") for c in results]),
        ("status", [standing.status_words(result) for result in results]),
    ]
    numbers = [("score", [text or "-" for text in told_apart([c.score for c in results])])] if rules.terms else []
    for component in rules.components:
        values = [result.values[component.id].value for result in results]
        if component.id == rules.primary:
            shown = told_apart(values)
        else:
            shown = [None if value is None else format_number(value) for value in values]
        cells = [text or _lacking(contract, result, component.id) for text, result in zip(shown, results, strict=True)]
        numbers.append((component.id + (f" ({unit})" if (unit := short_unit(component)) else ""), cells))
    columns = texts + numbers + against_winner(contract, results)
    header = [name for name, _ in columns]
    rows = [list(row) for row in zip(*(cells for _, cells in columns), strict=True)]
    numeric, left_out = set(range(len(texts), len(texts + numbers))), len(contract.candidates) - len(rows)
    return TextTable("Ranking" if is_ranking else "Values", header, rows, numeric, left_out, noun="candidates")


def against_winner(contract: ContractReport, results: Sequence[CandidateResult]) -> list[tuple[str, list[str]]]:
    """The column that `selection.confidence` adds, if any."""
    if not (standing.is_ranking(contract) and any(result.behind is not None for result in results)):
        return []
    words = {True: "behind", False: "too close to tell", None: "-"}
    return [("against the winner", ["winner" if c.name == contract.winner else words[c.behind] for c in results])]


def told_apart(values: Sequence[float | None]) -> list[str | None]:
    """With as many digits as keep unequal values from looking equal."""
    ordered = sorted({value for value in values if value is not None})
    texts = {value: format_number(value, *ordered[max(0, at - 1) : at + 2]) for at, value in enumerate(ordered)}
    return [None if value is None else texts[value] for value in values]


def _lacking(contract: ContractReport, result: CandidateResult, component: str) -> str:
    is_skipped = any(check.component == component and check.outcome == "skipped" for check in result.checks)
    return "-" if is_skipped or result.name in contract.rules.references else "null"


def shortfalls(contract: ContractReport, most: int) -> TextTable:
    """One row for each comparison that made the contract fail."""
    rows = []
    for fault in standing.faults(contract):
        is_in_doubt = fault.check.outcome == "inconclusive" and still_open(fault.check.details.doubts)
        if fault.blocks and not is_in_doubt and (figures := figures_of(fault.check, contract.rules)):
            rival = f"{figures.rival.label} {figures.rival.with_note}" if figures.rival else "-"
            gap = f"{figures.gap.label} {figures.gap.text}" if figures.gap else "-"
            rule = fault.check.message.partition("\n")[0]
            rows.append([fault.candidate, rule, figures.value.with_note, rival, figures.allowed.text, gap])
    header = ["candidate", "rule", "value", "against", "allowed", "gap"]
    return TextTable("shortfalls", header, rows[:most], set(), len(rows[most:]), noun="failures")


def other_reasons(contract: ContractReport) -> list[str]:
    """Why the contract has not passed, less what a check that blocks says in full."""
    shown = {fault.candidate for fault in standing.faults(contract) if fault.blocks}
    said = tuple(f"{result.name} is {result.status}: " for result in contract.candidates if result.name in shown)
    return [reason for reason in contract.reasons if not reason.startswith(said)]


def why(contract: ContractReport) -> list[str]:
    """Every reason why the contract has not passed. Each format puts these first."""
    return [*other_reasons(contract), *(str(fault) for fault in standing.faults(contract) if fault.blocks)]


def sections(contract: ContractReport) -> Iterator[tuple[str, list[str]]]:
    """The titled lists that follow the candidates' values, the most pressing first; the empty ones are left out."""
    rules, results, faults = contract.rules, standing.in_order(contract), standing.faults(contract)
    explained = {fault.candidate for fault in faults if fault.counts} | standing.blocking(contract)
    unscored = [result for result in results if result.status == "unscoreable" and result.name not in explained]
    lists = {
        "not run": list(contract.not_run),
        "how the ranking was decided": choice.reasons(contract),
        "out": [
            *(str(fault) for fault in faults if fault.counts and not fault.blocks),
            *(f"{result.name}: {reason}" for result in unscored for reason in result.reasons),
        ],
        "held": list(_held(contract)),
        "did not hold, and does not block": [str(fault) for fault in faults if not fault.counts],
        "not always right": list(_misses(results)),
        "answers": list(_answers(results)),
        "assumed": _assumptions(contract),
        "notes": [*rules.warnings, *_notes(results)],
        "deviations": list(rules.deviations),
        "dead ends": list(rules.dead_ends),
        "advice (not checked)": list(rules.advice),
    }
    return ((name, lines) for name, lines in lists.items() if lines)


def _answers(results: Sequence[CandidateResult]) -> Iterator[str]:
    """Only where something was saved or tried again, or where `stop_early` could have saved something."""
    for result in results:
        said = [_rows_used(check.details.rows_used) for check in result.checks if check.details.rows_used]
        said += _calls([check.details.answers for check in result.checks if check.details.answers])
        if said:
            yield f"{result.name}: {'; '.join(said)}"


def _misses(results: Sequence[CandidateResult]) -> Iterator[str]:
    for result in results:
        for check in result.checks:
            if check.stage == "measurement" and (found := check.details.changes) and found.worse:
                never = found.never_right or 0
                counts = f"{never:,} of {found.rows:,} rows failed"
                if found.answers > 1:
                    counts = f"{found.worse - never:,} of {found.rows:,} rows are right only sometimes"
                    counts += f", and {never:,} never"
                yield f"{result.name}: {found.metric}: {counts}" + (f"; see {found.file.shown}" if found.file else "")


def _rows_used(rows: RowsUsed) -> str:
    if rows.used < rows.of:
        return f"stopped early, after {rows.used:,} of {rows.of:,} rows"
    return f"all {rows.of:,} rows were needed, as {rows.why}"


def _calls(runs: Sequence[AnswerCounts]) -> Iterator[str]:
    asked, reused = sum(run.asked for run in runs), sum(run.reused for run in runs)
    retries, oldest = sum(run.retries for run in runs), min(filter(None, (run.oldest for run in runs)), default=None)
    if reused:
        yield f"{reused:,} of {asked + reused:,} rows reused" + (f" (the oldest from {oldest})" if oldest else "")
    if reused or retries:
        yield f"{asked:,} asked in {format_count(sum(run.calls for run in runs), 'call')}"
    if retries:
        yield f"{retries:,} retried"


def _assumptions(contract: ContractReport) -> list[str]:
    """Those that lifted a doubt in this run."""
    of_checks = (doubt for result in contract.candidates for check in result.checks for doubt in check.details.doubts)
    lifted = {doubt.assumption: doubt for doubt in (*contract.rules.doubts, *of_checks) if not doubt.is_open}
    return [f"{key}: {doubt.reason}\n  in spite of: {doubt.message}" for key, doubt in lifted.items()]


def _notes(results: Sequence[CandidateResult]) -> list[str]:
    candidates_of: dict[str, list[str]] = {}
    for result in results:
        for note in dict.fromkeys(note for check in result.checks for note in check.details.warnings):
            candidates_of.setdefault(note, []).append(result.name)
    return [f"{join_names(names, 5)}: {note}" for note, names in candidates_of.items()]


def _held(contract: ContractReport) -> Iterator[str]:
    """Each comparison that passed. Fixed limits are listed only for the candidates that the verdict rests on."""
    rules = contract.rules
    deciding = set(rules.required) if rules.gate == "all" else {contract.winner, *standing.singled_out(contract)}
    for result in standing.in_order(contract):
        for check in result.checks:
            figures = figures_of(check, rules) if check.outcome == "passed" else None
            if figures and (figures.difference or result.name in deciding):
                yield f"{result.name}: {how_it_held(check, figures)}"


def tables(contract: ContractReport, most: int) -> Iterator[TextTable]:
    """The tables that checks carry, those of checks that did not pass first, each with up to `most` rows."""
    carried = [(result.name, check) for result in standing.in_order(contract) for check in result.checks]
    for name, check in sorted(carried, key=lambda entry: entry[1].outcome == "passed"):
        for table in check.details.tables:
            rows = [[_cell(cell) for cell in row] for row in table.rows[:most]]
            numeric = {column for row in table.rows for column, cell in enumerate(row) if isinstance(cell, int | float)}
            yield TextTable(f"{name}: {table.title}", list(table.columns), rows, numeric, len(table.rows) - len(rows))


def _cell(cell: str | float | None) -> str:
    return cell if isinstance(cell, str) else format_number(cell)
