"""What changed: how often a slice is blamed wrongly, how often a planted one is found, and what explaining costs."""

import sys
from pathlib import Path

import numpy as np
import polars as pl
from harness import OURS, folder, in_turns, report

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from support.changes import DESIGNS, PLANTED, trial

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
EXPECTING_RED = [sys.executable, "-c", "import subprocess, sys; sys.exit(subprocess.call(sys.argv[1:]) != 1)"]


def blame():
    held = True
    for name, design in DESIGNS.items():
        results = [trial(seed, **design) for seed in range(TRIALS)]
        share, tried = np.mean([bool(found) for found, _ in results]), np.median([tried for _, tried in results])
        held &= report(f"{name}: a slice is blamed in {share:.1%}, of about {tried:.0f} tried", share <= 0.065)
    for planted in (0.2, 0.3):
        share = np.mean([trial(seed, planted=planted)[0][:1] == [PLANTED] for seed in range(TRIALS)])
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


def cost_of(metric, op):
    task = TASK.replace("METRIC", metric).replace("OP", op)
    with folder(green_yaml=task.replace("ALLOWED", "0.5"), red_yaml=task.replace("ALLOWED", "0.001")) as place:
        write_tables(place, metric)
        green, red = in_turns([([*OURS, "green.yaml"], place), ([*EXPECTING_RED, *OURS, "red.yaml"], place)], 3)
        in_turns([([*EXPECTING_RED, *OURS, "red.yaml", "--eval-html=page.html"], place)], 1)
        page = (place / "page.html").read_text()
    ratio, size = red.seconds / green.seconds - 1, len(page.encode()) / 1e6
    line = f"{metric}: the gate {green}; explained {red}; explaining costs {ratio:.2f} gates; the page {size:.2f} MB"
    return report(line, ratio <= 2 and size < 5 and "text2 = value1 and text5 = value3" in page)


def main():
    parts = {"blame": blame, "cost": lambda: cost_of("accuracy", ">=") & cost_of("mae", "<=")}
    held = [parts[name]() for name in sys.argv[1:] or parts]
    return 0 if all(held) else 1


if __name__ == "__main__":
    sys.exit(main())
