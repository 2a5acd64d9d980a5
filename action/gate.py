"""The action's first step: finds the base, runs the contracts, and fails unless their report says `passed`."""

import json
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
from importlib.util import find_spec
from pathlib import Path
from typing import Any

FAILED = "# Evaluation contracts: failed\n\n"
NO_VERDICT = "There is no verdict, so nothing is known to hold. The job's log says why."
FROM_A_FORK = (
    "\n\nA fork's pull request is given no repository variables. To accept its change of rules, write the digest into "
    "`accept-rules` in the workflow file, where a code owner reviews it."
)
CHOICES = {"upload": ("true", "rows", "false"), "cache": ("true", "false"), "comment": ("true", "false")}


class Refusal(Exception):
    """The contracts cannot be run. The message says what to do."""


def main() -> int:
    # A new folder, so that no report which the pull request brought along can be taken for this run's.
    folder = Path(tempfile.mkdtemp(prefix="evalcontract-", dir=os.environ["RUNNER_TEMP"]))
    try:
        passed, summary = evaluate(folder)
    except Refusal as refusal:
        print("::error::" + str(refusal).replace("%", "%25").replace("\r", "%0D").replace("\n", "%0A"))
        passed, summary = False, FAILED + NO_VERDICT
    (folder / "summary.md").write_text(summary, encoding="utf-8")
    append("GITHUB_STEP_SUMMARY", summary)
    append("GITHUB_OUTPUT", f"status={'passed' if passed else 'failed'}")
    append("GITHUB_OUTPUT", f"report={folder / 'report'}\nsummary={folder / 'summary.md'}")
    append("GITHUB_OUTPUT", f"rows={folder / 'report' / 'changes' if choice('upload') == 'rows' else ''}")
    return 0 if passed else 1


def evaluate(folder: Path) -> tuple[bool, str]:
    """Whether the gate passed, and its summary in Markdown."""
    if not (shutil.which("pytest") and shutil.which("evalcontract")):
        raise Refusal("pytest-evalcontract is not installed; install it in an earlier step, with your dependencies")
    for name, allowed in CHOICES.items():
        if choice(name) not in allowed:
            raise Refusal(f"the input `{name}` must be {', '.join(allowed[:-1])} or {allowed[-1]}")
    report, verdict = folder / "report", folder / "verdict"
    paths, arguments = words("paths") or ["."], words("args")
    base, branch = find_base()
    trust_the_clone()
    fetch_history(branch)
    command = ["pytest", "--eval-contract", f"--eval-protect={base}", "-o", "addopts=", "-o", "python_files="]
    if choice("cache") == "true":
        command.append(f"--eval-cache={Path(os.environ['RUNNER_TEMP'], 'evalcontract-cache')}")
    command += [f"--eval-accept-rules={os.environ['GATE_ACCEPT_RULES']}", *arguments]
    code = subprocess.run([*command, f"--eval-report={report}", *page_option(report), *paths], check=False).returncode

    merged = subprocess.run(
        ["evalcontract", "merge", report, f"--output={verdict}"], capture_output=True, text=True, check=False
    )
    if not (verdict / "report.md").is_file():
        raise Refusal(f"pytest exited with {code} and gave no verdict. {merged.stderr.strip()}")
    summary = (verdict / "report.md").read_text(encoding="utf-8")
    if merged.returncode == 0 and code != 0:
        lead = f"The contracts held, but pytest exited with {code}. The job's log says why.\n"
        summary = FAILED + lead + summary.partition("\n")[2]
    if "--eval-accept-rules=" in summary and is_from_a_fork():
        summary += FROM_A_FORK
    return merged.returncode == 0 and code == 0, summary


def choice(name: str) -> str:
    return os.environ[f"GATE_{name.upper()}"].lower()


def read_event() -> dict[str, Any]:
    return dict(json.loads(Path(os.environ["GITHUB_EVENT_PATH"]).read_bytes()))


def is_from_a_fork() -> bool:
    source = read_event().get("pull_request", {}).get("head", {}).get("repo")
    return bool(source and source["full_name"] != os.environ["GITHUB_REPOSITORY"])


def words(name: str) -> list[str]:
    """An input, split as a shell would split it, but with nothing expanded."""
    try:
        return shlex.split(os.environ[f"GATE_{name.upper()}"])
    except ValueError as error:
        raise Refusal(f"the input `{name}` cannot be split into words: {error}") from None


def find_base() -> tuple[str, str | None]:
    """The revision whose rules hold, and the branch that the clone must have for it."""
    name = os.environ["GITHUB_EVENT_NAME"]
    if name == "pull_request_target":
        raise Refusal(
            "pull_request_target would test the base, or run a stranger's code with your secrets; use pull_request"
        )
    if given := os.environ["GATE_BASE"]:
        return given, None
    event = read_event()
    if name == "pull_request":
        # The event's `base.sha` can be older than the commit that GitHub merged with, so the branch is used.
        branch = event["pull_request"]["base"]["ref"]
        return f"origin/{branch}", branch
    if name == "merge_group":
        return event["merge_group"]["base_sha"], None
    raise Refusal(f"a {name} event has no base; run on pull_request and merge_group, or set the input `base`")


def trust_the_clone() -> None:
    """In a container the clone is another user's, and the trust that actions/checkout gave it ended with that step."""
    here, workspace = Path.cwd(), Path(os.environ["GITHUB_WORKSPACE"]).resolve()
    folders = [folder for folder in (here, *here.parents) if folder.is_relative_to(workspace)]
    for folder in (*folders, workspace / "*"):  # the last is for submodules
        number = int(os.environ.get("GIT_CONFIG_COUNT") or 0)
        os.environ[f"GIT_CONFIG_KEY_{number}"] = "safe.directory"
        os.environ[f"GIT_CONFIG_VALUE_{number}"] = str(folder)
        os.environ["GIT_CONFIG_COUNT"] = str(number + 1)


def fetch_history(branch: str | None) -> None:
    """Fetches every branch and tag, because a `git` candidate may name any of them."""
    shallow = git("rev-parse", "--is-shallow-repository")
    if shallow.returncode != 0:
        raise Refusal(f"there is no clone here; run actions/checkout first. {shallow.stderr.strip()}")
    is_shallow = shallow.stdout.strip() == "true"
    if not is_shallow and (branch is None or git("show-ref", f"refs/remotes/origin/{branch}").returncode == 0):
        return
    options = ["--quiet", "--force", "--tags", "--no-recurse-submodules", *(["--unshallow"] if is_shallow else [])]
    # A pull request's merge commit is on no branch, so it is named too.
    fetched = git("fetch", *options, "origin", "+refs/heads/*:refs/remotes/origin/*", os.environ["GITHUB_SHA"])
    if fetched.returncode != 0:
        raise Refusal(f"the history cannot be fetched; check out with `fetch-depth: 0`. {fetched.stderr.strip()}")


def page_option(report: Path) -> list[str]:
    if choice("upload") == "false":
        return []
    if not (find_spec("jinja2") and find_spec("matplotlib")):
        print("::notice::The artifact has no page, because pytest-evalcontract lacks its `html` extra.", flush=True)
        return []
    return [f"--eval-html={report / 'report.html'}"]


def git(*arguments: str) -> subprocess.CompletedProcess[str]:
    return subprocess.run(["git", *arguments], capture_output=True, text=True, errors="replace", check=False)


def append(variable: str, text: str) -> None:
    with Path(os.environ[variable]).open("a", encoding="utf-8") as file:
        file.write(text + "\n")


if __name__ == "__main__":
    sys.exit(main())
