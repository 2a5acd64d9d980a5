"""What one run of a candidate gives for each row before it is read as predictions, a batch at a time."""

from collections.abc import Generator

from pytest_evalcontract.engine.task.data import TaskData
from pytest_evalcontract.host.errors import EvidenceError, NotMeasured
from pytest_evalcontract.systems.parity.saved import read_outputs
from pytest_evalcontract.systems.parity.scores import scores_of_table
from pytest_evalcontract.tables.readers import read_table
from pytest_evalcontract.tables.tables import VALUE
from pytest_evalcontract.verdict.parity import Outputs

from . import Sources
from .source import Answered


def outputs_of(sources: Sources) -> Generator[Outputs, None, None]:
    """In the order of the public rows. Any system has run by the time that this returns."""
    entry, source = sources.files.entry, sources.predictions
    if sources.files.run.trial_rows:
        raise NotMeasured("not measured: outputs are compared on all rows, and --eval-rows takes only some")
    if source is None:
        raise EvidenceError("it has no outputs; give it `model`, `predict`, `command` or `predictions`")
    order = sources.data.rows_in_public_order()
    if isinstance(source, Answered) and not entry.command:
        return read_outputs(source.outputs())
    delivery, dataset = source.delivery(), sources.data.dataset()
    return scores_of_table(read_table(delivery.path, delivery.label, [VALUE, *dataset.spec.id_columns]), dataset, order)


def name_row(data: TaskData, row: int) -> str:
    """`row` counts as `outputs_of` does."""
    order, dataset = data.rows_in_public_order(), data.dataset()
    row = row if order is None else int(order[row])
    if dataset.index is None or dataset.has_private_id:
        return dataset.table.at(row)
    return f"{', '.join(data.spec.id_columns) or 'id'} = {str(dataset.index.ids[row])[:200]}"
