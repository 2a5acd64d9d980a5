"""The edges of the metrics of probabilities, rates and forecasts, and values from libraries that are not installed."""

from dataclasses import replace

import numpy as np
import pytest

from pytest_evalcontract.host.errors import EvidenceError
from pytest_evalcontract.tables.rows import LabelRows, TruthRows
from pytest_evalcontract.tasks.registry import built_ins

from support.references import ROWS, classes


def label_rows(truth, predicted, probabilities, positive=1):
    labels = tuple(map(str, range(probabilities.shape[1])))
    return LabelRows(
        truth=np.array(truth),
        predicted=np.array(predicted),
        probabilities=probabilities,
        labels=labels,
        classes=len(labels),
        positive=positive,
    )


def sampled(count):
    truth, columns = classes(count)(np.random.default_rng(5))
    return label_rows(truth, columns.pop("prediction"), np.column_stack(list(columns.values())))


def value(name, rows, **kwargs):
    return float(built_ins()[name].make(kwargs).value(rows))


def test_ece_equals_torchmetrics_1_9():
    assert value("ece", sampled(2)) == pytest.approx(0.09583333333333333)
    assert value("ece", sampled(4)) == pytest.approx(0.20000001788139343)
    shares = np.array([1, 0.95, 0, 0.5])  # on the edges of bins; a probability of 1 has a bin of its own
    rows = label_rows([0, 1, 1, 0], [1, 1, 0, 0], np.column_stack([1 - shares, shares]))
    assert value("ece", rows, bins=2) == pytest.approx(0.6125)


@pytest.mark.parametrize(
    ("weights", "expected"),
    [(None, (0.4666666666666667, 0.16666666666666666)), (np.arange(ROWS) % 4.0, (0.38888888889, 0.15384615385))],
)
def test_rates_equal_fairlearn_0_15(weights, expected):
    rows = replace(sampled(2), weights=weights)
    assert (value("selection_rate", rows), value("false_positive_rate", rows)) == pytest.approx(expected)


def test_a_rows_influence_on_average_precision_is_the_slope_in_its_weight():
    rows, step = sampled(4), 1e-6
    area = value("average_precision", rows)
    nudged = [value("average_precision", replace(rows, weights=1 + step * row)) for row in np.eye(ROWS)]
    influence = built_ins()["average_precision"].make({}).statistics(rows).influence()
    assert influence == pytest.approx(area + ROWS * (np.array(nudged) - area) / step, abs=1e-4)


def test_rows_are_ranked_by_their_logits_where_probabilities_have_rounded_to_1():
    rows = label_rows([0, 1], [1, 1], np.array([[0.0, 1], [0, 1]]))
    rows = replace(rows, log_odds=np.array([[-50.0, 50], [-60, 60]]))
    assert value("average_precision", rows) == value("recall_at_precision", rows, precision=1) == 1


@pytest.mark.parametrize(
    ("name", "rows", "kwargs", "message"),
    [
        ("average_precision", replace(sampled(2), positive=None), {}, "set `data.positive`"),
        ("average_precision", replace(sampled(2), truth=np.zeros(ROWS, int)), {}, "no row is of the positive class"),
        ("false_positive_rate", replace(sampled(2), truth=np.ones(ROWS, int)), {}, "every row is of the positive"),
        ("top_k_accuracy", sampled(4), {"k": 4}, "every row is right; lower `k`"),
        ("recall_at_precision", sampled(2), {"precision": 90}, "must be less than or equal to 1"),
        ("mape", TruthRows(truth=np.array([1.0, 0]), predicted=np.ones(2)), {}, "0 in row 2 of the data; use `wape`"),
        ("wape", TruthRows(truth=np.zeros(2), predicted=np.ones(2)), {}, "the truth is 0 in all rows"),
    ],
)
def test_a_value_that_would_mislead_is_refused(name, rows, kwargs, message):
    with pytest.raises(EvidenceError, match=message):
        value(name, rows, **kwargs)


def test_a_confidence_of_one_is_in_the_last_bin(project):
    project.csv("truth.csv", label=[1] * 9 + [0] * 3)
    project.csv("pr.csv", proba_1=[0.94] * 8 + [1.0, 1.0, 0.02, 0.02])
    contract = "metric: {id: ece}\ndata: {path: truth.csv, label: label}\ncandidates: {pr: {predictions: pr.csv}}"
    project.write("task.yaml", contract)
    assert project.evaluate().value("pr", "ece") == pytest.approx((0.52 + 0.04) / 12)
