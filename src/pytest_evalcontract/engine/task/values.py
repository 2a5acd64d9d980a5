"""A metric's value for one candidate, from whichever source its route names."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from pytest_evalcontract.contract.model import Quantity
from pytest_evalcontract.contract.task.schema import MetricEntry
from pytest_evalcontract.evidence.data.rows import Rows
from pytest_evalcontract.evidence.metrics.functions import UserFunction
from pytest_evalcontract.evidence.metrics.groups import WorstGroup
from pytest_evalcontract.evidence.metrics.metric import Metric
from pytest_evalcontract.evidence.metrics.registry import BUILT_IN, RESERVED
from pytest_evalcontract.evidence.metrics.sums import MeanScore
from pytest_evalcontract.evidence.scores.reported import Scores
from pytest_evalcontract.host.errors import EvidenceError
from pytest_evalcontract.text.wording import join_names
from pytest_evalcontract.verdict.records import Details

from .judged import judge_answers
from .measured import Measured
from .routing import Route
from .sources import Sources

_REFUSALS = {
    Route.TWO_SOURCES: "two sources give `{key}`: the predictions, and the finished values; keep one, or set `key`",
    Route.NEEDS_ROWS: "a finished `{key}` cannot stand for `function`, `judge`, `where` or `by`; give predictions",
    Route.NO_LABEL: "`data` names no `label` to compare the predictions with",
    Route.NO_SOURCE: "nothing gives it: the candidate needs `metrics`, or `data` and a source of predictions",
    Route.UNKNOWN: "`{name}` is not built in; give it `function: file.py:name` or `of: BUILT_IN`, or supply it from "
    "the pytest_evalcontract_metrics hook",
}


def metric_value(sources: Sources, quantity: Quantity, entry: MetricEntry) -> Measured:
    route = sources.route(entry)
    if route in _REFUSALS:
        raise EvidenceError(_REFUSALS[route].format(key=entry.finished_key, name=entry.name))
    if route.is_computed:
        return _computed(sources, quantity, entry, route)
    scores = sources.scores()
    assert scores is not None
    return _finished(scores, entry)


def rows_for(sources: Sources, entry: MetricEntry, route: Route) -> Rows:
    """All of the candidate's rows, read as the kind that the metric takes."""
    return sources.rows(BUILT_IN[entry.name].kind.name) if route is Route.BUILT_IN else sources.default_rows()


def _finished(scores: Scores, entry: MetricEntry) -> Measured:
    key = entry.finished_key
    reported = scores.get(key)
    if reported is None:
        return Measured(
            None, scores.format, note=f"`{key}` is absent; there is {join_names(scores.keys()) or 'nothing'}"
        )
    if not entry.key and entry.name in RESERVED and RESERVED[entry.name].range[1] == 1 and (reported.value or 0) > 1:
        raise EvidenceError(
            f"it is {reported.value:g}, but {entry.name} is at most 1; if that is a percentage, and the limits are "
            f"too, say so with `key: {key}`"
        )
    finished = Measured(reported.value, f"{scores.format}: {key}", reported.support, reported.note)
    if not reported.rows:
        return finished
    samples = tuple(sorted(reported.rows))
    rows = Rows(predicted=np.array([reported.rows[sample] for sample in samples]))
    return replace(finished, rows=rows, metric=MeanScore(), samples=samples)


def _computed(sources: Sources, quantity: Quantity, entry: MetricEntry, route: Route) -> Measured:
    rows, dataset = rows_for(sources, entry, route), sources.data.dataset()
    if entry.where:
        rows = rows.take(dataset.rows_where(entry.where))
    groups = dataset.groups(entry.by) if entry.by else None  # before a judge is paid for
    metric: Metric[Any]
    if entry.judge:
        judged = judge_answers(sources, entry.judge, rows)
        if judged.rows is None:
            return judged
        metric, rows, source, details = MeanScore(), judged.rows, judged.source, judged.details
    else:
        (metric, source), details = _formula(sources, entry, route), Details()

    if groups:
        metric = WorstGroup(metric, quantity.direction, *groups)
        number, group, support = metric.worst(rows)
        note = f"worst group: {entry.by} = {metric.names[group]}, {support:,} rows"
    else:
        number, support, note = metric.value(rows), len(rows), f"{len(rows):,} rows"
    if not math.isfinite(number):
        return Measured(None, source, support, f"it is {number}", details)
    return Measured(number, source, support, note, details, rows, metric)


def _formula(sources: Sources, entry: MetricEntry, route: Route) -> tuple[Metric[Any], str]:
    """The metric, and what the report calls it."""
    run = sources.files.run
    if entry.function:
        return UserFunction(run.judging_code(entry.function, sources.files.contract.root), entry), entry.function
    if route is Route.HOOK:
        return UserFunction(run.metrics[entry.name], entry), f"hook {entry.name}"
    if entry.input != "labels":
        raise EvidenceError("`input` is for a `function`, or a metric that a hook supplies")
    return BUILT_IN[entry.name].make(entry.kwargs), f"built-in {entry.name}"
