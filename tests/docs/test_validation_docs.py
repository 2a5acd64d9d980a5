"""The manual's contracts and commands, and the example experiment, run as they are written."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

from pytest_evalcontract.contract.validation.schema import ValidationFile, Verifier

from support import ROOT
from support.experiments import ledger, verdicts

PAGES = [ROOT / "docs/how-to/run-an-experiment.md", *sorted(ROOT.glob("docs/reference/validation-*.md"))]
PAGE = "".join(page.read_text() for page in PAGES)
BLOCKS = re.findall(r"^```(\w*)\n(.*?)^```", PAGE, re.MULTILINE | re.DOTALL)


def test_the_manuals_contracts_and_commands(project):
    assert {language for language, _ in BLOCKS} == {"yaml", "sh"}
    for text in (text for language, text in BLOCKS if language == "yaml"):
        project.write(text.partition("\n")[0].removeprefix("# "), text)
    project.write("bench.py", """from solver import step\nprint('{"step_ms": %s, "l2": 0.5}' % step.MS)""")
    project.write("expected.json", '{"step_ms": 10, "l2": 0.5}')
    project.write("test_unit.py", "import unittest\nclass Test(unittest.TestCase):\n    def test(self): pass")
    project.write("solver/step.py", "MS = 16")
    project.commit()
    project.write("solver/step.py", "MS = 10")
    env = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    for line in "".join(text for language, text in BLOCKS if language == "sh").splitlines():
        done = subprocess.run(shlex.split(line), cwd=project.path, env=env, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
    (entry,) = ledger(project)
    assert (entry["verdict"], entry["context"]["tier"]) == ("confirmed", "target")
    assert [name for name in (*entry, *entry["context"]) if f"`{name}`" not in PAGE] == []


def test_the_manual_names_every_key():
    keys = [field.alias or name for model in (ValidationFile, Verifier) for name, field in model.model_fields.items()]
    assert [key for key in keys if not re.search(rf"`{key}\b", PAGE)] == []


def test_the_example_confirms_the_fast_solver_and_refutes_the_wrong_one(project):
    shutil.copytree(ROOT / "example_project/solvers", project.path / "solvers")
    project.commit()
    project.write(".git/info/exclude", "")
    run = project.run("solvers")
    assert (run.code, verdicts(run)) == (0, {"spectral": "confirmed", "truncated": "refuted"})
    assert run.contract["winner"] == "spectral"
    assert "temperature differs from the baseline's" in run.check("truncated", "metric:temperature")["message"]
    assert project.git("status", "--porcelain") == ""
