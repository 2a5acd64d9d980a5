"""examples/translation with the real pretrained model: `tox -e translation`."""

import os
import re
import shutil
from pathlib import Path

import polars as pl
import pytest

from support import ROOT
from support.manual import shell
from support.system_runs import edit

pytestmark = pytest.mark.skipif(
    os.environ.get("EVALCONTRACT_TRANSLATION") != "1", reason="downloads a model; run `tox -e translation`"
)
# Read now: pytester gives each test an empty home, and the model would be downloaded on every run.
MODEL_CACHE = os.environ.get("HF_HOME") or str(Path.home() / ".cache/huggingface")
EXAMPLE = "examples/translation"


def test_the_readmes_commands_pass_one_arm_and_fail_the_other(project, monkeypatch):
    import sacrebleu

    monkeypatch.setenv("HF_HOME", MODEL_CACHE)
    shutil.copytree(ROOT / EXAMPLE, project.path / EXAMPLE)
    (script,) = re.findall(r"```sh\n(.*?)```", (ROOT / EXAMPLE / "README.md").read_text(), re.DOTALL)
    code, text = shell(project, script.partition("\n")[2])
    assert code == 0, text

    edit(project, f"{EXAMPLE}/task.yaml", "gate: [greedy]", "gate: [greedy, clipped]")
    run = project.run(EXAMPLE, "--eval-replay=evalcontract-report", report="again")
    assert (run.code, run.statuses["greedy"]) == (1, "eligible")
    assert run.check("clipped", "chrf>=baseline")["outcome"] == "failed"
    truth = pl.read_ndjson(project.path / EXAMPLE / "sentences.jsonl")["german"].to_list()
    (saved,) = project.path.glob("evalcontract-report/predictions/*/greedy/predictions.parquet")
    answers = pl.read_parquet(saved)["prediction"].to_list()
    assert run.value("greedy", "bleu") == pytest.approx(sacrebleu.corpus_bleu(answers, [truth]).score)
    assert run.value("greedy", "bleu") > 15


def test_the_tests_own_squad_rules_are_those_of_torchmetrics():
    import numpy as np
    from torchmetrics.functional.text import squad

    from support import text_references

    truth, columns = text_references.ONE(np.random.default_rng(0))
    for right, answer in zip(truth, columns["prediction"], strict=True):
        target = {"id": "q", "answers": {"text": [right], "answer_start": [0]}}
        percent = squad({"id": "q", "prediction_text": answer}, target)
        assert 100 * text_references.squad_f1(right, answer) == pytest.approx(percent["f1"].item(), rel=1e-5)
        assert 100 * text_references.squad_exact(right, answer) == percent["exact_match"].item()
