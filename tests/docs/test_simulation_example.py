import json
import re
import shutil
import textwrap

import pytest
import yaml

from pytest_evalcontract.cli import main
from pytest_evalcontract.report.model import Report
from pytest_evalcontract.report.page.html import render

from support import ROOT
from support.manual import blocks_in

PAGE = "how-to/gate-a-simulation.md"


@pytest.fixture
def example(project):
    litter = shutil.ignore_patterns("out", "*-report", "__pycache__")
    shutil.copytree(ROOT / "examples/simulation", project.path, ignore=litter, dirs_exist_ok=True)
    return project


def test_the_example_passes(example):
    assert blocks_in(PAGE, "yaml")[0] == (example.path / "validation.yaml").read_text()
    run = example.run()
    assert run.code == 0, run.text
    assert run.check("working-tree", "check:physics:order>=1.9")["comparison"]["value"] == pytest.approx(2, abs=0.01)


@pytest.mark.parametrize(("version", "holds"), [("13.2.0", True), ("113.2.0", False), ("13.21.0", False)])
def test_the_compiler_pin_accepts_one_version(version, holds):
    pin = yaml.safe_load(blocks_in(PAGE, "yaml")[-1])["environment"]["tools"]["compiler"]
    assert (pin["contains"] in f"GNU Fortran (GCC) {version}") == holds


def test_the_planted_bug_is_named_and_drawn_also_after_xdist_and_merge(example, capsys):
    (planted,) = blocks_in(PAGE, "python")
    source, planted = (example.path / "heat.py").read_text(), textwrap.indent(planted, 8 * " ")
    example.write("heat.py", source.replace(planted.splitlines(keepends=True)[0], planted))
    run = example.run("-n1", process=True)
    assert run.code == 1
    assert main(["update"]) == 0
    shown = run.text + capsys.readouterr().out
    for line in "".join(blocks_in(PAGE, "text")).splitlines():
        assert re.sub(r"(\.\d{9})\d+$", r"\1", line.strip()) in shown  # the last digits depend on the processor

    assert main(["merge", "evalcontract-report", "--output=merged"]) == 1
    report = json.loads((example.path / "merged/report.json").read_text())
    for entry in report["contracts"][0]["candidates"][0]["checks"]:
        for image in entry["details"].get("differences", ()):
            assert {row[0] for row in image["rows"]} == {"."}
            assert image["rows"][9].endswith("I")
            image["units"] = "<b>K"
    page = render(Report.model_validate(report))
    assert page.count('aria-label="difference of T"') == 2
    assert "<code>T</code> at time[6] = 24 s" in page
    assert '<path fill="var(--accent)" fill-opacity="1.0" d="M31 ' in page
    assert "full colour is 3.92575 &lt;b&gt;K" in page
