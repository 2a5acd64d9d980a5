"""A user's project, and a run of it."""

import json
import subprocess
import textwrap

import pytest

from support import engine


class Run:
    """One `pytest --eval-contract`, as its user sees it."""

    def __init__(self, result, folder):
        self.result, self.folder = result, folder
        self.code = result.ret
        self.text = "\n".join(result.outlines + result.errlines)
        path = folder / "report.json"
        self.report = json.loads(path.read_text()) if path.is_file() else None

    @property
    def contract(self):
        (contract,) = self.report["contracts"]
        return contract

    @property
    def statuses(self):
        return {candidate["name"]: candidate["status"] for candidate in self.contract["candidates"]}

    @property
    def ranks(self):
        return {candidate["name"]: candidate["rank"] for candidate in self.contract["candidates"]}

    def candidate(self, name):
        return next(candidate for candidate in self.contract["candidates"] if candidate["name"] == name)

    def value(self, name, component):
        return self.candidate(name)["values"][component]["value"]

    def check(self, name, check):
        return next(found for found in self.candidate(name)["checks"] if found["id"] == check)


class Project:
    """A user's project in a temporary folder."""

    def __init__(self, pytester, *, prefers_engine=False):
        """`prefers_engine`: `run` starts pytest only if the project or the arguments have something for it."""
        self.pytester, self.path, self.prefers_engine = pytester, pytester.path, prefers_engine

    def write(self, name, content):
        path = self.path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else textwrap.dedent(content).lstrip("\n").encode())
        return path

    def csv(self, name, **columns):
        rows = [columns, *zip(*columns.values(), strict=True)]
        return self.write(name, "".join(",".join(map(str, row)) + "\n" for row in rows))

    def run(self, *args, process=False, report="evalcontract-report"):
        """`process`: in a new interpreter, for xdist and for anything that a test must not share with the next."""
        if self.prefers_engine and not process and engine.suffices(self.path, args):
            return self.evaluate(*args, report=report)
        run = self.pytester.runpytest_subprocess if process else self.pytester.runpytest_inprocess
        where = [] if report == "evalcontract-report" else [f"--eval-report={report}"]
        return Run(run("--eval-contract", *where, *args), self.path / report)

    def evaluate(self, *args, report="evalcontract-report"):
        """As `run`, without pytest: it takes paths and `--eval-` options, and reads no conftest.py or ini file."""
        code, log = engine.evaluate(self.path, [f"--eval-report={report}", *args])
        return Run(pytest.RunResult(code, log.splitlines(), [], 0), self.path / report)

    def git(self, *args):
        identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid", "-c", "commit.gpgsign=false"]
        return subprocess.run(
            ["git", *identity, *args], cwd=self.path, check=True, capture_output=True, text=True
        ).stdout

    def commit(self):
        """Commits everything, in a new repository on `main` if there is none yet."""
        if not (self.path / ".git").exists():
            self.git("init", "-q", "-b", "main")
            self.write(".git/info/exclude", "/stdout\n/stderr\n/runpytest-*\n__pycache__/\n")
        self.git("add", "-A")
        self.git("commit", "-q", "--allow-empty", "-m", "change")
