"""Whole contracts with and without `stop_early`, on seeded rows. Only the judge's server is left out."""

import tempfile
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple
from unittest.mock import patch

import numpy as np
import polars as pl
import yaml

from pytest_evalcontract.contract.load import load
from pytest_evalcontract.engine.start import evaluation_of
from pytest_evalcontract.host.files import WorkingTree
from pytest_evalcontract.host.run import Run
from pytest_evalcontract.judges.panel import Judged
from pytest_evalcontract.tasks.registry import known_names

ROWS, ALLOWANCE, CLUSTER = 2000, 0.03, 4
RUBRIC = {"schema_version": "siderius.rubric/v1", "id": "r", "version": "v1", "scale_min": 1, "scale_max": 5}
RUBRIC["criteria"] = [{"name": "right", "description": "Is it right?", "weight": 1}]
JUDGE = {"rubric": {"id": "r", "version": "v1"}, "panel": [{"base_url": "http://127.0.0.1:1/v1", "model": "m"}]}


class Trial(NamedTuple):
    has_passed: bool
    share_of_rows: float


def answers(design, loss, noise, rng):
    """Each arm's score for each row. `noise` is the share of rows that differ by chance, either way."""
    chance = np.full(ROWS, loss)
    if design == "clusters":  # a tenth of them hold all the loss
        chance = np.repeat(rng.random(ROWS // CLUSTER) < 0.1, CLUSTER) * loss * 10
    if design == "each":  # one of two slices does
        chance = chance * (np.arange(ROWS) % 2)
    if design == "judge":  # a lost row loses one, two or three of four steps
        steps, draw = rng.integers(1, 4, ROWS) / 4, rng.random(ROWS)
        is_lost = draw < 2 * loss + noise / 2
        return 1 - steps * is_lost, 1 - steps * (draw > 1 - noise / 2)
    draw = rng.random(ROWS)
    is_lost = (rng.random(ROWS) < chance) | (draw < noise / 2)
    is_gained = rng.random(ROWS) < noise / 2 * (1 - chance)
    return (~is_lost).astype(int), (~is_gained).astype(int)


def contract(design, stops_early):
    rule = {"component": "accuracy", "op": ">=", "threshold": "baseline", "confidence": 0.95}
    rule |= {"tolerance": {"absolute": ALLOWANCE}} | ({"each": "site"} if design == "each" else {})
    data = {"path": "data.parquet", "label": "label"} | ({"cluster": "group"} if design == "clusters" else {})
    written = {"metric": {"id": "accuracy"}, "data": data, "evaluation": {"constraints": [rule]}}
    if design == "judge":
        rule["component"] = "good"
        written |= {"metric": {"id": "good", "judge": JUDGE}, "rubrics": [{"config": "rubric.yaml"}]}
    arms = {name: {"predictions": f"{name}.parquet"} for name in ("main", "pr")}
    return yaml.safe_dump(written | {"candidates": arms, "baseline": "main", "stop_early": stops_early})


def graded(sources, baseline, entry, judge, rows):
    return Judged([float(answer) for answer in rows.predicted], None, {}, reasons=[""] * len(rows))


def trials(design, loss, count, *, noise=0.02, stops_early=True):
    with ExitStack() as stack:
        root = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        stack.enter_context(patch("pytest_evalcontract.engine.task.judged._judged", graded))
        stack.enter_context(patch("pytest_evalcontract.engine.task.changes.Explainer._changes", return_value=None))
        rows = np.arange(ROWS)
        pl.DataFrame({"label": 1, "site": rows % 2, "group": rows // CLUSTER}).write_parquet(root / "data.parquet")
        (root / "rubric.yaml").write_text(yaml.safe_dump(RUBRIC))
        (root / "task.yaml").write_text(contract(design, stops_early))
        loaded = load(root / "task.yaml", WorkingTree(), known_names())
        for seed in range(count):
            for name, scores in zip(
                ("pr", "main"), answers(design, loss, noise, np.random.default_rng(seed)), strict=True
            ):
                pl.DataFrame({"prediction": scores}).write_parquet(root / f"{name}.parquet")
            run = Run(root, root / "report", root / "scratch", "job")
            evaluation = evaluation_of(loaded, run)
            evidence, _, rule = (
                evaluation.record("pr", check.id) for check in evaluation.plan.checks if check.candidate == "pr"
            )
            assert rule.outcome != "error", rule.message
            used = evidence.details.rows_used
            yield Trial(rule.outcome == "passed", used.used / ROWS if used else 1)
            run.close()
