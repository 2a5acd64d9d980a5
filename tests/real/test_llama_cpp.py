"""Judging, and gating a prompt, through a real llama.cpp server. Run it with `tox -e judge`."""

import os
import socket
import subprocess
import time
import urllib.request

import pytest

from support.system_runs import copy_example, edit, everything_written

SERVER, MODEL = os.environ.get("EVALCONTRACT_LLAMA_SERVER"), os.environ.get("EVALCONTRACT_GGUF")
KEY = "sk-test-4f9a8b7c6d5e4f3a2b1c"

pytestmark = pytest.mark.skipif(not (SERVER and MODEL), reason="EVALCONTRACT_LLAMA_SERVER and _GGUF are not set")


def is_ready(address):
    try:
        urllib.request.urlopen(f"{address}/health", timeout=5).close()
    except OSError:
        return False
    return True


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    address, log = f"http://127.0.0.1:{port}", tmp_path_factory.mktemp("llama") / "server.log"
    options = f"--host 127.0.0.1 --port {port} --api-key {KEY} --ctx-size 4096 --parallel 4 --threads 1".split()
    with (
        log.open("w") as output,
        subprocess.Popen([SERVER, "-m", MODEL, *options], stdout=output, stderr=output) as run,
    ):
        try:
            deadline = time.monotonic() + 120
            while not is_ready(address):
                if run.poll() is not None or time.monotonic() > deadline:
                    pytest.fail(f"llama-server did not start:\n{log.read_text()[-2000:]}")
                time.sleep(0.2)
            yield f"{address}/v1"
        finally:
            run.kill()


@pytest.fixture
def judged(project, monkeypatch, url):
    copy_example(project, "judges")
    edit(project, "task.yaml", "http://127.0.0.1:8080/v1", url)
    edit(project, "task.yaml", "threshold: 0.7", "threshold: 0")  # so small a model keeps the schema, but cannot judge
    monkeypatch.setenv("JUDGE_API_KEY", KEY)


def test_a_judged_contract_and_its_rerun(project, monkeypatch, judged):
    run = project.run()
    assert run.code == 0
    values = {name: run.value(name, "correctness") for name in ("careful", "hasty")}
    assert all(0 <= value <= 1 for value in values.values())
    assert KEY not in run.text + everything_written(project)
    monkeypatch.setenv("JUDGE_API_KEY", "any-call-would-be-refused")
    again = project.run()
    assert {name: again.value(name, "correctness") for name in values} == values


def test_a_reply_that_is_cut_off(project, judged):
    edit(project, "task.yaml", "    panel:", "    max_tokens: 4\n    panel:")
    run = project.run()
    assert (run.code, run.value("careful", "correctness")) == (1, None)
    assert "cut off" in run.text


def test_a_wrong_key(project, monkeypatch, judged):
    monkeypatch.setenv("JUDGE_API_KEY", "not-the-servers-key")
    run = project.run()
    assert run.code == 1
    assert "the key in JUDGE_API_KEY was refused" in run.text


def test_a_shorter_prompt_passes_and_the_way_back_does_not(project, monkeypatch, url):
    copy_example(project, "prompt")
    monkeypatch.setenv("LLM_BASE_URL", url)
    monkeypatch.setenv("LLM_API_KEY", KEY)
    run = project.run()
    assert run.code == 0, run.text
    assert run.value("pr", "exact_match") > run.value("main", "exact_match")
    assert run.value("pr", "tokens") < run.value("main", "tokens")
    edit(project, "task.yaml", "baseline: main", "baseline: pr")
    back = project.run("--eval-replay=evalcontract-report", report="back")
    assert [check["outcome"] for check in back.candidate("main")["checks"][-3:-1]] == ["failed", "failed"]
    assert back.value("pr", "p95_ms") == run.value("pr", "p95_ms")


def test_the_server_keeps_the_pairwise_schema(project, judged):
    edit(project, "task.yaml", "    panel:", "    pairwise: true\n    panel:")
    edit(project, "task.yaml", "gate: [careful]", "baseline: hasty")
    details = project.run().check("careful", "metric:correctness")["details"]
    assert details["calls"] > 0
    assert details["scored"] == sum(details["pairwise"].values()) == 4


def test_an_assistant_is_gated_on_every_part_of_its_answers(project, monkeypatch, url):
    """So small a model answers badly and cannot judge, so the verdict is not asserted."""
    copy_example(project, "assistant")
    edit(project, "task.yaml", "http://127.0.0.1:8080/v1", url)
    # The server has one thread, and a verdict takes it several times as long as an answer.
    slow_judge = "where: {id: return-period}\n    judge:\n      timeout_seconds: 900"
    edit(project, "task.yaml", "where: {kind: lookup}\n    judge:", slow_judge)
    monkeypatch.setenv("LLM_BASE_URL", url)
    monkeypatch.setenv("LLM_API_KEY", KEY)
    run = project.run()
    assert {check["outcome"] for check in run.candidate("pr")["checks"]} <= {"passed", "failed"}, run.text
    for name in ("main", "pr"):
        assert 0 < run.value(name, "expectations") < 1
        assert run.value(name, "every_time") <= run.value(name, "expectations")
        assert run.value(name, "faithfulness") is not None
        assert run.value(name, "ndcg") == 1
    counts = [run.check(name, "metric:expectations")["details"]["changes"] for name in run.statuses]
    assert any(own["worse"] > own["never_right"] for own in counts)
    assert KEY not in run.text + everything_written(project)
