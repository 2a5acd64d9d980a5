"""A round trip through the real SynthWorld. Run it with `tox -e synthworld`."""

import json
import os
import subprocess

import pytest

from support.system_runs import copy_example, edit, said_of, standings

ENVIRONMENT = os.environ.get("EVALCONTRACT_SYNTHWORLD")  # a virtual environment that has it
# The value and support of sound, over and empty.
EXPECTED = {
    "edge_precision": [(1.0, 3), (0.6, 5), (None, 0)],
    "edge_recall": [(1.0, 3), (1.0, 3), (0.0, 3)],
    "edge_f1": [(1.0, 3), (0.7499999999999999, 3), (None, 3)],
    "citation_precision": [(1.0, 6), (0.75, 8), (None, 0)],
    "evidence_backed_recall": [(1.0, 3), (1.0, 3), (0.0, 3)],
}

pytestmark = pytest.mark.skipif(not ENVIRONMENT, reason="EVALCONTRACT_SYNTHWORLD is not set")


@pytest.fixture(autouse=True)
def _example(project):
    copy_example(project, "synthworld")
    (project.path / "venv").symlink_to(ENVIRONMENT)
    generate = "venv/bin/synthworld generate-public-connections --seed 20260719 --persona-count 10 --output input.json"
    assert generate in (project.path / "task.yaml").read_text()
    subprocess.run(generate.split(), check=True)


def table(run):
    values = [run.candidate(name)["values"] for name in ("sound", "over", "empty")]
    return {metric: [(own[metric]["value"], own[metric]["support"]) for own in values] for metric in EXPECTED}


def test_three_systems_are_ranked_and_replayed(project):
    run = project.run(report="first")
    assert standings(run) == {"sound": ("eligible", 1), "over": ("eligible", 2), "empty": ("unscoreable", None)}
    assert (run.code, table(run)) == (0, EXPECTED)
    assert '"unilateral_control", "value": "all", "outcome": "false_edge", "count": 2' in json.dumps(
        run.candidate("over")
    )
    project.write("systems.py", "raise SystemExit('a system ran')")
    again = project.run("--eval-replay=first")
    assert (again.code, standings(again), table(again)) == (0, standings(run), EXPECTED)


def test_scoring_against_another_world_is_invalid(project):
    edit(project, "task.yaml", "--persona-count, 10", "--persona-count, 20")
    run = project.run()
    assert (run.code, run.statuses["sound"]) == (1, "invalid")
    assert "checksum" in said_of(run, "sound")


def test_a_submission_of_the_wrong_shape_is_invalid(project):
    edit(project, "systems.py", '"neighbor"', '"cousin"')
    run = project.run()
    assert (run.code, run.statuses["sound"]) == (1, "invalid")
    assert "validate.py" in said_of(run, "sound")
