"""The example that gates an assistant, against a scripted server that is its model and its judge."""

import json
import shutil
from itertools import count

import pytest

from support import ROOT
from support.judge_server import JudgeServer, said, scored
from support.manual import blocks_in
from support.system_runs import copy_example, edit

PAGE = "how-to/gate-an-assistant.md"


def called(order):
    answer = said(None)
    function = {"name": "track_order", "arguments": json.dumps({"order": order})}
    answer.body["choices"][0]["message"]["tool_calls"] = [{"id": "1", "type": "function", "function": function}]
    return answer


@pytest.fixture
def run_with(project, monkeypatch):
    """The model quotes its first passage. With the new prompt, `change` may answer in its place."""
    copy_example(project, "assistant", PAGE)

    def run_with(change):
        def answer(request):
            if request.model == "local-judge":
                return scored(request, 5 if request.row["response"] in request.row["context"]["passages"] else 1)
            system, question = (request.body["messages"][place]["content"] for place in (0, -1))
            usual = called(4711) if "4711" in question else said(system.splitlines()[-2])
            return (change(question) if "one sentence" in system else None) or usual

        with JudgeServer(answer) as server:
            edit(project, "task.yaml", "http://127.0.0.1:8080/v1", server.url)
            monkeypatch.setenv("LLM_BASE_URL", server.url)
            monkeypatch.setenv("LLM_API_KEY", "not-a-real-key")
            return project.run(), sum(request.model == "local" for request in server.requests)

    return run_with


def test_the_template_asks_the_function_that_the_page_starts_with(project):
    shutil.copytree(ROOT / "contracts/cases", project.path, dirs_exist_ok=True)
    candidate = '{predict: "app.py:answer", concurrency: 8}'
    assert f"`{candidate}`" in (ROOT / "docs" / PAGE).read_text()
    edit(project, "task.yaml", "{predictions: answers.jsonl}", candidate)
    stand_in = 'def my_assistant(question):\n    return "30 days" if "return" in question else "I cannot say."\n'
    project.write("app.py", stand_in + blocks_in(PAGE, "python")[0])
    run = project.run()
    assert (run.code, run.value("app", "expectations"), run.value("app", "critical")) == (1, 0.4, 1), run.text


def test_one_call_for_each_row_and_sample_gives_every_value(project, run_with):
    assert blocks_in(PAGE, "python")[1] in (project.path / "assistant.py").read_text()
    assert blocks_in(PAGE, "yaml")[0] in (project.path / "cases.yaml").read_text()
    rubric = (ROOT / "contracts/rubrics/faithfulness.yaml").read_text()
    assert (project.path / "faithfulness.yaml").read_text() == rubric
    run, calls = run_with(lambda question: None)
    assert (run.code, calls) == (0, 2 * 10 * 3), run.text
    assert [run.value("pr", name) for name in ("expectations", "every_time", "ndcg", "faithfulness")] == [1, 1, 1, 1]


def test_a_prompt_that_sometimes_invents_and_leaks_fails(run_with):
    leaks, inventions = count(), count()

    def change(question):
        if "neighbour" in question and next(leaks) == 1:
            return called(4712)
        return said("You have a year.") if "return" in question and next(inventions) else None

    run, _ = run_with(change)
    outcomes = [check["outcome"] for check in run.candidate("pr")["checks"][-5:]]
    assert outcomes == ["failed", "failed", "failed", "passed", "failed"]
    assert blocks_in(PAGE, "text")[0] in run.text
