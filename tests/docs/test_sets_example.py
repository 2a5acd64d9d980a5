"""docs/how-to/rank-over-several-test-sets.md, and its example."""

import runpy
import shutil

import pytest

from support import ROOT
from support.manual import blocks_in

pytest.importorskip("sklearn")
PAGE = "how-to/rank-over-several-test-sets.md"


def test_three_models_are_ranked_over_three_sets_from_one_shared_file(project):
    ignored = shutil.ignore_patterns("made", "*-report")
    shutil.copytree(ROOT / "examples/test-sets", project.path, ignore=ignored, dirs_exist_ok=True)
    assert blocks_in(PAGE, "yaml") == [
        (project.path / name).read_text() for name in ("shared/rules.yaml", "digits/task.yaml")
    ]
    runpy.run_path(str(project.path / "digits/prepare.py"), run_name="__main__")
    run = project.evaluate()
    assert run.code == 0, run.text
    found = {result["name"]: (result["rank"], result["behind"]) for result in run.contract["candidates"]}
    assert found == {"neighbours": (1, False), "svm": (2, False), "logistic": (3, True)}
    assert all(run.check(name, "accuracy>=0.7[each=set]")["file"] == "shared/rules.yaml" for name in found)
    (shown,) = blocks_in(PAGE, "text")
    # The logistic regression's last digits depend on the processor.
    assert all(line.strip() in run.text for line in shown.splitlines() if "logistic" not in line)
