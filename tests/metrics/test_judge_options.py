"""A judge's `pairwise`, `check` and prices, against a scripted server."""

import json
import shutil

import pytest
from sklearn.metrics import cohen_kappa_score

from support import ROOT
from support.judge_server import Answer, JudgeServer, by_reference, failed, scored
from support.system_runs import edit, said_of

ARMS = {"main": {"predictions": "main.csv"}, "pr": {"predictions": "pr.csv"}}
PRICES = {"price_per_million_tokens": {"input": 2, "output": 10}}
CHECK = {"path": "known.csv", "min_kappa": 0.6}


def fair(request):
    if "response" in request.row:
        return by_reference(request)
    first, second = (request.row["reference"] in request.row[place] for place in ("first", "second"))
    return scored(request, first - second)


@pytest.fixture
def server():
    with JudgeServer(fair) as server:
        yield server


@pytest.fixture
def write(project, server):
    """`pr` wins two rows, loses one, ties one, and has the baseline's answer in the last."""
    shutil.copy(ROOT / "contracts/rubrics/correctness.yaml", project.path)
    project.csv("data.csv", id=range(5), question=[f"q{n}" for n in range(5)], kind="xxyyy", answer="ABCDE")
    project.csv("main.csv", id=range(5), prediction=["no", "no", "C", "D", "E"])
    project.csv("pr.csv", id=range(5), prediction=["A", "B", "no", "so D", "E"])
    project.csv(
        "known.csv",
        id=[0] * 10,
        question=[f"k{n}" for n in range(10)],
        kind="x" * 10,
        answer="A" * 10,
        response=["A"] * 9 + ["no"],
        acceptable=[True] * 9 + [False],
        note=["a hint"] * 10,
    )

    def write(judge, *rules, panel=({},), metric=None, **keys):
        members = [{"base_url": server.url, "model": f"m{number}"} | own for number, own in enumerate(panel)]
        judge = {"rubric": {"id": "correctness", "version": "v1"}, "panel": members} | judge
        constraints = [{"component": "good", "op": ">="} | rule for rule in rules or [{"threshold": "baseline"}]]
        contract = {
            "metric": {"id": "good", "judge": judge} | (metric or {}),
            "rubrics": [{"config": "correctness.yaml"}],
            "data": {"path": "data.csv", "id": "id", "label": "answer"},
            "evaluation": {"constraints": constraints},
            "candidates": ARMS,
            "baseline": "main",
        } | keys
        project.write("task.yaml", json.dumps({key: value for key, value in contract.items() if value}))

    return write


def details(run, name="pr"):
    return run.check(name, "metric:good")["details"]


def test_wins_losses_and_ties_in_both_orders_and_from_the_cache(project, server, write):
    write({"pairwise": True}, {"op": ">", "threshold": 0.5})
    run = project.run()
    assert (run.code, run.value("pr", "good"), run.value("main", "good")) == (0, 0.6, 0.5)
    assert details(run)["pairwise"] == {"wins": 2, "losses": 1, "ties": 1, "changes_of_mind": 0, "same_answers": 1}
    assert "changes of mind" in run.text
    asked = [(request.row["first"], request.row["second"]) for request in server.requests]
    assert len(asked) == 8
    assert sorted(asked) == sorted(pair[::-1] for pair in asked)
    assert [details(project.run())[name] for name in ("calls", "cached")] == [0, 8]


def test_an_empty_answer_loses_without_a_call(project, server, write):
    project.csv("main.csv", id=range(5), prediction=["A", "B", "", "", "E"])
    project.csv("pr.csv", id=range(5), prediction=["", "", "no", "", "E"])
    write({"pairwise": True}, data={"path": "data.csv", "id": "id", "label": "answer", "task": "text"})
    assert (project.run().value("pr", "good"), server.requests) == (0.4, [])


def test_pairwise_rows_can_be_chosen_and_sliced(project, write):
    write({"pairwise": True}, metric={"where": {"kind": "y"}})
    assert project.run().value("pr", "good") == pytest.approx(1 / 3)
    write({"pairwise": True}, {"threshold": "baseline", "each": "kind"})
    assert "worst in kind = y" in said_of(project.run(), "pr")


def test_a_judge_that_always_prefers_the_first_answer_passes_no_rule(project, server, write):
    server.script = lambda request: scored(request, 1)
    lenient = {"threshold": "baseline", "tolerance": {"absolute": 1}, "confidence": 0.6, "on_inconclusive": "warn"}
    write({"pairwise": True}, {"threshold": 0}, {"threshold": "baseline"}, lenient, lenient | {"each": "kind"})
    run = project.run()
    assert (run.code, run.value("pr", "good")) == (1, None)
    assert [check["outcome"] for check in run.candidate("pr")["checks"][-4:]] == ["error"] * 4
    assert "changed its mind with the order on 4 of the 4 rows whose answers differ" in said_of(run, "pr")


def test_changes_of_mind_on_half_of_the_rows_count_as_ties(project, server, write):
    server.script = lambda request: scored(request, 1) if request.row["input"]["kind"] == "x" else fair(request)
    write({"pairwise": True})
    run = project.run()
    assert (run.value("pr", "good"), details(run)["pairwise"]["changes_of_mind"]) == (0.4, 2)


def test_a_panel_outvotes_a_biased_judge_and_a_failure_names_its_row(project, server, write):
    server.script = lambda request: scored(request, 1) if request.model == "m0" else fair(request)
    write({"pairwise": True}, panel=[{}] * 3)
    assert project.run().value("pr", "good") == 0.6
    server.script = lambda request: failed(500) if request.row["first"] == "C" else fair(request)
    write({"pairwise": True, "retries": 1}, panel=[{"model": "new"}])
    assert "1 of 5 rows have no valid verdict\nrow 3, judge `new`: HTTP 500 after 1 retry" in said_of(
        project.run(), "pr"
    )


def test_pairwise_needs_a_valid_baseline_and_takes_no_reference(project, server, write):
    write({"pairwise": True}, {"threshold": 0.5}, baseline=None)
    assert "so it needs the top-level key `baseline`" in project.run().text
    write({"pairwise": True}, {"threshold": "old"}, candidates=ARMS | {"old": ARMS["main"]}, references=["old"])
    assert "so its `threshold` is a number or `baseline`" in project.run().text
    write({"pairwise": True}, {"threshold": 0})
    (project.path / "main.csv").unlink()
    assert "no usable baseline: `main` is invalid" in said_of(project.run(), "pr")
    assert not server.requests


def test_a_fixed_system_is_compared_with_each_seed_of_the_baseline(project, write):
    shutil.copy(project.path / "main.csv", project.path / "main0.csv")
    shutil.copy(project.path / "pr.csv", project.path / "main1.csv")
    write({"pairwise": True}, candidates=ARMS | {"main": {"predictions": "main{seed}.csv"}}, seeds=[0, 1])
    run = project.run()
    assert (run.value("pr", "good"), run.value("main", "good")) == (0.55, 0.5)


def test_the_check_catches_a_judge_that_always_says_yes(project, server, write):
    server.script = lambda request: scored(request, 5)
    write({"check": CHECK | {"min_kappa": 0.01}})
    run = project.run()
    assert (run.code, run.value("pr", "good")) == (1, None)
    assert "kappa on known.csv is 0, below 0.01; it accepted 1 of 1 unacceptable responses" in said_of(run, "pr")
    assert len(server.requests) == 10  # no row of the data was paid for


@pytest.mark.parametrize("pairwise", [False, True])
def test_a_judge_that_passes_its_check(project, server, write, pairwise):
    # The middle of the scale is not above 0.5, so it rejects one acceptable response.
    server.script = lambda request: scored(request, 3) if request.row["input"]["question"] == "k0" else fair(request)
    write({"check": CHECK, "pairwise": pairwise})
    run = project.run()
    assert run.code == 0
    kappa = cohen_kappa_score([1] * 9 + [0], [0] + [1] * 8 + [0])
    assert details(run)["check"] == {"rows": 10, "kappa": pytest.approx(kappa)}
    assert {tuple(request.row["input"]) for request in server.requests} == {("kind", "question")}


@pytest.mark.parametrize(
    ("file", "old", "new", "message"),
    [
        ("known.csv", "False", "True", "needs both acceptable and unacceptable responses"),
        ("known.csv", "False", "maybe", "known.csv:11: `acceptable` is `maybe`; every row needs true or false"),
        ("known.csv", "question", "prompt", "known.csv: there is no column `question`"),
        ("task.yaml", '"min_kappa": 0.6', '"min_kappa": 0', "min_kappa"),
    ],
)
def test_a_check_that_could_show_nothing(project, server, write, file, old, new, message):
    write({"check": CHECK})
    edit(project, file, old, new)
    run = project.run()
    assert (run.code != 0, server.requests) == (True, [])
    assert message in run.text


def test_the_known_verdicts_are_protected(project, write):
    write({"check": CHECK})
    project.commit()
    edit(project, "known.csv", "k1", "easier")
    run = project.run("--eval-protect=main")
    assert run.code == 1
    assert "it checks the judge of good" in run.text


def test_the_cost_counts_every_judge_and_seed_but_no_cached_reply(project, write):
    for seed, name in enumerate(ARMS):
        shutil.copy(project.path / f"{name}.csv", project.path / f"{seed}.csv")
    panel = [PRICES, {"price_per_million_tokens": {"input": 0, "output": 1}}]
    write(
        {}, {"threshold": 0}, panel=panel, candidates={"pr": {"predictions": "{seed}.csv"}}, seeds=[0, 1], baseline=None
    )
    run = project.run()
    # Nine distinct answers, and each call reads 10 tokens and writes 3.
    assert (details(run)["calls"], details(run)["cost"]) == (18, pytest.approx(9 * (20 + 30 + 3) / 1e6))
    assert "cost of judging" in run.text
    assert details(project.run())["cost"] == 0


@pytest.mark.parametrize(("model", "code"), [("m0", 1), ("other", 0)])
def test_a_judge_of_its_own_answers_is_a_doubt(project, write, model, code):
    write({}, candidates=ARMS | {"pr": ARMS["pr"] | {"produced_by": model}})
    run = project.evaluate()
    assert (run.code, "judged by its own model, m0; use another as the judge" in run.text) == (code, bool(code))


def test_a_cost_that_cannot_be_known_is_not_zero(project, server, write):
    server.script = lambda request: Answer(fair(request).body | {"usage": None})
    write({}, panel=[PRICES])
    run = project.run()
    assert (run.code, details(run)["cost"]) == (0, None)
    assert "`m0` does not count every call's tokens, which hides their cost and any cut prompt" in run.text
    write({}, panel=[PRICES, {}])
    assert "has `price_per_million_tokens` for only some judges" in project.run().text


def test_a_change_cannot_bring_its_own_verdicts(project, write):
    write({})
    project.commit()
    project.git("branch", "trusted")
    assert project.run("--eval-protect=trusted").code == 0
    assert project.run("--eval-protect=trusted").code == 0  # a cache that a run left is no change
    project.git("add", "--force", "evalcontract-report/judge-cache")
    project.commit()
    run = project.run("--eval-protect=trusted")
    assert run.code == 1
    assert "evalcontract-report/judge-cache is changed by a commit (a judge's verdicts; content " in run.text
