"""The entities that a sequence of tags marks."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from pytest_evalcontract.host.errors import EvidenceError
from pytest_evalcontract.metrics.definition import SHARE, built_in
from pytest_evalcontract.metrics.metric import Metric
from pytest_evalcontract.metrics.sums import FromSums, RowSums
from pytest_evalcontract.tables.columns import Array, object_array
from pytest_evalcontract.tables.dataset import Dataset
from pytest_evalcontract.tables.readers.reader import TableFile
from pytest_evalcontract.tables.rows import Rows
from pytest_evalcontract.tables.tables import Table
from pytest_evalcontract.tasks.sets.metrics import f1_sums
from pytest_evalcontract.tasks.task import Recogniser, Task

from .conll import read_conll
from .sequences import TagRows, Tags


@built_in(Tags, "higher", SHARE)
def entity_f1() -> Metric[TagRows]:
    """F1 over whole entities, whose type, start and end must all be right."""

    def sums(rows: TagRows) -> RowSums:
        truth, predicted = map(_entity_sets, (rows.truth, rows.predicted), rows.marks_ends)
        return f1_sums(truth, predicted, "an entity")

    return FromSums(sums, is_costly=True)


def _entity_sets(rows: Array, marks_ends: bool) -> Iterator[set[tuple[str, int, int]]]:
    return map(set, map(_closed_entities if marks_ends else _entities, rows))


def _entities(tags: Sequence[str]) -> Iterator[tuple[str, int, int]]:
    """Each entity's type, start and end. As in CoNLL's own script, an `I-` that continues nothing begins one."""
    open_type, start = None, 0
    for place, tag in enumerate((*tags, "O")):
        mark, own_type = tag[0], tag[2:]
        if open_type is not None and (mark in "OBSU" or own_type != open_type or tags[place - 1][0] in "ELSU"):
            yield open_type, start, place
            open_type = None
        if open_type is None and mark != "O":
            open_type, start = own_type, place


def _closed_entities(tags: Sequence[str]) -> Iterator[tuple[str, int, int]]:
    """Where the scheme marks ends, an entity needs both its first tag and its last."""
    for name, start, end in _entities(tags):
        first, last = tags[start][0], tags[end - 1][0]
        if first in "SU" or (first == "B" and last in "EL"):
            yield name, start, end


def _holds_tags(dataset: Dataset, _: Sequence[Table]) -> bool:
    try:
        sequences = Tags(dataset).truth
    except EvidenceError:
        return False
    return any(len(tags) > 1 and any("-" in tag for tag in tags) for tags in sequences)


def _no_entities(rows: Rows) -> Rows:
    return replace(rows, predicted=object_array(("O",) * len(tags) for tags in rows.predicted))


def _read_for_init(path: Path, expected: Sequence[str], label: str | None) -> Table | None:
    table = read_conll(label, TableFile(path, str(path), expected)) if path.is_file() else None
    return table if table and table.height() > 1 else None  # a column of classes such as `B` and `L` is no sentence


TASK = Task(Tags, (entity_f1,), recogniser=Recogniser("entities", entity_f1, _holds_tags, _no_entities, _read_for_init))
