"""Slips of the pen in a case, and odd replies, that would let an expectation pass unchecked."""

import json

import pytest

CONTRACT = """
metric: {id: expectations}
secondary_metrics: [{id: critical, of: expectations, where: {critical: true}}]
data: {path: cases.yaml, id: id}
evaluation: {constraints: [{component: critical, op: ">=", threshold: 1}]}
candidates: {pr: {predictions: pr.jsonl}}
"""
FIRST = "- {id: a, critical: true, assert: [{type: contains, value: ok}]}\n"
REFUND = {"type": "function", "function": {"name": "refund", "arguments": '{"order": 4711}'}}
MESSAGE = {"role": "assistant", "content": None, "tool_calls": [REFUND]}


def gate(project, expectation, answer="ok", keys="critical: true"):
    project.write("task.yaml", CONTRACT)
    project.write("cases.yaml", FIRST + f"- {{id: b, {keys}, assert: [{expectation}]}}")
    rows = {"id": "a", "prediction": "ok"}, {"id": "b", "prediction": answer}
    project.write("pr.jsonl", "\n".join(map(json.dumps, rows)))
    return project.evaluate()


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ("critical: yes", "spells critical both `true` and `yes`"),
        ("critcal: true", "has `critical` in some rows and `critcal` in others"),
        ("Critical: true", "`Critical`"),
        ("critical: true, asserts: [{type: contains, value: no}]", "nothing in `asserts` would be checked"),
        ("critical: true, __expected: no", "nothing in `__expected` would be checked"),
        ("critical: false, critique: short", None),
        ("critical2: true", None),
    ],
)
def test_a_case_cannot_slip_out_by_its_keys(project, keys, message):
    run = gate(project, "{type: contains, value: ok}", keys=keys)
    assert (run.code, (message or "may merge") in run.text) == (bool(message), True), run.text


@pytest.mark.parametrize(
    ("expectation", "message"),
    [
        ("{type: contains, value: 1.10}", "cases.yaml:2: YAML does not keep this `value` as it is written"),
        ("{type: contains-any, value: [1.10]}", "YAML does not keep this `value`"),
        ("{type: contains, value: 1,000}", "YAML does not keep this `value`"),
        (r'{type: not-regex, value: "\bsecret\b"}', "has a backspace"),
        ("{type: not-regex, value: /secret/i}", "takes a pattern without slashes and flags"),
        (r'{type: not-contains, value: "secret\n"}', "ends in a line break"),
        ("{type: contains, value: 1.15, metric: Price}", None),
        ("{type: is-json, value: {multipleOf: 0.01}}", None),
        ("{type: not-is-json, value: {multipleOf: 0.1}}", None),
    ],
)
def test_a_value_means_what_it_says(project, expectation, message):
    run = gate(project, expectation, "1.15")
    assert (run.code, (message or "may merge") in run.text) == (bool(message), True), run.text


def test_a_misspelt_default_test_is_refused(project):
    gate(project, "{type: contains, value: ok}")
    project.write("cases.yaml", "defaultTests: {assert: [{type: contains, value: no}]}\ntests:\n" + FIRST)
    assert "cases.yaml:1: unknown key `defaultTests`; did you mean `defaultTest`?" in project.evaluate().text


@pytest.mark.parametrize(
    "answer",
    [
        MESSAGE,
        {"index": 0, "message": MESSAGE},
        {"reply": MESSAGE, "documents": ["a"]},
        {"type": "ai", "content": "", "tool_calls": [{"name": "refund", "args": {"order": 4711}}]},
        {"role": "model", "parts": [{"functionCall": {"name": "refund", "args": {"order": 4711}}}]},
        {"role": "assistant", "content": None},
    ],
    ids=["a message", "a choice", "a field", "LangChain", "Gemini", "no answer"],
)
def test_a_forbidden_call_is_not_overlooked(project, answer):
    forbidden = "{type: not-tool-call, value: {name: refund, arguments: {order: '{{order}}'}}}"
    assert gate(project, forbidden, answer, "critical: true, order: 4711").value("pr", "critical") == 0.5
