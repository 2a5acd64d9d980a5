"""The log gives each failure in full once."""

import pytest

TASK = """\
metric: {id: accuracy}
data: {path: test.csv, id: id, label: label}
evaluation:
  constraints: [{component: accuracy, op: ">=", threshold: 1}]
candidates:
  pr: {predictions: pr.csv}
"""


@pytest.fixture
def red(project, monkeypatch):
    monkeypatch.setenv("CI", "true")  # where pytest's short summary cuts nothing
    monkeypatch.delenv("GITHUB_ACTIONS", raising=False)
    project.csv("test.csv", id=range(4), label="abab")
    project.csv("pr.csv", id=range(4), prediction="abaa")
    project.write("task.yaml", TASK)
    return project


@pytest.mark.parametrize("option", ["--tb=auto", "--tb=no", "--tb=line", "-k=not gate", "-n1"])
def test_a_failed_rule(red, option):
    run = red.run(option, "--junitxml=junit.xml", process=option == "-n1")
    assert (run.code, run.text.count("short by   0.25")) == (1, 1), run.text
    assert "short by   0.25" in (red.path / "junit.xml").read_text()


def test_a_gate_that_fails_although_no_check_does(red):
    red.csv("other.csv", id=range(4), prediction="bbaa")
    red.write("task.yaml", TASK + "  other: {predictions: other.csv}\ngate: any")
    text = red.run("--tb=auto").text
    assert (text.count("short by   0.25"), text.count("short by   0.5")) == (1, 1), text


def test_a_change_of_the_rules(red):
    red.commit()
    red.git("checkout", "-qb", "feature")
    red.write("task.yaml", TASK.replace("threshold: 1", "threshold: 0.5"))
    assert red.run("--tb=auto", "--eval-protect=main").text.count("once a reviewer agrees") == 1


def test_an_error_that_quotes_a_row_is_among_the_failures_and_not_in_junit_xml(red):
    red.write("app.py", "def ask(rows):\n    raise ValueError('refused:\\n' + 'the ' + 'prompt')")
    red.write("task.yaml", TASK.replace("predictions: pr.csv", "predict: 'app.py:ask', isolate: false"))
    text = red.run("--junitxml=junit.xml").text
    failures = text.partition("= FAILURES =")[2].partition("= evaluation contracts =")[0]
    assert (failures.count("the prompt"), text.count("the prompt"), "see the log" in text) == (1, 1, False), text
    published = (red.path / "junit.xml").read_text()
    assert ("refused" in published, "[see the log, or changes/index.html]" in published) == (False, True)
