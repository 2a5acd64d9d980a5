"""Rankings and their truth, in the forms in which they are saved and returned."""

import csv
import gzip
import io
import json
import sys

import numpy as np
import polars as pl
import pytest

from support.rankings import graded, trec_eval

TRUTH = {"q1": {"1": 2, "2": 1, "3": 0}, "q2": {"4": 1}, "q3": {"5": 1}}
SCORES = {"q1": {"2": 0.9, "3": 0.5, "1": 0.25}, "q2": {"1": 0.5, "4": 0.25}, "q3": {}}
NDCG = trec_eval("ndcg")(list(TRUTH.values()), {"prediction": list(SCORES.values())})
QRELS = "q1 0 1 2\nq1 0 2 1\nq1 0 3 0\nq2 0 4 1\nq3 0 5 1\n"
RUN = "q1 Q0 2 1 0.9 x\nq1 Q0 3 2 0.5 x\nq1 Q0 1 3 0.25 x\nq2 Q0 1 1 0.5 x\nq2 Q0 4 2 0.25 x\n"


def as_csv(cells, column="prediction"):
    text = io.StringIO()
    csv.writer(text).writerows([("id", column), *zip(TRUTH, cells, strict=True)])
    return text.getvalue().encode()


def as_lines(cells, column="prediction"):
    return "".join(json.dumps({"id": query, column: cell}) + "\n" for query, cell in zip(TRUTH, cells, strict=True))


def as_parquet(cells, column="prediction"):
    pl.from_dicts([{"id": query, column: cell} for query, cell in zip(TRUTH, cells, strict=True)]).write_parquet(
        content := io.BytesIO()
    )
    return content.getvalue()


def each(form):
    return [form(scores) for scores in SCORES.values()]


def contract(project, candidates, folder=".", **keys):
    project.write(f"{folder}/test.qrels", QRELS)
    keys = {"metric": {"id": "ndcg"}, "data": {"path": "test.qrels"}, "candidates": candidates} | keys
    project.write(f"{folder}/task.yaml", json.dumps(keys))


def run_files(project, files, **keys):
    for name, content in files.items():
        project.write(name, content)
    names = dict.fromkeys(name.partition("/")[0] for name in files)
    contract(project, {name: {"predictions": name} for name in names}, **keys)
    return project.run()


def test_every_saved_form_of_a_ranking_gives_the_same_value(project):
    def records(scores):
        return [{"corpus_id": int(name), "score": score} for name, score in scores.items()]

    files = {
        "lists.jsonl": as_lines(each(list)),
        "integers.jsonl": as_lines(each(lambda scores: list(map(int, scores)))),
        "scores.jsonl": as_lines(each(lambda scores: dict(sorted(scores.items())))),
        "pairs.jsonl": as_lines(each(lambda scores: list(scores.items()))),
        "records.jsonl": as_lines(each(records)),
        "parallel.jsonl": as_lines(each(lambda scores: {"ids": list(scores), "scores": list(scores.values())})),
        "scores.json": json.dumps(SCORES),
        "lists.json": json.dumps({query: list(scores) for query, scores in SCORES.items()}),
        "columns.json": json.dumps({"id": dict(enumerate(TRUTH)), "prediction": dict(enumerate(each(dict)))}),
        "lists.parquet": as_parquet(each(list)),
        "structs.parquet": as_parquet(each(dict)),
        "records.parquet": as_parquet(each(records)),
        "json.csv": as_csv(each(json.dumps)),
        "python.csv": as_csv(each(list)),
        "dicts.csv": as_csv(each(lambda scores: {np.str_(name): np.float32(own) for name, own in scores.items()})),
        "tuples.csv": as_csv(each(lambda scores: list(scores.items()))),
        "numpy.csv": as_csv(each(lambda scores: np.array(list(scores)))),
        "integers.csv": as_csv(each(lambda scores: np.array(list(scores), int))),
        "repr.csv": as_csv(each(lambda scores: repr(np.array(list(scores), object)))),
        "r.csv": as_csv(['c("2", "3", "1")', "c(1, 4)", "character(0)"]),
        "spaces.csv": as_csv(each(" ".join)),
        "commas.csv": as_csv(each(", ".join)),
        "bars.csv": as_csv(each("|".join)),
        "header.txt": as_csv(each(list)),
    }
    run = run_files(project, files)
    assert run.code == 0, run.text
    assert {name: run.value(name, "ndcg") for name in files} == dict.fromkeys(files, pytest.approx(NDCG))
    assert "warning" not in run.text.lower()


def test_every_saved_form_of_the_truth_gives_the_same_value(project):
    files = {
        "beir.json": json.dumps(TRUTH),
        "grades.jsonl": as_lines(TRUTH.values(), "relevant"),
        "grades.csv": as_csv(TRUTH.values(), "relevant"),
        "grades.parquet": as_parquet(TRUTH.values(), "relevant"),
        "qrels.txt": "# judged twice\n" + QRELS.replace(" ", "\t") + "q2 0 4 1\n",
        "qrels.trec.gz": gzip.compress(QRELS.replace("\n", "\r\n").encode()),
    }
    for name, content in files.items():
        project.write(f"{name}/{name}", content)
        project.write(f"{name}/p.json", json.dumps(SCORES))
        data = {"path": name, "id": "id", "label": "relevant"}
        contract(
            project, {"p": {"predictions": "p.json"}}, name, data=data, metric={"id": "ndcg", "direction": "higher"}
        )
    run = project.run()
    assert run.code == 0, run.text
    values = [found["candidates"][0]["values"]["ndcg"]["value"] for found in run.report["contracts"]]
    assert values == [pytest.approx(NDCG)] * len(files)


def test_a_query_that_a_run_lacks_scores_zero_and_is_named(project):
    lines = RUN.splitlines(keepends=True)
    files = {
        "a.run": RUN + "unjudged Q0 5 1 1 x\n",
        "b.trec": "".join(reversed(lines)),
        "c.txt": RUN.replace(" x", " prediction").replace(" ", "\t"),
        "d.txt.gz": gzip.compress(RUN.encode()),
        "shards/1.run": "".join(lines[:3]),
        "shards/2.run": "".join(lines[3:]),
    }
    run = run_files(project, files)
    assert run.code == 0, run.text
    for name in run.statuses:
        assert run.value(name, "ndcg") == pytest.approx(NDCG)
        assert f"{name} lacks 1 of the data's 3 queries, which score 0: q3" in run.text


def test_trec_files_with_ties_give_what_trec_eval_gives(project):
    truth, columns = graded(np.random.default_rng(1))
    judged = [query for query, grades in enumerate(truth) if grades]
    qrels = "".join(f"{q} 0 {name} {grade}\n" for q in judged for name, grade in truth[q].items())
    lines = (f"{q} Q0 {name} 1 {own} x\n" for q, row in enumerate(columns["prediction"]) for name, own in row.items())
    project.write("graded.qrels", qrels)
    run = run_files(project, {"p.run": "".join(lines)}, data={"path": "graded.qrels"})
    expected = trec_eval("ndcg")(truth, columns, sample_weight=[bool(grades) for grades in truth])
    assert run.value("p.run", "ndcg") == pytest.approx(expected, rel=1e-12)


def test_a_broken_ranking_is_refused_with_its_line(project):
    cases = {
        "short.run": (RUN + "\nq3 Q0 5 1 0.5\n", "short.run:7: a line of a TREC run has 6 fields"),
        "score.run": (RUN + "q3 Q0 5 1 nan x\n", "score.run:6: the score `nan` is not a number"),
        "twice.run": (RUN + "q1 Q0 2 4 0.1 x\n", "twice.run:6: query `q1` already has the document `2`"),
        "truth.qrels": (QRELS, "truth.qrels:1: a line of a TREC run has 6 fields"),
        "other.run": (RUN.replace("q", "t"), "other.run has none of the data's queries: it has t1, t2"),
        "absent.json": ('{"q1": ["1"], "q2": []}', "1 of the data's 3 ids are missing (q3)"),
        "null.jsonl": (as_lines([["1"], None, []]), "null.jsonl:2: `prediction` is empty; every row needs a list"),
        "hole.jsonl": (as_lines([["1", None], [], []]), "None is no id"),
        "scores.jsonl": (as_lines([[0.5, 0.1], [], []]), "0.5 is no id; list the ids in order"),
        "blank.csv": (as_csv(["['1']", "", "[]"]), "blank.csv:3: `prediction` is empty"),
        "cut.csv": (as_csv(["[]", "['1', '2", "[]"]), "cut.csv:3: `prediction` is `['1', '2`; it is not a whole list"),
        "long.csv": (as_csv([np.arange(2000), [], []]), "NumPy has left out a part of it"),
        "set.csv": (as_csv(["{'1', '2'}", [], []]), "a set has no order"),
        "city.csv": (as_csv(["New York", "Oslo", "Rome"]), "it may be one id with a space"),
        "nan.csv": (as_csv([{"1": float("nan")}, {}, {}]), "each id needs a number, and not NaN"),
        "keys.csv": (as_csv(["{'1': 1, '1': 2}", {}, {}]), "must stand once"),
    }
    run = run_files(project, {name: content for name, (content, _) in cases.items()})
    assert set(run.statuses.values()) == {"invalid"}
    for name, (_, message) in cases.items():
        assert message in run.candidate(name)["checks"][0]["message"]
    assert "city.csv:2: `prediction` is `New York`" in (run.folder / "changes/index.html").read_text()


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("t.qrels", QRELS + "q1 0 1 1\n", "t.qrels:6: query `q1` has another grade for the document `1`"),
        ("t.txt", "q1 0 1 high\n", "t.txt:1: the grade `high` is not a number"),
        ("t.qrels", "q1 0 1 0\n", "no query has a relevant id"),
        ("t.csv", as_csv(["New York", "Oslo", "Rome"], "label"), "it may be one id with a space, or several ids"),
        ("t.csv", as_csv(["d1 d2", "d3", "d4"], "label"), "' ' may separate its ids, or be a part of one"),
    ],
)
def test_a_broken_truth_is_refused(project, name, content, message):
    project.write(name, content)
    files = {"p.jsonl": as_lines([["New York"], [], []])}
    run = run_files(project, files, data={"path": name, "id": "id", "label": "label"})
    assert run.code == 1
    assert message in run.text


def test_a_repeated_id_earns_once_and_doubtful_rankings_are_pointed_out(project):
    files = {
        "repeats.jsonl": as_lines([["1", "1", "2"], ["4", "4", "4"], []]),
        "strangers.jsonl": as_lines([["d1"], ["d4"], []]),
        "distances.jsonl": as_lines([{str(name): name / 10 for name in range(10)}] * 3),
    }
    others = [{"id": name, "kwargs": {"k": 3}} for name in ("precision_at_k", "recall_at_k", "map")]
    run = run_files(project, files, secondary_metrics=others)
    assert run.value("repeats.jsonl", "precision_at_k") == pytest.approx((2 / 3 + 1 / 3) / 3)
    assert run.value("repeats.jsonl", "recall_at_k") == pytest.approx(2 / 3)
    assert run.value("repeats.jsonl", "map") == pytest.approx(((1 + 2 / 3) / 2 + 1) / 3)
    assert "repeats.jsonl:1: this ranking (and 1 more) repeats an id" in run.text
    assert "strangers.jsonl: none of its ids is in the data" in run.text
    assert "distances.jsonl: its scores only rise" in run.text


def test_systems_give_rankings_that_are_replayed(project):
    project.write("queries.csv", "id,text\nq3,c\nq1,a\nq2,b\n")
    project.write("write_run.py", f"import sys\nopen(sys.argv[2], 'w').write({RUN!r})\n")
    project.write(
        "systems.py",
        f"""
        SCORES = {SCORES}
        scores = lambda rows: [SCORES[query] for query in rows["id"]]
        lists = lambda rows: [list(own) for own in scores(rows)]
        pairs = lambda rows: [list(own.items()) for own in scores(rows)]
        by_query = lambda rows: dict(zip(rows["id"], scores(rows)))
        column = lambda rows: {{"prediction": scores(rows)}}
        named = lambda rows: [{{"id": query, "hits": SCORES[query]}} for query in rows["id"]]
        """,
    )
    candidates = {
        f"{name}{size}": {"predict": f"systems.py:{name}", "batch_size": size}
        for name in ("scores", "lists", "pairs", "by_query", "column", "named")
        for size in (1, 3)
    }
    candidates["command"] = {"command": [sys.executable, "write_run.py", "{input}", "{output}"]}
    contract(project, candidates, data={"path": "test.qrels", "public": "queries.csv"})
    for options in ((), ("--eval-replay=evalcontract-report",)):
        run = project.run(*options, report="again" if options else "evalcontract-report")
        assert run.code == 0, run.text
        assert {name: run.value(name, "ndcg") for name in candidates} == dict.fromkeys(candidates, pytest.approx(NDCG))


def test_a_system_that_gives_sets_gives_no_rankings(project):
    project.write("system.py", "def predict(rows):\n    return [{'1', '2'}] * len(rows)")
    contract(project, {"own": {"predict": "system.py:predict"}})
    run = project.run()
    assert run.statuses == {"own": "invalid"}
    assert "a set has no order; return a list" in run.text


def test_rankings_take_weights_slices_clusters_health_checks_and_functions(project):
    truth, columns = graded(np.random.default_rng(2))
    weights, is_even = [1 + row % 3 for row in range(60)], [row % 2 == 0 for row in range(60)]
    rows = [{"label": truth[row], "w": weights[row], "even": is_even[row], "topic": row // 3} for row in range(60)]
    project.write("t.json", json.dumps(rows))
    project.write("own.py", "def length(truth, rankings):\n    return [len(ranking) for ranking in rankings]\n")
    rule = {"component": "ndcg", "op": ">=", "threshold": "baseline", "confidence": 0.95}
    gate = {"gate_id": "varied", "check": "categorical_distinct_symbols", "disposition": "blocking"}
    run = run_files(
        project,
        {"main.json": json.dumps(columns["prediction"]), "ideal.json": json.dumps(truth)},
        data={"path": "t.json", "label": "label", "weight": "w", "cluster": "topic"},
        secondary_metrics=[
            {"id": "even", "of": "ndcg", "where": {"even": "true"}},
            {"id": "worst", "of": "ndcg", "by": "even"},
            {"id": "length", "direction": "lower", "function": "own.py:length", "per_row": True},
        ],
        evaluation={"constraints": [rule]},
        task_health={"roster": [gate]},
        baseline="main.json",
    )
    assert run.code == 0, run.text
    even, odd = (
        trec_eval("ndcg")(truth, columns, np.multiply(weights, half)) for half in (is_even, np.invert(is_even))
    )
    assert run.value("main.json", "ndcg") == pytest.approx(trec_eval("ndcg")(truth, columns, weights))
    assert run.value("main.json", "even") == pytest.approx(even)
    assert run.value("main.json", "worst") == pytest.approx(min(even, odd))
    lengths = list(map(len, columns["prediction"]))
    assert run.value("main.json", "length") == pytest.approx(np.average(lengths, weights=weights))
