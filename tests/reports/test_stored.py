"""What users have stored must open in every later release. Never regenerate a folder of tests/stored: add one."""

import json
import shutil

import pytest

from pytest_evalcontract.cli import main

from support import ROOT


@pytest.fixture
def stored(project):
    shutil.copytree(ROOT / "tests/stored", project.path, dirs_exist_ok=True)
    return project


def test_a_report_merges_whole(stored):
    assert main(["merge", "v1", "--output=all"]) == 1
    old, new = (json.loads((stored.path / folder / "report.json").read_text()) for folder in ("v1", "all"))
    assert [contract["candidates"] for contract in new["contracts"]] == [c["candidates"] for c in old["contracts"]]


def test_saved_predictions_replay(stored):
    (stored.path / "system.py").unlink()
    run = stored.run("task.yaml", "--eval-replay=v1")
    assert (run.code, run.value("model", "accuracy")) == (0, 0.75)


def test_a_ledger_is_read_and_kept(stored):
    before = (stored.path / "v1/ledger.jsonl").read_text()
    run = stored.run("validation.yaml", report="v1")
    assert "working-tree, refuted on 2026-12-25" in run.text
    assert "rules differ" not in run.text
    assert (stored.path / "v1/ledger.jsonl").read_text().startswith(before)
