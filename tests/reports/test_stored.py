"""What users have stored must open in every later release. Never regenerate a folder of tests/stored: add one."""

import json
import re
import shutil
import socket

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


@pytest.fixture
def released(project):
    """Five contracts, and the report folder that commit fb07d73 wrote for them."""
    shutil.copytree(ROOT / "tests/stored/fb07d73", project.path, dirs_exist_ok=True)
    return project


def contracts_in(folder):
    contracts = json.loads((folder / "report.json").read_text())["contracts"]
    for contract in contracts:
        contract["records"].sort(key=lambda record: (record["candidate"], record["check"]))  # their order means nothing
    return {contract["path"]: contract for contract in contracts}


def known_to(old, new):
    """`new` without the fields that have been added since `old`."""
    if isinstance(old, dict) and isinstance(new, dict):
        return {key: known_to(old[key], new[key]) for key in old if key in new}
    if isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        return list(map(known_to, old, new))
    return new


def values_in(contract):
    return {
        (candidate["name"], component): value["value"]
        for candidate in contract["candidates"]
        for component, value in candidate["values"].items()
    }


def test_a_report_with_every_kind_of_detail_merges_whole(released):
    job = (released.path / "report").rename(released.path / "job")  # messages name the folder, so the name is kept
    assert main(["merge", "job", "--output=report", "--eval-html=page.html"]) == 1
    old, new = contracts_in(job), contracts_in(released.path / "report")
    details = {key for contract in old.values() for record in contract["records"] for key in record["details"]}
    assert details > {"warnings", "tables", "confusion", "differences", "changes", "samples_ms", "samples", "seeds"}
    assert known_to(old, new) == old
    for name in ("page.html", "report/report.md"):
        text = (released.path / name).read_text()
        assert all(path in text for path in old)
        assert "never reads its" in text
        assert "29 rows got worse and 1 better" in text


def test_an_old_report_and_a_new_one_make_one_trend(released, capsys):
    shutil.copytree(released.path / "report", released.path / "history/old")
    released.evaluate("seeds", report="history/new")
    assert main(["trend", "history"]) == 0
    printed = capsys.readouterr().out
    assert "seeds/task.yaml: 2 runs" in printed
    assert len(re.findall(r"passed +0.92 ", printed)) == 2
    assert re.search(r"concurrent \(required\):\n.*\n.*failed +0.68\n", printed)


def test_the_saved_predictions_of_every_kind_of_system_replay(released):
    (released.path / "systems/system.py").unlink()
    run = released.evaluate("systems", "--eval-replay=report")
    assert values_in(run.contract) == values_in(contracts_in(released.path / "report")["systems/task.yaml"])
    assert [run.statuses[name] for name in ("main", "command", "concurrent")] == ["eligible", "eligible", "rejected"]
    assert run.check("concurrent", "evidence")["details"]["concurrency"] == 4
    assert "`system.py:build` never reads its `checkpoint` parameter" in run.text


def test_saved_predictions_of_seeds_replay(released):
    (released.path / "seeds/trained.py").unlink()
    run = released.evaluate("seeds", "--eval-replay=report")
    assert run.value("trained", "accuracy") == pytest.approx(0.92)


def test_the_ledger_of_an_experiment_is_read_and_kept(released):
    before = (released.path / "report/ledger.jsonl").read_text()
    run = released.evaluate("experiment", report="report")
    assert "wrong, refuted on 2026-12-30" in run.text
    assert "rules differ" not in run.text
    after = (released.path / "report/ledger.jsonl").read_text()
    assert after.startswith(before)
    assert len(after) > len(before)


def test_the_judge_cache_answers_without_a_call(released, monkeypatch):
    pytest.importorskip("openai")
    attempts = []

    def refuse(self, address):
        attempts.append(address)
        raise ConnectionRefusedError

    monkeypatch.setattr(socket.socket, "connect", refuse)
    run = released.evaluate("judged", report="report")
    assert (attempts, run.code, run.value("model", "correctness")) == ([], 0, 1)
    assert run.check("model", "metric:correctness")["details"]["cached"] == 4
