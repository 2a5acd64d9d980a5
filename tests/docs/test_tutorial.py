"""docs/tutorial.md, followed step by step on a real repository, and the CI recipe that it teaches."""

import re

import pytest
import yaml

from support import ROOT
from support.manual import blocks_in, code_blocks, shell

HOW_TO = "how-to/gate-in-ci.md"


def check_or_edit_contract(project, shown):
    """A whole contract must be the one on disk. A single constraint is an edit for the reader to make."""
    contract = (project.path / "task.yaml").read_text()
    if shown.startswith("metric:"):
        assert yaml.safe_load(shown) == yaml.safe_load(contract)
    else:
        project.write("task.yaml", re.sub(r"(?m)^ +- \{component: .*\n", shown, contract))


def test_from_two_files_to_a_gated_branch(project, tmp_path):
    project.commit()
    project.git("config", "user.name", "test")
    project.git("config", "user.email", "test@example.invalid")
    project.git("config", "commit.gpgsign", "false")
    project.git("init", "-q", "--bare", str(tmp_path / "origin"))
    project.git("remote", "add", "origin", str(tmp_path / "origin"))

    install, *steps = code_blocks("tutorial.md")
    assert install[2].startswith("pip install")  # tests/real/test_install.py installs the package
    codes, printed = [], ""
    for language, title, text in steps:
        if title:
            project.write(title, text)
        elif language == "sh":
            code, printed = shell(project, text)
            codes.append(code)
        elif language == "yaml":
            check_or_edit_contract(project, text)
        else:
            assert text.strip() in printed
    # Only the worse model and the lowered threshold are red.
    assert codes == [0, 0, 0, 1, 0, 1, 0, 0, 0]

    # tests/ci/test_action.py runs the action itself.
    assert project.git("show", "origin/retrain:.github/workflows/evaluation.yml") == blocks_in(HOW_TO, "yaml")[0]
    job = blocks_in(HOW_TO, "sh")[1]
    assert shell(project, job)[0] == 0
    project.write("model.csv", blocks_in("tutorial.md", "csv")[2])
    code, printed = shell(project, job)
    assert (code, "balanced_accuracy >= 0.87 does not hold" in printed) == (1, True), printed


def test_the_tutorial_and_the_how_to_show_one_recipe():
    assert blocks_in(HOW_TO, "sh")[1] in blocks_in("tutorial.md", "sh")


@pytest.mark.parametrize(
    "name",
    [
        *(f"docs/{page}" for page in ("tutorial.md", HOW_TO, "how-to/split-across-jobs.md")),
        *(f"docs/ci/{service}.yml" for service in ("github", "gitlab")),
        "src/pytest_evalcontract/cli/workflows/gitlab.yml",
    ],
)
def test_every_ci_command_follows_the_safe_recipe(name):
    text = (ROOT / name).read_text()
    guarded = re.findall(r"pytest --eval-contract -.*", text)
    assert guarded
    recipe = r"--eval-protect=\S+ -o addopts= -o python_files= \.( |$)"
    assert [line for line in guarded if not re.search(recipe, line)] == []
    assert "evalcontract merge" in text
