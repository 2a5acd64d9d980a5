"""A verdict never contradicts its own numbers."""

import math
import random

import numpy as np
import pytest

from support.arms import compare, rule_of, write_contract

SURE = {"tolerance": {"absolute": 0.05}, "confidence": 0.95}


def own(project, body, direction="lower"):
    project.write("own.py", f"import numpy as np\ndef m(y_true, y_pred):\n    {body}\n")
    return {"id": "m", "direction": direction, "function": "own.py:m"}


@pytest.mark.parametrize("rule", [{}, {"on_inconclusive": "warn"}, {"each": "half"}])
@pytest.mark.parametrize("body", ["np.abs(np.diff(y_true)).mean()", "np.abs(y_true[7:] - y_true[:-7]).mean()"])
def test_a_function_that_depends_on_row_order_is_never_green(project, rule, body):
    truth = [50 * math.sin(day / 40) for day in range(200)]
    main, pr = ([value + error * (-1) ** day for day, value in enumerate(truth)] for error in (0.5, 1))
    metric = own(project, f"return np.abs(y_true - y_pred).mean() / {body}")
    run = compare(project, truth, main, pr, SURE | {"op": "<="} | rule, metric, columns={"half": [0, 1] * 100})
    assert run.code == 1
    assert "its function depends on the order of the rows" in run.text


def test_a_function_that_only_breaks_ties_by_order_gets_an_interval(project):
    rng = random.Random(0)
    truth, predicted = ([rng.randrange(2) for _ in range(300)] for _ in range(2))
    metric = own(project, "return y_true[np.argsort(-y_pred, kind='stable')[:50]].mean()", "higher")
    assert compare(project, truth, predicted, predicted, SURE, metric).code == 0


@pytest.mark.parametrize(("shift", "outcome"), [(0, "inconclusive"), (1, "failed")])
def test_a_function_that_raises_on_resampled_rows_shows_its_error(project, shift, outcome):
    metric = own(
        project, "assert len(set(y_true)) == len(y_true), 'repeated day'\n    return abs(y_true - y_pred).mean()"
    )
    truth = [day + 0.5 for day in range(30)]
    run = compare(
        project, truth, truth, [day + shift for day in truth], SURE | {"op": "<=", "on_inconclusive": "warn"}, metric
    )
    assert (rule_of(run)["outcome"], run.code) == (outcome, shift)
    assert "the metric fails: AssertionError: repeated day (own.py:3)" in run.text


def test_a_function_that_resampling_biases_still_holds_its_estimate(project):
    truth = [day + 0.5 for day in range(200)]
    metric = own(project, "return len(set(y_pred))", "higher")
    run = compare(
        project, truth, truth, truth[:150] + [0.5] * 50, {"tolerance": {"absolute": 45}, "confidence": 0.95}, metric
    )
    assert run.code == 1
    assert rule_of(run)["comparison"]["low"] == -50


def test_a_group_that_falls_behind_the_worst_is_named(project):
    truth, main, pr = "ababaababa", "baabaababa", "baabababab"[:5] + "baaba"
    metric, sites = {"id": "worst", "of": "accuracy", "by": "site"}, {"site": ["north"] * 5 + ["south"] * 5}
    run = compare(project, truth, main, pr, metric=metric, columns=sites)
    assert run.code == 0
    assert "site = south went from 1 to 0.6; to hold every group to the rule, put `each: site`" in run.text
    assert "put `each: site`" not in compare(project, truth, main, main, metric=metric, columns=sites).text


@pytest.mark.parametrize(
    ("metric", "value", "message"),
    [
        ({"id": "rmse"}, -40, "it is -40, but rmse is at least 0; scikit-learn's `neg_` scorers negate it"),
        ({"id": "log_loss", "key": "value"}, -0.3, "but log_loss is at least 0"),
        ({"id": "value", "of": "mae"}, -1, "but mae is at least 0"),
        ({"id": "roc_auc"}, 91, "but roc_auc is at most 1; if that is a percentage"),
        ({"id": "r2"}, 1.2, "but r2 is at most 1"),
        ({"id": "mcc"}, -1.5, "but mcc is at least -1"),
        ({"id": "worst_class_error"}, -1, "but worst_class_error is at least 0"),
        ({"id": "accuracy", "key": "value"}, 930, None),  # `key` frees the scale
        ({"id": "accuracy", "key": "value"}, 93, None),
        ({"id": "r2"}, -40, None),
        ({"id": "exact_match"}, 12.5, "but exact_match is at most 1; if that is a percentage"),
        ({"id": "wer"}, -1, "but wer is at least 0"),
        ({"id": "exact_match", "direction": "higher"}, 12.5, "but exact_match is at most 1"),
        ({"id": "exact_match", "key": "exact_match"}, 12.5, None),
    ],
)
def test_a_finished_value_must_be_possible(project, metric, value, message):
    project.write("pr.json", f'{{"{metric.get("key", metric["id"])}": {value}}}')
    write_contract(project, metric=metric, candidates={"pr": {"metrics": "pr.json"}})
    run = project.run()
    assert run.value("pr", metric["id"]) == (None if message else value)
    assert (message or "passed") in run.text


def test_a_negated_error_under_a_built_ins_id_is_in_doubt_until_its_direction_is_assumed(project):
    project.write("pr.json", '{"value": -40}')
    keys = {
        "metric": {"id": "rmse", "key": "value", "direction": "higher"},
        "candidates": {"pr": {"metrics": "pr.json"}},
    }
    write_contract(project, **keys)
    run = project.run()
    assert (run.code, run.statuses["pr"], run.value("pr", "rmse")) == (1, "inconclusive", -40)
    assert "for `rmse`, lower is better, but `direction` says higher" in run.text
    write_contract(project, **keys, assume={"direction_is_meant:rmse": "The scorer negates it."})
    assert project.run().code == 0


def test_a_percentage_against_a_share_is_in_doubt(project):
    for name, value in (("main", 0.9), ("pr", 55)):
        project.write(f"{name}.json", f'{{"acc": {value}}}')
    files = {name: {"metrics": f"{name}.json"} for name in ("main", "pr")}
    run = compare(project, [0, 1], [0, 1], [0, 1], metric={"id": "accuracy", "key": "acc"}, candidates=files)
    assert run.statuses["pr"] == "inconclusive"
    assert "one `accuracy` is 55 and the other 0.9, as if only one were a percentage" in run.text
    run = compare(project, [0, 1], [0, 1], [0, 1], SURE, metric={"id": "accuracy", "key": "acc"}, candidates=files)
    assert "it has only a finished value (json: acc); have the metric computed from predictions" in run.text
    run = compare(
        project, [0, 1], [0, 1], [0, 1], {"threshold": 0.8}, {"id": "accuracy", "key": "acc"}, candidates=files
    )
    assert run.statuses["pr"] == "inconclusive"
    assert "the threshold is a share, but the value, 55, is a percentage" in run.text


def test_a_function_of_the_last_rows_gets_no_interval(project):
    truth, noise = np.random.default_rng(0).normal(size=(2, 100))
    metric = own(project, "return abs(y_true - y_pred)[-10:].mean()")
    run = compare(project, truth, truth + noise, truth + noise, SURE | {"op": "<="}, metric)
    assert "its function depends on the order of the rows" in run.text


@pytest.mark.parametrize(
    ("name", "hint"),
    [("precision_by_site", ", and a `function` unless"), ("precission", "; did you mean `precision`?")],
)
def test_an_unknown_metric_is_taken_for_a_typing_error_only_if_it_is_near(project, name, hint):
    write_contract(project, metric={"id": name})
    assert f"`{name}` is no built-in metric, so it needs `direction`{hint}" in project.run().text


FUNCTIONS = """
import numpy as np
def share(y_true, y_pred, sample_weight=None): return np.average(y_true == y_pred, weights=sample_weight)
def distinct(y_true, y_pred, sample_weight=None): return len(set(zip(y_true, y_pred)))
def hits(y_true, y_pred): return y_true == y_pred
"""
METRICS = [
    *({"of": name} for name in ("accuracy", "balanced_accuracy", "macro_f1", "mcc", "roc_auc", "log_loss", "brier")),
    *({"of": "accuracy", "by": "site", "reduce": how} for how in ("worst", "mean", "gap")),
    {"of": "worst_class_error", "where": {"site": "a"}},
    {"direction": "higher", "function": "own.py:share"},
    {"direction": "higher", "function": "own.py:distinct"},
    {"direction": "higher", "function": "own.py:hits", "per_row": True},
    {"direction": "lower", "key": "cost"},
    {"direction": "lower", "key": "cost", "statistic": "sum"},
]


def random_project(project, seed, order):
    """The same rules and rows for a seed. `order` shuffles the rows of every file, and the candidates."""
    rng, pick = np.random.default_rng(seed), random.Random(seed)
    size = 120
    truth = rng.integers(2, size=size)

    def write(name, **columns):
        rows = order.permutation(size)
        project.csv(name, id=rows, **{key: column[rows] for key, column in columns.items()})

    write(
        "truth.csv", label=truth, site=rng.choice(list("ab"), size), w=rng.random(size), c=rng.integers(15, size=size)
    )
    seeds = {"seeds": [0, 1, 2]} if seed % 3 == 0 else {}
    for name in ("main", "pr", "other"):
        skill = rng.uniform(0.5, 2)
        for run in range(3):
            chance = 1 / (1 + np.exp(-(skill * (2 * truth - 1) + rng.normal(size=size))))
            write(f"{name}{run}.csv", proba_1=chance, prediction=(chance > 0.5) * 1, cost=rng.exponential(size=size))
    metrics = [{"id": f"m{number}"} | metric for number, metric in enumerate(pick.sample(METRICS, 5))]
    constraints = [
        {"component": metric["id"], "op": op, "threshold": "baseline", "confidence": 0.8}
        | {
            "tolerance": {pick.choice(["absolute", "relative"]): pick.choice([0, 0.05, 0.3])},
            "factor": pick.choice([1, 0.9]),
        }
        | ({"each": "site"} if "by" not in metric and pick.random() < 0.3 else {})
        for metric in metrics
        for op in [pick.choice([">=", ">", "<=", "<"])]
    ]
    project.write("own.py", FUNCTIONS)
    run = "{seed}" if seeds else "0"
    write_contract(
        project,
        metric=metrics[0],
        secondary_metrics=metrics[1:],
        data={"path": "truth.csv", "id": "id", "label": "label"}
        | pick.choice([{}, {}, {"weight": "w"}, {"cluster": "c"}]),
        evaluation={"constraints": constraints},
        candidates={
            str(name): {"predictions": f"{name}{run}.csv"} for name in order.permutation(["main", "pr", "other"])
        },
        baseline="main",
        **seeds,
    )
    return project.run()


@pytest.mark.parametrize("seed", range(12))
def test_no_rule_passes_against_its_estimate_and_no_value_depends_on_any_order(project, seed):
    run, shuffled = (random_project(project, seed, np.random.default_rng(order)) for order in (1, 2))
    for candidate in run.contract["candidates"]:
        for component, found in candidate["values"].items():
            assert found["value"] == pytest.approx(shuffled.value(candidate["name"], component), rel=1e-12), run.text
        for check in (check for check in candidate["checks"] if check["stage"] == "constraint"):
            figures = check["comparison"]
            assert figures["low"] - 1e-12 <= figures["difference"] <= figures["high"] + 1e-12, check["message"]
            assert check["outcome"] != "passed" or figures["margin"] >= 0
            assert check["outcome"] != "failed" or figures["margin"] <= 0
