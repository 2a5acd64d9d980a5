"""`threshold: baseline`: exact comparisons, intervals over rows, and paired timings."""

import json
import re

import numpy as np
import pytest

from support import timed_project
from support.timed_project import CLOCK

RULE = 'component: m, op: ">=", threshold: baseline'
SURE = RULE + ", tolerance: {absolute: 0.01}, confidence: 0.95"


def contract(project, rule, metric="of: accuracy", source="predictions", suffix="csv"):
    data = "data: {path: data.csv, label: label}" if source == "predictions" else ""
    project.write(
        "task.yaml",
        f"""
        metric: {{id: m, {metric}}}
        {data}
        evaluation: {{constraints: [{{{rule}}}]}}
        candidates: {{main: {{{source}: main.{suffix}}}, pr: {{{source}: pr.{suffix}}}}}
        baseline: main
        """,
    )


def rows(project, count, lost, gained):
    truth = np.arange(count) % 2
    main, pr = truth.copy(), truth.copy()
    pr[:lost] ^= 1
    main[lost : lost + gained] ^= 1
    project.csv("data.csv", label=truth, group=np.arange(count) // 2 % 2)
    project.csv("main.csv", prediction=main)
    project.csv("pr.csv", prediction=pr)


def rule_of(run):
    return run.candidate("pr")["checks"][-1]


@pytest.mark.parametrize(
    ("lost", "gained", "outcome", "low", "high"),
    [(3, 2, "passed", -0.0062, 0.0040), (30, 0, "failed", -0.0405, -0.0205), (40, 32, "inconclusive", -0.0231, 0.0070)],
)
def test_a_thousand_paired_rows(project, lost, gained, outcome, low, high):
    contract(project, SURE)
    rows(project, 1000, lost, gained)
    run = project.run()
    check = rule_of(run)
    assert (check["outcome"], run.code) == (outcome, int(outcome != "passed"))
    assert (check["comparison"]["low"], check["comparison"]["high"]) == pytest.approx((low, high), abs=3e-4)
    assert re.search(r"1,000 rows|n = 1,000", run.text)
    assert re.search(r"interval -0\.0\d+ to [-+]0\.0\d+", run.text)
    assert rule_of(project.run()) == check


def test_twenty_identical_rows_decide_nothing(project):
    contract(project, SURE)
    rows(project, 20, 0, 0)
    run = project.run()
    assert (run.code, run.statuses["pr"]) == (1, "inconclusive")
    assert re.search("about 29[89] rows like these would", run.text)  # 298.07, to within the bootstrap's own noise
    rows(project, 299, 0, 0)
    assert project.run().code == 0
    rows(project, 20, 0, 0)
    contract(project, RULE + ", tolerance: {absolute: 0.01}")
    assert project.run().code == 0


def test_a_waiver_covers_inconclusive_and_not_failed(project):
    contract(project, SURE + ", on_inconclusive: warn")
    rows(project, 20, 0, 0)
    run = project.run()
    assert (run.code, run.statuses["pr"], rule_of(run)["outcome"]) == (0, "eligible", "inconclusive")
    assert "did not hold, and does not block" in run.text
    rows(project, 1000, 30, 0)
    assert project.run().code == 1


@pytest.mark.parametrize(
    "metric",
    [
        *(f"of: {name}" for name in ("balanced_accuracy", "macro_f1", "mcc", "precision", "recall", "f1")),
        "of: accuracy, by: group",
        "of: accuracy, where: {group: 1}",
        'function: "own.py:share", direction: higher',
    ],
)
def test_every_kind_of_label_metric_gets_an_interval(project, metric):
    project.write("own.py", "def share(y_true, y_pred): return (y_true == y_pred).mean()")
    contract(project, RULE + ", tolerance: {absolute: 0.02}, confidence: 0.95", metric)
    for count, lost, outcome in ((2000, 0, "passed"), (2000, 200, "failed"), (20, 0, "inconclusive")):
        rows(project, count, lost, 0)
        assert rule_of(project.run())["outcome"] == outcome


@pytest.mark.parametrize("name", ["mae", "mse", "rmse", "r2", "log_loss", "roc_auc"])
def test_every_row_metric_gets_an_interval(project, name):
    rng = np.random.default_rng(0)
    truth, noise = rng.integers(2, size=3000), rng.normal(size=(2, 3000))
    op = ">=" if name in ("r2", "roc_auc") else "<="
    contract(
        project,
        f'component: m, op: "{op}", threshold: baseline, tolerance: {{relative: 0.05}}, confidence: 0.95',
        f"of: {name}",
    )
    project.csv("data.csv", label=truth)
    column = "proba_1" if name in ("log_loss", "roc_auc") else "prediction"
    for extra, outcome in ((0.02, "passed"), (2.0, "failed")):
        for arm, logits in (("main", 4 * truth - 2 + noise[0]), ("pr", 4 * truth - 2 + noise[0] + extra * noise[1])):
            project.csv(f"{arm}.csv", **{column: 1 / (1 + np.exp(-logits))})
        check = rule_of(project.run())
        assert check["outcome"] == outcome, check["message"]
        assert check["comparison"]["low"] < check["comparison"]["difference"] < check["comparison"]["high"]


def test_a_drop_of_exactly_the_tolerance_holds(project):
    contract(project, RULE + ", tolerance: {absolute: 0.01}")
    for wrong in (1, 29, 58):  # thirds, which no decimal holds
        truth = np.arange(300) % 2
        project.csv("data.csv", label=truth)
        project.csv("main.csv", prediction=truth ^ (np.arange(300) < wrong))
        for lost, code in ((3, 0), (4, 1)):
            project.csv("pr.csv", prediction=truth ^ (np.arange(300) < wrong + lost))
            assert project.run().code == code


def finished(project, rule, main, pr, direction="higher"):
    contract(project, rule, f"direction: {direction}", "metrics", "json")
    project.write("main.json", main)
    project.write("pr.json", pr)
    return project.run()


@pytest.mark.parametrize("broken", ['{"m": NaN}', '{"m": Infinity}', '{"m": -Infinity}', '{"m": null}', '{"n": 1}'])
def test_a_missing_value_fails_on_either_side(project, broken):
    run = finished(project, RULE, '{"m": 0.5}', broken)
    assert (run.code, run.statuses["pr"], run.ranks["pr"]) == (1, "unscoreable", None)
    run = finished(project, RULE, broken, '{"m": 0.5}')
    assert (run.code, run.ranks["pr"]) == (1, None)
    assert "no usable baseline" in run.text


def test_an_invalid_baseline_is_unusable_even_when_waived(project):
    run = finished(project, SURE + ", on_inconclusive: warn", "{", '{"m": 1}')
    assert run.code == 1
    assert "no usable baseline: `main` is invalid" in run.text


@pytest.mark.parametrize(("value", "code"), [(50, 0), (50.001, 1)])
def test_factor_scales_the_baseline(project, value, code):
    halved = 'component: m, op: "<=", threshold: baseline, factor: 0.5'
    run = finished(project, halved, '{"m": 100}', json.dumps({"m": value}), "lower")
    assert run.code == code
    assert rule_of(run)["comparison"]["baseline"] == 100


def test_confidence_needs_rows(project):
    run = finished(project, SURE, '{"m": 1}', '{"m": 1}')
    assert run.code == 1
    assert "`confidence` needs both arms' results row by row" in run.text


NO_SLOWER = '{component: latency, op: "<=", threshold: baseline, tolerance: {relative: 0.1}}'


def write_arms_on_one_clock(project, ms):
    """Both stay in pytest's process, where a conftest.py can disturb their clock."""
    timed_project.write(project, NO_SLOWER, "baseline: main", main={"ms": 1}, pr={"ms": ms, "wrong": 0})
    path = project.path / "task.yaml"
    path.write_text(path.read_text().replace("kwargs:", "isolate: false, kwargs:"))


@pytest.mark.parametrize(("ms", "outcome"), [(1, "passed"), (2, "failed")])
def test_a_drifting_clock_does_not_decide(project, ms, outcome):
    write_arms_on_one_clock(project, ms)
    project.write(
        "conftest.py", "import fake\nfake.drift = 0.25 / 300\ndef pytest_unconfigure(): print('pace', fake.pace)"
    )
    run = project.run(*CLOCK, "-s")
    assert float(re.search(r"pace (\S+)", run.text)[1]) >= 1.25
    check = rule_of(run)
    assert (check["outcome"], check["comparison"]["support"]) == (outcome, 60)
    assert check["comparison"]["value"] / check["comparison"]["baseline"] == pytest.approx(ms, rel=0.01)


def test_a_timing_at_the_limit_takes_every_look_and_says_what_would_decide(project):
    write_arms_on_one_clock(project, 1.095)
    noise = "import fake, random\nrng, spend = random.Random(1), fake.spend\n"
    noise += "fake.spend = lambda ms: spend(ms * rng.lognormvariate(0, 0.1))"
    project.write("conftest.py", noise)
    run = project.run(*CLOCK)
    assert (run.code, run.statuses["pr"]) == (1, "inconclusive")
    assert "80 blocks of 6 pairs" in run.text
    assert re.search(r"about [\d,]+ pairs would; set `repeats` to", run.text)


def test_a_bias_that_stays_with_a_process_does_not_decide(project):
    """Each worker draws its own speed, up to 30% apart. One pair of processes would often fail, or pass a slowdown."""
    timed_project.write(project, NO_SLOWER, "baseline: main", main={"ms": 1}, pr={"ms": 1})
    biased = f"""
import os, time, random
with open({str(project.path / "processes.log")!r}, "a") as log:
    pace = random.Random(log.tell()).uniform(0.87, 1.13)
    log.write("x")
import pytest_evalcontract.systems.local as local, gc
for system in gc.get_objects():
    if type(system) is local.LocalHost:
        system._clock = now
"""
    project.write("fake.py", timed_project.FAKE + biased)
    project.commit()
    run = project.run("--eval-baseline=HEAD", "-k", "baseline")
    check = rule_of(run)
    assert check["outcome"] == "passed", check["message"]
    assert check["comparison"]["low"] < check["comparison"]["high"]
    assert len((project.path / "processes.log").read_text()) >= 2 * check["comparison"]["support"] / 6
