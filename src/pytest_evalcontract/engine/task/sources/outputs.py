"""What one run of a candidate gives for each row before it is read as predictions, a batch at a time."""

import pickle
from collections.abc import Generator, Iterator
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import numpy as np

from pytest_evalcontract.engine.cache import cached_outcome
from pytest_evalcontract.engine.task.data import TaskData
from pytest_evalcontract.host.errors import EvidenceError
from pytest_evalcontract.host.progress import progress
from pytest_evalcontract.systems.feeding import batches_of
from pytest_evalcontract.systems.parity.scores import scores_of_batch, scores_of_table
from pytest_evalcontract.tables.columns import Array
from pytest_evalcontract.tables.readers import read_table
from pytest_evalcontract.tables.tables import VALUE
from pytest_evalcontract.verdict.parity import Outputs

from . import Sources

_BATCH = 256


def outputs_of(sources: Sources) -> Generator[Outputs, None, None]:
    """In the order of the public rows. Close it, so that the model is put back as it was."""
    entry = sources.files.entry
    if entry.predictions or entry.command:
        assert sources.predictions is not None
        delivery, dataset = sources.predictions.delivery(), sources.data.dataset()
        table = read_table(delivery.path, delivery.label, [VALUE, *dataset.spec.id_columns])
        yield from scores_of_table(table, dataset, _data_rows_in_public_order(sources.data))
    elif entry.is_runnable:
        yield from _of_model(sources)
    else:
        raise EvidenceError("it has no outputs; give it `model`, `predict`, `command` or `predictions`")


def _of_model(sources: Sources) -> Iterator[Outputs]:
    """The model is run again, as saved predictions hold only its first output. So a replay leaves a gap."""
    entry, public, host = sources.files.entry, sources.data.public(), sources.model.built()
    size, id_names = (
        entry.batch_size or (1 if entry.concurrency else _BATCH),
        [column.name for column in public.id_columns if column.name in public.frame],
    )
    _data_rows_in_public_order(sources.data)  # refuses public rows that are not the data's
    try:
        host.open(entry.device)
        with progress(f"{sources.files.run_name}: outputs", len(public)) as advance:
            for number, batch in enumerate(batches_of(public, entry, size)):
                asked = public.frame.slice(number * size, size)
                yield scores_of_batch(host.all_outputs(batch), asked, id_names, sources.data.dataset())
                advance(asked.height)
    finally:
        host.close()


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


class StoredOutputs:
    """A run's outputs in a scratch file. So a baseline runs once for all candidates, and never beside one of them."""

    def __init__(self, sources: Sources) -> None:
        self._sources = sources

    @cached_outcome
    def store(self) -> Path:
        path = self._sources.files.run.temporary() / "outputs.pickle"
        with path.open("wb") as file, closing(outputs_of(self._sources)) as batches:
            for batch in batches:
                pickle.dump(batch, file)
        return path

    def read(self) -> Generator[Outputs, None, None]:
        with self.store().open("rb") as file:
            while file.peek(1):
                yield pickle.load(file)
