"""What the cache, --eval-resume and shards save, in calls on 2,000 rows; and what the store costs.

`python benchmarks/answers.py [calls] [shards] [cost=OTHER_SRC]`. OTHER_SRC is the `src` of a version without a store.
"""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import polars as pl
from harness import ENV, OURS, cost, folder, in_turns, report

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from support.paid import Paid
from support.sockets import socket_workers

ROWS, AT_ONCE = 2000, 4
BUSY = """
import time

def ask(rows):
    end = time.process_time() + 0.02 * len(rows)
    while time.process_time() < end:
        pass
    return rows["x"]
"""


def gate(paid, *options, **variables):
    """The exit code and the calls."""
    argv = ["sh", "-c", 'PYTEST_ID=$$ exec "$@"', "sh", *OURS, *options]
    ended = subprocess.run(argv, cwd=paid.folder, env=ENV | variables, capture_output=True, check=False)
    return ended.returncode, paid.calls()


def resumed(paid):
    paid.contract(concurrency=AT_ONCE)
    paid.edit("system.py", "    lost =", "    time.sleep(0.01)\n    lost =")
    for name, trouble in {"a failed call": "always", "Ctrl-C": "SIGINT", "SIGKILL": "SIGKILL"}.items():
        ended, before = gate(paid, TROUBLE_AT="1200", TROUBLE=trouble)
        code, after = gate(paid, "--eval-resume")
        again, in_a_second = before + after - ROWS, AT_ONCE * 100
        line = f"{name} after {before:,} calls, then --eval-resume: {again} made again"
        yield report(line, ended != 0 and code == 0 and again <= AT_ONCE + in_a_second)


def cached(paid):
    paid.contract(main={"git": "main"}, cache=["system.py"], concurrency=AT_ONCE)
    for words in ("init -qb main", "add -A", "-c user.name=a -c user.email=a@example.invalid commit -qm start"):
        subprocess.run(["git", *words.split()], cwd=paid.folder, check=True)
    gate(paid)
    edits = {
        "a README changes": (lambda: paid.write("README.md", "New."), 0),
        "a prompt changes": (lambda: paid.write("prompt.txt", "1"), ROWS),
        "ten rows are added": (lambda: paid.data(ROWS + 10), 20),
    }
    for name, (edit, most) in edits.items():
        edit()
        code, calls = gate(paid)
        yield report(f"with cache, {name}: {calls:,} calls", code == 0 and calls <= most)


def calls():
    for case in (resumed, cached):
        with folder() as root, folder() as outside:
            ENV["BILL"] = str(outside / "bill")
            yield from case(Paid(root, ENV["BILL"], ROWS))


def shards():
    with folder(busy_py=BUSY) as root:
        Paid(root, root / "bill", ROWS).contract(predict="busy.py:ask", shards=4)
        xdist = [*OURS, "-p", "xdist.plugin"]
        serial, local = in_turns([(OURS, root), ([*xdist, "-n", "2"], root)], 1)
        with socket_workers(2, root, ENV) as options:
            remote = cost([*xdist, *options], root)  # each worker serves one run
    for name, shared in {"-n 2": local, "two workers through sockets": remote}.items():
        ratio = serial.seconds / shared.seconds
        yield report(f"shards: 4 under {name}: {ratio:.2f} times the speed of one process ({serial})", ratio >= 1.6)


def cheap_runs(rows, other_source, **entry):
    """Ours, and the other version's."""
    with folder(cheap_py='def ask(rows):\n    return rows["x"]') as root:
        ids = np.arange(rows)
        pl.DataFrame({"id": ids, "x": ids % 2, "label": ids % 2}).write_parquet(root / "data.parquet")
        data = {"path": "data.parquet", "id": "id", "label": "label"}
        Paid(root, os.devnull, 1).contract(predict="cheap.py:ask", top={"data": data}, **entry)
        return in_turns([(OURS, root), (["env", f"PYTHONPATH={other_source}", *OURS], root)], 9)


def cost_of_the_store(other_source):
    """The other version may start no worker by default, so only equal settings show what the store itself costs."""
    for entry in ({"isolate": False}, {"isolate": True}, {}):
        ours, other = cheap_runs(1_000_000, other_source, **entry)
        ratio, settings = ours.seconds / other.seconds, entry or "each version's default (no target)"
        line = f"1M cheap rows, {settings}: {ours}, against {other} without a store: {ratio:.2f} times"
        yield report(line, ratio <= 1.5 or not entry)
    growth = cheap_runs(4_000_000, other_source)[0].seconds / ours.seconds
    yield report(f"four times the rows take {growth:.1f} times as long", growth <= 4)


if __name__ == "__main__":
    chosen = [word.split("=") for word in sys.argv[1:] or ["calls", "shards"]]
    parts = {"calls": calls, "shards": shards, "cost": cost_of_the_store}
    sys.exit(not all([held for name, *given in chosen for held in parts[name](*given)]))  # noqa: C419 (all must run)
