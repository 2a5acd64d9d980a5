"""Rows used, false passes and power of `stop_early`, on 2,000 rows with an allowance of 0.03. Seeded.

Name designs to run only those.
"""

import sys
from pathlib import Path

import numpy as np
from harness import report

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from support.stopping import ALLOWANCE, trials

TRIALS, FOR_POWER, FOR_ROWS = 1000, 300, 100
LOSS_FOR_POWER = {"rows": 0.02, "clusters": 0.013, "each": 0.012, "judge": 0.022}  # where all rows pass about half


def means(*arguments, **options):
    return np.mean(list(trials(*arguments, **options)), axis=0)


def rows_used():
    for name, loss, noise, most in (("a loss of 0.10", 0.1, 0.02, 0.2), ("identical answers", 0, 0, 0.3)):
        share = means("rows", loss, FOR_ROWS if noise else 5, noise=noise)[1]
        yield report(f"{name}: {share:.1%} of the rows", share <= most)


def rates(design):
    false = means(design, ALLOWANCE, TRIALS)[0]
    early, full = (means(design, LOSS_FOR_POWER[design], FOR_POWER, stops_early=flag)[0] for flag in (True, False))
    line = f"{design}: {false:.1%} pass at the limit; power {early:.1%}, and {full:.1%} on all rows"
    return report(line, false <= 0.065 and full - early <= 0.03)


if __name__ == "__main__":
    sys.exit(not all([*rows_used(), *map(rates, sys.argv[1:] or LOSS_FOR_POWER)]))
