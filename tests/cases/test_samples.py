"""Several answers to each row."""

import json
import random
from itertools import combinations
from statistics import fmean

import pytest
from sklearn.metrics import f1_score

from pytest_evalcontract.cli import main

from support.samples import ALLOWANCE, DAMAGES, pass_rate
from support.system_runs import edit

HUMAN_EVAL = """
samples: 6
metric: {id: pass1, key: passed, direction: higher}
secondary_metrics:
  - {id: any3, key: passed, direction: higher, pass_at: 3}
  - {id: any6, key: passed, direction: higher, pass_at: 6}
  - {id: all3, key: passed, direction: higher, pass_all: 3}
data: {id: task_id}
candidates:
  pr: {scores: samples.jsonl_results.jsonl}
"""
FILES = """
samples: 3
metric: {id: METRIC}
data: {path: data.csv, id: id, label: label}
evaluation:
  constraints: [{component: METRIC, op: ">=", threshold: baseline, confidence: 0.95, tolerance: {absolute: 0.01}}]
candidates:
  main: {predictions: main.csv}
  pr: {predictions: pr.csv}
baseline: main
"""
SYSTEM = """
samples: 3
metric: {id: exact_match}
secondary_metrics:
  - {id: always, of: exact_match, pass_all: 3}
data: {path: data.csv, id: id, label: label}
evaluation:
  constraints: [{component: always, op: ">=", threshold: 0.5}]
candidates:
  pr: {predict: "app.py:ask"}
"""
APP = """
from collections import Counter

asked = Counter()

def ask(rows, seed=0):
    assert rows["id"].is_unique().all()
    asked.update(rows["question"])
    with open(LOG, "a") as log:
        log.write("x" * len(rows))
    return ["no" if row == 0 or (row == 1 and asked[row] == 2) else "yes" for row in rows["question"]]
"""


def results(project, passed):
    """As HumanEval's harness writes them: the samples in any order, each with its result."""
    records = [
        {"task_id": f"HumanEval/{task}", "completion": "  pass", "result": "passed" if ok else "failed: ", "passed": ok}
        for task, own in enumerate(passed)
        for ok in own
    ]
    random.Random(0).shuffle(records)
    project.write("samples.jsonl_results.jsonl", "".join(json.dumps(record) + "\n" for record in records))
    project.write("task.yaml", HUMAN_EVAL)


def test_pass_at_k_is_the_share_of_all_draws_of_k_that_pass(project):
    passed = [[sample < right for sample in range(6)] for right in (0, 1, 1, 2, 3, 4, 5, 6)]
    results(project, passed)
    run = project.evaluate()
    for name, k, passes in ("pass1", 1, any), ("any3", 3, any), ("any6", 6, any), ("all3", 3, all):
        expected = fmean(fmean(map(passes, combinations(own, k))) for own in passed)
        assert run.value("pr", name) == pytest.approx(expected, abs=1e-15)
    check = run.check("pr", "metric:pass1")
    assert "(8 rows, 6 samples each; 6 right only sometimes)" in check["message"]
    assert "pr: pass1: 6 of 8 rows are right only sometimes, and 1 never" in (run.folder / "report.md").read_text()
    listed = (run.folder / check["details"]["changes"]["file"]["path"]).read_text()
    assert sorted(line.split(",")[0] for line in listed.splitlines()[1:]) == [f'"HumanEval/{n}"' for n in range(7)]


def test_chances_that_meet_a_limit_exactly_do_not_miss_it_by_rounding(project):
    results(project, [[sample < right for sample in range(10)] for right in (1, 7)])
    project.write("task.yaml", HUMAN_EVAL.replace("samples: 6", "samples: 10"))
    assert project.evaluate().value("pr", "pass1") == 0.4


def test_a_file_must_hold_each_id_as_often_as_samples_says(project):
    results(project, [[True] * 6, [True] * 5])
    run = project.evaluate()
    assert run.code == 1
    assert "is `HumanEval/1`; with `samples: 6` each id must stand 6 times, and that one stands 5" in run.text


def test_equal_answers_in_shards_all_count(project):
    project.csv("data.csv", id=[1, 2], label="ab")
    for shard, answers in enumerate(["ab", "ab", "bb"]):
        project.csv(f"pr/{shard}.csv", id=[1, 2], prediction=answers)
    data = "data: {path: data.csv, id: id, label: label}"
    project.write("task.yaml", f"samples: 3\nmetric: {{id: accuracy}}\n{data}\ncandidates: {{pr: {{predictions: pr}}}}")
    assert project.evaluate().value("pr", "accuracy") == 5 / 6


def two_arms(project, samples, metric="accuracy", more=""):
    """Each row is answered alike in all samples."""
    truth = ["ab"[row % 2] for row in range(80)]
    project.csv("data.csv", id=range(80), label=truth, site=[row // 40 for row in range(80)])
    for name, wrong in ("main", {0, 1, 2}), ("pr", {2, 3, 41, 50, 61}):
        answers = ["ab"[(row + (row in wrong)) % 2] for row in range(80)]
        project.csv(f"{name}.csv", id=[*range(80)] * samples, prediction=answers * samples)
    contract = FILES.replace("METRIC", metric).replace("samples: 3", f"samples: {samples}")
    project.write("task.yaml", contract.replace("confidence:", f"{more}confidence:"))
    return project.evaluate().candidate("pr")["checks"][-1]


@pytest.mark.parametrize(
    ("metric", "more"), [("exact_match", ""), ("macro_f1", "each: site, "), ("accuracy", "each: site, ")]
)
def test_repeating_an_answer_adds_no_evidence(project, metric, more):
    once, often = (two_arms(project, samples, metric, more)["comparison"] for samples in (1, 8))
    assert often["support"] == once["support"]
    assert [often["value"], often["low"], often["high"]] == pytest.approx(
        [once["value"], once["low"], once["high"]], 0.05
    )


def test_equal_samples_are_noted_and_the_worst_rows_are_named_once(project):
    check = two_arms(project, 3)
    assert "4 rows got worse and 2 better" in check["message"]
    assert "all 3 samples of each row are the same" in (project.path / "evalcontract-report/report.json").read_text()


def test_a_metric_is_taken_over_all_answers_with_weights_groups_and_functions(project):
    rng = random.Random(1)
    truth, weights = [rng.choice("abc") for _ in range(30)], [rng.randint(1, 4) for _ in range(30)]
    answers = [rng.choice("abc") for _ in range(60)] + [rng.choice("abcd") for _ in range(30)]
    project.csv("data.csv", id=range(30), label=truth, w=weights, site=[row % 2 for row in range(30)])
    project.csv("pr.csv", id=[*range(30)] * 3, prediction=answers)
    project.write(
        "task.yaml",
        """
        samples: 3
        metric: {id: own, function: "sklearn.metrics:f1_score", kwargs: {average: macro}, direction: higher}
        secondary_metrics: [{id: any2, of: accuracy, pass_at: 2, by: site}, {id: odd, of: accuracy, where: {site: 1}}]
        data: {path: data.csv, id: id, label: label, weight: w}
        candidates: {pr: {predictions: pr.csv}}
        """,
    )
    run = project.evaluate()
    assert run.value("pr", "own") == pytest.approx(
        f1_score(truth * 3, answers, average="macro", sample_weight=weights * 3)
    )
    right = [[answer == truth[row] for answer in answers[row::30]] for row in range(30)]
    assert run.value("pr", "odd") == pytest.approx(fmean(map(fmean, right[1::2]), weights[1::2]))
    chances = [fmean(map(any, combinations(own, 2))) for own in right]
    assert run.value("pr", "any2") == pytest.approx(min(fmean(chances[site::2], weights[site::2]) for site in (0, 1)))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("samples: 3", "samples: 2", "`pass_all` needs the top-level key `samples`, of 3 at least"),
        ("of: exact_match", "of: token_f1", "`pass_all` needs a score of 0 or 1 for each answer, which `token_f1`"),
        ("of: exact_match", "function: 'a:b', direction: higher", "for each answer; set `per_row: true`"),
        ("pass_all: 3", "pass_all: 3, pass_at: 1", "has both `pass_at` and `pass_all`"),
    ],
)
def test_what_cannot_be_drawn_is_refused(project, capsys, old, new, message):
    project.write("task.yaml", SYSTEM.replace(old, new))
    assert main(["check"]) == 1
    assert message in capsys.readouterr().out


def test_pass_at_refuses_other_scores(project):
    project.write("samples.jsonl_results.jsonl", '{"task_id": 1, "passed": 0.5}\n' * 6)
    project.write("task.yaml", HUMAN_EVAL)
    run = project.evaluate()
    assert run.value("pr", "any3") is None
    assert "`pass_at` needs a score of 0 or 1 for each answer, and `any3` gives others" in run.text


@pytest.fixture
def asking(project, tmp_path_factory):
    """Gives the run, and how many answers it asked for."""
    log = tmp_path_factory.mktemp("calls") / "log"

    def run_with(contract, *args, rows=4, app=APP):
        project.csv("data.csv", id=range(rows), question=range(rows), label=["yes"] * rows)
        project.write("app.py", app.replace("LOG", repr(str(log))))
        project.write("task.yaml", contract)
        log.write_text("")
        return project.evaluate(*args), len(log.read_text())

    return run_with


@pytest.mark.parametrize("ids", ["id: id, ", ""])
def test_a_system_answers_each_row_so_many_times_and_can_be_replayed(asking, ids):
    contract = SYSTEM.replace("id: id, ", ids).replace('ask"', 'ask", concurrency: 2')
    contract = contract.replace("data:", "  - {id: ms, key: call_ms, direction: lower}\ndata:")
    for args, calls in ((), 12), (("--eval-replay=evalcontract-report",), 0):
        run, asked = asking(contract, *args)
        assert (run.code, asked, run.value("pr", "exact_match"), run.value("pr", "always")) == (0, calls, 8 / 12, 0.5)
        assert run.value("pr", "ms") > 0
    assert '"yes | no"' in (run.folder / "changes/task/pr.always.not-right.csv").read_text()


def test_a_command_runs_once_for_each_sample(project):
    project.csv("data.csv", id=[1, 2], question="ab", label=["yes", "yes"])
    project.write("run.sh", 'echo x >> turns; printf "id,prediction\\n2,yes\\n1,$(wc -l < turns)\\n" > "$1"')
    project.write("task.yaml", SYSTEM.replace('predict: "app.py:ask"', "command: [sh, run.sh, '{output}']"))
    run = project.evaluate()
    assert (run.code, run.value("pr", "always"), (project.path / "turns").read_text()) == (0, 0.5, "x\n" * 3)


def test_the_cache_keeps_each_sample_so_that_more_samples_ask_only_for_the_rest(asking):
    contract = SYSTEM.replace('ask"', 'ask", cache: [app.py]')
    assert asking(contract)[1] == 12
    run, asked = asking(contract)
    assert (asked, run.value("pr", "exact_match")) == (0, 8 / 12)
    assert asking(contract.replace("samples: 3", "samples: 4"))[1] == 4
    assert asking(contract, rows=5)[1] == 3


def test_an_interrupted_run_is_resumed_in_its_sample(asking):
    app = APP.replace("        log.write", "        assert (rows[0, 1], log.tell()) != (1, 5)\n        log.write")
    contract = SYSTEM.replace('ask"', 'ask", batch_size: 1')
    run, asked = asking(contract, app=app)
    assert (run.code, asked) == (1, 5)
    assert "of sample 2, and the samples before it, are kept" in run.text
    run, asked = asking(contract, "--eval-resume", app=app)
    assert (run.code, asked) == (0, 7)


def test_each_seed_has_its_samples(asking):
    run, asked = asking("seeds: [1, 2]" + SYSTEM.replace('ask"', 'ask", kwargs: {seed: "{seed}"}'))
    assert (run.code, asked, run.value("pr", "always")) == (0, 24, 0.5)
    assert run.check("pr", "metric:always")["details"]["changes"]["answers"] == 6


def test_stopping_early_takes_rows_with_all_their_samples(asking):
    contract = "stop_early: true" + SYSTEM.replace(
        "threshold: 0.5}", "threshold: baseline, tolerance: {absolute: 0.2}}"
    )
    contract += '  main: {predict: "app.py:ask", kwargs: {seed: 1}}\nbaseline: main'
    run, asked = asking(contract, rows=1600)
    assert (run.code, run.check("pr", "evidence")["details"]["rows_used"]["used"], asked) == (0, 100, 2 * 3 * 100)


def test_merge_carries_the_list_over(project):
    results(project, [[True] * 6, [True, False] * 3])
    project.evaluate(report="job")
    assert main(["merge", "job", "--output", "merged"]) == 0
    assert "HumanEval/1" in (project.path / "merged/changes/index.html").read_text()


@pytest.mark.parametrize("metric", ["accuracy", "pass_all: 3"])
def test_few_candidates_at_the_limit_pass(metric):
    """benchmarks/samples.py has all cases, with more trials."""
    assert pass_rate(metric, DAMAGES["some rows break"], ALLOWANCE, 100) <= 0.1


@pytest.mark.parametrize(
    ("metric", "right", "wrong"),
    [
        ("{id: m, of: entity_f1}", ["B-PER", "O"], ["O", "O"]),
        ("{id: m, of: micro_f1, by: site, reduce: gap}", ["a", "b"], ["a"]),
        ("{id: m, of: ndcg, by: site}", ["d1"], ["d2", "d1"]),
        ("{id: m, of: rmse}", 1.5, 2.5),
        ("{id: m, of: agreement, pass_all: 2}", "a", "b"),
        ("{id: m, function: 'own.py:share', direction: higher, columns: [site]}", "a", "b"),
    ],
)
def test_every_task_compares_samples_with_clusters(project, metric, right, wrong):
    def write(name, records):
        project.write(name, "".join(json.dumps(record) + "\n" for record in records))

    write("data.jsonl", ({"id": row, "label": right, "site": row % 2, "user": row // 2} for row in range(40)))
    for name, errs in ("main", ()), ("pr", range(0, 120, 14)):
        write(f"{name}.jsonl", ({"id": n % 40, "prediction": wrong if n in errs else right} for n in range(120)))
    project.write("own.py", "def share(truth, answers, site):\n    return (truth == answers)[site >= 0].mean()")
    contract = FILES.replace("{id: METRIC}", metric).replace("METRIC", "m").replace(".csv", ".jsonl")
    contract = contract.replace('">="', '"<="') if "rmse" in metric or "gap" in metric else contract
    project.write("task.yaml", contract.replace("label: label", "label: label, cluster: user"))
    check = project.evaluate().candidate("pr")["checks"][-1]
    assert check["outcome"] in ("failed", "inconclusive"), check["message"]
    assert "over 20 clusters" in check["comparison"]["method"]
    assert check["details"]["changes"]["worse"] == 9


def test_an_evaluator_gets_all_samples_in_one_file(asking, project):
    project.write("score.sh", """echo "{\\"lines\\": $(wc -l < "$1")}" """)
    contract = """
        samples: 3
        metric: {id: lines, direction: higher}
        data: {path: data.csv, id: id, label: label}
        evaluator: {command: [sh, score.sh, "{predictions}"]}
        candidates: {pr: {predict: "app.py:ask", isolate: false, shards: 2}}
        """
    run, asked = asking(contract)
    assert (run.value("pr", "lines"), asked) == (12, 12)


def test_samples_against_git_under_protection_and_xdist(project):
    project.csv("data.csv", id=range(4), question=range(4), label=["yes"] * 4)
    project.write("app.py", APP.replace("LOG", "'/dev/null'"))
    contract = SYSTEM.replace("threshold: 0.5", "threshold: baseline")
    project.write("task.yaml", contract + '  main: {predict: "app.py:ask", git: main}\nbaseline: main')
    project.commit()
    project.git("switch", "-qc", "change")
    edit(project, "app.py", "row == 1 and", "row > 0 and")
    edit(project, "task.yaml", "pass_all: 3", "pass_all: 2")
    run = project.run("-n1", "--eval-protect=main", process=True)
    assert "component always: pass_all 3 -> 2" in run.text
    edit(project, "task.yaml", "pass_all: 2", "pass_all: 3")
    run = project.run("-n1", "--eval-protect=main", process=True)
    assert (run.code, run.value("pr", "always"), run.value("main", "always")) == (1, 0, 0.5)
    assert '"answers":3' in (run.folder / "changes/index.html").read_text()


@pytest.mark.parametrize(("statistic", "outcome"), [("mean", "inconclusive"), ("median", "error")])
def test_samples_do_not_decide_a_fixed_threshold_that_the_rows_leave_open(project, statistic, outcome):
    project.csv("pr.csv", id=[*range(20)] * 50, score=[int(row < 12) for row in range(20)] * 50)
    project.write(
        "task.yaml",
        f"""
        samples: 50
        metric: {{id: score, direction: higher, statistic: {statistic}}}
        data: {{id: id}}
        evaluation: {{constraints: [{{component: score, op: ">=", threshold: 0.5, confidence: 0.95}}]}}
        candidates: {{pr: {{scores: pr.csv}}}}
        """,
    )
    assert project.evaluate().candidate("pr")["checks"][-1]["outcome"] == outcome


def test_test_sets_take_samples_and_a_metrics_own_columns(project):
    for name, word in ("easy", "yes"), ("hard", "no"):
        rows = (f"- {{id: {n}, q: x, want: [{{type: equals, value: '{word}'}}]}}\n" for n in range(12))
        project.write(f"{name}.yaml", "".join(rows))
    project.write(
        "app.py",
        """
        words = iter(["yes", "yes", "yes", "no"])

        def ask(rows):
            assert rows.columns == ["id", "q"]
            return [{"said": next(words)}] * len(rows)
        """,
    )
    project.write(
        "task.yaml",
        """
        samples: 2
        metric: {id: expectations, prediction: said, label: want}
        data: {id: id, test_sets: {easy: {path: easy.yaml}, hard: {path: hard.yaml}}}
        evaluation: {constraints: [{component: expectations, op: ">=", threshold: 1, confidence: 0.9}]}
        candidates: {pr: {predict: "app.py:ask", isolate: false}}
        """,
    )
    run = project.evaluate()
    assert (run.code, run.value("pr", "expectations")) == (1, 0.75), run.text
    assert "0 in 1 of 2 answers: equals (hard.yaml:1)" in run.text
    assert "expectations in hard: 12 of 12 rows are right only sometimes, and 0 never" in run.text
