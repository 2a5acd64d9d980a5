"""What a judge is shown of a candidate's answers, and its score for each."""

from collections.abc import Mapping
from dataclasses import replace
from itertools import product
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from pytest_evalcontract.contract.doubts import Assumption, Doubt, Remark
from pytest_evalcontract.contract.task.schema import Judge, MetricEntry
from pytest_evalcontract.host.errors import EvidenceError, unlogged
from pytest_evalcontract.judges.known_verdicts import check_judge
from pytest_evalcontract.judges.pairwise import compare_rows
from pytest_evalcontract.judges.panel import Judged, judge_rows
from pytest_evalcontract.judges.replies import NestedCell
from pytest_evalcontract.judges.usage import COUNTED, Usage
from pytest_evalcontract.tables.columns import as_comparable_text, refuse_rows
from pytest_evalcontract.tables.printed_values import as_text, python_values, read_back
from pytest_evalcontract.tables.public import PublicRows
from pytest_evalcontract.tables.readers import read_table
from pytest_evalcontract.tables.rows import JudgedScores, Rows
from pytest_evalcontract.tables.tables import Table
from pytest_evalcontract.verdict.records import Details

from .baseline import Baseline
from .data import TaskData
from .sources import Sources

Question = dict[str, Any]
_RESPONSE, _ACCEPTABLE = "response", "acceptable"
_FLAGS = {"true": True, "false": False, "1": True, "0": False}


class JudgedRows(NamedTuple):
    rows: Rows  # each with its score
    source: str
    details: Details
    remarks: tuple[Remark, ...]
    failure: str | None  # why there is no value


def judge_answers(sources: Sources, baseline: Baseline, entry: MetricEntry, answers: Rows) -> JudgedRows:
    files, judge = sources.files, entry.judge
    assert judge is not None
    judged = _judged(sources, baseline, entry, judge, answers)
    asked_as = str(judge.at)
    sources.judges_usage[asked_as] = judged.usage.after(sources.judges_usage.get(asked_as, Usage()))
    judged = replace(judged, usage=sources.judges_usage[asked_as])
    is_self_review = files.entry.produced_by in [endpoint.model for endpoint in judge.panel]
    source = f"{'pairwise ' if judge.pairwise else ''}judge {judge.rubric.id} {judge.rubric.version}"
    details = Details.of(**judged.details | judged.usage.totals(), self_review=is_self_review)
    details = details.adding(**judged.usage.costs(judge.panel))
    if details.reasons:
        details = details.adding(reasons=list(map(_with_reason_marked, details.reasons)))
    if judged.tables:
        details = details.adding(tables=(*judged.tables, *details.tables))
    remarks: list[Remark] = [*judged.usage.notes(judge.panel)]
    if is_self_review:
        source += " (self-review)"
        message = f"self-review: it is judged by its own model, {files.entry.produced_by}; use another as the judge"
        remarks.append(Doubt(Assumption.JUDGE_IS_IMPARTIAL, message))
    scores, reasons = np.array(judged.scores, float), np.array(judged.reasons, object)
    rows = JudgedScores(predicted=scores, reasons=reasons, positions=answers.positions, weights=answers.weights)
    return JudgedRows(rows, source, details, tuple(remarks), judged.failure)


def _with_reason_marked(verdict: dict[str, Any]) -> dict[str, Any]:
    """It names its row, since `changes/index.html` shows it apart from the other fields."""
    return verdict | {"reason": unlogged(f"row {verdict['row']}, judge `{verdict['model']}`: {verdict['reason']}")}


def usage_over_seeds(by_seed: Mapping[int | None, Details]) -> Details:
    """The first seed's details, with the calls, the tokens, the cost and the tables of all."""
    runs = [details.model_dump() for details in by_seed.values()]
    amounts = {name: [run.get(name) for run in runs] for name in (*COUNTED, "cost") if name in runs[0]}
    totals = {name: None if None in values else sum(filter(None, values)) for name, values in amounts.items()}
    tables = [
        table.model_copy(update={"title": f"seed {seed}: {table.title}"})
        for seed, details in by_seed.items()
        for table in details.tables
    ]
    return Details.of(**runs[0] | totals | ({"tables": tables} if tables else {}))


def _judged(sources: Sources, baseline: Baseline, entry: MetricEntry, judge: Judge, answers: Rows) -> Judged:
    """The baseline and the check come first, so that no row is paid for in vain."""
    data = sources.data
    rubric, cache = sources.contract.rubrics[judge.rubric.id, judge.rubric.version], sources.run.judge_cache
    theirs, kind = baseline.rows_beside(sources, answers, entry) if judge.pairwise else [], sources.kind_of(entry)
    questions = _questions_about(sources, entry, judge, answers)
    checked = Judged([], None, {})
    if judge.check:
        checked = check_judge(judge, rubric, *_known_questions(data, entry, judge, judge.check.path), cache)
        if checked.failure:
            return replace(checked, scores=[None] * len(answers))
    if judge.pairwise:
        rivals = list(zip(*map(kind.responses, theirs), strict=True))
        forfeited = {row for arm in (answers, *theirs) for row in kind.unanswered(arm)}
        judged = compare_rows(judge, rubric, questions, rivals, cache, forfeited)
    else:
        judged = judge_rows(judge, rubric, questions, cache, kind.unanswered(answers))
    return replace(
        judged,
        details=judged.details | checked.details,
        usage=judged.usage + checked.usage,
        tables=(*judged.tables, *checked.tables),
    )


def _questions_about(sources: Sources, entry: MetricEntry, judge: Judge, answers: Rows) -> list[Question]:
    data, kinds = sources.data, sources.data.kinds_of(entry)
    positions, truth = answers.own_part(np.arange(data.dataset().size)), kinds.named(kinds.default())
    context = {name: sources.rows(data.without_truth(), name).beside(answers).predicted for name in judge.context}
    return _questions(
        _inputs(data.public(), _inputs_in_data_order(data)[positions]),
        sources.kind_of(entry).responses(answers),
        truth.references(positions) if (entry.label or data.spec.label) and truth.has_references else None,
        {name: column.tolist() for name, column in context.items()},
    )


def _known_questions(data: TaskData, entry: MetricEntry, judge: Judge, name: str) -> tuple[list[Question], list[bool]]:
    """And whether each response is acceptable. The judge sees no column that the data lacks, such as a note."""
    shown, kind = data.public().frame.columns, data.kinds_of(entry).declared
    label = (entry.label or data.spec.label) if kind.has_references else None
    if taken := {_RESPONSE, _ACCEPTABLE} & {column.casefold() for column in (*shown, label) if column}:
        raise EvidenceError(f"`judge.check` needs the column `{min(taken)}` for itself; rename that of the data")
    table = read_table(data.file(name), name, [_RESPONSE, _ACCEPTABLE])
    inputs = {table.need(column) for column in shown}
    hidden = [column for key, column in table.columns.items() if key not in inputs]
    public = PublicRows(table, data.spec.model_copy(update={"private": hidden}))
    responses = ["" if cell is None else as_text(cell) for cell in _column(table, _RESPONSE).to_list()]
    references = kind.as_references(table, _column(table, label)) if label else None
    context = {column: python_values(table, _column(table, column)) for column in judge.context}
    flags = as_comparable_text(_column(table, _ACCEPTABLE)).str.to_lowercase().fill_null("")
    refuse_rows(table, flags, ~flags.is_in(list(_FLAGS)), "every row needs true or false")
    questions = _questions(_inputs(public, public.frame), responses, references, context)
    return questions, [_FLAGS[flag] for flag in flags]


def _column(table: Table, name: str) -> pl.Series:
    return table.read([table.need(name)]).to_series()


def _inputs(public: PublicRows, frame: pl.DataFrame) -> list[Question]:
    inputs = public.as_json(frame)
    for row, name in product(inputs, public.nested):
        if row[name] and not isinstance(value := read_back(row[name], may_be_python=False), str):
            row[name] = NestedCell(row[name], value)
    return inputs


def _questions(
    inputs: list[Question], responses: list[str], references: list[str] | None, context: Mapping[str, list[Any]]
) -> list[Question]:
    questions = [{"input": given, "response": response} for given, response in zip(inputs, responses, strict=True)]
    for row, question in enumerate(questions):
        if references is not None:
            question["reference"] = references[row]
        if context:
            question["context"] = {name: column[row] for name, column in context.items()}
    return questions


def _inputs_in_data_order(data: TaskData) -> pl.DataFrame:
    dataset, public = data.dataset(), data.public()
    if not (data.spec.public and data.spec.path):
        return public.frame
    order = dataset.index.rows_in(dataset.table, public.ids) if dataset.index and public.ids is not None else None
    if len(public) != dataset.size:
        raise EvidenceError("`data.public` and `data.path` must hold the same rows")
    return public.frame if order is None else public.frame[order]
