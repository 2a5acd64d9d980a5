"""What one run of a candidate gives for each row before it is read as predictions, a batch at a time."""

from collections.abc import Generator
from dataclasses import replace

import numpy as np

from pytest_evalcontract.engine.task.data import TaskData
from pytest_evalcontract.host.errors import EvidenceError
from pytest_evalcontract.systems.parity.saved import read_outputs
from pytest_evalcontract.systems.parity.scores import scores_of_table
from pytest_evalcontract.tables.columns import Array
from pytest_evalcontract.tables.readers import read_table
from pytest_evalcontract.tables.tables import VALUE
from pytest_evalcontract.verdict.parity import Outputs

from . import Sources
from .source import Answered


def outputs_of(sources: Sources) -> Generator[Outputs, None, None]:
    """In the order of the public rows. Any system has run by the time that this returns."""
    entry, source = sources.files.entry, sources.predictions
    if source is None:
        raise EvidenceError("it has no outputs; give it `model`, `predict`, `command` or `predictions`")
    order = _data_rows_in_public_order(sources.data)
    if isinstance(source, Answered) and not entry.command:
        return read_outputs(source.outputs())
    delivery, dataset = source.delivery(), sources.data.dataset()
    return scores_of_table(read_table(delivery.path, delivery.label, [VALUE, *dataset.spec.id_columns]), dataset, order)


def _data_rows_in_public_order(data: TaskData) -> Array | None:
    """None if the two orders are the same."""
    if not (data.spec.public and data.spec.path):
        return None
    dataset, public = data.dataset(), data.public()
    if dataset.index is None or public.ids is None:
        if len(public) != dataset.size:
            raise EvidenceError(f"{data.input_name} has {len(public):,} rows, and the data has {dataset.size:,}")
        return None
    places = dataset.index.rows_in(replace(dataset.table, name=data.input_name, lines=None), public.ids)
    return None if places is None else np.argsort(places)


def name_row(data: TaskData, row: int) -> str:
    """`row` counts as `outputs_of` does."""
    order, dataset = _data_rows_in_public_order(data), data.dataset()
    row = row if order is None else int(order[row])
    if dataset.index is None or dataset.has_private_id:
        return dataset.table.at(row)
    return f"{', '.join(data.spec.id_columns) or 'id'} = {str(dataset.index.ids[row])[:200]}"
