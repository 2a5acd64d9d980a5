"""The README's contract, commands and starting points."""

import re
import shlex
import shutil
import subprocess
import tomllib

import pytest

from support import ROOT
from support.manual import blocks_in, shell

PAGE = "../README.md"
README = (ROOT / "README.md").read_text()
MAKE, _INSTALL, GATE = (re.sub(r"(?m)^\$ | +#.*", "", block) for block in blocks_in(PAGE, "console"))
STARTS = dict(re.findall(r"(?m)^\| \[An? (.*?)\]\S+ \| `(evalcontract init.*?)`", README))


def words_without_timings(text):
    return " ".join(re.sub(r"(?m)( eligible +\S+) +\S+$", r"\1", text).split())


def test_the_contract_gives_the_output_shown(project):
    pytest.importorskip("torch")
    for folder in ("data", "checkpoints"):
        shutil.copytree(ROOT / "example_project" / folder, project.path / folder)
    shutil.copy(ROOT / "example_project/models.py", project.path)
    project.write("task.yaml", blocks_in(PAGE, "yaml")[0])
    project.write("fake.py", "import itertools\nticks = itertools.count()\ndef now(): return next(ticks) / 1000")
    run = project.run("-o", "pythonpath=.", "--benchmark-timer=fake.now")
    assert run.code == 0, run.text
    assert words_without_timings(blocks_in(PAGE, "text")[0]) in words_without_timings(run.text)


def test_the_make_targets_run_pytest():
    """`.ci/run` runs the targets themselves, and tests/real/test_install.py the installation."""
    for argv in map(shlex.split, MAKE.splitlines()):
        done = subprocess.run([*argv, "--dry-run"], cwd=ROOT, check=True, capture_output=True, text=True)
        assert "pytest" in done.stdout


def test_every_extra_for_users_is_named():
    extras = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["optional-dependencies"]
    (sentence,) = re.findall(r"The extras are [^.]*", README)
    assert set(re.findall(r"`(\w+)`", sentence)) == extras.keys() - {"test", "dev"}


@pytest.mark.parametrize("start", ["classifier", "LLM application", "detector"])
def test_each_start_leads_to_a_gated_branch(project, start):
    project.csv("truth.csv", id=range(8), label=["spam", "ham"] * 4)
    project.csv("model.csv", id=range(8), prediction=["ham", "ham"] + ["spam", "ham"] * 3)
    shutil.copy(ROOT / "contracts/detection/annotations.json", project.path / "instances_val.json")
    shutil.copy(ROOT / "contracts/detection/results.json", project.path)
    project.commit()
    code, text = shell(project, f"{STARTS[start]}\n{GATE}")
    assert (code, "wrote .github/workflows/evaluation.yml" in text) == (0, True), text

    project.commit()
    project.git("update-ref", "refs/remotes/origin/main", "HEAD")
    recipe = blocks_in("how-to/gate-in-ci.md", "sh")[1]
    assert shell(project, recipe)[0] == 0
    project.write(
        "task.yaml", re.sub(r"threshold: [\d.]+", "threshold: 0.01", (project.path / "task.yaml").read_text())
    )
    code, text = shell(project, recipe)
    assert (code, "the rules differ from origin/main's" in text) == (1, True), text
