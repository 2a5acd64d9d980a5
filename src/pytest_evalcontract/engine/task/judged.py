"""A judge's score for each of a candidate's answers."""

from typing import Any, NamedTuple

import numpy as np
import polars as pl

from pytest_evalcontract.contract.task.schema import Judge
from pytest_evalcontract.evidence.data.kinds.raw import WrittenRows
from pytest_evalcontract.evidence.data.kinds.text import Text, TextRows
from pytest_evalcontract.evidence.data.printed_values import as_text
from pytest_evalcontract.evidence.data.rows import JudgedScores, Rows
from pytest_evalcontract.host.errors import EvidenceError
from pytest_evalcontract.verdict.records import Details

from .data import TaskData
from .sources import Sources


class JudgedRows(NamedTuple):
    rows: Rows  # each with its score
    source: str
    details: Details
    failure: str | None  # why some row has none


def judge_answers(sources: Sources, judge: Judge, answers: Rows) -> JudgedRows:
    from pytest_evalcontract.evidence.judges.panel import judge_rows

    files = sources.files
    rubric = files.contract.rubrics[judge.rubric.id, judge.rubric.version]
    questions, unanswered = _questions(sources.data, answers), _unanswered(sources.data, answers)
    judged = judge_rows(judge, rubric, questions, files.run.report / "judge-cache", unanswered)
    is_self_review = files.entry.produced_by in [endpoint.model for endpoint in judge.panel]
    source = f"judge {judge.rubric.id} {judge.rubric.version}"
    details = Details.of(**judged.details, self_review=is_self_review)
    if sources.data.dataset().has_private_label:  # a reason may quote the reference
        details = details.adding(reasons=[])
    if is_self_review:
        source += " (self-review)"
        details = details.with_warnings(f"self-review: it is judged by its own model, {files.entry.produced_by}")
    scores, reasons = np.array(judged.scores, float), np.array(judged.reasons, object)
    rows = JudgedScores(predicted=scores, reasons=reasons, positions=answers.positions, weights=answers.weights)
    return JudgedRows(rows, source, details, judged.failure)


def _unanswered(data: TaskData, answers: Rows) -> set[int]:
    """In free text an empty answer is wrong, unless saying nothing is among the right ones."""
    if data.spec.task != Text.name:
        return set()
    empty = {row for row, answer in enumerate(answers.predicted) if not answer.strip()}
    if isinstance(answers, TextRows):
        right_answers = answers.right_answers()
        return {row for row in empty if all(map(str.strip, right_answers[row]))}
    return empty


def _questions(data: TaskData, answers: Rows) -> list[dict[str, Any]]:
    """What a judge is shown of each row."""
    positions = answers.own_part(np.arange(data.dataset().size))
    inputs = data.public().as_json(_inputs_in_data_order(data)[positions])
    truth, responses = answers.for_user()
    spell = as_text if responses.dtype == object else str
    questions = [
        {"input": given, "response": spell(response)} for given, response in zip(inputs, responses, strict=True)
    ]
    if data.spec.label:
        is_as_written = isinstance(answers, WrittenRows)
        references = map(as_text, truth) if is_as_written else map(str, data.dataset().label_column().gather(positions))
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
