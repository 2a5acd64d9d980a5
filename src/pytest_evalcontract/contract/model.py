"""The frozen model to which both kinds of contract compile."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from fractions import Fraction
from functools import cached_property
from pathlib import Path
from typing import Literal, NamedTuple

from .candidates import keys_with_seed, with_seed, with_set
from .common import BaseCandidate, Candidate, ContractFile, ValidationCandidate
from .discovery import root_of
from .errors import Location
from .task.health import HealthGate
from .task.schema import LATENCY, Constraint, Data, Evaluator, MetricEntry, Parity, Protocol, Rubric, TaskFile, Term
from .validation.schema import ValidationFile
from .yaml.fields import Direction


@dataclass(frozen=True)
class Quantity:
    """A component that has a value: a metric or a measurement."""

    id: str
    direction: Direction
    at: Location
    meaning: str = ""
    unit: str = ""
    metric: MetricEntry | None = None
    measurement: str | None = None
    protocol: Protocol | None = None

    @property
    def timed(self) -> bool:
        return self.measurement == LATENCY

    @property
    def cuda(self) -> bool:
        return self.measurement == "peak_memory_bytes" or (self.protocol is not None and self.protocol.device == "cuda")


class WeightedSet(NamedTuple):
    share: float
    spec: TaskFile  # with this set's `data` alone
    data: Data


class Replaced(NamedTuple):
    """An inherited value or constraint that a file has overridden."""

    what: str
    old: Location
    new: Location


@dataclass(frozen=True, kw_only=True)
class Contract:
    path: Path
    root: Path  # where its relative paths start
    files: tuple[Path, ...]  # every file that it was read from
    identity: str
    spec: ContractFile  # as it was written; the other fields are what it resolves to
    candidates: Mapping[str, BaseCandidate]
    baseline: str | None
    gate: Literal["all", "any"] | list[str]
    required: tuple[str, ...]
    pass_env: tuple[str, ...]
    advice: tuple[str, ...]
    assume: Mapping[str, str]  # the reason for each assumption
    references: tuple[str, ...] = ()
    inherited: tuple[Path, ...] = ()  # those of its files that `extends` brought
    replaced: tuple[Replaced, ...] = ()

    @property
    def yardsticks(self) -> list[str]:
        """The candidates that others are compared with: the baseline and the references."""
        return [name for name in (self.baseline, *self.references) if name is not None]

    def role_of(self, yardstick: str | None) -> str:
        return "baseline" if yardstick == self.baseline else "reference"

    @property
    def parts(self) -> tuple["Contract", ...]:
        return (self,)

    def folder_of(self, at: Location) -> Path:
        """Where a path starts that is written at this place."""
        return root_of(at.file)


@dataclass(frozen=True, kw_only=True)
class TaskContract(Contract):
    candidates: Mapping[str, Candidate]
    spec: TaskFile
    data: Data | None  # None under `test_sets`: each of `parts` has its own
    evaluator: Evaluator | None
    roster: tuple[HealthGate, ...]
    symbol_cardinality: int | None
    quantities: Mapping[str, Quantity]
    primary: str | None  # a contract that compares outputs may rank nothing
    constraints: tuple[Constraint, ...]
    parities: tuple[Parity, ...]
    terms: tuple[Term, ...]
    rubrics: Mapping[tuple[str, str], Rubric]
    stop_early: bool
    test_sets: Mapping[str, WeightedSet]
    set_name: str | None = None  # for a part of a contract with `test_sets`
    whole: "TaskContract | None" = field(default=None, repr=False, compare=False)  # likewise

    @cached_property
    def parts(self) -> tuple["TaskContract", ...]:
        """For each test set, the contract that it would be alone. Without `test_sets`, the contract itself."""
        return tuple(map(self._part, self.test_sets)) or (self,)

    def _part(self, name: str) -> "TaskContract":
        quantities = {q.id: q for q in self.quantities.values() if q.metric is None or q.metric.is_taken_in(name)}
        return replace(
            self,
            spec=self.test_sets[name].spec,
            data=self.test_sets[name].data,
            candidates={candidate: with_set(entry, name) for candidate, entry in self.candidates.items()},
            evaluator=self.evaluator and with_set(self.evaluator, name),
            quantities=quantities,
            primary=self.primary if self.primary in quantities else None,
            constraints=tuple(rule.within_a_set() for rule in self.constraints if rule.component in quantities),
            terms=tuple(term for term in self.terms if term.component in quantities),
            test_sets={},
            set_name=name,
            whole=self,
        )

    def shares_of(self, quantity: Quantity) -> dict[str, Fraction]:
        """The sets that a metric is taken in, with shares that add up to one."""
        metric = quantity.metric
        own = {
            name: Fraction(str(s.share)) for name, s in self.test_sets.items() if metric and metric.is_taken_in(name)
        }
        total = sum(own.values())
        return {name: share / total for name, share in own.items()}

    @property
    def confidence(self) -> float | None:
        """Of the ranking."""
        section = self.spec.evaluation
        return section.selection.confidence if section and section.selection else None

    @property
    def needed(self) -> set[str]:
        """The components on which eligibility or the ranking depends."""
        named = {*(term.component for term in self.terms), *(rule.component for rule in self.constraints)}
        return named | {self.primary} if self.primary else named

    def seeds_of(self, name: str) -> list[int]:
        """Empty for a candidate that is one fixed system."""
        return self.spec.seeds if self.spec.seeds and keys_with_seed(self.candidates[name]) else []

    def entries_of(self, name: str) -> list[Candidate]:
        """The candidate's entry for each of its runs."""
        entries = [part.candidates[name] for part in self.parts]
        return [with_seed(entry, seed) for entry in entries for seed in self.seeds_of(name)] or entries

    def rival_in(self, constraint: Constraint) -> str | None:
        """The candidate that the constraint compares with."""
        if not isinstance(constraint.threshold, str):
            return None
        return self.baseline if constraint.threshold == "baseline" else constraint.threshold

    @property
    def has_data_file(self) -> bool:
        return all(part.data is not None and part.data.has_file for part in self.parts)

    @property
    def slicing_columns(self) -> list[str]:
        """The columns by which rows are chosen, grouped or weighted."""
        names = [self.data.weight, self.data.cluster] if self.data else []
        names += [name for metric in self.metrics for name in (*metric.where, metric.by)]
        names += [name for constraint in self.constraints for name in constraint.each]
        return [name for name in dict.fromkeys(names) if name]

    @property
    def answer_columns(self) -> list[str]:
        """The columns of the answers that metrics name."""
        names = [metric.prediction for metric in self.metrics]
        names += [name for metric in self.metrics if metric.judge for name in metric.judge.context]
        return [name for name in dict.fromkeys(names) if name]

    @property
    def metrics(self) -> list[MetricEntry]:
        return [quantity.metric for quantity in self.quantities.values() if quantity.metric]


@dataclass(frozen=True, kw_only=True)
class ValidationContract(Contract):
    candidates: Mapping[str, ValidationCandidate]
    spec: ValidationFile
