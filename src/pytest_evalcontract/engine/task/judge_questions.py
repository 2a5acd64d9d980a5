"""What a judge is shown of each row: of a candidate's answers, or of the table of `judge.check`."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import polars as pl

from pytest_evalcontract.host.errors import EvidenceError
from pytest_evalcontract.tables.columns import as_comparable_text, refuse_rows
from pytest_evalcontract.tables.printed_values import as_text
from pytest_evalcontract.tables.public import PublicRows
from pytest_evalcontract.tables.readers import read_table
from pytest_evalcontract.tables.rows import Rows
from pytest_evalcontract.tables.tables import Table

from .data import TaskData

Question = dict[str, Any]
_RESPONSE, _ACCEPTABLE = "response", "acceptable"
_FLAGS = {"true": True, "false": False, "1": True, "0": False}


def responses_of(answers: Rows) -> list[str]:
    responses = answers.for_user()[1]
    return list(map(as_text if responses.dtype == object else str, responses))


def unanswered(data: TaskData, answers: Rows) -> set[int]:
    return data.kinds.named(data.kinds.default()).unanswered(answers)


def questions_about(data: TaskData, answers: Rows) -> list[Question]:
    positions = answers.own_part(np.arange(data.dataset().size))
    inputs = data.public().as_json(_inputs_in_data_order(data)[positions])
    references = data.kinds.named(data.kinds.default()).references(positions) if data.spec.label else None
    return _questions(inputs, responses_of(answers), references)


def known_questions(data: TaskData, name: str) -> tuple[list[Question], list[bool]]:
    """And whether each response is acceptable. The judge sees no column that the data lacks, such as a note."""
    shown = data.public().frame.columns
    if taken := {_RESPONSE, _ACCEPTABLE} & {column.casefold() for column in (*shown, data.spec.label) if column}:
        raise EvidenceError(f"`judge.check` needs the column `{min(taken)}` for itself; rename that of the data")
    table = read_table(data.file(name), name, [_RESPONSE, _ACCEPTABLE])
    inputs = {table.need(column) for column in shown}
    hidden = [column for key, column in table.columns.items() if key not in inputs]
    public = PublicRows(table, data.spec.model_copy(update={"private": hidden}))
    responses = ["" if cell is None else as_text(cell) for cell in _column(table, _RESPONSE).to_list()]
    label = data.spec.label
    references = data.kinds.declared.as_references(table, _column(table, label)) if label else None
    flags = as_comparable_text(_column(table, _ACCEPTABLE)).str.to_lowercase().fill_null("")
    refuse_rows(table, flags, ~flags.is_in(list(_FLAGS)), "every row needs true or false")
    return _questions(public.as_json(public.frame), responses, references), [_FLAGS[flag] for flag in flags]


def _column(table: Table, name: str) -> pl.Series:
    return table.read([table.need(name)]).to_series()


def _questions(inputs: list[Question], responses: Iterable[str], references: Iterable[str] | None) -> list[Question]:
    questions = [{"input": given, "response": response} for given, response in zip(inputs, responses, strict=True)]
    if references is not None:
        for question, reference in zip(questions, references, strict=True):
            question["reference"] = reference
    return questions


def _inputs_in_data_order(data: TaskData) -> pl.DataFrame:
    dataset, public = data.dataset(), data.public()
    if not (data.spec.public and data.spec.path):
        return public.frame
    order = dataset.index.rows_in(dataset.table, public.ids) if dataset.index and public.ids is not None else None
    if len(public) != dataset.size:
        raise EvidenceError("`data.public` and `data.path` must hold the same rows")
    return public.frame if order is None else public.frame[order]
