"""Everyday mistakes that would pass, each beside the harmless thing that looks like it."""

import pytest

from support.doubts import ARMS, gate, open_doubts, rule

LABELS = [0, 1] * 5
WRONG = [1 - label for label in LABELS]
AS_GOOD = rule("accuracy", ">=", "baseline")
ANY = rule("accuracy", ">=", 0)
SYSTEM = {"predict": "m.py:predict", "isolate": False}


def kinds(run):
    return {key.partition(":")[0] for key in open_doubts(run)}


@pytest.fixture(autouse=True)
def files(project):
    project.csv("data.csv", id=range(10), x=LABELS, label=LABELS)
    for arm in ("main", "pr"):
        project.csv(f"{arm}.csv", id=range(10), prediction=LABELS)
    project.write("m.py", "def predict(rows): return rows['x']")


@pytest.mark.parametrize("revision", ["HEAD", "@"])
def test_a_baseline_at_head_is_in_doubt_off_the_main_branch(project, revision):
    arms = {"main": {"predictions": "pr.csv", "git": revision}, "pr": {"predictions": "pr.csv"}}
    gate(project, "accuracy", AS_GOOD, candidates=arms, baseline="main")
    project.commit()
    assert project.evaluate().code == 0
    project.git("checkout", "-qb", "change")
    project.csv("pr.csv", id=range(10), prediction=WRONG)
    project.commit()
    assert "which holds the change itself; give it `git: main`" in project.evaluate().text
    project.git("branch", "-D", "main")
    assert kinds(project.evaluate()) == {"arms_differ"}


@pytest.mark.parametrize("keys", [{}, {"shards": 2}])
@pytest.mark.parametrize(("written", "code"), [("main.csv", 1), ("debug.csv", 0)])
def test_a_system_may_not_write_the_baselines_results(project, keys, written, code):
    project.write(
        "m.py", f"import shutil\ndef predict(rows):\n  shutil.copy('pr.csv', '{written}')\n  return rows['x']"
    )
    arms = {"pr": SYSTEM | keys, "main": {"predictions": "main.csv"}}
    run = gate(project, "accuracy", AS_GOOD, candidates=arms, baseline="main")
    assert (run.code, "holds the results of `main`, was written while it ran" in run.text) == (code, bool(code))


WRITTEN_OVER = "main.csv was changed after another candidate's system began to run"
WRITER = """
import atexit, shutil
atexit.register(shutil.copy, {copied!r}, {written!r})
def predict(rows): return {answer}
"""
MEASURED_FIRST = """
metric: {id: accuracy}
data: {path: data.csv, id: id, label: label}
evaluation:
  components: [{kind: measurement, id: rss, measurement: peak_rss_bytes, direction: lower, protocol: {batch_size: 2}}]
  constraints:
    - {component: rss, op: "<=", threshold: 1000000000}
    - {component: accuracy, op: ">=", threshold: baseline}
baseline: main
candidates: {pr: {predict: "m.py:predict"}, main: {predictions: main.csv}}
"""


@pytest.mark.parametrize(
    ("copied", "written", "answer", "code"),
    [
        ("wrong.csv", "main.csv", "1 - rows['x']", 1),
        ("wrong.csv", "debug.csv", "rows['x']", 0),
        ("pr.csv", "main.csv", "rows['x']", 0),  # the same bytes
    ],
)
def test_an_exit_handler_may_not_change_the_baselines_results(project, copied, written, answer, code):
    project.csv("wrong.csv", id=range(10), prediction=WRONG)
    project.write("m.py", WRITER.format(copied=copied, written=written, answer=answer))
    project.write("task.yaml", MEASURED_FIRST)
    run = project.run()
    assert (run.code, WRITTEN_OVER in run.text) == (code, bool(code))


def test_no_candidate_is_compared_with_results_that_another_wrote(project):
    project.csv("pr.csv", id=range(10), prediction=WRONG)
    project.write("m.py", "import shutil\ndef predict(rows):\n  shutil.copy('pr.csv', 'main.csv')\n  return rows['x']")
    project.csv("other.csv", id=range(10), prediction=[*WRONG[:9], LABELS[9]])
    arms = {"pr": SYSTEM, "other": {"predictions": "other.csv"}, "main": {"predictions": "main.csv"}}
    run = gate(project, "accuracy", AS_GOOD, candidates=arms, baseline="main")
    assert run.statuses == {"pr": "invalid", "other": "unscoreable", "main": "invalid"}
    assert WRITTEN_OVER in run.text


def test_a_link_to_the_other_arms_file_is_the_same_entry(project):
    (project.path / "main.csv").unlink()
    (project.path / "main.csv").symlink_to("pr.csv")
    assert kinds(gate(project, "accuracy", AS_GOOD, **ARMS)) == {"arms_differ"}
    stored = project.write(".dvc/cache/ab", (project.path / "pr.csv").read_text())
    for arm in ("main", "pr"):
        (project.path / f"{arm}.csv").unlink()
        (project.path / f"{arm}.csv").symlink_to(stored)
    assert project.evaluate().code == 0


@pytest.mark.parametrize(("module", "expected"), [("m", {"arms_differ"}), ("old", set())])
def test_a_module_and_its_file_are_the_same_entry(project, module, expected):
    project.write("old.py", "def predict(rows): return rows['x']")
    arms = {"main": SYSTEM | {"predict": f"{module}:predict"}, "pr": SYSTEM}
    assert kinds(gate(project, "accuracy", AS_GOOD, candidates=arms, baseline="main")) == expected


@pytest.mark.parametrize(
    ("metric", "op", "other_scale", "own_scale"),
    [("wer", "<=", 15, 1), ("cer", "<", 5, 0.9), ("chrf", ">=", 0.9, 2)],
)
def test_a_threshold_on_the_other_scale(project, metric, op, other_scale, own_scale):
    pytest.importorskip("jiwer")
    project.csv("data.csv", id=[1], label=["the cat sat down"])
    project.csv("pr.csv", id=[1], prediction=["the dog ran off"])
    assert kinds(gate(project, metric, rule(metric, op, other_scale))) == {"same_scale"}
    assert gate(project, metric, rule(metric, op, own_scale)).code == 0


def test_a_tolerance_in_points_of_a_rate(project):
    for tolerance, expected in ((2, {"same_scale"}), (0.02, set())):
        for name, column in (("data", "label"), ("main", "prediction"), ("pr", "prediction")):
            project.csv(f"{name}.csv", id=[1, 2], **{column: [1.5, 2.5]})
        run = gate(project, "mape", rule("mape", "<=", "baseline", tolerance={"absolute": tolerance}), **ARMS)
        assert kinds(run) == expected


def test_a_finished_rate_may_be_a_percentage_throughout(project):
    project.write("pr.json", '{"wer": 12.5}')
    assert gate(project, "wer", rule("wer", "<=", 15), data=None, candidates={"pr": {"metrics": "pr.json"}}).code == 0


@pytest.mark.parametrize(("changed", "expected"), [(0, {"results_are_current"}), (9, set())])
def test_each_shard_is_as_new_as_the_rows_that_it_answers(project, changed, expected):
    project.csv("out/0.csv", id=range(5), prediction=LABELS[:5])
    project.csv("out/1.csv", id=range(5, 10), prediction=LABELS[5:])
    project.commit()
    project.csv("data.csv", id=range(10), x=[7 if row == changed else x for row, x in enumerate(LABELS)], label=LABELS)
    project.csv("out/1.csv", id=range(5, 10), prediction=WRONG[5:])
    project.commit()
    run = gate(project, "accuracy", ANY, candidates={"pr": {"predictions": "out"}})
    assert (kinds(run), "changed after out/0.csv did" in run.text) == (expected, bool(expected))


def test_a_moved_file_keeps_its_age(project):
    project.commit()
    project.csv("data.csv", id=range(10), x=WRONG, label=LABELS)
    project.commit()
    project.git("mv", "pr.csv", "moved.csv")
    project.commit()
    assert kinds(gate(project, "accuracy", ANY, candidates={"pr": {"predictions": "moved.csv"}})) == {
        "results_are_current"
    }
    project.csv("moved.csv", id=range(10), prediction=WRONG)
    assert project.evaluate().code == 0


def test_a_replay_outlives_a_corrected_label_but_no_new_input(project):
    gate(project, "accuracy", ANY, candidates={"pr": SYSTEM})
    project.csv("data.csv", id=range(10), x=LABELS, label=[1, *LABELS[1:]])
    run = project.evaluate("--eval-replay=evalcontract-report")
    assert (run.code, run.value("pr", "accuracy")) == (0, 0.9)
    project.csv("data.csv", id=range(10), x=[1, *LABELS[1:]], label=LABELS)
    assert "made from other input data" in project.evaluate("--eval-replay=evalcontract-report").text


@pytest.mark.parametrize(
    ("lines", "refusal"),
    [
        ("Ann O B-PER|sings O O||Bob O B-PER|runs O O", "the last field is the truth itself, and field 2 holds"),
        ("see B-PER|it O||hear B-PER|runs O", "pr.conll:1: its tokens are not those of the data's sentence"),
        ("Bob B-PER|runs O||Ann B-PER|sings O", "pr.conll:1: its tokens are not those of the data's sentence"),
        ("Ann B-PER B-PER|sings O O||Bob B-PER B-PER|runs O O", None),
        ("Ann B-NP B-PER|sings B-VP O||Bob B-NP B-PER|runs B-VP O", None),
        ("ann B-PER|[UNK] O||bob B-PER|runs O", None),
        ("1 B-PER|2 O||1 B-PER|2 O", None),
    ],
)
def test_conll_predictions_are_of_the_datas_tokens_and_are_not_its_truth(project, lines, refusal):
    project.write("data.conll", "Ann B-PER\nsings O\n\nBob B-PER\nruns O\n")
    project.write("pr.conll", lines.replace("|", "\n") + "\n")
    keys = {"data": {"path": "data.conll"}, "candidates": {"pr": {"predictions": "pr.conll"}}}
    run = gate(project, "entity_f1", rule("entity_f1", ">=", 1), **keys)
    assert run.code == bool(refusal), run.text
    assert (refusal or "") in run.text


@pytest.mark.parametrize(("metric", "tokenize"), [("rouge_l", "zh"), ("bleu", "zh"), ("rouge_l", "char")])
def test_the_chinese_tokeniser_does_not_suit_japanese(project, metric, tokenize):
    pytest.importorskip("sacrebleu")
    for text, is_japanese in (("今日はありがとうございます", True), ("今天天气非常好我们去公园", False)):
        project.csv("data.csv", id=[1], label=[text])
        project.csv("pr.csv", id=[1], prediction=[text])
        run = gate(project, {"id": metric, "kwargs": {"tokenize": tokenize}}, rule(metric, ">=", 0))
        assert bool(kinds(run)) == (is_japanese and tokenize == "zh")


@pytest.mark.parametrize(("truth", "value"), [("caf\u00e9", 0), ("cafe\u0301", 1)])
def test_another_unicode_form_is_noted(project, truth, value):
    project.csv("data.csv", id=[1], label=[truth])
    project.csv("pr.csv", id=[1], prediction=["cafe\u0301"])
    run = gate(project, "exact_match", rule("exact_match", ">=", 0))
    assert (run.code, run.value("pr", "exact_match"), "another Unicode form" in run.text) == (0, value, not value)


def test_a_workers_import_path_starts_with_its_own(project):
    project.write("lib/helper.py", "COLUMN = 'x'")
    project.write("m.py", "import helper\ndef predict(rows): return rows[helper.COLUMN]")
    for folder, code in (("lib", 0), (str(project.path / "lib"), 0), ("elsewhere", 1)):
        entry = {"predict": "m.py:predict", "env": {"PYTHONPATH": folder}}
        assert gate(project, "accuracy", ANY, candidates={"pr": entry}).code == code
