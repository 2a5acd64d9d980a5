"""Error rates with clusters, seeds, slices and groups. Seeded. Name parts to run only those."""

import sys
from pathlib import Path

from harness import report

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from support import designs
from support.designs import DESIGNS, Design

TRIALS = 1000
POWER_TRIALS = 200
METRICS = ("accuracy", "macro_f1", "roc_auc", "wer", "function")


def at_the_limit(metrics=METRICS):
    for name in metrics:
        for label, design in DESIGNS.items():
            if design.weighted and name == "wer":
                continue
            false = designs.pass_rate(name, design, TRIALS, at_limit=True)
            power = designs.pass_rate(name, design, POWER_TRIALS, at_limit=False)
            yield report(f"{name}, {label}: {false:.1%} pass at the limit; {power:.0%} if equal", false <= 0.065)


def blind_spot():
    for clusters in (20, 100):
        rate = designs.pass_rate("accuracy", Design(clusters, unequal=True, damaged_share=0.1), TRIALS, at_limit=True)
        yield report(f"damage in a tenth of {clusters} unequal clusters: {rate:.1%} pass (no target)", True)


def advice():
    for label, design in {"rows": Design(rows=500), "clusters": Design(20, rows=500), "seeds": Design(seeds=3)}.items():
        rate = designs.pass_rate_at_advised_size(design, 0.015, TRIALS)
        yield report(f"more {label}: an equal model passes {rate:.0%} at the advised size", 0.7 <= rate <= 0.92)


def slices():
    for cluster_rows, label in ((None, "independent rows"), (10, "clusters of 10 rows")):
        for count in (10, 50, 200):
            rate = designs.false_alarm_rate(count, TRIALS, cluster_rows)
            yield report(f"{count} slices, {label}: an equal model fails {rate:.1%}", rate <= 0.02)
        rate = designs.catch_rate(TRIALS, cluster_rows)
        yield report(f"one slice of 50 loses 15 points, {label}: named in {rate:.1%}", rate >= 0.95)


def groups():
    for reduce, count in (("worst", 3), ("worst", 25), ("mean", 3), ("gap", 2), ("gap", 5)):
        false = designs.group_pass_rate(reduce, count, TRIALS, at_limit=True)
        power = designs.group_pass_rate(reduce, count, POWER_TRIALS, at_limit=False)
        yield report(f"{reduce} of {count} groups: {false:.1%} pass at the limit; {power:.0%} if equal", false <= 0.065)


PARTS = {part.__name__: part for part in (at_the_limit, blind_spot, advice, slices, groups)}

if __name__ == "__main__":
    chosen = [PARTS[name]() if name in PARTS else at_the_limit([name]) for name in sys.argv[1:] or PARTS]
    sys.exit(not all([held for part in chosen for held in part]))  # noqa: C419 (every part runs, also after a miss)
