"""The checks of a validation contract: inputs and scope, then verifiers and artifacts, then the experiment."""

import shlex
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path

from pytest_evalcontract.artifacts.formats import parts_of
from pytest_evalcontract.artifacts.inspection import ArtifactFaults, inspect_artifact
from pytest_evalcontract.contract.doubts import Assumption, Doubt
from pytest_evalcontract.contract.model import ValidationContract
from pytest_evalcontract.contract.reading import resolve_path
from pytest_evalcontract.contract.validation.schema import Artifact, CheckConstraint, Verifier
from pytest_evalcontract.engine.evaluation import Evaluation, Finding, Step
from pytest_evalcontract.host import machine
from pytest_evalcontract.host.checkouts import Checkout
from pytest_evalcontract.host.errors import EvidenceError, NotMeasured
from pytest_evalcontract.host.files import stamp
from pytest_evalcontract.host.git import Repository
from pytest_evalcontract.host.once import cached_outcome
from pytest_evalcontract.text.wording import join_names
from pytest_evalcontract.verdict.records import Component, Details, Term

from . import scope
from .trials import Experiment
from .verifiers import Bench, Verification, sweep, verify_digest

_ADD_OBJECTIVE = "nothing says what to measure; add `objective: {check: ID, metric: KEY, direction: lower}`"


class ValidationEvaluation(Evaluation):
    kind = "validation"
    contract: ValidationContract
    _input_stamps: tuple[object, ...] = ()  # as they were when their checksums were verified

    def ranking(self) -> tuple[tuple[Component, ...], str | None, tuple[Term, ...]]:
        objective = self.contract.spec.objective
        if objective is None:
            return (), None, ()
        return (Component(id=objective.metric, direction=objective.direction, timed=True),), objective.metric, ()

    def steps(self, candidate: str) -> Iterator[Step]:
        spec, entry = self.contract.spec, self.contract.candidates[candidate]
        checks = list(self._checks(candidate))
        first = partial(Step, stage="health", broken="failed", first=True)
        if spec.inputs:
            yield first("inputs", at=spec.place("inputs"), action=self._inputs)
        if checks and scope.is_guarded(self.contract, candidate):
            yield first("scope", at=entry.at, action=partial(self._scope, candidate))
        if checks and entry.git:
            yield first("checkout", at=entry.place("git"), action=partial(self._checkout, candidate))
        if spec.environment and spec.environment.written().keys() - {"notes"}:
            yield Step("environment", "check", spec.place("environment"), self._environment)
        yield from (replace(step, action=partial(self._as_registered, step.action)) for step in checks)

    def _checks(self, name: str) -> Iterator[Step]:
        spec, decisive = self.contract.spec, partial(Step, broken="failed")
        for index, check in enumerate(spec.checks):
            for run in sweep(check, self.contract.root):
                label = "/".join(filter(None, (check.id, run)))
                yield decisive(f"check:{label}", "check", check.at, partial(self._verifier, name, index, run))
                for rule in check.constraints:
                    judge = partial(self._constraint, name, index, run, label, rule)
                    yield decisive(f"check:{label}:{rule.item}", "constraint", rule.at, judge)
            if check.proof is not None:
                yield Step(f"proof:{check.id}", "check", check.place("proof"), _unjudged_proof)
        for index, artifact in enumerate(spec.artifacts):
            yield decisive(f"artifact:{artifact.path}", "check", artifact.at, partial(self._artifact, name, index))
        objective, experiment = spec.objective, self._experiment
        if objective is None or experiment is None:
            for key in ("thresholds", "metrics"):
                if getattr(spec, key):
                    yield Step(key, "constraint", spec.place(key), lambda: Finding("error", _ADD_OBJECTIVE))
            return
        step = partial(Step, f"objective:{objective.metric}", component=objective.metric)
        if name == self.contract.baseline:
            yield step("measurement", objective.at, self._if_pinned(experiment.steadiness))
            return
        action = self._if_pinned(partial(experiment.objective, name))
        yield step("constraint", (spec.thresholds or objective).at, action, foreseen=tuple(self._sameness(name)))
        for key, limit in spec.metrics.items():
            if key != objective.metric:
                action = self._if_pinned(partial(experiment.agreement, name, key))
                yield Step(f"metric:{key}", "constraint", limit.at, action)

    def _sameness(self, name: str) -> Iterator[Doubt]:
        candidates, baseline = self.contract.candidates, self.contract.baseline
        if baseline and candidates[name].has_entry_of(candidates[baseline]):
            message = f"it has the same entry as `{baseline}`, so it is compared with itself; give that one `git`"
            yield Doubt(Assumption.ARMS_DIFFER, message)

    def needs(self) -> list[str]:
        contract, spec = self.contract, self.contract.spec
        needs = [] if self.plan.checks else ["an executable check: `checks`, `artifacts` or `inputs`"]
        if spec.objective is None and (spec.thresholds or spec.metrics):
            needs.append("`objective`, which says what the thresholds are of")
        if spec.objective and contract.baseline is None:
            needs.append("`baseline`, unless the thresholds are values of the objective")
        needs += [f"a `reference` for {a.path}" for a in spec.artifacts if a.numerical_tolerances and not a.reference]
        needs += [f"the SHA-256 of {entry.path}" for entry in spec.inputs if len(entry.sha256 or "") != 64]
        compared = [name for check in spec.checks for name in (check.reference_file, check.baseline)]
        files = [*(entry.path for entry in spec.inputs), *compared]
        return needs + [f"the file {name}" for name in files if name and not resolve_path(contract.root, name).exists()]

    def blockers(self) -> Iterator[str]:
        spec = self.contract.spec
        yield from (f"the checksum of {entry.path}" for entry in spec.inputs)
        for check in spec.checks:
            yield f"check {check.id} ({check.kind}): {check.description}"
            for rule in check.constraints:
                yield f"check {check.id}: {rule}" + (f", with tolerance {rule.tolerance}" if rule.tolerance else "")
        for artifact in spec.artifacts:
            yield from _artifact_blockers(artifact)
        if spec.scope:
            yield f"a change outside {join_names(spec.scope)}"
        if spec.environment and (pins := spec.environment.written().keys() - {"notes", "tools"}):
            yield f"the pinned {join_names(sorted(pins))}"
        for name, tool in spec.environment.tools.items() if spec.environment else ():
            yield f"the pinned {name}: `{shlex.join(tool.command)}` must print `{tool.contains}`"
        if spec.thresholds:
            yield f"a result short of {spec.thresholds.minimum}"
        elif spec.objective:
            yield "an improvement under 5% in the median, or an interval that includes zero"
        for key, limit in spec.metrics.items():
            yield f"{key} beyond its {limit.semantics} tolerance of {limit.tolerance}"

    @cached_property
    def _experiment(self) -> Experiment | None:
        has_objective = self.contract.spec.objective is not None
        return Experiment(self.contract, self.run, self._bench, self.usable_baseline) if has_objective else None

    @cached_property
    def broken_versions(self) -> list[str]:
        """The broken pins that can be told without running a command."""
        pins = self.contract.spec.environment
        return machine.broken_pins(pins) if pins else []

    @cached_property
    def broken_pins(self) -> list[str]:
        contract, pins = self.contract, self.contract.spec.environment
        return self.broken_versions + machine.broken_tools(pins.tools if pins else {}, contract.root, contract.pass_env)

    def _environment(self) -> Finding:
        if self.broken_pins:
            return Finding("inconclusive", f"the environment is not as pinned: {'; '.join(self.broken_pins)}")
        return Finding("passed", "the environment is as pinned")

    def _if_pinned(self, action: Callable[[], Finding]) -> Callable[[], Finding]:
        return lambda: self._environment() if self.broken_pins else action()

    def _as_registered(self, action: Callable[[], Finding]) -> Finding:
        """Outside the registered conditions, a failure refutes nothing and a pass confirms nothing."""
        try:
            finding = action()
        except EvidenceError as error:
            if broken := self._broken_conditions():
                return Finding("inconclusive", f"{broken}\n{error}")
            raise
        if not (broken := self._broken_conditions()):
            return finding
        if finding.outcome == "failed":
            return Finding("inconclusive", f"{broken}\n{finding.message}", details=finding.details)
        return Finding("inconclusive", broken)

    def _broken_conditions(self) -> str | None:
        if rewritten := join_names(map(self.run.shown, self._references().changed())):
            return f"the reference {rewritten} changed during the run; restore it, and keep the checks from writing it"
        if self._stamped_inputs() != self._input_stamps:
            if (checksums := self._checksums()).outcome != "passed":
                return f"an input changed during the run: {checksums.message}"
            self._input_stamps = self._stamped_inputs()
        return self._environment().message if self.broken_pins else None

    @cached_outcome
    def _references(self) -> scope.References:
        return scope.References(self.contract)

    @cached_outcome
    def _edits(self) -> list[Path]:
        """As they were before the first command, if a check will run on HEAD. That check reports a lack of git."""
        with suppress(EvidenceError):
            if any(map(_runs_in_a_checkout, self.contract.spec.checks)):
                return scope.uncommitted(self.contract, self.run.report)
        return []

    @cached_outcome
    def _inputs(self) -> Finding:
        self._input_stamps = self._stamped_inputs()
        return self._checksums()

    def _stamped_inputs(self) -> tuple[object, ...]:
        return tuple(stamp(resolve_path(self.contract.root, entry.path)) for entry in self.contract.spec.inputs)

    def _checksums(self) -> Finding:
        root, faults = self.contract.root, []
        for entry in self.contract.spec.inputs:
            try:
                self.run.digests.known(self.run.shown(resolve_path(root, entry.path)), verify_digest(entry, root))
            except EvidenceError as error:
                faults.append(str(error))
        if faults:
            return Finding("failed", "\n".join(faults))
        return Finding("passed", "the inputs have their registered checksums")

    @cached_outcome
    def _scope(self, name: str) -> Finding:
        return scope.check_changes(self.contract, name, self.run)

    def _checkout(self, name: str) -> Finding:
        tree = self._bench(name).tree
        commit = tree.commit if isinstance(tree, Checkout) else ""
        return Finding("passed", f"commit {commit[:12]}", details=Details(commit=commit))

    @cached_outcome
    def _bench(self, name: str) -> Bench:
        contract = self.contract
        for other in contract.candidates:  # before any command has left files in the working tree
            with suppress(EvidenceError):
                if scope.is_guarded(contract, other):
                    self._scope(other)
        self._references()
        self._edits()
        for path in scope.named_files(contract):
            if (path.is_file() or path in self._references().existing) and not path.is_relative_to(self.run.report):
                self.run.digests.add(self.run.shown(path), path).result()
        return Bench(contract, contract.candidates[name], self.run)

    @cached_outcome
    def _verification(self, name: str, index: int, run: str | None) -> Verification:
        return Verification(self._bench(name), self.contract.spec.checks[index], run)

    @cached_outcome
    def _verified(self, name: str, index: int, run: str | None) -> Finding:
        check, finding = self.contract.spec.checks[index], self._verification(name, index, run).finding()
        doubts = [*self._references().doubts_about(check.reference_file, check.baseline)]
        given = {resolve_path(self.contract.root, entry.path) for entry in check.inputs}
        edits = [path for path in self._edits() if given.isdisjoint((path, *path.parents))]
        if edits and _runs_in_a_checkout(check) and not self.contract.candidates[name].git:
            names = scope.names_of(edits, self.contract)
            message = f"it ran on HEAD, without the uncommitted changes to {names}; commit them"
            doubts.append(Doubt(Assumption.EDITS_DO_NOT_MATTER, message, check.id))
        return finding.with_remarks(*doubts)

    @cached_outcome
    def _inspected(self, name: str, index: int) -> Finding:
        artifact: Artifact = self.contract.spec.artifacts[index]
        reference = resolve_path(self.contract.root, artifact.reference) if artifact.reference else None
        try:
            inspection = inspect_artifact(artifact, resolve_path(self._bench(name).tree.root, artifact.path), reference)
        except ArtifactFaults as faults:
            details = Details(differences=faults.images) if faults.images else Details()
            return Finding("failed", f"artifact:{artifact.path}: {faults}", details=details)
        remarks = (*inspection.remarks, *self._references().doubts_about(artifact.reference))
        return Finding("passed", inspection.summary, remarks=remarks)

    @cached_outcome
    def _produce(self, name: str) -> list[list[Path]]:
        """What no check wrote of each artifact. The next candidate's would overwrite it: so all happens at once."""
        spec = self.contract.spec
        paths = [resolve_path(self._bench(name).tree.root, artifact.path) for artifact in spec.artifacts]
        before = [{part: stamp(part) for part in parts_of(path)} for path in paths]
        for index, check in enumerate(spec.checks):
            for run in sweep(check, self.contract.root):
                with suppress(EvidenceError):
                    self._verified(name, index, run)
        for index in range(len(spec.artifacts)):
            with suppress(EvidenceError):
                self._inspected(name, index)
        return [[part for part, old in parts.items() if stamp(part) == old] for parts in before]

    def _verifier(self, name: str, index: int, run: str | None) -> Finding:
        if self.contract.spec.artifacts:
            self._produce(name)
        return self._verified(name, index, run)

    def _constraint(self, name: str, index: int, run: str | None, label: str, limit: CheckConstraint) -> Finding:
        try:
            self._verifier(name, index, run)
        except EvidenceError:
            return Finding("failed", f"{limit} has no value, because the check `{label}` failed")
        return self._verification(name, index, run).judge(limit)

    def _artifact(self, name: str, index: int) -> Finding:
        spec, candidates = self.contract.spec, self.contract.candidates
        path = spec.artifacts[index].path
        if not (left := self._produce(name)[index]):
            return self._inspected(name, index)
        shown = Path(path, left[0].relative_to(resolve_path(self._bench(name).tree.root, path)))
        stale = f"{shown} was there before, and no check of this candidate wrote it"
        if not candidates[name].git and sum(not entry.git for entry in candidates.values()) > 1:
            raise EvidenceError(f"{stale}; candidates that share the working tree must each write their own")
        finding = self._inspected(name, index)
        if not spec.checks or self._is_made_by_setup(name, path):
            return finding
        return finding.with_remarks(Doubt(Assumption.ARTIFACT_IS_CURRENT, f"{stale}; have a check write it", path))

    def _is_made_by_setup(self, name: str, path: str) -> bool:
        """A checkout holds only its commit's files, until `setup` has run."""
        entry, root, tree = self.contract.candidates[name], self.contract.root, self._bench(name).tree
        if not (entry.setup and isinstance(tree, Checkout) and resolve_path(tree.root, path).is_relative_to(tree.top)):
            return False
        return not Repository(root).last_change(resolve_path(root, path), tree.commit)


def _runs_in_a_checkout(check: Verifier) -> bool:
    return check.kind == "reproduce" and check.environment == "worktree"


def _artifact_blockers(artifact: Artifact) -> Iterator[str]:
    label = f"artifact {artifact.path}"
    yield label + (f", ignoring {join_names(artifact.ignore)}" if artifact.ignore else "")
    yield from (f"{label}: {name} must be finite, and {limits}" for name, limits in artifact.ranges.items())
    for name, bounds in artifact.numerical_tolerances.keys.items() if artifact.numerical_tolerances else ():
        yield f"{label}: {name} must be within {bounds} of the reference"


def _unjudged_proof() -> Finding:
    raise NotMeasured(
        "not checked: a `proof` cannot be judged here; check it with a command of its own, and remove the key"
    )
