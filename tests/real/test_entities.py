"""examples/entities with the real pretrained model: `tox -e entities`."""

import os
import re
import shlex
import shutil
from pathlib import Path

import pytest

from support import ROOT

pytestmark = pytest.mark.skipif(
    os.environ.get("EVALCONTRACT_ENTITIES") != "1", reason="downloads a model; run `tox -e entities`"
)
# Read now: pytester gives each test an empty home, and the model would be downloaded on every run.
MODEL_CACHE = os.environ.get("HF_HOME") or str(Path.home() / ".cache/huggingface")


def test_int8_passes_and_lowercased_input_is_rejected(project, monkeypatch):
    monkeypatch.setenv("HF_HOME", MODEL_CACHE)
    folder = shutil.copytree(ROOT / "examples/entities", project.path / "examples/entities")
    (arguments,) = re.findall(r"(?m)^pytest --eval-contract (.*)", (folder / "README.md").read_text())
    run = project.run(*shlex.split(arguments), process=True)
    assert run.code == 0, run.text
    assert (run.statuses["int8"], run.statuses["lowercased"]) == ("eligible", "rejected")
    assert run.value("published", "entity_f1") > 0.9
    assert run.value("lowercased", "entity_f1") < 0.5
    assert "lowercased: entity_f1 >= 0.8 does not hold" in run.text
