"""`evalcontract init --ci`, the workflows that the project ships, and its pre-commit hook."""

import json
import shlex
import shutil
import subprocess
import sys
from importlib import metadata

import pytest
import yaml

from pytest_evalcontract.cli import main

from support import ROOT
from support.manual import blocks_in, shell

GITHUB, GITLAB = ".github/workflows/evaluation.yml", ".gitlab-ci.yml"


def test_init_writes_only_the_workflow_and_never_overwrites_it(project, capsys):
    assert main(["init", "--ci", "github"]) == 0
    assert "replace OWNER and COMMIT" in capsys.readouterr().out
    assert not (project.path / "task.yaml").exists()
    project.write(GITHUB, "mine")
    assert main(["init", "--ci", "github"]) == 2
    assert f"would overwrite {GITHUB}" in capsys.readouterr().err
    assert (project.path / GITHUB).read_text() == "mine"


@pytest.mark.parametrize(
    ("argument", "message"),
    [("evals", "belongs in the repository's root"), ("--template=latency", "only the workflow")],
)
def test_init_refuses_what_would_have_no_effect(project, capsys, argument, message):
    project.commit()
    assert main(["init", "--ci=gitlab", argument]) == 2
    assert message in capsys.readouterr().err
    assert list(project.path.rglob(GITLAB)) == []


@pytest.mark.parametrize(
    ("url", "action"),
    [
        ("https://github.com/team/fork.git", "team/fork@abc123"),
        ("ssh://git@github.com/team/fork", "team/fork@abc123"),
        ("https://git.example.invalid/team/fork", "OWNER/pytest-evalcontract@COMMIT"),
    ],
)
def test_the_action_is_pinned_to_the_installed_commit(project, monkeypatch, url, action):
    origin = project.write("installed/direct_url.json", json.dumps({"url": url, "vcs_info": {"commit_id": "abc123"}}))
    monkeypatch.setattr(metadata, "distribution", lambda _: metadata.PathDistribution(origin.parent))
    assert main(["init", "--ci=github"]) == 0
    assert f"- uses: {action}\n" in (project.path / GITHUB).read_text()


def test_the_gitlab_job_blocks_a_deleted_contract(project):
    for arguments in ["init"], ["init", "second"], ["init", "--ci=gitlab"]:
        assert main(arguments) == 0
    project.commit()
    project.git("remote", "add", "origin", str(project.path))
    project.git("switch", "-qc", "change")
    job = yaml.safe_load((project.path / GITLAB).read_text())["evaluation"]
    script = "\n".join(line for line in job["script"] if not line.startswith("pip"))
    variables = {"BASE": job["variables"]["BASE"], "CI_MERGE_REQUEST_TARGET_BRANCH_NAME": "main"}
    for name, value in (variables | {"EVAL_ACCEPT_RULES": ""}).items():
        script = script.replace(f"${name}", value)
    code, text = shell(project, script)
    assert (code, "passed; report: verdict" in text) == (0, True), text
    project.git("rm", "-q", "second/task.yaml")
    code, text = shell(project, script)
    assert (code, "the contract is deleted" in text) == (1, True), text


def test_the_github_workflows_pass_actionlint(project):
    if not shutil.which("actionlint"):
        pytest.skip("actionlint is not on PATH")
    project.commit()
    assert main(["init", "--ci=github"]) == 0
    written = (project.path / GITHUB).read_text()
    # Of a local action, actionlint also checks the metadata and the inputs that it is given.
    project.write("local/action.yml", (ROOT / "action.yml").read_text())
    project.write(".github/workflows/local.yml", written.replace("OWNER/pytest-evalcontract@COMMIT", "./local"))
    project.write(".github/workflows/history.yml", blocks_in("how-to/track-values-over-time.md", "yaml")[0])
    for path in ROOT / "docs/ci/github.yml", ROOT / ".github/workflows/ci.yml":
        shutil.copy(path, project.path / ".github/workflows")
    result = subprocess.run(["actionlint"], capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stdout + result.stderr


@pytest.mark.parametrize(
    ("schema", "files"),
    [
        ("gitlab-ci", ["docs/ci/gitlab.yml", "src/pytest_evalcontract/cli/workflows/gitlab.yml"]),
        ("github-actions", ["action.yml"]),
    ],
)
def test_files_follow_their_services_schema(schema, files):
    pytest.importorskip("check_jsonschema")
    command = [sys.executable, "-m", "check_jsonschema", f"--builtin-schema=vendor.{schema}", *files]
    result = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stdout + result.stderr


def test_the_pre_commit_hook_finds_a_broken_contract(project, capsys):
    (hook,) = yaml.safe_load((ROOT / ".pre-commit-hooks.yaml").read_text())
    shown = yaml.safe_load(blocks_in("how-to/gate-in-ci.md", "yaml")[-1])
    assert shown["repos"][0]["hooks"] == [{"id": hook["id"]}]
    _, *arguments = shlex.split(hook["entry"])
    assert (main(["init"]), main(arguments)) == (0, 0)
    project.write("second/task.yaml", "metric: {id: accuracy, direction: up}")
    assert main(arguments) == 1
    assert "second/task.yaml:1" in capsys.readouterr().out
