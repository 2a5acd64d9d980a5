"""Label sets and tag sequences, as people save them and as functions return them."""

import json

import numpy as np
import polars as pl
import pytest
from sklearn import metrics as sk

from pytest_evalcontract.cli import main
from pytest_evalcontract.contract.task.schema import Data
from pytest_evalcontract.host.errors import EvidenceError
from pytest_evalcontract.tables.dataset import Dataset, read_data
from pytest_evalcontract.tasks.label_lists import holds_lists
from pytest_evalcontract.tasks.predictions import read_predictions
from pytest_evalcontract.tasks.registry import named_tasks

from support.text_projects import write_contract as write_metrics
from support.text_projects import write_rows

CLASSES = ["kids'", "sci fi", "戦争"]
TRUTH = [["kids'", "sci fi"], ["戦争"], [], ["sci fi"]]
PREDICTED = [["kids'"], ["sci fi", "戦争"], [], ["sci fi"]]
MACRO_F1 = (1 + 0.5 + 1) / 3


def save(path, **columns):
    frame = pl.DataFrame(columns)
    writers = {".csv": frame.write_csv, ".jsonl": frame.write_ndjson, ".json": frame.write_json}
    (writers | {".parquet": frame.write_parquet, ".feather": frame.write_ipc})[path.suffix](path)
    return path


def read(folder, truth, predicted, kind="sets", suffix=".csv", **spec):
    """The predictions are saved in the reverse of the data's order."""
    ids = list(range(len(truth)))
    data = save(folder / f"truth{suffix}", id=ids, label=truth)
    own = save(folder / f"own{suffix}", id=ids[::-1], prediction=predicted[::-1])
    keys = Data.model_validate({"id": "id", "label": "label"} | spec)
    dataset = Dataset(read_data(data, data.name, keys), keys, data)
    rows = read_predictions(own, own.name, named_tasks()[kind].kind(dataset))
    return [side.tolist() for side in rows.for_user()]


def as_r_prints(labels):
    return labels[0] if len(labels) == 1 else f"c({json.dumps(labels)[1:-1]})" if labels else "character(0)"


def marks(labels):
    return [int(name in labels) for name in CLASSES]


PRINTERS = {
    "python": repr,
    "json": json.dumps,
    "set": lambda labels: repr(set(labels)),
    "frozenset": lambda labels: repr(frozenset(labels)),
    "tuple": lambda labels: repr(tuple(labels)),
    "array": lambda labels: np.array2string(np.array(labels), max_line_width=10),
    "array's repr": lambda labels: repr(np.array(labels)),
    "numpy scalars": lambda labels: repr(list(np.array(labels))),
    "spark": lambda labels: f"[{', '.join(labels)}]",
    "postgres": lambda labels: "{" + ",".join(f'"{label}"' if " " in label else label for label in labels) + "}",
    "r": as_r_prints,
    "bars": "|".join,
    "semicolons": "; ".join,
    "commas": ",".join,
}


@pytest.mark.parametrize("printer", PRINTERS)
def test_printed_sets(tmp_path, printer):
    cells = ([PRINTERS[printer](labels) for labels in side] for side in (TRUTH, PREDICTED))
    assert read(tmp_path, *cells) == [list(map(set, TRUTH)), list(map(set, PREDICTED))]


@pytest.mark.parametrize("suffix", [".jsonl", ".json", ".parquet", ".feather"])
def test_a_formats_own_lists(tmp_path, suffix):
    assert read(tmp_path, TRUTH, PREDICTED, suffix=suffix) == [list(map(set, TRUTH)), list(map(set, PREDICTED))]


@pytest.mark.parametrize(
    "printer",
    [
        lambda labels: str(marks(labels)),
        lambda labels: str(np.array(marks(labels), float)),
        lambda labels: str(np.array(marks(labels), bool)),
        lambda labels: " ".join(str(CLASSES.index(label)) for label in labels),
    ],
)
def test_marks_and_indexes_are_named_by_the_classes(tmp_path, printer):
    _, predicted = read(tmp_path, list(map(repr, TRUTH)), list(map(printer, PREDICTED)), classes=CLASSES)
    assert predicted == list(map(set, PREDICTED))


def test_the_labels_0_and_1_in_every_row_are_not_marks(tmp_path):
    assert read(tmp_path, ["[0, 2]", "[1]"], ["[0, 1]", "[0, 1]"])[1] == [{0, 1}, {0, 1}]


def test_spaces_divide_declared_labels(tmp_path):
    assert read(tmp_path, ["a b", "b"], ["a", "b a"], classes=["a", "b"]) == [[{"a", "b"}, {"b"}], [{"a"}, {"a", "b"}]]


@pytest.mark.parametrize(
    ("truth", "predicted", "message"),
    [
        (["['a']", "['a', 'b'"], ["a", "a"], "truth.csv:3: .* cannot be read as a whole list"),
        (["['a']", "['a' ... 'b']"], ["a", "a"], "truth.csv:3: .* cannot be read as a whole list"),
        (["['a']", "['a', None]"], ["a", "a"], "truth.csv:3: .* cannot be read as a whole list"),
        (["a|b", "a"], ["{'a': 0.9}", "a"], "own.csv:3: .* cannot be read as a whole list"),
        (["a|b", "a"], ["['a']", None], r"own.csv:2: .* write `\[\]`"),
        (["a|b", "nan"], ["a", "a"], "truth.csv:3: .* looks like a missing value"),
        (["a b", "a"], ["a", "a"], "truth.csv:2: .* a space may divide two labels"),
        (["cat|dog", "Cat"], ["cat", "cat"], "other rows spell"),
        (["cat|dog", "cat"], ["Cat", "cat"], "own.csv:3: .* the data spells `Cat` as `cat`"),
        (["a|b", "a"], ["[0.9, 0.2]", "[0.5, 0.1]"], "those are scores"),
        (["a|b", "a"], ["[1, 1]", "[1, 0]"], "list one name for each mark"),
        (["[1, 0, 0]", "[0, 1, 1]"], ["[1, 1]", "[1, 0]"], "each row has 2 marks"),
        (["a|b", "a"], ["[3]", "[]"], "share nothing with the data's"),
    ],
)
def test_doubtful_sets_are_refused(tmp_path, truth, predicted, message):
    with pytest.raises(EvidenceError, match=message):
        read(tmp_path, truth, predicted)


@pytest.mark.parametrize(
    "labels", [["[0, 10]", "[10, 20]"], ["(0, 1]", "(1, 2]"], ["[no]", "[yes]"], ["a|b", "(c, d)"]]
)
def test_labels_that_only_look_like_lists_stay_plain(labels):
    assert not holds_lists(pl.Series(labels))


def write_contract(project, source, **keys):
    contract = {
        "metric": {"id": "macro_f1"},
        "data": {"path": "truth.csv", "id": "id", "label": "label", "classes": CLASSES, "task": "sets"},
        "evaluation": {"constraints": [{"component": "macro_f1", "op": ">=", "threshold": 0.1}]},
        "candidates": source,
    }
    save(project.path / "truth.csv", id=range(4), label=list(map(repr, TRUTH)))
    project.write("task.yaml", json.dumps(contract | keys))


def test_predict_may_return_sets_lists_or_marks_and_they_replay(project):
    project.write(
        "own.py",
        f"""
        import numpy as np
        ANSWERS, MARKS = {PREDICTED}, np.array({list(map(marks, PREDICTED))})
        def sets(rows): return [set(ANSWERS[row]) for row in rows["id"].cast(int)]
        def by_id(rows): return {{row: set(ANSWERS[int(row)]) for row in rows["id"]}}
        def arrays(rows): return [np.array(ANSWERS[row]) for row in rows["id"].cast(int)]
        def indexes(rows): return [list(np.flatnonzero(MARKS[row])) for row in rows["id"].cast(int)]
        def flags(rows): return MARKS[rows["id"].cast(int)] > 0
        def floats(rows): return MARKS[rows["id"].cast(int)] * 1.0
        """,
    )
    names = ("sets", "by_id", "arrays", "indexes", "flags", "floats")
    write_contract(project, {name: {"predict": f"own.py:{name}", "batch_size": 1} for name in names})
    for run in (project.run(), project.run("--eval-replay=evalcontract-report", report="again")):
        assert run.code == 0, run.text
        assert {name: run.value(name, "macro_f1") for name in names} == pytest.approx(dict.fromkeys(names, MACRO_F1))


def test_functions_and_health_checks_get_sets(project):
    project.write("own.py", "def size(y_true, y_pred): return [len(a & b) for a, b in zip(y_true, y_pred)]")
    save(project.path / "own.jsonl", id=range(4), prediction=PREDICTED)
    save(project.path / "collapsed.csv", id=range(4), prediction=["戦争|sci fi", "sci fi|戦争"] * 2)
    write_contract(
        project,
        {"own": {"predictions": "own.jsonl"}, "collapsed": {"predictions": "collapsed.csv"}},
        secondary_metrics=[{"id": "shared", "direction": "higher", "function": "own.py:size", "per_row": True}],
        task_health={
            "roster": [{"gate_id": "varied", "check": "categorical_distinct_symbols", "disposition": "blocking"}]
        },
    )
    run = project.run()
    assert run.statuses == {"own": "eligible", "collapsed": "invalid"}, run.text
    assert run.value("own", "shared") == 0.75
    assert "1 distinct prediction" in run.text


def test_macro_f1_on_intervals_is_that_of_plain_labels(project):
    truth, predicted = ["[0, 5]", "[5, 9]", "[5, 9]"], ["[0, 5]", "[0, 5]", "[5, 9]"]
    save(project.path / "own.csv", prediction=predicted)
    write_contract(project, {"own": {"predictions": "own.csv"}}, data={"path": "truth.csv", "label": "label"})
    save(project.path / "truth.csv", label=truth)
    assert project.run().value("own", "macro_f1") == pytest.approx(sk.f1_score(truth, predicted, average="macro"))


@pytest.mark.parametrize(
    ("data", "others", "is_plain"),
    [
        ({"task": "classification"}, [], True),
        ({"classes": list(map(repr, TRUTH))}, [], True),
        ({}, [{"id": "own", "of": "mcc"}], True),
        ({"task": "sets"}, [], False),
        ({"task": "sets", "classes": CLASSES}, [], False),
        ({}, [{"id": "accuracy"}, {"id": "micro_f1", "direction": "higher"}], False),
    ],
)
def test_a_printed_list_is_one_class_where_the_contract_is_of_plain_labels(project, data, others, is_plain):
    truth, predicted = list(map(repr, TRUTH)), list(map(repr, [TRUTH[3], *TRUTH[1:]]))
    save(project.path / "own.csv", prediction=predicted)
    data = {"path": "truth.csv", "label": "label"} | data
    write_contract(project, {"own": {"predictions": "own.csv"}}, data=data, secondary_metrics=others)
    run = project.run()
    assert run.code == 0, run.text
    expected = sk.f1_score(truth, predicted, average="macro") if is_plain else (0 + 1 + 1) / 3
    assert run.value("own", "macro_f1") == pytest.approx(expected)


@pytest.mark.parametrize("metric", ["macro_f1", "accuracy"])
@pytest.mark.parametrize("printer", [repr, list])
def test_lists_under_a_metric_of_both_tasks_need_the_task_named(project, metric, printer):
    write_rows(project, "truth.jsonl", label=[printer(labels) for labels in [["a"]] * 1500 + TRUTH])
    write_rows(project, "pr.jsonl", prediction=[printer(labels) for labels in [["a"]] * 1500 + PREDICTED])
    write_metrics(project, metric)
    run = project.evaluate()
    assert run.statuses == {"pr": "invalid"}
    assert "`label` looks like sets, but the metrics imply classification; set `data.task: sets`" in run.text


TOPICS = [["billing"], ["billing", "urgent"], ["login"], ["login", "urgent"], ["urgent"], ["billing", "login"]]
TOPICS_FOUND = [["billing"], ["billing"], ["login"], ["login"], ["urgent"], ["login", "billing"]]


def write_topics(project, printer):
    write_rows(project, "truth.jsonl", label=list(map(printer, TOPICS)))
    write_rows(project, "pr.jsonl", prediction=list(map(printer, TOPICS_FOUND)))


@pytest.mark.parametrize("printer", [list, json.dumps, "|".join])
def test_every_metric_reads_a_cell_as_the_same_labels(project, printer):
    write_topics(project, printer)
    expected = {"micro_f1": 14 / 16, "f1": 0.5, "precision": 1, "recall": 1 / 3, "accuracy": 4 / 6}
    write_metrics(project, *expected, data={"positive": "urgent"})
    run = project.evaluate()
    assert {name: run.value("pr", name) for name in expected} == pytest.approx(expected), run.text


@pytest.mark.parametrize(
    ("metrics", "data", "message"),
    [
        (["f1"], {"positive": "urgent"}, "`billing|urgent` would count as another class than `urgent`; set `data.task"),
        (["micro_f1", "mcc"], {}, "it would take `billing|login` for one class; set `data.task: sets`"),
        (["f1", "micro_f1"], {}, "a metric of one label needs `data.positive`; set it to one of billing, login"),
        (["f1", "micro_f1"], {"positive": "spam"}, "`data.positive` is spam, but the labels are billing, login"),
    ],
)
def test_a_set_is_never_quietly_taken_for_one_class(project, metrics, data, message):
    write_topics(project, "|".join)
    write_metrics(project, *metrics, data=data)
    run = project.evaluate()
    assert run.code == 1
    assert message in run.text


@pytest.mark.parametrize("other", ["f1", "mcc"])
def test_single_labels_take_the_metrics_of_both_tasks(project, other):
    truth, predicted = [0, 1, 1, 0, 1], [0, 1, 0, 0, 0]
    write_rows(project, "truth.jsonl", label=truth)
    write_rows(project, "pr.jsonl", prediction=predicted)
    write_metrics(project, "micro_f1", "jaccard", other)
    run, reference = project.evaluate(), sk.f1_score if other == "f1" else sk.matthews_corrcoef
    values = [run.value("pr", name) for name in ("micro_f1", "jaccard", other)]
    assert values == pytest.approx([0.6, 0.6, reference(truth, predicted)]), run.text


@pytest.mark.parametrize("truth", [[[0, 0, 1, 1, 2, 2], [1, 1, 2, 2, 0, 0]], [[0, 0, 1, 1], [1, 1, 0, 0, 1]]])
def test_masks_are_not_sets(tmp_path, truth):
    with pytest.raises(EvidenceError, match=r"truth\.jsonl:1: .* its items repeat, .* are not sets"):
        read(tmp_path, truth, [row[::-1] for row in truth], suffix=".jsonl")


def test_a_label_that_a_row_repeats_counts_once(tmp_path):
    truth = [["a", "a", "b"], ["b"], ["a", "c"]]
    assert read(tmp_path, truth, truth, suffix=".jsonl")[0] == [{"a", "b"}, {"b"}, {"a", "c"}]


BILOU = ["B-LOC I-LOC L-LOC O U-PER", "O B-ORG L-ORG O", "U-LOC O U-PER"]
IOB = [tags.replace("L-", "I-").replace("U-", "B-") for tags in BILOU]


@pytest.mark.parametrize(
    ("truth", "predicted", "expected"),
    [
        (BILOU, [tags.replace("L-", "I-") for tags in BILOU], 0.75),
        (BILOU, [tags.replace("B-", "I-") for tags in BILOU], 0.75),
        (BILOU, IOB, 0),
        (BILOU, BILOU, 1),
        (IOB, BILOU, 1),
        (IOB, [tags.replace("B-", "I-") for tags in IOB], 1),
    ],
)
def test_a_scheme_that_marks_ends_is_read_strictly(project, truth, predicted, expected):
    write_rows(project, "truth.jsonl", label=truth)
    write_rows(project, "pr.jsonl", prediction=predicted)
    write_metrics(project, "entity_f1")
    run = project.evaluate()
    assert run.value("pr", "entity_f1") == expected
    assert ("its tags never do; use one scheme" in json.dumps(run.report)) == (expected == 0)


TAGS = ["O", "B-PER", "I-PER"]


@pytest.mark.parametrize("printer", [repr, " ".join, lambda tags: str(np.array([TAGS.index(tag) for tag in tags]))])
def test_printed_tags(tmp_path, printer):
    truth, predicted = [["B-PER", "I-PER", "O"], ["O"]], [["B-PER", "O", "O"], ["B-PER"]]
    cells = (list(map(printer, side)) for side in (truth, predicted))
    assert read(tmp_path, *cells, "tags", classes=TAGS) == [truth, predicted]


@pytest.mark.parametrize("first", [[7, 1, -100, 2, 0], [1, 2]])
def test_ignored_tokens_are_left_out_whatever_is_predicted_there(tmp_path, first):
    rows = read(
        tmp_path, [[-100, 1, -100, 2, -100], [0]], [first, [1]], "tags", ".jsonl", classes=TAGS, ignore=["-100"]
    )
    assert rows == [[["B-PER", "I-PER"], ["O"]], [["B-PER", "I-PER"], ["B-PER"]]]


@pytest.mark.parametrize(("last", "counts"), [("O", {}), ("-100", {"unlabelled": 1})])
def test_ignored_tokens_are_counted(project, last, counts):
    save(project.path / "own.csv", prediction=["O B-PER O O", "O"])
    data = {"path": "truth.csv", "label": "label", "ignore": [-100]}
    contract = {"metric": {"id": "entity_f1"}, "data": data, "candidates": {"own": {"predictions": "own.csv"}}}
    project.write("task.yaml", json.dumps(contract))
    save(project.path / "truth.csv", label=["-100 B-PER -100 -100", last])
    evidence = project.run().check("own", "evidence")
    assert evidence["details"] == {"ignored_tokens": 3} | counts
    assert "3 ignored tokens are not scored" in evidence["message"]
    assert ("unlabelled rows" in evidence["message"]) == bool(counts)


@pytest.mark.parametrize(
    ("truth", "predicted", "message"),
    [
        (["O O", "O"], ["O O O", "O"], "own.csv:3: it has 3 tags, and the data has 2"),
        (["O O", "O"], ["O O", "PER"], "own.csv:2: `PER` is no tag"),
        (["O -100", "O"], ["O O", "O"], "truth.csv:2: `-100` is no tag .* `data.ignore`"),
        (["O O", "O"], ["O O", None], "own.csv:2: .* every row needs a tag for each token"),
    ],
)
def test_doubtful_tags_are_refused(tmp_path, truth, predicted, message):
    with pytest.raises(EvidenceError, match=message):
        read(tmp_path, truth, predicted, "tags")


def test_a_metric_of_sets_is_refused_on_tags(project):
    save(project.path / "own.csv", prediction=["O B-PER"])
    keys = {"secondary_metrics": [{"id": "entity_f1"}], "data": {"path": "truth.csv", "label": "label"}}
    write_contract(project, {"own": {"predictions": "own.csv"}}, **keys)
    save(project.path / "truth.csv", label=["B-PER O"])
    assert "`entity_f1` is a tags metric, but the task is classification" in project.run().text


@pytest.mark.parametrize("printer", ["python", "bars"])
def test_init_recognises_label_sets(project, capsys, printer):
    for name, column, side in (("truth", "label", TRUTH), ("own", "prediction", PREDICTED)):
        save(project.path / f"{name}.csv", id=range(4), **{column: list(map(PRINTERS[printer], side))})
    assert main(["init", "--data", "truth.csv", "--predictions", "own.csv"]) == 0
    assert "own.csv: micro_f1 is 0.75" in capsys.readouterr().out
    run = project.run()
    assert run.code == 0, run.text
    assert run.value("own", "macro_f1") == pytest.approx(MACRO_F1)


def test_init_recognises_tags_and_does_not_take_them_for_sets(project, capsys):
    save(project.path / "truth.jsonl", id=[1, 2], label=[["B-PER", "O"], ["B-PER"]])
    save(project.path / "own.jsonl", id=[1, 2], prediction=[["O", "B-PER"], ["B-PER"]])
    assert main(["init", "--data", "truth.jsonl", "--predictions", "own.jsonl"]) == 0
    assert "own.jsonl: entity_f1 is 0.5" in capsys.readouterr().out
