"""Retrieval and tagging sets, in the layouts in which they are published."""

import gzip
import json
import shutil
from pathlib import Path

import polars as pl
import pytest

from pytest_evalcontract.cli import main

from support.judge_server import JudgeServer, scored

JUDGED = [(101, 7001, 1), (101, 7002, 0), (102, 7005, 1), (102, 7006, 2), (103, 7009, 1)]
RANKED = [(101, 7001, 1, 9.5), (101, 7002, 2, 8.5), (102, 7003, 1, 9.5), (102, 7005, 2, 8.5), (103, 7004, 1, 9.5)]


def lines(form, rows, header=""):
    return header + "".join(form.format(*row) + "\n" for row in rows)


def nested(rows):
    return json.dumps({query: {row[1]: row[-1] for row in rows if row[0] == query} for query, *_ in rows})


QRELS = {
    "qrels.txt": lines("{0} 0 {1} {2}", JUDGED),
    "qrels.dev.tsv": lines("{0}\t0\t{1}\t{2}", JUDGED),
    "msmarco-docdev-qrels.tsv.gz": gzip.compress(lines("{0} 0 {1} {2}", JUDGED).encode()),
    "qrels.miracl-dev.tsv": lines("{0}\tQ0\t{1}\t{2}", JUDGED),
    "qrels/test.tsv": lines("{0}\t{1}\t{2}", JUDGED, "query-id\tcorpus-id\tscore\n"),
    "qrels/test.jsonl": lines('{{"query-id": "{0}", "corpus-id": "{1}", "score": {2}}}', JUDGED),
    "qrels.csv": lines("{0},{1},{2},0", JUDGED, "query_id,doc_id,relevance,iteration\n"),
    "qrels.json": nested(JUDGED),
}
RUNS = {
    "pr.run": lines("{0} Q0 {1} {2} {3} bm25", RANKED),
    "run.trec.tsv": lines("{0}\tQ0\t{1}\t{2}\t{3}\tbm25", RANKED),
    "run.dev.tsv": lines("{0}\t{1}\t{2}", RANKED),
    "run.msmarco.txt": lines("{0}\t{1}\t{2}", RANKED),
    "results.csv": lines("{0},{1},{2},{3}", RANKED[::-1], "qid,docno,rank,score\n"),
    "results.json": nested(RANKED),
}


def gate(project, metric, truth, predictions, **data):
    contract = {"metric": {"id": metric}, "data": {"path": truth} | data}
    project.write("task.yaml", json.dumps(contract | {"candidates": {"pr": {"predictions": predictions}}}))
    return project.evaluate()


@pytest.mark.parametrize(
    ("truth", "predictions"), [*((name, "pr.run") for name in QRELS), *(("qrels.txt", name) for name in [*RUNS][1:])]
)
def test_judgements_and_runs(project, truth, predictions):
    project.write(truth, QRELS[truth])
    project.write(predictions, RUNS[predictions])
    run = gate(project, "mrr", truth, predictions)
    assert run.value("pr", "mrr") == 0.5, run.text


def test_the_grade_counts_whichever_column_is_named_as_the_label(project):
    project.write("test.tsv", QRELS["qrels/test.tsv"])
    project.write("pr.run", "101 Q0 7002 1 9 bm25\n102 Q0 7005 1 9 bm25\n103 Q0 7009 1 9 bm25\n")
    for label in "corpus-id", "score":
        assert gate(project, "mrr", "test.tsv", "pr.run", id="query-id", label=label).value("pr", "mrr") == 2 / 3


def test_a_table_with_a_row_for_each_query_stays_as_it_is(project):
    project.csv("truth.csv", query_id=[1, 2], doc_id=["d1|d2", "d3"], score=["easy", "hard"])
    project.csv("pr.csv", query_id=[1, 2], prediction=["d9|d2", "d3"], doc_id=["x", "y"], score=[0.5, 0.7])
    assert gate(project, "mrr", "truth.csv", "pr.csv", id="query_id", label="doc_id").value("pr", "mrr") == 0.75


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("pr.tsv", "101\t7002\t1\n101\t7001\t5\n", "pr.tsv:2: in a run of three fields, the last is the rank"),
        ("pr.csv", "qid,docno,score\n101,7001,2\n101,7002,high\n", "pr.csv:3: the score `high` is not a number"),
        ("pr.csv", "qid,docno,score\n101,7001,2\n101,7001,1\n", "pr.csv:3: query `101` already has the document"),
        ("pr.csv", "qid,docno,score\n101,7001,2\n101,,1\n", "every row needs an id"),
    ],
)
def test_a_doubtful_run_is_refused(project, name, text, message):
    project.write("qrels.txt", QRELS["qrels.txt"])
    project.write(name, text)
    run = gate(project, "mrr", "qrels.txt", name)
    assert run.statuses == {"pr": "invalid"}
    assert message in run.text


def test_a_judge_beside_a_ranking_metric_is_shown_the_whole_truth(project):
    relevant = [f"document-{number}" for number in range(40)]
    project.write("truth.jsonl", json.dumps({"query": "q", "label": relevant}))
    project.write("pr.jsonl", json.dumps({"prediction": relevant[:2]}))
    shutil.copy(Path(__file__).parents[2] / "contracts/rubrics/correctness.yaml", project.path)
    with JudgeServer(lambda request: scored(request, 5)) as server:
        judge = {"rubric": {"id": "correctness", "version": "v1"}, "panel": [{"base_url": server.url, "model": "m"}]}
        contract = {
            "metric": {"id": "mrr"},
            "secondary_metrics": [{"id": "good", "judge": judge}],
            "rubrics": [{"config": "correctness.yaml"}],
            "data": {"path": "truth.jsonl", "label": "label"},
            "candidates": {"pr": {"predictions": "pr.jsonl"}},
        }
        project.write("task.yaml", json.dumps(contract))
        run = project.evaluate()
    assert (run.value("pr", "mrr"), run.value("pr", "good")) == (1, 1), run.text
    shown = server.requests[-1].row
    assert (json.loads(shown["reference"]), json.loads(shown["response"])) == (relevant, relevant[:2])


TOKENS = [["Ada", "Byron", "wrote", "O"], ["#", "1", "in", "Oslo"]]
TAGS = [["B-PER", "I-PER", "O", "O"], ["O", "O", "O", "B-LOC"]]
FOUND = [["B-PER", "O", "O", "O"], ["O", "O", "O", "B-LOC"]]
NAMES = ["O", "B-PER", "I-PER", "B-LOC"]


def columns(form, header=""):
    sentences = (zip(*sentence, strict=True) for sentence in zip(TOKENS, TAGS, FOUND, strict=True))
    return header + "\n".join(lines(form, sentence) for sentence in sentences)


TAGGED = {
    "test.txt": columns("{0} NNP B-NP {1}", "-DOCSTART- -X- -X- O\n\n"),
    "emerging.test.conll": columns("{0}\t{1}", "# id = 1\n").replace("\n", "\r\n"),
    "test.tsv": columns("{0}\t{1}"),
    "eng.testb": columns("{0} NNP I-NP {1}"),
}


@pytest.mark.parametrize("truth", TAGGED)
def test_token_columns(project, truth):
    project.write(truth, TAGGED[truth])
    project.write("output.txt", columns("{0} {1} {2}"))
    label = {} if truth.endswith((".txt", ".conll")) else {"label": "tags"}
    run = gate(project, "entity_f1", truth, "output.txt", **label)
    assert run.value("pr", "entity_f1") == 0.5, run.text


def test_a_token_without_its_tag_is_refused(project):
    project.write("test.conll", "Ada B-PER\n\nin O\nOslo\n")
    project.write("pr.conll", "Ada B-PER\n\nin O\nOslo O\n")
    assert (
        "test.conll:4: the first token's line has 2 fields, and this has 1"
        in gate(project, "entity_f1", "test.conll", "pr.conll").text
    )


def test_tags_as_indexes_in_parquet(project):
    indexes = [[NAMES.index(tag) for tag in tags] for tags in TAGS]
    pl.DataFrame({"id": ["0", "1"], "tokens": TOKENS, "ner_tags": indexes}).write_parquet(project.path / "test.parquet")
    project.write("predictions.txt", lines("{0}", ([" ".join(tags)] for tags in FOUND)))
    files = "test.parquet", "predictions.txt"
    assert "list the tags in `data.classes`" in gate(project, "entity_f1", *files, label="ner_tags").text
    run = gate(project, "entity_f1", *files, label="ner_tags", classes=NAMES)
    assert run.value("pr", "entity_f1") == 0.5, run.text


@pytest.mark.parametrize(
    ("files", "metric"),
    [
        ({"qrels/test.tsv": QRELS["qrels/test.tsv"], "pr.tsv": RUNS["run.dev.tsv"]}, "mrr"),
        ({"test.txt": TAGGED["test.txt"], "pr.txt": columns("{0} {2}")}, "entity_f1"),
    ],
)
def test_init_recognises_them(project, files, metric):
    truth, predictions = (str(project.write(*file).relative_to(project.path)) for file in files.items())
    assert main(["init", "--data", truth, "--predictions", predictions]) == 0
    assert project.evaluate().value("pr", metric) == 0.5
