"""The rows behind a check: those that got worse than a rival's, or miss a limit. No verdict reads this advice."""

from collections.abc import Iterator
from typing import Any, Literal, Self

from pydantic import model_validator

from pytest_evalcontract.text.wording import format_count, join_names

from .frozen import Frozen
from .numbers import format_number
from .pictures import Picture

FOLDER = "changes"  # in the report folder
MARK = "evalcontract.changes/v1"
NO_CLASS = "(no class)"  # stands for all answers that are no true class, since those are not published
_LINES_OF_CLASSES = 3
_ROWS_NAMED = 3


class SliceLoss(Frozen):
    """Rows that share one or two values, and lost more than chance explains."""

    name: str
    rows: int
    baseline: float  # without a rival, the figure of the other rows
    value: float
    measure: str = ""  # what the two numbers are, unless they are the metric


class ClassLoss(Frozen):
    """The rows of one true class. The two numbers are the shares of them that were answered rightly."""

    name: str
    rows: int
    baseline: float | None = None
    value: float
    became: tuple[tuple[str, int], ...] = ()  # the answers of the rows that turned wrong, each with their number
    more_answers: int = 0
    measure: str = ""  # for boxes and masks, the metric that the two numbers are instead


class RowLoss(Frozen):
    id: str
    baseline: float | None = None
    value: float | None = None
    # Of a case: how many of its answers failed, and each broken expectation's type and place, but not its value.
    wrong: int | None = None
    breaches: tuple[str, ...] = ()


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
    rival: str | None  # None where the rows are held against a fixed limit, or against being right
    score: str  # what a row's score is, in words; empty where nothing gives one
    basis: str = ""  # the words that qualify `worse`
    within: tuple[str, ...] = ()  # the slices that failed, if only their rows are taken
    rows: int
    worse: int  # without a rival, the rows that miss the limit
    better: int
    differing: int = 0  # the rows whose answers changed, where they have no score
    answers: int = 1  # to each row, over all samples and seeds, if each is right or wrong
    never_right: int | None = None
    slices: tuple[SliceLoss, ...] = ()
    slices_tried: int = 0
    classes: tuple[ClassLoss, ...] = ()
    more_classes: int = 0
    worst: tuple[RowLoss, ...] = ()
    file: RowsFile | None = None

    @property
    def blamed(self) -> int:
        """So many rows come first in the file. Any after them got better."""
        return self.worse or self.differing


class Examples(Frozen):
    """The listed rows as columns of text, for `changes/index.html`. They are not published."""

    format: Literal["evalcontract.changes/v1"] = "evalcontract.changes/v1"
    own: dict[str, list[str]]  # the CSV's first columns, from `id` on
    columns: list[tuple[str, list[str]]] = []  # the data's
    more_columns: int = 0  # that only the CSV has
    groups: dict[str, list[int]] = {}  # the rows of each slice and class that the report names
    pictures: list[Picture] = []  # of the first rows

    @model_validator(mode="before")
    @classmethod
    def _from_rows(cls, stored: Any) -> Any:
        """Older reports have a record for each row."""
        match stored:
            case {"rows": [{"columns": list(cells)} as first, *_] as rows}:
                names = [name for name, text in first.items() if name != "columns" and text is not None]
                own = {name: [str(row[name]) for row in rows] for name in names}
                columns = [(name, [row["columns"][at][1] for row in rows]) for at, (name, _) in enumerate(cells)]
                return {"own": own, "columns": columns}
        return stored

    @model_validator(mode="after")
    def _is_a_table(self) -> Self:
        lengths = {*map(len, self.own.values()), *(len(cells) for _, cells in self.columns)}
        if not self.own.get("id") or len(lengths) > 1:
            raise ValueError("each row needs an id, and a cell in every column")
        return self

    def first(self, rows: int) -> Self:
        own = {name: cells[:rows] for name, cells in self.own.items()}
        columns = [(name, cells[:rows]) for name, cells in self.columns]
        groups = {name: [row for row in members if row < rows] for name, members in self.groups.items()}
        kept = {"own": own, "columns": columns, "groups": groups, "pictures": self.pictures[:rows]}
        return self.model_copy(update=kept)


def describe_changes(changes: Changes) -> Iterator[tuple[str, str]]:
    """Labelled lines for the message of a check that did not pass."""
    yield "changed" if changes.rival else "found", describe_counts(changes)
    for number, loss in enumerate(changes.slices):
        rows = "; ".join(filter(None, (f"{loss.rows:,} rows", loss.measure)))
        yield "also in" if number else "mostly in", f"{loss.name}: {describe_slice(changes, loss)} ({rows})"
    for lost in changes.classes[:_LINES_OF_CLASSES]:
        of_labels = f"right (of {lost.rows:,}); became {describe_answers(lost)}"
        yield "class", f"{lost.name}: {format_fall(lost)} {f'(in {lost.rows:,} rows)' if lost.measure else of_labels}"
    if more := len(changes.classes[_LINES_OF_CLASSES:]) + changes.more_classes:
        yield "", f"and {more:,} more {'class' if more == 1 else 'classes'}"
    if changes.worst:
        yield from _rows(changes) if changes.worst[0].wrong is None else _cases(changes)


def _rows(changes: Changes) -> Iterator[tuple[str, str]]:
    named = ", ".join(row.id for row in changes.worst[:_ROWS_NAMED])
    named += " ..." if changes.blamed > _ROWS_NAMED else ";" if changes.file else ""
    if file := changes.file:
        named += f" {'all' if file.rows >= changes.blamed else f'the first {file.rows:,}'} in {file.shown}"
    yield "worst" if changes.worse else "rows", named


def _cases(changes: Changes) -> Iterator[tuple[str, str]]:
    for number, row in enumerate(changes.worst):
        often = f" in {row.wrong} of {changes.answers} answers" if changes.answers > 1 else ""
        broke = f": {join_names(row.breaches, _ROWS_NAMED)}" if row.breaches else ""
        yield "" if number else "failed", f"{row.id}{often}{broke}"
    ends = [f"and {more:,} more"] if (more := changes.blamed - len(changes.worst)) else []
    if ends := ends + ([f"the answers are in {changes.file.shown}"] if changes.file else []):
        yield "", "; ".join(ends)


def describe_counts(changes: Changes) -> str:
    place = f"in {join_names(changes.within, _ROWS_NAMED)}: " if changes.within else ""
    if changes.differing:
        differ = f"the answers differ in {format_count(changes.differing, 'row')}"
        return f"{place}{differ}; the metric does not say which of them got worse"
    if changes.rival is None:
        return f"{place}{changes.worse:,} of {format_count(changes.rows, 'row')} {changes.basis}"
    return (
        f"{place}{format_count(changes.worse, 'row')} got worse and {changes.better:,} better {changes.basis}".strip()
    )


def describe_slice(changes: Changes, loss: SliceLoss) -> str:
    if changes.rival:
        return format_fall(loss)
    others, own = _told_apart(loss.baseline, loss.value)
    return f"{own}, against {others} elsewhere"


def describe_answers(loss: ClassLoss) -> str:
    more = f" and {loss.more_answers:,} more" if loss.more_answers else ""
    return ", ".join(f"{name} ({count:,})" for name, count in loss.became) + more


def format_fall(loss: SliceLoss | ClassLoss | RowLoss) -> str:
    """Such of the two numbers as there are."""
    if loss.value is None:
        return ""
    if loss.baseline is None:
        return format_number(_rounded(loss.value) if _rounded(loss.value) != 1 else loss.value)
    return " -> ".join(_told_apart(loss.baseline, loss.value))


def _told_apart(baseline: float, value: float) -> tuple[str, str]:
    """Three digits of each number, unless those would look equal."""
    before, after = _rounded(baseline), _rounded(value)
    if before == after:
        before, after = baseline, value
    return format_number(before, after), format_number(after, before)


def _rounded(number: float) -> float:
    return float(f"{number:.3g}") if abs(number) < 100 else round(number)
