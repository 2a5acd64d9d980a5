import signal
import subprocess
import sys

import pytest


def fail_at(monkeypatch, row, how="always"):
    monkeypatch.setenv("TROUBLE_AT", str(row))
    monkeypatch.setenv("TROUBLE", how)


def test_a_failed_call_loses_only_itself(project, paid, monkeypatch):
    paid.contract(batch_size=10)
    fail_at(monkeypatch, 155)
    broken = project.evaluate()
    assert broken.statuses == {"pr": "invalid"}
    assert "its answers to 150 rows are kept, and --eval-resume asks only for the rest" in broken.text
    assert paid.calls() == 160

    monkeypatch.delenv("TROUBLE_AT")
    resumed = project.evaluate("--eval-resume")
    assert (resumed.code, resumed.value("pr", "accuracy"), paid.calls()) == (0, 1, 50)
    assert "pr: 150 of 200 rows reused" in resumed.text
    assert "50 asked in 5 calls" in resumed.text


def test_without_resume_or_cache_nothing_is_reused(project, paid):
    paid.contract()
    project.evaluate()
    project.evaluate()
    assert paid.calls() == 400
    assert len(list(project.path.glob("evalcontract-report/answers/*/*-*-*"))) == 1


def test_a_failed_run_keeps_the_earlier_whole_set(project, paid, monkeypatch):
    paid.contract(batch_size=10)
    project.evaluate()
    (whole,) = project.path.glob("evalcontract-report/answers/*/*-*-*")
    fail_at(monkeypatch, 15)
    assert project.evaluate().code == 1
    assert whole.exists()


def test_resume_asks_again_once_the_system_has_changed(project, paid):
    paid.contract()
    project.evaluate()
    paid.write("prompt.txt", "60")
    run = project.evaluate("--eval-resume")
    assert (run.code, run.value("pr", "accuracy"), paid.calls()) == (1, 0.4, 400)


@pytest.mark.parametrize("ending", ["SIGINT", "SIGKILL"])
def test_an_ended_run_is_resumed(project, paid, monkeypatch, ending):
    paid.contract(concurrency=1)
    fail_at(monkeypatch, 150, ending)
    start = ["sh", "-c", 'PYTEST_ID=$$ exec "$0" -m pytest --eval-contract', sys.executable]
    ended = subprocess.run(start, cwd=project.path, capture_output=True, text=True, check=False)
    assert ended.returncode == (2 if ending == "SIGINT" else -signal.SIGKILL)
    assert ("continue with --eval-resume" in ended.stdout) == (ending == "SIGINT")
    assert paid.calls() == 151

    monkeypatch.delenv("TROUBLE_AT")
    assert (project.evaluate("--eval-resume").code, paid.calls()) == (0, 50)


@pytest.mark.parametrize("entry", [{"batch_size": 10}, {"concurrency": 2, "batch_size": 10}])
def test_a_call_that_raised_is_tried_again(project, paid, monkeypatch, entry):
    paid.contract(retries=1, **entry)
    fail_at(monkeypatch, 155, "once")
    run = project.evaluate()
    assert (run.code, paid.calls()) == (0, 210)
    assert "pr: 200 asked in 20 calls; 1 retried" in run.text


def test_retries_end(project, paid, monkeypatch):
    paid.contract(retries=1, batch_size=10)
    fail_at(monkeypatch, 5)
    run = project.evaluate()
    assert (run.statuses, paid.calls()) == ({"pr": "invalid"}, 20)
    assert "ConnectionError" in run.text


@pytest.mark.parametrize(
    ("metric", "said"),
    [
        ({"id": "acuracy", "direction": "higher"}, "`acuracy` is not built in"),
        ({"id": "acuracy", "direction": "higher", "function": "helper.py:missing"}, "missing"),
        ({"id": "acuracy", "of": "accuracy", "where": {"sight": "1"}}, "there is no column `sight`"),
    ],
)
def test_nothing_is_paid_for_that_could_not_be_judged(project, paid, metric, said):
    paid.contract(top={"metric": metric}, rules=[{"component": "acuracy", "op": ">=", "threshold": 0.5}])
    run = project.evaluate()
    assert (run.code, paid.calls()) == (1, 0)
    assert said in run.text


def test_a_judges_missing_key_is_found_before_the_first_call(project, paid):
    criteria = "[{name: right, description: Is it right, weight: 1}]"
    rubric = (
        f"{{schema_version: siderius.rubric/v1, id: r, version: v1, scale_min: 1, scale_max: 5, criteria: {criteria}}}"
    )
    paid.write("rubric.yaml", rubric)
    panel = [{"base_url": "http://127.0.0.1:1/v1", "model": "m", "api_key_env": "NO_SUCH_KEY"}]
    metric = {"id": "good", "judge": {"rubric": {"id": "r", "version": "v1"}, "panel": panel}}
    top = {"metric": metric, "rubrics": [{"config": "rubric.yaml"}]}
    paid.contract(top=top, rules=[{"component": "good", "op": ">=", "threshold": 0.5}])
    run = project.evaluate()
    assert (run.code, paid.calls()) == (1, 0)
    assert "NO_SUCH_KEY" in run.text
