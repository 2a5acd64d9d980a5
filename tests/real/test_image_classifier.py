"""examples/image-classifier with the real pretrained model: `tox -e images`."""

import os
import runpy
import shutil
from pathlib import Path

import pytest

from support import ROOT

pytestmark = pytest.mark.skipif(
    os.environ.get("EVALCONTRACT_IMAGES") != "1", reason="downloads a model; run `tox -e images`"
)
# Read now: pytester gives each test an empty home, and the model would be downloaded on every run.
MODEL_CACHE = os.environ.get("HF_HOME") or str(Path.home() / ".cache/huggingface")


def test_a_smaller_input_passes_and_unscaled_pixels_are_rejected(project, monkeypatch):
    monkeypatch.setenv("HF_HOME", MODEL_CACHE)
    folder = shutil.copytree(ROOT / "examples/image-classifier", project.path / "examples/image-classifier")
    runpy.run_path(str(folder / "prepare.py"))
    run = project.run("examples/image-classifier", process=True)
    assert run.code == 0, run.text
    assert (run.statuses["smaller"], run.statuses["unscaled"]) == ("eligible", "rejected")
    assert run.value("published", "accuracy") > 0.9
    assert "60 predictions, matched by id" in run.check("published", "evidence")["message"]
