"""What a user can rely on in a run, taken from public interfaces only.

Messages, timings, temporary paths and versions are left out, since they are free to change.
"""

import json
import re
from collections import defaultdict

import yaml

from pytest_evalcontract.cli import main

COMPARISON = ("value", "baseline", "limit", "allowed", "margin", "low", "high", "method", "support")
# These plugins play no part, and cost more than a small contract does.
QUICK = ("-p", "no:unraisableexception", "-p", "no:hypothesispytest", "-p", "no:cacheprovider")


class Observer:
    """Runs a scenario's project, and collects what it gives in `seen`, one fact an entry."""

    def __init__(self, project, monkeypatch, capsys, released):
        self.project, self.monkeypatch, self.capsys = project, monkeypatch, capsys
        self.write, self.csv = project.write, project.csv
        self.released = released  # empty while the scenario is being recorded
        self.seen = {}

    def note(self, name, value):
        assert name not in self.seen, f"the scenario observes {name!r} twice"
        self.seen[name] = value

    def yaml(self, name, content):
        self.write(name, yaml.safe_dump(content, sort_keys=False))

    def json(self, name, content):
        self.write(name, json.dumps(content))

    def run(self, *args, step="run", report="evalcontract-report"):
        run = self.project.run(*QUICK, *args, report=report)
        assert run.report is not None, run.text
        self.note(f"{step} exit", int(run.code))
        checks_by_owner = defaultdict(list)
        for node in dict.fromkeys(found.nodeid for found in run.result.reprec.getreports("pytest_runtest_logreport")):
            owner, _, check = node.rpartition("::")
            checks_by_owner[owner].append(check)
        for owner, checks in checks_by_owner.items():
            self.note(f"{step} items {owner}", checks)
        self.note(f"{step} items", list(checks_by_owner))
        self.report(step, run.report)
        return run

    def report(self, step, report):
        (contract,) = report["contracts"]
        summary = {key: contract[key] for key in ("path", "status", "winner", "identity")}
        self.note(f"{step} contract", summary | {"digest": contract["rules"]["digest"], "report": report["status"]})
        self.note(f"{step} candidates", [candidate["name"] for candidate in contract["candidates"]])
        for candidate in contract["candidates"]:
            self._candidate(f"{step} {candidate['name']}", candidate)

    def _candidate(self, prefix, candidate):
        self.note(prefix, {key: candidate[key] for key in ("status", "rank", "score", "verdict")})
        for component, value in candidate["values"].items():
            self.note(f"{prefix} value {component}", [value["value"], value["support"], value["source"]])
        for term in candidate["terms"]:
            figures = [term[key] for key in ("raw", "utility", "contribution", "clipped")]
            self.note(f"{prefix} term {term['component']}", figures)
        for check in candidate["checks"]:
            fact = {"outcome": check["outcome"]}
            if check["comparison"]:
                fact["comparison"] = [check["comparison"][key] for key in COMPARISON]
            if check["details"]:
                fact["details"] = {key: {} for key in check["details"]}  # an empty mapping asks only for the key
            self.note(f"{prefix} check {check['id']}", fact)

    def count_warnings(self, run):
        """Only some scenarios call this, because elsewhere a new warning is no break."""
        checks = [check for candidate in run.contract["candidates"] for check in candidate["checks"]]
        of_checks = sum(len(check["details"].get("warnings", ())) for check in checks)
        in_terminal = len(re.findall(r"(?im)^\W*warnings?\b", run.text))
        self.note("warnings", [len(run.contract["rules"]["warnings"]), of_checks, in_terminal])

    def cli(self, *args):
        self.capsys.readouterr()
        code = main(list(args))
        return code, self.capsys.readouterr().out

    def check_json(self, path="task.yaml"):
        """`evalcontract check --json`, whose sentences are wording and so are only counted."""
        code, printed = self.cli("check", "--json", path)
        output = json.loads(printed)
        fact = {key: {} for key in output} | {"exit": code}
        exact = ("valid", "kind", "identity", "candidates", "baseline", "terms")
        fact |= {key: output[key] for key in exact if key in output}
        if "faults" in output:
            fact["faults"] = [{"file": fault["file"], "line": fault["line"]} for fault in output["faults"]]
        self.note(f"check {path}", fact)
        return output

    def protect(self):
        """Runs under `--eval-protect`. The digest is made from the listed changes, so their wording is kept."""
        run = self.project.run(*QUICK, "--eval-protect=main")
        assert run.report is not None, run.text
        problems = "\n".join(problem for entry in run.report["contracts"] for problem in entry["rules"]["problems"])
        digests = re.findall(r"--eval-accept-rules=(\w+)", problems)
        changes = [line.strip() for line in problems.splitlines()[1:] if "--eval-accept-rules" not in line]
        self.note("protect", {"exit": int(run.code), "status": run.report["status"], "digests": digests})
        self.note("changes", changes)
        return digests
