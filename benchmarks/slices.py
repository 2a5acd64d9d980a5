"""What slices, clusters, groups and advice cost, each beside the plain gate on the same files."""

import json
import sys

import numpy as np
import polars as pl
from harness import OURS, folder, in_turns, report

RULE = {"component": "m", "op": ">=", "threshold": "baseline", "tolerance": {"absolute": 0.05}}
SURE = {"confidence": 0.95, "on_inconclusive": "warn"}
MOST = 3


def write_files(here, rows, classes):
    rng = np.random.default_rng(0)
    truth, difficulty = rng.integers(classes, size=rows), rng.random(rows)
    columns = {"slice": rng.integers(1000, size=rows), "cluster": rng.integers(10_000, size=rows)}
    pl.DataFrame({"id": np.arange(rows), "label": truth, **columns}).write_parquet(here / "truth.parquet")
    for name in ("main", "pr"):
        is_right = difficulty + rng.normal(0, 0.02, rows) < 0.9
        predicted = np.where(is_right, truth, rng.integers(classes, size=rows))
        frame = pl.DataFrame({"id": np.arange(rows), "prediction": predicted})
        frame[rng.permutation(rows)].write_parquet(here / f"{name}.parquet")


def gate(here, name, of="accuracy", metric=None, data=None, rule=None):
    contract = {
        "metric": {"id": "m", "of": of} | (metric or {}),
        "data": {"path": "truth.parquet", "id": "id", "label": "label"} | (data or {}),
        "evaluation": {"constraints": [RULE | (rule or {})]},
        "candidates": {arm: {"predictions": f"{arm}.parquet"} for arm in ("main", "pr")},
        "baseline": "main",
    }
    (here / f"{name}.yaml").write_text(json.dumps(contract))
    return [*OURS, f"{name}.yaml", f"--eval-report={name}"], here


def compared(usual, others):
    plain, *costs = in_turns([usual, *others.values()], 3)
    for label, cost in zip(others, costs, strict=True):
        ratio = cost.seconds / plain.seconds
        yield report(f"{label}: {cost} against {plain}; {ratio:.2f} times (at most {MOST})", ratio <= MOST)


def main():
    with folder() as here:
        write_files(here, 1_000_000, 10)
        others = {
            "1M rows, 1,000 slices": gate(here, "slices", rule=SURE | {"each": "slice"}),
            "1M rows, 10,000 clusters": gate(here, "clusters", data={"cluster": "cluster"}, rule=SURE),
            "1M rows, `by` with 1,000 groups": gate(here, "groups", metric={"by": "slice"}, rule=SURE),
        }
        held = list(compared(gate(here, "plain"), others))
    with folder() as here:
        write_files(here, 50_000, 1000)
        undecided = gate(here, "open", "macro_f1", rule=SURE | {"tolerance": {"absolute": 0.0005}})
        held += compared(gate(here, "decided", "macro_f1", rule=SURE), {"1,000 classes, inconclusive": undecided})
        outcome = json.loads((here / "open/report.json").read_text())["contracts"][0]["records"][-1]["outcome"]
        held.append(report(f"that rule was {outcome}", outcome == "inconclusive"))
    return all(held)


if __name__ == "__main__":
    sys.exit(not main())
