"""How protected data differs from the merge base's, in counts that quote no cell."""

from collections.abc import Sequence
from pathlib import Path

import polars as pl

from pytest_evalcontract.contract.model import Contract, TaskContract
from pytest_evalcontract.contract.reading import resolve_path
from pytest_evalcontract.engine.task.data import TaskData
from pytest_evalcontract.explain.cells import as_text
from pytest_evalcontract.host.errors import EvidenceError
from pytest_evalcontract.tables.columns import as_comparable_text
from pytest_evalcontract.tables.tables import KEY, Table, fold_case
from pytest_evalcontract.text.wording import format_count


def task_of(path: Path, contract: Contract) -> TaskContract | None:
    """The contract, or the test set of it, whose truth this file holds."""
    for part in contract.parts:
        name = part.data.path if isinstance(part, TaskContract) and part.data else None
        if isinstance(part, TaskContract) and name and resolve_path(part.root, name) == path:
            return part
    return None


def describe_rows(data: TaskData, new: Path, old: Path) -> list[str]:
    """Nothing where no cell differs, or a version cannot be read. The file needs its review all the same."""
    try:
        before, after = (_cells(data.read_truth(path, new.name)) for path in (old, new))
    except EvidenceError:
        return []
    shared = [name for name in before if name in after]
    labels = [name for name in map(fold_case, data.spec.labels) if name in shared]
    others = [name for name in shared if name not in labels]
    # Without an id, a row is known by its other cells.
    ids = [name for name in (*map(fold_case, data.spec.id_columns), KEY) if name in shared] or others
    parts = {"id": ids, "label": labels, "rest": others}
    gone, come = _digests(before, parts), _digests(after, parts)
    unmatched = []
    for same in (["id", "label", "rest"], ["id", "label"], ["id"]):
        gone, come = _without(gone, come, same), _without(come, gone, same)
        unmatched.append(len(come))
    not_same, not_same_label, added = unmatched
    counts = [f"{format_count(added, 'row')} added", f"{len(gone):,} removed", f"{not_same_label - added:,} relabelled"]
    if edited := not_same - not_same_label:
        counts.append(f"{edited:,} changed in other columns")
    lines = [f"{', '.join(counts)}, of {_height(before):,}"] if not_same or len(gone) else []
    if before.keys() != after.keys():
        lines.append(f"{format_count(len(after) - len(shared), 'column')} added, {len(before) - len(shared):,} removed")
    return lines


def _cells(table: Table) -> dict[str, pl.Series]:
    """By folded names, as text that does not depend on the format."""
    frame = table.read(list(table.columns))
    return {fold_case(name): as_comparable_text(as_text(frame[key])) for key, name in table.columns.items()}


def _height(cells: dict[str, pl.Series]) -> int:
    return max(map(len, cells.values()), default=0)


def _digests(cells: dict[str, pl.Series], parts: dict[str, list[str]]) -> pl.DataFrame:
    """For each row, one number for each part of it."""
    digests = {}
    for part, names in parts.items():
        columns = [pl.zeros(_height(cells), eager=True), *(cells[name] for name in names)]
        digests[part] = pl.DataFrame({str(place): column for place, column in enumerate(columns)}).hash_rows()
    return pl.DataFrame(digests)


def _without(rows: pl.DataFrame, others: pl.DataFrame, same: Sequence[str]) -> pl.DataFrame:
    """Each of the others takes away one row that is the same in these parts."""
    repeat = pl.int_range(pl.len()).over(same).alias("repeat")
    return rows.with_columns(repeat).join(others.with_columns(repeat), on=[*same, "repeat"], how="anti").drop("repeat")
