"""Inspect logs whose values cannot be trusted, or cannot be compared with the baseline's."""

import itertools
from pathlib import Path

import pytest

pytest.importorskip("inspect_ai")

import anyio
from inspect_ai import Epochs, Task, eval
from inspect_ai.dataset import Sample
from inspect_ai.log import edit_score, read_eval_log, write_eval_log
from inspect_ai.model import ChatMessageUser, ModelOutput
from inspect_ai.scorer import (
    Score,
    ScoreEdit,
    accuracy,
    aggregate,
    frequency,
    grouped,
    includes,
    match,
    scorer,
    std,
    stderr,
    value_to_float,
)
from inspect_ai.solver import solver

from pytest_evalcontract.contract.doubts import Assumption
from pytest_evalcontract.host.errors import EvidenceError
from pytest_evalcontract.importers.comparable import require_comparable
from pytest_evalcontract.importers.files import read_scores

from support.system_runs import said_of

SECRET = "sk-test-4f9a8b7c6d5e4f3a2b1c"
CONTRACT = """
    metric: {id: accuracy, key: match/accuracy}
    evaluation: {constraints: [{component: accuracy, op: ">=", threshold: baseline}]}
    candidates: {main: {metrics: main.eval}, pr: {metrics: pr.eval}}
    baseline: main
"""


@solver
def answering(right, seconds=0):
    async def solve(state, generate):
        await anyio.sleep(seconds)
        state.output = ModelOutput.from_content("none", state.target.text if right(state) else "pass")
        return state

    return solve


def scoring(value, metrics, **arguments):
    @scorer(metrics=metrics, name="own")
    def build(token=None):
        async def score(state, target):
            return Score(value=value(state))

        return score

    return build(**arguments)


def doubling(numbers=(1, 2), ask="double {}".format):
    return [Sample(ask(n), target=str(2 * n), metadata={"size": "odd" if n % 2 else "even"}) for n in numbers]


@pytest.fixture(scope="module")
def log(tmp_path_factory):
    folder, numbers = tmp_path_factory.mktemp("logs"), itertools.count()

    def run(samples=None, right=lambda state: True, seconds=0, to=None, model="mockllm/model", **options):
        task = Task(samples or doubling(), solver=answering(right, seconds), **{"scorer": match()} | options)
        (done,) = eval(task, model=model, log_dir=str(folder), display="none", log_realtime=False)
        return Path(done.location).replace(to or folder / f"{next(numbers)}.eval")

    return run


@pytest.fixture(scope="module")
def plain(log):
    return log()


def compare(ours, theirs, key="accuracy", paired=False):
    return require_comparable(read_scores(ours), read_scores(theirs), key, paired=paired)


def test_other_questions_under_the_same_ids_are_refused(project, log):
    log(doubling([91, 92]), lambda state: state.sample_id == 1, to="main.eval")
    log(doubling([1, 2]), to="pr.eval")
    project.write("task.yaml", CONTRACT)
    run = project.run()
    assert run.code == 1
    assert "2 of 2 have another target or document (1, 2)" in said_of(run, "pr")


def test_another_reducer_is_refused(project, log):
    log(right=lambda state: state.epoch > 1, epochs=Epochs(3, "mean"), to="main.eval")
    log(right=lambda state: state.epoch == 1, epochs=Epochs(3, "max"), to="pr.eval")
    project.write("task.yaml", CONTRACT)
    run = project.run()
    assert run.code == 1
    assert "the epoch reducer is max, and the baseline's is mean" in said_of(run, "pr")


def test_reworded_inputs_and_reached_limits_pass_with_notes(project, log):
    log(seconds=30, time_limit=1, to="main.eval")
    log(doubling(ask="twice {}".format), to="pr.eval")
    project.write("task.yaml", CONTRACT)
    run = project.run()
    assert run.code == 0
    assert "main: 2 of 2 samples were stopped by Inspect's time limit" in run.text
    assert "pr: 2 of 2 samples have the baseline's target but another input" in run.text


@pytest.mark.parametrize(
    ("options", "key", "message"),
    [
        ({"samples": doubling([1])}, "stderr", r"same samples as the baseline \(1 against 2\); only one has 2"),
        ({"scorer": includes()}, "accuracy", "the scorer is includes, and the baseline's is match"),
        ({"scorer": match("any")}, "accuracy", "the scorer's `location` differs"),
    ],
)
def test_other_samples_or_scoring_are_refused_whatever_the_metric(log, plain, options, key, message):
    with pytest.raises(EvidenceError, match=message):
        compare(log(**options), plain, key)


def test_a_maximum_over_more_epochs_is_refused(log):
    with pytest.raises(EvidenceError, match="the number of epochs is 3, and the baseline's is 2"):
        compare(log(epochs=Epochs(3, "max")), log(epochs=Epochs(2, "max")))


def test_another_grader_is_refused_and_no_argument_is_shown(log):
    ours, theirs = (
        log(scorer=scoring(lambda state: 1, [accuracy()], token=token), model_roles={"grader": f"mockllm/{grader}"})
        for token, grader in ((SECRET, "lenient"), ("other", "strict"))
    )
    with pytest.raises(EvidenceError, match="`token` differs; the grading model is mockllm/lenient") as error:
        compare(ours, theirs)
    assert SECRET not in str(error.value)


def test_what_is_being_tested_may_differ(log, plain):
    other = log(right=lambda state: False, model="mockllm/other", scorer=match("end"), epochs=2, token_limit=99)
    assert compare(other, plain, paired=True) == []


def test_another_version_of_the_task_is_a_doubt(log, plain):
    (doubt,) = compare(log(version=2), plain)
    assert doubt.assumption is Assumption.SAME_SAMPLES
    assert "the task's version is 2, and the baseline's is 0" in doubt.message


@pytest.mark.parametrize(("columns", "code"), [(["size"], 0), (["size", "topic"], 1)])
def test_several_declared_clusters_are_a_doubt_under_confidence(project, log, columns, code):
    samples = [Sample("Say 1.", target="1", metadata={"size": row, "topic": row % 10}) for row in range(12)]
    path = log(samples, metrics=[accuracy(), *(stderr(cluster=column) for column in columns)], to="main.eval")
    log_of_pr = read_eval_log(path)
    log_of_pr.eval.model = "mockllm/other"
    write_eval_log(log_of_pr, "pr.eval")
    project.write("task.yaml", CONTRACT.replace("baseline}", "baseline, tolerance: {absolute: 0.9}, confidence: 0.9}"))
    run = project.evaluate()
    assert (run.code, "declare several clusters (size, topic)" in run.text) == (code, bool(code))


def test_messages_compare_by_their_content(log):
    first, second = (log(doubling(ask=lambda n: [ChatMessageUser(content=f"double {n}")])) for _ in range(2))
    assert compare(first, second) == []


def test_the_same_samples_in_another_order_compare_but_do_not_pair(log, plain):
    shuffled = log(doubling([2, 1]))
    assert compare(shuffled, plain) == []
    with pytest.raises(EvidenceError, match="samples under other ids"):
        compare(shuffled, plain, paired=True)


def test_a_letter_stands_for_its_choice(log):
    first, shuffled, other = (
        log([Sample("Pick.", choices=choices, target=target)])
        for choices, target in ((["x", "y"], "A"), (["y", "x"], "B"), (["y", "x"], "A"))
    )
    assert "another input" in compare(shuffled, first)[0].message
    with pytest.raises(EvidenceError, match="another target"):
        compare(other, first)


def edited(path, name, value, recompute):
    log = read_eval_log(path)
    edit_score(log, 1, name, ScoreEdit(value=value), recompute_metrics=recompute, epoch=1)
    write_eval_log(log, copy := path.with_name(f"{recompute}-{path.name}"))
    return copy


def test_a_stale_header_is_invalid(project, plain):
    project.write("main.eval", plain.read_bytes())
    edited(plain, "match", "I", recompute=False).replace("pr.eval")
    project.write("task.yaml", CONTRACT)
    run = project.run()
    assert (run.code, run.statuses["pr"]) == (1, "invalid")
    assert "`match` was edited after the log's metrics were computed, in the samples 1" in run.text


@pytest.mark.parametrize(
    ("options", "key", "value"),
    [
        ({"scorer": scoring(lambda state: "C", [std()]), "epochs": Epochs(2, "min")}, "std", 0.5**0.5),
        ({"scorer": scoring(lambda state: "C", [frequency()])}, "C", 0.5),
    ],
)
def test_an_edit_counts_only_once_the_metrics_follow_it(log, options, key, value):
    path = log(**options)
    with pytest.raises(EvidenceError, match="was edited after the log's metrics were computed"):
        read_scores(edited(path, "own", "I", recompute=False))
    fresh = read_scores(edited(path, "own", "I", recompute=True))
    assert (fresh.get(key).value, fresh.remarks) == (pytest.approx(value), [])


def test_an_edit_under_a_reducer_that_cannot_be_run_here_is_a_doubt(tmp_path, plain):
    log = read_eval_log(plain)
    log.eval.config.epochs_reducer = ["own"]
    log.reductions[0].reducer = log.results.scores[0].reducer = "own"
    write_eval_log(log, path := tmp_path / "own.eval")
    assert read_scores(path).remarks == []
    (doubt,) = read_scores(edited(path, "match", "I", recompute=False)).remarks
    assert doubt.assumption is Assumption.METRICS_ARE_RECOMPUTED
    assert "does not show whether its metrics were computed again" in doubt.message


def test_samples_that_a_script_changed_or_removed(tmp_path, plain):
    log = read_eval_log(plain)
    log.samples[0].scores["match"].value = "I"
    write_eval_log(log, tmp_path / "changed.eval")
    with pytest.raises(EvidenceError, match="was edited after"):
        read_scores(tmp_path / "changed.eval")
    del log.samples[0]
    write_eval_log(log, tmp_path / "removed.eval")
    with pytest.raises(EvidenceError, match="holds 1 samples, but its values are of 2"):
        read_scores(tmp_path / "removed.eval")


def test_text_that_became_zero_is_missing_in_every_metric_that_got_the_zero(log):
    metrics = [grouped(accuracy(), "size"), std(), accuracy(value_to_float(correct="fine")), frequency()]
    found = read_scores(log(scorer=scoring(lambda state: "fine", metrics)))
    for key in ("all", "odd", "std", "accuracy"):
        assert found.get(key).note == "not a number for 2 samples, which Inspect counted as 0"
    assert found.get("fine").value == 1


def test_a_mapping_is_missing_only_where_its_text_was_read(log):
    metrics = [aggregate("steps", accuracy()), aggregate("mood", accuracy())]
    found = read_scores(log(scorer=scoring(lambda state: {"steps": 3, "mood": "calm"}, metrics)))
    assert [found.get(key).value for key in ("aggregate", "aggregate2")] == [3, None]
