"""Masks: error rates of their intervals (seeded), and how time and memory grow. Name parts to run only those."""

import sys
from pathlib import Path

import numpy as np
from harness import OURS, folder, in_turns, report
from PIL import Image

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from support.mask_trials import Design, pass_rate

TRIALS = 1000
SIDE = 512
DESIGNS = {
    "200 images, all a little worse": Design(200),
    "200 images, some masks empty": Design(200, damage="images"),
    "30 patients of 5 masks, all a little worse": Design(30, 5),
    "30 patients of 5 masks, some masks empty": Design(30, 5, "images"),
    "30 patients of 5 masks, all of some patients' empty": Design(30, 5, "patients"),
}
CONTRACT = """
metric: {id: dice}
secondary_metrics: [{id: mean_iou}]
data: {path: truth}
evaluation:
  constraints:
    - {component: dice, op: ">=", threshold: baseline, tolerance: {absolute: 0.05}, confidence: 0.95}
    - {component: mean_iou, op: ">=", threshold: baseline, tolerance: {absolute: 0.05}, confidence: 0.95}
candidates: {main: {predictions: main}, pr: {predictions: pr}}
baseline: main
"""


def rates(allowance=0.03):
    for label, design in DESIGNS.items():
        for name in ("dice", "mean_iou", "finish"):
            false, power = (pass_rate(name, design, allowance, TRIALS, at_limit=at) for at in (True, False))
            # No interval can allow for patients of a kind that the test set lacks, as a third of these sets do.
            is_blind = design.damage == "patients"
            line = f"{name}, {label}: {false:.1%} pass at the limit{' (no target)' * is_blind}; {power:.0%} if equal"
            yield report(line, is_blind or false <= 0.065)


def write_masks(here, count):
    rng, (down, across) = np.random.default_rng(0), np.ogrid[:SIDE, :SIDE]
    for number in range(count):
        discs = rng.uniform([100, 100, 30], [400, 400, 90], (3, 3))
        for name, error in ("truth", 0), ("main", 3), ("pr", 3):
            mask = np.zeros((SIDE, SIDE), np.uint8)
            for value, (x, y, radius) in enumerate(discs + rng.normal(0, error, (3, 3)), 1):
                mask[abs(across - x) < np.sqrt(np.maximum(radius**2 - (down - y) ** 2, 0))] = value
            (here / name).mkdir(exist_ok=True)
            Image.fromarray(mask).save(here / name / f"{number}.png", compress_level=1)


def growth(count=500, turns=3):
    with folder(task_yaml=CONTRACT) as one, folder(task_yaml=CONTRACT) as ten:
        write_masks(one, count)
        write_masks(ten, 10 * count)
        before, after = in_turns([(OURS, one), (OURS, ten)], turns)
    time, memory = after.seconds / before.seconds, after.mib / before.mib
    yield report(
        f"{count:,} to {10 * count:,} masks: {before} to {after}; {time:.1f}x the time (at most 11x)", time <= 11
    )
    yield report(f"{memory:.2f}x the memory (at most 1.25x)", memory <= 1.25)


PARTS = {"rates": rates, "growth": growth}

if __name__ == "__main__":
    results = [held for name in sys.argv[1:] or PARTS for held in PARTS[name]()]
    sys.exit(not all(results))
