"""A metric's value for one candidate, from whichever source has it."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from pytest_evalcontract.contract.model import Quantity
from pytest_evalcontract.contract.task.schema import Judge, MetricEntry
from pytest_evalcontract.evidence.data.rows import Rows
from pytest_evalcontract.evidence.metrics.built_in import BUILT_IN, MEAN, CountMetric, Score
from pytest_evalcontract.evidence.metrics.scoring import UserMetric, WorstGroup
from pytest_evalcontract.host.checkouts import Tree
from pytest_evalcontract.host.errors import EvidenceError
from pytest_evalcontract.host.user_code import file_of, resolve
from pytest_evalcontract.text.wording import join_names
from pytest_evalcontract.verdict.records import Value

from .subject import Subject


@dataclass(frozen=True)
class Measured:
    number: Score | None
    source: str
    support: int | None = None
    note: str = ""  # said beside the value; or why there is none
    details: dict[str, Any] = field(default_factory=dict)
    # What a paired interval is taken from.
    rows: Rows | None = None
    scorer: Callable[[Rows], Score] | None = None
    samples: tuple[str, ...] | None = None  # the rows' ids, where they are not the data's

    @property
    def value(self) -> Value:
        return Value(
            value=None if self.number is None else float(self.number), support=self.support, source=self.source
        )

    def remark(self, quantity: Quantity) -> str:
        """What a message says after the number."""
        unit = f" {quantity.unit}" if quantity.measurement else ""
        note = self.note or (f"support {self.support:,}" if self.support is not None else "")
        return unit + (f" ({note})" if note else "")

    def lack(self, quantity: Quantity) -> str:
        return f"{quantity.id} has no value: {self.note or 'it is null'}"


def metric_value(subject: Subject, quantity: Quantity, metric: MetricEntry) -> Measured:
    scores, key = subject.scores(), metric.key or str(metric.id)
    reported = scores.get(key) if scores else None
    own = bool(metric.function or metric.judge)
    known = not metric.key and (own or metric.name in BUILT_IN or metric.name in subject.run.metrics)
    computable = known and subject.has_rows() and (own or bool(subject.dataset.data.label))
    if reported and computable and subject.names_predictions:
        raise EvidenceError(
            f"two sources give `{key}`: the predictions, and the finished values; keep one, or set `key`"
        )
    if reported and (own or metric.where or metric.by):
        raise EvidenceError(
            f"a finished `{key}` cannot stand for `function`, `judge`, `where` or `by`; give predictions"
        )
    if reported and not metric.key and isinstance(BUILT_IN.get(metric.name), CountMetric) and (reported.value or 0) > 1:
        raise EvidenceError(
            f"it is {reported.value:g}, but {metric.name} is at most 1; if that is a percentage, and the limits are "
            f"too, say so with `key: {key}`"
        )
    if reported and scores:
        finished = Measured(reported.value, f"{scores.format}: {key}", reported.support, reported.note)
        if not reported.rows:
            return finished
        samples = tuple(sorted(reported.rows))
        rows = Rows(np.zeros(len(samples)), np.array([reported.rows[sample] for sample in samples]))
        return replace(finished, rows=rows, scorer=MEAN, samples=samples)
    if computable:
        return _computed(subject, quantity, metric)
    if scores:
        return Measured(
            None, scores.format, note=f"`{key}` is absent; there is {join_names(scores.keys()) or 'nothing'}"
        )
    if known and subject.has_rows():
        raise EvidenceError("`data` names no `label` to compare the predictions with")
    if known or metric.key:
        raise EvidenceError("nothing gives it: the candidate needs `metrics`, or `data` and a source of predictions")
    raise EvidenceError(
        f"`{metric.name}` is not built in; give it `function: file.py:name` or `of: BUILT_IN`, or supply it from the "
        "pytest_evalcontract_metrics hook"
    )


def user_code(subject: Subject, reference: str, folder: Path) -> Any:
    """Code that judges: always today's."""
    if name := file_of(reference):
        subject.run.hashed(Tree(folder), name)
    return resolve(reference, folder, subject.run.fixtures)


def _computed(subject: Subject, quantity: Quantity, metric: MetricEntry) -> Measured:
    rows, truth = subject.rows(), subject.dataset.truth()
    chosen = truth.rows_where(metric.where) if metric.where else None
    names: list[str] = []
    if metric.by:
        groups, names = truth.groups(metric.by)
        rows = replace(rows, groups=groups)
    rows = rows if chosen is None else rows.take(chosen)
    details: dict[str, Any] = {}
    scorer: Callable[[Rows], Score]
    if metric.judge:
        scores, failure, details = _judged(subject, metric.judge, rows, chosen)
        source = (
            f"judge {metric.judge.rubric.id} {metric.judge.rubric.version}" + " (self-review)" * details["self_review"]
        )
        if failure:
            return Measured(None, source, len(rows), failure, details)
        scorer, rows = MEAN, Rows(np.zeros(len(rows)), np.array(scores), groups=rows.groups)
    elif metric.function:
        scorer, source = UserMetric(user_code(subject, metric.function, subject.contract.root), metric), metric.function
    elif metric.name in BUILT_IN:
        scorer, source = BUILT_IN[metric.name], f"built-in {metric.name}"
    else:
        scorer, source = UserMetric(subject.run.metrics[metric.name], metric), f"hook {metric.name}"

    support, note = len(rows), f"{len(rows):,} rows"
    if metric.by:
        scorer = WorstGroup(scorer, quantity.direction, names)
        number, group, support = scorer.worst(rows)
        note = f"worst group: {metric.by} = {names[group]}, {support:,} rows"
    else:
        number = scorer(rows)
    if not math.isfinite(number):
        return Measured(None, source, support, f"it is {number}", details)
    return Measured(number, source, support, note, details, rows, scorer)


def _judged(subject: Subject, judge: Judge, rows: Rows, chosen: Any) -> tuple[Any, str | None, dict[str, Any]]:
    from pytest_evalcontract.evidence.judges.panel import judge_rows

    dataset = subject.dataset
    truth, public = dataset.truth(), dataset.public()
    if dataset.data.public and dataset.data.path:
        order = truth.index.rows_in(truth.table, public.ids) if truth.index and public.ids is not None else None
        if len(public) != truth.rows:
            raise EvidenceError("`data.public` and `data.path` must hold the same rows")
        frame = public.frame if order is None else public.frame[order]
    else:
        frame = public.frame
    references = truth.column(dataset.data.label) if dataset.data.label else None
    if chosen is not None:
        frame, references = frame[chosen], None if references is None else references.gather(chosen)
    texts: list[dict[str, Any]] = [
        {"input": given, "response": str(response)}
        | ({} if references is None else {"reference": str(references[row])})
        for row, (given, response) in enumerate(zip(public.as_json(frame), rows.for_user()[1], strict=True))
    ]
    rubric = subject.contract.rubrics[judge.rubric.id, judge.rubric.version]
    judged = judge_rows(judge, rubric, texts, subject.run.report / "judge-cache")
    own = subject.candidate.produced_by in [endpoint.model for endpoint in judge.panel]
    warnings = (
        {"warnings": [f"self-review: it is judged by its own model, {subject.candidate.produced_by}"]} if own else {}
    )
    return judged.scores, judged.failure, {**judged.details, "self_review": own, **warnings}
