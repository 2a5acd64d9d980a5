"""What a system depends on without being seen to read it, and stored answers that are no good."""

import sys

import pytest

LISTED = ["system.py"]
READ_BY_A_CHILD = {
    "a program": "import subprocess\ndef lost(): return subprocess.check_output('cat prom*.txt', shell=True)",
    "a pool": "import glob, multiprocessing\ndef read(_): return open(glob.glob('prom*')[0]).read()\n"
    "def lost():\n    with multiprocessing.get_context('fork').Pool(1) as pool: return pool.map(read, [0])[0]",
}
ASK = "\ndef ask(rows, **kwargs):\n    return (rows['x'] + int(lost(**kwargs))) % 2\n"
NATIVE = "import polars as pl\ndef lost(folder):\n    return pl.read_csv(folder + '/*', has_header=False).sum().item()"


def accuracy(project, *options):
    run = project.evaluate(*options)
    assert run.statuses["pr"] != "invalid", run.text
    return run.value("pr", "accuracy")


def is_reused(project):
    return "200 of 200 rows reused" in project.evaluate().text


@pytest.mark.parametrize("child", READ_BY_A_CHILD)
def test_another_process_may_read_any_file(project, paid, child):
    paid.write("system.py", READ_BY_A_CHILD[child] + ASK)
    paid.contract(cache=LISTED)
    assert accuracy(project) == 1
    assert is_reused(project)
    paid.write("prompt.txt", "1")
    assert accuracy(project) == 0


def test_a_new_file_may_be_asked_for(project, paid):
    paid.write("system.py", "import os\ndef lost(): return os.path.exists('over' + 'ride')" + ASK)
    paid.contract(cache=LISTED)
    assert accuracy(project) == 1
    paid.write("override", "")
    assert accuracy(project) == 0


def test_a_link_may_lead_elsewhere(project, paid):
    paid.write("system.py", "from pathlib import Path\ndef lost(): return Path('now').resolve().read_text()" + ASK)
    paid.write("other.txt", "1")
    (link := project.path / "now").symlink_to("prompt.txt")
    paid.contract(cache=LISTED)
    assert accuracy(project) == 1
    link.unlink()
    link.symlink_to("other.txt")
    assert accuracy(project) == 0


@pytest.mark.parametrize("name", ["a", "new"])
def test_an_ignored_folder_counts_if_the_entry_names_it(project, paid, name):
    paid.write("system.py", NATIVE + ASK)
    paid.write(".gitignore", "index/\nevalcontract-report/\n")
    project.write("index/a", "0")
    paid.contract(cache=True, kwargs={"folder": "index"})
    project.commit()
    assert accuracy(project) == 1
    assert is_reused(project)
    project.write(f"index/{name}", "1")
    assert accuracy(project) == 0


def test_an_ignored_file_counts_within_a_shell_line(project, paid):
    paid.write(".gitignore", "*.local\nevalcontract-report/\n")
    paid.write("lost.local", "0")
    paid.write("command.py", (project.path / "command.py").read_text().replace("(rows))", "(rows, sys.argv[3]))"))
    line = f"{sys.executable} command.py $0 $1 lost.local"
    paid.contract(command=["sh", "-c", line, "{input}", "{output}"], cache=True, top={"pass_env": ["BILL"]})
    project.commit()
    assert accuracy(project) == 1
    assert is_reused(project)
    paid.write("lost.local", "20")
    assert accuracy(project) == 0.8


def test_a_folder_of_logs_costs_nothing(project, paid):
    paid.write("system.py", "def lost(logs): return open(logs + '/log', 'a').write('')" + ASK)
    paid.write(".gitignore", "logs/\nevalcontract-report/\n")
    (project.path / "logs").mkdir()
    paid.contract(cache=True, kwargs={"logs": "logs"})
    project.commit()
    assert accuracy(project) == 1
    assert is_reused(project)


def test_a_file_that_a_cell_names_counts(project, paid):
    paid.write("data.csv", "id,clip,label\n1,clips/a.wav,0\n2,clips/b.wav,1\n")
    read = "pl.read_csv(clip, has_header=False).item()"
    paid.write("system.py", f"import polars as pl\ndef ask(rows): return [{read} for clip in rows['clip']]")
    project.write("clips/a.wav", "0")
    project.write("clips/b.wav", "1")
    paid.contract(cache=LISTED)
    assert accuracy(project) == 1
    project.write("clips/b.wav", "0")
    assert accuracy(project) == 0.5


@pytest.mark.parametrize("failure", ["None", "float('nan')", "{'error': 'busy'}"])
def test_a_swallowed_error_is_asked_again_alone(project, paid, monkeypatch, failure):
    paid.write(
        "flaky.py",
        "import os, system\ndef ask(rows):\n    answer = float(system.ask(rows)[0])\n"
        f"    return [{failure} if str(rows['id'][0]) == '7' and 'BUSY' in os.environ else answer]",
    )
    paid.contract(cache=True, predict="flaky.py:ask", batch_size=1)
    monkeypatch.setenv("BUSY", "1")
    assert (project.evaluate().statuses["pr"], paid.calls()) == ("invalid", 200)
    monkeypatch.delenv("BUSY")
    assert (accuracy(project), paid.calls()) == (1, 1)


def test_invalid_stored_answers_say_how_to_ask_again(project, paid):
    paid.write("system.py", "def ask(rows): return ['busy'] * len(rows)")
    paid.contract(cache=True, top={"metric": {"id": "mae"}}, rules=[{"component": "mae", "op": "<=", "threshold": 1}])
    assert "earlier run" not in project.evaluate().text
    assert "some answers are from an earlier run; delete evalcontract-report/answers/" in project.evaluate().text


def test_a_trial_uses_the_cache(project, paid):
    paid.contract(cache=True)
    project.evaluate()
    assert (accuracy(project, "--eval-rows=20"), paid.calls()) == (1, 200)


def test_tags_can_be_tried_on_some_rows(project, paid):
    paid.write("data.csv", "id,n,label\n" + "".join(f"{n},{n},B-X{' O' * n}\n" for n in range(30)))
    paid.write("system.py", "def ask(rows): return [['B-X'] + ['O'] * n for n in rows['n']]")
    rule = {"component": "entity_f1", "op": ">=", "threshold": 1}
    paid.contract(top={"metric": {"id": "entity_f1"}}, rules=[rule])
    assert project.evaluate("--eval-rows=5").value("pr", "entity_f1") == 1


def test_a_replay_is_refused_after_a_rows_file_has_changed(project, paid):
    paid.write("data.csv", "id,clip,label\n1,a.txt,0\n2,b.txt,1\n")
    paid.write("a.txt", "0")
    paid.write("b.txt", "1")
    paid.write("system.py", "def ask(rows): return [int(open(clip).read()) for clip in rows['clip']]")
    paid.contract(top={"data": {"path": "data.csv", "id": "id", "label": "label", "files": ["clip"]}})
    project.evaluate(report="first")
    paid.write("b.txt", "0")
    assert "made from other input data" in project.evaluate("--eval-replay=first").text
