"""`extends`: what is inherited, what wins, where a fault is said to be, and how an edit is reviewed."""

import json
import re
from typing import get_args

import pytest

from pytest_evalcontract.cli import main
from pytest_evalcontract.contract.errors import ContractError
from pytest_evalcontract.contract.load import load
from pytest_evalcontract.contract.task import extends
from pytest_evalcontract.contract.task.schema import TaskFile
from pytest_evalcontract.contract.yaml.fields import Node, Reference
from pytest_evalcontract.host.files import WorkingTree
from pytest_evalcontract.tasks.registry import known_names

SHARED = """\
metric: {id: accuracy}
secondary_metrics: [{id: own, direction: higher, function: "own.py:one"}]
data: {path: truth.csv, id: id, label: label}
evaluation:
  constraints:
    - {component: accuracy, op: ">=", threshold: 0.9}
    - {component: accuracy, op: ">=", threshold: 0.1, each: label}
    - {component: own, op: ">=", threshold: 1}
"""
OWN = "extends: ../shared/rules.yaml\ncandidates: {pr: {predictions: pr.csv}}\n"
LOWER = 'evaluation:\n  constraints: [{component: accuracy, op: ">=", threshold: 0.7}]\n'


@pytest.fixture
def team(project):
    project.write("shared/rules.yaml", SHARED)
    project.write("shared/own.py", "def one(y_true, y_pred):\n    return 1\n")
    project.csv("shared/truth.csv", id=range(10), label=list("ababababab"))
    for name in "ab":
        project.write(f"{name}/task.yaml", OWN)
        project.csv(f"{name}/pr.csv", id=range(10), prediction=list("ababababba"))
    return project


def loaded(project, **files):
    """`base="..."` writes base.yaml."""
    for name, text in files.items():
        project.write(f"{name.replace('__', '/')}.yaml", text)
    return load(project.path / "a/task.yaml", WorkingTree(), known_names())


def faults(project, **files):
    with pytest.raises(ContractError) as raised:
        loaded(project, **files)
    return raised.value.shown(project.path)


def test_an_inherited_rule_holds_and_its_failure_names_the_shared_line(team):
    run = team.evaluate("a")
    assert run.code == 1
    assert "shared/rules.yaml:6: pr: accuracy >= 0.9 does not hold" in run.text
    assert run.value("pr", "own") == 1
    assert "shared/rules.yaml" in run.report["provenance"]["files"]


def test_a_contract_that_only_extends_is_found(team):
    team.write("shared/rules.yaml", SHARED + "candidates: {pr: {predictions: ../a/pr.csv}}")
    team.write("b/task.yaml", "extends: ../shared/rules.yaml")
    assert team.evaluate("b").value("pr", "accuracy") == 0.8


@pytest.mark.parametrize(
    ("rule", "is_replaced"),
    [
        ('{component: accuracy, op: ">=", threshold: 0.7}', True),
        ('{component: accuracy, op: ">", threshold: 0.7}', False),
        ('{component: accuracy, op: ">=", threshold: 0.7, each: id}', False),
        ('{component: accuracy, op: ">=", threshold: baseline}', False),
        ('{component: own, op: ">=", threshold: 0.7}', False),
    ],
)
def test_a_constraint_replaces_only_its_like(team, rule, is_replaced):
    contract = loaded(team, a__task=f"{OWN}baseline: pr\nevaluation: {{constraints: [{rule}]}}")
    assert ("accuracy >= 0.9" not in map(str, contract.constraints)) == is_replaced
    assert "accuracy >= 0.1 in each label" in map(str, contract.constraints)


def test_this_file_wins_and_lists_of_rules_add_up(team):
    shared = SHARED + "pass_env: [A, B]\nseeds: [1, 2]\nassume: {independent_rows: They are.}\n"
    own = (
        'extends: ../shared/rules.yaml\ncandidates: {pr: {predictions: "{seed}.csv"}}\npass_env: [B, C]\nseeds: [3]\n'
        "data: {label: other}\nsecondary_metrics: [{id: own, direction: lower}, {id: f1}]"
    )
    contract = loaded(team, shared__rules=shared, a__task=own)
    assert (contract.data.path, contract.data.label) == ("../shared/truth.csv", "other")
    assert (contract.pass_env, contract.spec.seeds, contract.assume) == (("A", "B", "C"), [3], {})
    assert list(contract.quantities) == ["accuracy", "own", "f1"]
    own = contract.quantities["own"]
    assert (own.direction, own.metric.function) == ("lower", "../shared/own.py:one")


def test_another_primary_metric_inherits_none_of_the_old_ones_keys(team):
    shared = 'metric: {id: own, direction: higher, function: "own.py:one"}\ndata: {path: truth.csv, label: label}'
    contract = loaded(team, shared__rules=shared, a__task=OWN + "metric: {id: accuracy}")
    assert contract.spec.metric.written() == {"id": "accuracy"}


def test_paths_start_at_the_file_that_holds_them(team):
    team.write("deep/er/score.py", "")
    base = """
        protect: ["truth/**", /absolute]
        evaluator: {command: [python, score.py, --with=score.py, missing.py, "{predictions}"]}
        task_health: {config: health.yaml}
        candidates: {old: {model: "pkg.models:build", checkpoint: ../old.pt}}
    """
    health = 'roster: [{gate_id: g, function: "check.py:ok", disposition: blocking}]'
    shared = "extends: ../deep/er/base.yaml\n" + SHARED
    contract = loaded(team, deep__er__base=base, deep__er__health=health, shared__rules=shared)
    assert contract.spec.protect == ["../deep/er/truth/**", "/absolute"]
    assert contract.evaluator.command[:4] == [
        "python",
        "../deep/er/score.py",
        "--with=../deep/er/score.py",
        "missing.py",
    ]
    assert contract.candidates["old"].written() == {"model": "pkg.models:build", "checkpoint": "../deep/old.pt"}
    assert contract.candidates["pr"].predictions == "pr.csv"
    assert contract.folder_of(contract.roster[0].place("function")) == team.path / "deep/er"


def references_in(schema, prefix=""):
    for name, field in schema.model_fields.items():
        waiting = [field.annotation]
        for annotation in waiting:
            if annotation == Reference:
                yield prefix + name
            elif isinstance(annotation, type) and issubclass(annotation, Node):
                yield from references_in(annotation, f"{prefix}{name}.")
            else:
                waiting += get_args(annotation)


def test_every_key_that_names_code_is_known_to_start_at_its_file():
    known = {place.replace(".*", "") for place in extends.CODE}
    assert set(references_in(TaskFile)) - known == {"task_health.roster.function"}  # which has a folder of its own


def test_a_shared_files_companion_is_inherited_too(team):
    team.write("shared/rules.pytest.yaml", "pass_env: [A]")
    assert loaded(team).pass_env == ("A",)


def test_two_files_may_share_a_base_but_not_disagree(team):
    files = {
        "shared__left": "extends: rules.yaml\ngate: any",
        "shared__right": "extends: rules.yaml\n\ngate: all",
        "a__task": OWN.replace("../shared/rules.yaml", "[../shared/left.yaml, ../shared/right.yaml]"),
    }
    expected = "shared/right.yaml:3: `gate` has another value in left.yaml:2; set it in the file that extends both"
    assert faults(team, **files) == expected
    contract = loaded(team, a__task=files["a__task"] + "gate: [pr]")
    assert (contract.gate, len(contract.constraints), len(contract.quantities)) == (["pr"], 3, 2)


@pytest.mark.parametrize(
    ("shared", "expected"),
    [
        (SHARED.replace("0.9", "90%"), "shared/rules.yaml:6: `threshold` must be a number"),
        (SHARED.replace("component: own", "component: onw"), "shared/rules.yaml:8: unknown component `onw`"),
        (SHARED + "gaet: any", "shared/rules.yaml:9: unknown key `gaet`"),
        (SHARED + "[", "shared/rules.yaml:10: invalid YAML"),
        ("", "a/task.yaml:1: `rules.yaml` is empty, so there is nothing to inherit"),
        ("extends: gone.yaml", "shared/rules.yaml:1: cannot read `gone.yaml`"),
        ("extends: {file: x}\n" + SHARED, "shared/rules.yaml:1: `extends` must be a file or a list of files"),
        ("extends: rules.yaml", "shared/rules.yaml:1: `extends` makes a cycle: ../shared/rules.yaml -> ../shared/rul"),
        ("extends: ../a/task.yaml", "`extends` makes a cycle: task.yaml -> ../shared/rules.yaml -> task.yaml"),
    ],
)
def test_a_fault_is_named_where_it_is_written(team, shared, expected):
    (fault,) = faults(team, shared__rules=shared).splitlines()
    assert expected in fault


def test_a_chain_has_a_limit(team):
    chain = {f"shared__f{number}": f"extends: f{number + 1}.yaml" for number in range(20)}
    assert "deeper than the limit of 16 files" in faults(team, shared__rules="extends: f0.yaml", **chain)


def test_check_shows_the_contract_as_it_resolves(team, capsys):
    team.write("a/task.yaml", OWN + LOWER)
    assert main(["check", "a"]) == 0
    said = capsys.readouterr().out
    assert "the constraint on accuracy >= a number, of shared/rules.yaml:6, by a/task.yaml:4" in said
    assert "  data: {path: ../shared/truth.csv, id: id, label: label}" in said
    assert main(["check", "a", "--json"]) == 0
    facts = json.loads(capsys.readouterr().out)
    assert facts["extends"] == ["shared/rules.yaml"]
    assert [rule["threshold"] for rule in facts["resolved"]["evaluation"]["constraints"]] == [0.1, 1, 0.7]


def digests(run):
    return set(re.findall(r"--eval-accept-rules=(\w+)", run.text))


@pytest.fixture
def branch(team):
    team.commit()
    team.git("checkout", "-qb", "feature")
    return team


def test_one_edit_to_a_shared_file_has_one_digest(branch):
    branch.write("shared/rules.yaml", SHARED.replace("0.9", "0.5"))
    branch.write("shared/own.py", "def one(y_true, y_pred):\n    return 2\n")
    run = branch.evaluate("--eval-protect=main")
    (digest,) = digests(run)
    assert [contract["status"] for contract in run.report["contracts"]] == ["failed", "failed"]
    assert "the rules differ from main's through shared/own.py, shared/rules.yaml, so nothing was" in run.text
    assert "constraint accuracy >=': threshold 0.9 -> 0.5" in run.text
    accept = "--eval-protect=main", f"--eval-accept-rules={digest}"
    assert branch.evaluate(*accept).code == 0

    branch.write("b/task.yaml", OWN + LOWER)  # the digest does not cover a contract's own edit
    run = branch.evaluate(*accept)
    assert [contract["status"] for contract in run.report["contracts"]] == ["passed", "failed"]
    assert "threshold 0.5 -> 0.7" in run.text
    branch.write("shared/rules.yaml", SHARED.replace("0.9", "0.4"))  # nor a further one to the shared file
    assert branch.evaluate("a", *accept).code == 1


def test_moving_rules_into_a_shared_file_is_free_and_dropping_it_is_not(branch):
    branch.write("shared/base.yaml", SHARED)
    branch.write("shared/rules.yaml", "extends: base.yaml")
    assert not digests(branch.evaluate("--eval-protect=main"))
    branch.write(
        "a/task.yaml", OWN.replace("extends: ../shared/rules.yaml", SHARED.partition("\n")[0]) + "data: {path: x}"
    )
    assert "constraint own >=: threshold 1.0 -> (none)" in branch.evaluate("a", "--eval-protect=main").text
