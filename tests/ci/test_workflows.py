"""`evalcontract init --ci`, the workflows that the project ships, and its pre-commit hook."""

import json
import shlex
import shutil
import subprocess
import sys
from importlib import metadata
from string import Template

import pytest
import yaml

from pytest_evalcontract.cli import main

from support import ROOT
from support.github import job_environment
from support.manual import blocks_in

GITHUB, GITLAB = ".github/workflows/evaluation.yml", ".gitlab-ci.yml"
SHIPPED = ROOT / "src/pytest_evalcontract/cli/workflows"
TASK = """
metric: {id: accuracy}
data: {path: data.csv, label: label}
candidates: {pr: {predictions: pr.csv}}
evaluation: {constraints: [{component: accuracy, op: ">=", threshold: 0.75}]}
"""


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


@pytest.fixture
def pipeline(project, tmp_path):
    """Commits the change to the `main` of a fork, and runs its merge request's GitLab script in its clone."""
    project.write("task.yaml", TASK)
    project.csv("data.csv", label=[0, 0, 1, 1])
    project.csv("pr.csv", prediction=[0, 0, 1, 0])
    project.commit()
    project.git("clone", "-q", "--bare", ".", str(tmp_path / "team/project.git"))

    def run(script, variables):
        project.commit()
        project.git("clone", "-q", "--bare", ".", str(tmp_path / "stranger/project.git"))
        project.git("clone", "-q", str(tmp_path / "stranger/project.git"), str(tmp_path / "clone"))
        given = {
            "CI_REPOSITORY_URL": (tmp_path / "stranger/project.git").as_uri(),
            "CI_PROJECT_PATH": "stranger/project",
            "CI_MERGE_REQUEST_PROJECT_PATH": "team/project",
            "CI_MERGE_REQUEST_TARGET_BRANCH_NAME": "main",
        }
        given |= {name: Template(value).substitute(given) for name, value in variables.items()}
        result = subprocess.run(
            ["bash", "-ec", "\n".join(["pip() { :; }", *script])],
            cwd=tmp_path / "clone",
            env=job_environment() | given,
            capture_output=True,
            text=True,
        )
        return result.returncode, result.stdout + result.stderr

    return run


def gitlab_job():
    file = yaml.safe_load((SHIPPED / "gitlab.yml").read_text())
    return file["evaluation"]["script"], file["evaluation"]["variables"] | file["workflow"]["rules"][0]["variables"]


def split_gitlab_job():
    file = yaml.safe_load((ROOT / "docs/ci/gitlab.yml").read_text())
    return file["default"]["before_script"] + file["cpu"]["script"], file["variables"]


@pytest.mark.parametrize("job", [gitlab_job, split_gitlab_job])
def test_a_rule_that_a_fork_loosens_on_its_own_main_is_caught(project, pipeline, job):
    project.write("task.yaml", TASK.replace("0.75", "0.25"))
    code, text = pipeline(*job())
    assert (code, "threshold 0.75 -> 0.25" in text) == (1, True), text


def test_a_forks_better_model_passes(project, pipeline):
    project.csv("pr.csv", prediction=[0, 0, 1, 1])
    code, text = pipeline(*gitlab_job())
    assert (code, "passed; report: verdict" in text) == (0, True), text


def test_the_gitlab_job_fails_without_the_section_that_keeps_other_jobs_gating(pipeline):
    job = yaml.safe_load((SHIPPED / "gitlab.yml").read_text())["evaluation"]
    code, text = pipeline(job["script"], job["variables"])
    assert (code != 0, "copy the workflow section too" in text) == (True, True), text


@pytest.mark.parametrize("path", [SHIPPED / "github.yml", ROOT / "docs/ci/github.yml"])
def test_a_pull_request_is_run_again_when_its_base_is_changed(path):
    file = yaml.safe_load(path.read_text())
    events = file[True]  # YAML 1.1 reads `on` so
    assert set(events["pull_request"]["types"]) == {"opened", "synchronize", "reopened", "edited"}
    assert {job.get("if", "always()") for job in file["jobs"].values()} == {
        "always()"
    }  # a skipped job counts as passed


def test_the_workflows_upload_nothing_but_the_reports_and_the_page():
    paths = []
    for path in SHIPPED / "gitlab.yml", ROOT / "docs/ci/gitlab.yml":
        for artifacts in (job["artifacts"] for job in yaml.safe_load(path.read_text()).values() if "artifacts" in job):
            assert "reports" not in artifacts
            paths += artifacts["paths"]
    for job in yaml.safe_load((ROOT / "docs/ci/github.yml").read_text())["jobs"].values():
        paths += [
            name for step in job["steps"] if "upload" in step.get("uses", "") for name in step["with"]["path"].split()
        ]
    assert {path.rpartition("/")[2] for path in paths} == {"report.json", "report.md", "report.html"}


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
