"""docs/how-to/gate-a-detector.md, and its example."""

import runpy
import shutil

from support import ROOT
from support.manual import blocks_in

PAGE = "how-to/gate-a-detector.md"


def test_the_fixed_threshold_fails_at_night_as_the_page_shows(project):
    litter = shutil.ignore_patterns("data", "*-report")
    shutil.copytree(ROOT / "examples/detector", project.path, ignore=litter, dirs_exist_ok=True)
    assert blocks_in(PAGE, "yaml") == [(project.path / "task.yaml").read_text()]
    runpy.run_path(str(project.path / "make_data.py"))
    run = project.evaluate("--eval-html=evalcontract-report/report.html")
    assert (run.code, run.statuses) == (1, {"main": "eligible", "pr": "rejected"})
    (log,) = blocks_in(PAGE, "text")
    assert [line for line in log.splitlines() if line not in run.text] == []
    assert (run.folder / "changes/index.html").read_text().count("<image") >= 8
