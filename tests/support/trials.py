"""Seeded trials through the product: files are written, a contract is loaded, and its verdict is taken."""

import json
import tempfile
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from pytest_evalcontract.contract.load import load
from pytest_evalcontract.engine.start import evaluation_of
from pytest_evalcontract.host.files import WorkingTree
from pytest_evalcontract.host.run import Run
from pytest_evalcontract.tasks.registry import known_names
from pytest_evalcontract.verdict.decide import decide

ALLOWANCE = 0.02
_BATCH = [f"c{number}" for number in range(20)]  # each candidate's answers are drawn anew, so each is a trial
_COLUMNS = {"id": "id", "label": "label"}


def verdicts(contract, data, draw, trials):
    """`data`: the columns of each file of truth. `draw(rng)` gives those of each file of predictions, for one trial."""
    with tempfile.TemporaryDirectory() as name:
        root = Path(name)
        _write(root, data)
        (root / "task.yaml").write_text(json.dumps(contract))
        loaded, rng = load(root / "task.yaml", WorkingTree(), known_names()), np.random.default_rng(0)
        for _ in range(trials):
            _write(root, draw(rng))
            run = Run(root, root / "report", root / "scratch", job="")
            evaluation = evaluation_of(loaded, run)
            records = [evaluation.records(check.candidate, check.id)[0] for check in evaluation.plan.checks]
            run.close()
            assert all(record.outcome != "error" and not record.details.doubts for record in records), records
            yield decide(evaluation.plan, records)


def _write(root, files):
    for name, columns in files.items():
        pl.DataFrame(columns).write_parquet(root / f"{name}.parquet")


def _truth(ids, **more):
    return {"id": ids, "label": ids % 2, **more}


def _answers(ids, is_right):
    return {"id": ids, "prediction": (ids + ~is_right) % 2}


class Sets(NamedTuple):
    sizes: tuple
    are_copies: bool = False  # they have the same ids, and a row that one loses is lost in all
    cluster: int = 0  # rows in each; the clusters differ much in how many rows they lose
    losing: tuple = ()  # how much each set loses; by default all alike
    gain: float = 0.0  # the share of rows that are gained, and lost besides


def mean_pass_rate(sets, drop, trials):
    """How often a candidate passes whose true mean over the sets is `drop` below the baseline's."""
    starts = np.zeros(len(sets.sizes), int) if sets.are_copies else np.cumsum([0, *sets.sizes[:-1]])
    ids = {f"s{number}": starts[number] + np.arange(size) for number, size in enumerate(sets.sizes)}
    losses = np.array(sets.losing or [1] * len(ids), float)
    losses *= drop / losses.mean()
    everyone, missed = max(own[-1] for own in ids.values()) + 1, 0.1 if sets.gain else 0

    def draw(rng):
        was_right = rng.random(everyone) >= missed
        files = {f"main-{name}": _answers(own, was_right[own]) for name, own in ids.items()}
        for candidate in _BATCH:
            luck = rng.random(everyone)
            hardness = rng.exponential(size=everyone)[np.arange(everyone) // sets.cluster] if sets.cluster else 1
            for (name, own), loss in zip(ids.items(), losses, strict=True):
                is_right = np.where(
                    was_right, luck * (1 - missed) >= loss * hardness + sets.gain, luck * missed < sets.gain
                )
                files[f"{candidate}-{name}"] = _answers(own, is_right[own])
        return files

    rule = {"component": "accuracy", "op": ">=", "threshold": "baseline", "tolerance": {"absolute": ALLOWANCE}}
    test_sets = {name: {"path": f"{name}.parquet"} for name in ids}
    contract = {
        "metric": {"id": "accuracy"},
        "data": _COLUMNS | {"test_sets": test_sets} | ({"cluster": "site"} if sets.cluster else {}),
        "candidates": {name: {"predictions": f"{name}-{{set}}.parquet"} for name in ("main", *_BATCH)},
        "baseline": "main",
        "evaluation": {"constraints": [rule | {"confidence": 0.95}]},
    }
    data = {name: _truth(own, site=own // (sets.cluster or 1)) for name, own in ids.items()}
    return _share_eligible(contract, data, draw, trials)


def _share_eligible(contract, data, draw, trials):
    found = verdicts(contract, data, draw, trials // len(_BATCH))
    return np.mean([c.status == "eligible" for verdict in found for c in verdict.candidates if c.name in _BATCH])


def behind_rate(candidates, rows, drop, trials):
    """How often the first candidate is marked, which is `drop` worse than the others. Those are equally good.

    A fifth of the rows are a toss-up for each, so any two differ on a tenth.
    """
    ids, names = np.arange(rows), [f"c{number}" for number in range(candidates)]

    def draw(rng):
        luck = rng.random(rows)
        chances = [np.where(luck < 0.2, 0.5 - 5 * drop * (name == "c0"), luck > 0.3) for name in names]
        return {name: _answers(ids, rng.random(rows) < own) for name, own in zip(names, chances, strict=True)}

    contract = {
        "metric": {"id": "accuracy"},
        "data": _COLUMNS | {"path": "truth.parquet"},
        "candidates": {name: {"predictions": f"{name}.parquet"} for name in names},
        "evaluation": {"selection": {"kind": "primary", "confidence": 0.95}},
    }
    return np.mean(
        [verdict.candidates[0].behind for verdict in verdicts(contract, {"truth": _truth(ids)}, draw, trials)]
    )


def _labels(rng, ids, value):
    return _answers(ids, rng.random(len(ids)) < value)


def _labels_with_a_weak_group(rng, ids, value):
    return _labels(rng, ids, np.where(ids // 2 % 4, 0.99, value))


def _skewed_errors(rng, ids, value):
    return {"id": ids, "prediction": ids % 2 + value * rng.lognormal(-0.5, 1, len(ids))}


def _costs(rng, ids, value):
    return _answers(ids, ids >= 0) | {"cost": rng.exponential(value / np.log(20), len(ids))}


# The metric, the rule, and what draws the answers of a model with a given true value.
THRESHOLDS = {
    "accuracy >= 0.8": ({"of": "accuracy"}, ">=", 0.8, _labels),
    "accuracy >= 0.99": ({"of": "accuracy"}, ">=", 0.99, _labels),
    "macro_f1 >= 0.9": ({"of": "macro_f1"}, ">=", 0.9, _labels),
    "worst of 4 groups >= 0.8": ({"of": "accuracy", "by": "group"}, ">=", 0.8, _labels_with_a_weak_group),
    "mae <= 1, lognormal errors": ({"of": "mae"}, "<=", 1, _skewed_errors),
    "p95 <= 3": ({"key": "cost", "direction": "lower", "statistic": "p95"}, "<=", 3, _costs),
}


def threshold_pass_rate(name, rows, trials, value=None):
    """How often a model passes whose true value is the threshold, or else `value`."""
    (metric, op, threshold, answers), ids = THRESHOLDS[name], np.arange(rows)
    contract = {
        "metric": {"id": "m", **metric},
        "data": _COLUMNS | {"path": "truth.parquet"},
        "candidates": {candidate: {"predictions": f"{candidate}.parquet"} for candidate in _BATCH},
        "evaluation": {"constraints": [{"component": "m", "op": op, "threshold": threshold, "confidence": 0.95}]},
    }

    def draw(rng):
        return {candidate: answers(rng, ids, value or threshold) for candidate in _BATCH}

    return _share_eligible(contract, {"truth": _truth(ids, group=ids // 2 % 4)}, draw, trials)
