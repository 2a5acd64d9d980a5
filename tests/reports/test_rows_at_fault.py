"""Any failed rule names the rows at fault, and claims no more of them than the run knows."""

import json
import shutil

import numpy as np
import pytest

from pytest_evalcontract.cli import main

from support.browser import index_of, rows_in_index
from support.changes import DESIGNS_OF_LIMITS, PLANTED, trial_of_limit, write_planted
from support.manual import blocks_in

ONE = "candidates: {pr: {predictions: pr.csv}}"
TWO = "candidates: {main: {predictions: main.csv}, pr: {predictions: pr.csv}}\nbaseline: main"


def gate(project, metric, *rules, entry="", data="path: test.csv, label: label", arms=ONE, args=()):
    constraints = ", ".join(f"{{component: {metric}, {rule}}}" for rule in rules)
    project.write(
        "task.yaml",
        f"metric: {{id: {metric}, {entry}}}\ndata: {{id: id, {data}}}\n"
        f"evaluation: {{constraints: [{constraints}]}}\n{arms}",
    )
    run = project.evaluate(*args)
    assert (run.code, "are unknown" in run.text) == (1, False), run.text
    return run


def write_rows(project, label, pr, baseline=None, **columns):
    ids = range(len(label))
    project.csv("test.csv", id=ids, label=label, **columns)
    project.csv("pr.csv", id=ids, prediction=pr)
    project.csv("main.csv", id=ids, prediction=label if baseline is None else baseline)


def answers(run):
    checks = (check for check in run.candidate("pr")["checks"] if check["stage"] == "constraint")
    return [check["details"].get("changes") for check in checks]


def ids_in(run, changes):
    lines = (run.folder / changes["file"]["path"]).read_text().splitlines()[1:]
    return [int(line.split(",")[0].strip('"')) for line in lines]


def blamed(run):
    (changes,) = answers(run)
    return ids_in(run, changes)


def test_the_wrong_golden_rows_are_named(project):
    write_rows(project, "ababab", "bbaaab", golden=[False, False, True, True, True, True])
    run = gate(project, "golden", 'op: ">=", threshold: 1', entry="of: accuracy, where: {golden: true}")
    assert "  found      1 of 4 rows with a wrong answer\n" in run.text
    assert "  class      b: 0.5 right (of 2); became a (1)\n" in run.text
    assert "  worst      3; all in evalcontract-report/changes/task/pr.golden.below-1.csv" in run.text
    assert blamed(run) == [3]


def test_the_manuals_fixed_limit_names_the_planted_pair_and_a_trial_takes_its_rows(project):
    rows = write_planted(project)
    run = gate(project, "accuracy", 'op: ">=", threshold: 0.95', args=["--eval-html=page.html"])
    _, *lines = blocks_in("how-to/find-what-got-worse.md", "text")[1].splitlines()
    assert [line for line in lines if line not in run.text] == [], run.text
    is_right, inside = rows["pr"] == rows["label"], rows["is_planted"]
    assert f"{PLANTED}: {is_right[inside].mean():.3g}, against {is_right[~inside].mean():.3g} elsewhere" in run.text
    page = (project.path / "page.html").read_text()
    assert (PLANTED in page, "None" in page.partition("</style>")[2]) == (True, False)
    trial = project.evaluate("--eval-rows=failed")
    assert trial.candidate("pr")["values"]["accuracy"]["support"] == (~is_right).sum()
    assert trial.value("pr", "accuracy") == 0


@pytest.mark.parametrize(
    ("metric", "rule", "rows"),
    [
        ("precision", '">=", threshold: 0.9', [0, 1]),
        ("recall", '">=", threshold: 0.9', [6]),
        ("f1", '">=", threshold: 0.9', [0, 1, 6]),
        ("false_positive_rate", '"<=", threshold: 0.1', [0, 1]),
        ("recall", '"<=", threshold: 0.1', [7, 8, 9]),
        ("balanced_accuracy", '">=", threshold: 0.9', [6, 0, 1]),
        ("worst_class_error", '"<=", threshold: 0.3', [0, 1]),
    ],
)
def test_only_rows_that_cost_the_limit_are_blamed(project, metric, rule, rows):
    write_rows(project, "0000001111", "1100000111")
    other = 'op: ">=", threshold: 0' if (metric, rule[1]) == ("recall", "<") else None  # which makes it a range
    run = gate(project, metric, f"op: {rule}", *filter(None, [other]))
    assert ids_in(run, answers(run)[0]) == rows


@pytest.mark.parametrize(
    ("metric", "rule", "said", "rows"),
    [
        ("mae", '"<=", threshold: 0.25', "3 of 5 rows with a score above 0.25", [4, 3, 2]),
        ("rmse", '"<=", threshold: 0.25', "2 of 5 rows with a score above the mean (a row's score is its abs", [4, 3]),
        ("r2", '">=", threshold: 1', "2 of 5 rows with a score above the mean", [4, 3]),
    ],
)
def test_numbers_are_blamed_by_their_errors(project, metric, rule, said, rows):
    write_rows(project, [1.5, 20, 30, 40, 50], [1.5, 20.25, 30.5, 38, 53])
    run = gate(project, metric, f"op: {rule}")
    assert (said in run.text, blamed(run)) == (True, rows), run.text


def test_rows_that_all_score_alike_are_all_listed(project):
    project.csv("pr.csv", id=range(3), grade=[3, 3, 3])
    arms = ONE.replace("predictions", "scores")
    run = gate(project, "grade", 'op: ">", threshold: 3', entry="direction: higher", data="", arms=arms)
    assert ("3 of 3 rows with a score of 3" in run.text, blamed(run)) == (True, [0, 1, 2])


@pytest.mark.parametrize(
    ("metric", "task", "right", "wrong"),
    [
        ("token_f1", "text", "the red cat", "a dog"),
        ("mrr", "ranking", ["a"], ["b", "a"]),
        ("micro_f1", "sets", ["a", "b"], ["a"]),
        ("entity_f1", "tags", ["B-X", "O"], ["O", "B-X"]),
    ],
)
def test_other_tasks_name_their_rows(project, metric, task, right, wrong):
    for name, key, cells in ("test", "label", [right] * 4), ("pr", "prediction", [right, right, wrong, right]):
        project.write(f"{name}.jsonl", "\n".join(json.dumps({"id": n, key: cell}) for n, cell in enumerate(cells)))
    data, arms = f"path: test.jsonl, label: label, task: {task}", ONE.replace("csv", "jsonl")
    assert blamed(gate(project, metric, 'op: ">=", threshold: 1', data=data, arms=arms)) == [2]


def test_a_lone_table_of_scores_is_not_sliced_by_its_own_results(project):
    solved = np.random.default_rng(0).random(400) < 0.5
    project.csv("pr.csv", id=range(400), solved=solved * 1, said=np.where(solved, "zqright", "zqwrong"))
    arms = ONE.replace("predictions", "scores")
    run = gate(project, "solved", 'op: ">=", threshold: 0.9', entry="direction: higher", data="", arms=arms)
    assert (blamed(run), "zq" in json.dumps(run.report) + run.text) == (np.flatnonzero(~solved).tolist(), False)


def test_a_private_label_stays_private(project):
    write_rows(project, ["zqa", "zqb"] * 40, ["zqa"] * 80)
    run = gate(project, "accuracy", 'op: ">=", threshold: 1', data="path: test.csv, label: label, private: [label]")
    written = "".join(path.read_text() for path in run.folder.rglob("*.*") if path.is_file())
    assert (len(blamed(run)), "zq" in written + run.text) == (40, False)


def test_a_limit_that_only_its_interval_misses_blames_no_row(project):
    write_rows(project, "ab" * 10, "ab" * 9 + "aa")
    assert answers(gate(project, "accuracy", 'op: ">=", threshold: 0.9, confidence: 0.95')) == [None]


@pytest.mark.parametrize(
    ("entry", "rule"),
    [
        ("", "threshold: baseline, tolerance: {absolute: 0.1}, each: part"),
        ("", "threshold: 0.9, each: part"),
        ("by: part", "threshold: baseline, tolerance: {absolute: 0.1}"),
        ("by: part", "threshold: 0.9"),
    ],
)
def test_the_rows_are_those_of_the_slices_that_failed(project, entry, rule):
    parts, wrong = ["clean"] * 100 + ["dusk"] * 10 + ["night"] * 10, {0, 1, 2, 3, 4, 5, 100, 101, 110, 111, 112}
    write_rows(project, "ab" * 60, ["ab"[(row + (row in wrong)) % 2] for row in range(120)], part=parts)
    run = gate(project, "accuracy", f'op: ">=", {rule}', 'op: ">=", threshold: 1', entry=entry, arms=TWO)
    of_slices, of_all = answers(run)
    assert (ids_in(run, of_slices), set(ids_in(run, of_all))) == ([110, 111, 112, 100, 101], wrong)
    assert "in part = night, part = dusk: 5 " in run.text


def test_a_function_that_scores_no_row_gets_no_count_of_rows_that_got_worse(project):
    project.write("m.py", "def hit(truth, said): return sum(t[0]['c'] == s[0]['c'] for t, s in zip(truth, said)) / 3")
    for name, key, classes, more in (
        ("test", "label", [1, 2, 3], {}),
        ("main", "prediction", [1, 2, 3], {"s": 0.9}),
        ("pr", "prediction", [2, 1, 3], {"s": 0.9}),
    ):
        lines = (json.dumps({"id": n, key: [{"c": c} | more]}) for n, c in enumerate(classes))
        project.write(f"{name}.jsonl", "\n".join(lines))
    keys = {"entry": "direction: higher, function: 'm.py:hit'", "data": "path: test.jsonl, label: label, task: raw"}
    arms = TWO.replace("csv", "jsonl")
    run = gate(project, "hit", 'op: ">=", threshold: baseline', arms=arms, args=["--eval-html=page.html"], **keys)
    assert "the answers differ in 2 rows; the metric does not say which of them got worse" in run.text
    assert ("rows got worse" in run.text + (project.path / "page.html").read_text(), blamed(run)) == (False, [0, 1])


def test_a_metric_that_falls_while_no_row_turns_wrong_lists_the_answers_that_differ(project):
    write_rows(project, "aaaabbbbc", "caaabbbbc", baseline="baaabbbbc")
    run = gate(project, "macro_f1", 'op: ">=", threshold: baseline', arms=TWO)
    assert ("the answers differ in 1 row;" in run.text, blamed(run)) == (True, [0])


def test_samples_are_compared_row_by_row(project):
    project.csv("test.csv", id=range(3), label="aba")
    project.csv("main.csv", id=[0, 1, 2] * 2, prediction="abaaba")
    project.csv("pr.csv", id=[0, 1, 2] * 2, prediction="abbaab")
    run = gate(project, "accuracy", 'op: ">=", threshold: baseline', arms=f"{TWO}\nsamples: 2")
    assert [(row["id"], row["value"]) for row in answers(run)[0]["worst"]] == [("2", 0), ("1", 0.5)]


def test_a_list_that_is_cut_says_by_how_much(project):
    labels = [f"c{row % 40}" for row in range(400)]
    write_rows(project, labels, [f"c{20 + row // 80}" if row % 40 < 12 else labels[row] for row in range(400)])
    run = gate(project, "accuracy", 'op: ">=", threshold: baseline', arms=TWO)
    assert "became c20 (2), c21 (2), c22 (2) and 2 more\n             and 9 more classes\n" in run.text
    assert (len(answers(run)[0]["classes"]), answers(run)[0]["more_classes"]) == (10, 2)


THREAT = """
import numpy as np

def counts(truth, predicted):
    return np.column_stack([(truth > 10) & (predicted > 10), (truth > 10) | (predicted > 10)])

def ratio(totals):
    return totals[0] / totals[1]
"""


@pytest.mark.parametrize("misses", [20, 21, 30])
def test_with_finish_only_rows_that_lower_the_value_are_blamed(project, misses):
    """Every answer to a small amount is far off, which the threat score does not see."""
    project.write("threat.py", THREAT)
    truth = np.where(np.arange(200) < 100, 10.5, 0.5) + np.arange(200) / 100
    write_rows(project, truth, np.where(np.arange(200) < misses, 9.5, np.where(truth > 10, truth, -20.5)))
    entry = "direction: higher, function: 'threat.py:counts', finish: 'threat.py:ratio'"
    run = gate(project, "threat", 'op: ">=", threshold: 0.99', entry=entry)
    assert (sorted(blamed(run)), "also in" in run.text) == (list(range(misses)), False), run.text


FLOOR = 'op: ">=", threshold: 0.9'
APP = "def ask(rows, seed=0): return ['b' if site == 'north' else 'a' for site in rows['site']]"
ASKED = "candidates: {pr: {predict: 'app.py:ask', isolate: false, kwargs: {seed: SEED}}}"


@pytest.fixture
def north(project):
    """The system answers `b` in the north, where two of three truths are `a`."""
    sites = ["north", "south", "south"] * 400
    labels = ["b" if row % 9 == 0 else "a" for row in range(1200)]
    project.csv("test.csv", id=range(1200), label=labels, site=sites, ssn=[f"zq{site}" for site in sites])
    project.write("app.py", APP)
    return {row for row in range(1200) if row % 3 == 0 and row % 9}


@pytest.mark.parametrize("keys", ["samples: 2", "seeds: [1, 2]", "stop_early: true"])
def test_a_missed_limit_names_its_slice_with(project, north, keys):
    arms = ASKED.replace("SEED", "'{seed}'" if "seeds" in keys else "0")
    run = gate(project, "accuracy", FLOOR, data="path: test.csv, label: label, private: [ssn]", arms=f"{arms}\n{keys}")
    (changes,) = answers(run)
    listed, is_cut = set(blamed(run)), keys.startswith("stop")
    assert (listed <= north, len(listed) < len(north), changes["rows"] < 1200) == (True, is_cut, is_cut)
    assert [piece["name"] for piece in changes["slices"]] == ["site = north"]
    assert "zq" not in run.text + index_of(project)


def test_a_missed_limit_names_the_rows_of_the_set_that_missed_it(project, north):
    project.csv("easy.csv", id=range(2), label="ab", site=["south", "north"])
    data = "label: label, test_sets: {easy: {path: easy.csv}, hard: {path: test.csv}}"
    run = gate(project, "accuracy", f"{FLOOR}, each: set", data=data, arms=ASKED.replace("SEED", "0"))
    assert (answers(run)[0]["metric"], set(blamed(run))) == ("accuracy in hard", north)


def test_the_rows_of_a_missed_limit_survive_xdist_and_merge(project, north, capsys):
    gate(project, "accuracy", FLOOR, arms=ASKED.replace("SEED", "0"))
    alone = rows_in_index(project)
    job = project.run("-n2", process=True, report="job")
    assert (set(blamed(job)), job.text.count("mostly in  site = north")) == (north, 1), job.text
    shutil.rmtree(project.path / "evalcontract-report")
    capsys.readouterr()
    assert main(["merge", "job", "--output=evalcontract-report"]) == 1
    assert (rows_in_index(project), "mostly in  site = north" in capsys.readouterr().out) == (alone, True)


@pytest.mark.parametrize("design", ["accuracy, clusters", "precision", "r2, a truth that follows a column"])
def test_chance_is_rarely_blamed_for_a_missed_limit(design):
    assert sum(bool(trial_of_limit(seed, **DESIGNS_OF_LIMITS[design])[0]) for seed in range(20)) <= 2
