"""CLIO Coder's four kinds of check, carried out by its rules, and limits on the numbers that they print."""

import math
import os
import shutil
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from pytest_evalcontract.contract.common import ValidationCandidate
from pytest_evalcontract.contract.doubts import Assumption, Doubt
from pytest_evalcontract.contract.model import ValidationContract
from pytest_evalcontract.contract.reading import resolve_path
from pytest_evalcontract.contract.task.schema import Constraint
from pytest_evalcontract.contract.validation.schema import CheckConstraint, Input, Verifier
from pytest_evalcontract.engine.evaluation import Finding
from pytest_evalcontract.host import commands
from pytest_evalcontract.host.checkouts import Checkout, Tree
from pytest_evalcontract.host.errors import EvidenceError
from pytest_evalcontract.host.files import read_text, require_file, sha256
from pytest_evalcontract.host.once import cached_outcome
from pytest_evalcontract.host.progress import activity
from pytest_evalcontract.host.run import Run
from pytest_evalcontract.text.wording import join_names
from pytest_evalcontract.verdict.limits import Limit, rule_exactly
from pytest_evalcontract.verdict.numbers import as_fraction, format_block, format_number
from pytest_evalcontract.verdict.payload import (
    Payload,
    PayloadError,
    compare_payloads,
    declared_faults,
    finite_number,
    json_object,
    keys_without_values,
    parse_payload,
)
from pytest_evalcontract.verdict.records import Details

from .scope import todays_files

_PROBE_SECONDS = 10
_SHOWN_FAULTS = 10
_CLEAN_PLACES = {"worktree": "in a clean checkout, without uncommitted changes", "copy": "from its inputs"}


def verify_digest(entry: Input, root: Path) -> str:
    actual = sha256(require_file(resolve_path(root, entry.path), entry.path))
    if actual != (entry.sha256 or "").lower():
        raise EvidenceError(f"{entry.path} has the SHA-256 {actual}, but the contract has {entry.sha256 or 'none'}")
    return actual


def sweep(check: Verifier, root: Path) -> Sequence[str | None]:
    """The folders of its `runs`, or else one run without a folder."""
    folder = resolve_path(root, check.runs or "")
    entries = folder.iterdir() if check.runs and folder.is_dir() else ()
    names = [path.name for path in entries if path.is_dir() or not path.exists()]  # a broken link is a lost run
    return sorted(names) or [None]


class Bench:
    """Where one candidate's checks run. References and inputs are read from `today`."""

    def __init__(self, contract: ValidationContract, entry: ValidationCandidate, run: Run) -> None:
        self._contract, self._entry, self._run, self.today = contract, entry, run, contract.root
        self._todays_files = todays_files(contract) if entry.git else []
        self.tree = self._tree_at(entry.git)

    def clean_tree(self, check: Verifier) -> Tree:
        return Tree(self._run.temporary()) if check.environment == "copy" else self._tree_at(self._entry.git or "HEAD")

    def _tree_at(self, revision: str | None) -> Tree:
        tree = self._run.tree(self._entry.model_copy(update={"git": revision}), self._contract)
        if isinstance(tree, Checkout):
            for path in self._todays_files:
                _copy_into(tree.origin, tree.top, path)
        return tree

    def execute(
        self, check: Verifier, tree: Tree, extra: Sequence[str], cap: int, show: Callable[[str], None] | None = None
    ) -> commands.Completed:
        cwd, env = _inside(tree.root, check.cwd), tree.env(self._contract.pass_env, self._entry.env)
        env |= {check.seed.env: check.seed.value} if check.seed else {}
        return commands.run([*check.command, *extra, *self._entry.args], cwd, env, check.timeout_ms / 1000, cap, show)

    def payload(self, check: Verifier) -> tuple[dict[str, Any], float]:
        """One trial of an objective: what it printed, and its wall time."""
        finished = self.execute(check, self.tree, (), commands.PAYLOAD_BYTES)
        try:
            return json_object(finished.stdout, logs=True), finished.wall_ms
        except PayloadError as error:
            if check.kind == "perf-budget":
                return {}, finished.wall_ms
            raise EvidenceError(f"its output is no JSON payload: {error}{finished.tail}") from None

    def probe(self, check: Verifier, argv: list[str]) -> str:
        cwd, env = resolve_path(self.tree.root, check.cwd), self.tree.env(self._contract.pass_env, self._entry.env)
        try:
            return commands.run(argv, cwd, env, _PROBE_SECONDS).stdout[:2000]
        except EvidenceError as error:
            return str(error)


class Verification:
    """One check on one bench, for one folder of its `runs` if it has any."""

    def __init__(self, bench: Bench, check: Verifier, folder: str | None) -> None:
        self._bench, self._check, self._folder = bench, check, folder
        self._runs: list[commands.Completed] = []  # kept only if constraints will read them
        self._doubts: list[Doubt] = []

    @cached_outcome
    def finding(self) -> Finding:
        """Raises EvidenceError if it does not hold."""
        check = self._check
        kinds = {"numeric-compare": self._numeric, "perf-budget": self._perf, "reproduce": self._reproduce}
        for _ in range(check.repeat):
            message = kinds.get(check.kind, self._command)()
        provenance = [self._bench.probe(check, argv) for argv in check.provenance]
        details = Details.of(provenance=provenance) if provenance else Details()
        return Finding("passed", f"{check.id}: {message}", details=details, remarks=tuple(self._doubts))

    def _arguments(self) -> list[str]:
        runs, today = self._check.runs, self._bench.today
        if not runs:
            return []
        if self._folder is None:
            raise EvidenceError(f"`runs` names {runs}, which has no run folders")
        if not (folder := resolve_path(today, runs) / self._folder).is_dir():
            raise EvidenceError(f"the run {runs}/{self._folder} is a link to something that is missing")
        if self._bench.tree.root != today:  # a checkout is given today's run, which it may lack, by its full path
            return [str(folder)]
        return [os.path.relpath(folder, resolve_path(today, self._check.cwd))]

    def _run(self, tree: Tree) -> commands.Completed:
        check = self._check
        cap = commands.PAYLOAD_BYTES if check.kind != "command" or check.constraints else commands.LOG_BYTES
        with activity(check.id, check.timeout_ms / 1000) as show:
            finished = self._bench.execute(check, tree, self._arguments(), cap, show)
        if check.constraints:
            self._runs.append(finished)
        return finished

    def _command(self) -> str:
        self._run(self._bench.tree)
        return "exited with 0"

    def _numeric(self) -> str:
        reference, tree = self._reference(), self._bench.tree
        paths = {entry.path: resolve_path(tree.root, entry.path) for entry in self._check.inputs}
        before = {name: sha256(require_file(path, name)) for name, path in paths.items()}
        actual = self._printed(tree)
        if changed := [name for name, path in paths.items() if not path.exists() or sha256(path) != before[name]]:
            raise EvidenceError(f"the input {changed[0]} changed while the command ran")
        return self._compared(actual, reference)

    def _reproduce(self) -> str:
        for entry in self._check.inputs:
            verify_digest(entry, self._bench.today)
        reference = self._reference() if self._check.compare else self._clean_run()
        return f"{self._compared(self._clean_run(), reference)}, {_CLEAN_PLACES[self._check.environment]}"

    def _clean_run(self) -> Payload:
        check, today, tree = self._check, self._bench.today, self._bench.clean_tree(self._check)
        try:
            for entry in check.inputs:
                _copy_into(today, tree.root, resolve_path(today, entry.path))
            resolve_path(tree.root, check.cwd).mkdir(parents=True, exist_ok=True)
            payload = self._printed(tree)
        finally:
            shutil.rmtree(getattr(tree, "top", tree.root), ignore_errors=True)
        _refuse("the result is not as declared", declared_faults(payload, check.units, check.shapes))
        return payload

    def _perf(self) -> str:
        check, room = self._check, (self._check.budget or self._check).tolerance
        if check.budget:
            budget = check.budget.wall_ms
        else:
            budget = self._file(str(check.baseline), partial(json_object, logs=False)).get("wallTimeMs", 0)
            if type(budget) not in (int, float) or not 0 < budget < math.inf:
                raise EvidenceError(f"{check.baseline} needs a `wallTimeMs` above 0")
        allowed = budget * (1 + room.relative) if room and room.relative else budget
        taken = self._run(self._bench.tree).wall_ms
        value, limit = format_number(taken, allowed), format_number(allowed, taken)
        rows = ("value", f"{value} ms"), ("allowed", f"{limit} ms and below")
        if taken > allowed:
            raise EvidenceError(format_block("the run is over its time budget", *rows))
        return format_block("the run is within its time budget", *rows)

    def _printed(self, tree: Tree) -> Payload:
        finished = self._run(tree)
        try:
            return parse_payload(finished.stdout, logs=True, nested=self._check.kind == "reproduce")
        except PayloadError as error:
            raise EvidenceError(f"its output is no JSON payload: {error}{finished.tail}") from None

    def _reference(self) -> Payload:
        parse = partial(parse_payload, logs=False, nested=self._check.kind == "reproduce")
        return self._file(str(self._check.reference_file), parse)

    def _file(self, name: str, parse: Callable[[str], Mapping[str, Any]]) -> Mapping[str, Any]:
        path = require_file(_inside(self._bench.today, name), name)
        if path.is_dir():
            raise EvidenceError(f"{name} is a folder, not a JSON file")
        if path.stat().st_size > commands.PAYLOAD_BYTES:
            raise EvidenceError(f"{name} is over the limit of {commands.PAYLOAD_BYTES:,} bytes")
        try:
            return parse(read_text(path, name))
        except PayloadError as error:
            raise EvidenceError(f"{name}: {error}") from None

    def _compared(self, actual: Payload, reference: Payload) -> str:
        check, against = self._check, self._check.reference_file or "a second clean run"
        assert check.tolerance is not None
        _refuse(f"the result differs from {against}", compare_payloads(actual, reference, check.tolerance))
        if blank := join_names(f"`{key}`" for key in keys_without_values(reference)):
            cause = f"no value of {blank} was compared: every number is not finite, in {against} too"
            message = f"{cause}; check that it came from a good run"
            self._doubts.append(Doubt(Assumption.VALUES_MAY_BE_MISSING, message, check.id))
        return f"{len(actual):,} keys agree with {against} ({check.tolerance})"

    def judge(self, constraint: CheckConstraint) -> Finding:
        """It must hold in every run of the check, so the worst value is judged."""
        label, values = "/".join(filter(None, (self._check.id, self._folder))), []
        for run in self._runs:
            try:
                values.append(as_fraction(finite_number(json_object(run.stdout, logs=True), constraint.component)))
            except PayloadError as error:
                return Finding("failed", f"{constraint} has no value from `{label}`: {error}{run.tail}")
        exactly = {"threshold": constraint.threshold}  # validating it again would round a long integer
        rule = Constraint.model_validate(constraint.written()).model_copy(update=exactly)
        worst = min(values) if rule.is_floor else max(values)
        note = f" (printed by `{label}`{f', the worst of {len(values)} runs' if len(values) > 1 else ''})"
        return Finding.of(rule_exactly(Limit(rule), worst, note, None))


def _inside(root: Path, name: str) -> Path:
    path = resolve_path(root, name)
    if not path.resolve().is_relative_to(root.resolve()):
        raise EvidenceError(f"{name} leads out of the project through a link")
    return path


def _copy_into(today: Path, root: Path, path: Path) -> None:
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
