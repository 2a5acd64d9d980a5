"""Test sets with a known fault, or with none, for the search that says what changed."""

import numpy as np
import polars as pl

from pytest_evalcontract.explain.facets import facets_of
from pytest_evalcontract.explain.search import find_slices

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
