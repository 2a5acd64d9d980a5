"""How often a 5% latency gate blocks identical code, and catches an eleventh layer: ours, and pytest-benchmark's."""

import argparse
import json
import re
import statistics
import subprocess
import sys
import xml.etree.ElementTree as ElementTree
from collections import Counter
from contextlib import nullcontext

from harness import ENV, OURS, PYTEST, folder, report
from load import hog

DECISIONS_A_PROCESS = 10
MODELS = """
import torch

def build(layers):
    return torch.nn.Sequential(*(part for _ in range(layers) for part in (torch.nn.Linear(256, 256), torch.nn.ReLU())))
"""
CONTRACT = """
metric: {id: quality, direction: higher}
evaluation:
  components:
    - {kind: measurement, id: latency, measurement: inference_latency_ms, direction: lower,
       protocol: {input_shape: [32, 256], threads: 1, device: cpu}}
  constraints:
    - {component: latency, op: "<=", threshold: baseline, tolerance: {relative: 0.05}}
baseline: main
candidates:
"""
STOCK = """
import os, pytest, torch
from models import build

@pytest.mark.parametrize("kind", ["same", "slow"])
def test_latency(benchmark, kind):
    torch.set_num_threads(1)
    model, batch = build(11 if kind == "slow" and os.environ["AFTER"] else 10).eval(), torch.randn(32, 256)
    with torch.inference_mode():
        benchmark(model, batch)
"""


def ours(decisions, git):
    layers = {"main": 10} | {
        f"{kind}{n}": 10 + (kind == "slow") for n in range(DECISIONS_A_PROCESS) for kind in ("same", "slow")
    }
    entries = ""
    for name, count in layers.items():
        file = "models.py" if name == "main" else "branch.py"  # the baseline's very entry would be a doubt
        entry = {"model": f"{file}:build", "kwargs": {"layers": count}, "metrics": "m.json", "isolate": git}
        entries += f"  {name}: {json.dumps(entry)}\n"
    outcomes, costs, seconds = {"same": Counter(), "slow": Counter()}, [], []
    with folder(task_yaml=CONTRACT + entries, models_py=MODELS, branch_py=MODELS, m_json='{"quality": 1}') as here:
        identity = ["-c", "user.name=benchmark", "-c", "user.email=benchmark@example.invalid"]
        for command in (["init", "-q"], ["add", "."], [*identity, "commit", "-qm", "main"]):
            subprocess.run(["git", *command], cwd=here, check=True)
        for _ in range(decisions // DECISIONS_A_PROCESS):
            flags = ["-k", "evidence or baseline", "--junitxml=junit.xml", *["--eval-baseline=HEAD"] * git]
            subprocess.run([*OURS, *flags], cwd=here, env=ENV, capture_output=True)
            cases = ElementTree.parse(here / "junit.xml").iter("testcase")
            taken = {
                case.get("classname").split(".")[-1]: float(case.get("time"))
                for case in cases
                if "<=" in case.get("name")
            }
            (contract,) = json.loads((here / "evalcontract-report/report.json").read_text())["contracts"]
            for candidate in contract["candidates"][1:]:
                check, name = candidate["checks"][-1], candidate["name"]
                outcomes[name[:4]][check["outcome"]] += 1
                seconds.append(taken[name])
                costs.append(taken[name] * 1000 / check["comparison"]["baseline"])
    same, slow = outcomes.values()
    blocked = decisions - same["passed"]
    line = (
        f"identical blocked {blocked}/{decisions}; eleventh layer failed {slow['failed']}, inconclusive "
        f"{slow['inconclusive']}, passed {slow['passed']}; median decision {statistics.median(seconds):.2f} s, "
        f"{statistics.median(costs):,.0f} forward passes"
    )
    accurate = blocked <= 0.02 * decisions and slow["failed"] >= 0.97 * decisions and not slow["passed"]
    return line, accurate and (git or statistics.median(costs) < 1500)


def stock(decisions):
    flagged = Counter()
    conftest = "def pytest_benchmark_generate_machine_info(): return {}"
    for _ in range(decisions):
        with folder(test_latency_py=STOCK, models_py=MODELS, conftest_py=conftest) as here:
            for after, flags in (
                ("", ["--benchmark-autosave"]),
                ("1", ["--benchmark-compare", "--benchmark-compare-fail=median:5%"]),
            ):
                argv = [*PYTEST, "-p", "benchmark", *flags]
                result = subprocess.run(argv, cwd=here, env={**ENV, "AFTER": after}, capture_output=True, text=True)
                assert "2 passed" in result.stdout or "Performance has regressed" in result.stderr, result
            flagged.update(set(re.findall(r"test_latency\[(\w+)\].* - Field 'median'", result.stderr)))
    return f"identical blocked {flagged['same']}/{decisions}; eleventh layer failed {flagged['slow']}/{decisions}", True


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--decisions", type=int, default=100)
    parser.add_argument("--gates", nargs="+", default=["process", "git", "stock"], choices=["process", "git", "stock"])
    parser.add_argument("--loads", nargs="+", default=["quiet", "hog"], choices=["quiet", "hog"])
    arguments = parser.parse_args()
    held = True
    for gate in arguments.gates:
        for load in arguments.loads:
            with hog() if load == "hog" else nullcontext():
                line, ok = (
                    stock(arguments.decisions // 5) if gate == "stock" else ours(arguments.decisions, gate == "git")
                )
            held &= report(f"{gate}, {load}: {line}", ok)
    return held


if __name__ == "__main__":
    sys.exit(not main())
