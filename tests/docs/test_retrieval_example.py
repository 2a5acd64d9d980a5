"""docs/how-to/gate-a-search-engine.md, and its example without the download."""

import json
import shlex
import shutil

import pytest

from pytest_evalcontract.cli import main

from support import ROOT
from support.manual import blocks_in

PAGE = "how-to/gate-a-search-engine.md"
QRELS = "q1 0 a 1\nq2 0 b 1\nq2 0 c 0\n"
RUN = "q1 Q0 a 1 2 x\nq2 Q0 c 1 2 x\nq2 Q0 b 2 1 x\n"
TRUTH, SCORES = {"q1": {"a": 1}, "q2": {"b": 1, "c": 0}}, {"q1": {"a": 2}, "q2": {"c": 2, "b": 1}}


def test_keywords_fail_against_a_ranker_that_knows_the_answers(project):
    shutil.copytree(ROOT / "examples/retrieval", project.path, dirs_exist_ok=True)
    (contract,) = blocks_in(PAGE, "yaml")
    assert (project.path / "task.yaml").read_text().endswith(contract)
    lines = map(str.split, (project.path / "test.qrels").read_text().splitlines())
    project.write("best.run", "".join(f"{query} Q0 {name} 1 {grade} best\n" for query, _, name, grade in lines))
    project.write("task.yaml", contract.replace('predict: "rankers.py:minilm"', "predictions: best.run"))
    run = project.run()
    assert (run.code, run.statuses) == (1, {"minilm": "eligible", "keywords": "rejected"})
    assert run.value("minilm", "ndcg") == 1
    assert run.check("keywords", "ndcg>=baseline")["outcome"] == "failed"


@pytest.mark.parametrize(
    "files",
    [
        {"test.qrels": QRELS, "bm25.run": RUN},
        {"qrels.txt": QRELS, "run.txt": RUN},
        {"qrels.json": json.dumps(TRUTH), "results.json": json.dumps(SCORES)},
        {"t.csv": "id,label\nq1,a\nq2,b", "p.csv": "id,prediction\nq1,['a' 'x' 'y']\nq2,['c' 'b' 'y']"},
    ],
    ids=lambda files: next(iter(files)),
)
def test_init_recognises_rankings(project, capsys, files):
    command = blocks_in(PAGE, "sh")[0].splitlines()[0]
    for (name, content), on_the_page in zip(files.items(), ("test.qrels", "bm25.run"), strict=True):
        project.write(name, content)
        command = command.replace(on_the_page, name)
    assert main(shlex.split(command)[1:]) == 0
    said = capsys.readouterr().out
    assert "A ranking task" in said
    assert "ndcg is 0.815465" in said  # the mean of 1 and 1 / log2(3)
    run = project.run()
    assert run.code == 0, run.text
