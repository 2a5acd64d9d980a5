"""What changed between two candidates' rows. It is advice, and no verdict reads it."""

from collections.abc import Iterator, Sequence
from typing import Literal

from pytest_evalcontract.text.wording import join_names

from .frozen import Frozen
from .numbers import format_number
from .pictures import Picture

FOLDER = "changes"  # in the report folder
MARK = "evalcontract.changes/v1"
NO_CLASS = "(no class)"  # stands for all answers that are no true class, since those are not published
_LINES_OF_CLASSES = 3
_ROWS_NAMED = 3
_CASES_NAMED = 10


class SliceLoss(Frozen):
    """Rows that share one or two values, and lost more than chance explains."""

    name: str
    rows: int
    baseline: float
    value: float
    measure: str = ""  # what the two numbers are, unless they are the metric


class ClassLoss(Frozen):
    """The rows of one true class. The two numbers are the shares of them that were answered rightly."""

    name: str
    rows: int
    baseline: float
    value: float
    became: tuple[tuple[str, int], ...] = ()  # the answers of the rows that turned wrong, each with their number
    measure: str = ""  # for boxes and masks, the metric that the two numbers are instead


class RowLoss(Frozen):
    id: str
    baseline: float
    value: float


class RowsFile(Frozen):
    """The CSV of the rows that changed. Its `Examples` lie beside it, with the suffix `.json`."""

    folder: str  # the report folder, as messages name it
    path: str  # within that
    rows: int
    examples_sha256: str

    @property
    def shown(self) -> str:
        return f"{self.folder}/{self.path}"


class Changes(Frozen):
    """The part that report.json holds. It names a row by its id and score alone."""

    metric: str
    rival: str
    score: str  # what a row's score is, in words
    rows: int
    worse: int
    better: int
    slices: tuple[SliceLoss, ...] = ()
    slices_tried: int = 0
    classes: tuple[ClassLoss, ...] = ()
    worst: tuple[RowLoss, ...] = ()
    file: RowsFile | None = None


class MissedRow(Frozen):
    id: str
    right: int  # of its answers
    broke: tuple[str, ...] = ()  # each expectation's type and place, but not its value


class Misses(Frozen):
    """The rows of one candidate that are not always right."""

    metric: str
    test_set: str | None = None
    rows: int
    answers: int  # to each row, over all samples and seeds
    never_right: int
    sometimes_right: int
    listed: int  # those that are sometimes right and, of cases, those that never are
    worst: tuple[MissedRow, ...] = ()
    file: RowsFile | None = None


class Example(RowLoss):
    """One of the worst rows, as `changes/index.html` shows it. What is private or unknown is None."""

    baseline: float = 1.0  # of a missed row, the score of one that is always right
    broke: str | None = None
    truth: str | None = None
    baseline_answer: str | None = None
    answer: str | None = None
    baseline_reason: str | None = None
    reason: str | None = None
    columns: tuple[tuple[str, str], ...] = ()
    picture: Picture | None = None


class Examples(Frozen):
    """The part that is not published, and that is therefore kept in a file of its own."""

    format: Literal["evalcontract.changes/v1"] = "evalcontract.changes/v1"
    rows: tuple[Example, ...]


def describe_changes(changes: Changes) -> Iterator[tuple[str, str]]:
    """Labelled lines for the message of a check that did not pass."""
    yield "changed", describe_counts(changes)
    for number, loss in enumerate(changes.slices):
        measure = f"; {loss.measure}" if loss.measure else ""
        yield "also in" if number else "mostly in", f"{loss.name}: {format_fall(loss)} ({loss.rows:,} rows{measure})"
    for lost in changes.classes[:_LINES_OF_CLASSES]:
        of_labels = f"right (of {lost.rows:,}); became {describe_answers(lost)}"
        yield "class", f"{lost.name}: {format_fall(lost)} {f'(in {lost.rows:,} rows)' if lost.measure else of_labels}"
    if changes.worst:
        named = ", ".join(row.id for row in changes.worst[:_ROWS_NAMED])
        more = " ..." if changes.worse > _ROWS_NAMED else ";"
        if file := changes.file:
            share = "all" if file.rows >= changes.worse else f"the worst {file.rows:,}"
            named += f"{more} {share} in {file.shown}"
        yield "worst", named


def describe_misses(misses: Misses, rows: Sequence[MissedRow], count: int) -> Iterator[tuple[str, str]]:
    """Labelled lines that name the first of `count` cases."""
    for number, row in enumerate(rows[:_CASES_NAMED]):
        often = f" in {misses.answers - row.right} of {misses.answers} answers" if misses.answers > 1 else ""
        broke = f": {join_names(row.broke, _ROWS_NAMED)}" if row.broke else ""
        yield "" if number else "failed", f"{row.id}{often}{broke}"
    more = f"and {count - _CASES_NAMED:,} more; " if count > _CASES_NAMED else ""
    if misses.file and count:
        yield "", f"{more}the answers are in {misses.file.shown}"


def describe_counts(changes: Changes) -> str:
    return f"{changes.worse:,} {'row' if changes.worse == 1 else 'rows'} got worse and {changes.better:,} better"


def describe_answers(loss: ClassLoss) -> str:
    return ", ".join(f"{name} ({count:,})" for name, count in loss.became)


def format_fall(loss: SliceLoss | ClassLoss | RowLoss) -> str:
    """Three digits of each number, unless those would look equal."""
    before, after = (
        float(f"{number:.3g}") if abs(number) < 100 else round(number) for number in (loss.baseline, loss.value)
    )
    if before == after:
        before, after = loss.baseline, loss.value
    return f"{format_number(before, after)} -> {format_number(after, before)}"
