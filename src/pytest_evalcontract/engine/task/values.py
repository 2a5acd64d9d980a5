"""A metric's value for one run of a candidate, from whichever source its route names."""

import math
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import polars as pl

from pytest_evalcontract.contract.doubts import Note, Remark
from pytest_evalcontract.contract.model import Quantity
from pytest_evalcontract.contract.task.schema import Data, MetricEntry
from pytest_evalcontract.host.errors import EvidenceError
from pytest_evalcontract.importers.reported import ReportedValues
from pytest_evalcontract.metrics.additive import additive_metric
from pytest_evalcontract.metrics.definition import BuiltIn
from pytest_evalcontract.metrics.functions import UserFunction
from pytest_evalcontract.metrics.groups import ByGroup, Grouping
from pytest_evalcontract.metrics.metric import Metric, MetricValue
from pytest_evalcontract.metrics.row_scores import statistic_of_scores
from pytest_evalcontract.metrics.samples import OverSamples, are_right_or_wrong, chance_of_passing, scores_of_answers
from pytest_evalcontract.metrics.scored import Scored
from pytest_evalcontract.tables.columns import Array
from pytest_evalcontract.tables.dataset import Dataset
from pytest_evalcontract.tables.frames import series_of
from pytest_evalcontract.tables.rows import Rows
from pytest_evalcontract.tables.tables import KEY, Table
from pytest_evalcontract.tasks.registry import built_in_of
from pytest_evalcontract.text.wording import join_names
from pytest_evalcontract.verdict.numbers import format_number
from pytest_evalcontract.verdict.records import Details, Value

from .baseline import Baseline
from .routing import REFUSALS, Route, needs_rows
from .sources import Sources

_ROUNDING = 1e-6


@dataclass(frozen=True)
class Measured:
    """One component's value for one candidate."""

    number: MetricValue | None
    source: str
    support: int | None = None
    note: str = ""  # said beside the value; or why there is none
    details: Details = field(default_factory=Details)
    remarks: tuple[Remark, ...] = ()
    # What intervals and slices are taken from.
    runs: tuple[Scored, ...] = ()  # one for each seed; none for a value without rows
    seed_values: tuple[MetricValue, ...] = ()
    graded: tuple[Scored, ...] = ()  # each seed's single answers, if each of those is right or wrong
    dataset: Dataset | None = None  # where the rows' other columns are
    samples: tuple[str, ...] | None = None  # the rows' ids, where they are not the data's

    @property
    def value(self) -> Value:
        return Value(
            value=None if self.number is None else float(self.number), support=self.support, source=self.source
        )

    @property
    def clusters(self) -> Array | None:
        """Of its rows."""
        clusters = self.dataset.clusters if self.dataset else None
        return None if clusters is None else self.runs[0].rows.own_part(clusters)

    @property
    def privacy_notes(self) -> list[Note]:
        return self.dataset.privacy_notes() if self.dataset else []

    @property
    def broken_share(self) -> float:
        return max((remark.broken_share for remark in self.remarks if isinstance(remark, Note)), default=0.0)

    def remark(self, quantity: Quantity) -> str:
        """What a message says after the number."""
        unit = f" {quantity.unit}" if quantity.measurement else ""
        note = self.note or (f"support {self.support:,}" if self.support is not None else "")
        return unit + (f" ({note})" if note else "")

    def lack(self, quantity: Quantity) -> str:
        return f"{quantity.id} has no value: {self.note or 'it is null'}"


@dataclass(frozen=True)
class _Scoring:
    """A metric, and the rows that it is to be taken of."""

    metric: Metric[Any]
    rows: Rows
    source: str  # what the report calls it
    details: Details = field(default_factory=Details)
    remarks: tuple[Remark, ...] = ()
    failure: str | None = None
    scores_each_answer: bool = True  # whether the metric is made from one number for each


def metric_value(sources: Sources, baseline: Baseline, quantity: Quantity, entry: MetricEntry) -> Measured:
    route = sources.route(entry)
    if route is Route.ABSENT or (route is Route.NO_SOURCE and entry.key and sources.files.entry.names_predictions):
        return _absent(sources, entry)
    if route in REFUSALS:
        raise EvidenceError(REFUSALS[route].format(key=entry.finished_key, name=entry.name))
    if route is Route.FINISHED:
        return _finished(sources, baseline.first_run, quantity, entry)
    all_rows = rows_for(sources, entry, route)
    dataset = sources.data.kinds_of(entry).dataset()
    grouping = _grouping(dataset, quantity, entry)  # before a judge is paid for
    scoring = _scoring(sources, baseline, entry, route, _chosen(all_rows, dataset, entry))
    measured = _measured(scoring, entry, dataset, grouping, sources.samples)
    if route is Route.SCORES and measured.number is not None:
        _require_possible(entry, float(measured.number))
    return replace(measured, remarks=(*all_rows.remarks, *measured.remarks))


def rows_for(sources: Sources, entry: MetricEntry, route: Route) -> Rows:
    """All of the candidate's rows, read as the metric takes them."""
    if route in (Route.SCORES, Route.BESIDE):
        table = sources.score_table() if route is Route.SCORES else sources.beside_predictions(entry)
        assert table is not None
        return table.rows(entry.finished_key)
    return sources.rows_of(entry)


def _absent(sources: Sources, entry: MetricEntry) -> Measured:
    scores, table, key = sources.scores(), sources.score_table(), entry.finished_key
    if not (scores or table):
        table = sources.beside_predictions(entry)
    present = join_names([*(scores.keys() if scores else ()), *(table.names() if table else ())]) or "nothing"
    return Measured(None, scores.format if scores else "", note=f"`{key}` is absent; there is {present}")


def _finished(sources: Sources, baseline: Sources | None, quantity: Quantity, entry: MetricEntry) -> Measured:
    scores, key = sources.scores(), entry.finished_key
    assert scores is not None
    reported, source = scores.get(key), f"{scores.format}: {key}"
    assert reported is not None
    if reported.value is not None:
        _require_possible(entry, reported.value)
    if entry.draws:
        raise EvidenceError(f"the finished `{key}` does not say how many of a row's samples were right; give `scores`")
    if not reported.rows:
        return Measured(reported.value, source, reported.support, reported.note, remarks=reported.remarks)
    rows, dataset, samples = _sample_rows(sources, baseline, key)
    scoring = _Scoring(statistic_of_scores(entry.statistic, are_grades=True), _chosen(rows, dataset, entry), source)
    measured = replace(_measured(scoring, entry, dataset, _grouping(dataset, quantity, entry), 1), samples=samples)
    if needs_rows(entry, rows.weights is not None) or len(rows) < len(reported.rows):
        return measured
    return replace(measured, number=reported.value, support=reported.support, note=reported.note)


def _chosen(rows: Rows, dataset: Dataset, entry: MetricEntry) -> Rows:
    return rows.take(np.flatnonzero(rows.own_part(dataset.meets(entry.where)))) if entry.where else rows


def _grouping(dataset: Dataset, quantity: Quantity, entry: MetricEntry) -> Grouping | None:
    return Grouping(entry.by, *dataset.groups(entry.by), entry.reduce, quantity.direction) if entry.by else None


def _scoring(sources: Sources, baseline: Baseline, entry: MetricEntry, route: Route, rows: Rows) -> _Scoring:
    of_scores = statistic_of_scores(entry.statistic, are_grades=route is Route.JUDGE)
    if route in (Route.SCORES, Route.BESIDE):
        return _Scoring(
            of_scores, rows, f"{'scores' if route is Route.SCORES else 'predictions'}: {entry.finished_key}"
        )
    if entry.judge:
        from .judged import judge_answers  # slow to import

        judged = judge_answers(sources, baseline, entry, rows)
        return _Scoring(of_scores, judged.rows, judged.source, judged.details, judged.remarks, judged.failure)
    if "statistic" in entry.model_fields_set and not entry.per_row:
        raise EvidenceError(f"`statistic` needs a number for each row, and `{entry.name}` gives one for them all")
    if route is Route.BUILT_IN:
        built_in = sources.data.kinds_of(entry).built_in(entry.name)
        if score := built_in.against_baseline:
            theirs = baseline.rows_beside(sources, rows, entry)
            rows = rows.with_scores(np.mean([score(rows, other) for other in theirs], axis=0))
        return _built_in(built_in, entry, rows)
    run, dataset = sources.run, sources.data.kinds_of(entry).dataset()
    code = run.judging_code(entry.function, sources.contract.root) if entry.function else run.metrics[entry.name]
    function = UserFunction(code, entry, {name: dataset.values_for_user(name) for name in entry.columns})
    source, remarks = entry.function or f"hook {entry.name}", tuple(function.remarks(rows))
    if entry.per_row:
        return _Scoring(of_scores, function.row_scores(rows), source, remarks=remarks)
    if entry.finish:
        finish = run.judging_code(entry.finish, sources.contract.root)
        return _Scoring(additive_metric(function, finish), rows, source, remarks=remarks, scores_each_answer=False)
    return _Scoring(function, rows, source, remarks=remarks, scores_each_answer=False)


def _built_in(built_in: BuiltIn, entry: MetricEntry, rows: Rows) -> _Scoring:
    if rows.weights is not None and not built_in.takes_weights:
        raise EvidenceError(f"`{entry.name}` cannot use `data.weight`")
    metric = built_in.make(entry.kwargs)
    details = Details(settings=dict(settings)) if (settings := metric.settings(rows)) else Details()
    source, remarks = f"built-in {entry.name}", tuple(metric.remarks(rows))
    return _Scoring(metric, rows, source, details, remarks, scores_each_answer=built_in.scores_right_or_wrong)


def _measured(
    scoring: _Scoring, entry: MetricEntry, dataset: Dataset, grouping: Grouping | None, samples: int
) -> Measured:
    support = len(scoring.rows) // samples
    if scoring.failure:
        return Measured(None, scoring.source, support, scoring.failure, scoring.details, scoring.remarks)
    answers, note = Scored(scoring.metric, scoring.rows), f"{support:,} rows"
    # Without samples, only cases are listed, and other metrics need not pay for this.
    may_be_listed = samples > 1 or answers.is_costly
    is_graded = may_be_listed and scoring.scores_each_answer and are_right_or_wrong(scores_of_answers(answers))
    scored = answers if samples == 1 else _over_samples(OverSamples(answers, samples), entry, is_graded=is_graded)
    if grouping:
        scored = ByGroup(scored, grouping)
        support, note = _of_groups(scored)
    elif not dataset.has_private_label and (worst := scoring.metric.deciding_class(scoring.rows)) and scored.value:
        note = f"worst class: {worst}; {note}"
    if not math.isfinite(scored.value):
        return Measured(None, scoring.source, support, f"it is {scored.value}", scoring.details)
    note += f", {samples:,} samples each" if samples > 1 else ""
    if samples > 1 and is_graded and not grouping:
        unsteady = np.count_nonzero(np.ptp(scores_of_answers(answers).reshape(-1, samples), axis=1))
        note += f"; {unsteady:,} right only sometimes" if unsteady else ""
    measured = Measured(scored.value, scoring.source, support, note, scoring.details, scoring.remarks, (scored,))
    return replace(measured, dataset=dataset, graded=(answers,) if is_graded else ())


def _over_samples(over: OverSamples, entry: MetricEntry, *, is_graded: bool) -> Scored:
    if entry.draws is None:
        return over
    if not is_graded:
        key = "pass_at" if entry.pass_at else "pass_all"
        raise EvidenceError(f"`{key}` needs a score of 0 or 1 for each answer, and `{entry.id}` gives others")
    return chance_of_passing(over, entry.draws, needs_all=entry.pass_all is not None)


def _of_groups(scored: ByGroup) -> tuple[int, str]:
    """The support of a value over groups, and what is said beside it."""
    column, rows = scored.grouping.column, len(scored.rows)
    if scored.grouping.reduce == "mean":
        return rows, f"mean of {len(scored.groups):,} groups by {column}, {rows:,} rows"
    if scored.grouping.reduce == "gap":
        ends = (
            f"{group.name} has {format_number(float(group.scored.value))}" for group in (scored.highest, scored.lowest)
        )
        return rows, f"by {column}: {', '.join(ends)}"
    size = len(scored.worst.members)
    return size, f"worst group: {column} = {scored.worst.name}, {size:,} rows"


def _require_possible(entry: MetricEntry, value: float) -> None:
    """Refuses a value that the built-in of this name cannot have. `key` frees its scale, but not its sign."""
    built_in = built_in_of(entry)
    if not built_in or entry.statistic == "sum" or (entry.key and entry.direction not in (None, built_in.direction)):
        return
    low, high = built_in.range
    low = -math.inf if entry.key and low < 0 else low
    low = min(low, 0) if entry.reduce == "gap" else low
    if value > high + _ROUNDING and not entry.key:
        raise EvidenceError(
            f"it is {value:g}, but {entry.name} is at most {format_number(high)}; "
            f"if that is a percentage, and the limits are too, say so with `key: {entry.finished_key}`"
        )
    if value < low - _ROUNDING:
        remedy = "; scikit-learn's `neg_` scorers negate it, so write the value itself" if math.isinf(high) else ""
        raise EvidenceError(f"it is {value:g}, but {entry.name} is at least {format_number(low)}{remedy}")


def _sample_rows(sources: Sources, baseline: Sources | None, key: str) -> tuple[Rows, Dataset, tuple[str, ...] | None]:
    """The samples' scores, where their other columns are, and their ids unless those are the data's."""
    scores = sources.scores()
    assert scores is not None
    numbers = _numbers(scores, key)
    samples = tuple(sorted(numbers))
    values = np.array([numbers[sample] for sample in samples])
    if dataset := _data_with_all_columns(sources):
        assert dataset.index is not None
        ids = pl.Series(KEY, samples)
        order = dataset.index.rows_in(Table.of(f"its {scores.format} log", ids.to_frame().lazy()), ids)
        return dataset.scored(Rows(predicted=values if order is None else values[order])), dataset, None
    dataset = _of_metadata(_described_by(scores, baseline, key), samples, sources.data.spec)
    if dataset.unknown_private and sources.contract.has_data_file:
        with suppress(EvidenceError):  # the data need not be a table
            dataset.find_private_in(sources.data.dataset().table)
    return dataset.scored(Rows(predicted=values)), dataset, samples


def _numbers(scores: ReportedValues | None, key: str) -> dict[str, float]:
    reported = scores.get(key) if scores else None
    return dict(reported.rows or {}) if reported else {}


def _data_with_all_columns(sources: Sources) -> Dataset | None:
    contract = sources.contract
    if not (contract.has_data_file and sources.data.spec.id and contract.slicing_columns):
        return None
    dataset = sources.data.dataset()
    return dataset if all(map(dataset.table.find, contract.slicing_columns)) else None


def _described_by(scores: ReportedValues, baseline: Sources | None, key: str) -> ReportedValues:
    """The baseline's log where it has the same samples, so that a change cannot move a sample to another slice."""
    try:
        theirs = baseline.scores() if baseline else None
        return theirs if theirs and _numbers(theirs, key).keys() == _numbers(scores, key).keys() else scores
    except EvidenceError:  # the baseline's own check reports it
        return scores


def _of_metadata(scores: ReportedValues, samples: tuple[str, ...], spec: Data) -> Dataset:
    columns = [series_of(name, [values.get(sample) for sample in samples]) for name, values in scores.columns.items()]
    table = Table.of(f"the {scores.format} log's samples", pl.LazyFrame([pl.Series(KEY, samples), *columns]))
    return Dataset(table, _spec_for_samples(spec, scores))


def _spec_for_samples(spec: Data, scores: ReportedValues) -> Data:
    return Data().model_copy(
        update={"weight": spec.weight, "cluster": spec.cluster or scores.cluster, "private": spec.private}
    )
