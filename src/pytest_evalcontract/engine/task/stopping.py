"""`stop_early`: the same checks on growing random parts of the rows, until they decide the verdict."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cached_property

import numpy as np

from pytest_evalcontract.contract.identity import digest
from pytest_evalcontract.contract.model import TaskContract
from pytest_evalcontract.contract.task.schema import Constraint
from pytest_evalcontract.engine.evaluation import Finding, Step
from pytest_evalcontract.host.errors import EvidenceError
from pytest_evalcontract.host.run import Run
from pytest_evalcontract.metrics.health import HEALTH_CHECKS
from pytest_evalcontract.metrics.intervals.slices import slices_of
from pytest_evalcontract.tables.columns import Array
from pytest_evalcontract.tables.sampling import RandomOrder
from pytest_evalcontract.verdict.records import Record, RowsUsed
from pytest_evalcontract.verdict.stats.stopping import early_confidence, early_sizes, is_worth_a_look, last_confidence

from .data import TaskData
from .evaluation import TaskEvaluation
from .rules.each import EachSlice
from .rules.rule import AnyRule, Rule

_NOT_DECIDED = "not decided, as the run stopped at another rule's failure"


class EarlyStopping(TaskEvaluation):
    """A check that rests on rows gets its record from the look that decided. Measurements are taken as ever."""

    def __init__(self, contract: TaskContract, run: Run, data: TaskData) -> None:
        super().__init__(contract, run, data)
        self._decided: dict[str, TaskEvaluation] = {}
        self._chances_to_pass = 0
        self._hindrances = list(_hindrances(contract))

    def release(self, candidate: str) -> None:
        for evaluation in {*self._looks_made, *self._decided.values()}:
            evaluation.release(candidate)
        super().release(candidate)

    def _carried_out(self, candidate: str, step: Step) -> Record:
        if (candidate, step.id) in self._records or not _rests_on_rows(self.contract, step):
            return super()._carried_out(candidate, step)
        look = self._deciding(candidate)
        record = look.record(candidate, step.id)
        if step.id == "evidence" and record.outcome == "passed":
            record = record.model_copy(update={"details": record.details.adding(rows_used=self._rows_used(look))})
        is_open = isinstance(look, Look) and step.stage == "constraint" and record.outcome == "inconclusive"
        if is_open and candidate not in self.contract.yardsticks:
            record = Record(candidate=candidate, check=step.id, outcome="skipped", message=_NOT_DECIDED, job=record.job)
        self._records[candidate, step.id] = record
        return record

    def _deciding(self, name: str) -> TaskEvaluation:
        """A baseline or a reference goes as far as any candidate does."""
        contract = self.contract
        if name not in self._decided:
            if name not in contract.yardsticks:
                self._decided[name] = self._first_to_decide(name) or self._whole
                self.candidates.release_models(name)
            else:
                others = [self._deciding(other) for other in contract.candidates if other not in contract.yardsticks]
                looks = [look for look in others if isinstance(look, Look)]
                has_stopped = others and len(looks) == len(others) and name not in contract.required
                self._decided[name] = max(looks, key=lambda look: len(look.rows)) if has_stopped else self._whole
        return self._decided[name]

    def _first_to_decide(self, name: str) -> "Look | None":
        for look in self._looks():
            if look.rules_out(name):
                return look
            if not self._hindrances:
                self._hindrances += look.hindrances(name)
            if not self._hindrances:
                self._chances_to_pass += 1
                if look.passes(name):
                    return look
        return None

    def _looks(self) -> list["Look"]:
        try:
            return self._early_looks
        except EvidenceError:
            return []  # the check of the evidence says what is wrong with the data

    @property
    def _looks_made(self) -> list["Look"]:
        return list(vars(self).get("_early_looks", ()))

    @cached_property
    def _early_looks(self) -> list["Look"]:
        dataset = self.candidates.data.dataset()
        order, looks = RandomOrder(dataset, self._seed()), []
        for units in early_sizes(order.units):
            rows = order.first_units(units)
            if is_worth_a_look(len(rows), None if dataset.clusters is None else units):
                looks.append(Look(self, rows, units / order.units))
        if not looks:
            self._hindrances.append("there are too few rows or clusters for an early look")
        return looks

    def _seed(self) -> str:
        """A resumed run keeps its order, and a changed system meets other rows first."""
        identities = []
        for name in self.contract.candidates:
            for sources in self.candidates.runs(name):
                with suppress(EvidenceError):
                    identities.append(sources.identity())
        return digest(identities)

    @cached_property
    def _whole(self) -> TaskEvaluation:
        def at_last(rule: Constraint) -> Constraint:
            confidence = rule.confidence and last_confidence(rule.confidence, self._chances_to_pass)
            return rule.model_copy(update={"confidence": confidence}) if self._chances_to_pass else rule

        contract = replace(self.contract, constraints=tuple(map(at_last, self.contract.constraints)))
        return TaskEvaluation(contract, self.run, self.candidates.data, systems_of=self.candidates)

    def _rows_used(self, look: TaskEvaluation) -> RowsUsed | None:
        total = len(self.candidates.data.dataset().scored_rows)
        if isinstance(look, Look):
            return RowsUsed(used=len(look.rows), of=total)
        return RowsUsed(used=total, of=total, why=next(iter(self._hindrances), "no earlier look decided"))


class Look(TaskEvaluation):
    """The contract on a part of the rows. A rule passes or fails here only if all rows would all but surely agree."""

    def __init__(self, whole: TaskEvaluation, rows: Array, share: float) -> None:
        contract = whole.contract
        constraints = tuple(
            rule.at_early_look(early_confidence(rule.confidence, share))
            if contract.quantities[rule.component].metric
            else rule
            for rule in contract.constraints
        )
        data = whole.candidates.data.part(lambda _: rows)
        super().__init__(replace(contract, constraints=constraints), whole.run, data, systems_of=whole.candidates)
        self.rows = rows

    def rules_out(self, name: str) -> bool:
        """Whether more rows would be paid for in vain. A check of health may still come right."""
        rivals = {rule.rival for rule in self._rules.values() if rule.rival}
        for arm in (name, *sorted(rivals)):
            if any(record.outcome == "failed" for record in self._records_of(arm, lambda step: step.first)):
                return True
        return any(record.outcome == "failed" for record in self._records_of(name, lambda s: s.stage == "constraint"))

    def passes(self, name: str) -> bool:
        return all(record.outcome == "passed" for record in self._records_of(name, lambda step: step.needed))

    def hindrances(self, name: str) -> Iterator[str]:
        for rule in self._rules.values():
            if isinstance(rule, Rule) and rule.quantity.metric:
                measured = self.candidates.measured(name, rule.quantity)
                if measured.number is not None and not any(run.can_stop_early for run in measured.runs):
                    yield f"a part of the rows does not bound `{rule.quantity.id}`"

    def _records_of(self, name: str, is_wanted: Callable[[Step], bool]) -> Iterator[Record]:
        for step in self._steps[name].values():
            if is_wanted(step) and _rests_on_rows(self.contract, step):
                yield self.records(name, step.id)[0]

    def _ruling(self, rule: AnyRule, candidate: str) -> Finding:
        assert isinstance(rule, Rule)
        undecided = Finding("inconclusive", f"{rule.constraint} is not decided by {len(self.rows):,} of the rows")
        arms = [candidate, *([self.require_valid(rule.rival)] if rule.rival else [])]
        values = [self.candidates.measured(arm, rule.quantity) for arm in arms]
        if not all(value.runs and all(run.speaks_for_all_rows for run in value.runs) for value in values):
            return undecided
        finding = super()._ruling(rule, candidate)
        if finding.outcome == "passed" and isinstance(rule, EachSlice):
            return finding if self._has_every_slice(rule, values[0].runs[0].rows.positions) else undecided
        return finding if finding.outcome in ("passed", "failed") else undecided

    def _has_every_slice(self, rule: EachSlice, positions: Array | None) -> bool:
        """One that is unseen, or pooled with others for now, could fail on all rows."""
        dataset, metric = self.candidates.data.dataset(), rule.quantity.metric
        assert metric is not None
        assert positions is not None
        every = np.intersect1d(dataset.scored_rows, np.flatnonzero(dataset.meets(metric.where)))
        clusters = None if dataset.clusters is None else dataset.clusters[positions]
        for column in rule.constraint.each:
            if not dataset.table.find(column):  # the classes in boxes or masks, of which unread rows may have more
                return False
            codes, names = dataset.groups(column, may_be_empty=True)
            seen = slices_of(column, codes[positions], names, rule.least_rows, clusters)
            if len(seen) < len(np.unique(codes[every])):
                return False
        return True


def _rests_on_rows(contract: TaskContract, step: Step) -> bool:
    return step.component is None or contract.quantities[step.component].metric is not None


def _hindrances(contract: TaskContract) -> Iterator[str]:
    """Why no look can pass, as far as the contract shows."""
    others = [name for name in contract.candidates if name not in contract.yardsticks]
    if len(others) > 1 or contract.terms or contract.confidence:
        yield "candidates are ranked on all rows"
    if set(contract.required) - set(others):
        yield "the baseline must pass too"
    for gate in contract.roster:
        if gate.disposition == "blocking" and (gate.function or gate.check not in HEALTH_CHECKS):
            yield f"any one row could fail the health check `{gate.gate_id}`"
