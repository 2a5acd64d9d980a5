"""Weights, the columns that a function is given, and numbers for each row from any tool."""

import numpy as np
import pytest
from sklearn.metrics import average_precision_score

from support import ROOT
from support.arms import compare, rule_of, write_contract
from support.manual import code_blocks


def write_page(project, page):
    for _, title, text in code_blocks(f"how-to/{page}.md"):
        project.write(title, text)


def edit(project, file, old, new):
    text = (project.path / file).read_text()
    assert old in text
    project.write(file, text.replace(old, new))


@pytest.mark.parametrize(("growth", "code"), [(1, 0), (2, 1)])
def test_a_doubled_scaled_error_fails(project, growth, code):
    rng = np.random.default_rng(0)
    series, day = np.divmod(np.arange(600), 20)
    scale = 10.0 ** (series % 4)
    sales, error = scale * 50 * np.sin(day / 4), scale * rng.normal(size=600)
    project.csv("sales.csv", series=series, day=day, sales=sales, scale=scale)
    for name, factor in (("main", 1), ("pr", growth)):
        project.csv(f"{name}.csv", series=series[::-1], day=day[::-1], prediction=(sales + factor * error)[::-1])
    write_page(project, "write-a-metric")
    run = project.run()
    assert (run.code, run.value("pr", "mase")) == (code, pytest.approx(growth * abs(error / scale).mean()))


def test_the_pages_ratio_of_sums(project):
    write_page(project, "write-a-metric")
    entry = (ROOT / "docs/how-to/write-a-metric.md").read_text().partition("Its entry is `")[2].partition("`")[0]
    project.csv("rain.csv", label=[12.5, 14.5, 2.5, 0.5])
    project.csv("pr.csv", prediction=[11.5, 3.5, 15.5, 1.5])
    data = "{path: rain.csv, label: label, task: regression}"
    project.write("task.yaml", f"metric: {entry}\ndata: {data}\ncandidates: {{pr: {{predictions: pr.csv}}}}")
    assert project.run().value("pr", "threat") == pytest.approx(1 / 3)


def test_columns_and_weights_stay_with_their_rows_when_resampled(project):
    project.write(
        "own.py",
        """
        def m(y_true, y_pred, twice, tag, sample_weight):
            assert (twice == 2 * y_true).all() and (sample_weight == y_true).all() and tag[0] == f"n{y_true[0]}"
            return abs(y_true - y_pred).mean()
        """,
    )
    truth = np.arange(60) + 0.5
    metric = {
        "id": "m",
        "direction": "lower",
        "function": "own.py:m",
        "columns": ["twice", "tag"],
        "where": {"odd": 1},
    }
    columns = {"twice": 2 * truth, "w": truth, "tag": [f"n{value}" for value in truth], "odd": [0, 1] * 30}
    rule = {"op": "<=", "confidence": 0.9, "tolerance": {"absolute": 5}}
    run = compare(project, truth, truth, truth + 1, rule, metric, {"weight": "w"}, columns)
    assert (run.code, run.value("pr", "m")) == (0, 1)


@pytest.mark.parametrize(
    ("weights", "metric", "message"),
    [
        ([1, -1], {"id": "accuracy"}, "truth.csv:3: `w` is `-1`; a weight must not be negative"),
        ([1, "inf"], {"id": "accuracy"}, "truth.csv:3: `w` is `inf`; every row needs a finite number"),
        ([0, 0], {"id": "accuracy"}, "the weights in `w` add up to 0"),
        ([1, 0], {"id": "accuracy", "by": "label"}, "in the group `1`, it is undefined: the rows' weights are all 0"),
        (
            [1, 1],
            {"id": "m", "direction": "higher", "function": "operator:eq"},
            "the function must take `sample_weight`",
        ),
        (
            [1, 1],
            {"id": "m", "direction": "higher", "key": "prediction", "statistic": "p95"},
            "cannot use `data.weight`",
        ),
    ],
)
def test_weights_that_cannot_be_used(project, weights, metric, message):
    run = compare(project, [0, 1], [0, 1], [0, 1], metric=metric, data={"weight": "w"}, columns={"w": weights})
    assert run.code != 0
    assert message in run.text


def test_a_function_of_scores_works_or_says_what_to_write(project):
    truth, chances = ["spam", "ham", "ham", "spam"], [0.9, 0.6, 0.1, 0.4]
    project.csv("scores.csv", id=range(4), proba_spam=chances)

    def run(given, labels=truth, **data):
        metric = {
            "id": "ap",
            "direction": "higher",
            "function": "sklearn.metrics:average_precision_score",
            "input": given,
        }
        files = {"main": {"predictions": "scores.csv"}, "pr": {"predictions": "scores.csv"}}
        return compare(project, labels, labels, labels, metric=metric, data=data, candidates=files)

    assert run("positive_probability", positive="spam").value("pr", "ap") == average_precision_score(
        [1, 0, 0, 1], chances
    )
    assert "set `data.positive` to one of ham, spam" in run("positive_probability").text
    assert "write `input: positive_probability`" in run("probabilities").text
    project.csv("scores.csv", id=range(4), proba_1=chances)
    assert "takes scores, but is given labels; set `input: positive_probability`" in run("labels", [1, 0, 0, 1]).text


@pytest.mark.parametrize(
    ("reduce", "value", "note"), [("mean", 0.75, "mean of 2 groups"), ("gap", 0.5, "a has 1, b has 0.5")]
)
def test_groups_can_be_averaged_or_their_gap_taken(project, reduce, value, note):
    metric = {"id": "recall", "by": "site", "reduce": reduce}
    run = compare(
        project, [1, 1, 1, 0], [1] * 4, [1, 1, 0, 0], {"op": "<=", "threshold": 0}, metric, columns={"site": "abbb"}
    )
    assert (run.value("pr", "recall"), note in run.text) == (value, True)
    assert run.contract["rules"]["components"][0]["direction"] == ("lower" if reduce == "gap" else "higher")


@pytest.mark.parametrize(("statistic", "value"), [("mean", 4), ("sum", 12), ("median", 2), ("p95", 8.3), ("p99", 8.86)])
def test_a_column_beside_the_predictions(project, statistic, value):
    project.csv("p.csv", id=[3, 2, 1, 0], prediction=[1, 0, 1, 0], tokens=[100, 9, 2, 1])
    metric = {"id": "cost", "key": "tokens", "direction": "lower", "statistic": statistic, "where": {"site": "a"}}
    files = {"main": {"predictions": "main.csv"}, "pr": {"predictions": "p.csv"}}
    run = compare(project, [0, 1] * 2, [0, 1] * 2, [0] * 4, metric=metric, columns={"site": "aaab"}, candidates=files)
    assert run.value("pr", "cost") == pytest.approx(value)
    assert "cost has no value: `tokens` is absent; there is id, prediction" in run.text


def test_the_manuals_scores(project):
    write_page(project, "gate-scores-from-any-tool")
    run = project.run()
    assert (run.code, run.value("main", "correct"), run.value("pr", "long_answers")) == (0, 0.75, pytest.approx(276))


@pytest.mark.parametrize(
    ("file", "old", "new", "message"),
    [
        ("pr.csv", "q3,law,true,110\n", "", "pr.csv: 1 of the data's 4 ids are missing (q3)"),
        ("main.csv", "q3,law,false,90\n", "", "pr.csv: 1 ids are not in the data (q3"),
        ("pr.csv", "q3,", "q4,", "pr.csv:3: `id` is `q4`; that id is repeated"),
        ("pr.csv", "law,true,110", "law,,110", "pr.csv:3: `correct` is empty"),
        ("pr.csv", "110", "NaN", "pr.csv:3: `tokens` is `NaN`"),
        ("pr.csv", "q3,law", "q3,maths", "pr.csv:3: `topic` is `maths`; main.csv has another value in that row"),
    ],
)
def test_scores_are_never_averaged_over_what_is_left(project, file, old, new, message):
    write_page(project, "gate-scores-from-any-tool")
    edit(project, file, old, new)
    run = project.run()
    assert run.statuses["pr"] == "invalid"
    assert message in run.text


def test_without_a_baseline_the_longest_table_says_which_rows_there_are(project):
    project.csv("short.csv", id=[1], hit=[1])
    project.csv("whole.csv", id=[1, 2], hit=[1, 0])
    candidates = {name: {"scores": f"{name}.csv"} for name in ("short", "whole")}
    write_contract(project, metric={"id": "hit", "direction": "higher"}, data={"id": "id"}, candidates=candidates)
    project.commit()
    run = project.run("--eval-protect=main")
    assert run.statuses == {"short": "invalid", "whole": "eligible"}
    project.csv("whole.csv", id=[1], hit=[1])
    run = project.run("--eval-protect=main")
    assert run.code == 1
    assert "the rows of `scores` are changed" in run.text


def test_scores_take_weights_and_clusters_from_the_data(project):
    files = {
        arm: {"scores": project.csv(f"{arm}_hits.csv", id=range(40), hit=[1, 0] * 20).name} for arm in ("main", "pr")
    }
    rule, columns = {"confidence": 0.9, "tolerance": {"absolute": 0.2}}, {"w": [3, 1] * 20, "doc": np.arange(40) // 2}
    run = compare(
        project,
        [0] * 40,
        [0] * 40,
        [0] * 40,
        rule,
        {"id": "hit", "direction": "higher"},
        {"weight": "w", "cluster": "doc"},
        columns,
        candidates=files,
    )
    assert (run.code, run.value("pr", "hit")) == (0, 0.75)
    assert "20 clusters" in rule_of(run)["comparison"]["method"]


@pytest.mark.parametrize(
    ("free", "value", "message"),
    [
        (["false", "FALSE", "True"], 2, "m is 2"),
        ([0, 0, 1], 2, "m is 2"),
        ([0, 0, "NA"], None, "truth.csv:4: `free` is empty; every row needs a number"),
        (["false", "", "true"], None, "truth.csv:3: `free` is empty; every row needs true or false"),
    ],
)
def test_a_column_of_flags_is_not_given_as_text(project, free, value, message):
    project.write("own.py", "import numpy\ndef m(y, p, free): return numpy.where(free, 0, y != p).sum()")
    metric = {"id": "m", "direction": "higher", "function": "own.py:m", "columns": ["free"]}
    run = compare(project, [0, 1, 0], [0, 1, 0], [1, 0, 1], metric=metric, columns={"free": free})
    assert run.value("pr", "m") == value
    assert message in run.check("pr", "metric:m")["message"]


def test_a_function_cannot_drop_the_weights_unseen(project):
    project.write("own.py", "def m(y_true, y_pred, **kwargs): return (y_true == y_pred).mean()")
    metric = {"id": "m", "direction": "higher", "function": "own.py:m"}
    run = compare(project, [0, 1], [0, 1], [0, 0], metric=metric, data={"weight": "w"}, columns={"w": [1, 9]})
    assert "the function must take `sample_weight` by that name" in run.text
