"""The metrics of text, beyond their agreement with their references, which test_conformance.py holds."""

import json
import sys
from dataclasses import replace

import numpy as np
import pytest
import sacrebleu

from pytest_evalcontract.host.errors import EvidenceError
from pytest_evalcontract.tables.columns import object_array
from pytest_evalcontract.tasks.registry import built_ins
from pytest_evalcontract.tasks.text.texts import TextRows

from support import ROOT, text_references
from support.judge_server import JudgeServer, by_reference
from support.text_projects import write_contract, write_rows

CHINESE = ["今天的天气非常好所以我们去公园", "他昨天在图书馆里读了三本书"]


def rows_of(truth, answers):
    return TextRows(truth=object_array(truth), predicted=object_array(answers))


def value(name, truth, answers, **kwargs):
    return built_ins()[name].make(kwargs).value(rows_of(truth, answers))


def warnings(name, truth, **kwargs):
    return " ".join(doubt.message for doubt in built_ins()[name].make(kwargs).remarks(rows_of(truth, truth)))


@pytest.mark.parametrize(
    ("name", "truth", "answer", "kwargs", "expected"),
    [
        ("exact_match", "Paris", " Paris\n", {}, 1),
        ("exact_match", "5", "-5", {}, 0),
        ("exact_match", "5", "-5", {"normalize": "squad"}, 1),
        ("exact_match", "A", " ", {"normalize": "squad"}, 0),
        ("exact_match", [], "", {}, 1),
        ("token_f1", "The", "", {}, 0),
        ("token_f1", ["a red car", "blue"], "The red, red car", {}, 0.8),
        ("wer", ["one two three four", "one two"], "one too", {}, 0.5),
        ("cer", "猫が好き", "", {}, 1),
        ("rouge_l", "5 кошек", "5 собак", {}, 0.5),
        ("rouge_l", "größer", "grüßer", {}, 0),
        ("rouge_l", "Caf\xe9 noir", "cafe\u0301, noir!", {}, 1),
        ("rouge_l", "किताब पढ़ो", "किताब लिखो", {}, 0.5),
        ("rouge_l", "5 кошек", "5 собак", {"tokenize": "intl"}, 0.5),
        ("rouge_l", "5 кошек", "5 собак", {"tokenize": "ascii"}, 1),
        ("rouge_l", "我爱猫。", "我爱狗", {"tokenize": "zh"}, 2 / 3),
        ("rouge_l", "ที่", "ที", {"tokenize": "char"}, 0.8),
    ],
)
def test_worked_examples(name, truth, answer, kwargs, expected):
    assert value(name, [truth], [answer], **kwargs) == pytest.approx(expected)


@pytest.mark.parametrize("name", ["bleu", "chrf"])
def test_a_single_row_equals_sacrebleu_even_where_it_smooths_or_gives_zero(name):
    truth, columns = text_references.SEVERAL(np.random.default_rng(1))
    reference = getattr(sacrebleu, f"corpus_{name}")
    for right, answer in zip(truth, columns["prediction"], strict=True):
        expected = reference([answer], [[text] for text in right]).score
        assert value(name, [right], [answer]) == pytest.approx(expected)
    answers = columns["prediction"]
    assert value(name, truth * 3, answers * 3) == pytest.approx(value(name, truth, answers))  # in several parts


@pytest.mark.parametrize("name", ["bleu", "chrf", "wer"])
def test_a_rows_influence_has_the_spread_that_resampling_finds(name):
    rng = np.random.default_rng(2)
    samples = [text_references.ONE(rng) for _ in range(4)]
    rows = rows_of([t for truth, _ in samples for t in truth], [a for _, own in samples for a in own["prediction"]])
    sums = built_ins()[name].make({}).statistics(rows)
    resampled = [sums.take(rng.integers(len(rows), size=len(rows))).value() for _ in range(600)]
    assert sums.influence().std() / np.sqrt(len(rows)) == pytest.approx(np.std(resampled), rel=0.15)


@pytest.mark.parametrize("name", ["exact_match", "token_f1", "rouge_l"])
def test_the_means_take_weights(name):
    sample, reference, *_ = text_references.CASES[name][0]
    truth, columns = sample(rng := np.random.default_rng(3))
    rows = replace(rows_of(truth, columns["prediction"]), weights=rng.random(len(truth)))
    assert built_ins()[name].make({}).value(rows) == pytest.approx(reference(truth, columns, rows.weights))


def test_rouge_counts_the_words_of_any_script():
    truth = ["поезд приходит в шесть утра", "магазин сегодня закрыт"]
    assert value("rouge_l", truth, ["поезд приходит в семь утра", truth[1]]) == pytest.approx(0.9)


def test_rouge_keeps_rouge_scores_value_for_text_in_a_to_z():
    truth = ["It's 3.5 m\xb2 of snake_case, OK? \u2714\ufe0f", "a well-known \u201cfact\u201d"]
    answers = ["its 3 5 m of snake case ok", "A well known myth"]
    assert 0 < value("rouge_l", truth, answers) == value("rouge_l", truth, answers, tokenize="ascii") < 1


def test_warnings_come_only_where_the_text_defeats_the_metric():
    english = ["the angle \u03b1 is small, said Ren\xe9e " + "and then she left the room " * 12]
    assert value("rouge_l", english, english) == 1
    assert [name for name in text_references.CASES if warnings(name, english)] == []
    for name in "token_f1", "wer", "bleu":
        assert f"`{name}` takes a whole phrase for one word" in warnings(name, CHINESE)
    assert "a whole phrase" in warnings("rouge_l", CHINESE, tokenize="intl")
    assert warnings("bleu", CHINESE, tokenize="zh") + warnings("wer", [" ".join(text) for text in CHINESE]) == ""
    assert "a whole phrase" in warnings("rouge_l", CHINESE)
    assert warnings("rouge_l", ["größer"]) == ""
    assert "`bleu` is 0 even for right answers" in warnings("bleu", ["Paris", "New York"])


def test_the_report_records_each_librarys_settings(project):
    write_rows(project, "truth.jsonl", label=[["кот сидит на ковре", "кот на ковре"], ["это не так уж плохо"]])
    write_rows(project, "pr.jsonl", prediction=["кот сидит на ковре", "это не так уж плохо"])
    words = {"id": "words", "of": "rouge_l", "kwargs": {"tokenize": "intl"}}
    write_contract(project, "bleu", "chrf", "wer", words, "rouge_l")
    run = project.run()
    assert [run.value("pr", name) for name in ("bleu", "chrf", "wer", "words")] == pytest.approx([100, 100, 0, 1])
    version = sacrebleu.__version__
    assert run.check("pr", "metric:bleu")["details"]["settings"] == {
        "signature": f"nrefs:var|case:mixed|eff:no|tok:13a|smooth:exp|version:{version}"
    }
    assert "nc:6|nw:0" in run.check("pr", "metric:chrf")["details"]["settings"]["signature"]
    assert run.check("pr", "metric:wer")["details"]["settings"]["library"].startswith("jiwer ")
    assert run.check("pr", "metric:words")["details"]["settings"]["tokenize"] == "intl"
    assert run.value("pr", "rouge_l") == 1


def test_without_the_extra_the_message_names_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "jiwer", None)
    with pytest.raises(EvidenceError, match="needs the `text` extra"):
        value("wer", ["a"], ["a"])


def test_slices_clusters_and_intervals_catch_a_loss_in_one_language(project):
    truth = [f"one two three four five {row}" for row in range(120)]
    languages = ["de", "fr"] * 60
    write_rows(project, "truth.jsonl", label=truth, language=languages, document=[row // 4 for row in range(120)])
    write_rows(project, "main.jsonl", prediction=truth)
    write_rows(project, "pr.jsonl", prediction=[text[: 7 if row % 2 else None] for row, text in enumerate(truth)])
    rule = {"threshold": "baseline", "confidence": 0.9}
    write_contract(
        project,
        "bleu",
        {"id": "german", "of": "wer", "where": {"language": "de"}},
        {"id": "worst", "of": "wer", "by": "language"},
        data={"cluster": "document"},
        candidates={arm: {"predictions": f"{arm}.jsonl"} for arm in ("main", "pr")},
        baseline="main",
        evaluation={
            "constraints": [
                rule | {"component": "bleu", "op": ">=", "tolerance": {"absolute": 20}, "each": "language"},
                rule | {"component": "german", "op": "<=", "tolerance": {"absolute": 0.2}},
            ]
        },
    )
    run = project.run()
    assert (run.code, run.value("pr", "german"), run.value("pr", "worst")) == (1, 0, pytest.approx(4 / 6))
    bleu, german = run.candidate("pr")["checks"][-2:]
    assert (bleu["outcome"], german["outcome"]) == ("failed", "passed")
    assert "fr" in bleu["message"]


def test_accuracy_a_text_metric_and_a_judge_share_one_contract(project):
    write_rows(project, "truth.jsonl", question=list("pqrs"), label=["Paris", "paris", "New York", "007"])
    write_rows(project, "pr.jsonl", prediction=["Paris", "", "in New York", "7"])
    project.write("rubric.yaml", (ROOT / "contracts/rubrics/correctness.yaml").read_text())
    with JudgeServer(by_reference) as server:
        judge = {"rubric": {"id": "correctness", "version": "v1"}, "panel": [{"base_url": server.url, "model": "m"}]}
        judged = {"id": "judged", "direction": "higher", "judge": judge}
        write_contract(project, "accuracy", "token_f1", judged, rubrics=[{"config": "rubric.yaml"}])
        run = project.run()
    assert run.code == 0, run.text
    assert [run.value("pr", name) for name in ("accuracy", "token_f1", "judged")] == pytest.approx([0.25, 0.45, 0.5])
    assert sorted(request.row["response"] for request in server.requests) == ["7", "Paris", "in New York"]
    assert "labels that the data lacks" not in json.dumps(run.report)


def test_a_finished_bleu_leaves_the_task_and_the_value_as_they_were(project):
    write_rows(project, "truth.jsonl", label=[1, 0])
    project.csv("pr.csv", id=[0, 1], prediction=["1.0", "0"])
    project.write("metrics.json", '{"bleu": 0.31}')
    candidates = {"pr": {"predictions": "pr.csv", "metrics": "metrics.json"}}
    write_contract(project, {"id": "bleu", "key": "bleu"}, "accuracy", candidates=candidates)
    run = project.run()
    assert (run.code, run.value("pr", "bleu"), run.value("pr", "accuracy")) == (0, 0.31, 1)


@pytest.mark.parametrize("form", ['{"prediction": answer, "tokens": 4}', "[answer]"])
def test_a_call_that_gives_no_content_is_a_wrong_answer(project, form):
    write_rows(project, "truth.jsonl", label=["x"] * 4, number=range(4))
    project.write("ask.py", f"def ask(rows):\n    answer = 'x' if rows['number'].item() else None\n    return {form}\n")
    write_contract(project, "exact_match", candidates={"pr": {"predict": "ask.py:ask", "concurrency": 2}})
    run = project.evaluate()
    assert run.value("pr", "exact_match") == 0.75, run.text
    assert "1 of its 4 answers are empty" in run.text
