"""A history as the tables and sentences that the terminal and the page both show."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from pytest_evalcontract.text.wording import format_count
from pytest_evalcontract.verdict.numbers import format_number, format_signed

from .history import History, Series, Step
from .summary import TextTable
from .terminal import table_lines
from .text import one_line

_RUNS = 50  # in a terminal
_LOSSES = 3  # of each component


def lines(history: History) -> Iterator[str]:
    yield one_line(f"{history.path}: {format_count(len(history.runs), 'run')}")
    for candidate, series in history.candidates.items():
        yield one_line(f"  {history.title_of(candidate)}:")
        yield from (f"  {line}" for line in table_lines(values(history, candidate, _RUNS)))
        if len(history.runs) > _RUNS:
            yield f"    these are the last {_RUNS} runs; --eval-html shows all"
        for title, entries in findings(series):
            yield f"    {title}:"
            yield from (one_line(f"      {entry}") for entry in entries)
    yield from (one_line(f"  {sentence}") for sentence in remarks(history))


def values(history: History, candidate: str, most: int) -> TextTable:
    """One row a run. A value with no step beside it is not comparable with the one above."""
    series = history.candidates[candidate]
    cells: dict[tuple[int, str], str] = {}
    notes: dict[int, list[str]] = defaultdict(list)
    for own in series:
        for reading in own.readings:
            cells[reading.run.index, own.component.id] = format_number(reading.value)
        for step in own.steps:
            index = step.after.run.index
            cells[index, own.component.id] += " (new)" if step.changes else f" ({_difference(step)})"
            notes[index] += [f"? {step.doubt}"] if step.doubt else step.changes
    rows = [
        [
            run.commit,
            run.provenance.created[:16].replace("T", " "),
            run.contract.status,
            *(cells.get((run.index, own.component.id), "-") for own in series),
            "; ".join(dict.fromkeys(notes[run.index])),
        ]
        for run in history.runs[-most:]
    ]
    header = ["commit", "time (UTC)", "contract", *(own.component.id for own in series), "note"]
    return TextTable(title=candidate, header=header, rows=rows, numeric=set(), left_out=0)


def largest_losses(series: Sequence[Series]) -> dict[int, list[str]]:
    """By a run's place, the components that lost most in it."""
    found: dict[int, list[str]] = defaultdict(list)
    for own in series:
        if own.losses:
            found[own.losses[0].after.run.index].append(own.component.id)
    return dict(found)


def findings(series: Sequence[Series]) -> Iterator[tuple[str, list[str]]]:
    """Each heading that has entries, with them."""
    changes = [
        f"{step.after.run.commit}: {change}"
        for step in sorted((step for own in series for step in own.steps), key=lambda step: step.after.run.index)
        for change in step.changes
    ]
    sections = {
        "over the latest comparable runs": [_describe(own.drift) for own in series if own.drift],
        "steps that lost most": [entry for own in series for entry in _losses(own)],
        "not compared across": list(dict.fromkeys(changes)),
    }
    yield from ((title, entries) for title, entries in sections.items() if entries)


def _losses(series: Series) -> Iterator[str]:
    yield from map(_describe, series.losses[:_LOSSES])
    if smaller := len(series.losses[_LOSSES:]):
        yield f"and {format_count(smaller, 'smaller step')} of {series.component.id}"


def remarks(history: History) -> Iterator[str]:
    yield from _uses(history)
    if history.unplaced and len(history.runs) > 1:
        yield (
            f"git does not know {format_count(history.unplaced, 'commit')} here, so a late run may be out of order; "
            "run `trend` in a clone with the whole history"
        )


def _uses(history: History) -> list[str]:
    if not history.candidates:
        return ["no report has a value for this contract"]
    if not history.uses:
        return ["no report names a test set, so its uses cannot be counted"]
    return [
        f"{'earlier ' if place else ''}test set {use.file} ({use.sha256[:8]}): used in {format_count(use.runs, 'run')}"
        + (f" of {format_count(use.commits, 'commit')}" if use.commits else "")
        + f", of which {use.not_passed:,} did not pass"
        for place, use in enumerate(history.uses)
    ]


def _describe(step: Step) -> str:
    before, after = step.before, step.after
    return (
        f"{after.component.id} {_difference(step)}, from {format_number(before.value, after.value)} at "
        f"{before.run.commit} to {format_number(after.value, before.value)} at {after.run.commit}"
    )


def _difference(step: Step) -> str:
    return format_signed(step.difference) + ("?" if step.doubt else "")
