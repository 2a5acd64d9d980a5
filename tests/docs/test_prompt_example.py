"""The example that gates a prompt change, against a scripted server."""

import csv
import time

import pytest

from support import ROOT
from support.judge_server import JudgeServer, failed, said
from support.manual import blocks_in
from support.system_runs import copy_example, edit, said_of

PAGE = "how-to/gate-a-prompt.md"
QUESTIONS = (ROOT / "examples/prompt/questions.csv").read_text().splitlines()
ANSWERS = {row["question"]: row["answer"] for row in csv.DictReader(QUESTIONS)}


def reply(text):
    answer = said(text)
    answer.body["usage"]["completion_tokens"] = len(text.split())
    return answer


@pytest.fixture
def run_with(project, monkeypatch):
    """The old prompt gets the right city alone, and the new one gets what the script gives for that city."""
    copy_example(project, "prompt", PAGE)

    def run_with(script):
        def answer(request):
            messages = request.body["messages"]
            return (script if len(messages) > 2 else reply)(ANSWERS[messages[-1]["content"]])

        with JudgeServer(answer) as server:
            monkeypatch.setenv("LLM_BASE_URL", server.url)
            return project.run()

    return run_with


def test_a_prompt_that_is_as_good_passes(project, run_with):
    assert blocks_in(PAGE, "python")[0] in (project.path / "ask.py").read_text()
    edit(project, "task.yaml", "absolute: 500", "absolute: 60000")  # the machine may be busy
    run = run_with(reply)
    assert (run.code, run.value("pr", "exact_match"), run.value("pr", "tokens")) == (0, 1, 1)


def test_a_wordy_and_slow_prompt_fails_each_rule(project, run_with):
    def wordy(city):
        time.sleep(0.05)
        return reply(f"It is {city}.")

    # A fixed limit, since the baseline's own times depend on the machine.
    edit(project, "task.yaml", "baseline, tolerance: {relative: 0.5, absolute: 500, combine: any}", "40")
    run = run_with(wordy)
    assert [check["outcome"] for check in run.candidate("pr")["checks"][-3:]] == ["failed"] * 3
    assert (run.code, run.value("pr", "exact_match"), run.value("pr", "tokens")) == (1, 0, 3)


def test_a_refused_call_is_not_averaged_away(run_with):
    run = run_with(lambda city: failed(400) if city == "Oslo" else reply(city))
    assert run.statuses["pr"] == "invalid"
    assert "the call for row 9 (id norway) failed: BadRequestError" in said_of(run, "pr")
