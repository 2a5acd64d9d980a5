"""A metric's own `prediction` and `label`, a judge's `context`, and lists and records in the data's cells."""

import json
import math

import pytest

from pytest_evalcontract.cli import main

from support import ROOT
from support.judge_server import JudgeServer, scored

CATS = {"type": "contains", "value": "Cats"}
ROWS = [
    {"id": name, "question": question, "relevant": [document], "topic": topic, "assert": [CATS]}
    for name, question, document, topic in [("a", "Cats?", "d1", "pets"), ("b", "Owls?", "d2", "wild")]
]
CONTRACT = """
metric: {id: expectations, prediction: answer}
secondary_metrics:
  - {id: ndcg, prediction: documents, label: relevant, kwargs: {k: 2}}
  - {id: accuracy, prediction: route, label: topic}
  - {id: count, function: "app.py:count", per_row: true, prediction: documents, label: relevant, direction: lower}
data: {path: cases.jsonl, id: id}
candidates:
  pr: {predict: "app.py:ask", isolate: false}
"""
APP = """
import polars as pl

def count(truth, documents):
    return [len(own) for own in documents]

def record(question):
    return {"answer": question, "documents": ["d1", "d2"], "route": "pets", "passages": [{"text": "A cat."}, "An owl."]}

def ask(rows):
    assert rows.columns == ["id", "question"]
    records = [record(question) for question in rows["question"]]
    return RESULT
"""
JUDGED = """
metric:
  id: faithfulness
  prediction: answer
  judge: {rubric: {id: faithfulness, version: v2}, panel: [{base_url: URL, model: m}], context: [passages]}
secondary_metrics: [{id: ndcg, prediction: documents, label: relevant}, {id: accuracy, prediction: route, label: topic}]
rubrics: [{config: faithfulness.yaml}]
data: {path: cases.jsonl, id: id, task: expectations}
candidates:
  pr: {predict: "app.py:ask", isolate: false}
"""
CHAT = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": [{"type": "text", "text": "Hi"}]}]


def lines(project, name, records):
    project.write(name, "".join(json.dumps(record) + "\n" for record in records))


@pytest.fixture
def rag(project):
    lines(project, "cases.jsonl", ROWS)
    project.write("task.yaml", CONTRACT)
    project.write("app.py", APP.replace("RESULT", "records"))
    project.write("faithfulness.yaml", (ROOT / "contracts/rubrics/faithfulness.yaml").read_text())
    return project


@pytest.mark.parametrize(
    ("result", "keys"),
    [
        ("records", ""),
        ("records[0]", ", concurrency: 2"),
        ("{key: [own[key] for own in records] for key in records[0]}", ""),
        ("{key: [own[key] for own in records] for key in records[0]}", ", batch_size: 1"),
        ("dict(zip(rows['id'], records))", ""),
        ("pl.DataFrame([own | {'passages': 0} for own in records])", ""),
    ],
)
def test_one_call_serves_three_tasks_and_sees_no_label(rag, result, keys):
    rag.write("app.py", APP.replace("RESULT", result))
    rag.write("task.yaml", CONTRACT.replace("isolate: false", f"isolate: false{keys}"))
    run = rag.evaluate()
    assert run.code == 0, run.text
    values = [run.value("pr", name) for name in ("expectations", "ndcg", "accuracy", "count")]
    assert values == pytest.approx([0.5, (1 + 1 / math.log2(3)) / 2, 0.5, 2])


def test_a_command_sees_no_label(rag):
    rag.write("run.py", "import shutil, sys\nshutil.copy(sys.argv[1], 'seen.jsonl')")
    command = "command: [python3, run.py, '{input}', '{output}']"
    rag.write("task.yaml", CONTRACT.replace('predict: "app.py:ask", isolate: false', command))
    rag.evaluate()
    assert json.loads((rag.path / "seen.jsonl").read_text().splitlines()[0]) == {"id": "a", "question": "Cats?"}


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("prediction: route", "prediction: rout", "there is no column `rout`; did you mean `route`?"),
        ("label: topic", "label: topics", "there is no column `topics`; did you mean `topic`?"),
        ("label: topic", "label: relevant", "`accuracy` is a classification metric, but the task is ranking"),
        ("label: topic", "label: id", "`label` and `id` name the same column"),
        ("prediction: route", "key: route", "has `label`, but `key` names a number that is already computed"),
    ],
)
def test_a_wrong_column(rag, old, new, message):
    rag.write("task.yaml", CONTRACT.replace(old, new))
    run = rag.evaluate()
    assert run.code != 0
    assert message in run.text


def test_check_says_what_each_metric_reads(rag, capsys):
    assert main(["check"]) == 0
    assert "ndcg (higher is better, prediction documents, label relevant)" in capsys.readouterr().out


def test_a_judge_is_shown_the_context_and_no_label(rag):
    with JudgeServer(lambda request: scored(request, 5 if request.row["response"] == "Cats?" else 1)) as server:
        rag.write("task.yaml", JUDGED.replace("URL", server.url))
        assert rag.evaluate().value("pr", "faithfulness") == 0.5
        first = min(server.requests, key=lambda request: request.row["response"])
        context = {"passages": [{"text": "A cat."}, "An owl."]}
        assert first.row == {"input": {"question": "Cats?"}, "response": "Cats?", "context": context}
        assert "`context` is what came with the response" in first.body["messages"][0]["content"]
        rag.write("app.py", APP.replace("RESULT", "records").replace("An owl.", "An old owl."))
        rag.evaluate()
        assert len(server.requests) == 4, "other passages need other verdicts"


def test_the_check_of_a_judge_needs_the_context_too(rag):
    known = [{"id": text, "question": "Q", "response": text, "acceptable": text == "yes"} for text in ("yes", "no")]
    with JudgeServer(lambda request: scored(request, 5 if request.row["response"] != "no" else 1)) as server:
        contract = JUDGED.replace("URL", server.url)
        rag.write("task.yaml", contract.replace("context:", "check: {path: known.jsonl, min_kappa: 1}, context:"))
        lines(rag, "known.jsonl", known)
        assert "known.jsonl: there is no column `passages`" in rag.evaluate().text
        lines(rag, "known.jsonl", [row | {"passages": ["P"]} for row in known])
        assert rag.evaluate().code == 0
        assert server.requests[0].row["context"] == {"passages": ["P"]}


@pytest.mark.parametrize(("name", "rows"), [("chats.jsonl", 2), ("chats.jsonl", 9000), ("chats.yaml", 2)])
def test_a_conversation_reaches_predict_as_messages_and_text_stays_text(project, name, rows):
    records = [{"id": row, "chat": CHAT[: 1 + row % 2], "snippet": '{"a": 1}', "label": "ok"} for row in range(rows)]
    project.write(name, "".join("- " * name.endswith("yaml") + json.dumps(record) + "\n" for record in records))
    check = f"row['chat'] == {CHAT}[: 1 + row['id'] % 2] and row['snippet'] == '{{\"a\": 1}}'"
    project.write("app.py", f"def ask(rows):\n    return ['ok' if {check} else 'no' for row in rows.to_dicts()]")
    entry = f"predict: 'app.py:ask', isolate: {str(rows == 2).lower()}"
    data = f"data: {{path: {name}, id: id, label: label}}"
    project.write("task.yaml", f"metric: {{id: exact_match}}\n{data}\ncandidates: {{pr: {{{entry}}}}}")
    assert project.evaluate().value("pr", "exact_match") == 1


def test_a_judge_is_shown_a_conversation_as_a_list_and_its_old_verdict_still_counts(project):
    """Version 0.1 showed it as text, which a cell of text still is."""
    project.write("faithfulness.yaml", (ROOT / "contracts/rubrics/faithfulness.yaml").read_text())
    lines(project, "pr.jsonl", [{"id": 1, "prediction": "Hello"}])
    with JudgeServer(lambda request: scored(request, 5)) as server:
        judge = f"{{rubric: {{id: faithfulness, version: v2}}, panel: [{{base_url: {server.url}, model: m}}]}}"
        rest = "rubrics: [{config: faithfulness.yaml}]\ndata: {path: d.jsonl, id: id}\n"
        project.write(
            "task.yaml", f"metric: {{id: f, judge: {judge}}}\n{rest}candidates: {{pr: {{predictions: pr.jsonl}}}}"
        )
        for chat in (CHAT, json.dumps(CHAT)):
            lines(project, "d.jsonl", [{"id": 1, "chat": chat}])
            assert project.evaluate().code == 0
    assert [request.row["input"] for request in server.requests] == [{"chat": CHAT}]
