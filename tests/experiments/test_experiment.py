"""Thresholds, noise, pins and the statistics of an experiment."""

import platform
import random

import pytest

from pytest_evalcontract.contract.validation.schema import Objective, Thresholds
from pytest_evalcontract.verdict.experiment import Design

from support.experiments import OBJECTIVE, check, contract, echoed, prints, series, verdicts

RATIOS = {"minimum": "1.2x", "target": "1.5x", "stretch": "2x"}


@pytest.mark.parametrize(
    ("direction", "thresholds", "values", "tiers"),
    [
        ("lower", RATIOS, [101, 100, 80, 60], [None, "minimum", "target", "stretch"]),
        ("higher", RATIOS, [60, 143, 144, 240], [None, None, "minimum", "stretch"]),
        ("lower", {"minimum": "20%", "target": "50%"}, [97, 96, 60], [None, "minimum", "target"]),
        ("higher", {"minimum": "20%"}, [96, 143, 144], [None, None, "minimum"]),
        ("lower", {"minimum": "-5%"}, [127, 126, 119], [None, "minimum", "minimum"]),
        ("lower", {"minimum": 100, "target": 0}, [100.001, 100, 0], [None, "minimum", "target"]),
        ("higher", {"minimum": 130, "target": 150}, [129, 130, 151], [None, "minimum", "target"]),
    ],
)
def test_each_kind_of_threshold_in_each_direction(project, direction, thresholds, values, tiers):
    arms = {"old": prints(ms=120)} | {f"at-{value}": prints(ms=value) for value in values}
    objective = OBJECTIVE | {"direction": direction}
    echoed(project, {}, {}, candidates=arms, objective=objective, thresholds=thresholds, gate="any")
    run = project.evaluate()
    assert list(verdicts(run).values()) == ["confirmed" if tier else "refuted" for tier in tiers]
    assert [run.check(f"at-{value}", "objective:ms")["details"]["tier"] for value in values] == tiers
    assert (run.code, run.contract["winner"]) == (0, f"at-{values[-1]}")
    assert f"ms falls short of the minimum of {thresholds['minimum']}" in run.text


def test_without_thresholds_the_median_must_improve_by_five_percent(project):
    arms = {"old": prints(ms=100), "enough": prints(ms=95), "short": prints(ms=96)}
    echoed(project, {}, {}, candidates=arms)
    run = project.evaluate()
    assert (run.code, verdicts(run)) == (1, {"enough": "confirmed", "short": "refuted"})
    assert "is better, by 5% or more in the median" in run.text


def test_only_values_need_no_baseline(project):
    keys = {"objective": OBJECTIVE, "checks": [check("bench", "echo", '{"ms": 9}')]}
    contract(project, thresholds={"minimum": 10}, **keys)
    assert project.evaluate().code == 0
    contract(project, thresholds=RATIOS, **keys)
    run = project.evaluate()
    assert (run.code, verdicts(run)) == (1, {"working-tree": "inconclusive"})
    assert "add the key `baseline`" in run.text


def test_an_undecided_result_takes_every_look_in_random_order(project):
    series(project, [100], [70, 90], thresholds={"minimum": "20%"}, objective=OBJECTIVE | {"max_trials": 12})
    run = project.evaluate()
    assert (run.code, verdicts(run)) == (1, {"new": "inconclusive"})
    assert "may or may not reach the minimum of 20%" in run.text
    assert "raise `max_trials` above 12" in run.text
    order = (project.path / "order").read_text()[-24:]
    assert {order[at : at + 2] for at in range(0, 24, 2)} == {"on", "no"}


@pytest.mark.parametrize("max_trials", [6, 1000])
def test_a_noisy_baseline_leaves_the_candidate_unmeasured(project, max_trials):
    series(project, [100, 130], [10], thresholds=RATIOS, objective=OBJECTIVE | {"max_trials": max_trials})
    run = project.evaluate()
    assert (run.code, verdicts(run)) == (1, {"new": "inconclusive"})
    assert "the baseline is noisy" in run.text
    assert "--eval-allow-noisy" in run.text
    assert (project.path / "order").read_text().count("n") == 1


def test_allowed_noise_is_still_reported(project):
    series(project, [100, 130], [10], thresholds=RATIOS)
    run = project.evaluate("--eval-allow-noisy")
    assert (run.code, verdicts(run)) == (0, {"new": "confirmed"})
    assert "new: the baseline is noisy" in run.text


def test_the_objectives_tolerance_caps_variation(project):
    cap = {"ms": {"semantics": "relative", "tolerance": "5% run-to-run variance"}}
    series(project, [100], [10, 12], thresholds=RATIOS, metrics=cap)
    run = project.evaluate()
    assert (run.code, verdicts(run)) == (1, {"new": "inconclusive"})
    assert "the candidate has an interquartile range of 2" in run.text


def test_other_metrics_must_agree_with_the_baselines(project):
    wrong = {"far": [1, 2.1], "nan": [1, float("nan")], "null": None, "text": "1", "short": [1], "ragged": [1, [2]]}
    arms = {"old": prints(ms=9, l2=[1, 2]), "near": prints(ms=1, l2=[1, 2.001]), "absent": prints(ms=1)}
    arms |= {name: prints(ms=1, l2=value) for name, value in wrong.items()}
    echoed(project, {}, {}, candidates=arms, metrics={"l2": {"semantics": "absolute", "tolerance": "1e-2 vs baseline"}})
    run = project.evaluate()
    assert verdicts(run) == {"near": "confirmed"} | dict.fromkeys(["absent", *wrong], "refuted")
    for name in ("absent", *wrong):
        assert run.check(name, "metric:l2")["message"].startswith("l2 differs from the baseline's: ")


@pytest.mark.parametrize("value", [None, ["a"], [True], [[]], [], float("inf")], ids=str)
def test_equal_values_that_are_no_numbers_do_not_agree(project, value):
    metrics = {"l2": {"semantics": "absolute", "tolerance": 1}}
    echoed(project, prints(ms=9, l2=value), prints(ms=1, l2=value), metrics=metrics)
    run = project.evaluate()
    assert (run.code, verdicts(run)) == (1, {"new": "inconclusive"})
    assert "no usable baseline: `" in run.text


def test_a_candidate_that_prints_no_finite_objective_is_refuted(project):
    values = {"nan": float("nan"), "null": None, "flag": True, "text": "1", "list": [1], "huge": -(10**400)}
    arms = {name: prints(ms=value) for name, value in values.items()} | {"other": prints(s=1)}
    echoed(project, {}, {}, candidates={"old": prints(ms=9)} | arms)
    run = project.evaluate()
    assert verdicts(run) == dict.fromkeys(arms, "refuted")
    for name in arms:
        assert "must print a finite number as `ms`" in run.check(name, "objective:ms")["message"]


@pytest.mark.parametrize(
    ("old", "message"),
    [({"args": ["oops"]}, "no usable baseline: its output is no JSON"), (prints(ms=0), "no ratio can be taken of 1")],
)
def test_a_broken_baseline_refutes_nobody(project, old, message):
    echoed(project, old, prints(ms=1), thresholds=RATIOS)
    run = project.evaluate()
    assert (run.code, verdicts(run)) == (1, {"new": "inconclusive"})
    assert message in run.text


def test_a_time_budget_gives_its_duration_as_wall_ms(project):
    budget = check("bench", "true", kind="perf-budget", budget={"wallTimeMs": 60_000})
    contract(project, checks=[budget], objective=OBJECTIVE | {"metric": "wall_ms"}, thresholds={"minimum": 60_000})
    assert project.evaluate().code == 0


def test_pins_that_hold(project):
    pins = {"python": ".".join(platform.python_version_tuple()[:2]), "packages": {"pytest": ">=8"}}
    echoed(project, prints(ms=9), prints(ms=1), environment=pins)
    assert project.evaluate().code == 0


@pytest.mark.parametrize(
    ("pins", "message"),
    [
        ({"python": "2.7"}, f"python is pinned to 2.7, but is {platform.python_version()}"),
        ({"packages": {"not-installed": "1"}}, "not-installed is pinned to 1, but is absent"),
        ({"cpu": "Z80"}, "cpu is pinned to Z80, but is "),
    ],
)
def test_a_broken_pin_neither_confirms_nor_refutes(project, pins, message):
    checks = [check("bench", "echo"), check("fails", "false")]
    echoed(project, prints(ms=9), prints(ms=1), environment=pins, checks=checks)
    run = project.evaluate()
    assert (run.code, verdicts(run)) == (1, {"new": "inconclusive"})
    assert "`false " in run.check("new", "check:fails")["message"]
    assert any(message in deviation for deviation in run.contract["rules"]["deviations"])


def test_an_experiment_under_xdist_or_one_item_alone(project):
    echoed(project, prints(ms=9), prints(ms=1))
    run = project.run("-n2", process=True)
    assert (run.code, verdicts(run)) == (0, {"new": "confirmed"})
    run = project.run("-k", "new and objective")
    assert (run.code, run.report["status"]) == (1, "partial")
    assert run.check("new", "objective:ms")["outcome"] == "passed"


def confirmed_share(gain, noise, runs=2000):
    """Of experiments at the default looks with a minimum of 5%. `noise` is the standard deviation of a pair's gain."""
    design = Design(Objective(check="bench", metric="ms", direction="lower"), Thresholds(minimum="5%"))
    rng = random.Random(0)
    pairs = iter(lambda: (100 * (1 - rng.gauss(gain, noise)), 100.0), None)
    return sum(design.run(pairs).outcome == "passed" for _ in range(runs)) / runs


@pytest.mark.parametrize("noise", [0.01, 0.03, 0.08])
def test_a_gain_just_under_the_minimum_is_confirmed_in_at_most_five_percent_of_runs(noise):
    shares = {gain: confirmed_share(gain, noise) for gain in (0, 0.0499, 0.1)}
    print(f"noise {noise:.0%}:", ", ".join(f"gain {gain:.2%} confirmed {share:.1%}" for gain, share in shares.items()))
    assert shares[0] <= 0.001
    assert shares[0.0499] <= 0.05
    assert shares[0.1] >= 0.7
