import random
import shutil
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from subprocess import run as run_program

import pytest

from pytest_evalcontract.systems.answers import journal

LISTED = ["system.py"]
COMMAND = [sys.executable, "command.py", "{input}", "{output}"]


def test_a_readme_costs_nothing_a_prompt_one_arm_and_new_rows_themselves(project, paid):
    paid.contract(main={"git": "main"}, cache=LISTED)
    project.commit()
    first = project.evaluate()
    assert (first.code, paid.calls()) == (0, 200)

    paid.write("README.md", "A better project.")
    second = project.evaluate()
    assert (second.code, paid.calls()) == (0, 0)
    assert "both share their answers; no system was seen to read these changed files: README.md" in second.text

    paid.write("prompt.txt", "20")
    third = project.evaluate()
    assert (third.statuses["pr"], third.value("pr", "accuracy")) == ("rejected", 0.8)
    assert paid.bill().keys() == {(20, row) for row in range(200)}

    paid.data(210)
    assert project.evaluate().value("main", "accuracy") == 1
    assert paid.bill() == {(lost, row): 1 for lost in (0, 20) for row in range(200, 210)}


def test_a_changed_label_or_rule_costs_nothing(project, paid):
    paid.contract(cache=True)
    project.evaluate()
    paid.edit("data.csv", "\n0,0,0,0\n", "\n0,0,0,1\n")
    paid.contract(cache=True, retries=2, rules=[{"component": "accuracy", "op": ">=", "threshold": 1}])
    run = project.evaluate()
    assert (run.code, run.value("pr", "accuracy"), paid.calls()) == (1, 0.995, 200)


def test_a_command_is_asked_only_about_new_rows(project, paid):
    paid.contract(command=COMMAND, cache=True, top={"pass_env": ["BILL"]})
    project.commit()
    project.evaluate()
    paid.data(210)
    assert (project.evaluate().value("pr", "accuracy"), paid.calls()) == (1, 210)
    paid.write("prompt.txt", "60")
    assert project.evaluate().code == 1


class Edits:
    """Each turns every answer round, or some of them, in a way of its own."""

    def __init__(self, paid, monkeypatch, packages, cache):
        self.paid, self.monkeypatch, self.packages, self.cache = paid, monkeypatch, packages, cache
        self.state = dict.fromkeys(self.kinds, 0)

    kinds = ("code", "unlisted_import", "read_file", "checkpoint", "kwargs", "package", "input", "variable")

    def make(self, kind):
        self.state[kind] = 1 - self.state[kind]
        self.write()

    @property
    def accuracy(self):
        return 1 - sum(self.state.values()) % 2

    def write(self):
        paid, state = self.paid, self.state
        paid.write("helper.py", f"OFFSET = {state['unlisted_import']}")
        paid.write("settings.json", str(state["read_file"]))
        paid.write("weights.txt", str(state["checkpoint"]))
        paid.write("data.csv", "id,x,label\n" + "".join(f"{i},{i + state['input']},{i % 2}\n" for i in range(6)))
        paid.write("system.py", MODEL.replace("CODE", str(state["code"])))
        shutil.rmtree(self.packages, ignore_errors=True)
        (info := self.packages / f"tilted-1.{state['package']}.dist-info").mkdir(parents=True)
        (info / "METADATA").write_text(f"Name: tilted\nVersion: 1.{state['package']}\n")
        (self.packages / "tilted.py").write_text(f"TILT = {state['package']}")
        self.monkeypatch.setenv("TILT", str(state["variable"]))
        entry = {"model": "system.py:build", "checkpoint": "weights.txt", "kwargs": {"tilt": state["kwargs"]}}
        paid.contract(cache=self.cache, top={"pass_env": ["TILT"]}, **entry)


MODEL = """
import os
from pathlib import Path
import helper, tilted

def build(checkpoint, tilt):
    return int(Path(checkpoint).read_text()) + tilt

def ask(model, rows):
    setting = int(Path(__file__).with_name("sett" + "ings.json").read_text())
    tilt = model + CODE + helper.OFFSET + setting + tilted.TILT + int(os.environ["TILT"])
    return [(row["x"] + tilt) % 2 for row in rows.to_dicts()]
"""


@pytest.mark.parametrize("cache", [True, LISTED])
def test_no_edit_ever_gets_an_old_answer(project, paid, monkeypatch, tmp_path_factory, cache):
    packages = tmp_path_factory.mktemp("environment") / "site-packages"
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")
    edits = Edits(paid, monkeypatch, packages, cache)
    edits.write()
    monkeypatch.syspath_prepend(packages)
    order = [*Edits.kinds, *random.Random(0).choices(Edits.kinds, k=8)]
    for kind in order:
        edits.make(kind)
        run = project.evaluate()
        assert run.value("pr", "accuracy") == edits.accuracy, (kind, run.text)
    assert "6 of 6 rows reused" in project.evaluate().text


@pytest.mark.parametrize("damage", [b"", b"\x00" * 500, None])
@pytest.mark.parametrize("name", ["about.json", "rows-*"])
def test_a_damaged_store_costs_calls_and_nothing_else(project, paid, name, damage):
    paid.contract(cache=True)
    project.evaluate()
    for file in project.path.glob(f"evalcontract-report/answers/*/*/{name}"):
        file.write_bytes(file.read_bytes()[:-9] if damage is None else damage)
    assert (project.evaluate().value("pr", "accuracy"), paid.calls()) == (1, 400)
    assert (project.evaluate().code, paid.calls()) == (0, 0)


def test_a_store_that_cannot_be_written_costs_calls_and_nothing_else(project, paid):
    paid.contract(cache=True)
    paid.write("store", "a file")
    assert project.evaluate("--eval-cache=store").code == 0


def test_two_runs_share_one_store(project, paid, tmp_path_factory):
    paid.contract(cache=LISTED)
    store = tmp_path_factory.mktemp("store")

    def gate(report):
        argv = [sys.executable, "-m", "pytest", "--eval-contract", f"--eval-cache={store}", f"--eval-report={report}"]
        return run_program(argv, cwd=project.path, capture_output=True, check=False).returncode

    with ThreadPoolExecutor() as pool:
        assert list(pool.map(gate, ["one", "two"])) == [0, 0]
    assert paid.calls() == 200


def test_the_store_is_kept_within_its_size(project, paid, monkeypatch):
    monkeypatch.setattr(journal, "BYTES_KEPT", 1)
    paid.contract(cache=True)
    for lost in "012":
        paid.write("prompt.txt", lost)
        project.evaluate()
    assert len(list(project.path.glob("evalcontract-report/answers/*/*-*-*"))) == 1
    paid.bill()
    assert (project.evaluate().code, paid.calls()) == (0, 0)


def test_a_committed_store_is_protected(project, paid):
    paid.contract(cache=LISTED)
    project.commit()
    project.git("switch", "-qc", "change")
    project.evaluate("--eval-cache=store")
    project.git("add", "-f", "store")
    project.commit()
    run = project.evaluate("--eval-cache=store", "--eval-protect=main")
    assert run.code == 1
    assert "store/answers is changed by a commit (a system's answers" in run.text


def test_a_stored_journal_opens_whole():
    (stored,) = journal.Journal.all_on(Path(__file__).parents[1] / "stored/answers-v1")
    (table,) = stored.tables()
    assert stored.about.format == "evalcontract.answers/v1"
    assert (stored.about.calls, list(stored.about.reads)[:1]) == (4, ["helper.py"])
    assert table.columns == ["prediction", *journal.KEYS, journal.MS]
    assert table["prediction"].to_list() == [0, 1, 0, 1]


@pytest.mark.parametrize(
    ("entry", "said"),
    [
        ({"command": COMMAND, "cache": LISTED}, "only what a worker reads can be seen; write `cache: true`"),
        ({"predict": "fixture:ask", "cache": True}, "a `fixture:` has no fingerprint"),
        ({"cache": ["sistem.py"]}, "`cache` lists sistem.py, which does not exist"),
    ],
)
def test_a_cache_that_could_not_be_trusted_is_refused(project, paid, entry, said):
    paid.contract(**entry)
    run = project.evaluate()
    assert run.code != 0
    assert said in run.text
