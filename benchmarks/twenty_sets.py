"""One contract with twenty test sets, against twenty contracts with one set each, in one pytest run."""

import json
import sys

import numpy as np
import polars as pl
from harness import OURS, folder, in_turns, report

SETS = [f"s{number}" for number in range(20)]
ROWS, TURNS = 5000, 5
RULES = [
    {"component": "accuracy", "op": ">=", "threshold": 0.5},
    {"component": "accuracy", "op": ">=", "threshold": "baseline", "tolerance": {"absolute": 0.05}, "confidence": 0.95},
]
MODEL = """
def build(shift):
    return shift

def predict(shift, rows):
    return (rows["x"] > shift).to_list()
"""
SOURCES = {
    "files": lambda name, shift: {"predictions": f"../{name}-{{set}}.csv"},
    "models": lambda name, shift: {"model": "../m.py:build", "predict": "../m.py:predict", "kwargs": {"shift": shift}},
}
SHIFTS = {"main": 0.0, "pr": 0.01}


def write_data(root, rows):
    rng = np.random.default_rng(0)
    for number, name in enumerate(SETS):
        ids, x = number * rows + np.arange(rows), rng.normal(size=rows)
        pl.DataFrame({"id": ids, "x": x, "label": x + rng.normal(size=rows) > 0}).write_csv(root / f"{name}.csv")
        for candidate, shift in SHIFTS.items():
            pl.DataFrame({"id": ids, "prediction": x > shift}).write_csv(root / f"{candidate}-{name}.csv")


def contract(source, data, rules):
    return json.dumps(
        {
            "metric": {"id": "accuracy"},
            "data": {"id": "id", "label": "label", **data},
            "candidates": {name: source(name, shift) for name, shift in SHIFTS.items()},
            "baseline": "main",
            "evaluation": {"constraints": rules},
        }
    )


def compare(kind, rows, turns):
    """The one contract has every rule of the twenty, in each set, and the same rules on the mean besides."""
    with folder(m_py=MODEL) as root:
        write_data(root, rows)
        test_sets = {name: {"path": f"../{name}.csv"} for name in SETS}
        texts = {"all": contract(SOURCES[kind], {"test_sets": test_sets}, RULES + [r | {"each": "set"} for r in RULES])}
        texts |= {name: contract(SOURCES[kind], test_sets[name], RULES).replace("{set}", name) for name in SETS}
        for name, text in texts.items():
            (root / name).mkdir()
            (root / name / "task.yaml").write_text(text)
        one, twenty = in_turns([([*OURS, "all"], root), ([*OURS, *SETS], root)], turns)
    ratio = one.seconds / twenty.seconds
    return report(f"{kind}: one contract {one}; twenty {twenty}; ratio of times {ratio:.2f}", ratio <= 1)


if __name__ == "__main__":
    turns = int(sys.argv[1]) if sys.argv[1:] else TURNS
    sys.exit(not all([compare(kind, ROWS, turns) for kind in SOURCES]))  # noqa: C419 (runs them all)
