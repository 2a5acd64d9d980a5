"""lm-evaluation-harness's output. `lm_eval_output` is a trimmed run of distilgpt2 by lm-eval 0.4.13.

It has six documents in each of three tasks: `choose` and `next`, which form the group `grammar`, and `write`.
"""

import json
import shutil
from pathlib import Path

import pytest

from pytest_evalcontract.contract.doubts import Assumption, Note
from pytest_evalcontract.host.errors import EvidenceError
from pytest_evalcontract.importers.comparable import require_comparable
from pytest_evalcontract.importers.files import read_scores

from support import ROOT
from support.manual import blocks_in
from support.system_runs import everything_written, said_of

OUTPUT = Path(__file__).with_name("lm_eval_output")
CONTRACT = """
    metric: {id: acc, key: choose/acc, direction: higher}
    evaluation: {constraints: [{component: acc, op: ">=", threshold: baseline, CONFIDENCE}]}
    candidates: {main: {metrics: main}, pr: {metrics: pr}}
    baseline: main
"""


class Output:
    """A copy of the run, to be changed as another run would differ."""

    def __init__(self, folder):
        self.folder = folder
        shutil.copytree(OUTPUT, folder / "model")
        (self.results,) = folder.glob("*/results_*")
        (self.samples,) = folder.glob("*/samples_choose_*")

    def change(self, path, value):
        tree = node = json.loads(self.results.read_text())
        for key in path[:-1]:
            node = node[key]
        node[path[-1]] = value
        self.results.write_text(json.dumps(tree))

    def change_samples(self, count, **fields):
        lines = [json.loads(line) for line in self.samples.read_text().splitlines()]
        lines[:count] = [line | fields for line in lines[:count]]
        self.samples.write_text("".join(json.dumps(line) + "\n" for line in lines))

    def keep_lines(self, lines):
        written = self.samples.read_text().splitlines(keepends=True)
        self.samples.write_text("".join(written[line] for line in lines))

    def without_samples(self, was_logged=False):
        for file in self.folder.glob("*/samples_*"):
            file.unlink()
        if not was_logged:
            self.change(["task_hashes"], {})


@pytest.fixture
def pr(project):
    Output(project.path / "main")
    project.write("task.yaml", CONTRACT.replace(", CONFIDENCE", ""))
    return Output(project.path / "pr")


def compare(output, key="choose/acc"):
    return require_comparable(read_scores(output.folder), read_scores(OUTPUT), key, paired=False)


@pytest.mark.parametrize("path", [OUTPUT, *OUTPUT.glob("results_*")], ids=["folder", "file"])
def test_values_have_rows_only_where_they_are_a_plain_mean(path):
    found = read_scores(path)
    assert found.get("choose/acc") == found.get("choose/acc,none")
    assert found.get("choose/acc").rows == {f"choose/{number}": 1 for number in range(6)}
    assert (found.get("choose/f1").value, found.get("choose/f1").rows) == (1, None)
    assert (found.get("perplexity").value, found.get("perplexity").rows) == (pytest.approx(34.0943, abs=1e-4), None)
    assert (found.get("next/acc_stderr").value, found.get("next/acc_stderr").rows) == (0, None)
    group = found.get("grammar/acc")
    assert (group.value, group.support, len(group.rows)) == (0.5, 12, 12)
    assert set(found.columns) == {"task", "construction", "start", "label"}
    assert [found.columns[name]["next/4"] for name in ("task", "construction")] == ["next", "reflexive"]
    assert "reflexive" not in json.dumps(found.details)


def test_a_metric_with_two_filters_needs_one_named():
    found = read_scores(OUTPUT)
    with pytest.raises(EvidenceError, match="one of `write/exact_match,whole`, `write/exact_match,first-word`"):
        found.get("write/exact_match")
    assert set(found.get("write/exact_match,whole").rows.values()) == {0}
    assert set(found.get("write/exact_match,first-word").rows.values()) == {1}


def test_a_median_that_equals_the_mean_has_no_rows(pr):
    pr.change(["configs", "choose", "metric_list", 0, "aggregation"], "median")
    found = read_scores(pr.folder)
    assert found.get("choose/acc").rows is found.get("grammar/acc").rows is None


def test_a_worse_run_fails_on_paired_documents_and_its_arguments_stay_out_of_the_report(project, pr):
    project.write("task.yaml", CONTRACT.replace("CONFIDENCE", "confidence: 0.95"))
    pr.change_samples(5, acc=0.0)
    pr.change(["results", "choose", "acc,none"], 1 / 6)
    pr.change(["config", "model_args"], {"api_key": "sk-test-123"})
    run = project.run()
    comparison = run.check("pr", "acc>=baseline")["comparison"]
    assert (run.code, comparison["support"], comparison["difference"]) == (1, 6, pytest.approx(-5 / 6))
    shutil.rmtree(pr.folder)
    assert "sk-test-123" not in everything_written(project)


@pytest.mark.parametrize("is_logged", [True, False])
def test_a_limited_run_does_not_compare_with_a_full_one(project, pr, is_logged):
    pr.change(["n-samples", "choose", "effective"], 2)
    pr.keep_lines([0, 1])
    if not is_logged:
        pr.without_samples()
    run = project.run()
    assert run.code == 1
    assert "acc is 1 (2 of 6 documents)" in said_of(run, "pr")
    assert "not scored on the same samples as the baseline (2 against 6)" in said_of(run, "pr")


def test_other_documents_are_refused_also_in_a_group_and_without_rows(pr):
    pr.change_samples(1, doc_hash="other")
    for key in ("choose/acc", "choose/f1", "grammar/acc"):
        with pytest.raises(EvidenceError, match=r"another target or document \(choose/0\)"):
            compare(pr, key)
    assert compare(pr, "next/acc") == []


def test_other_prompts_get_a_note(pr):
    pr.change_samples(6, prompt_hash="other")
    (note,) = compare(pr)
    assert isinstance(note, Note)
    assert "6 of 6 samples have the baseline's target but another input" in note.message


@pytest.mark.parametrize(
    ("section", "message"),
    [("n-shot", "the number of shots in choose is 5"), ("versions", "the version of choose is 5")],
)
def test_other_shots_or_another_version_block_only_their_own_task(project, pr, section, message):
    pr.change([section, "next"], 5)
    assert project.evaluate().code == 0
    pr.change([section, "choose"], 5)
    run = project.evaluate()
    assert (run.code, run.check("pr", "acc>=baseline")["outcome"]) == (1, "inconclusive")
    assert message in run.text


@pytest.mark.parametrize("change", [{"metric": "def pass_at_k(references, predictions): return 1"}, {"k": [2]}])
def test_a_function_that_changed_is_refused_for_its_own_values(tmp_path, change):
    function = {"metric": "def pass_at_k(references, predictions): ...", "aggregation": "mean", "k": [1]}
    runs = {}
    for name, entry in {"main": function, "same": function, "other": function | change}.items():
        output = Output(tmp_path / name)
        output.change(["configs", "choose", "metric_list", 0], entry)  # in place of `acc`
        runs[name] = read_scores(output.folder)
    assert runs["same"].get("choose/acc").rows
    assert require_comparable(runs["same"], runs["main"], "choose/acc", paired=True) == []
    assert require_comparable(runs["other"], runs["main"], "choose/f1", paired=False) == []
    with pytest.raises(EvidenceError, match="the `metric_list` of choose differs"):
        require_comparable(runs["other"], runs["main"], "choose/acc", paired=False)


def test_a_run_on_two_gpus_lists_the_same_documents_in_another_order(pr):
    pr.keep_lines([0, 2, 4, 1, 3, 5])
    pr.change(["task_hashes", "choose"], "other")
    assert compare(pr) == []


def test_another_filter_is_refused_and_other_generation_settings_are_not(pr):
    pr.change(["configs", "write", "generation_kwargs", "max_gen_toks"], 9)
    pr.change(["configs", "write", "filter_list", 1, "filter", 0, "regex_pattern"], "(is|are)")
    assert compare(pr, "write/exact_match,whole") == []
    with pytest.raises(EvidenceError, match="the `filter_list` of write differs"):
        compare(pr, "write/exact_match,first-word")


def test_without_the_samples_files_only_an_equal_hash_proves_anything(pr):
    pr.without_samples(was_logged=True)
    assert compare(pr) == []
    pr.change(["task_hashes", "choose"], "other")
    (doubt,) = compare(pr)
    assert doubt.assumption is Assumption.SAME_SAMPLES
    assert "as they also do with other prompts or another number of GPUs" in doubt.message


def test_without_logged_samples_only_their_origin_is_known(pr):
    pr.without_samples()
    (doubt,) = compare(pr)
    assert doubt.assumption is Assumption.SAME_SAMPLES
    assert "nothing shows that it was scored on the baseline's samples; run lm-eval with" in doubt.message
    pr.change(["configs", "choose", "test_split"], "train")
    with pytest.raises(EvidenceError, match="the `test_split` of choose differs"):
        compare(pr)


@pytest.mark.parametrize(("count", "remarks"), [({"n_samples": 6}, 0), ({}, 0), ({"n_samples": 600}, 1)])
def test_a_flat_file_is_compared_by_its_count(tmp_path, count, remarks):
    (tmp_path / "m.json").write_text(json.dumps({"choose/acc": 1} | count))
    found = require_comparable(read_scores(OUTPUT), read_scores(tmp_path / "m.json"), "choose/acc", paired=False)
    assert ["samples is 6, and the baseline's is 600" in doubt.message for doubt in found] == [True] * remarks


BROKEN = {
    "holds 5 documents, but the results are of 6": lambda run: run.keep_lines(range(5)),
    r"\.jsonl:7: the document 0 appears twice": lambda run: run.keep_lines([*range(6), 0]),
    r"\.jsonl:1: invalid JSON": lambda run: run.samples.write_text('{"doc_id": '),
    r"\.jsonl:2: this is no sample of lm-eval's": lambda run: run.samples.write_text("\n[]"),
    "is 1, but the mean of its logged samples is 0.5": lambda run: run.change_samples(3, acc=0),
    "is no results file of lm-eval .* `n-samples`": lambda run: run.change(["n-samples"], None),
    "holds 2 runs of lm-eval": lambda run: shutil.copy(run.results, run.folder / "results_2030-01-01T00-00-00.json"),
}


@pytest.mark.parametrize("message", BROKEN)
def test_broken_output_names_its_fault(pr, message):
    BROKEN[message](pr)
    with pytest.raises(EvidenceError, match=message):
        read_scores(pr.folder)


def test_the_guide_shows_the_examples_contract():
    assert blocks_in("how-to/gate-lm-eval-results.md", "yaml") == [(ROOT / "examples/lm-eval/task.yaml").read_text()]
