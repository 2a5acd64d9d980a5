"""Which rows a check asks about, and what they are held against: a rival's rows, a limit, or being right."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from pytest_evalcontract.contract.model import Quantity
from pytest_evalcontract.contract.task.schema import Constraint
from pytest_evalcontract.contract.yaml.fields import Direction
from pytest_evalcontract.engine.evaluation import Finding
from pytest_evalcontract.engine.task.candidates import Candidates
from pytest_evalcontract.engine.task.rules.rule import Rule
from pytest_evalcontract.engine.task.values import Measured
from pytest_evalcontract.metrics.groups import ByGroup
from pytest_evalcontract.metrics.intervals.slices import Slice
from pytest_evalcontract.metrics.scored import Scored
from pytest_evalcontract.tasks.registry import built_in_of
from pytest_evalcontract.verdict.records import Comparison


@dataclass(frozen=True)
class Question:
    candidates: Candidates
    candidate: str
    quantity: Quantity
    constraint: Constraint | None = None  # None asks which rows are not always right
    rival: str | None = None
    within: Sequence[Slice] = ()  # those that failed, the worst first; none stands for all rows

    @property
    def measured(self) -> Measured:
        return self.candidates.measured(self.candidate, self.quantity)

    @property
    def is_of_a_gap(self) -> bool:
        return self.quantity.metric is not None and self.quantity.metric.reduce == "gap"

    @property
    def direction(self) -> Direction:
        """In which a row is better."""
        built_in = built_in_of(self.quantity.metric)
        return built_in.direction if built_in and self.is_of_a_gap else self.quantity.direction

    @property
    def limit(self) -> float | None:
        """A fixed one, on the scale of the rows' metric."""
        return None if self.rival or self.is_of_a_gap or not self.constraint else float(self.constraint.threshold)

    @property
    def wanted(self) -> Direction:
        """In which the value would meet its limit."""
        if self.constraint is None or self.limit is None:
            return self.direction
        return "higher" if self.constraint.is_floor else "lower"

    @property
    def against(self) -> str:
        """As a file's name says it."""
        if self.limit is None:
            return self.rival or ("gap" if self.constraint else "not-right")
        return f"{'below' if self.wanted == 'higher' else 'above'}-{self.limit:.12g}".replace(".", "_")

    @property
    def key(self) -> tuple[str, ...]:
        return self.candidate, self.quantity.id, self.against, *(piece.name for piece in self.within)


def question_of_value(candidates: Candidates, name: str, quantity: Quantity) -> Question | None:
    """None for a metric that is neither of cases nor of samples that are each right or wrong."""
    measured = candidates.measured(name, quantity)
    if measured.graded and (len(measured.graded[0].rows) > len(measured.runs[0].rows) or has_cases(measured.graded[0])):
        return Question(candidates, name, quantity)
    return None


def question_of_rule(rule: Rule, candidate: str, finding: Finding) -> Question | None:
    """None where there are no rows, or where a value meets its fixed limit and only its interval does not."""
    question = Question(rule.candidates, candidate, rule.quantity, rule.constraint, rule.rival, finding.slices)
    measured, comparison = question.measured, finding.comparison
    assert comparison is not None
    if not measured.runs or (question.is_of_a_gap and not built_in_of(rule.quantity.metric)):
        return None
    if finding.outcome != "passed" and not finding.slices:
        question = replace(question, within=_groups_at_fault(question, comparison))
    if rule.rival:
        return question
    if finding.outcome == "inconclusive" and _excess(comparison.value, comparison, rule.constraint) <= 0:
        return None
    is_same_as_the_values = not (question.within or question.wanted != question.direction)
    if is_same_as_the_values and rule.quantity.metric and rule.quantity.metric.draws is None:
        return question_of_value(rule.candidates, candidate, rule.quantity) or question
    return question


def has_cases(run: Scored) -> bool:
    return run.metric.breaches(run.rows.take(np.arange(0))) is not None


def _groups_at_fault(question: Question, comparison: Comparison) -> list[Slice]:
    """Of a metric with `by`: the groups that miss the allowance, unless all do, or the worse end of a limited gap."""
    runs = [run for run in question.measured.runs if isinstance(run, ByGroup)]
    if not runs or runs[0].grouping.reduce == "mean" or (question.is_of_a_gap and question.rival):
        return []
    groups, constraint = runs[0].groups, question.constraint
    values = np.mean([[float(group.scored.value) for group in run.groups] for run in runs], axis=0)
    worst_first = (values if question.direction == "higher" else -values).argsort(kind="stable")
    assert constraint is not None
    beyond = [at for at in worst_first if not question.is_of_a_gap and _excess(values[at], comparison, constraint) > 0]
    if len(beyond) == len(groups):
        return []
    return [
        Slice(f"{runs[0].grouping.column} = {groups[at].name}", groups[at].members) for at in beyond or worst_first[:1]
    ]


def _excess(value: float, comparison: Comparison, constraint: Constraint) -> float:
    return comparison.allowed - value if constraint.is_floor else value - comparison.allowed
