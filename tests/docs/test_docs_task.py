"""The reference pages for task contracts and their files: their examples run, and their tables match the code."""

import re
import shlex

import pytest
import yaml

from pytest_evalcontract.artifacts.formats import VARIABLE_BYTES
from pytest_evalcontract.cli import main
from pytest_evalcontract.contract import candidates
from pytest_evalcontract.contract.task import schema
from pytest_evalcontract.contract.yaml import document
from pytest_evalcontract.host import commands
from pytest_evalcontract.importers import files
from pytest_evalcontract.report import store
from pytest_evalcontract.tables import unpacking
from pytest_evalcontract.tables.readers import excel, reader
from pytest_evalcontract.tasks.registry import known_names
from pytest_evalcontract.verdict import payload

from support import ROOT


def pages(*names):
    return "".join((ROOT / f"docs/reference/{name}.md").read_text(encoding="utf-8") for name in names)


TASK = pages("task-yaml", "metrics", "health", "constraints", "ranking", "judges", "other-tools")
FILES = pages("files", "finished-values")


def blocks(page):
    return re.findall(r'^```(\w+)(?: title="(.*?)")?\n(.*?)^```', page, re.MULTILINE | re.DOTALL)


NAMED = {title: text for _, title, text in blocks(TASK + FILES) if title}
# The baseline rules extend another contract, so test_baselines_page.py runs them.
SMALLEST, *ADDITIONS = (
    text for language, title, text in blocks(TASK) if language == "yaml" and not title and "factor: 0.5" not in text
)


@pytest.fixture
def example(project):
    for name, text in NAMED.items():
        if not name.endswith(".yaml"):
            project.write(name, text)
    for name in ("small.csv", "large.csv", "runs/lr1.csv"):
        project.write(name, NAMED["labels.csv"])
    project.write("task.yaml", SMALLEST)
    return project


def test_the_commands(example):
    (script,) = (text for language, _, text in blocks(TASK + FILES) if language == "sh")
    for program, *arguments in (shlex.split(line, comments=True) for line in script.splitlines()):
        run = {"evalcontract": main, "pytest": lambda args: example.pytester.runpytest(*args).ret}[program]
        assert run(arguments) == 0


@pytest.mark.parametrize("addition", ADDITIONS, ids=lambda text: "-".join(re.findall(r"\w+", text)[:2]))
def test_each_addition_passes(example, addition):
    if "sklearn" in addition:
        pytest.importorskip("sklearn")
    example.write("task.pytest.yaml", addition)
    run = example.run()
    assert run.code == 0
    assert all(run.value("small", metric["id"]) for metric in yaml.safe_load(addition).get("secondary_metrics", []))


def test_the_companion_of_a_package(example):
    example.write(
        "task.yaml",
        """
        task_data_path:
          {module: t, symbol: T, config: {id_column: sample_id, label_column: label, classes: [cat, dog]}}
        metric: {id: accuracy}
        """,
    )
    example.write("task.pytest.yaml", NAMED["task.pytest.yaml"])
    example.write("deliverables/1.json", NAMED["indexes.json"])
    assert example.run().value("run-1", "accuracy") == 0.75


@pytest.mark.parametrize("index", [0, 1])
def test_the_files_have_the_stated_accuracy(example, index):
    contracts = [text for language, _, text in blocks(FILES) if language == "yaml"]
    assert len(contracts) == 2
    example.write("task.yaml", contracts[index])
    run = example.run()
    assert run.code == 0
    assert {run.value(name, "accuracy") for name in run.statuses} == {0.75}


def test_every_key_and_built_in_name_is_documented():
    nodes = "TaskFile MetricEntry Data Candidate Health EvaluationSection "
    nodes += "Component Constraint Tolerance Selection Term Rubric"
    names = {*known_names().metrics, *known_names().health_checks, *known_names().health_checks.values()}
    names |= {key for node in nodes.split() for key in getattr(schema, node).model_fields}
    assert names - set(re.findall(r"\w+", TASK)) == set()


def test_the_stated_limits_are_the_enforced_ones():
    enforced = [document.FILE_BYTES, document.NESTING, document.VALUES, document.TEXT_BYTES, candidates.MOST]
    enforced += [commands.LOG_BYTES, commands.PAYLOAD_BYTES, files.JSON_BYTES, store.REPORT_BYTES]
    enforced += [reader.LINE_BYTES, unpacking.UNPACKED_BYTES, unpacking.MOST_RATIO, VARIABLE_BYTES, excel.CELLS]
    enforced += [payload.MOST_KEYS, payload.MOST_NUMBERS, payload.MOST_DIMENSIONS]
    assert {f"{limit:,}" for limit in enforced} <= set(re.findall(r"\d+(?:,\d{3})*", pages("limits")))
