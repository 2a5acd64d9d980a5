"""Wherever a contract accepts a key, the key has an effect, is refused or gets a warning.

The places are listed in tests/support/keys/. A new key fails here until each place of its section gives it a value to
try. It must then change the run, unless the place lists it as refused or warned, or names a test that shows its effect.
"""

import ast
import json
import re
import shutil
from functools import cache
from itertools import accumulate, count
from pathlib import Path
from typing import get_args

import pytest

from pytest_evalcontract.contract.errors import ContractError
from pytest_evalcontract.contract.load import load
from pytest_evalcontract.contract.task.schema import TaskFile
from pytest_evalcontract.contract.validation.schema import Environment, ValidationFile
from pytest_evalcontract.contract.yaml.fields import Node
from pytest_evalcontract.engine.run import Run
from pytest_evalcontract.engine.start import evaluation_of
from pytest_evalcontract.engine.validation.history import annotated
from pytest_evalcontract.host import machine
from pytest_evalcontract.host.errors import NotMeasured
from pytest_evalcontract.host.files import WorkingTree
from pytest_evalcontract.tasks.registry import known_names

from support.judge_server import JudgeServer
from support.keys import task, validation
from support.keys.places import SECTION, Together

ROOT = Path(__file__).parents[2]
PLACES = [*task.PLACES, *validation.PLACES]
IGNORED, PROSE = task.IGNORED | validation.IGNORED, task.PROSE | validation.PROSE
NO_EFFECT = "has no effect here: "


def keys_of(schema):
    """Those that must do something, each with its field."""
    exempt = f"{IGNORED.get(schema, '')} {PROSE.get(schema, '')}".split()
    fields = {field.alias or name: field for name, field in schema.model_fields.items()}
    return {key: field for key, field in fields.items() if key not in exempt}


def keys_at(place):
    return place.only.split() or list(keys_of(place.schema))


def schemas_in(annotation):
    if isinstance(annotation, type) and issubclass(annotation, Node):
        return {annotation}
    return {schema for part in get_args(annotation) for schema in schemas_in(part)}


def schemas_under(schema):
    held = (inner for field in keys_of(schema).values() for inner in schemas_in(field.annotation))
    return {schema}.union(*map(schemas_under, held))


class Bench:
    """Loads and runs contracts in one folder. It goes round pytest, which would take ten times as long."""

    def __init__(self, folder, judge_url):
        self.folder, self.judge_url, self.known = folder, judge_url, known_names(candidates={})
        self.loaded, self.seen = {}, {}
        for name, text in (task.FILES | validation.FILES).items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_text(text)

    def load(self, place, mapping):
        text, path = self.text(place, mapping), self.folder / place.file
        if text not in self.loaded:
            path.write_text(text)
            self.loaded[text] = load(path, WorkingTree(), self.known)
        return self.loaded[text]

    def text(self, place, mapping):
        return json.dumps(place.around(mapping), indent=1).replace(task.JUDGE_URL, self.judge_url)

    def results(self, place, mapping):
        """The plan and what came of it. Messages and digests are left out, since they repeat what was written."""
        label = self.text(place, mapping)
        if label not in self.seen:
            self.seen[label] = self.run(self.load(place, mapping))
        return self.seen[label]

    def run(self, contract):
        work, ticks = self.folder / "work", accumulate(count())  # each call is slower than the last
        run = Run(self.folder, work / "report", work / "scratch", job="job", clock=lambda: next(ticks))
        evaluation = evaluation_of(contract, run)
        try:
            rules = annotated(evaluation, evaluation.rules) if evaluation.kind == "validation" else evaluation.rules
            found = [
                rules.model_dump(exclude={"identity", "digest", "warnings", "advice", "checks"}),
                evaluation.needs(),
            ]
            for check in rules.checks:
                record = evaluation.records(check.candidate, check.id)[0]
                is_waived = check.waived and record.outcome == "inconclusive"
                found.append((record.model_dump(exclude={"message"}), check.needed, check.cuda, is_waived))
            return found
        finally:
            run.close()
            shutil.rmtree(work, ignore_errors=True)


def refuse_cuda():
    raise NotMeasured("there is no GPU")


@pytest.fixture(scope="module")
def bench(tmp_path_factory):
    with JudgeServer() as server, pytest.MonkeyPatch.context() as patch:
        patch.setenv("KEYED_FILE", "b.csv")
        patch.setattr("pytest_evalcontract.host.gpu.require_cuda", refuse_cuda)  # asking torch takes seconds
        yield Bench(tmp_path_factory.mktemp("keys"), server.url)


@cache
def sources_of_tests(file):
    text = (ROOT / "tests" / file).read_text()
    lines, functions = text.splitlines(), [node for node in ast.parse(text).body if isinstance(node, ast.FunctionDef)]
    return {
        f.name: "\n".join(lines[min(n.lineno for n in [f, *f.decorator_list]) - 1 : f.end_lineno]) for f in functions
    }


def with_key(place, key):
    assert key in place.values, f"give `{key}` a value to try in tests/support/keys/"
    value = place.values[key]
    return dict(value) if isinstance(value, Together) else place.base | {key: value}


def check_key(bench, place, key):
    if key in place.shown_by:
        file, name = place.shown_by[key].split("::")
        assert re.search(rf"\b{key}\b", sources_of_tests(file)[name]), f"{name} does not mention it"
    elif place.values.get(key) is SECTION:
        assert schemas_in(keys_of(place.schema)[key].annotation), "it holds no keys of its own"
    elif key in place.refused.split():
        bench.load(place, place.base)
        with pytest.raises(ContractError, match=f"`{key}|has no effect|` only"):
            bench.load(place, with_key(place, key))
    elif key in place.warned.split():
        check_warning(bench, place, key)
    else:
        mapping = with_key(place, key)
        warnings = [fault.message for fault in bench.load(place, mapping).warnings]
        assert not [text for text in warnings if text.startswith(f"`{key}` {NO_EFFECT}")]
        assert bench.results(place, mapping) != bench.results(place, place.base), "it is accepted and changes nothing"


def check_warning(bench, place, key):
    mapping = with_key(place, key)
    found = [at for at, text in bench.load(place, mapping).warnings if text.startswith(f"`{key}` {NO_EFFECT}")]
    assert len(found) == 1, "it needs one warning"
    (at,) = found
    assert at.file.name == place.file
    assert bench.text(place, mapping).splitlines()[at.line - 1].strip().startswith(f'"{key}":')
    assert bench.results(place, mapping) == bench.results(place, place.base), "it has an effect after all"


@pytest.mark.parametrize("place", PLACES, ids=lambda place: f"{place.schema.__name__}-{place.name}")
def test_each_key_has_an_effect_or_says_that_it_has_none(bench, place):
    faults = []
    for key in keys_at(place):
        try:
            check_key(bench, place, key)
        except (AssertionError, ContractError, pytest.fail.Exception) as error:
            faults.append(f"`{key}`: {str(error).splitlines()[0]}")
    assert not faults, "\n".join(faults)
    if place.around and (first := bench.seen.get(bench.text(place, place.base))):
        assert bench.run(bench.load(place, place.base)) == first, "runs differ, so any key would seem to have an effect"


def test_every_section_has_a_place():
    tried = {place.schema for place in PLACES if not place.only}
    assert schemas_under(TaskFile) | schemas_under(ValidationFile) == tried


def test_no_key_is_refused_or_idle_in_every_place():
    every = {(place.schema.__name__, key) for place in PLACES for key in keys_of(place.schema)}
    working = {
        (place.schema.__name__, key)
        for place in PLACES
        for key in set(keys_at(place)) - {*place.refused.split(), *place.warned.split()}
    }
    assert every == working


def test_every_ignored_key_is_documented():
    page = (ROOT / "docs/reference/other-tools.md").read_text()
    assert not [key for keys in IGNORED.values() for key in keys.split() if not re.search(rf"[`.]{key}`", page)]


def test_task_config_gives_a_protocol_its_dtype(project):
    project.write("config.yaml", "forward_contract: {model_io: {input: {dtype: {admissible: [int64]}}}}")
    contract = task.evaluating(components=[task.measurement(task.LATENCY, {"input_shape": [1]})])
    path = project.write("task.yaml", json.dumps(contract | {"task_config": {"config": "config.yaml"}}))
    assert load(path, WorkingTree(), known_names()).quantities["cost"].protocol.dtype == "int64"


def test_a_pinned_gpu_is_looked_for(monkeypatch):
    monkeypatch.setattr(machine, "_gpu", lambda: "Small 1")
    assert machine.broken_pins(Environment(gpu="small")) == []
    assert machine.broken_pins(Environment(gpu="Large")) == ["gpu is pinned to Large, but is Small 1"]


def test_a_setup_is_ended_at_the_candidate_s_timeout(project):
    entry = {"git": "HEAD", "setup": ["sleep", "60"], "timeout_seconds": 0.01}
    project.write("validation.yaml", json.dumps({"checks": [validation.CHECK], "candidates": {"a": entry}}))
    project.commit()
    run = project.run("validation.yaml")
    assert "timed out" in run.check("a", "checkout")["message"]
    assert NO_EFFECT not in run.text


def write_with_features(project):
    project.write("data.csv", task.FILES["data.csv"])
    project.write("a.csv", task.FILES["a.csv"])
    return project.write(
        "task.yaml",
        """
        metric: {id: accuracy}
        data: {path: data.csv, id: id, label: label, features: [x]}
        candidates:
          a: {predictions: a.csv, batch_size: 8}
        """,
    )


def test_a_warning_reaches_the_terminal_and_changes_no_verdict(project):
    write_with_features(project)
    run = project.run()
    assert run.code == 0
    assert "task.yaml:2: `features` has no effect here: only a `model` without `predict` is run on them" in run.text
    assert "task.yaml:4: `batch_size` has no effect here: no `model` or `predict` makes this candidate's" in run.text


def test_a_validation_contract_s_warning_reaches_the_terminal(project):
    contract = {"checks": [validation.CHECK | {"command": ["true"]}], "candidates": {"a": {"timeout_seconds": 5}}}
    project.write("validation.yaml", json.dumps(contract))
    run = project.run("validation.yaml")
    assert run.code == 0
    assert "validation.yaml:1: `timeout_seconds` has no effect here: it limits only `setup`" in run.text


@pytest.mark.parametrize("supplied", [None, {"b": task.MODEL}], ids=["hooks are not loaded", "a hook adds a model"])
def test_no_warning_where_a_hook_may_give_the_key_its_effect(project, supplied):
    contract = load(write_with_features(project), WorkingTree(), known_names(supplied))
    assert [text.partition(" ")[0] for _, text in contract.warnings] == ["`batch_size`"]


def idle_keys_under(*folders):
    """For each contract there that loads, its warnings."""
    found = {}
    for path in (path for folder in folders for path in folder.rglob("*.yaml")):
        try:
            warnings = load(path, WorkingTree(), known_names(candidates={})).warnings
        except ContractError as error:  # a rubric or a companion, unless a key is refused
            warnings = error.faults
        found[path] = [fault.shown(ROOT) for fault in warnings if NO_EFFECT in fault.message]
    assert len(found) > 5
    return [warning for warnings in found.values() for warning in warnings]


def test_no_example_or_template_has_an_idle_key():
    assert idle_keys_under(ROOT / "contracts", ROOT / "examples", ROOT / "example_project") == []


def test_no_file_of_another_tool_has_an_idle_key(samples):
    assert idle_keys_under(samples) == []
