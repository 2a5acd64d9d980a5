"""`--eval-rows`: which rows a trial takes, and the list of those that a run found at fault."""

import json
from contextlib import suppress
from pathlib import Path

import numpy as np

from pytest_evalcontract.contract.identity import digest
from pytest_evalcontract.contract.model import TaskContract
from pytest_evalcontract.host.errors import EvidenceError
from pytest_evalcontract.host.files import write_whole
from pytest_evalcontract.host.run import Run
from pytest_evalcontract.systems.answers.saved import slug
from pytest_evalcontract.tables.columns import Array
from pytest_evalcontract.tables.dataset import Dataset
from pytest_evalcontract.tables.sampling import RandomOrder


def rows_of_trial(contract: TaskContract, run: Run, dataset: Dataset) -> Array:
    if isinstance(run.trial_rows, int):
        return RandomOrder(dataset, "trial").first_rows(run.trial_rows)
    if contract.set_name:
        raise EvidenceError(
            "--eval-rows=failed cannot take a mean over `test_sets`, as not all list rows; give a number"
        )
    lists = []
    for path in sorted(_folder(contract, run).glob("*.json")):
        with suppress(OSError, ValueError, KeyError, TypeError):
            saved = json.loads(path.read_bytes())
            lists.append((path.stat().st_mtime_ns, saved["job"], saved["ids"], np.array(saved["rows"], int)))
    if not lists:
        raise EvidenceError(f"--eval-rows=failed: no run has listed rows in {run.shown(run.report)}; run without it")
    _, job, ids, _ = max(lists, key=lambda entry: entry[0])
    if ids != _digest_of_ids(dataset):
        raise EvidenceError("--eval-rows=failed: the data has other rows than when they were listed; run without it")
    return np.intersect1d(dataset.scored_rows, np.concatenate([rows for _, own, _, rows in lists if own == job]))


def keep_listed(contract: TaskContract, run: Run, dataset: Dataset, name: str, rows: Array) -> None:
    """A trial leaves the list as it is, so that the next one takes the same rows."""
    if len(rows) and not run.trial_rows:
        content = json.dumps({"job": run.job, "ids": _digest_of_ids(dataset), "rows": rows.tolist()})
        with suppress(OSError):
            write_whole({_folder(contract, run) / f"{slug(name)}.json": content})


def _folder(contract: TaskContract, run: Run) -> Path:
    return run.report / "predictions" / slug(run.shown(contract.path)) / ".listed"


def _digest_of_ids(dataset: Dataset) -> str:
    return digest(dataset.size if dataset.index is None else dataset.index.ids.cast(str).str.join("\n").item())
