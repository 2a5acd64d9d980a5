"""A system's lists and records under `task: raw`. They are saved as JSON text, which a frame does not reshape."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from pytest_evalcontract.evidence.data.printed_values import as_text
from pytest_evalcontract.evidence.data.public import PublicRows
from pytest_evalcontract.evidence.data.tables import VALUE

from .results import Output


def kept_whole(output: Output, public: PublicRows) -> Output:
    """A frame would make a column of each key of a record, and give all items of a list one type."""
    values = output.values
    if isinstance(values, Mapping) and VALUE not in values:  # from each id to its prediction
        return replace(output, values={key: _cell(value) for key, value in values.items()})
    if isinstance(values, Mapping) and isinstance(values[VALUE], list):
        return replace(output, values={**values, VALUE: list(map(_cell, values[VALUE]))})
    if isinstance(values, list):
        ids = {column.name.casefold() for column in public.id_columns}
        return replace(output, values=[_row(value, ids) for value in values])
    return output


def _row(value: Any, ids: set[str]) -> Mapping[str, Any]:
    if not isinstance(value, Mapping):
        return {VALUE: _cell(value)}
    if VALUE in value:
        return {**value, VALUE: _cell(value[VALUE])}
    return {key: item for key, item in value.items() if str(key).casefold() in ids} | {VALUE: _cell(value)}


def _cell(value: Any) -> Any:
    return as_text(value) if isinstance(value, list | Mapping) else value
