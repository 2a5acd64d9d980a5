"""Built-in metrics, slices, the user's functions, and files of finished values."""

import json
import warnings

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from pytest_evalcontract.host.errors import EvidenceError
from pytest_evalcontract.tables.rows import LabelRows, TruthRows
from pytest_evalcontract.tasks.registry import built_ins


def task(project, *metrics, truth, predicted, rest="", data="", **columns):
    project.csv("truth.csv", label=truth, **columns)
    project.csv("p.csv", **(predicted if isinstance(predicted, dict) else {"prediction": predicted}))
    project.write(
        "task.yaml",
        f"metric: {{{metrics[0]}}}\nsecondary_metrics: [{', '.join(f'{{{metric}}}' for metric in metrics[1:])}]\n"
        f"data: {{path: truth.csv, label: label, {data}}}\ncandidates: {{a: {{predictions: p.csv}}}}\n{rest}",
    )
    return project.run()


def finished(project, files, rest, metric="{id: loss, direction: lower}"):
    for name, text in files.items():
        project.write(f"{name}.json", text)
    candidates = json.dumps({name: {"metrics": f"{name}.json"} for name in files})
    project.write("task.yaml", f"metric: {metric}\ncandidates: {candidates}\n{rest}")
    return project.run()


def limit(component, op, threshold):
    return f'evaluation: {{constraints: [{{component: {component}, op: "{op}", threshold: {threshold}}}]}}'


@pytest.mark.parametrize(("op", "direction"), [(">=", "higher"), ("<=", "lower")])
def test_a_value_that_is_no_finite_number_fails_a_floor_and_a_ceiling(project, op, direction):
    values = {"nan": "NaN", "inf": "Infinity", "minus": "-Infinity", "null": "null", "text": '"0.5"', "flag": "true"}
    files = {name: f'{{"loss": {value}}}' for name, value in values.items()} | {"absent": '{"los": 0.5}'}
    metric = f"{{id: loss, direction: {direction}}}"
    run = finished(project, files | {"good": '{"loss": 0.5}'}, limit("loss", op, 0.5), metric)
    assert run.code == 1
    assert run.ranks == dict.fromkeys(files) | {"good": 1}
    assert {run.statuses[name] for name in files} == {"unscoreable"}
    assert all(run.value(name, "loss") is None for name in files)
    assert "loss has no value: NaN" in run.text
    assert "`loss` is absent; there is los" in run.text


def test_a_ceiling_of_zero_is_a_limit(project):
    run = finished(project, {"some": '{"loss": 0.01}', "zero": '{"loss": 0}'}, limit("loss", "<=", 0))
    assert (run.code, run.statuses) == (1, {"some": "rejected", "zero": "eligible"})
    assert "loss <= 0 does not hold" in run.text


def test_key_names_a_finished_value(project):
    files = {"flat": '{"eval/loss": 2, "loss": 9}', "siderius": '{"metrics": {"eval/loss": 1}, "tolerance": {}}'}
    run = finished(project, files, "", "{id: loss, key: eval/loss, direction: lower}")
    assert (run.value("flat", "loss"), run.contract["winner"]) == (2, "siderius")


def test_a_ratio_of_counts_is_exact_and_a_near_miss_shows_its_digits(project):
    truth, predicted = [0] * 20 + [1] * 20, [0] * 17 + [1] * 22 + [0]
    rule = limit("balanced_accuracy", ">=", 0.9)
    run = task(project, "id: balanced_accuracy", truth=truth, predicted=predicted, rest=rule)
    assert (run.code, run.value("a", "balanced_accuracy")) == (0, 0.9)
    run = finished(project, {"a": '{"balanced_accuracy": 0.89996}'}, rule, "{id: balanced_accuracy}")
    assert run.code == 1
    run.result.stdout.re_match_lines([r".*value +0\.89996", r".*short by +0\.00004"])


def test_slices(project):
    run = task(
        project,
        "id: north, of: accuracy, where: {site: n}",
        "id: both, of: accuracy, where: {site: s, year: 2020}",
        "id: worst, of: accuracy, by: site",
        "id: worst_error, of: worst_class_error, by: site, where: {year: 2020}",
        "id: nowhere, of: accuracy, where: {site: e}",
        "id: disjoint, of: accuracy, where: {site: n, year: 2021}",
        "id: misspelt, of: accuracy, by: sight",
        "id: undefined, of: recall, by: year",
        truth=[1, 0, 1, 0, 1, 0],
        predicted=[1, 0, 1, 1, 0, 0],
        site="nnssss",
        year=[2020, 2020, "2020.0", 2020, 2020, 2021],
    )
    values = {name: (found["value"], found["support"]) for name, found in run.candidate("a")["values"].items()}
    assert [values[name] for name in ("north", "both", "worst", "worst_error")] == [
        (1, 2),
        (1 / 3, 3),
        (0.5, 4),
        (1, 3),
    ]
    for name, message in {
        "worst": "worst group: site = s, 4 rows",
        "nowhere": "no row of truth.csv has site = e; the column holds [see the log",
        "disjoint": "no row of truth.csv meets all of `where`",
        "misspelt": "there is no column `sight`; did you mean `site`?",
        "undefined": "in the group `2021`, it is undefined",
    }.items():
        assert message in run.check("a", f"metric:{name}")["message"]
    assert "no row of truth.csv has site = e; the column holds n, s" in run.text


@pytest.mark.parametrize(
    ("metric", "truth", "predicted", "message"),
    [
        ("precision", [0, 1], [0, 0], "it is undefined: no row is of the positive class, or none is predicted"),
        ("f1", "ab", "ab", "set `data.positive` to one of a, b"),
        ("roc_auc", [0, 1], [0, 1], "it needs probabilities, and the predictions have none"),
        ("roc_auc", [1, 1], {"proba_0": [0.1, 0.2], "proba_1": [0.9, 0.8]}, "all rows are of one class"),
        ("r2", [2, 2], [2, 2], "the truth is the same in all rows"),
        ("mse", [0, 1], [0, 1e200], "it is inf"),
    ],
)
def test_an_undefined_metric_is_never_a_number(project, metric, truth, predicted, message):
    run = task(project, f"id: {metric}", truth=truth, predicted=predicted)
    assert (run.code, run.statuses, run.value("a", metric)) == (1, {"a": "unscoreable"}, None)
    assert message in run.text


def test_the_choice_of_a_positive_class_names_no_answer(project):
    run = task(project, "id: f1", truth=["ham", "spam"], predicted=["ham", "secret"])
    assert run.check("a", "metric:f1")["message"].endswith("set `data.positive` to one of ham, spam")


def test_functions(project):
    project.write(
        "own.py",
        """
        def vandal(y_true, y_pred, weight):
            y_pred[:] = y_true
            return weight * y_true.sum()
        def many(y_true, y_pred): return y_true
        def nothing(y_true, y_pred): pass
        def nan(y_true, y_pred): return float("nan")
        def broken(y_true, y_pred): return 1 / 0
        """,
    )
    faults = {
        "many": "which is not one number",
        "nothing": "its function gave None",
        "nan": "it is nan",
        "broken": "ZeroDivisionError: division by zero (own.py:7)",
    }
    run = task(
        project,
        'id: vandal, direction: higher, function: "own.py:vandal", kwargs: {weight: 1e-1}',
        "id: accuracy",
        *(f'id: {name}, direction: higher, function: "own.py:{name}"' for name in faults),
        truth=[0, 1, 1, 0],
        predicted=[0, 1, 0, 1],
    )
    assert (run.code, run.value("a", "vandal"), run.value("a", "accuracy")) == (0, 0.2, 0.5)
    for name, message in faults.items():
        assert run.value("a", name) is None
        assert message in run.text
    assert (
        "ZeroDivisionError: [see the log, or changes/index.html] (own.py:7)"
        in run.check("a", "metric:broken")["message"]
    )


def test_a_function_gets_probabilities_in_the_order_that_scikit_learn_assumes(project):
    pytest.importorskip("sklearn")
    run = task(
        project,
        'id: theirs, direction: lower, function: "sklearn.metrics:log_loss", input: probabilities',
        truth=["spam", "ham"],
        predicted={"proba_spam": [0.9, 0.2]},
        data="classes: [spam, ham]",
    )
    assert run.value("a", "theirs") == pytest.approx(-np.log([0.9, 0.8]).mean())


@pytest.fixture(scope="module")
def sk():
    with pytest.importorskip("sklearn").config_context(skip_parameter_validation=True, assume_finite=True):
        yield pytest.importorskip("sklearn.metrics")


def agree(rows, references):
    for name, reference in references.items():
        with warnings.catch_warnings(action="ignore"):
            expected = reference()
        if np.isnan(expected):
            with pytest.raises(EvidenceError, match="undefined"):
                built_ins()[name].make({}).value(rows)
        else:
            assert float(built_ins()[name].make({}).value(rows)) == pytest.approx(expected, rel=1e-9, abs=1e-9), name


@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 4)), min_size=1, max_size=30), st.sampled_from([5, 1200]))
def test_label_metrics_agree_with_scikit_learn(sk, pairs, classes):
    both = np.array(pairs).T
    one = {"labels": [1], "average": "macro", "zero_division": np.nan}
    agree(
        LabelRows(
            truth=both[0],
            predicted=both[1],
            labels=tuple(map(str, range(classes if len(pairs) < 3 else 5))),
            classes=4,
            positive=1,
        ),
        {
            "accuracy": lambda: sk.accuracy_score(*both),
            "balanced_accuracy": lambda: sk.balanced_accuracy_score(*both),
            "macro_f1": lambda: sk.f1_score(*both, average="macro"),
            "mcc": lambda: sk.matthews_corrcoef(*both),
            "worst_class_error": lambda: 1 - sk.recall_score(*both, labels=np.unique(both[0]), average=None).min(),
            "precision": lambda: sk.precision_score(*both, **one),
            "recall": lambda: sk.recall_score(*both, **one),
            "f1": lambda: sk.f1_score(*both, **one),
        },
    )


@given(st.integers(2, 4), st.integers(0, 30), st.integers(0, 2**32))
def test_probability_metrics_agree_with_scikit_learn(sk, classes, more, seed):
    random = np.random.default_rng(seed)
    truth = np.r_[np.arange(classes), random.integers(classes, size=more)]
    shares = random.multinomial(6, np.ones(classes) / classes, len(truth)) / 6  # with ties, zeros and ones
    agree(
        LabelRows(
            truth=truth,
            predicted=shares.argmax(axis=1),
            labels=tuple("abcd"[:classes]),
            classes=classes,
            probabilities=shares,
        ),
        {
            "log_loss": lambda: sk.log_loss(truth, shares),
            "roc_auc": lambda: sk.roc_auc_score(truth, shares[:, 1] if classes == 2 else shares, multi_class="ovr"),
        },
    )


@given(st.lists(st.tuples(st.floats(-1e6, 1e6), st.floats(-1e6, 1e6)), min_size=2, max_size=30))
def test_regression_metrics_agree_with_scikit_learn(sk, pairs):
    both = np.array(pairs).T
    assume(np.ptp(both[0]) > 1e-3)
    agree(
        TruthRows(truth=both[0], predicted=both[1]),
        {
            "mae": lambda: sk.mean_absolute_error(*both),
            "mse": lambda: sk.mean_squared_error(*both),
            "rmse": lambda: sk.root_mean_squared_error(*both),
            "r2": lambda: sk.r2_score(*both),
        },
    )
