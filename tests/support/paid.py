"""A project whose system is paid by the call, and the bill."""

import json
from collections import Counter
from pathlib import Path

import yaml

SYSTEM = """
import json, os, signal, time
from pathlib import Path

import helper

def ask(rows, prompt="prompt.txt", tilt=0):
    rows = rows if isinstance(rows, list) else rows.to_dicts()
    lost = int(Path(__file__).with_name(prompt).read_text().split()[0])
    with open(os.environ["BILL"], "a") as bill:
        bill.write("".join(json.dumps([lost, int(row["id"])]) + "\\n" for row in rows))
    for row in rows:
        if str(row["id"]) == os.environ.get("TROUBLE_AT"):
            helper.trouble()
    return [(row["x"] + tilt + helper.OFFSET + (int(row["id"]) % 100 < lost)) % 2 for row in rows]
"""
HELPER = """
import os, signal, time

OFFSET = 0

def trouble():
    how = os.environ["TROUBLE"]
    if how == "once":
        del os.environ["TROUBLE_AT"]
    if how.startswith("SIG"):
        time.sleep(1)
        os.kill(int(os.environ["PYTEST_ID"]), signal.Signals[how])
        time.sleep(60)
    raise ConnectionError("server error")
"""
COMMAND = """
import csv, sys
import system

rows = [{key: int(cell) for key, cell in row.items()} for row in csv.DictReader(open(sys.argv[1]))]
answers = zip(rows, system.ask(rows))
open(sys.argv[2], "w").write("id,prediction\\n" + "".join(f"{row['id']},{answer}\\n" for row, answer in answers))
"""
NO_WORSE = {
    "component": "accuracy",
    "op": ">=",
    "threshold": "baseline",
    "tolerance": {"absolute": 0.03},
    "confidence": 0.95,
}


class Paid:
    """The number in `prompt.txt` is the percentage of rows that the system gets wrong."""

    def __init__(self, folder, bill, rows):
        self.folder, self._bill = Path(folder), Path(bill)
        self.write("system.py", SYSTEM)
        self.write("helper.py", HELPER)
        self.write("command.py", COMMAND)
        self.write("prompt.txt", "0")
        self.write("README.md", "A project.")
        self.data(rows)

    def write(self, name, text):
        (self.folder / name).write_text(text)

    def edit(self, name, old, new):
        text = (self.folder / name).read_text()
        assert old in text
        self.write(name, text.replace(old, new))

    def data(self, rows):
        self.write(
            "data.csv", "id,x,site,label\n" + "".join(f"{i},{i % 2},{i // 7 % 2},{i % 2}\n" for i in range(rows))
        )

    def contract(self, *, main=None, rules=None, top=None, **entry):
        """`main`: how the baseline's entry differs from that of `pr`. Without it, there is none."""
        entry = entry if "command" in entry else {"predict": "system.py:ask", **entry}
        candidates = {"pr": entry} if main is None else {"main": entry | main, "pr": entry}
        floor = {"component": "accuracy", "op": ">=", "threshold": 0.5}
        contract = {
            "metric": {"id": "accuracy"},
            "data": {"path": "data.csv", "id": "id", "label": "label"},
            "candidates": candidates,
            "evaluation": {"constraints": rules or [floor if main is None else NO_WORSE]},
            **({} if main is None else {"baseline": "main"}),
            **(top or {}),
        }
        self.write("task.yaml", yaml.safe_dump(json.loads(json.dumps(contract)), sort_keys=False))

    def bill(self):
        """How often each (prompt, id) was asked since the last bill."""
        lines = self._bill.read_text().splitlines() if self._bill.exists() else []
        self._bill.unlink(missing_ok=True)
        return Counter(tuple(json.loads(line)) for line in lines)

    def calls(self):
        return self.bill().total()
