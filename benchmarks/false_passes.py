"""How often a row interval passes a candidate whose true drop is exactly the allowance. Seeded."""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from support.simulations import METHODS, false_pass_rate, within_error

TRIALS = 1000


def main():
    print(f"False passes in {TRIALS:,} trials a cell, where the candidate also gains 0% / 2% of rows")
    held = True
    for name in ("accuracy", "balanced_accuracy", "macro_f1"):
        rates = {
            rows: [false_pass_rate(name, rows, gain, TRIALS) for gain in (0, 0.02)] for rows in (200, 1000, 10_000)
        }
        held &= all(within_error(rate, TRIALS) for pair in rates.values() for rate in pair)
        print(
            f"{name:18}",
            *(f"{rows:,} rows: {low:.1%} / {high:.1%};" for rows, (low, high) in rates.items()),
            flush=True,
        )
    print("With an allowance of 0.05: false passes at the limit / passes of an equally good candidate")
    for name, pass_rate in METHODS.items():
        rates = {rows: [pass_rate(rows, TRIALS, loss, 0.05) for loss in (0.05, 0)] for rows in (200, 1000)}
        held &= all(within_error(false, TRIALS) for false, _ in rates.values())
        print(f"{name:18}", *(f"{rows:,} rows: {a:.1%} / {b:.1%};" for rows, (a, b) in rates.items()), flush=True)
    return 0 if held else 1


if __name__ == "__main__":
    sys.exit(main())
