import runpy
import shutil
import sys

import pytest
import yaml

from support import ROOT
from support.manual import blocks_in

pytest.importorskip("torch")
pytest.importorskip("onnxscript")
pytest.importorskip("onnxruntime")


def test_the_page_shows_the_examples_contract():
    shown = yaml.safe_load(blocks_in("how-to/gate-an-export.md", "yaml")[0])
    assert shown == yaml.safe_load((ROOT / "examples/onnx/task.yaml").read_text())


@pytest.mark.filterwarnings("ignore::FutureWarning")  # torch's exporter uses a part of torch that is deprecated
def test_a_faithful_export_passes_and_a_wrong_one_fails_on_parity_alone(project, monkeypatch):
    for folder in ("examples/onnx", "example_project/data", "example_project/checkpoints"):
        shutil.copytree(ROOT / folder, project.path / folder, ignore=shutil.ignore_patterns("built", "*-report"))
    with monkeypatch.context() as patch:
        patch.syspath_prepend(project.path / "examples/onnx")
        runpy.run_path(str(project.path / "examples/onnx/export.py"))
    del sys.modules["models"]
    project.write("ticks.py", "import itertools\n\n_ticks = itertools.count()\n\ndef now():\n    return next(_ticks)\n")
    run = project.run("examples/onnx", "-o", "pythonpath=.", "--benchmark-timer=ticks.now")
    assert run.code == 0, run.text
    assert run.statuses == {"original": "eligible", "export": "eligible", "tripled": "rejected"}
    checks = run.candidate("tripled")["checks"]
    assert [check["id"] for check in checks if check["outcome"] != "passed"] == ["outputs==baseline"]
    assert sum("baseline" in check["id"] for check in checks) == 5
    assert "logits: absolute, relative: differs from the reference in 5,400 of 5,400 elements" in run.text
    assert "worst row  sample_id = " in run.text
