"""Signs that rows are not independent: the same input standing in many of them."""

import re

import polars as pl

from .dataset import Dataset

_INPUT = re.compile(r"(?i)(^|[\W_])(prompt|question|query|input|instruction|text|sentence|document|image|audio)s?$")
_LONG_TEXT = 40  # characters; the names of categories are shorter
_FEW_COLUMNS = 30
_LEAST_DISTINCT = 10


def repeated_input(dataset: Dataset) -> str | None:
    """A column of inputs whose values stand in two rows or more on average."""
    table, spec = dataset.table, dataset.spec
    others = {
        name.casefold()
        for name in (spec.label, spec.runtime_kwargs, *(spec.id_columns if len(spec.id_columns) == 1 else ()))
        if name
    }
    for key, name in table.columns.items():
        is_named_so = _INPUT.search(name) is not None
        if name.casefold() in others or not (is_named_so or len(table.columns) <= _FEW_COLUMNS):
            continue
        texts = table.read([key])[key].drop_nulls()
        if texts.dtype != pl.String:
            continue
        is_input = is_named_so or (texts.str.len_chars() >= _LONG_TEXT).sum() > len(texts) / 2
        if is_input and _LEAST_DISTINCT <= texts.n_unique() <= len(texts) / 2:
            return name
    return None
