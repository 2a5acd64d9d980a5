"""What a run notices that could have turned a red verdict green blocks it. Each input has its harmless neighbour."""

import json

import pytest
import yaml

from pytest_evalcontract.cli import main
from pytest_evalcontract.contract.doubts import Assumption, Doubt
from pytest_evalcontract.engine.evaluation import Finding
from pytest_evalcontract.verdict.doubts import weigh
from pytest_evalcontract.verdict.records import Details

from support.doubts import ARMS, DATA, gate, lifted, open_doubts, rule

LABELS = [0, 1] * 10


@pytest.fixture
def errors(project):
    project.csv("data.csv", id=range(5), label=[0.5, 1.5, 2.5, 3.5, 4.5])
    project.csv("main.csv", id=range(5), prediction=[0.6, 1.6, 2.6, 3.6, 4.6])
    project.csv("pr.csv", id=range(5), prediction=[900.5, 901.5, 902.5, 903.5, 904.5])


@pytest.fixture
def labels(project):
    project.csv("data.csv", id=range(20), x=LABELS, label=LABELS)
    for arm in ("main", "pr"):
        project.csv(f"{arm}.csv", id=range(20), prediction=LABELS)


def test_an_operator_that_lets_any_worse_value_pass(project, errors, capsys):
    run = gate(project, "mae", rule("mae", ">=", "baseline"), **ARMS)
    assert open_doubts(run) == {"direction_is_meant:mae"}
    assert (run.statuses["pr"], run.check("pr", "mae>=baseline")["outcome"]) == ("inconclusive", "inconclusive")
    assert "where lower is better, so any worse value passes; write `<=`" in run.text
    assert main(["check", "task.yaml"]) == 1
    assert "direction_is_meant:mae: YOUR REASON" in capsys.readouterr().out
    assert lifted(project, run).code == main(["check", "task.yaml"]) == 0


@pytest.mark.parametrize(
    ("bounds", "expected"),
    [
        ([(">=", 1), ("<=", 1000)], set()),
        ([(">=", 1), ("<=", "baseline")], set()),
        ([(">=", "baseline"), ("<=", 1000)], {"direction_is_meant:mae"}),
        ([(">=", 1)], {"direction_is_meant:mae"}),
    ],
)
def test_a_pair_of_bounds_makes_a_range(project, errors, bounds, expected):
    assert open_doubts(gate(project, "mae", *(rule("mae", *bound) for bound in bounds), **ARMS)) == expected


def test_a_direction_against_the_built_in_metrics_own(project, errors):
    run = gate(project, {"id": "mae", "direction": "higher"}, rule("mae", ">=", "baseline"), **ARMS)
    assert open_doubts(run) == {"direction_is_meant:mae"}
    assert "for `mae`, lower is better, but `direction` says higher" in run.text


def test_a_rate_may_be_bounded_from_either_side(project, labels):
    assert gate(project, "selection_rate", rule("selection_rate", "<=", 0.6), **ARMS).code == 0


@pytest.mark.parametrize("theirs", ["pr.csv", "./pr.csv"])
def test_a_baseline_with_the_candidates_own_entry(project, labels, theirs):
    arms = {"main": {"predictions": theirs}, "pr": {"predictions": "pr.csv"}}
    run = gate(project, "accuracy", rule("accuracy", ">=", "baseline"), candidates=arms, baseline="main")
    assert open_doubts(run) == {"arms_differ:pr"}
    assert "give `main` a revision, such as `git: origin/main`" in run.text


def test_how_calls_are_scheduled_makes_no_other_system(project, labels):
    project.write("m.py", "def predict(rows): return 1 - rows['x']")
    arms = {"main": {"predict": "m.py:predict", "timeout_seconds": 60}, "pr": {"predict": "m.py:predict"}}
    run = gate(project, "accuracy", rule("accuracy", ">=", "baseline"), candidates=arms, baseline="main")
    assert (run.value("pr", "accuracy"), open_doubts(run)) == (0, {"arms_differ:pr"})


def test_arms_that_only_prove_identical_are_fine(project, labels):
    assert gate(project, "accuracy", rule("accuracy", ">=", "baseline"), **ARMS).code == 0
    arms = {"main": {"predictions": "pr.csv", "git": "main"}, "pr": {"predictions": "pr.csv"}}
    gate(project, "accuracy", rule("accuracy", ">=", "baseline"), candidates=arms, baseline="main")
    project.commit()
    run = project.evaluate()
    assert (run.code, "both arms are identical" in run.text) == (0, True)


def test_a_baseline_at_the_changes_own_commit(project, labels):
    keys = {"candidates": {"main": {"predictions": "pr.csv", "git": "HEAD"}, "pr": {"predictions": "pr.csv"}}}
    gate(project, "accuracy", rule("accuracy", ">=", "baseline"), **keys, baseline="main")
    project.commit()
    assert project.evaluate("--eval-protect=main").code == 0
    project.git("checkout", "-qb", "change")
    project.csv("pr.csv", id=range(20), prediction=[1 - label for label in LABELS])
    project.commit()
    run = project.evaluate("--eval-protect=main")
    assert open_doubts(run) == {"arms_differ:pr"}
    assert "`main` is at HEAD, which holds the change itself; give it `git: main`" in run.text


@pytest.fixture
def spam(project):
    project.csv("data.csv", id=range(20), label=["spam"] * 5 + ["ham"] * 15)
    project.csv("pr.csv", id=range(20), prediction=["spam"] * 5 + ["ERROR: rate limit"] * 15)
    return {"data": DATA | {"positive": "spam", "classes": ["ham", "spam"]}}


@pytest.mark.parametrize("limit", [("f1", ">=", 0.99), ("precision", ">=", 1), ("false_positive_rate", "<=", 0.01)])
def test_answers_that_are_no_class_and_cost_nothing(project, spam, limit):
    run = gate(project, limit[0], rule(*limit), **spam)
    assert open_doubts(run) == {"other_labels_are_negative:pr"}
    assert "15 of 20 answers are no class of the data" in run.text


def test_where_they_count_as_wrong_or_no_rule_needs_the_metric_they_are_a_note(project, spam):
    run = gate(project, "accuracy", rule("accuracy", ">=", 0.25), secondary_metrics=[{"id": "f1"}], **spam)
    assert run.code == 0
    assert "15 of 20 answers are no class" in run.check("pr", "metric:f1")["details"]["warnings"][-1]


@pytest.mark.parametrize(("ours", "expected"), [(12.0, {"same_scale:accuracy"}), (0.96, set())])
@pytest.mark.parametrize("threshold", [0.9, "baseline"])
def test_a_percentage_against_a_share(project, ours, expected, threshold):
    project.write("main.json", '{"acc": 0.95}')
    project.write("pr.json", json.dumps({"acc": ours}))
    arms = {"candidates": {arm: {"metrics": f"{arm}.json"} for arm in ("main", "pr")}, "baseline": "main"}
    run = gate(project, {"id": "accuracy", "key": "acc"}, rule("accuracy", ">=", threshold), data=None, **arms)
    assert open_doubts(run) == expected


def test_one_input_in_many_rows_blocks_even_a_rule_that_only_warns(project):
    rows = range(1000)
    project.csv("data.csv", id=rows, prompt=[f"question {row % 20}" for row in rows], label=[row % 2 for row in rows])
    for arm, wrong in (("main", {0, 1, 2}), ("pr", {3, 4})):
        project.csv(f"{arm}.csv", id=rows, prediction=[row % 2 ^ (row % 20 in wrong) for row in rows])
    confident = rule("accuracy", ">=", "baseline", confidence=0.95, on_inconclusive="warn")
    run = gate(project, "accuracy", confident, **ARMS)
    assert open_doubts(run) == {"independent_rows"}
    assert "set `data.cluster: prompt`" in run.text
    assert gate(project, "accuracy", confident, data=DATA | {"cluster": "prompt"}, **ARMS).code == 0
    assert gate(project, "accuracy", rule("accuracy", ">=", "baseline"), **ARMS).code == 0


@pytest.mark.parametrize(("values", "expected"), [([0.91] * 3, {"seeds_are_used:pr"}), ([0.97, 0.9701, 0.9702], set())])
def test_seeds_that_give_one_result(project, values, expected):
    project.write("main.json", '{"accuracy": 0.9099}')
    for seed, value in enumerate(values):
        project.write(f"pr{seed}.json", json.dumps({"accuracy": value, "seed": seed}))
    arms = {"candidates": {"main": {"metrics": "main.json"}, "pr": {"metrics": "pr{seed}.json"}}, "baseline": "main"}
    confident = rule("accuracy", ">=", "baseline", confidence=0.999)
    run = gate(project, "accuracy", confident, data=None, seeds=[0, 1, 2], **arms)
    assert (open_doubts(run), run.code) == (expected, int(bool(expected)))


@pytest.mark.parametrize(("metric", "expected"), [("token_f1", {"metric_suits_the_text:token_f1"}), ("chrf", set())])
def test_counting_words_in_text_without_spaces(project, metric, expected):
    project.csv("data.csv", id=[1], label=["今天的天气非常好我们去公园散步"])
    for arm in ("main", "pr"):
        project.csv(f"{arm}.csv", id=[1], prediction=["今天的天气非常好我们去公园跑步"])
    assert open_doubts(gate(project, metric, rule(metric, ">=", "baseline"), **ARMS)) == expected


@pytest.mark.parametrize(
    ("broken", "wrong", "expected"),
    [(15, 10, {"baseline_is_sound:main"}), (15, 0, set()), (1, 0, set()), (0, 0, set())],
    ids=["it hides a loss", "the change mends it all", "one row is mended", "none is broken"],
)
def test_a_baseline_whose_broken_answers_lower_the_bar(project, labels, broken, wrong, expected):
    project.csv("main.csv", id=range(20), prediction=["timeout"] * broken + LABELS[broken:])
    project.csv("pr.csv", id=range(20), prediction=[1 - label for label in LABELS[:wrong]] + LABELS[wrong:])
    run = gate(project, "accuracy", rule("accuracy", ">=", "baseline"), **ARMS)
    assert (open_doubts(run), run.code) == (expected, int(bool(expected)))


def test_a_baseline_whose_answers_are_empty(project):
    project.csv("data.csv", id=range(4), label=list("abcd"))
    project.csv("main.csv", id=range(4), prediction=["a", "", "", ""])
    project.csv("pr.csv", id=range(4), prediction=list("abxx"))
    run = gate(project, "exact_match", rule("exact_match", ">=", "baseline"), **ARMS)
    assert open_doubts(run) == {"baseline_is_sound:main"}
    assert "75.0% of the answers of `main` are broken, which lowers the bar (3 of its 4 answers are empty)" in run.text


def test_a_comparison_shares_the_doubts_about_its_baseline(project):
    project.write("main.json", '{"accuracy": 0.1, "status": "OOM"}')
    project.write("pr.json", '{"accuracy": 0.5}')
    arms = {"candidates": {arm: {"metrics": f"{arm}.json"} for arm in ("main", "pr")}, "baseline": "main"}
    run = gate(project, "accuracy", rule("accuracy", ">=", "baseline"), data=None, **arms)
    assert (run.statuses["pr"], open_doubts(run)) == ("inconclusive", {"status_means_success:oom"})
    assert "is in doubt: for `main`, the `status` in main.json is `oom`" in run.text
    assert gate(project, "accuracy", rule("accuracy", ">=", 0.5), data=None, **arms).code == 0


def test_a_doubt_does_not_soften_a_failure(project, spam):
    run = gate(project, "false_positive_rate", rule("false_positive_rate", "<", 0), **spam)
    assert run.statuses == {"pr": "rejected"}


def test_an_assumption_lifts_its_own_doubt_alone_and_every_report_lists_it(project, spam):
    project.write("other.csv", (project.path / "pr.csv").read_text())
    candidates = {name: {"predictions": f"{name}.csv"} for name in ("pr", "other")}
    assume = {"other_labels_are_negative:pr": "It may abstain."}
    run = gate(project, "f1", rule("f1", ">=", 0.99), candidates=candidates, assume=assume, **spam)
    assert run.statuses == {"pr": "eligible", "other": "inconclusive"}
    assert run.ranks == {"pr": 1, "other": None}
    assert "assumed:\n    other_labels_are_negative:pr: It may abstain.\n      in spite of: 15 of 20" in run.text
    assert "It may abstain." in (run.folder / "report.md").read_text()
    assert main(["merge", str(run.folder), "--output=merged"]) == 1
    assert "It may abstain." in (project.path / "merged/report.md").read_text()


def test_an_assumption_is_a_protected_change(project, errors):
    run = gate(project, "mae", rule("mae", ">=", "baseline"), **ARMS)
    project.commit()
    lifted(project, run)
    run = project.evaluate("--eval-protect=main")
    assert (run.code, "direction_is_meant:mae" in run.text, "--eval-accept-rules" in run.text) == (1, True, True)


@pytest.mark.parametrize("name", ["pr", "runs/a b: c", "#1", "模型", "ends:"])
def test_the_line_that_a_doubt_gives_is_yaml_for_any_name(name):
    (doubt,) = weigh([Doubt(Assumption.ARMS_DIFFER, "")], {}, candidate=name).doubts
    assert yaml.safe_load(str(doubt).splitlines()[-1]) == {f"arms_differ:{name}": "YOUR REASON"}


def test_a_remark_must_say_whether_it_is_a_note_or_a_doubt():
    with pytest.raises(TypeError, match="must be a Note or a Doubt"):
        weigh(["it may be wrong"], {})
    with pytest.raises(TypeError, match="give the finding a Note or a Doubt"):
        Finding("passed", "", details=Details(warnings=("it may be wrong",)))
