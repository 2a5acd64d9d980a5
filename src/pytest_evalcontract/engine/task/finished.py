"""A metric's value among those that another tool has finished, and that tool's samples as rows."""

import math
from contextlib import suppress

import numpy as np
import polars as pl

from pytest_evalcontract.contract.task.schema import Data, MetricEntry
from pytest_evalcontract.host.errors import EvidenceError
from pytest_evalcontract.importers.reported import ReportedValues
from pytest_evalcontract.tables.dataset import Dataset
from pytest_evalcontract.tables.frames import series_of
from pytest_evalcontract.tables.rows import Rows
from pytest_evalcontract.tables.tables import KEY, Table
from pytest_evalcontract.tasks.registry import built_in_of
from pytest_evalcontract.verdict.numbers import format_number

from .sources import Sources

_ROUNDING = 1e-6


def require_possible(entry: MetricEntry, value: float) -> None:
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


def sample_rows(sources: Sources, baseline: Sources | None, key: str) -> tuple[Rows, Dataset, tuple[str, ...] | None]:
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
    if dataset.unknown_private and sources.files.contract.has_data_file:
        with suppress(EvidenceError):  # the data need not be a table
            dataset.find_private_in(sources.data.dataset().table)
    return dataset.scored(Rows(predicted=values)), dataset, samples


def _numbers(scores: ReportedValues | None, key: str) -> dict[str, float]:
    reported = scores.get(key) if scores else None
    return dict(reported.rows or {}) if reported else {}


def _data_with_all_columns(sources: Sources) -> Dataset | None:
    contract = sources.files.contract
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
