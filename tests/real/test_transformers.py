"""examples/transformers with the real pretrained model: `tox -e transformers`."""

import os
import shutil
from pathlib import Path

import pytest

from support import ROOT

pytestmark = pytest.mark.skipif(
    os.environ.get("EVALCONTRACT_TRANSFORMERS") != "1", reason="downloads a model; run `tox -e transformers`"
)
# Read now: pytester gives each test an empty home, and the model would be downloaded on every run.
MODEL_CACHE = os.environ.get("HF_HOME") or str(Path.home() / ".cache/huggingface")


def test_the_int8_model_is_gated_on_quality_size_and_latency(project, monkeypatch):
    monkeypatch.setenv("HF_HOME", MODEL_CACHE)
    shutil.copytree(ROOT / "examples/transformers", project.path / "examples/transformers")
    run = project.run("examples/transformers", process=True)
    assert run.code == 0, run.text
    assert run.statuses["int8"] == "eligible"
    assert run.value("float32", "accuracy") >= 0.85
    assert run.value("float32", "size") == pytest.approx(268e6, rel=0.01)
    assert run.value("int8", "size") == pytest.approx(139e6, rel=0.01)
    assert run.check("int8", "latency<=baseline")["outcome"] == "passed"
