"""A system's rankings, and its lists and records under `task: raw`. They are saved as JSON text."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from pytest_evalcontract.host.errors import EvidenceError
from pytest_evalcontract.tables.printed_values import as_text
from pytest_evalcontract.tables.public import PublicRows
from pytest_evalcontract.tables.tables import VALUE

from .results import Output


def kept_whole(output: Output, public: PublicRows, *, ranks: bool) -> Output:
    """A frame would make a column of each key of a record, and give all items of a list one type.

    `ranks`: the predictions are rankings.
    """
    values = output.values
    if isinstance(values, Mapping) and VALUE not in values:  # from each id to its prediction
        return replace(output, values={key: _cell(value, ranks=ranks) for key, value in values.items()})
    if isinstance(values, Mapping) and isinstance(values[VALUE], list):
        return replace(output, values={**values, VALUE: [_cell(value, ranks=ranks) for value in values[VALUE]]})
    if isinstance(values, list):
        ids = {column.name.casefold() for column in public.id_columns}
        return replace(output, values=[_row(value, ids, ranks=ranks) for value in values])
    return output


def _row(value: Any, ids: set[str], *, ranks: bool) -> Mapping[str, Any]:
    if not isinstance(value, Mapping):
        return {VALUE: _cell(value, ranks=ranks)}
    if VALUE in value:
        return {**value, VALUE: _cell(value[VALUE], ranks=ranks)}
    own_ids = {key: item for key, item in value.items() if str(key).casefold() in ids}
    if ranks and own_ids:  # a query's id, and its ranking under some other name
        return {key: _cell(item, ranks=ranks) for key, item in value.items()}
    return own_ids | {VALUE: _cell(value, ranks=ranks)}


def _cell(value: Any, *, ranks: bool) -> Any:
    if ranks and isinstance(value, set | frozenset) and len(value) > 1:
        raise EvidenceError("it gave a set as a ranking, but a set has no order; return a list")
    return as_text(value) if isinstance(value, list | Mapping | set | frozenset) else value
