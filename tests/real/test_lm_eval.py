"""examples/lm-eval with the real lm-evaluation-harness and a pretrained model: `tox -e lm-eval`."""

import os
import re
import shutil
from pathlib import Path

import pytest

from support import ROOT
from support.manual import shell
from support.system_runs import edit, said_of

pytestmark = pytest.mark.skipif(
    os.environ.get("EVALCONTRACT_LM_EVAL") != "1", reason="downloads a model; run `tox -e lm-eval`"
)
# Read now: pytester gives each test an empty home, and the model would be downloaded on every run.
MODEL_CACHE = os.environ.get("HF_HOME") or str(Path.home() / ".cache/huggingface")
EXAMPLE = "examples/lm-eval"


def test_the_readmes_commands_pass_one_arm_and_fail_the_other(project, monkeypatch):
    monkeypatch.setenv("HF_HOME", MODEL_CACHE)
    shutil.copytree(ROOT / EXAMPLE, project.path / EXAMPLE, ignore=shutil.ignore_patterns("out"))
    _install, *commands = re.findall(r"```sh\n(.*?)```", (ROOT / EXAMPLE / "README.md").read_text(), re.DOTALL)[
        0
    ].splitlines()
    code, text = shell(project, "\n".join(commands))
    assert code == 0, text

    edit(project, f"{EXAMPLE}/task.yaml", "gate: [bfloat16]", "gate: [bfloat16, pruned]")
    run = project.run(EXAMPLE)
    assert (run.code, run.statuses["bfloat16"]) == (1, "eligible")
    assert run.value("full", "accuracy") >= 0.9
    comparison = run.check("pruned", "accuracy>=baseline")["comparison"]
    assert comparison["support"] == 120
    assert comparison["high"] < -0.05

    # The same model on the first ten documents only.
    script = (project.path / EXAMPLE / "run_arms.sh").read_text().partition("\nrun full")[0]
    project.write(
        f"{EXAMPLE}/limited.sh",
        script.replace("--log_samples", "--limit 10 --log_samples") + "run pruned dtype=float32",
    )
    assert shell(project, f"sh {EXAMPLE}/limited.sh")[0] == 0
    run = project.run(EXAMPLE)
    assert run.code == 1
    assert "not scored on the same samples as the baseline (10 against 120)" in said_of(run, "pruned")
