"""Judge 200 rows against a loopback server that takes 50 ms a call. Exits non-zero if a target is missed."""

import sys
import tempfile
import time
from pathlib import Path

import yaml

from pytest_evalcontract.contract.task.schema import Judge, Rubric
from pytest_evalcontract.judges.panel import judge_rows

ROOT = Path(__file__).parents[1]
sys.path.insert(0, str(ROOT / "tests"))
from support.judge_server import JudgeServer, by_reference  # noqa: E402

ROWS, SECONDS_A_CALL, SPEEDUP = 200, 0.05, 6


def slow(request):
    time.sleep(SECONDS_A_CALL)
    return by_reference(request)


def main() -> int:
    rubric = Rubric.model_validate(yaml.safe_load((ROOT / "contracts/rubrics/correctness.yaml").read_text()))
    rows = [{"input": {"question": f"{n} + 1?"}, "response": f"{n + 1}", "reference": f"{n + 1}"} for n in range(ROWS)]
    with JudgeServer(slow) as server, tempfile.TemporaryDirectory() as folder:

        def run(cache, rows=rows, **settings):
            panel = [{"base_url": server.url, "model": "scripted"}]
            judge = Judge.model_validate({"rubric": {"id": "correctness", "version": "v1"}, "panel": panel, **settings})
            server.requests.clear()
            start = time.perf_counter()
            judged = judge_rows(judge, rubric, rows, Path(folder, cache))
            assert judged.scores == [1.0] * len(rows), judged.failure
            return time.perf_counter() - start, len(server.requests)

        run("imports", rows[:1])
        results = {"one at a time": run("serial", concurrency=1), "default": run("default"), "rerun": run("default")}
    serial = results["one at a time"][0]
    for name, (seconds, calls) in results.items():
        print(f"{name:14}{seconds:7.3f} s{serial / seconds:8.1f}x{calls:5} calls")
    met = serial / results["default"][0] >= SPEEDUP and results["rerun"][1] == 0
    print(f"target (at least {SPEEDUP}x, and no call on a rerun): {'met' if met else 'MISSED'}")
    return not met


if __name__ == "__main__":
    sys.exit(main())
