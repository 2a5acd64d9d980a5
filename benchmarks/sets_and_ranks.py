"""False passes and power of a mean over test sets, of `behind`, and of `confidence` on a threshold. Seeded.

Name `mean`, `behind` or `threshold` to run that part alone.
"""

import sys
from pathlib import Path

from harness import report

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from support.trials import ALLOWANCE, THRESHOLDS, Sets, behind_rate, mean_pass_rate, threshold_pass_rate

TRIALS, TRIALS_FOR_POWER = 1000, 200
MOST, LEAST_POWER = 0.065, 0.8
DESIGNS = {
    "100 rows beside 10,000": Sets((100, 10_000)),
    "3 copies of 1,000 rows": Sets((1000,) * 3, are_copies=True),
    "2 sets of 2,000 rows, 4% gained": Sets((2000, 2000), gain=0.04),
    "100 rows that hold all the loss, beside 10,000": Sets((100, 10_000), losing=(1, 0)),
    "2 copies of 40 clusters": Sets((1000, 1000), are_copies=True, cluster=25),
}
BETTER = {"accuracy >= 0.8": 0.85, "accuracy >= 0.99": 0.998, "macro_f1 >= 0.9": 0.94, "worst of 4 groups >= 0.8": 0.88}
BETTER |= {"mae <= 1, lognormal errors": 0.8, "p95 <= 3": 2.4}


def mean():
    print(f"A mean over sets, with an allowance of {ALLOWANCE}: passes at the limit (and with a quarter of that loss)")
    for name, sets in DESIGNS.items():
        false, power = mean_pass_rate(sets, ALLOWANCE, TRIALS), mean_pass_rate(sets, ALLOWANCE / 4, TRIALS_FOR_POWER)
        yield report(f"{name}: {false:.1%} ({power:.0%})", false <= MOST)


def behind():
    print("Of 10 candidates on 1,000 rows, how often one is marked as behind")
    rate = behind_rate(10, 1000, 0, TRIALS)
    yield report(f"as good as the others: {rate:.1%}", rate <= MOST)
    rate = behind_rate(10, 1000, 0.04, TRIALS)
    yield report(f"4 points worse: {rate:.1%}", rate >= LEAST_POWER)


def threshold():
    print("A fixed threshold: passes at the threshold")
    for name in THRESHOLDS:
        rates = {rows: threshold_pass_rate(name, rows, TRIALS) for rows in (200, 1000)}
        power = threshold_pass_rate(name, 1000, TRIALS_FOR_POWER, BETTER[name])
        cells = "; ".join(f"{rows:,} rows {rate:.1%}" for rows, rate in rates.items())
        yield report(f"{name}: {cells}; {BETTER[name]} on 1,000 rows {power:.0%}", max(rates.values()) <= MOST)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (mean, behind, threshold)}
    sys.exit(not all([held for name in sys.argv[1:] or parts for held in parts[name]()]))  # noqa: C419 (runs them all)
