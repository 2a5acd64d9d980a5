"""Contracts that are too large, and contracts that are damaged at random."""

import copy
import json
import os
import random
from pathlib import Path

import pytest
import yaml

from pytest_evalcontract.cli import main
from pytest_evalcontract.contract.errors import ContractError
from pytest_evalcontract.contract.load import load
from pytest_evalcontract.contract.meaning import fingerprint
from pytest_evalcontract.tasks.registry import known_names

from support.contracts import OURS, PACKAGE

ROUNDS = int(os.environ.get("EVALCONTRACT_FUZZ_ROUNDS", "250"))


def test_oversized_contracts_are_refused_within_ten_seconds(project):
    bomb = "".join(f"k{n + 1}: &k{n + 1} [{', '.join([f'*k{n}'] * 9)}]\n" for n in range(30))
    project.write("bomb/task.yaml", f"metric: &k0 x\n{bomb}")
    project.write("text/task.yaml", f"metric: &k0 {'x' * 500_000}\n{bomb}")
    project.write("flow/task.yaml", "metric: " + "[" * 10_000 + "]" * 10_000)
    project.write("block/task.yaml", "metric:\n" + "- " * 10_000 + "x")
    project.write(
        "alias/task.yaml", "metric: &k0 x\n" + "".join(f"k{n + 1}: &k{n + 1} [*k{n}]\n" for n in range(10_000))
    )
    os.truncate(project.write("huge/task.yaml", OURS), 10**9)
    result = project.pytester.runpytest_subprocess("--eval-contract", timeout=10)
    assert result.ret == pytest.ExitCode.INTERRUPTED
    expanded = "with its aliases expanded, the file is over the limit of 200,000 values or 16,777,216 characters"
    for message in (
        f"bomb/task.yaml:7: {expanded}",
        f"text/task.yaml:3: {expanded}",
        "flow/task.yaml:1: nested deeper than the limit of 64 levels",
        "block/task.yaml:2: nested deeper than the limit of 64 levels",
        "alias/task.yaml:65: nested deeper than the limit of 64 levels",
        "huge/task.yaml:1: the file is over the size limit of 1,048,576 bytes",
    ):
        assert message in result.stdout.str()


def test_the_limit_of_candidates_counts_expanded_stars(project, capsys):
    for number in range(100):
        project.write(f"out/{number}.csv", "")
    project.write("task.yaml", OURS + "".join(f"  c{n}: {{predictions: 'out/*.csv'}}\n" for n in range(100)))
    assert main(["check", "task.yaml"]) == 1
    assert "task.yaml:6: `candidates` is over the limit of 10,000" in capsys.readouterr().out


TASK = PACKAGE | {
    "task.pytest.yaml": """\
data: {path: truth.csv, positive: a, private: [note]}
secondary_metrics:
  - {id: cost, function: "cost.py:cost", kwargs: {k: [1]}, by: site}
  - {id: kind, judge: {rubric: {id: clear, version: v1}, panel: [{base_url: "http://judge.invalid", model: m}]}}
evaluation:
  constraints: [{component: ms, op: "<=", threshold: baseline, factor: 2, tolerance: {relative: 0.1, ulp: 1}}]
candidates:
  old: &old {model: "m.py:build", checkpoint: m.pt, kwargs: {width: 2}}
  new: {<<: *old, git: main, setup: [make], env: {A: b}}
  run: {predictions: "out/*.csv"}
baseline: old
gate: [new, run]
"""
}
VALIDATION = {
    "validation.yaml": """\
task: A faster solver
artifacts:
  - {path: out.npy, reference: ref.npy, expected_dimensions: {x: 2}, numerical_tolerances: {relative: 1e-6}}
validators: [Look at it]
objective: {check: bench, metric: step_ms, direction: lower, trials: 10}
thresholds: {minimum: 1.2x, target: 2x}
metrics: {step_ms: {semantics: relative, tolerance: 5%}}
environment: {python: "3.11"}
candidates: {old: {git: main}, new: {args: [-v], env: {A: b}}}
baseline: old
scope: ["src/**"]
""",
    "verifiers.yaml": """\
version: 2
checks:
  - {id: bench, description: Times it, command: [python, bench.py], cwd: ., timeoutMs: 1000, tags: [speed]}
""",
}
PIECES = [*":-[]{},&*!|>'\"#%?\n\t\r \0\\", "<<: ", "&a ", "*a", "---\n", "\\0", "\\ud800", "1e999", "\u2028", "é", "~"]
VALUES = [
    None,
    True,
    0,
    -1,
    0.5,
    1e308,
    10**200,
    float("nan"),
    "",
    " ",
    "\0",
    "*",
    "..",
    "x" * 5000,
    "baseline",
    [],
    {},
]
VALUES += [[None], [[]], [{}], {"id": {}}, {"": ""}, "1e999x", "1e999%", "fixture:x"]


class Memory:
    def __init__(self, files):
        self.files = {Path("/p", name): content for name, content in files.items()}

    def read(self, path, most):
        if path not in self.files:
            raise FileNotFoundError(2, "No such file")
        return self.files[path][:most]

    def is_file(self, path):
        return path in self.files

    def glob(self, folder, pattern):
        return [pattern.replace("*", "one")]


def damaged_bytes(text, dice):
    content = text.encode()
    for _ in range(dice.randint(1, 3)):
        at = dice.randrange(len(content) + 1)
        piece = dice.choice([b"", dice.choice(PIECES).encode(), dice.randbytes(1), content[at // 2 :][:20]])
        content = content[:at] + piece + content[at + dice.choice([0, 0, 1, 8]) :]
    return content


def slots(node):
    for key in node if isinstance(node, dict) else range(len(node)) if isinstance(node, list) else ():
        yield node, key
        yield from slots(node[key])


def damaged_structure(text, dice):
    tree = yaml.load(text.replace("\t", " "), yaml.CSafeLoader)
    for _ in range(dice.randint(1, 2)):
        places = list(slots(tree))
        if not places:
            break
        (node, key), (other, other_key) = dice.choice(places), dice.choice(places)
        action = dice.randrange(4)
        if action == 0:
            del node[key]
        elif action == 1 and isinstance(node, dict):
            node[str(other_key)] = copy.deepcopy(other[other_key])
        else:
            node[key] = copy.deepcopy(other[other_key] if action == 2 else dice.choice(VALUES))
    return yaml.dump(tree, Dumper=yaml.CSafeDumper).encode()


@pytest.mark.parametrize("damage", [damaged_bytes, damaged_structure])
@pytest.mark.parametrize("files", [TASK, VALIDATION], ids=["task", "validation"])
def test_a_damaged_contract_loads_or_is_refused_with_a_place(files, damage):
    clean = {name: text.encode() for name, text in files.items() if not name.endswith(".py")}
    path, outcomes = Path("/p", next(iter(files))), set()
    load(path, Memory(clean), known_names())
    for seed in range(ROUNDS):
        dice = random.Random(seed)
        (name,) = dice.choices(list(clean), list(map(len, clean.values())))
        try:
            contract = load(path, Memory(clean | {name: damage(files[name], dice)}), known_names())
            outcomes.add(bool(json.dumps(fingerprint(contract))))
        except ContractError as error:
            outcomes.add(False if error.faults and all(at.line > 0 and text for at, text in error.faults) else seed)
    assert outcomes == {True, False}
