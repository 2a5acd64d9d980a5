"""The checks of a task contract: health, then values, then constraints."""

from collections.abc import Iterator
from functools import cached_property, partial

from pytest_evalcontract.contract.model import Quantity, TaskContract
from pytest_evalcontract.contract.reading import resolve_path
from pytest_evalcontract.contract.task.health_schema import HealthGate
from pytest_evalcontract.contract.task.schema import Constraint
from pytest_evalcontract.engine.evaluation import Evaluation, Finding, Step
from pytest_evalcontract.engine.run import Run
from pytest_evalcontract.evidence.metrics.built_in import BUILT_IN
from pytest_evalcontract.evidence.metrics.health import HEALTH_CHECKS
from pytest_evalcontract.host.errors import EvidenceError, NotMeasured, describe_error
from pytest_evalcontract.host.user_code import file_of
from pytest_evalcontract.verdict.limits import Limit, rule_exactly
from pytest_evalcontract.verdict.numbers import format_number
from pytest_evalcontract.verdict.records import Component, Details, Term

from .compare import rule_on_values
from .dataset import Dataset
from .measurements import measure, rule_on_timing
from .subject import Subject
from .validity import check_evidence, check_gate
from .values import Measured, metric_value


class TaskEvaluation(Evaluation):
    kind = "task"
    contract: TaskContract

    def __init__(self, contract: TaskContract, run: Run) -> None:
        super().__init__(contract, run)
        self._dataset = Dataset(contract, run)
        self._subjects: dict[str, Subject] = {}
        self._values: dict[str, dict[str, Measured]] = {}

    def ranking(self) -> tuple[tuple[Component, ...], str | None, tuple[Term, ...]]:
        components = tuple(
            Component(id=q.id, direction=q.direction, unit=q.unit, meaning=q.meaning, timed=q.timed)
            for q in self.contract.quantities.values()
        )
        return components, self.contract.primary, tuple(Term(**term.model_dump()) for term in self.contract.terms)

    def steps(self, candidate: str) -> Iterator[Step]:
        contract, entry = self.contract, self.contract.candidates[candidate]
        cuda = entry.device == "cuda"
        evidence = partial(self._evidence, candidate)
        yield Step("evidence", "health", entry.at, evidence, cuda=cuda, broken="failed", first=True)
        for gate in contract.roster:
            action, blocking = partial(self._gate, candidate, gate), gate.disposition == "blocking"
            yield Step(f"health:{gate.gate_id}", "health", gate.at, action, needed=blocking, cuda=cuda)
        needed = contract.needed
        for name, quantity in contract.quantities.items():
            yield Step(
                f"{'metric' if quantity.metric else 'measure'}:{name}",
                "measurement",
                quantity.at,
                partial(self._value, candidate, quantity),
                needed=name in needed,
                component=name,
                timed=quantity.timed,
                cuda=cuda or quantity.cuda,
            )
        for name, constraint in self._constraints.items():
            quantity, paired = contract.quantities[constraint.component], constraint.threshold == "baseline"
            if not (paired and candidate == contract.baseline):
                yield Step(
                    name,
                    "constraint",
                    constraint.at,
                    partial(self._constraint, candidate, constraint),
                    component=quantity.id,
                    timed=quantity.timed,
                    cuda=cuda
                    or quantity.cuda
                    or (paired and contract.candidates[str(contract.baseline)].device == "cuda"),
                    waived=constraint.on_inconclusive == "warn",
                )

    @cached_property
    def _constraints(self) -> dict[str, Constraint]:
        named: dict[str, Constraint] = {}
        for number, constraint in enumerate(self.contract.constraints, 1):
            name = f"{constraint.component}{constraint.op}{constraint.limit_text}"
            named[f"{name}#{number}" if name in named else name] = constraint
        return named

    def needs(self) -> list[str]:
        contract = self.contract
        entries = contract.candidates.values()
        finished = contract.evaluator or any(entry.metrics for entry in entries)
        needs = [] if contract.required else ["a candidate that must pass: add `candidates`"]
        if contract.data is None and not finished:
            needs.append("`data`, or candidates with `metrics` files")
        for quantity in contract.quantities.values():
            metric = quantity.metric
            if metric and not (metric.function or metric.judge or metric.name in BUILT_IN or finished):
                needs.append(f"the metric `{metric.name}`: a `function`, `of`, or the pytest_evalcontract_metrics hook")
        needs += [
            f"the health check `{gate.check}`: a `function`, or the pytest_evalcontract_health_checks hook"
            for gate in contract.roster
            if not gate.function and gate.check not in HEALTH_CHECKS
        ]
        files = [contract.data.path, contract.data.public] if contract.data else []
        for entry in (entry for entry in entries if not entry.git):
            files += [entry.predictions, entry.metrics, entry.checkpoint, file_of(entry.model), file_of(entry.predict)]
        needs += [
            f"the file {name}"
            for name in dict.fromkeys(files)
            if name and not resolve_path(contract.root, name).exists()
        ]
        return needs + ["a CUDA GPU"] * any(check.cuda and check.needed for check in self.rules.checks)

    def blockers(self) -> Iterator[str]:
        contract = self.contract
        yield f"broken or mismatched evidence, or no finite {contract.primary}"
        yield from (
            f"health {g.gate_id} ({g.function or g.check})" for g in contract.roster if g.disposition == "blocking"
        )
        for rule in contract.constraints:
            terms = [
                rule.tolerance and f"tolerance {rule.tolerance}",
                rule.confidence and f"confidence {rule.confidence}",
            ]
            terms.append("inconclusive only warns" if rule.on_inconclusive == "warn" else None)
            yield "; ".join([str(rule), *(str(term) for term in terms if term)])

    def release(self, candidate: str) -> None:
        self._values.pop(candidate, None)
        if subject := self._subjects.pop(candidate, None):
            subject.release()

    def _subject(self, name: str) -> Subject:
        if name not in self._subjects:
            self._subjects[name] = Subject(name, self.contract, self._dataset, self.run)
        return self._subjects[name]

    def _evidence(self, name: str) -> Finding:
        baseline = self.contract.baseline
        return check_evidence(self._subject(name), None if baseline is None else self._subject(baseline))

    def _gate(self, name: str, gate: HealthGate) -> Finding:
        return check_gate(self._subject(name), gate)

    def _measured(self, name: str, quantity: Quantity) -> Measured:
        values = self._values.setdefault(name, {})
        if quantity.id not in values:
            subject = self._subject(name)
            try:
                if quantity.metric:
                    values[quantity.id] = metric_value(subject, quantity, quantity.metric)
                else:
                    values[quantity.id] = measure(subject, str(quantity.measurement), quantity.protocol)
            except NotMeasured:
                raise
            except (Exception, SystemExit) as error:  # noqa: BLE001 (the user's code may raise anything)
                values[quantity.id] = Measured(None, "", note=describe_error(error))
        return values[quantity.id]

    def _value(self, name: str, quantity: Quantity) -> Finding:
        measured = self._measured(name, quantity)
        if measured.number is None:
            return Finding("failed", measured.lack(quantity), measured.value, details=Details.of(**measured.details))
        message = f"{quantity.id} is {format_number(float(measured.number))}{measured.remark(quantity)}"
        return Finding("passed", message, measured.value, details=Details.of(**measured.details))

    def _constraint(self, name: str, constraint: Constraint) -> Finding:
        quantity = self.contract.quantities[constraint.component]
        if constraint.threshold == "baseline" and quantity.timed and quantity.protocol:
            baseline = self._subject(self.usable_baseline())
            ruling = rule_on_timing(constraint, quantity.protocol, self._subject(name), baseline)
        elif (measured := self._measured(name, quantity)).number is None:
            return Finding("error", f"{constraint} does not hold: {measured.lack(quantity)}")
        elif constraint.threshold == "baseline":
            theirs = self._measured(self.usable_baseline(), quantity)
            if theirs.number is None:
                raise EvidenceError(f"no usable baseline: for `{self.contract.baseline}`, {theirs.lack(quantity)}")
            ruling = rule_on_values(constraint, quantity, measured, theirs)
        else:
            ruling = rule_exactly(
                Limit(constraint), float(measured.number), measured.remark(quantity), measured.support
            )
        return Finding(ruling.outcome, ruling.message, comparison=ruling.comparison)
