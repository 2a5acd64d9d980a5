"""CLIO Coder's four kinds of check, carried out by its rules, and limits on the numbers that they print."""

import math
import os
import shutil
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from pytest_evalcontract.contract.doubts import Assumption, Doubt, Remark
from pytest_evalcontract.contract.reading import resolve_path
from pytest_evalcontract.contract.task.schema import Constraint
from pytest_evalcontract.contract.validation.schema import CheckConstraint, Input, Verifier
from pytest_evalcontract.engine.evaluation import Finding
from pytest_evalcontract.host import commands
from pytest_evalcontract.host.checkouts import Tree
from pytest_evalcontract.host.errors import EvidenceError
from pytest_evalcontract.host.files import read_text, require_file, sha256
from pytest_evalcontract.host.progress import activity
from pytest_evalcontract.text.wording import join_names
from pytest_evalcontract.verdict.limits import Limit, rule_exactly
from pytest_evalcontract.verdict.numbers import as_fraction, format_block, format_number
from pytest_evalcontract.verdict.payload import (
    PayloadError,
    Printed,
    compare_payloads,
    declared_faults,
    finite_number,
    json_object,
    keys_without_values,
    parse_payload,
)

_PROBE_SECONDS = 10
_SHOWN_FAULTS = 10


def verify_digest(entry: Input, root: Path) -> str:
    actual = sha256(require_file(resolve_path(root, entry.path), entry.path))
    if actual != (entry.sha256 or "").lower():
        raise EvidenceError(f"{entry.path} has the SHA-256 {actual}, but the contract has {entry.sha256 or 'none'}")
    return actual


def sweep(check: Verifier, root: Path) -> list[str]:
    folder = resolve_path(root, check.runs or "")
    entries = folder.iterdir() if check.runs and folder.is_dir() else ()
    return sorted(path.name for path in entries if path.is_dir() or not path.exists())  # a broken link is a lost run


@dataclass
class Verified:
    """What a check that held has seen."""

    message: str = ""
    remarks: list[Remark] = field(default_factory=list)
    provenance: list[str] = field(default_factory=list)
    runs: list[commands.Completed] = field(default_factory=list)  # kept only if constraints will read them


@dataclass(frozen=True)
class Bench:
    """Where one candidate's checks run. References and inputs are read from `today`."""

    today: Path
    tree: Tree
    args: Sequence[str]
    env: Callable[[Tree], dict[str, str]]
    clean_tree: Callable[[str], Tree]  # a new `worktree` or an empty `copy`

    def _execute(
        self, check: Verifier, extra: Sequence[str] = (), show: Callable[[str], None] | None = None, judged: bool = True
    ) -> commands.Completed:
        cwd = self._inside(self.tree.root, check.cwd)
        env = self.env(self.tree) | ({check.seed.env: check.seed.value} if check.seed else {})
        cap = commands.PAYLOAD_BYTES if judged else commands.LOG_BYTES
        return commands.run([*check.command, *extra, *self.args], cwd, env, check.timeout_ms / 1000, cap, show)

    def _run(self, check: Verifier, extra: Sequence[str], seen: Verified) -> commands.Completed:
        """One run of the check itself. The trials of an objective have a progress bar of their own."""
        with activity(check.id, check.timeout_ms / 1000) as show:
            finished = self._execute(check, extra, show, judged=check.kind != "command" or bool(check.constraints))
        if check.constraints:
            seen.runs.append(finished)
        return finished

    def verify(self, check: Verifier, run: str | None) -> Verified:
        """What was checked; raises EvidenceError if it did not hold."""
        if check.runs and run is None:
            raise EvidenceError(f"`runs` names {check.runs}, which has no run folders")
        extra = [] if run is None else [str(resolve_path(self.today, str(check.runs)) / run)]
        if not all(Path(folder).is_dir() for folder in extra):
            raise EvidenceError(f"the run {check.runs}/{run} is a link to something that is missing")
        if self.tree.root == self.today:  # a checkout is given today's run, which it may lack, by its full path
            extra = [os.path.relpath(folder, resolve_path(self.today, check.cwd)) for folder in extra]
        kind = {
            "command": self._command,
            "numeric-compare": self._numeric,
            "perf-budget": self._perf,
            "reproduce": self._reproduce,
        }
        seen = Verified()
        for _ in range(check.repeat):
            seen.message = kind[check.kind](check, extra, seen)
        seen.provenance = [self._probe(check, argv) for argv in check.provenance]
        return seen

    def payload(self, check: Verifier) -> tuple[dict[str, Any], float]:
        """One trial of an objective: what it printed, and its wall time."""
        finished = self._execute(check)
        try:
            return json_object(finished.stdout, logs=True), finished.wall_ms
        except PayloadError as error:
            if check.kind == "perf-budget":
                return {}, finished.wall_ms
            raise EvidenceError(f"its output is no JSON payload: {error}{finished.tail}") from None

    def _command(self, check: Verifier, extra: list[str], seen: Verified) -> str:
        self._run(check, extra, seen)
        return "exited with 0"

    def _numeric(self, check: Verifier, extra: list[str], seen: Verified) -> str:
        reference = self._reference(check)
        paths = {entry.path: resolve_path(self.tree.root, entry.path) for entry in check.inputs}
        before = {name: sha256(require_file(path, name)) for name, path in paths.items()}
        actual = self._printed(check, extra, seen)
        if changed := [name for name, path in paths.items() if not path.exists() or sha256(path) != before[name]]:
            raise EvidenceError(f"the input {changed[0]} changed while the command ran")
        return self._compared(check, actual, reference, str(check.reference), seen)

    def _reproduce(self, check: Verifier, extra: list[str], seen: Verified) -> str:
        for entry in check.inputs:
            verify_digest(entry, self.today)
        reference = self._reference(check) if check.compare else self._clean_run(check, seen)
        actual = self._clean_run(check, seen)
        against = check.reference_file or "a second clean run"
        where = (
            "in a clean checkout, without uncommitted changes" if check.environment == "worktree" else "from its inputs"
        )
        return f"{self._compared(check, actual, reference, against, seen)}, {where}"

    def _clean_run(self, check: Verifier, seen: Verified) -> dict[str, Printed]:
        tree = self.clean_tree(check.environment)
        try:
            for entry in check.inputs:
                copy_into(self.today, tree.root, resolve_path(self.today, entry.path))
            resolve_path(tree.root, check.cwd).mkdir(parents=True, exist_ok=True)
            payload = replace(self, tree=tree)._printed(check, [], seen)
        finally:
            shutil.rmtree(getattr(tree, "top", tree.root), ignore_errors=True)
        _refuse("the result is not as declared", declared_faults(payload, check.units, check.shapes))
        return payload

    def _perf(self, check: Verifier, extra: list[str], seen: Verified) -> str:
        if check.budget:
            budget, relative = check.budget.wall_ms, check.budget.tolerance.relative if check.budget.tolerance else 0.0
        else:
            name = str(check.baseline)
            budget = self._file(name, lambda text: json_object(text, logs=False)).get("wallTimeMs")
            relative = (check.tolerance.relative or 0.0) if check.tolerance else 0.0
            if type(budget) not in (int, float) or not 0 < budget < math.inf:
                raise EvidenceError(f"{name} needs a `wallTimeMs` above 0")
        allowed, taken = budget * (1 + relative), self._run(check, (), seen).wall_ms
        rows = (
            ("value", f"{format_number(taken, allowed)} ms"),
            ("allowed", f"{format_number(allowed, taken)} ms and below"),
        )
        if taken > allowed:
            raise EvidenceError(format_block("the run is over its time budget", *rows))
        return format_block("the run is within its time budget", *rows)

    def _printed(self, check: Verifier, extra: list[str], seen: Verified) -> dict[str, Printed]:
        finished = self._run(check, extra, seen)
        try:
            return parse_payload(finished.stdout, logs=True, nested=check.kind == "reproduce")
        except PayloadError as error:
            raise EvidenceError(f"its output is no JSON payload: {error}{finished.tail}") from None

    def _reference(self, check: Verifier) -> dict[str, Printed]:
        nested = check.kind == "reproduce"
        return dict(self._file(str(check.reference_file), lambda text: parse_payload(text, logs=False, nested=nested)))

    def _file(self, name: str, parse: Callable[[str], Mapping[str, Any]]) -> Any:
        path = require_file(self._inside(self.today, name), name)
        if path.is_dir():
            raise EvidenceError(f"{name} is a folder, not a JSON file")
        if path.stat().st_size > commands.PAYLOAD_BYTES:
            raise EvidenceError(f"{name} is over the limit of {commands.PAYLOAD_BYTES:,} bytes")
        try:
            return parse(read_text(path, name))
        except PayloadError as error:
            raise EvidenceError(f"{name}: {error}") from None

    def _compared(
        self, check: Verifier, actual: dict[str, Printed], reference: dict[str, Printed], against: str, seen: Verified
    ) -> str:
        assert check.tolerance is not None
        _refuse(f"the result differs from {against}", compare_payloads(actual, reference, check.tolerance))
        if blank := keys_without_values(reference):
            message = (
                f"no value of {join_names(f'`{key}`' for key in blank)} was compared: every number is "
                f"not finite, in {against} too; check that it came from a good run"
            )
            seen.remarks.append(Doubt(Assumption.VALUES_MAY_BE_MISSING, message, check.id))
        return f"{len(actual):,} keys agree with {against} ({check.tolerance})"

    def _probe(self, check: Verifier, argv: list[str]) -> str:
        cwd = resolve_path(self.tree.root, check.cwd)
        try:
            return commands.run(argv, cwd, self.env(self.tree), _PROBE_SECONDS).stdout[:2000]
        except EvidenceError as error:
            return str(error)

    @staticmethod
    def _inside(root: Path, name: str) -> Path:
        path = resolve_path(root, name)
        if not path.resolve().is_relative_to(root.resolve()):
            raise EvidenceError(f"{name} leads out of the project through a link")
        return path


def copy_into(today: Path, root: Path, path: Path) -> None:
    """Puts today's file or folder in its place under another root."""
    target = root / path.relative_to(today)
    target.parent.mkdir(parents=True, exist_ok=True)
    if target.is_symlink():
        target.unlink()  # it could lead into the working tree
    if path.is_dir():
        shutil.copytree(path, target, dirs_exist_ok=True)
    else:
        shutil.copy2(path, target)


def _refuse(headline: str, faults: list[str]) -> None:
    if faults:
        more = [f"and {len(faults) - _SHOWN_FAULTS:,} more"] if len(faults) > _SHOWN_FAULTS else []
        raise EvidenceError("\n".join([headline, *faults[:_SHOWN_FAULTS], *more]))


def judge_constraint(constraint: CheckConstraint, check: str, runs: Sequence[commands.Completed]) -> Finding:
    """It must hold in every run of the check, so the worst value is judged."""
    values = []
    for run in runs:
        try:
            number = finite_number(json_object(run.stdout, logs=True), constraint.component)
        except PayloadError as error:
            return Finding("failed", f"{constraint} has no value from `{check}`: {error}{run.tail}")
        values.append(as_fraction(number))
    exactly = {"threshold": constraint.threshold}  # validating it again would round a long integer
    rule = Constraint.model_validate(constraint.written()).model_copy(update=exactly)
    worst = min(values) if rule.is_floor else max(values)
    note = f" (printed by `{check}`{f', the worst of {len(values)} runs' if len(values) > 1 else ''})"
    return Finding.of(rule_exactly(Limit(rule), worst, note, None))
