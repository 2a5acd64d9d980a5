"""False passes and power with 5 samples of 200 rows that differ in difficulty. Seeded."""

import sys
from pathlib import Path

from harness import report

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from support.samples import ALLOWANCE, DAMAGES, METRICS, pass_rate

TRIALS, MOST = 1000, 0.065


def main():
    print(f"Passes in {TRIALS:,} trials: at the limit of {ALLOWANCE} / with half that loss / with none")
    for name, damage in DAMAGES.items():
        for metric in METRICS:
            false, half, equal = (pass_rate(metric, damage, loss, TRIALS) for loss in (ALLOWANCE, ALLOWANCE / 2, 0))
            yield report(f"{name}, {metric}: {false:.1%} / {half:.1%} / {equal:.1%}", false <= MOST)
        naive = pass_rate("mean score", damage, ALLOWANCE, TRIALS, as_independent=True)
        print(f"{name}, if each answer counted as a row: {naive:.1%} at the limit")


if __name__ == "__main__":
    sys.exit(not all([*main()]))
