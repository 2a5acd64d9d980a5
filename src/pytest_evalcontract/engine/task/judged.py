"""A judge's score for each of a candidate's answers."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from pytest_evalcontract.contract.doubts import Assumption, Doubt, Remark
from pytest_evalcontract.contract.task.schema import Judge
from pytest_evalcontract.host.errors import unlogged
from pytest_evalcontract.judges.known_verdicts import check_judge
from pytest_evalcontract.judges.pairwise import compare_rows
from pytest_evalcontract.judges.panel import Judged, judge_rows
from pytest_evalcontract.judges.usage import COUNTED
from pytest_evalcontract.tables.rows import JudgedScores, Rows
from pytest_evalcontract.verdict.records import Details

from .baseline import Baseline
from .judge_questions import known_questions, questions_about, responses_of, unanswered
from .sources import Sources


class JudgedRows(NamedTuple):
    rows: Rows  # each with its score
    source: str
    details: Details
    remarks: tuple[Remark, ...]
    failure: str | None  # why there is no value


def judge_answers(sources: Sources, baseline: Baseline, judge: Judge, answers: Rows) -> JudgedRows:
    files, judged = sources.files, _judged(sources, baseline, judge, answers)
    is_self_review = files.entry.produced_by in [endpoint.model for endpoint in judge.panel]
    source = f"{'pairwise ' if judge.pairwise else ''}judge {judge.rubric.id} {judge.rubric.version}"
    details = Details.of(**judged.details | judged.usage.totals(), self_review=is_self_review)
    details = details.adding(**judged.usage.costs(judge.panel))
    if reasons := details.model_dump().get("reasons"):
        details = details.adding(reasons=list(map(_with_reason_marked, reasons)))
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


def _judged(sources: Sources, baseline: Baseline, judge: Judge, answers: Rows) -> Judged:
    """The baseline and the check come first, so that no row is paid for in vain."""
    files, data = sources.files, sources.data
    rubric, cache = files.contract.rubrics[judge.rubric.id, judge.rubric.version], files.run.judge_cache
    theirs = baseline.rows_beside(sources, answers, data.kinds.default()) if judge.pairwise else []
    checked = Judged([], None, {})
    if judge.check:
        checked = check_judge(judge, rubric, *known_questions(data, judge.check.path), cache)
        if checked.failure:
            return replace(checked, scores=[None] * len(answers))
    questions = questions_about(data, answers)
    if judge.pairwise:
        rivals = list(zip(*map(responses_of, theirs), strict=True))
        forfeited = {row for arm in (answers, *theirs) for row in unanswered(data, arm)}
        judged = compare_rows(judge, rubric, questions, rivals, cache, forfeited)
    else:
        judged = judge_rows(judge, rubric, questions, cache, unanswered(data, answers))
    return replace(
        judged,
        details=judged.details | checked.details,
        usage=judged.usage + checked.usage,
        tables=(*judged.tables, *checked.tables),
    )
