"""`shards` and `--eval-rows`."""

from pytest_evalcontract.cli import main

from support.sockets import socket_workers

OLD = {"kwargs": {"prompt": "old.txt"}}
ONCE_EACH = {(lost, row): 1 for lost in (0, 20) for row in range(200)}


def two_arms(paid, **entry):
    paid.write("old.txt", "0")
    paid.write("prompt.txt", "20")
    paid.contract(main=OLD, **entry)


def test_shards_give_the_verdict_of_one_pass(project, paid):
    two_arms(paid)
    whole = project.evaluate()
    paid.bill()
    two_arms(paid, shards=4)
    for run in (project.evaluate(), None):
        run = run or project.run("-n", "2", process=True)
        assert paid.bill() == ONCE_EACH
        assert (
            run.check("pr", "accuracy>=baseline")["comparison"] == whole.check("pr", "accuracy>=baseline")["comparison"]
        )
        assert run.check("pr", "answers[shard=4]")["message"] == "50 rows asked, 0 reused"


def test_workers_without_the_controllers_store_hand_their_answers_over(project, paid):
    two_arms(paid, shards=4)
    project.write(
        "conftest.py",
        """
        def pytest_configure(config):
            if hasattr(config, "workerinput"):
                config.option.eval_cache = "evalcontract-report/of-" + config.workerinput["workerid"]
        """,
    )
    with socket_workers(2, project.path) as options:
        run = project.run(*options, process=True)
    assert [run.check("pr", f"answers[shard={shard}]")["outcome"] for shard in (1, 2, 3, 4)] == ["passed"] * 4
    assert list(project.path.glob("evalcontract-report/of-gw*"))
    assert (run.statuses["pr"], run.value("pr", "accuracy")) == ("rejected", 0.8)
    assert paid.bill() == ONCE_EACH


def test_a_failed_shard_makes_the_candidate_invalid(project, paid, monkeypatch):
    monkeypatch.setenv("TROUBLE_AT", "5")
    monkeypatch.setenv("TROUBLE", "always")
    paid.contract(shards=4)
    assert (project.evaluate().statuses, paid.calls()) == ({"pr": "invalid"}, 200)
    monkeypatch.delenv("TROUBLE_AT")
    assert (project.evaluate("--eval-resume").code, paid.calls()) == (0, 50)


def test_each_seed_has_its_shards(project, paid):
    paid.write("1.txt", "0")
    paid.write("2.txt", "20")
    paid.contract(shards=2, kwargs={"prompt": "{seed}.txt"}, top={"seeds": [1, 2]})
    run = project.evaluate()
    assert (run.value("pr", "accuracy"), paid.bill()) == (0.9, ONCE_EACH)
    assert run.check("pr", "answers[seed=2,shard=1]")["outcome"] == "passed"


def test_a_trial_takes_the_same_few_rows_and_never_passes(project, paid):
    paid.contract(cache=True)
    run = project.evaluate("--eval-rows=20")
    first = paid.bill()
    assert (run.code, run.contract["status"], first.total()) == (1, "partial", 20)
    assert "--eval-rows took only some of the rows" in run.text
    project.evaluate("--eval-rows=20")
    assert paid.bill() == first
    assert (project.evaluate().code, paid.calls()) == (0, 200)


def test_a_trial_cannot_be_merged_into_a_pass(project, paid, capsys):
    paid.contract()
    project.evaluate("--eval-rows=20", report="trial")
    project.evaluate(report="whole")
    assert main(["merge", "trial", "--output=merged"]) == 1
    assert main(["merge", "whole", "trial", "--output=merged"]) != 0
    assert "ran different rules" in "".join(capsys.readouterr())


def test_the_rows_that_failed_are_tried_again(project, paid):
    two_arms(paid)
    assert "no run has listed rows" in project.evaluate("--eval-rows=failed").text
    project.evaluate()
    paid.bill()
    paid.write("prompt.txt", "5")
    for _ in range(2):
        run = project.evaluate("--eval-rows=failed")
        assert run.value("pr", "accuracy") == 0.75
        assert {row for _, row in paid.bill()} == {row for row in range(200) if row % 100 < 20}
    paid.data(201)
    assert "the data has other rows than when they were listed" in project.evaluate("--eval-rows=failed").text


def test_the_number_of_rows_must_be_one(project, paid):
    paid.contract()
    assert "--eval-rows takes a number above 0, or `failed`, not 'all'" in project.run("--eval-rows=all").text
