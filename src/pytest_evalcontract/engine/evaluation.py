"""The part of the pipeline that both kinds of contract share: steps to planned checks, and findings to records."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal

from pytest_evalcontract.contract.doubts import Doubt, Remark
from pytest_evalcontract.contract.errors import Location
from pytest_evalcontract.contract.meaning import fingerprint
from pytest_evalcontract.contract.model import Contract
from pytest_evalcontract.host import gpu
from pytest_evalcontract.host.errors import EvidenceError, NotMeasured, describe_error, in_full, masked, published
from pytest_evalcontract.host.run import Run
from pytest_evalcontract.host.secrets import redact
from pytest_evalcontract.text.strict_json import map_scalars
from pytest_evalcontract.verdict.doubts import StatedDoubt, Weighed, still_open, weigh
from pytest_evalcontract.verdict.limits import Ruling
from pytest_evalcontract.verdict.records import (
    Check,
    Comparison,
    Component,
    Details,
    Outcome,
    Plan,
    Record,
    Stage,
    Term,
    Value,
    Withheld,
)

if TYPE_CHECKING:
    from pytest_evalcontract.metrics.intervals.slices import Slice


@dataclass(frozen=True)
class Finding:
    outcome: Outcome
    message: str
    value: Value | None = None
    comparison: Comparison | None = None
    details: Details = field(default_factory=Details)
    remarks: tuple[Remark, ...] = ()
    slices: tuple["Slice", ...] = ()  # those that kept it from passing, the worst first

    def __post_init__(self) -> None:
        if self.details.warnings or self.details.doubts:
            raise TypeError("only a record's details hold these; give the finding a Note or a Doubt")

    def with_remarks(self, *remarks: Remark) -> "Finding":
        return replace(self, remarks=(*self.remarks, *remarks))

    @classmethod
    def of(cls, ruling: Ruling) -> "Finding":
        return cls(ruling.outcome, ruling.message, comparison=ruling.comparison)


@dataclass(frozen=True)
class Step:
    """A check and how it is carried out. The fields that a `Check` has too go into the plan."""

    id: str
    stage: Stage
    at: Location
    action: Callable[[], Finding]
    needed: bool = True
    component: str | None = None
    timed: bool = False
    cuda: bool = False
    waived: bool = False
    broken: Outcome = "error"  # the outcome when its evidence is missing or broken
    first: bool = False  # no other check, not even of health, can run unless it passes
    seed: int | None = None  # it is of one run, and stands apart from the candidate's other steps
    shard: int | None = None  # likewise, it is of one share of the rows
    joins_seeds: bool = False
    foreseen: tuple[Doubt, ...] = ()  # what the contract alone shows
    rests_on: tuple[tuple[str, str], ...] = ()  # other candidates' checks, whose doubts it shares


class Evaluation(ABC):
    """One contract in one run. Any check can be asked for at any time; each is carried out once."""

    kind: Literal["task", "validation"]

    def __init__(self, contract: Contract, run: Run) -> None:
        self.contract = contract
        self.run = run
        self._records: dict[tuple[str, str], Record] = {}

    @abstractmethod
    def steps(self, candidate: str) -> Iterator[Step]: ...

    @abstractmethod
    def ranking(self) -> tuple[tuple[Component, ...], str | None, tuple[Term, ...]]:
        """The components, the primary one, and the formula's terms."""

    @abstractmethod
    def needs(self) -> list[str]:
        """What a run would still lack, as far as that can be told without running anything."""

    @abstractmethod
    def blockers(self) -> Iterator[str]:
        """What would keep a candidate from passing, in words."""

    def release(self, candidate: str) -> None:  # noqa: B027 (a validation contract holds nothing large)
        """Frees what is held for a candidate whose checks are all done."""

    def without_private_values(self, message: str) -> str:
        """Masks the cells that it quotes, where they are private."""
        return masked(message, lambda column: False)

    @cached_property
    def _steps(self) -> dict[str, dict[str, Step]]:
        return {name: {step.id: step for step in self.steps(name)} for name in self.contract.candidates}

    @cached_property
    def plan(self) -> Plan:
        contract, shown = self.contract, self.run.shown
        components, primary, terms = self.ranking()
        files = {path: shown(path) for path in contract.files}
        checks = tuple(
            Check.model_validate(vars(step) | {"candidate": name, "file": files[step.at.file], "line": step.at.line})
            for name, steps in self._steps.items()
            for step in steps.values()
        )
        return Plan(
            path=shown(contract.path),
            kind=self.kind,
            identity=contract.identity,
            digest=fingerprint(contract),
            candidates=tuple(contract.candidates),
            baseline=contract.baseline,
            references=contract.references,
            gate="any" if contract.gate == "any" else "all",
            required=contract.required,
            components=components,
            primary=primary,
            terms=terms,
            checks=checks,
            is_trial=bool(self.run.trial_rows),
            advice=tuple(redact(contract.advice)),
        )

    def foreseen_doubts(self) -> list[str]:
        """Those that will be open in every run."""
        found = (
            f"{step.at.shown(self.run.root)}: {doubt}"
            for candidate, steps in self._steps.items()
            for step in steps.values()
            for doubt in still_open(self._weighed(candidate, step, step.foreseen).doubts)
        )
        return list(dict.fromkeys(found))

    def remember(self, record: Record) -> None:
        """Takes over another process's work."""
        if record.outcome != "skipped":
            self._records.setdefault((record.candidate, record.check), record)

    def records(self, candidate: str, check: str) -> list[Record]:
        """The check's record; and, if the candidate is invalid, the record that says why."""
        step = self._steps[candidate][check]
        try:
            if step.cuda:
                gpu.require_cuda()
            if step.seed is None and step.shard is None and (blocker := self.blocker(candidate, step)):
                message = f"not checked, as the candidate is invalid ({blocker.check})"
                return [self._record(candidate, step, Finding("skipped", message)), blocker]
            return [self._carried_out(candidate, step)]
        except NotMeasured as reason:
            return [self._record(candidate, step, Finding("skipped", str(reason)))]

    def record(self, candidate: str, check: str) -> Record:
        """Whether or not the candidate is valid. Raises `NotMeasured` if it cannot be taken here."""
        return self._carried_out(candidate, self._steps[candidate][check])

    def blocker(self, candidate: str, before: Step | None = None) -> Record | None:
        """The failed health check that makes the candidate invalid."""
        for step in self._steps[candidate].values():
            if step is before or step.stage != "health":
                break
            if step.needed and (step.first or before is None or before.stage != "health"):
                record = self._carried_out(candidate, step)
                if record.outcome in ("failed", "error"):
                    return record
        return None

    def usable_baseline(self) -> str:
        return self.require_valid(self.contract.baseline)

    def require_valid(self, baseline: str | None) -> str:
        """The name of a candidate that others are compared with. Raises if it is invalid."""
        if baseline is None:
            raise EvidenceError("no usable baseline: add the key `baseline`, naming one of the `candidates`")
        if blocker := self.blocker(baseline):
            cause = blocker.withheld.message or blocker.message
            raise EvidenceError(f"no usable {self.contract.role_of(baseline)}: `{baseline}` is invalid: {cause}")
        return baseline

    def _carried_out(self, candidate: str, step: Step) -> Record:
        if (candidate, step.id) not in self._records:
            try:
                finding = step.action()
            except NotMeasured:
                raise
            except (Exception, SystemExit) as error:  # noqa: BLE001 (one candidate's fault must not end the run)
                lead = "" if step.first else f"{step.id}: "
                finding = Finding(step.broken, lead + describe_error(error))
            notes, doubts = self._weighed(candidate, step, (*step.foreseen, *finding.remarks))
            if finding.outcome in ("passed", "inconclusive"):
                doubts += tuple(doubt for doubt in self._shared_doubts(step) if doubt not in doubts)
            self._records[candidate, step.id] = self._record(candidate, step, finding, Weighed(notes, doubts))
        return self._records[candidate, step.id]

    def _weighed(self, candidate: str, step: Step, remarks: Iterable[Remark]) -> Weighed:
        assumed = self.contract.assume
        return weigh(remarks, assumed, is_needed=step.needed, candidate=candidate, component=step.component)

    def _shared_doubts(self, step: Step) -> Iterator[StatedDoubt]:
        """A comparison is no surer than the value that it compares with."""
        for rival, check in step.rests_on:
            for doubt in still_open(self._carried_out(rival, self._steps[rival][check]).details.doubts):
                yield doubt.model_copy(update={"message": f"for `{rival}`, {doubt.message}"})

    def _record(self, candidate: str, step: Step, finding: Finding, remarks: Weighed | None = None) -> Record:
        seen = finding.details
        if remarks and remarks.notes:
            seen = seen.adding(warnings=remarks.notes)
        if remarks and remarks.doubts:
            seen, finding = seen.adding(doubts=remarks.doubts), _in_doubt(step, finding, still_open(remarks.doubts))
        texts = [finding.message.replace(f"{self.run.root}/", ""), map_scalars(seen.model_dump(), _null_unless_finite)]
        message, details = redact(_edited(texts, self.without_private_values), self.contract.candidates[candidate].env)
        return Record(
            candidate=candidate,
            check=step.id,
            outcome=finding.outcome,
            message=published(message),
            value=finding.value,
            comparison=finding.comparison,
            details=Details.of(**_edited(details, published)),
            job=self.run.job,
            withheld=Withheld(message=next(_marked(message), None), details=tuple(_marked(details))),
        )


def _in_doubt(step: Step, finding: Finding, doubts: list[StatedDoubt]) -> Finding:
    """What would have passed is inconclusive. Any other outcome stays, and its message gains the doubts."""
    if not doubts:
        return finding
    said = "\n".join(f"{step.id} is in doubt: {doubt}" for doubt in doubts)
    if finding.outcome == "passed":
        return replace(finding, outcome="inconclusive", message=said)
    return replace(finding, message=f"{finding.message}\n{said}")


def _edited(value: Any, edit: Callable[[str], str]) -> Any:
    return map_scalars(value, lambda item: edit(item) if isinstance(item, str) else item)


def _marked(value: Any) -> Iterator[str]:
    """The texts in it that cannot be published whole."""
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _marked(item)
    elif isinstance(value, str) and published(value) != in_full(value):
        yield value


def _null_unless_finite(value: Any) -> Any:
    return None if isinstance(value, float) and not math.isfinite(value) else value
