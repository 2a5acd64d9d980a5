"""Wherever a contract accepts a key, the key has an effect or is refused by name.

The places are listed in tests/support/keys/. A new key fails here until each place of its section gives it a value to
try. It must then change the run, unless the place lists it as refused or inert, and it must change one run at least.
"""

import json
import re
from dataclasses import replace
from typing import get_args

import pytest

from pytest_evalcontract.contract.errors import ContractError
from pytest_evalcontract.contract.load import load
from pytest_evalcontract.contract.task.schema import TaskFile
from pytest_evalcontract.contract.validation.schema import ValidationFile
from pytest_evalcontract.contract.yaml.fields import Node
from pytest_evalcontract.host.errors import NotMeasured
from pytest_evalcontract.host.files import WorkingTree
from pytest_evalcontract.tasks.registry import known_names

from support import ROOT
from support.engine import forget_modules_under
from support.judge_server import JudgeServer
from support.keys import task, validation
from support.keys.bench import Bench
from support.keys.places import SECTION, Beside, Stops, Together

PLACES = [*task.PLACES, *validation.PLACES]
IGNORED, PROSE = task.IGNORED | validation.IGNORED, task.PROSE | validation.PROSE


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


def refuse_cuda():
    raise NotMeasured("there is no GPU")


@pytest.fixture(scope="module")
def benches(tmp_path_factory):
    """One outside git, which is quicker, and one inside."""
    with JudgeServer() as server, pytest.MonkeyPatch.context() as patch:
        patch.setenv("KEYED_FILE", "b.csv")
        patch.setattr("pytest_evalcontract.host.gpu.require_cuda", refuse_cuda)  # asking torch takes seconds
        patch.setattr("pytest_evalcontract.host.machine._gpu", lambda: "Small 1")
        top = tmp_path_factory.mktemp("keys")
        yield {in_git: Bench(top / str(in_git), server, in_git=in_git) for in_git in (False, True)}
        forget_modules_under(top)


def without_and_with(place, key):
    assert key in place.values, f"give `{key}` a value to try in tests/support/keys/"
    value = place.values[key]
    base = place.base | value.others if isinstance(value, Beside) else place.base
    value = value.value if isinstance(value, Beside | Stops) else value
    return base, dict(value) if isinstance(value, Together) else base | {key: value}


def faults_of(bench, place, mapping):
    try:
        bench.load(place, mapping)
    except ContractError as error:
        return [fault.message for fault in error.faults]
    return []


def refuses(fault, key):
    """Whether the fault is that this key stands here: not that its value is malformed, or that another key is idle."""
    if "has no effect" in fault:
        return fault.startswith(f"`{key}` has no effect")
    return bool(re.search(f"`{key}[`:]", fault)) and not re.search("` must (be|not)|` is empty|^unknown key", fault)


def check_key(bench, place, key):
    if place.values.get(key) is SECTION:
        assert schemas_in(keys_of(place.schema)[key].annotation), "it holds no keys of its own"
        return
    base, mapping = without_and_with(place, key)
    if key in place.refused.split() or isinstance(place.values[key], Stops):
        assert faults_of(bench, place, base) == []
        faults = faults_of(bench, place, mapping)
        if key in place.refused.split():
            assert any(refuses(fault, key) for fault in faults), f"it is not refused by name: {faults}"
        else:
            assert any(re.search(place.values[key].message, fault) for fault in faults), faults
    elif key in place.inert.split():
        assert bench.results(place, mapping) == bench.results(place, base), "it has an effect after all"
    else:
        assert bench.results(place, mapping) != bench.results(place, base), "it is accepted and changes nothing"
        if base != place.base:
            assert_repeatable(bench, place, base)


def assert_repeatable(bench, place, mapping):
    if (first := bench.seen.get(bench.text(place, mapping))) is not None:
        assert bench.run(place, mapping) == first, "runs differ, so any key would seem to have an effect"


@pytest.mark.parametrize("place", PLACES, ids=lambda place: f"{place.schema.__name__}-{place.name}")
def test_each_key_has_an_effect_or_is_refused(benches, place):
    faults = []
    for key in keys_at(place):
        try:
            check_key(benches[place.in_git], place, key)
        except (AssertionError, ContractError) as error:
            faults.append(f"`{key}`: {str(error).splitlines()[0]}")
    assert not faults, "\n".join(faults)
    if place.around:
        assert_repeatable(benches[place.in_git], place, place.base)


@pytest.mark.parametrize(
    ("key", "listed", "complaint"),
    [
        ("features", {"inert": ""}, "changes nothing"),
        ("label", {"inert": "label"}, "has an effect after all"),
        ("label", {"refused": "label"}, "not refused by name"),
        ("label", {"refused": "label", "values": {"label": Together(id="id", classes=["0", "1"])}}, "not refused by"),
        ("label", {"refused": "label", "values": {"label": ["label"]}}, "not refused by name.*must be text"),
    ],
    ids=["no effect", "an effect", "no refusal", "the refusal of something else", "a malformed value"],
)
def test_a_wrong_claim_about_a_key_is_found_out(benches, key, listed, complaint):
    with pytest.raises(AssertionError, match=complaint):
        check_key(benches[False], replace(task.DATA_PLACES[0], **listed), key)


def test_an_idle_key_is_no_refusal_of_another_that_its_reason_names():
    fault = "`timeout_seconds` has no effect here: it limits only `setup`"
    assert (refuses(fault, "timeout_seconds"), refuses(fault, "setup")) == (True, False)


def test_every_section_has_a_place():
    tried = {place.schema for place in PLACES if not place.only}
    assert schemas_under(TaskFile) | schemas_under(ValidationFile) == tried


def test_no_key_is_refused_or_inert_in_every_place():
    every = {(place.schema.__name__, key) for place in PLACES for key in keys_of(place.schema)}
    working = {
        (place.schema.__name__, key)
        for place in PLACES
        for key in set(keys_at(place)) - {*place.refused.split(), *place.inert.split()}
    }
    assert every == working


def test_every_ignored_key_is_documented():
    page = (ROOT / "docs/reference/other-tools.md").read_text()
    assert not [key for keys in IGNORED.values() for key in keys.split() if not re.search(rf"[`.]{key}`", page)]


IDLE = """
metric: {id: accuracy}
data: {path: data.csv, id: id, label: label, features: [x]}
candidates:
  a:
    predictions: a.csv
    batch_size: 8
"""


def test_a_key_without_an_effect_stops_the_run_and_its_line_is_named(project):
    for name in ("data.csv", "a.csv"):
        project.write(name, task.FILES[name])
    project.write("task.yaml", IDLE)
    run = project.evaluate()
    assert run.code == 2
    assert "task.yaml:6: `batch_size` has no effect here: no `model` or `predict` makes this candidate's" in run.text
    project.write("task.yaml", IDLE.replace("    batch_size: 8\n", ""))
    assert project.evaluate().code == 0  # a hook may add a model, which `features` is for


def test_a_validation_contract_is_refused_alike(project):
    contract = {"checks": [validation.CHECK], "candidates": {"a": {"timeout_seconds": 5}}}
    project.write("validation.yaml", json.dumps(contract))
    run = project.evaluate()
    assert run.code == 2
    assert "validation.yaml:1: `timeout_seconds` has no effect here: it limits only `setup`" in run.text


def test_the_classes_of_a_siderius_template_do_not_stop_a_regression(project):
    template = {"task_data_path": {"symbol": "Rows", "module": "rows", "config": {"classes": ["0", "1"]}}}
    contract = task.task(metric={"id": "mae"}, data=task.DATA | {"task": "regression"}, **template)
    assert load(project.write("task.yaml", json.dumps(contract)), WorkingTree(), known_names()).data.classes


def idle_keys_under(*folders):
    paths, found = [path for folder in folders for path in folder.rglob("*.yaml")], []
    assert len(paths) > 5
    for path in paths:
        try:
            load(path, WorkingTree(), known_names())
        except ContractError as error:  # a rubric or a companion, unless a key is refused
            found += [fault.shown(ROOT) for fault in error.faults if "has no effect" in fault.message]
    return found


def test_no_example_or_template_has_an_idle_key():
    assert idle_keys_under(ROOT / "contracts", ROOT / "examples", ROOT / "example_project") == []


def test_no_file_of_another_tool_has_an_idle_key(samples):
    assert idle_keys_under(samples) == []
