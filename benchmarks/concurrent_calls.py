"""200 calls of 100 ms, one at a time and at `concurrency: 20`. Exits non-zero if a target is missed."""

import json
import sys

from harness import OURS, cost, folder, report

ROWS, SPEEDUP = 200, 15
SYSTEM = """
import asyncio, atexit, pathlib, time

moments = []
atexit.register(lambda: pathlib.Path("calls").write_text(str(max(moments) - min(moments))))

def threaded(rows):
    moments.append(time.perf_counter())
    time.sleep(0.1)
    moments.append(time.perf_counter())
    return rows["n"] % 2

async def awaited(rows):
    moments.append(time.perf_counter())
    await asyncio.sleep(0.1)
    moments.append(time.perf_counter())
    return rows["n"] % 2
"""
# The candidate's `evidence` item builds it, makes every call, and saves and reads the predictions.
CONFTEST = """
from pathlib import Path

def pytest_runtest_logreport(report):
    if report.when == "call" and "evidence" in report.nodeid:
        Path("item").write_text(str(report.duration))
"""
DATA = "id,n,label\n" + "".join(f"{n},{n},{n % 2}\n" for n in range(ROWS))


def seconds(function, **keys):
    """From the first call's start to the last one's end, and of the whole item."""
    contract = {
        "metric": {"id": "accuracy"},
        "data": {"path": "data.csv", "id": "id", "label": "label"},
        "evaluation": {"constraints": [{"component": "accuracy", "op": ">=", "threshold": 1}]},
        "candidates": {"pr": {"predict": f"system.py:{function}", **keys}},
    }
    with folder(task_yaml=json.dumps(contract), data_csv=DATA, system_py=SYSTEM, conftest_py=CONFTEST) as path:
        cost(OURS, path)
        return [float((path / name).read_text()) for name in ("calls", "item")]


def main() -> int:
    serial, whole = seconds("threaded", batch_size=1)
    print(f"     one at a time: {serial:.2f} s ({whole:.2f} s with reading and saving)")
    held = []
    for function in ("threaded", "awaited"):
        own, whole = seconds(function, concurrency=20)
        line = f"{function}: {own:.2f} s, {serial / own:.1f} times faster ({whole:.2f} s with reading and saving)"
        held.append(report(line, serial / own >= SPEEDUP))
    return not all(held)


if __name__ == "__main__":
    sys.exit(main())
