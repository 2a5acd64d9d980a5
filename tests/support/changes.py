"""Test sets with a known fault, or with none, for the search that says what changed."""

import numpy as np
import polars as pl

from pytest_evalcontract.explain.facets import facets_of
from pytest_evalcontract.explain.search import find_slices
from pytest_evalcontract.explain.shortfalls import score_shortfalls
from pytest_evalcontract.metrics.intervals.arms import Arms
from pytest_evalcontract.metrics.scored import Scored
from pytest_evalcontract.tables.rows import LabelRows, TruthRows
from pytest_evalcontract.tasks import classification, regression

LANGUAGES = ["english", "french", "hindi", "tamil", "welsh"]
DEVICES = ["kiosk", "laptop", "phone", "tablet"]
PLANTED = "language = tamil and device = kiosk"
DESIGNS = {
    "no change": {},
    "a uniform drop": {"drop": 0.05},
    "clusters": {"clusters": 200},
    "clusters and a uniform drop": {"clusters": 200, "drop": 0.05},
    "40 clusters and a uniform drop": {"clusters": 40, "drop": 0.05},
    "weights and a uniform drop": {"is_weighted": True, "drop": 0.05},
    "skewed errors and a uniform drop": {"is_skewed": True, "drop": 0.05},
}

BUILT_INS = {each.id: each for task in (classification.TASK, regression.TASK) for each in task.metrics}
DESIGNS_OF_LIMITS = {
    "accuracy, 10% wrong": {},
    "accuracy, 90% wrong": {"wrong": 0.9},
    "accuracy, 400 rows": {"rows": 400},
    "accuracy, clusters": {"clusters": 200},
    "accuracy, weights": {"is_weighted": True},
    "precision": {"metric": "precision"},
    "roc_auc": {"metric": "roc_auc"},
    "mae, skewed errors": {"metric": "mae"},
    "r2, a truth that follows a column": {"metric": "r2"},
}


def columns(rng, units):
    drawn = {"language": rng.choice(LANGUAGES, units), "device": rng.choice(DEVICES, units)}
    drawn |= {f"tag{size}": rng.integers(size, size=units) for size in (2, 3, 6, 8)}
    return pl.DataFrame(drawn | {"age": rng.normal(40, 10, units), "length": rng.lognormal(3, 1, units)})


def trial(seed, *, rows=4000, drop=0.0, planted=0.0, clusters=None, is_weighted=False, is_skewed=False):
    """The slices that are named, and how many were tried. The rows of a cluster share their columns and their luck."""
    rng = np.random.default_rng(seed)
    units = np.arange(rows) if clusters is None else rng.choice(clusters, rows, p=rng.dirichlet([3] * clusters))
    frame = columns(rng, clusters or rows)[units]
    is_planted = ((frame["language"] == "tamil") & (frame["device"] == "kiosk")).to_numpy()
    if is_skewed:
        gains = rng.lognormal(0, 1, rows) - rng.lognormal(4 * drop, 1, rows)
    else:
        luck = np.ones((2, rows)) if clusters is None else rng.gamma(1, 1, (2, clusters))[:, units]
        loses, wins = (0.04 + drop) * luck[0] + planted * is_planted, 0.04 * luck[1]
        draws = rng.random(rows)
        gains = (draws > 1 - wins) * 1.0 - (draws < loses)
    weights = rng.lognormal(0, 1, rows) if is_weighted else None
    found, tried = find_slices(gains, facets_of(frame), weights, None if clusters is None else units)
    return [each.name for each in found], tried


def trial_of_limit(seed, *, metric="accuracy", rows=4000, wrong=0.1, planted=0.0, clusters=None, is_weighted=False):
    """As `trial`, for one candidate that misses a fixed limit. `planted` more of the rows in `PLANTED` are wrong."""
    rng, built_in = np.random.default_rng(seed), BUILT_INS[metric]
    units = np.arange(rows) if clusters is None else rng.choice(clusters, rows, p=rng.dirichlet([3] * clusters))
    frame = columns(rng, clusters or rows)[units]
    is_planted = ((frame["language"] == "tamil") & (frame["device"] == "kiosk")).to_numpy()
    weights = rng.lognormal(0, 1, rows) if is_weighted else None
    if metric in ("mae", "r2"):
        truth, errors = frame["age"].to_numpy(), rng.choice([-1, 1], rows) * rng.lognormal(0, 1, rows)
        answers = TruthRows(truth=truth, predicted=truth + errors, weights=weights)
    else:
        luck = 1 if clusters is None else rng.gamma(1, 1, clusters)[units]
        truth = (rng.random(rows) < 0.3).astype(np.uint8)
        predicted = truth ^ (rng.random(rows) < wrong * luck + planted * is_planted)
        chance = (predicted + rng.random(rows)) / 2
        keys = {"labels": ("0", "1"), "classes": 2, "positive": 1, "weights": weights}
        answers = LabelRows(
            truth=truth, predicted=predicted, probabilities=np.column_stack([1 - chance, chance]), **keys
        )
    arms = Arms([Scored(built_in.make({}), answers)], (), None if clusters is None else units)
    direction = built_in.direction
    scores = score_shortfalls(arms, direction, direction, 1.0, takes_labels=False, is_built_in=True)
    found, tried = find_slices(scores.contrasts, facets_of(frame), scores.weights, arms.clusters)
    return [each.name for each in found], tried


def write_planted(project, rows=2000, **more):
    """test.csv, main.csv and pr.csv. The second model is wrong on half of the rows in `PLANTED`."""
    rng = np.random.default_rng(0)
    ids, labels = [f"row{number}" for number in range(rows)], rng.choice(["billing", "repair", "sales"], rows)
    language, device = rng.choice(LANGUAGES, rows), rng.choice(DEVICES, rows)
    wrong = np.select([labels == "billing", labels == "repair"], ["repair", "sales"], "billing")
    main = np.where(rng.random(rows) < 0.07, wrong, labels)
    is_broken = (language == "tamil") & (device == "kiosk") & (rng.random(rows) < 0.5)
    pr = np.where(is_broken, wrong, np.where(rng.random(rows) < 0.02, labels, main))
    project.csv("test.csv", id=ids, label=labels, language=language, device=device, **more)
    project.csv("main.csv", id=ids, prediction=main)
    project.csv("pr.csv", id=ids, prediction=pr)
    return {"label": labels, "main": main, "pr": pr, "is_planted": (language == "tamil") & (device == "kiosk")}
