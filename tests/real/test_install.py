"""Installed as users install it, into an environment with nothing else. Needs a package index."""

import os
import subprocess
import sys

import pytest

from support import ROOT

pytestmark = pytest.mark.skipif(os.environ.get("EVALCONTRACT_INSTALL") != "1", reason="set EVALCONTRACT_INSTALL=1")


def run(*argv, cwd):
    return subprocess.run(list(map(str, argv)), cwd=cwd, capture_output=True, text=True)


@pytest.fixture(scope="module")
def environment(tmp_path_factory):
    folder = tmp_path_factory.mktemp("environment")
    subprocess.run([sys.executable, "-m", "venv", folder], check=True)
    return folder / "bin"


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_it_gates_predictions_without_torch(environment, source, tmp_path):
    pip, here = environment / "pip", tmp_path / "project"
    requirement = f"git+{ROOT.as_uri()}"
    if source == "wheel":
        subprocess.run([pip, "wheel", "-q", "--no-deps", "-w", tmp_path, ROOT], check=True)
        (requirement,) = tmp_path.glob("*.whl")
    run(pip, "uninstall", "-y", "pytest-evalcontract", cwd=tmp_path)
    subprocess.run([pip, "install", "-q", "--no-compile", requirement], check=True)
    assert run(environment / "python", "-c", "import torch", cwd=tmp_path).returncode == 1

    here.mkdir()
    assert run(environment / "evalcontract", "init", cwd=here).returncode == 0
    result = run(environment / "pytest", "--eval-contract", cwd=here)
    assert (result.returncode, "task.yaml: passed, " in result.stdout) == (0, True), result.stdout

    (here / "task.pytest.yaml").write_text(
        'evaluation: {constraints: [{component: errors, op: "<=", threshold: 0}]}\n'
        "secondary_metrics: [{id: errors, of: worst_class_error}]"
    )
    result = run(environment / "pytest", "--eval-contract", cwd=here)
    assert (result.returncode, "errors <= 0 does not hold" in result.stdout) == (1, True), result.stdout
    assert (
        'pip install ".[html]"' in run(environment / "pytest", "--eval-contract", "--eval-html=a.html", cwd=here).stderr
    )
