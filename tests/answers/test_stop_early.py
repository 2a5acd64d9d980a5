import pytest

from support.judge_server import JudgeServer, scored
from support.paid import NO_WORSE
from support.stopping import trials

STOP = {"stop_early": True}
CLEAR_OF_A_LOOK = NO_WORSE | {"tolerance": {"absolute": 0.02}}  # 0.03 is just what 250 equal rows can show
OLD = {"kwargs": {"prompt": "old.txt"}}


@pytest.fixture
def paid(paid):
    paid.data(2000)
    paid.write("old.txt", "0 as it was")
    return paid


def rows_used(run, name="pr"):
    return run.check(name, "evidence")["details"]["rows_used"]["used"]


def test_equal_answers_pass_on_a_quarter_of_the_rows(project, paid):
    paid.contract(main=OLD, top=STOP, rules=[CLEAR_OF_A_LOOK])
    run = project.evaluate()
    assert (run.code, run.statuses) == (0, {"main": "eligible", "pr": "eligible"})
    assert paid.calls() == 2 * 500
    assert "pr: stopped early, after 500 of 2,000 rows" in run.text
    assert run.check("pr", "accuracy>=baseline")["comparison"]["confidence"] == pytest.approx(0.9995)


def test_a_large_loss_fails_at_the_first_look_and_names_its_rows(project, paid):
    paid.write("prompt.txt", "40")
    paid.contract(main=OLD, top=STOP)
    run = project.evaluate()
    assert (run.statuses["pr"], paid.calls()) == ("rejected", 2 * 125)
    worst = run.check("pr", "accuracy>=baseline")["details"]["changes"]["worst"]
    assert all(int(row["id"]) % 100 < 40 for row in worst)
    assert "each bound at 99.95% confidence" in run.text


def test_a_close_call_takes_every_row_once_with_what_is_left_of_the_error(project, paid):
    paid.write("prompt.txt", "3")
    paid.contract(main=OLD, top=STOP)
    run = project.evaluate()
    assert (run.statuses["pr"], run.value("pr", "accuracy")) == ("inconclusive", 0.97)
    assert paid.bill() == {(lost, row): 1 for lost in (0, 3) for row in range(2000)}
    assert run.check("pr", "accuracy>=baseline")["comparison"]["confidence"] == pytest.approx(1 - 0.05 * 0.95)
    assert "all 2,000 rows were needed, as no earlier look decided" in run.text
    assert project.evaluate("--eval-replay=evalcontract-report").value("pr", "accuracy") == 0.97


def test_a_stopped_run_keeps_its_order_when_resumed(project, paid):
    paid.contract(main=OLD, top=STOP)
    project.evaluate()
    first = paid.bill()
    assert (project.evaluate("--eval-resume").code, paid.calls()) == (0, 0)
    paid.edit("system.py", "import helper", "import helper  # changed")
    project.evaluate()
    assert paid.bill().keys() != first.keys()


def test_a_failed_call_ends_the_run_at_once(project, paid):
    paid.edit("system.py", "    lost =", "    assert prompt == 'old.txt'\n    lost =")
    paid.contract(main=OLD, top=STOP)
    run = project.evaluate()
    assert (run.statuses["pr"], paid.calls()) == ("invalid", 125)


def test_a_rare_slice_prevents_an_early_pass(project, paid):
    text = (project.path / "data.csv").read_text()
    paid.write("data.csv", text + "".join(f"{row},0,{row},1\n" for row in (2050, 2051)))
    paid.contract(main=OLD, top=STOP, rules=[NO_WORSE | {"each": "site", "tolerance": {"absolute": 0.3}}])
    run = project.evaluate()
    assert (run.statuses["pr"], rows_used(run)) == ("inconclusive", 2002)


def test_slices_pass_together(project, paid):
    paid.contract(main=OLD, top=STOP, rules=[NO_WORSE | {"each": "site", "tolerance": {"absolute": 0.1}}])
    run = project.evaluate()
    assert (run.code, rows_used(run)) == (0, 250)


def test_a_rare_class_prevents_an_early_verdict_on_a_mean_over_classes(project, paid):
    paid.write("data.csv", (project.path / "data.csv").read_text() + "2050,0,0,7\n")
    rule = {"component": "balanced_accuracy", "op": ">=", "threshold": 0.7}
    paid.contract(top=STOP | {"metric": {"id": "balanced_accuracy"}}, rules=[rule])
    run = project.evaluate()
    assert (run.code, run.value("pr", "balanced_accuracy")) == (1, pytest.approx(2 / 3))


@pytest.mark.parametrize(
    ("threshold", "lost", "code", "used"), [(0.5, 0, 0, 125), (0.9, 40, 1, 125), (1, 0, 0, 2000), (0.97, 3, 0, 2000)]
)
def test_a_rule_without_confidence_gets_the_verdict_of_all_rows(project, paid, threshold, lost, code, used):
    paid.write("prompt.txt", str(lost))
    paid.contract(top=STOP, rules=[{"component": "accuracy", "op": ">=", "threshold": threshold}])
    run = project.evaluate()
    assert (run.code, rows_used(run)) == (code, used)


def test_a_score_without_a_known_range_takes_all_rows_and_all_of_the_error(project, paid):
    rule = NO_WORSE | {"component": "mae", "op": "<="}
    paid.contract(main=OLD, top=STOP | {"metric": {"id": "mae"}}, rules=[rule])
    run = project.evaluate()
    assert run.code == 0
    assert "all 2,000 rows were needed, as a part of the rows does not bound `mae`" in run.text
    assert run.check("pr", "mae<=baseline")["comparison"]["confidence"] == 0.95


def test_the_users_own_health_check_sees_all_rows(project, paid):
    paid.write("checks.py", "def few(y_true, y_pred):\n    return len(y_pred) < 2000")
    health = {"roster": [{"gate_id": "few", "function": "checks.py:few", "disposition": "blocking"}]}
    paid.contract(main=OLD, top=STOP | {"task_health": health})
    assert project.evaluate().statuses["pr"] == "invalid"


def test_ranked_candidates_can_only_fail_early(project, paid):
    paid.write("bad.txt", "50")
    paid.contract(main=OLD, top=STOP | {"gate": "any"})
    paid.edit("task.yaml", "  pr:", "  bad: {predict: 'system.py:ask', kwargs: {prompt: bad.txt}}\n  pr:")
    run = project.evaluate()
    assert (run.code, run.statuses["bad"]) == (0, "rejected")
    assert [rows_used(run, name) for name in ("main", "bad", "pr")] == [2000, 125, 2000]


def test_clusters_stay_whole_and_two_are_counted_against_it(project, paid):
    paid.write("data.csv", "id,x,g,label\n" + "".join(f"{i},{i % 2},{i // 4},{i % 2}\n" for i in range(2000)))
    data = {"path": "data.csv", "id": "id", "label": "label", "cluster": "g"}
    paid.contract(main=OLD, top=STOP | {"data": data}, rules=[NO_WORSE | {"tolerance": {"absolute": 0.1}}])
    run = project.evaluate()
    asked = {row for _, row in paid.bill()}
    assert (run.code, len(asked)) == (0, 500)
    assert all(row - row % 4 + other in asked for row in asked for other in range(4))
    assert "with two adverse clusters" in run.check("pr", "accuracy>=baseline")["comparison"]["method"]


def test_a_judge_is_asked_about_the_same_part_and_all_its_calls_are_counted(project, paid):
    paid.write("data.csv", "id,x,label\n" + "".join(f"{i},{i},{i % 2}\n" for i in range(400)))
    criteria = "criteria: [{name: right, description: Is it right, weight: 1}]"
    paid.write(
        "r.yaml", f"{{schema_version: siderius.rubric/v1, id: r, version: v1, scale_min: 1, scale_max: 5, {criteria}}}"
    )
    asked = []
    with JudgeServer(lambda request: asked.append(request) or scored(request, 5)) as server:
        judge = {"rubric": {"id": "r", "version": "v1"}, "panel": [{"base_url": server.url, "model": "m"}]}
        top = STOP | {"metric": {"id": "good", "judge": judge}, "rubrics": [{"config": "r.yaml"}]}
        paid.contract(main=OLD, top=top, rules=[NO_WORSE | {"component": "good", "tolerance": {"absolute": 0.05}}])
        run = project.evaluate()
    usage = run.check("pr", "metric:good")["details"]
    assert (run.code, rows_used(run), len(asked)) == (0, 200, 200)
    assert (usage["calls"], usage["cached"]) == (200, 0)


def test_it_gives_the_same_verdict_under_xdist(project, paid):
    paid.contract(main=OLD, top=STOP, rules=[CLEAR_OF_A_LOOK])
    run = project.run("-n", "2", process=True)
    assert (run.code, paid.calls()) == (0, 1000)


def test_trend_marks_a_stopped_value(project, paid, capsys):
    from pytest_evalcontract.cli import main

    paid.contract(main=OLD, top=STOP)
    project.evaluate(report="one")
    project.evaluate(report="two")
    main(["trend", str(project.path / "one"), str(project.path / "two")])
    assert "a run stopped early" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("keys", "said"),
    [
        ({"shards": 2}, "`shards` has no effect here: `stop_early` asks for a part of the rows at a time"),
        ({"rules": [{"outputs": "baseline"}]}, "`stop_early` has no effect here: an `outputs` rule takes all rows"),
    ],
)
def test_it_is_refused_where_it_cannot_stop(project, paid, keys, said):
    paid.contract(main=OLD, top=STOP, **keys)
    assert said in project.evaluate().text


@pytest.mark.parametrize("design", ["rows", "clusters", "each", "judge"])
def test_a_seeded_loss_far_beyond_the_limit_never_passes_and_stops_early(design):
    results = list(trials(design, 0.1, 3))
    assert not any(result.has_passed for result in results)
    assert min(result.share_of_rows for result in results) < 1
