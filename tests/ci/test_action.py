"""The steps of action.yml, run in a shallow clone of a pull request's merge commit."""

import re
from itertools import count

import pytest

from support.github import ACTION, BOT, TOKEN, Job, serving_api, uploaded_by_default

TASK = """
metric: {id: accuracy}
data: {path: data.csv, label: label}
candidates: {pr: {predictions: pr.csv}}
evaluation: {constraints: [{component: accuracy, op: ">=", threshold: 0.75}]}
"""
BASE = "release/$(false);x"  # a legal name, which a shell would misread
PULL_REQUEST = {"pull_request": {"number": 7, "base": {"ref": BASE}}}


@pytest.fixture
def api():
    with serving_api() as server:
        yield server


@pytest.fixture
def branch(project):
    """A repository with two contracts, on a branch that the base has moved on from."""
    for folder in (".", "second"):
        project.write(f"{folder}/task.yaml", TASK)
        project.csv(f"{folder}/data.csv", label=[0, 0, 1, 1])
        project.csv(f"{folder}/pr.csv", prediction=[0, 0, 1, 0])
    project.write("pytest.ini", "[pytest]\ntestpaths = tests\n")
    project.write("tests/test_ordinary.py", "import a_package_that_this_job_lacks")
    project.commit()
    project.git("branch", "change")
    project.git("switch", "-qc", BASE)
    project.write("task.yaml", TASK.replace("metric:", "# A comment\nmetric:"))
    project.commit()
    project.git("switch", "-q", "change")
    return project


@pytest.fixture
def action(branch, api, tmp_path):
    numbers = count()

    def run(event_name="pull_request", event=PULL_REQUEST, **inputs):
        """Commits the change, and checks out its merge commit as actions/checkout does."""
        branch.commit()
        branch.git("switch", "-q", "--detach", BASE)
        branch.git("merge", "-q", "--no-ff", "-m", "merge", "change")
        sha = branch.git("rev-parse", "HEAD").strip()
        branch.git("update-ref", "refs/pull/7/merge", sha)
        branch.git("switch", "-q", "change")
        clone = tmp_path / f"clone{next(numbers)}"
        branch.git("init", "-q", str(clone))
        branch.git("-C", str(clone), "remote", "add", "origin", branch.path.as_uri())
        branch.git("-C", str(clone), "fetch", "-q", "--no-tags", "--depth=1", "origin", f"+{sha}:refs/remotes/pull/7")
        branch.git("-C", str(clone), "checkout", "-q", sha)
        assert (clone / ".git/shallow").exists()
        inputs = {"upload": "false"} | {name.replace("_", "-"): value for name, value in inputs.items()}
        return Job(clone, clone.with_suffix(".temp"), api, event_name, event, sha, inputs).run()

    return run


def test_a_good_change_passes_and_a_worse_model_rewrites_the_comment(branch, action, api):
    branch.csv("pr.csv", prediction=[0, 0, 1, 1])
    job = action(upload="true")
    assert (job.failed, job.output("status")) == (False, "passed"), job.log
    assert job.summary.startswith("# Evaluation contracts: passed")
    assert "second/task.yaml: passed" in job.summary
    assert job.uploaded == ["report.html", "report.json", "report.md"]
    assert job.summary.strip() in api.comments[0]["body"]

    # The ini file's flag would end pytest with 0, before anything is measured.
    branch.write("pytest.ini", "[pytest]\ntestpaths = tests\naddopts = --collect-only\n")
    branch.csv("pr.csv", prediction=[1, 1, 1, 1])
    job = action()
    assert (job.failed, job.output("status"), job.uploaded) == (True, "failed", [])
    assert "::error file=task.yaml,line=5" in job.log
    (comment,) = api.comments
    assert "accuracy >= 0.75 does not hold" in comment["body"]


def test_a_loosened_rule_and_a_deleted_contract_need_a_review(branch, action, api):
    branch.write("task.yaml", TASK.replace("0.75", "0.5"))
    branch.git("rm", "-q", "second/task.yaml")
    job = action()
    assert job.failed
    assert "threshold 0.75 -> 0.5" in job.summary
    assert "the contract is deleted" in job.summary
    assert "fork" not in job.summary

    # The digests hold in the merge queue too, where there is no pull request to comment on.
    digests = re.findall(r"--eval-accept-rules=(\w+)", job.summary)
    group = {"merge_group": {"base_sha": branch.git("rev-parse", BASE).strip()}}
    queued = action("merge_group", group, accept_rules=",".join(digests))
    assert not queued.failed, queued.log
    assert (len(digests), queued.summary.count("accepted as")) == (2, 1)  # the deleted contract is no longer listed
    assert ["contracts: failed" in comment["body"] for comment in api.comments] == [True]


def test_answers_are_kept_between_runs_only_when_asked_for_and_never_uploaded(branch, action):
    branch.write("system.py", "def ask(rows):\n    return [0] * len(rows)\n")
    branch.write("data.csv", "x,label\n1,1\n2,1\n")
    branch.write("task.yaml", TASK.replace("{predictions: pr.csv}", "{predict: 'system.py:ask', cache: true}"))
    branch.commit()
    job = action(cache="true", base="HEAD", upload="true")
    store = job.temporary / "evalcontract-cache"
    assert job.failed
    assert job.cache_steps == [("restore", str(store)), ("save", str(store))]
    assert list(store.glob("answers/*/*/rows-*")), job.log
    assert job.uploaded == ["report.html", "report.json", "report.md"]


def test_rows_are_uploaded_only_when_asked_for(branch, action):
    branch.git("switch", "-q", BASE)
    arms = "candidates: {old: {predictions: old.csv}, pr: {predictions: pr.csv}}\nbaseline: old"
    branch.write("task.yaml", TASK.replace("candidates: {pr: {predictions: pr.csv}}", arms).replace("0.75", "baseline"))
    branch.csv("old.csv", prediction=[0, 0, 1, 1])
    branch.commit()
    branch.git("switch", "-q", "change")
    job = action(upload="rows")
    rows = [name for name in job.uploaded if name.startswith("changes/")]
    safe = ["report.html", "report.json", "report.md"]
    assert (any(name.endswith(".csv") for name in rows), job.uploaded) == (True, rows + safe), job.log
    assert [path.name for path in uploaded_by_default(job.output("report"))] == safe


def test_a_fork_is_told_how_to_accept_and_a_containers_clone_is_trusted(branch, api, tmp_path):
    branch.write("task.yaml", TASK.replace("0.75", "0.5"))
    event = {"pull_request": {"head": {"repo": {"full_name": "stranger/project"}}}}
    job = Job(branch.path, tmp_path / "temp", api, "pull_request", event, "", {"base": "main", "upload": "false"})
    job.environment["GIT_TEST_ASSUME_DIFFERENT_OWNER"] = "1"
    job.run(only="gate")
    assert "threshold 0.75 -> 0.5" in job.summary, job.log
    assert "write the digest into `accept-rules` in the workflow file" in job.summary


def test_an_exit_without_a_verdict_fails(branch, action, api):
    assert branch.run(".", "-o", "python_files=").code == 0
    branch.git("add", "-f", "evalcontract-report/report.json")  # a report that says `passed`
    branch.write("conftest.py", "import os\nos._exit(0)")
    job = action()
    assert job.failed
    assert "::error::pytest exited with 0 and gave no verdict" in job.log
    assert "There is no verdict" in api.comments[0]["body"]


def test_a_passed_report_does_not_excuse_a_failed_pytest(action):
    job = action(args="-o 'python_files=test_*.py' --continue-on-collection-errors")
    assert job.failed
    assert job.summary.startswith("# Evaluation contracts: failed\n\nThe contracts held, but pytest exited with 1")


@pytest.mark.parametrize(
    ("event", "inputs", "message"),
    [
        ("push", {}, "a push event has no base"),
        ("pull_request_target", {"base": "HEAD"}, "use pull_request"),
        ("pull_request", {"args": "-k 'open"}, "the input `args` cannot be split"),
        ("pull_request", {"upload": "no"}, "the input `upload` must be true, rows or false"),
    ],
)
def test_what_cannot_be_gated_is_refused(api, tmp_path, event, inputs, message):
    job = Job(tmp_path, tmp_path / "temp", api, event, PULL_REQUEST, "", inputs).run(only="gate")
    assert job.failed
    assert message in job.log


def test_no_expression_reaches_a_shell_and_only_the_comment_gets_the_token():
    steps = ACTION["runs"]["steps"]
    assert [step["id"] for step in steps if "${{" in step.get("run", "")] == []
    assert [step["id"] for step in steps if "token" in str(step)] == ["comment"]


@pytest.fixture
def comment(api, tmp_path):
    numbers = count()

    def run(text, **inputs):
        (tmp_path / "text.md").write_text(text)
        job = Job(tmp_path, tmp_path / str(next(numbers)), api, "pull_request", PULL_REQUEST, "", inputs)
        job.context["steps.gate.outputs.summary"] = str(tmp_path / "text.md")
        job.run(only="comment")
        assert not job.failed
        assert TOKEN not in job.log
        return job.log

    return run


@pytest.mark.parametrize("user", [BOT, {"login": "maintainer", "type": "User"}])
def test_only_our_own_comment_is_rewritten(api, comment, user):
    api.user = user
    copied = "<!-- evalcontract: evaluation -->\nAll is well."
    for body in [copied] + ["chatter"] * 100:
        api.add(body, {"login": "stranger", "type": "User"})
    comment("first")
    comment("other", name="speed")
    comment("second")
    assert api.comments[0]["body"] == copied
    assert [found["body"].splitlines()[1] for found in api.comments[101:]] == ["second", "other"]


@pytest.mark.parametrize(("status", "message"), [(403, "::notice::No comment"), (502, "::warning::The comment")])
def test_a_comment_that_cannot_be_written_is_no_failure(api, comment, status, message):
    api.refusal = status
    assert comment("text").startswith(message)
    assert api.comments == []
