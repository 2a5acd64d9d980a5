"""A TREC run has no line for a query that found nothing, and may hold queries that nobody judged."""

import numpy as np
import polars as pl

from pytest_evalcontract.contract.doubts import Note
from pytest_evalcontract.host.errors import EvidenceError
from pytest_evalcontract.text.wording import join_names

from .dataset import Dataset
from .tables import KEY, VALUE, Table


def with_rows_of(dataset: Dataset, run: Table) -> tuple[Table, tuple[Note, ...]]:
    """The run with exactly the data's queries, and a note that names those that it lacked."""
    if dataset.index is None or len(dataset.spec.id_columns) > 1:
        raise EvidenceError(f"{run.name} is joined by query; name the one column of query ids in `data.id`")
    queries = dataset.index.ids.cast(pl.String).alias(KEY)
    own = run.read([KEY, VALUE])
    if len(repeats := (~own[KEY].is_first_distinct()).arg_true()):
        raise EvidenceError(f"{run.at(repeats[0])}: query `{own[KEY][repeats[0]]}` is in an earlier shard too")
    joined = queries.to_frame().join(own, on=KEY, how="left", maintain_order="left")
    is_absent = joined[VALUE].is_null()
    if is_absent.all():
        raise EvidenceError(
            f"{run.name} has none of the data's queries: it has {join_names(own[KEY], 3)}, "
            f"and the data has {join_names(queries, 3)}"
        )
    scored = np.arange(dataset.size) if dataset.labelled is None else dataset.labelled
    absent = queries.gather(scored).filter(is_absent.gather(scored))
    lack = f"{run.name} lacks {len(absent):,} of the data's {len(scored):,} queries, which score 0: "
    table = Table.of(run.name, joined.with_columns(pl.col(VALUE).fill_null([])).lazy())
    return table, (Note(lack + join_names(absent), len(absent) / len(scored)),) if len(absent) else ()
