"""`confidence` on a fixed threshold, and on the ranking."""

import json

import numpy as np
import pytest
from scipy.stats import binom

from support.trials import behind_rate, threshold_pass_rate

FLOOR = {"component": "m", "op": ">=", "threshold": 0.9, "confidence": 0.95}
SURE = {"kind": "primary", "confidence": 0.95}


def evaluated(project, rows, wrong, *, metric=None, data=None, evaluation, **keys):
    """`wrong`: the rows that each candidate gets wrong."""
    ids = np.arange(rows)
    project.csv("truth.csv", id=ids, label=ids % 2, site=ids % 5)
    for name, own in wrong.items():
        project.csv(f"{name}.csv", id=ids, prediction=(ids + np.isin(ids, own)) % 2, cost=ids + 1)
    contract = {
        "metric": {"id": "m"} | (metric or {"of": "accuracy"}),
        "data": {"path": "truth.csv", "id": "id", "label": "label"} | (data or {}),
        "candidates": {name: {"predictions": f"{name}.csv"} for name in wrong},
        "evaluation": evaluation,
    }
    project.write("task.yaml", json.dumps(contract | keys))
    return project.evaluate()


def outcomes(run):
    return {result["name"]: result["checks"][-1]["outcome"] for result in run.contract["candidates"]}


def behind(run):
    return {result["name"]: result.get("behind") for result in run.contract["candidates"]}


def test_a_floor_passes_only_where_the_exact_binomial_test_would(project):
    wrong = {f"w{count}": range(count) for count in (10, 11, 12, 13, 19, 21, 35)}
    run = evaluated(project, 200, wrong, evaluation={"constraints": [FLOOR]})
    assert binom.cdf(12, 200, 0.1) < 0.05 < binom.cdf(13, 200, 0.1)
    assert list(outcomes(run).values()) == ["passed"] * 3 + ["inconclusive"] * 3 + ["failed"]
    message = run.check("w13", "m>=0.9")["message"]
    assert "method     jackknife over 200 rows, with one adverse row" in message
    assert "rows like these would, if the estimate stays where it is" in message


@pytest.mark.parametrize(("rows", "is_behind"), [(4, False), (12, True)])
def test_a_handful_of_rows_puts_no_one_behind(project, rows, is_behind):
    run = evaluated(project, rows, {"best": [], "worst": range(rows)}, evaluation={"selection": SURE})
    assert behind(run)["worst"] is is_behind


def test_a_few_rows_that_are_all_right_prove_little(project):
    section = {"constraints": [FLOOR | {"on_inconclusive": "warn"}]}
    run = evaluated(project, 20, {"pr": []}, evaluation=section)
    assert (run.code, outcomes(run)) == (0, {"pr": "inconclusive"})
    assert outcomes(evaluated(project, 40, {"pr": []}, evaluation=section)) == {"pr": "passed"}


def test_clusters_slices_and_groups_widen_it(project):
    wrong, section = {"pr": range(0, 50, 5)}, {"constraints": [FLOOR | {"threshold": 0.88}]}  # all in site 0
    assert outcomes(evaluated(project, 500, wrong, evaluation=section)) == {"pr": "passed"}
    run = evaluated(project, 500, wrong, data={"cluster": "site"}, evaluation=section)
    assert "10 clusters at least are needed, and there are 5" in run.text
    run = evaluated(project, 500, wrong, metric={"of": "accuracy", "by": "site"}, evaluation=section)
    of_groups = run.check("pr", "m>=0.88")["comparison"]
    run = evaluated(project, 500, wrong, evaluation={"constraints": [FLOOR | {"threshold": 0.88, "each": "site"}]})
    assert outcomes(run) == {"pr": "inconclusive"}
    assert run.check("pr", "m>=0.88[each=site]")["comparison"]["low"] == pytest.approx(of_groups["low"])


def test_a_quantile_is_bounded_by_order_statistics(project):
    metric = {"key": "cost", "direction": "lower", "statistic": "p95"}
    section = {"constraints": [FLOOR | {"op": "<=", "threshold": 200}]}
    comparison = evaluated(project, 200, {"pr": []}, metric=metric, evaluation=section).check("pr", "m<=200")[
        "comparison"
    ]
    assert (200 + comparison["low"], 200 + comparison["high"]) == pytest.approx((185, 196))
    assert binom.cdf(184, 200, 0.95) <= 0.05 < binom.cdf(185, 200, 0.95)
    assert binom.sf(195, 200, 0.95) <= 0.05 < binom.sf(194, 200, 0.95)
    assert (
        "40 rows are too few to bound this quantile"
        in evaluated(project, 40, {"pr": []}, metric=metric, evaluation=section).text
    )


def test_a_measurement_takes_no_confidence_on_a_threshold(project):
    size = {"kind": "measurement", "id": "size", "measurement": "model_bytes", "direction": "lower"}
    section = {"components": [size], "constraints": [FLOOR | {"component": "size", "op": "<="}]}
    assert "`size` is a measurement, which meets a fixed" in evaluated(project, 9, {"pr": []}, evaluation=section).text


def test_a_model_at_the_threshold_seldom_passes():
    assert threshold_pass_rate("mae <= 1, lognormal errors", 200, 40) <= 0.075


FIELD = {"a": range(100), "near": range(30, 140), "far": range(30, 170), "twin": range(100), "out": range(900)}


def test_only_those_that_are_shown_to_be_worse_are_behind(project):
    section = {"selection": SURE, "constraints": [{"component": "m", "op": ">=", "threshold": 0.5}]}
    run = evaluated(project, 1000, FIELD, evaluation=section, gate="any")
    assert behind(run) == {"a": False, "near": False, "far": True, "twin": False, "out": None}
    assert "task.yaml: passed, winner: a, which cannot be told from twin, near" in run.text
    run = evaluated(project, 1000, {"a": FIELD["a"], "far": FIELD["far"]}, evaluation={"selection": SURE})
    assert "winner: a, ahead of every other ranked candidate" in run.text


def test_the_comparison_is_paired_and_corrected_for_the_size_of_the_field(project):
    pair = {"a": range(400), "b": range(20, 435)}  # 35 lost and 20 gained, which alone would be far within the noise
    metric = {"of": "mae"}  # lower is better
    assert behind(evaluated(project, 1000, pair, metric=metric, evaluation={"selection": SURE}))["b"]
    field = pair | {f"c{number}": range(900) for number in range(8)}
    assert not behind(evaluated(project, 1000, field, metric=metric, evaluation={"selection": SURE}))["b"]


def test_without_the_key_nobody_is_marked(project):
    run = evaluated(project, 1000, {"a": [], "b": range(500)}, evaluation={"selection": {"kind": "primary"}})
    assert behind(run) == {"a": None, "b": None}
    assert "against the winner" not in run.text


def test_too_few_clusters_tell_nobody_apart(project):
    run = evaluated(project, 1000, {"a": [], "b": range(500)}, data={"cluster": "site"}, evaluation={"selection": SURE})
    assert (run.code, behind(run)) == (0, {"a": False, "b": False})
    assert "cannot be told from any other candidate: in the data, 10 clusters at least are needed" in run.text


def test_the_worst_group_ranks_with_bounds_of_its_own(project):
    wrong, metric = {"a": range(100), "near": range(120), "far": range(500)}, {"of": "accuracy", "by": "site"}
    run = evaluated(project, 1000, wrong, metric=metric, evaluation={"selection": SURE})
    assert behind(run) == {"a": False, "near": False, "far": True}


@pytest.mark.parametrize(("cost", "upper", "is_behind"), [(1, 1, False), (9, 1, True), (1.1, 0.5, True)])
def test_a_term_without_rows_is_exact_and_a_clipped_one_has_no_noise(project, cost, upper, is_behind):
    project.write("a.json", '{"cost": 1}')
    project.write("near.json", json.dumps({"cost": cost}))
    bounds = {"m": upper, "cost": 10}
    terms = [
        {"component": name, "weight": 1, "lower": 0, "upper": bounds[name], "out_of_range": "clip"} for name in bounds
    ]
    formula = {"kind": "formula", "formula": {"family": "weighted_sum", "params": {"terms": terms}}}
    run = evaluated(
        project,
        1000,
        {name: FIELD[name] for name in ("a", "near")},
        secondary_metrics=[{"id": "cost", "direction": "lower"}],
        candidates={name: {"predictions": f"{name}.csv", "metrics": f"{name}.json"} for name in ("a", "near")},
        evaluation={"selection": SURE | formula},
    )
    assert behind(run) == {"a": False, "near": is_behind}


def test_the_best_is_seldom_marked_and_a_worse_one_mostly():
    assert behind_rate(3, 1000, 0, 8) <= 1 / 8
    assert behind_rate(3, 1000, 0.04, 4) >= 3 / 4
