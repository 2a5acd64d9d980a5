"""A red gate says which rows, classes and slices got worse."""

import csv
import json
import shutil

import numpy as np
import pytest

from pytest_evalcontract.cli import main

from support import ROOT
from support.browser import rows_in_index
from support.changes import DESIGNS, PLANTED, trial, write_planted
from support.judge_server import JudgeServer, scored
from support.manual import blocks_in, shell

PAGE = "--eval-html=evalcontract-report/page.html"
INDEX = "changes/index.html"
CSV = "evalcontract-report/changes/task/pr.csv"


def write_task(project, metric="accuracy", *, op=">=", data="label: label", rule="", entry="", more=""):
    project.write(
        "task.yaml",
        f"""
        metric: {{id: {metric}, {entry}}}
        data: {{path: test.csv, id: id, {data}}}
        evaluation:
          constraints: [{{component: {metric}, op: "{op}", threshold: baseline, {rule}}}]
        candidates: {{main: {{predictions: main.csv}}, pr: {{predictions: pr.csv}}}}
        baseline: main
        {more}
        """,
    )


def write_rows(project, label, main, pr, **columns):
    ids = [f"r{number}" for number in range(len(label))]
    for name, table in (
        ("test", {"label": label, **columns}),
        ("main", {"prediction": main}),
        ("pr", {"prediction": pr}),
    ):
        with (project.path / f"{name}.csv").open("w", newline="") as file:
            csv.writer(file).writerows([["id", *table], *zip(ids, *table.values(), strict=True)])


def changes_of(run):
    return next(found for record in run.contract["records"] if (found := record["details"].get("changes")))


def listed(project, name=CSV):
    with (project.path / name).open(newline="") as file:
        return list(csv.DictReader(file))


def read(project, name):
    return (project.path / "evalcontract-report" / name).read_text()


def everything(run):
    files = (path for path in run.folder.rglob("*") if path.is_file() and "judge-cache" not in path.parts)
    return run.text + "".join(path.read_text() for path in files)


def test_the_manuals_example_names_a_planted_pair_everywhere(project):
    rows, page = write_planted(project), "how-to/find-what-got-worse.md"
    project.write("task.yaml", blocks_in(page, "yaml")[0])
    code, text = shell(project, blocks_in(page, "sh")[0])
    assert code == 1
    assert [line for line in blocks_in(page, "text")[0].splitlines() if line.strip() not in text] == [], text
    was_right, is_right = (rows[arm] == rows["label"] for arm in ("main", "pr"))
    before, after = (right[rows["is_planted"]].mean() for right in (was_right, is_right))
    assert f"mostly in  {PLANTED}: {before:.3g} -> {after:.3g} ({rows['is_planted'].sum()} rows)" in text
    assert f"{(was_right > is_right).sum()} rows got worse and {(was_right < is_right).sum()} better" in text
    assert PLANTED in read(project, "report.md")
    assert f'<th class="name">{PLANTED}</th>' in read(project, "page.html")
    first, table = int((was_right > is_right).argmax()), listed(project)
    assert len(table) == (was_right != is_right).sum()
    assert table[0] == {
        **{"id": f"row{first}", "baseline": "1.0", "value": "0.0", "truth": rows["label"][first]},
        **{"baseline_answer": rows["main"][first], "answer": rows["pr"][first], "language": "tamil", "device": "kiosk"},
    }


def test_a_green_run_explains_only_for_the_page_and_leaves_nothing_stale(project):
    write_planted(project)
    write_task(project, rule="tolerance: {absolute: 0.5}")
    run = project.run(PAGE)
    assert (run.code, changes_of(run)["slices"][0]["name"], "got worse" in run.text) == (0, PLANTED, False)
    own = project.write("evalcontract-report/changes/notes.json", "{}")
    run = project.run()
    assert (run.code, "changes" in json.dumps(run.contract)) == (0, False)
    assert list((run.folder / "changes").iterdir()) == [own]


def test_a_file_of_the_users_is_never_replaced(project):
    write_planted(project)
    write_task(project)
    own = project.write(CSV, "mine")
    run = project.run()
    assert (own.read_text(), PLANTED in run.text, "all in" in run.text) == ("mine", True, False)


@pytest.mark.parametrize(("allowed", "code"), [(0.5, 0), (0, 1)])
def test_a_fault_in_the_advice_leaves_the_verdict(project, monkeypatch, allowed, code):
    write_planted(project)
    write_task(project, rule=f"tolerance: {{absolute: {allowed}}}")
    monkeypatch.setattr("pytest_evalcontract.engine.task.changes.gathering.find_slices", lambda *_: 1 / 0)
    monkeypatch.setattr("pytest_evalcontract.report.page.html.render", lambda *_: "")
    run = project.run(PAGE)
    assert (run.code, run.statuses["pr"]) == (code, "rejected" if code else "eligible")
    assert "the rows behind `accuracy` are unknown (ZeroDivisionError)" in run.text


def test_one_broken_class_of_forty_is_named(project):
    labels = [f"class{number % 40}" for number in range(800)]
    write_rows(project, labels, labels, ["class3" if label == "class17" else label for label in labels])
    write_task(project, "worst_class_error", op="<=")
    run = project.run(PAGE)
    assert "1 (worst class: class17; 800 rows)" in run.text
    assert "class      class17: 1 -> 0 right (of 20); became class3 (20)" in run.text
    assert "<td>class3 (20)</td>" in read(project, "page.html")


@pytest.mark.parametrize(
    ("metric", "direction", "worse", "better", "classes"),
    [
        ("false_positive_rate", "lower", range(7), 0, ["0"]),
        ("recall", "higher", range(20, 23), 0, ["1"]),
        ("selection_rate", "lower", range(7), 3, ["0"]),
        ("worst_class_error", "lower", [*range(7), *range(20, 23)], 0, ["0", "1"]),
        ("balanced_accuracy", "higher", [*range(20, 23), *range(7)], 0, ["0", "1"]),
    ],
)
def test_only_rows_that_cost_the_metric_are_blamed(project, metric, direction, worse, better, classes):
    labels = [0] * 20 + [1] * 10
    write_rows(project, labels, labels, [1] * 7 + [0] * 16 + [1] * 7)
    write_task(project, metric, op=">=" if direction == "higher" else "<=", entry=f"direction: {direction}")
    changes = changes_of(project.run(PAGE))
    assert [row["id"] for row in changes["worst"]] == [f"r{number}" for number in worse]
    assert (changes["worse"], changes["better"]) == (len(worse), better)
    assert [each["name"] for each in changes["classes"]] == classes
    assert f"<td><code>r{worse[0]}</code></td>" in read(project, "page.html")
    assert rows_in_index(project)["own"]["id"][0] == f"r{worse[0]}"


def test_a_class_that_is_never_the_worst_is_not_blamed_for_the_worst_class_error(project):
    labels = ["a"] * 10 + ["b"] * 10
    write_rows(project, labels, ["b"] * 3 + labels[3:], ["b"] * 5 + labels[5:19] + ["a"])
    write_task(project, "worst_class_error", op="<=")
    assert [row["id"] for row in changes_of(project.run())["worst"]] == ["r3", "r4"]


def test_nothing_private_appears(project):
    labels = ["hidden-a", "hidden-b"] * 100
    ward = ["hidden-north"] * 100 + ["hidden-south"] * 100
    write_rows(project, labels, labels, ["hidden-a"] * 100 + labels[100:], Ward=ward, site=["open"] * 200)
    write_task(
        project, "worst_class_error", op="<=", data="label: label, private: [ward, label, id]", rule="each: ward"
    )
    run = project.run(PAGE)
    assert "worst in ward = (private value 1)" in run.text
    assert "hidden-" not in everything(run)
    assert listed(project, run.folder / changes_of(run)["file"]["path"])[0] == {
        "id": "row 2",
        "baseline": "1.0",
        "value": "0.0",
        "site": "open",
    }


def test_users_text_stays_text_and_out_of_the_public_formats(project, monkeypatch):
    monkeypatch.setenv("SERVICE_TOKEN", "made-up-token")
    notes = ["=1+1", "@SUM(A1)", "-2+3", " +cmd", "-1.5", "<script>alert(1)</script>", 'a,"b"\nc', "key made-up-token"]
    write_rows(project, ["a", "b"] * 4, ["a", "b"] * 4, ["b", "a"] * 4, **{"=note": notes, "value": range(8)})
    write_task(project)
    run = project.run(PAGE)
    assert [row["'=note"] for row in listed(project)] == [
        *("'" + note for note in notes[:4]),
        *notes[4:7],
        "key [redacted]",
    ]
    assert listed(project)[3]["data.value"] == "3"
    assert (dict(rows_in_index(project)["columns"])["=note"][5], "<script>alert" in read(project, INDEX)) == (
        notes[5],
        False,
    )
    assert "alert" not in run.text + read(project, "page.html") + read(project, "report.md") + read(
        project, "report.json"
    )
    assert "made-up-token" not in everything(run)


@pytest.mark.parametrize(
    ("metric", "op", "entry"),
    [
        ("rmse", "<=", ""),
        ("r2", ">=", ""),
        ("mae", "<=", "by: half"),
        ("own", "<=", "direction: lower, function: own.py:whole"),
        ("own", "<=", "direction: lower, function: own.py:errors, per_row: true, statistic: p95"),
    ],
)
def test_only_rows_whose_answer_changed_count(project, metric, op, entry):
    rng = np.random.default_rng(0)
    truth, size = rng.normal(size=400), np.arange(400)
    before = truth + rng.random(400)
    write_rows(project, truth, before, before + (size >= 300) + (size == 350), size=size, half=size % 2)
    project.write("own.py", "def errors(y, p): return abs(y - p)\ndef whole(y, p): return errors(y, p).max()")
    write_task(project, metric, op=op, entry=entry, data="label: label, task: regression")
    changes = changes_of(project.run())
    assert (changes["worse"], changes["better"], [each["name"] for each in changes["slices"]]) == (
        100,
        0,
        ["size > 299"],
    )
    row = listed(project)[0]
    assert (row["id"], float(row["answer"])) == ("r350", pytest.approx(float(row["baseline_answer"]) + 2))


def test_seeds_are_averaged_and_weights_order_the_rows(project):
    write_rows(project, list("abab"), list("abab"), list("abab"), weight=[1, 5, 0, 1], part=list("xxxy"))
    project.csv("pr0.csv", id=["r0", "r1", "r2", "r3"], prediction="baba")
    project.csv("pr1.csv", id=["r0", "r1", "r2", "r3"], prediction="bbba")
    write_task(project, data="label: label, weight: weight", entry="where: {part: x}", more="seeds: [0, 1]")
    project.write("task.yaml", (project.path / "task.yaml").read_text().replace("pr.csv", '"pr{seed}.csv"'))
    project.run()
    assert [(row["id"], row["value"], row["answer"]) for row in listed(project)] == [
        ("r1", "0.5", "a | b"),
        ("r0", "0.0", "b"),
    ]


def test_a_table_of_scores_is_not_sliced_by_the_baselines_own_results(project):
    rng = np.random.default_rng(0)
    topic = np.array(["law", "art", "math", "code"] * 200)
    for name, chance in ("main", 0.7), ("pr", np.where(topic == "math", 0.1, 0.7)):
        solved = rng.random(800) < chance
        project.csv(f"{name}.csv", id=range(800), topic=topic, solved=solved * 1, grade=np.where(solved, "C", "I"))
    write_task(project, "solved", entry="direction: higher", data="")
    task = (project.path / "task.yaml").read_text()
    project.write("task.yaml", task.replace("predictions", "scores").replace("path: test.csv, ", ""))
    assert [each["name"] for each in changes_of(project.run())["slices"]] == ["topic = math"]
    assert list(listed(project)[0]) == ["id", "baseline", "value", "topic"]


@pytest.mark.parametrize("private", ["", "label", "id"])
def test_a_judges_reasons_and_both_answers_are_in_the_index(project, private):
    def judge(request):
        is_right = request.row["reference"] in request.row["response"]
        return scored(request, 5 if is_right else 1, "Fine." if is_right else f"It lacks {request.row['reference']}.")

    answers = ["It is in Paris today", "It is in Rome"]
    write_rows(project, ["Paris", "Rome"], answers, ["It is in Lyon today", answers[1]], question=["Louvre?", "Forum?"])
    shutil.copy(ROOT / "contracts/rubrics/correctness.yaml", project.path)
    with JudgeServer(judge) as server:
        panel = f"panel: [{{base_url: '{server.url}', model: m}}]"
        entry = f"direction: higher, judge: {{rubric: {{id: correctness, version: v1}}, {panel}}}"
        data, more = f"label: label, private: [{private}]", "rubrics: [{config: correctness.yaml}]"
        write_task(project, "correctness", entry=entry, data=data, more=more)
        run = project.run(PAGE)
    assert "1 row got worse and 0 better" in run.text
    if private == "label":
        assert "Paris" not in everything(run)
    else:
        own = rows_in_index(project)["own"]
        assert [own[name] for name in ("baseline_answer", "answer", "reason")] == [
            [answers[0]],
            ["It is in Lyon today"],
            ["It lacks Paris."],
        ]


def test_the_rows_survive_xdist_and_merge(project, capsys):
    write_planted(project, ticket=[f"ticket-{number}" for number in range(2000)])
    write_task(project)
    assert PLANTED in project.run("-n1", process=True, report="job").text
    capsys.readouterr()
    assert main(["merge", "job", "--output", "all", "--eval-html", "all/page.html"]) == 1
    assert "all in all/changes/task/pr.csv" in capsys.readouterr().out
    rows = listed(project, "all/changes/task/pr.csv")
    assert rows == listed(project, "job/changes/task/pr.csv")
    assert rows[0]["ticket"] in (project.path / "all" / INDEX).read_text()

    examples = project.path / "job/changes/task/pr.json"  # as if from another run
    examples.write_text(examples.read_text().replace("ticket-", "other-"))
    assert main(["merge", "job", "--output", "all", "--eval-html", "all/page.html"]) == 1
    page = (project.path / "all/page.html").read_text()
    assert (PLANTED in page, "ticket" in page, (project.path / "all/changes").exists()) == (True, False, False)


@pytest.mark.parametrize("design", ["a uniform drop", "clusters and a uniform drop", "weights and a uniform drop"])
def test_chance_is_rarely_blamed_and_a_planted_pair_is_found(design):
    assert sum(bool(trial(seed, **DESIGNS[design])[0]) for seed in range(20)) <= 2
    assert (
        trial(0, planted=0.7, **DESIGNS[design] | ({"clusters": 600} if "clusters" in design else {}))[0][0] == PLANTED
    )


def test_a_text_metric_lists_only_the_answer_that_changed(project):
    pytest.importorskip("jiwer")
    truth = ["the cat sat down", "a much longer line that stays as it was"]
    unchanged = "a much longer line that stays as it is"
    write_rows(project, truth, [truth[0], unchanged], ["the hat sat down", unchanged])
    write_task(project, "wer", op="<=")
    assert "1 row got worse and 0 better" in project.run(PAGE).text
    assert rows_in_index(project)["own"]["answer"] == ["the hat sat down"]
