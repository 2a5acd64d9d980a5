"""How often a 10% gate on p95 blocks identical code, and catches a model whose every tenth call takes twice as long."""

import argparse
import json
import subprocess
import sys
import time
from collections import Counter
from contextlib import nullcontext

from harness import ENV, OURS, folder, report
from load import hog

DECISIONS_A_PROCESS = 25
MODELS = """
import random
import torch

class Net(torch.nn.Linear):
    def __init__(self, slow_share):
        super().__init__(256, 256)
        self.slow_share = slow_share

    def forward(self, batch):
        for _ in range(2 if random.random() < self.slow_share else 1):
            result = super().forward(batch)
        return result
"""
CONTRACT = """
metric: {{id: quality, direction: higher}}
evaluation:
  components:
    - {{kind: measurement, id: p95, measurement: inference_latency_ms, direction: lower,
       protocol: {{input_shape: [{rows}, 256], threads: 1, device: cpu, statistic: p95}}}}
  constraints:
    - {{component: p95, op: "<=", threshold: baseline, tolerance: {{relative: 0.1}}}}
baseline: main
candidates:
"""


def decide(decisions, rows, isolate):
    """The outcomes for each kind of candidate, how many messages blamed the machine, and the baseline's p95."""
    outcomes, blamed, baseline_ms = {"same": Counter(), "slow": Counter()}, Counter(), []
    for done in range(0, decisions, DECISIONS_A_PROCESS):
        numbers = range(min(DECISIONS_A_PROCESS, decisions - done))
        shares = {"main": 0} | {f"{kind}{n}": 0.1 * (kind == "slow") for n in numbers for kind in outcomes}
        task = CONTRACT.format(rows=rows)
        for name, share in shares.items():
            file = "models.py" if name == "main" else "branch.py"  # the baseline's very entry would be a doubt
            entry = {"model": f"{file}:Net", "kwargs": {"slow_share": share}, "metrics": "m.json", "isolate": isolate}
            task += f"  {name}: {json.dumps(entry)}\n"
        with folder(task_yaml=task, models_py=MODELS, branch_py=MODELS, m_json='{"quality": 1}') as here:
            subprocess.run([*OURS, "-k", "evidence or baseline"], cwd=here, env=ENV, capture_output=True)
            (contract,) = json.loads((here / "evalcontract-report/report.json").read_text())["contracts"]
        for candidate in contract["candidates"][1:]:
            check, kind = candidate["checks"][-1], candidate["name"][:4]
            outcomes[kind][check["outcome"]] += 1
            blamed[kind] += "it is loaded" in check["message"]
            baseline_ms.append(check["comparison"]["baseline"])
    return outcomes, blamed, sorted(baseline_ms)[len(baseline_ms) // 2]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--decisions", type=int, default=100, help="for each kind of candidate and each load")
    parser.add_argument("--loads", nargs="+", default=["quiet", "hog"], choices=["quiet", "hog"])
    parser.add_argument("--rows", type=int, default=16, help="in the batch; more make each call longer")
    parser.add_argument("--isolate", action="store_true", help="time in worker processes, which takes far longer")
    arguments = parser.parse_args()
    held, decisions = True, arguments.decisions
    for load in arguments.loads:
        start = time.monotonic()
        with hog() if load == "hog" else nullcontext():
            outcomes, blamed, baseline_ms = decide(decisions, arguments.rows, arguments.isolate)
        same, slow = outcomes.values()
        blocked = decisions - same["passed"]
        line = (
            f"{load}: identical blocked {blocked}/{decisions} ({same['failed']} failed, {blamed['same']} blame the "
            f"machine); slower tail failed {slow['failed']}, inconclusive {slow['inconclusive']}, passed "
            f"{slow['passed']}; p95 {baseline_ms:.3f} ms; {time.monotonic() - start:.0f} s"
        )
        is_accurate = blocked <= 0.05 * decisions and slow["failed"] >= 0.95 * decisions
        held &= report(line, not slow["passed"] and (load == "hog" or is_accurate))
    return held


if __name__ == "__main__":
    sys.exit(not main())
