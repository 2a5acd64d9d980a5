"""Inspect AI's logs, made here by its mock model, and our solver."""

import json
import shutil
from pathlib import Path

import pytest

pytest.importorskip("inspect_ai")

import inspect_ai
from inspect_ai.dataset import Sample
from inspect_ai.model import GenerateConfig, ModelOutput, ModelUsage, get_model
from inspect_ai.scorer import Score, match, mean, scorer, stderr

from pytest_evalcontract.host.errors import EvidenceError
from pytest_evalcontract.importers.files import read_scores
from pytest_evalcontract.importers.reported import Reported
from pytest_evalcontract.inspect_solver import generate_with_runtime_kwargs

from support.system_runs import copy_example, said_of, standings

SECRET = "sk-test-4f9a8b7c6d5e4f3a2b1c"
COSTS = ["input_tokens", "output_tokens", "total_tokens", "total_time", "working_time"]
ARGUMENTS = [{"say": "red", "other": 1}, '{"say": "red"}', {"say": "blue"}, None]


def obedient(messages, tools, tool_choice, config):
    word = (config.extra_body or {}).get("runtime_kwargs", {}).get("say", "nothing")
    if word == "crash":
        raise RuntimeError(f"the provider refused {SECRET}")
    output = ModelOutput.from_content("mockllm", word)
    output.usage = ModelUsage(input_tokens=1, output_tokens=1, total_tokens=2)  # else a tokenizer is downloaded
    return output


def evaluate(folder, arguments=ARGUMENTS, row_kwargs=None, scorers=None, config=None, **options):
    samples = [Sample("A colour?", target="red", metadata={"runtime_kwargs": given}) for given in arguments]
    task = inspect_ai.Task(
        samples,
        solver=generate_with_runtime_kwargs(row_kwargs),
        scorer=scorers or match(),
        config=config or GenerateConfig(),
        metadata={"token": SECRET},
        name="colours",
    )
    model = get_model("mockllm/model", base_url=f"http://user:{SECRET}@127.0.0.1/", custom_outputs=obedient)
    (log,) = inspect_ai.eval(task, model=model, log_dir=str(folder), display="none", log_realtime=False, **options)
    return log


def scripted(value, metrics=None):
    @scorer(metrics=metrics or [mean()], name="scripted")
    def build():
        async def score(state, target):
            given = value(state)
            return None if given is None else Score(value=given)

        return score

    return build()


def scores_of(log):
    return read_scores(Path(log.location))


def bodies(log):
    return [event.config.extra_body for sample in log.samples for event in sample.events if event.event == "model"]


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    """A finished log's JSON."""
    return Path(evaluate(tmp_path_factory.mktemp("logs"), log_format="json").location).read_text()


@pytest.mark.parametrize("log_format", ["eval", "json"])
def test_a_whole_log_is_told_by_its_content(tmp_path, log_format):
    found = read_scores(Path(shutil.copy(evaluate(tmp_path, log_format=log_format).location, tmp_path / "output")))
    assert found.keys() == ["match/accuracy", "match/stderr", *COSTS]
    assert found.get("accuracy") == found.get("match/accuracy") == Reported(0.5, 4, {"1": 1, "2": 1, "3": 0, "4": 0})
    assert found.get("f1") is None
    assert [found.details[key] for key in ("task", "model", "completed_samples")] == ["colours", "mockllm/model", 4]
    assert SECRET not in json.dumps(found.details, allow_nan=False)


def test_tokens_and_seconds_are_values_with_rows(tmp_path):
    async def twice_in_the_second_epoch(state, generate):
        for _ in range(state.epoch):
            state = await generate(state)
        await get_model(role="grader").generate("Is it right?")
        return state

    grader = get_model("mockllm/grader", custom_outputs=obedient)
    solver = inspect_ai.solver.solver(name="twice")(lambda: twice_in_the_second_epoch)()
    log = evaluate(tmp_path, [None, None], epochs=2, solver=solver, model_roles={"grader": grader})
    found = scores_of(log)
    assert found.get("total_tokens") == Reported(3, 2, {"1": 3, "2": 3})
    assert found.get("total_time").value == pytest.approx(sum(sample.total_time for sample in log.samples) / 4)


@pytest.mark.parametrize(
    "usage",
    [
        {"input_tokens": 5000},
        {"input_tokens": 100, "input_tokens_cache_read": 4900},
        {"input_tokens": 100, "input_tokens_cache_read": 900, "input_tokens_cache_write": 4000},
        {"input_tokens": 5000, "input_tokens_cache_read": 4900},
    ],
    ids=["no cache", "read", "read and written", "an older log"],
)
def test_cached_tokens_count_once_as_input(tmp_path, whole, usage):
    log = json.loads(whole)
    for sample in log["samples"]:
        sample["model_usage"] = {"mockllm/model": usage | {"output_tokens": 7, "total_tokens": 5007}}
    (tmp_path / "log.json").write_text(json.dumps(log))
    found = read_scores(tmp_path / "log.json")
    assert [found.get(key).value for key in COSTS[:3]] == [5000, 7, 5007]


def test_tokens_and_seconds_are_gated_like_any_score(project, whole):
    for arm, slow in (("main", 0), ("pr", 90)):
        log = json.loads(whole)
        for sample in log["samples"]:
            is_long = sample["id"] > 2
            sample["metadata"] = {"size": "long" if is_long else "short"}
            sample["total_time"] = sample["id"] + slow * is_long
            sample["model_usage"]["mockllm/model"]["output_tokens"] = 10 * sample["id"] + slow * is_long
        project.write(f"{arm}.json", json.dumps(log))
    project.write(
        "task.yaml",
        """
        metric: {id: accuracy}
        secondary_metrics:
          - {id: all, key: output_tokens, direction: lower, statistic: sum}
          - {id: long, key: output_tokens, direction: lower, where: {size: long}}
          - {id: short, key: total_time, direction: lower, where: {size: short}}
          - {id: p95, key: total_time, direction: lower, statistic: p95}
        evaluation:
          constraints:
            - {component: long, op: "<=", threshold: baseline, tolerance: {absolute: 5}, confidence: 0.9}
            - {component: short, op: "<=", threshold: baseline, tolerance: {absolute: 5}, confidence: 0.9}
            - {component: p95, op: "<=", threshold: baseline}
        candidates: {main: {metrics: main.json}, pr: {metrics: pr.json}}
        baseline: main
        """,
    )
    run = project.run()
    assert [run.value("pr", name) for name in ("all", "long", "short", "p95")] == pytest.approx([280, 125, 1.5, 93.85])
    long, short, p95 = run.candidate("pr")["checks"][-3:]
    assert (long["comparison"]["difference"], long["comparison"]["support"]) == (90, 2)
    assert (long["outcome"] != "passed", short["outcome"], p95["outcome"]) == (True, "passed", "failed")


def test_a_cost_that_was_not_recorded_is_missing(tmp_path, whole):
    log = json.loads(whole)
    log["samples"][0]["model_usage"] = {}
    (tmp_path / "log.json").write_text(json.dumps(log))
    assert read_scores(tmp_path / "log.json").get("input_tokens") == Reported(
        None, note="not recorded for 1 of 4 samples"
    )


def test_metadata_gives_columns_and_the_tasks_cluster_and_a_score_keeps_its_name(tmp_path):
    scorers = scripted(lambda state: {"total_time": 7}, {"total_time": [mean(), stderr(cluster="runtime_kwargs")]})
    texts = ['{"say": "red"}', '{"say": "blue"}']
    found = scores_of(evaluate(tmp_path, texts, scorers=scorers))
    assert (found.columns, found.cluster) == ({"runtime_kwargs": {"1": texts[0], "2": texts[1]}}, "runtime_kwargs")
    assert (found.get("total_time/mean").rows, found.get("total_time")) == ({"1": 7, "2": 7}, None)
    assert "blue" not in json.dumps(found.details)


def test_only_a_mean_has_rows(tmp_path):
    found = scores_of(evaluate(tmp_path, [{"say": "red"}, None]))
    assert found.get("accuracy").value == found.get("stderr").value
    assert found.get("stderr").rows is None


def test_a_name_that_could_mean_two_values_is_refused(tmp_path):
    first = scripted(lambda state: {"first": state.epoch == 1}, {"first": [mean()]})
    found = scores_of(
        evaluate(tmp_path, scorers=[match(), match(), first], epochs=inspect_ai.Epochs(2, ["mean", "max"]))
    )
    with pytest.raises(
        EvidenceError, match=r"`accuracy` is ambiguous; .* one of `match/mean/accuracy`, .*`match1/max/"
    ):
        found.get("accuracy")
    with pytest.raises(EvidenceError, match="`first/mean` is ambiguous"):
        found.get("first/mean")
    assert found.get("scripted/first/mean/mean") == Reported(0.5, 4, dict.fromkeys("1234", 0.5))
    assert found.get("scripted/first/max/mean") == Reported(1.0, 4, dict.fromkeys("1234", 1.0))


def test_text_that_inspect_counts_as_zero_is_missing(tmp_path):
    found = scores_of(evaluate(tmp_path, scorers=scripted(lambda state: "timed out" if state.sample_id == 2 else 1)))
    assert found.get("mean") == Reported(None, 4, note="not a number for 1 samples, which Inspect counted as 0")


CRASH = [*ARGUMENTS[:3], {"say": "crash"}]
NAN = float("nan")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"arguments": CRASH, "max_samples": 1}, r"did not finish \(status `error`\): 3 of 4 samples completed"),
        ({"arguments": CRASH, "fail_on_error": False}, r"says `success`, but only 3 of 4 samples completed \(1 failed"),
        ({"arguments": CRASH, "fail_on_error": False, "log_samples": False}, "only 3 of 4 samples completed"),
        ({"scorers": scripted(lambda state: "toxic"), "log_samples": False}, "holds no samples"),
        ({"score": False}, "unscored: 0 of 4 samples have a score"),
        ({"scorers": scripted(lambda state: NAN)}, "unscored: 0 of 4 samples have a score"),
        ({"scorers": scripted(lambda state: NAN if state.sample_id == 1 else 1)}, "scored only 3 of 4 samples"),
        ({"scorers": scripted(lambda state: None if state.sample_id == 1 else 1)}, "only 3 of 4 samples"),
        ({"scorers": scripted(lambda state: NAN if state.sample_id == 1 else 1), "log_samples": False}, "only 3 of 4"),
        ({"scorers": scripted(lambda state: NAN if state.epoch == 1 else 1), "epochs": 2}, "only 4 of 8 samples"),
    ],
)
def test_a_log_that_is_not_whole_is_refused_with_its_counts(tmp_path, options, message):
    with pytest.raises(EvidenceError, match=message) as error:
        scores_of(evaluate(tmp_path, **options))
    assert SECRET not in str(error.value)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"invalidated": True}, "was invalidated"),
        ({"status": "cancelled"}, "status `cancelled`"),
        ({"status": SECRET}, "Inspect cannot read this log"),
        ({"version": 99}, "Inspect cannot read this log"),
    ],
)
def test_an_altered_log(tmp_path, whole, changes, message):
    (tmp_path / "log.json").write_text(json.dumps(json.loads(whole) | changes), "utf-8-sig")
    with pytest.raises(EvidenceError, match=message) as error:
        read_scores(tmp_path / "log.json")
    assert SECRET not in str(error.value)


def test_a_truncated_archive(tmp_path):
    path = Path(evaluate(tmp_path).location)
    path.write_bytes(path.read_bytes()[:2000])
    with pytest.raises(EvidenceError, match="Inspect cannot read this log"):
        read_scores(path)


def test_the_solver_sends_the_keys_that_an_arm_takes(tmp_path):
    red, blue = {"runtime_kwargs": {"say": "red"}}, {"runtime_kwargs": {"say": "blue"}}
    assert bodies(evaluate(tmp_path))[0] == {"runtime_kwargs": {"say": "red", "other": 1}}
    assert bodies(evaluate(tmp_path, row_kwargs=["say"])) == [red, red, blue, None]
    assert bodies(evaluate(tmp_path, row_kwargs=[])) == [None] * 4


def test_the_solver_keeps_the_tasks_extra_body(tmp_path):
    config = GenerateConfig(extra_body={"top_k": 5, "runtime_kwargs": {"fixed": 1}})
    log = evaluate(tmp_path, [{"say": "red"}], config=config)
    assert bodies(log) == [{"top_k": 5, "runtime_kwargs": {"fixed": 1, "say": "red"}}]
    log = evaluate(tmp_path, [{"fixed": 2}], config=config)
    assert "sample 1: `fixed` is given both per sample and in `extra_body`" in log.error.message


@pytest.mark.parametrize(("given", "message"), [("{say", "is invalid JSON"), ([1], "must be a mapping")])
def test_the_solver_refuses_arguments_that_are_no_mapping(tmp_path, given, message):
    assert f"sample 1: `runtime_kwargs` {message}" in evaluate(tmp_path, [given]).error.message


def test_two_live_arms_are_ranked_with_a_paired_interval(project):
    copy_example(project, "inspect", "how-to/gate-inspect-logs.md")
    assert project.pytester.runpython(project.path / "run_arms.py").ret == 0
    run = project.run()
    assert (run.code, run.contract["winner"]) == (0, "steered")
    assert (run.value("plain", "accuracy"), run.value("steered", "accuracy")) == (0.25, 1.0)
    (comparison,) = [
        check["comparison"] for check in run.candidate("steered")["checks"] if check["stage"] == "constraint"
    ]
    assert (comparison["support"], comparison["difference"]) == (24, 0.75)
    assert 0 < comparison["low"] < 0.75
    assert "paired" in comparison["method"]


def test_logs_of_other_samples_are_not_paired(project):
    copy_example(project, "inspect")
    for arm, count in (("plain", 30), ("steered", 24)):
        log = evaluate("logs", [{"say": "red" if arm == "steered" else "blue"}] * count)
        Path(log.location).replace(f"logs/{arm}.eval")
    run = project.run()
    assert run.code == 1
    assert "samples" in said_of(run, "steered")


def gate_logs(project, paths):
    candidates = "".join(f"\n  {path.name}: {{metrics: '{path}'}}" for path in paths)
    project.write("task.yaml", f"metric: {{id: accuracy, key: match/accuracy}}\ncandidates:{candidates}")
    return project.run()


def test_a_success_with_failed_samples_is_invalid(project):
    path = Path(evaluate("logs", CRASH, fail_on_error=False).location).replace("partial.eval")
    run = gate_logs(project, [path])
    assert (run.code, standings(run)) == (1, {"partial.eval": ("invalid", None)})
    assert "only 3 of 4 samples completed" in run.text


def test_every_sample_log_gets_its_status(project, samples):
    run = gate_logs(project, sorted((samples / "inspect").iterdir()))
    whole = {"baseline.eval": 4, "epochs.json": 1, "steered.eval": 1, "steered.json": 1}
    broken = dict.fromkeys(["cancelled.eval", "error.eval", "error.json", "killed.eval"], 2)
    broken |= {"partial.json": 3, "unscored.json": 0}
    expected = {name: ("eligible", rank) for name, rank in whole.items()} | dict.fromkeys(broken, ("invalid", None))
    assert standings(run) == expected
    for name, count in broken.items():
        assert f"{count} of 4 samples" in said_of(run, name)


def test_a_red_comparison_names_the_samples_that_fell(project):
    for name, right in ("main", {1, 2, 3}), ("pr", {1, 4}):
        log = evaluate(name, scorers=scripted(lambda state, right=right: int(state.sample_id in right)))
        Path(log.location).replace(f"{name}.eval")
    project.write(
        "task.yaml",
        """
        metric: {id: solved, key: scripted/mean, direction: higher}
        evaluation: {constraints: [{component: solved, op: ">=", threshold: baseline}]}
        candidates: {main: {metrics: main.eval}, pr: {metrics: pr.eval}}
        baseline: main
        """,
    )
    text = project.run().text
    assert "2 rows got worse and 1 better" in text
    assert "worst      2, 3; all in evalcontract-report/changes/task/pr.csv" in text
