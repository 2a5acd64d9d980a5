"""What a newcomer's truth and prediction files hold: their columns, their task and today's results."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from pytest_evalcontract.contract.task.schema import Data
from pytest_evalcontract.host.errors import EvidenceError
from pytest_evalcontract.tables.dataset import Dataset, read_data
from pytest_evalcontract.tables.folders import read_folder_of_samples
from pytest_evalcontract.tables.kind import Kind
from pytest_evalcontract.tables.readers import read_table
from pytest_evalcontract.tables.rows import Rows
from pytest_evalcontract.tables.tables import KEY, VALUE, Table
from pytest_evalcontract.tasks.predictions import read_predictions
from pytest_evalcontract.tasks.registry import recognisers
from pytest_evalcontract.text.wording import join_names

_ID = re.compile(r"(?i:(.*[\W_])?(id|uuid))|.*[a-z](Id|ID)")
_LABELS = ("label", "target", "class", "truth", "ground_truth", "y_true")
_ANSWERS = ("answer", "answers", "reference", "references", "transcript", "mask")  # names of truths that are no label


@dataclass(frozen=True)
class Survey:
    task: str  # the name of its template
    id: str  # empty where rows are matched by position
    label: str
    metric: str
    is_higher_better: bool
    values: dict[Path, float]
    constant: float  # what the best constant guess scores


def survey(
    data: Path, predictions: Sequence[Path], task: str | None, id_column: str | None, label: str | None
) -> Survey:
    dataset, task = _by_format(data, task, id_column, label) or _by_columns(data, predictions, task, id_column, label)
    recogniser, spec = recognisers()[task], dataset.spec
    kind, built_in = recogniser.metric.kind(dataset), recogniser.metric
    score = built_in.make({}).value
    rows = {path: _rows(path, kind) for path in predictions}
    constant = float(score(recogniser.constant_guess(rows[predictions[0]])))
    values = {path: float(score(each)) for path, each in rows.items()}
    if broken := [str(path) for path, value in values.items() if not np.isfinite(value)]:
        raise EvidenceError(f"{join_names(broken)}: {built_in.id} is not finite")
    is_higher_better = built_in.direction == "higher"
    return Survey(task, str(spec.id or ""), str(spec.label), built_in.id, is_higher_better, values, constant)


def _by_format(data: Path, task: str | None, id_column: str | None, label: str | None) -> tuple[Dataset, str] | None:
    """Where only one task can read the file, that task knows its columns."""
    for name, recogniser in recognisers().items():
        kind = recogniser.metric.kind
        if found := kind.own_format_of(data):
            if task not in (None, name):
                raise EvidenceError(f"{data} is {found}, which fits the {name} template, not `{task}`")
            spec = kind.with_defaults(Data().model_copy(update={"id": id_column, "label": label}))
            return Dataset(kind.read_truth(data, str(data), spec), spec, data), name
    return None


def _by_columns(
    data: Path, predictions: Sequence[Path], task: str | None, id_column: str | None, label: str | None
) -> tuple[Dataset, str]:
    expected = [name for name in (id_column, label, "id", VALUE, *_LABELS) if name]
    tables = [_in_own_format(path, expected, None) or _table(path, expected) for path in predictions]
    own = _in_own_format(data, expected, label or _LABELS[0])
    table = own or read_folder_of_samples(data, str(data)) or _table(data, [*expected, *tables[0].columns.values()])
    names = [name for name in table.columns.values() if name != KEY]
    shared = [name for name in names if all(other.find(name) for other in tables)]
    id_column = id_column or _id(table, tables, [name for name in shared if name != label])
    others = [name for name in names if name.casefold() != id_column.casefold()]
    likely = [name for name in others if name.lower() in _LABELS]
    likely = likely or (others if len(others) == 1 else [name for name in shared if name in others])
    label = label or _only(likely or [name for name in others if name.lower() in _ANSWERS], others, table, "label")
    if not label.strip() or id_column.isspace():
        raise EvidenceError("--id and --label must not be blank")

    spec = Data.model_validate({"id": id_column or None, "label": label})
    dataset = Dataset(own or read_data(data, str(data), spec), spec, data)
    return dataset, task or next(name for name, each in recognisers().items() if each.fits(dataset, tables))


def _in_own_format(path: Path, expected: Sequence[str], label: str | None) -> Table | None:
    return next(
        filter(None, (recogniser.read_own(path, expected, label) for recogniser in recognisers().values())), None
    )


def _require(path: Path) -> None:
    if not path.exists():
        raise EvidenceError(f"there is no file {path}")


def _table(path: Path, expected: Sequence[str]) -> Table:
    _require(path)
    return read_table(path, str(path), expected)


def _rows(path: Path, kind: Kind) -> Rows:
    _require(path)
    try:
        return read_predictions(path, str(path), kind)
    except EvidenceError as error:
        of_amounts = {name: each.metric.kind for name, each in recognisers().items() if each.metric.kind.is_continuous}
        fitting = [name for name, other in of_amounts.items() if _can_read(path, other, kind.dataset)]
        hint = "".join(f" (for {name}, pass --template {name})" for name in fitting)
        raise EvidenceError(f"{error}{hint}") from None


def _can_read(path: Path, kind: type[Kind], dataset: Dataset) -> bool:
    try:
        read_predictions(path, str(path), kind(dataset))
    except EvidenceError:
        return False
    return True


def _id(table: Table, predictions: Sequence[Table], shared: Sequence[str]) -> str:
    if KEY in table.columns:
        return "id"
    names = list(table.columns.values())
    keyed = all(KEY in other.columns or other.file_columns for other in predictions)
    usable = [name for name in (names if keyed else shared) if name.lower() not in (*_LABELS, VALUE)]
    if likely := [name for name in usable if _ID.fullmatch(name)]:
        return _only(likely, names, table, "id")
    if not keyed and all(len(other.columns) == 1 for other in predictions):
        return ""
    unique = [name for name in usable if _could_be_ids(table, name)]
    # Matching by position would silently mispair rows that do have ids, under a name that we cannot tell.
    return _only(unique, names, table, "id") if unique or keyed or _has_ids(predictions) else ""


def _could_be_ids(table: Table, name: str) -> bool:
    column = table.column(table.need(name))
    return not column.dtype.is_nested() and bool(column.is_unique().all())


def _has_ids(tables: Sequence[Table]) -> bool:
    return any(_ID.fullmatch(name) for table in tables for name in table.columns.values())


def _only(likely: Sequence[str], names: Sequence[str], table: Table, option: str) -> str:
    found = [name for name in likely if name in names]
    if len(found) != 1:
        also = ", which the predictions must have too" if option == "id" else ""
        raise EvidenceError(
            f"{table.name}: cannot tell which column is the {option} ({join_names(found or names)}); "
            f"name it with --{option} COLUMN{also}"
        )
    return found[0]
