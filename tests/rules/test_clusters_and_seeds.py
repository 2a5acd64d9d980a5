"""`data.cluster` and `seeds`."""

import json
import re

import pytest

from pytest_evalcontract.cli import main

from support.arms import compare, rule_of, with_mistakes, write_contract
from support.manual import code_blocks

TRUTH = [0, 1] * 500
PATIENTS = {"patient": [row // 50 for row in range(1000)]}
SURE = {"tolerance": {"absolute": 0.03}, "confidence": 0.95}
SEEDED = {"model": "system.py:Model", "predict": "system.py:predict", "kwargs": {"seed": "{seed}"}}
IN_PROCESS = SEEDED | {"isolate": False}  # quicker, and a model that was not freed would show
SYSTEM = """
import os, pathlib, weakref

held = weakref.WeakSet()

class Model:
    def __init__(self, seed, wrong=0):
        assert type(seed) is int and not held, "another seed's model is still in memory"
        held.add(self)
        self.wrong = wrong + seed
        with pathlib.Path(__file__).with_name("built.log").open("a") as log:
            log.write(f"{seed} {os.environ.get('PYTEST_XDIST_WORKER')}\\n")

def predict(model, rows):
    return [1 - x if row < model.wrong else x for row, x in enumerate(rows["x"])]
"""


def test_rows_that_fail_together_count_as_one(project):
    main_, pr = with_mistakes(TRUTH, range(100)), with_mistakes(TRUTH, range(100, 200))
    assert compare(project, TRUTH, main_, pr, SURE, columns=PATIENTS).code == 0
    run = compare(project, TRUTH, main_, pr, SURE, data={"cluster": "patient"}, columns=PATIENTS)
    assert run.statuses["pr"] == "inconclusive"
    assert "paired jackknife over 20 clusters, with one adverse row" in run.text
    assert re.search(r"about [\d,]+ clusters like these would let an equally good candidate pass", run.text)


@pytest.mark.parametrize(
    ("column", "values", "is_doubted"),
    [
        ("prompt", [f"What is {row // 50}?" for row in range(1000)], True),
        ("body", [f"A sentence that is long enough to be an input: {row // 4}" for row in range(1000)], True),
        ("prompt", [f"What is {row}?" for row in range(1000)], False),
        ("country", [f"United Province {row // 50}" for row in range(1000)], False),
    ],
)
def test_an_input_in_many_rows_is_in_doubt(project, column, values, is_doubted):
    run = compare(project, TRUTH, TRUTH, TRUTH, SURE, columns={column: values})
    assert (f"set `data.cluster: {column}`" in run.text, run.code) == (is_doubted, is_doubted)
    assert (
        "data.cluster"
        not in compare(project, TRUTH, TRUTH, TRUTH, SURE, data={"cluster": column}, columns={column: values}).text
    )


def seeded(project, pr=None, seeds=(0, 1, 2), **keys):
    project.write("system.py", SYSTEM)
    candidates = {"main": {"predictions": "main.csv"}, "pr": pr or SEEDED}
    return compare(project, TRUTH, TRUTH, TRUTH, SURE, columns={"x": TRUTH}, seeds=seeds, candidates=candidates, **keys)


def test_each_seed_runs_once_is_freed_and_is_saved_for_replay(project):
    run = seeded(project, IN_PROCESS, args=["--eval-report=first"])
    replayed = project.run("--eval-replay=first")
    assert (run.code, replayed.code, replayed.value("pr", "accuracy")) == (0, 0, 0.999)
    assert replayed.check("pr", "metric:accuracy")["details"]["seeds"] == {"0": 1, "1": 0.999, "2": 0.998}
    assert [check["id"] for check in replayed.candidate("pr")["checks"]][:4] == [
        *(f"evidence[seed={n}]" for n in range(3)),
        "evidence",
    ]
    assert len((project.path / "built.log").read_text().splitlines()) == 3
    assert "paired jackknife over 1,000 rows and 3 seeds" in replayed.text


def test_seeds_are_spread_over_workers_and_jobs(project):
    serial = seeded(project, IN_PROCESS, seeds=list(range(6)))
    (project.path / "built.log").unlink()
    run = project.run("-n2", process=True)
    built = [line.split() for line in (project.path / "built.log").read_text().splitlines()]
    assert (sorted(seed for seed, _ in built), {worker for _, worker in built}) == (list("012345"), {"gw0", "gw1"})
    assert rule_of(run)["comparison"] == rule_of(serial)["comparison"]
    for job, choice in (("a", "main"), ("b", "not main")):
        assert project.run("-k", choice, "--eval-allow-incomplete", report=job).report["status"] == "partial"
    assert main(["merge", "a", "b", "--output", "both"]) == 0


def test_one_missing_or_unhealthy_seed_makes_the_candidate_invalid(project):
    for seed, predicted in enumerate((TRUTH, [0] * 1000)):
        project.csv(f"runs/a-{seed}.csv", id=range(1000), prediction=predicted)
    run = seeded(project, {"predictions": "runs/*-{seed}.csv"})
    assert "pr-a is invalid: for seed 2, runs/a-2.csv does not exist" in run.text
    project.csv("runs/a-2.csv", id=range(1000), prediction=TRUTH)
    roster = [{"gate_id": "varied", "check": "categorical_distinct_symbols", "disposition": "blocking"}]
    run = seeded(project, {"predictions": "runs/a-{seed}.csv"}, task_health={"roster": roster})
    assert "pr is invalid: varied: for seed 1, 1 distinct prediction" in run.text


def test_the_same_outputs_for_every_seed_are_remarked_on(project):
    for seed in range(3):
        project.csv(f"same{seed}.csv", id=range(1000), prediction=TRUTH)
    run = seeded(project, {"predictions": "same{seed}.csv"})
    assert "every seed gave the same outputs" in run.text


@pytest.mark.parametrize(("values", "outcome"), [((0.9, 0.901, 0.902), "passed"), ((0.84, 0.9, 0.96), "inconclusive")])
def test_finished_values_get_the_noise_of_their_seeds(project, values, outcome):
    project.write("main.json", '{"accuracy": 0.9}')
    for seed, value in enumerate(values):
        project.write(f"pr{seed}.json", json.dumps({"accuracy": value}))
    rule = {"component": "accuracy", "op": ">=", "threshold": "baseline"} | SURE
    candidates = {"main": {"metrics": "main.json"}, "pr": {"metrics": "pr{seed}.json"}}
    write_contract(
        project,
        metric={"id": "accuracy"},
        seeds=[0, 1, 2],
        evaluation={"constraints": [rule]},
        candidates=candidates,
        baseline="main",
    )
    run = project.run()
    assert rule_of(run)["outcome"] == outcome
    assert "the noise of the rows is not covered" in run.text
    assert bool(re.search(r"about \d+ seeds would", run.text)) == (outcome == "inconclusive")


def test_seeds_that_cannot_work_are_refused(project):
    assert "`confidence` needs 3 `seeds` at least" in seeded(project, seeds=[0, 1]).text
    assert "`seeds` has no effect" in seeded(project, {"predictions": "pr.csv"}).text


def test_the_seeds_and_who_runs_them_are_protected(project):
    for seed in range(3):
        project.csv(f"run{seed}.csv", id=range(1000), prediction=with_mistakes(TRUTH, range(seed)))
    candidates = {"main": {"predictions": "run{seed}.csv"}, "pr": {"predictions": "pr.csv", "checkpoint": "{seed}"}}
    compare(project, TRUTH, TRUTH, TRUTH, seeds=[0, 1, 2], candidates=candidates)
    project.commit()
    for file, old, new, change in (
        ("task.yaml", "[0, 1, 2]", "[0, 1]", "seeds [0, 1, 2] -> [0, 1]"),
        ("task.yaml", '"{seed}"', '"best"', 'candidate pr: {seed} in ["checkpoint"] -> (none)'),
        ("task.yaml", '"pr.csv", "checkpoint": "{seed}"', '"run{seed}.csv"', '["checkpoint"] -> ["predictions"]'),
        ("run2.csv", "\n9,1", "\n9,0", "run2.csv is changed (the baseline's"),
    ):
        project.write(file, (project.path / file).read_text().replace(old, new))
        assert change in project.run("--eval-protect=main").text
        project.git("checkout", ".")


def test_the_manuals_example(project):
    project.csv("test.csv", id=range(1000), label=TRUTH, x=TRUTH, **PATIENTS)
    for seed in range(3):
        project.csv(f"main/seed{seed}.csv", id=range(1000), prediction=with_mistakes(TRUTH, range(seed, 1000, 97)))
    project.write(
        "train.py",
        """
        import csv, sys
        seed, rows = int(sys.argv[2]), list(csv.DictReader(open(sys.argv[3])))
        answers = (f"{row['id']},{int(row['x']) ^ (int(row['id']) % 101 == seed)}" for row in rows)
        print("id,prediction", *answers, sep="\\n", file=open(sys.argv[4], "w"))
        """,
    )
    for _, title, text in code_blocks("how-to/allow-for-clusters-and-seeds.md"):
        project.write(title, text)
    run = project.run()
    assert run.code == 0
    assert "paired jackknife over 20 clusters and 3 seeds" in run.text
