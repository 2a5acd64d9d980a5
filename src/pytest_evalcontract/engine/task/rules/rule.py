"""What a rule is: one of a contract's constraints, with the way in which it is judged."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Generic, Self, TypeVar

from pytest_evalcontract.contract.doubts import Assumption, Doubt, Note, Remark
from pytest_evalcontract.contract.model import Quantity, TaskContract
from pytest_evalcontract.contract.task.schema import Constraint, Parity
from pytest_evalcontract.engine.evaluation import Finding
from pytest_evalcontract.engine.task.candidates import Candidates
from pytest_evalcontract.engine.task.values import Measured
from pytest_evalcontract.host.errors import EvidenceError
from pytest_evalcontract.metrics.intervals.paired import Paired
from pytest_evalcontract.tasks.registry import built_in_of
from pytest_evalcontract.verdict.limits import Limit, Ruling, rule_exactly, rule_on_interval
from pytest_evalcontract.verdict.records import Comparison

from .comparable import doubts_about_interval, doubts_about_scale, remarks_on_comparing

_ROUNDING = 1e-9

Written = TypeVar("Written", Constraint, Parity)


@dataclass(frozen=True)
class BaseRule(ABC, Generic[Written]):
    constraint: Written
    contract: TaskContract
    candidates: Candidates

    @abstractmethod
    def judge(self, candidate: str) -> Finding: ...

    @property
    @abstractmethod
    def name(self) -> str:
        """What its items are called."""

    @property
    @abstractmethod
    def rival(self) -> str | None:
        """The candidate that it compares with."""

    @abstractmethod
    def explain(self) -> str:
        """The rule in words, for `evalcontract check`."""

    @property
    def quantity(self) -> Quantity | None:
        """The component that it limits, if any."""
        return None

    @property
    def is_waived(self) -> bool:
        """Whether an inconclusive outcome only warns."""
        return False


class Rule(BaseRule[Constraint]):
    """A rule on a component's value."""

    @abstractmethod
    def fits(self) -> bool:
        """Whether the constraint is of this rule's sort."""

    @property
    def is_waived(self) -> bool:
        return self.constraint.on_inconclusive == "warn"

    @property
    def quantity(self) -> Quantity:
        return self.contract.quantities[self.constraint.component]

    @property
    def name(self) -> str:
        return f"{self.constraint.component}{self.constraint.op}{self.constraint.limit_text}"

    @property
    def rival(self) -> str | None:
        return self.contract.rival_in(self.constraint)

    def explain(self) -> str:
        constraint = self.constraint
        parts = [str(constraint)]
        if constraint.tolerance:
            parts.append(f"tolerance {constraint.tolerance}")
        if constraint.confidence:
            parts.append(f"confidence {constraint.confidence}")
        if constraint.on_inconclusive == "warn":
            parts.append("inconclusive only warns")
        return "; ".join(parts)

    def at_confidence(self, confidence: float | None) -> Self:
        return type(self)(self.constraint.model_copy(update={"confidence": confidence}), self.contract, self.candidates)

    def without_value(self, measured: Measured) -> Finding:
        return Finding("error", f"{self.constraint} does not hold: {measured.lack(self.quantity)}")

    def rivals_value(self, candidate: str, ours: Measured) -> tuple[Measured, list[Remark]]:
        """And any remarks on comparing the two. Raises if they cannot be compared."""
        theirs = self.candidates.measured(self.candidates.require_valid(self.rival), self.quantity)
        if theirs.number is None:
            role = self.contract.role_of(self.rival)
            raise EvidenceError(f"no usable {role}: for `{self.rival}`, {theirs.lack(self.quantity)}")
        our_runs, their_runs = self.candidates.runs(candidate), self.candidates.runs(str(self.rival))
        return theirs, remarks_on_comparing(self.constraint, self.quantity, (our_runs, ours), (their_runs, theirs))

    def own_doubts(self, candidate: str, ours: Measured) -> list[Remark]:
        """About a value that meets a fixed threshold."""
        doubts: list[Remark] = []
        if self.constraint.confidence:
            doubts += doubts_about_interval((self.candidates.runs(candidate), ours))
        doubts += doubts_about_scale(self.constraint, self.quantity, (self.candidates.runs(candidate), ours))
        return doubts

    def ruling(self, limit: Limit, ours: Measured, interval: Callable[[float, float], tuple[Paired, int]]) -> Ruling:
        """`interval` takes the estimate and the confidence. It also says how many rows, or else seeds, it rests on."""
        assert ours.number is not None
        # A value meets a fixed threshold once it is rounded.
        value, note = ours.number if self.rival else float(ours.number), ours.remark(self.quantity)
        if (confidence := self.constraint.confidence) is None:
            return rule_exactly(limit, value, note, ours.support)
        result, support = interval(float(limit.distance(value)), confidence)
        is_open = limit.outcome(result.interval, final=True) == "inconclusive" or not result.interval.is_bounded
        return rule_on_interval(
            limit,
            value,
            result.interval,
            note=note,
            support=support,
            confidence=confidence,
            method=result.method,
            remedy=result.remedy() if is_open else "",
        )

    def doubts_about_rival(self, ours: Measured, theirs: Measured, comparison: Comparison | None) -> list[Doubt]:
        """Broken answers score nothing, so those that only the rival has lower the bar."""
        excess = theirs.broken_share - ours.broken_share
        built_in = built_in_of(self.quantity.metric)
        span = built_in.range[1] - built_in.range[0] if built_in else math.inf
        if excess <= 0 or (comparison and comparison.margin and comparison.margin >= excess * span - _ROUNDING):
            return []
        worst = max((note for note in theirs.remarks if isinstance(note, Note)), key=lambda note: note.broken_share)
        message = (
            f"{theirs.broken_share:.1%} of the answers of `{self.rival}` are broken, which lowers the bar "
            f"({worst.message}); make its answers again"
        )
        return [Doubt(Assumption.BASELINE_IS_SOUND, message, self.rival)]


AnyRule = BaseRule[Constraint] | BaseRule[Parity]
