"""What changed: how often a slice is blamed wrongly, how often a planted one is found, and what explaining costs."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import polars as pl
from harness import ENV, OURS, folder, report

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from support.changes import DESIGNS, DESIGNS_OF_LIMITS, PLANTED, trial, trial_of_limit

TRIALS = 1000
ROWS, COLUMNS = 1_000_000, 20
# A wide allowance gives the gate alone, and a narrow one the gate with its explanation.
TASK = """
metric: {id: METRIC}
data: {path: data.parquet, id: id, label: label}
evaluation:
  constraints: [{component: METRIC, op: "OP", threshold: baseline, tolerance: {absolute: ALLOWED}}]
candidates: {main: {predictions: main.parquet}, pr: {predictions: pr.parquet}}
baseline: main
"""


def blame(designs, one_trial):
    held = True
    for name, design in designs.items():
        results = [one_trial(seed, **design) for seed in range(TRIALS)]
        share, tried = np.mean([bool(found) for found, _ in results]), np.median([tried for _, tried in results])
        held &= report(f"{name}: a slice is blamed in {share:.1%}, of about {tried:.0f} tried", share <= 0.065)
    for planted in (0.2, 0.3):
        share = np.mean([one_trial(seed, planted=planted)[0][:1] == [PLANTED] for seed in range(TRIALS)])
        print(f"     a pair of about 200 rows that lost {planted:.0%} is named first in {share:.1%}", flush=True)
    return held


def write_tables(place, metric):
    """Half of the columns are text and half are numbers. With `mae` every row changes, which costs most."""
    rng, ids = np.random.default_rng(0), np.arange(ROWS)
    texts = pl.Series([f"value{number}" for number in range(12)])
    columns = {f"text{n}": texts.gather(rng.integers(3 + n, size=ROWS)) for n in range(COLUMNS // 2)}
    columns |= {f"number{n}": rng.normal(size=ROWS) for n in range(COLUMNS // 2)}
    is_planted = ((columns["text2"] == "value1") & (columns["text5"] == "value3")).to_numpy()
    if metric == "mae":
        label = rng.normal(size=ROWS)
        main, pr = label + rng.normal(size=ROWS), label + rng.normal(size=ROWS) * (1 + is_planted)
    else:
        label = rng.integers(10, size=ROWS)
        main, pr = ((label + (rng.random(ROWS) < 0.05 + loss)) % 10 for loss in (0, 0.4 * is_planted))
    pl.DataFrame({"id": ids, "label": label, **columns}).write_parquet(place / "data.parquet")
    for name, predicted in ("main", main), ("pr", pr):
        frame = pl.DataFrame({"id": ids, "prediction": predicted})
        frame.sample(fraction=1, shuffle=True, seed=0).write_parquet(place / f"{name}.parquet")


def processor_seconds(place, expected, *args):
    """Of a whole run, over all its threads. Unlike the time on the clock, a busy machine hardly changes them."""
    before = os.times()
    result = subprocess.run([*OURS, *args], cwd=place, env=ENV, capture_output=True, text=True)
    if result.returncode != expected:
        raise RuntimeError(result.stdout + result.stderr)
    after = os.times()
    return after.children_user + after.children_system - before.children_user - before.children_system


def cost_of(metric, op):
    task = TASK.replace("METRIC", metric).replace("OP", op)
    with folder(green_yaml=task.replace("ALLOWED", "0.5"), red_yaml=task.replace("ALLOWED", "0.001")) as place:
        write_tables(place, metric)
        gate, explained = processor_seconds(place, 0, "green.yaml"), processor_seconds(place, 1, "red.yaml")
        ratio = explained / gate - 1
        held = report(f"{metric}: gate {gate:.2f} s, explained {explained:.2f} s: {ratio:.2f} gates more", ratio <= 2)
        processor_seconds(place, 1, "red.yaml", "--eval-html=page.html")
        page = (place / "page.html").read_bytes()
    is_named = b"text2 = value1 and text5 = value3" in page
    return held & report(f"{metric}: the page has {len(page) / 1e3:,.0f} kB", len(page) < 5e6 and is_named)


def main():
    parts = {
        "blame": lambda: blame(DESIGNS, trial),
        "limits": lambda: blame(DESIGNS_OF_LIMITS, trial_of_limit),
        "accuracy": lambda: cost_of("accuracy", ">="),
        "mae": lambda: cost_of("mae", "<="),
    }
    held = [parts[name]() for name in sys.argv[1:] or parts]
    return 0 if all(held) else 1


if __name__ == "__main__":
    sys.exit(main())
