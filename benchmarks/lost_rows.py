"""False passes and power of the jackknife on rows, for a candidate that only loses rows. Exact, or else seeded."""

import sys
from pathlib import Path

import numpy as np
from harness import report

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from support.simulations import chance_to_pass, jackknife_passes

SIZES = (200, 300, 500, 730, 1000, 1500, 2000, 3000, 4000, 5000)
WEIGHTS = {"each": None, "equal weights": (1,), "weights 1 and 2": (1, 2)}
MOST = 0.055
TRIALS = 1000


def pass_rate_with_spread_weights(rows, allowance, loss):
    rng, passes = np.random.default_rng(rows), 0
    for _ in range(TRIALS):
        passes += jackknife_passes(
            rng.random(rows) >= loss, np.ones(rows, bool), allowance, rng.uniform(0.5, 1.5, rows)
        )
    return passes / TRIALS


def at_ten_sizes(allowance):
    print(f"Allowance {allowance}: false passes at the limit (passes of a candidate that loses half as much)")
    for rows in SIZES:
        losses = allowance, allowance / 2
        rates = {
            name: [chance_to_pass(rows, allowance, loss, weights) for loss in losses]
            for name, weights in WEIGHTS.items()
        }
        rates["weights 0.5 to 1.5"] = [pass_rate_with_spread_weights(rows, allowance, loss) for loss in losses]
        cells = "; ".join(f"{name} {false:.2%} ({power:.0%})" for name, (false, power) in rates.items())
        yield report(f"{rows:,} rows: {cells}", all(false <= MOST for false, _ in rates.values()))


def between_the_sizes(allowance):
    """The rate jumps wherever one more lost row is allowed, so ten sizes could miss its peaks."""
    rates = {rows: chance_to_pass(rows, allowance, allowance) for rows in range(200, 5001, 10)}
    worst, above = max(rates, key=rates.get), np.mean([rate > 0.05 for rate in rates.values()])
    line = (
        f"`each` at {len(rates)} sizes: at most {rates[worst]:.2%}, with {worst:,} rows; over 5% at {above:.0%} of them"
    )
    return report(line, rates[worst] <= MOST)


if __name__ == "__main__":
    sys.exit(not all([*at_ten_sizes(0.01), between_the_sizes(0.01)]))
