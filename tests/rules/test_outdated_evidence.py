"""Evidence that is not of this change."""

import json
import shutil

import pytest

from support.doubts import DATA, gate, lifted, open_doubts, rule

LABELS = [0, 1] * 10
FLOOR = rule("accuracy", ">=", 0.9)
REPLAY = "--eval-replay=evalcontract-report"


def kinds(run):
    return {key.partition(":")[0] for key in open_doubts(run)}


@pytest.fixture
def committed(project):
    project.csv("data.csv", id=range(20), x=LABELS, label=LABELS)
    project.csv("pr.csv", id=range(20), prediction=LABELS)
    project.write("pr.json", '{"accuracy": 0.95}')
    project.write("weights.bin", "first")
    project.commit()


def test_values_that_are_older_than_the_data_until_the_next_change_to_it(project, committed):
    candidates = {"pr": {"metrics": "pr.json"}}
    assert gate(project, "accuracy", FLOOR, candidates=candidates).code == 0
    project.csv("data.csv", id=range(20), x=LABELS, label=[1, *LABELS[1:]])
    project.commit()
    run = project.evaluate()
    assert kinds(run) == {"results_are_current"}
    assert "data.csv changed after pr.json did" in run.text
    assert lifted(project, run).code == 0
    project.csv("data.csv", id=range(21), x=[*LABELS, 1], label=[*LABELS, 0])
    assert kinds(project.evaluate()) == {"results_are_current"}
    project.write("pr.json", '{"accuracy": 0.94}')
    assert project.evaluate().code == 0


@pytest.mark.parametrize(
    ("columns", "expected"),
    [
        ({"x": [7] * 20}, {"results_are_current"}),
        ({"x": [7, *LABELS[1:]]}, {"results_are_current"}),
        ({"label": [1, *LABELS[1:]]}, set()),
        ({"site": ["a"] * 20}, set()),
        ({"id": range(19, -1, -1), "x": LABELS[::-1], "label": LABELS[::-1]}, set()),
    ],
    ids=["new inputs", "one new input", "a corrected label", "an added column", "another order"],
)
def test_predictions_that_are_older_than_their_inputs(project, committed, columns, expected):
    project.csv("data.csv", **{"id": range(20), "x": LABELS, "label": LABELS} | columns)
    project.commit()
    run = gate(project, "accuracy", FLOOR)
    assert (kinds(run), run.code) == (expected, int(bool(expected)))


def test_predictions_that_are_older_than_their_checkpoint(project, committed):
    candidates = {"pr": {"predictions": "pr.csv", "checkpoint": "weights.bin"}}
    assert gate(project, "accuracy", FLOOR, candidates=candidates).code == 0
    project.write("weights.bin", "second")
    run = project.evaluate()
    assert (kinds(run), "weights.bin changed after pr.csv did" in run.text) == ({"results_are_current"}, True)


SYSTEM = {"predict": "m.py:predict", "kwargs": {"flip": 0}}


@pytest.fixture(params=["in git", "outside git"])
def saved(project, request):
    project.csv("data.csv", id=range(20), x=LABELS, label=LABELS)
    project.write("m.py", "from layers import layer\ndef predict(rows, flip): return layer(rows['x'])")
    project.write("layers.py", "def layer(x): return x")
    project.write("prompt.txt", "Answer.")
    project.write("scoring.py", "def hits(y_true, y_pred): return (y_true == y_pred).mean()")
    if request.param == "in git":
        project.commit()
    own = [{"id": "hits", "function": "scoring.py:hits", "direction": "higher"}]

    def run(*args, entry=SYSTEM, limit=FLOOR):
        return gate(project, "accuracy", limit, secondary_metrics=own, candidates={"pr": entry}, args=args)

    assert run().code == 0
    return run


def test_a_replay_of_code_or_arguments_that_have_changed(project, saved):
    run = saved(REPLAY, entry=SYSTEM | {"kwargs": {"flip": 1}})
    assert (kinds(run), "there are changes to `kwargs`; run it again" in run.text) == ({"replay_is_current"}, True)
    project.write("layers.py", "raise RuntimeError")
    (project.path / "prompt.txt").unlink()
    run = saved(REPLAY)
    assert "there are changes to layers.py, prompt.txt;" in run.text
    assert lifted(project, run, REPLAY).code == 0
    project.write("layers.py", "raise ValueError")
    assert kinds(project.evaluate(REPLAY)) == {"replay_is_current"}


def test_a_replay_under_other_rules_and_judging_code_in_another_folder(project, saved, monkeypatch):
    project.write("scoring.py", "def hits(y_true, y_pred): return 0.5")
    project.write("notes.txt", "A new file.")
    project.commit()
    run = saved(REPLAY, limit=rule("accuracy", ">=", 1), entry=SYSTEM | {"timeout_seconds": 5})
    assert (run.code, run.value("pr", "hits")) == (0, 0.5)
    project.path = shutil.copytree(project.path, project.path.with_name(f"{project.path.name}-elsewhere"))
    monkeypatch.chdir(project.path)
    assert project.evaluate(REPLAY).code == 0


def test_a_replay_under_another_version_of_a_package(project, saved):
    (path,) = project.path.glob("evalcontract-report/predictions/*/pr/manifest.json")
    manifest = json.loads(path.read_text())
    manifest["fingerprint"]["packages"] |= {"numpy": "1.0", "only_on_the_gpu_machine": "1.0"}
    path.write_text(json.dumps(manifest))
    assert "there are changes to the package numpy; run" in saved(REPLAY).text


WRITES_FILES = """
import pathlib
TEXT = "{text}"
def predict(rows, text=TEXT):
    pathlib.Path("out").mkdir(exist_ok=True)
    for key in rows["id"]:
        pathlib.Path(f"out/{{key}}.txt").write_text(text)
    return [f"out/{{key}}.txt" for key in rows["id"]]
"""
SAME_TEXT = {"id": "same", "direction": "higher", "function": "scoring.py:same"}


@pytest.fixture
def files_as_answers(project):
    project.write("truth.txt", "right")
    project.csv("data.csv", id=range(3), label=["truth.txt"] * 3)
    project.write("m.py", WRITES_FILES.format(text="right"))
    code = """
    from pathlib import Path
    def same(y_true, y_pred):
        return sum(Path(one).read_text() == Path(other).read_text() for one, other in zip(y_true, y_pred)) / len(y_true)
    """
    project.write("scoring.py", code)
    project.write(".gitignore", "out/")
    project.commit()

    def run(*args, **candidates):
        limit, data = rule("same", ">=", "baseline"), DATA | {"task": "raw"}
        return gate(project, SAME_TEXT, limit, data=data, candidates=candidates, baseline="main", args=args)

    return run


def test_paths_that_a_revision_returns_are_its_own_files_also_in_a_replay(project, files_as_answers):
    project.write("m.py", WRITES_FILES.format(text="wrong"))
    project.write("out/0.txt", "wrong")
    arms = {"main": {"predict": "m.py:predict", "git": "main"}, "pr": {"predict": "m.py:predict"}}
    for args in ([], [REPLAY]):
        run = files_as_answers(*args, **arms)
        assert (run.value("main", "same"), run.value("pr", "same"), run.statuses["pr"]) == (1, 0, "rejected")


def test_one_candidates_files_are_not_overwritten_by_the_nexts(files_as_answers):
    arms = {"main": {"predict": "m.py:predict"}, "pr": {"predict": "m.py:predict", "kwargs": {"text": "wrong"}}}
    files_as_answers(**arms)
    run = files_as_answers(REPLAY, **arms)
    assert (run.value("main", "same"), run.value("pr", "same")) == (1, 0)


def test_a_path_that_is_itself_the_right_answer_stays_as_it_is(project, files_as_answers):
    project.write("m.py", "def predict(rows): return ['truth.txt'] * len(rows)")
    project.write("scoring.py", "def same(y_true, y_pred): return (y_true == y_pred).mean()")
    project.commit()
    run = files_as_answers(main={"predict": "m.py:predict", "git": "main"}, pr={"predict": "m.py:predict"})
    assert (run.code, run.value("main", "same")) == (0, 1)
