"""The checks of a contract with several test sets: each set's own health, then values and constraints over them all."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from itertools import chain

from pytest_evalcontract.contract.candidates import keys_with_a_model_by_set
from pytest_evalcontract.contract.doubts import Note
from pytest_evalcontract.contract.model import Quantity, TaskContract
from pytest_evalcontract.engine.evaluation import Finding, Step
from pytest_evalcontract.engine.task.candidates import in_sets
from pytest_evalcontract.engine.task.data import TaskData
from pytest_evalcontract.engine.task.evaluation import TaskEvaluation
from pytest_evalcontract.engine.task.privacy import is_private
from pytest_evalcontract.engine.task.rules import rules_of
from pytest_evalcontract.engine.task.rules.rule import AnyRule, Rule
from pytest_evalcontract.host.errors import masked
from pytest_evalcontract.host.run import Run

from .candidates import CandidatesOverSets
from .rules import InEachSet, MeanOverSets, RuleOverSets, SameOutputsInEachSet, about_set


class _OfOneSet(TaskEvaluation):
    """It lends its steps, and keeps no records. A rival is valid only if it is so in every set."""

    def __init__(self, whole: TaskEvaluation, contract: TaskContract, data: TaskData) -> None:
        self._whole = whole
        super().__init__(contract, whole.run, data, models=whole.candidates.models)

    def require_valid(self, baseline: str | None) -> str:
        return self._whole.require_valid(baseline)


class SetsEvaluation(TaskEvaluation):
    def __init__(self, contract: TaskContract, run: Run, data: Sequence[TaskData]) -> None:
        """`data`: that of each set."""
        super().__init__(contract, run, data[0])
        self._parts = {
            str(part.set_name): _OfOneSet(self, part, own) for part, own in zip(contract.parts, data, strict=True)
        }
        self.candidates = CandidatesOverSets(
            contract, run, {name: part.candidates for name, part in self._parts.items()}
        )
        self._rules = rules_of(contract, self.candidates, (InEachSet, MeanOverSets), SameOutputsInEachSet)

    def without_private_values(self, message: str) -> str:
        return masked(message, lambda column: any(is_private(p.candidates.data, column) for p in self._parts.values()))

    def health_steps(self, candidate: str) -> Iterator[Step]:
        """Each check for all sets before the next, so that one seed's model answers them all before it is released."""
        by_set = [[(name, step) for step in part.health_steps(candidate)] for name, part in self._parts.items()]
        for name, step in chain.from_iterable(zip(*by_set, strict=True)):
            action = partial(self._in_set, name, candidate, step.action)
            yield replace(step, id=_of_set(step.id, name), action=action)

    def evidence_checks(self, name: str) -> list[tuple[str, str]]:
        return [
            (name, _of_set(check, own)) for own, part in self._parts.items() for _, check in part.evidence_checks(name)
        ]

    def needs(self) -> list[str]:
        needs = (need for part in self._parts.values() for need in part.needs())
        return list(dict.fromkeys(needs))

    def blockers(self) -> Iterator[str]:
        yield "a test set for which it has no valid results"
        yield from super().blockers()

    def release(self, candidate: str) -> None:
        for part in self._parts.values():
            part.release(candidate)

    def sharing(self, rule: Rule, candidate: str) -> Iterator[Note]:
        notes = [list(self._parts[name].sharing(rule, candidate)) for name in self.contract.shares_of(rule.quantity)]
        if all(notes):
            yield from dict.fromkeys(chain(*notes))

    def _in_set(self, name: str, candidate: str, action: Callable[[], Finding]) -> Finding:
        with about_set(name), ExitStack() as stack:
            if keys_with_a_model_by_set(self.contract.candidates[candidate]):  # so that no two are held at once
                for sources in self._parts[name].candidates.runs(candidate):
                    stack.callback(sources.release_model)
            elif name != next(reversed(self._parts)):
                stack.enter_context(self.candidates.models.kept(candidate))
            finding = action()
        message = finding.message if finding.outcome == "passed" else f"in the set `{name}`, {finding.message}"
        return replace(finding, message=message, remarks=tuple(in_sets({name: finding.remarks})))

    def _value(self, name: str, quantity: Quantity) -> Finding:
        """Each set's rows that are not always right get a file. The record counts those of the set with the most."""
        finding = super()._value(name, quantity)
        parts = [self._parts[own] for own in self.contract.shares_of(quantity) if finding.outcome == "passed"]
        findings = [part.explainer.of_value(finding, part.candidates, name, quantity) for part in parts]
        return max(findings, key=lambda own: own.details.changes.worse if own.details.changes else 0, default=finding)

    def _judge(self, rule: AnyRule, candidate: str) -> Finding:
        if not isinstance(rule, RuleOverSets):
            return rule.judge(candidate)
        notes = list(self.sharing(rule, candidate))
        finding, worst = (rule.at_confidence(None) if notes else rule).judge_and_blame(candidate)
        finding = finding.with_remarks(*notes)
        if worst is None:
            return finding
        return self._parts[str(worst.contract.set_name)].explainer.of_rule(finding, worst, candidate)


def _of_set(check: str, name: str) -> str:
    return f"{check}[set={name}]"
