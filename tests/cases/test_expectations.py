"""Cases with their own expectations. The verdicts are those of promptfoo's source, but for `tool-call`."""

import json

import pytest
from openai.types.chat import ChatCompletion

from pytest_evalcontract.tables.printed_values import as_text, read_back
from pytest_evalcontract.tasks.expectations.answers import Answer
from pytest_evalcontract.tasks.expectations.checks import expectation_of

from support.judge_server import JudgeServer

CONTRACT = """
metric: {id: expectations}
data: {path: cases.yaml, id: id}
evaluation:
  constraints: [{component: expectations, op: ">=", threshold: 1}]
candidates:
  pr: {predictions: pr.jsonl}
"""
CASES = """
- id: capital
  question: What is the capital of France?
  assert:
    - {type: icontains, value: paris}
    - {type: not-contains, value: Marseille}
- id: sum
  question: What is 2 + 2?
  assert:
    - {type: equals, value: 4}
"""
CALL = {"id": "1", "type": "function", "function": {"name": "weather", "arguments": '{"city": "Oslo", "days": 2}'}}
MESSAGE = {"role": "assistant", "content": None, "tool_calls": [CALL]}
COMPLETION = {"id": "c", "object": "chat.completion", "created": 0, "model": "m"}
COMPLETION["choices"] = [{"index": 0, "finish_reason": "tool_calls", "message": MESSAGE}]
TOOL_USE = {"type": "tool_use", "id": "1", "name": "weather", "input": {"city": "Oslo", "days": 2}}
ANTHROPIC = {"type": "message", "role": "assistant", "content": [{"type": "text", "text": "Looking."}, TOOL_USE]}
RESPONSE = {"object": "response", "output": [{"type": "function_call", "call_id": "1", **CALL["function"]}]}
PERSON = {"type": "object", "required": ["age"], "properties": {"age": {"$ref": "#/$defs/age"}}}
PERSON["$defs"] = {"age": {"type": "integer", "minimum": 0}}


def holds(kind, value, answer):
    text = as_text(answer)
    expectation = expectation_of({"type": kind, "value": value}, {"city": "Oslo"}.get)
    return expectation.holds(Answer(text, read_back(text, may_be_python=False)))


def answers(project, name="pr.jsonl", **by_id):
    project.write(name, "".join(json.dumps({"id": key, "prediction": text}) + "\n" for key, text in by_id.items()))


@pytest.fixture
def cases(project):
    project.write("task.yaml", CONTRACT)
    project.write("cases.yaml", CASES)
    answers(project, capital="Paris.", sum="4")
    return project


@pytest.mark.parametrize(
    ("kind", "value", "meets", "misses"),
    [
        ("equals", "Paris", "Paris", "Paris\n"),
        ("equals", 4.0, "4", "4.0"),
        ("equals", True, "true", "True"),
        ("equals", {"a": [1, True]}, '{ "a": [1.0, true] }', '{"a": [1, 1]}'),
        ("contains", "Paris", "In Paris.", "in paris"),
        ("contains", 0, "10", "11"),
        ("contains", "in {{ city }}", "Rain in Oslo", "Rain in {{ city }}"),
        ("icontains", "ÉTÉ", "en été", "en ete"),
        ("contains-any", ["a", 7], "17", "b"),
        ("contains-any", 'x, "y, z"', "y, z", "y"),
        ("contains-all", "a, b", "ba", "a, "),
        ("starts-with", "Yes", "Yes.", " Yes."),
        ("regex", r"^\d+$", "12", "12\n"),
        ("regex", r"\d", "a 1", "\u0663"),
        ("regex", r"(?<word>\w+) \k<word>", "so so", "so no"),
        ("is-json", None, ' {"a": 1, "a": 2} ', "NaN"),
        ("is-json", None, "1", "```json\n{}\n```"),
        ("is-json", PERSON, '{"age": 3}', '{"age": -3}'),
        ("is-json", "type: array", "[]", "no JSON"),
        ("is-json", {"format": "date"}, '"2026-01-31"', '"2026-02-31"'),
        ("equals", "Looking.", ANTHROPIC, MESSAGE),
        ("contains", "assistant", "an assistant", {"role": "assistant", "content": "Hello"}),
        ("contains", "Oslo", MESSAGE, ANTHROPIC),
    ],
)
def test_a_type_and_its_opposite(kind, value, meets, misses):
    assert [holds(name, value, answer) for name in (kind, f"not-{kind}") for answer in (meets, misses)] == [1, 0, 0, 1]


@pytest.mark.parametrize(
    "reply", [CALL, [CALL], MESSAGE, COMPLETION, RESPONSE, TOOL_USE, ANTHROPIC, ANTHROPIC["content"], [{}, MESSAGE]]
)
def test_a_tool_call_in_each_shape(reply):
    assert holds("tool-call", {"name": "weather"}, reply)
    assert holds("tool-call", {"name": "weather", "arguments": {"days": 2.0}}, reply)
    assert holds("not-tool-call", {"name": "search"}, reply)
    for other in ({"days": "2"}, {"city": "Oslo", "unit": "C"}):
        assert not holds("tool-call", {"name": "weather", "arguments": other}, reply)


def test_what_cannot_be_read_meets_neither_a_type_nor_its_opposite():
    broken, wanted = {"function": {"name": "pay", "arguments": '{"sum": 1'}}, {"name": "pay", "arguments": {"sum": 1}}
    assert not any(holds(kind, wanted, broken) for kind in ("tool-call", "not-tool-call"))
    assert not holds("not-tool-call", {"name": "pay"}, broken)
    assert not any(holds(kind, {"a": 1}, "text") for kind in ("equals", "not-equals"))


@pytest.mark.parametrize("returned", ["reply", "reply.choices[0].message", "[reply]", "{'prediction': reply}"])
def test_an_object_of_the_sdk_is_read_as_it_is(cases, returned):
    ChatCompletion.model_validate(COMPLETION)
    cases.write(
        "cases.yaml", "- {id: a, q: x, assert: [{type: tool-call, value: {name: weather, arguments: {days: 2}}}]}"
    )
    code = f"from openai.types.chat import ChatCompletion\ndef ask(rows):\n    reply = ChatCompletion(**{COMPLETION})\n"
    cases.write("app.py", f"{code}    return {returned}")
    cases.write("task.yaml", CONTRACT.replace("predictions: pr.jsonl", "predict: 'app.py:ask', isolate: false"))
    run = cases.evaluate()
    assert run.code == 0, run.text


def test_a_failed_case_is_named_with_what_it_broke_and_no_value_is_published(cases):
    assert cases.evaluate().code == 0
    answers(cases, capital="Paris, or Marseille, maybe", sum=None)
    run = cases.evaluate("--eval-html=page.html")
    assert (run.code, run.value("pr", "expectations")) == (1, 0)
    assert "  failed     capital: not-contains (cases.yaml:5)\n             sum: no answer\n" in run.text
    assert "the answers are in evalcontract-report/changes/task/pr.expectations.not-right.csv" in run.text
    for name in ("evalcontract-report/report.json", "evalcontract-report/report.md", "page.html"):
        published = (cases.path / name).read_text()
        assert "cases.yaml:5" in published
        assert "Marseille" not in published + run.text
    for name in ("index.html", "task/pr.expectations.not-right.csv"):
        listed = (run.folder / "changes" / name).read_text()
        assert "not-contains: Marseille" in listed
        assert "Paris, or Marseille, maybe" in listed


def test_against_a_baseline_only_the_cases_that_got_worse_are_named(cases):
    contract = CONTRACT.replace("threshold: 1", "threshold: baseline")
    cases.write("task.yaml", contract + "  main: {predictions: main.jsonl}\nbaseline: main")
    answers(cases, "main.jsonl", capital="Lyon", sum="4")
    answers(cases, capital="Lyon", sum="5")
    text = cases.evaluate().text
    assert "failed     sum: equals (cases.yaml:9)\n" in text
    assert "capital:" not in text


def test_expectations_that_many_cases_share_do_not_name_a_slice(cases):
    words = ["zqfirst", "zqsecond"] * 40
    rows = (f"- {{id: r{n}, assert: [{{type: contains, value: {word}}}]}}\n" for n, word in enumerate(words))
    cases.write("cases.yaml", "".join(rows))
    contract = CONTRACT.replace("threshold: 1", "threshold: baseline")
    cases.write("task.yaml", contract + "  main: {predictions: main.jsonl}\nbaseline: main")
    answers(cases, "main.jsonl", **{f"r{n}": word for n, word in enumerate(words)})
    answers(cases, **{f"r{n}": words[0] for n in range(80)})
    run = cases.evaluate()
    assert "40 rows got worse" in run.text
    assert "zq" not in json.dumps(run.report)


def test_private_expectations_are_not_shown(cases):
    cases.write("task.yaml", CONTRACT.replace("id: id}", "id: id, private: [assert]}"))
    answers(cases, capital="Marseille", sum="4")
    run = cases.evaluate()
    assert "failed     capital\n" in run.text
    written = "".join(path.read_text() for path in run.folder.rglob("*.*") if path.is_file())
    assert not any(word in written + run.text for word in ("Marseille", "not-contains"))


@pytest.mark.parametrize(
    ("expectation", "message"),
    [
        ("{type: contians, value: a}", "unknown type `contians`; did you mean `contains`?"),
        ("{type: llm-rubric, value: a}", "unknown type `llm-rubric`"),
        ("Paris", "an expectation is a record with a `type`"),
        ("{type: contains, value: a, weight: 0}", "`contains` takes `type` and `value`, but no `weight`"),
        ("{type: not-contains}", "`not-contains` needs a `value` that is a text or a number"),
        ("{type: contains, value: [a]}", "`contains` needs a `value` that is a text or a number; for a list, use"),
        ("{type: contains-all, value: []}", "`contains-all` needs a `value` that lists texts"),
        ("{type: contains-any, value: [a, '']}", "`contains-any` has an empty item"),
        ("{type: regex, value: '(a'}", "`regex` has a pattern that JavaScript would refuse"),
        (
            r"{type: not-regex, value: 'a\Z'}",
            r"`not-regex` takes JavaScript's patterns, in which `\Z` is only a letter",
        ),
        ("{type: is-json, value: {type: dict}}", "`is-json` has an invalid schema at `$.type`"),
        ("{type: is-json, value: {pattern: '('}}", "`is-json` has an invalid schema at `$.pattern`"),
        (
            "{type: is-json, value: {items: {requird: [a]}}}",
            "`is-json` has a schema with the unknown keyword `requird`",
        ),
        ("{type: is-json, value: {format: colour}}", "`is-json` has a schema whose format `colour` cannot be checked"),
        ("{type: is-json, value: {$ref: '#'}}", "`is-json` has a schema whose `$ref` leads back to itself"),
        ("{type: tool-call, value: search}", "`tool-call` needs a `value` such as {name: search"),
        ("{type: tool-call, value: {name: a, args: {}}}", "`tool-call` takes `name` and `arguments`, but no `args`"),
        ("{type: not-contains, value: '{{secret}}'}", "this case has no `secret` to fill in"),
        ("{type: not-contains, value: '{{question | upper}}'}", "of templates, only {{COLUMN}} is filled in"),
        ("{type: not-contains, value: 'file://a.txt'}", "a value is not read from a `file://`"),
    ],
)
def test_a_mistake_is_refused_at_its_line_before_any_call(cases, expectation, message):
    cases.write("cases.yaml", f"{CASES}    - {expectation}\n")
    cases.write("app.py", "def ask(rows):\n    open('called', 'w').close()")
    cases.write("task.yaml", CONTRACT.replace("predictions: pr.jsonl", "predict: 'app.py:ask'"))
    run = cases.evaluate()
    assert run.code == 1
    assert f"cases.yaml:10: {message}" in run.text
    assert not (cases.path / "called").exists()


def test_a_schema_fetches_nothing(cases):
    with JudgeServer() as server:
        connections = []
        server.verify_request = lambda *request: connections.append(request)
        schema = {"properties": {"a": {"$ref": f"{server.url}/schema.json"}}}
        cases.write("cases.yaml", f"{CASES}    - {json.dumps({'type': 'is-json', 'value': schema})}\n")
        assert "nothing is fetched" in cases.evaluate().text
    assert connections == []


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CASES + "- {id: bare, question: Why?}", "cases.yaml:10: every case needs a list of expectations"),
        (CASES + "- {id: bare, assert: []}", "cases.yaml:10: every case needs a list of expectations"),
        (CASES + "  assert: []", "cases.yaml:10: duplicate key `assert`, first set on line 8"),
        (CASES + "- just text", "cases.yaml:10: each row must be a record"),
        (CASES + "- !!python/object:os.system {}", "cases.yaml:10: YAML tags such as"),
        (CASES.replace("id: sum", "id: capital"), "cases.yaml:6: `id` is `capital`; that id is repeated"),
        ("id: a\nassert: []", "cases.yaml:1: a table in YAML is a list of records"),
        ("# nothing yet", "cases.yaml is empty"),
        ("- " + "[" * 70 + "]" * 70, "cases.yaml:1: nested deeper than the limit of 64 levels"),
        (
            "- a0: &a0 [1]\n" + "".join(f"  a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(30)),
            "with its aliases expanded, the file is over the limit of 2,000,000 values",
        ),
    ],
    ids=range(10),
)
def test_a_broken_file(cases, text, message):
    cases.write("cases.yaml", text)
    assert message in cases.evaluate().text


def test_any_task_takes_yaml_and_codes_stay_text(project):
    project.write("data.yml", "\ufeff- {id: 007, label: no}\r\n- {id: 010, label: yes}\r\n")
    project.csv("pr.csv", id=["010", "007"], prediction=["yes", "yes"])
    project.write("task.yaml", "metric: {id: accuracy}\ndata: {path: data.yml, id: id, label: label}\n")
    project.write("task.yaml", (project.path / "task.yaml").read_text() + "candidates: {pr: {predictions: pr.csv}}")
    assert project.evaluate().value("pr", "accuracy") == 0.5


TESTS = [
    {"description": "greets", "vars": {"name": ["Ada", "Bo"]}, "assert": [{"type": "contains", "value": "{{name}}"}]},
    {"vars": {"name": "Cy"}, "metadata": {"topic": "tone"}, "assert": [{"type": "starts-with", "value": "Dear"}]},
]
CONFIGURATION = """
prompts: ["Greet {{name}}"]
providers: [echo]
defaultTest:
  vars: {name: nobody}
  assert: [{type: not-icontains, value: bo}]
tests:
"""


@pytest.fixture
def greeter(project):
    def run_on(name, text):
        project.write(name, text)
        project.write("app.py", "def ask(rows):\n    return [f'Hello {name}' for name in rows['name']]")
        contract = CONTRACT.replace("cases.yaml, id: id", name)
        project.write("task.yaml", contract.replace("predictions: pr.jsonl", "predict: 'app.py:ask', isolate: false"))
        return project.evaluate()

    return run_on


@pytest.mark.parametrize(
    ("name", "text", "passed", "line"),
    [
        ("tests.yaml", "".join(f"- {json.dumps(test)}\n" for test in TESTS), 2, 2),
        ("tests.jsonl", "".join(f"{json.dumps(test)}\n" for test in TESTS), 2, 2),
        ("tests.json", json.dumps(TESTS).replace("}, {", "},\n{"), 2, 2),
        ("promptfooconfig.yaml", CONFIGURATION + "".join(f"  - {json.dumps(test)}\n" for test in TESTS), 1, 8),
    ],
    ids=lambda value: value if str(value).endswith(("yaml", "json", "jsonl")) else "",
)
def test_promptfoos_tests_load_as_they_are(greeter, name, text, passed, line):
    run = greeter(name, text)
    assert run.value("pr", "expectations") == passed / 3
    assert f"row 3: starts-with ({name}:{line})" in run.text


@pytest.mark.parametrize(
    ("more", "message"),
    [
        ({"threshold": 0.5}, "promptfoo's `threshold` is not supported"),
        ({"options": {"transform": "output.trim()"}}, "promptfoo's `options` is not supported"),
        ({"vars": {"name": "file://name.txt"}}, "a variable is not read from a `file://`"),
        ({"metadata": {"name": "x"}}, "`name` would name two columns"),
    ],
)
def test_what_would_change_a_promptfoo_test_is_refused(greeter, more, message):
    run = greeter("tests.yaml", f"- {json.dumps(TESTS[0])}\n- {json.dumps(TESTS[1] | more)}")
    assert "tests.yaml:2: " in run.text
    assert message in run.text
