"""The checks of a task contract: health, then values, then constraints."""

from collections.abc import Iterator, Mapping
from functools import cached_property, partial
from importlib.util import find_spec

from pytest_evalcontract.contract.doubts import Note
from pytest_evalcontract.contract.model import Quantity, TaskContract
from pytest_evalcontract.contract.reading import resolve_path
from pytest_evalcontract.contract.task.health import HealthGate
from pytest_evalcontract.contract.task.schema import MetricEntry
from pytest_evalcontract.engine.evaluation import Evaluation, Finding, Step
from pytest_evalcontract.host.errors import EvidenceError, masked
from pytest_evalcontract.host.run import Run
from pytest_evalcontract.host.user_code import file_of
from pytest_evalcontract.metrics.health import HEALTH_CHECKS
from pytest_evalcontract.systems.answers.fingerprint import files_that_differ
from pytest_evalcontract.systems.candidate_model import SharedModels
from pytest_evalcontract.tasks.registry import built_in_of, needs_baseline
from pytest_evalcontract.text.wording import join_names
from pytest_evalcontract.verdict.numbers import format_number
from pytest_evalcontract.verdict.records import Component, Plan, Term

from .candidates import Candidates
from .changes import Explainer
from .data import TaskData
from .foreseen import doubts_about_quantity, doubts_about_rule
from .health import check_evidence, check_gate, check_seeds_differ
from .privacy import is_private
from .ranking import check_spread
from .routing import Offer, Route, route
from .rules import rules_of
from .rules.rule import AnyRule, Rule
from .sources import Sources
from .sources.source import Answered
from .staleness import Staleness


class TaskEvaluation(Evaluation):
    kind = "task"
    contract: TaskContract

    def __init__(
        self,
        contract: TaskContract,
        run: Run,
        data: TaskData,
        systems_of: Candidates | None = None,
        models: SharedModels | None = None,
    ) -> None:
        super().__init__(contract, run)
        self.candidates = Candidates(contract, run, data, self.require_valid, systems_of, models or SharedModels())
        self._rules = rules_of(contract, self.candidates)
        self.explainer = Explainer(contract, run)
        self._staleness = Staleness(contract, self.candidates.data, run)

    def without_private_values(self, message: str) -> str:
        return masked(message, lambda column: is_private(self.candidates.data, column))

    @cached_property
    def plan(self) -> Plan:
        shares = {name: own.share for name, own in self.contract.test_sets.items()}
        return super().plan.model_copy(update={"confidence": self.contract.confidence, "shares": shares})

    def ranking(self) -> tuple[tuple[Component, ...], str | None, tuple[Term, ...]]:
        components = tuple(
            Component(id=q.id, direction=q.direction, unit=q.unit, meaning=q.meaning, timed=q.timed)
            for q in self.contract.quantities.values()
        )
        return components, self.contract.primary, tuple(Term(**term.model_dump()) for term in self.contract.terms)

    def health_steps(self, candidate: str) -> Iterator[Step]:
        entry, seeds = self.contract.candidates[candidate], self.contract.seeds_of(candidate)
        step = partial(Step, cuda=entry.device == "cuda", joins_seeds=self._gathers([candidate]))
        evidence = partial(step, stage="health", at=entry.at, broken="failed", first=True)
        for index, seed in enumerate(seeds or [None]) if entry.shards > 1 else ():
            for shard in range(1, entry.shards + 1):
                name = f"answers[{'' if seed is None else f'seed={seed},'}shard={shard}]"
                action = partial(self._shard, candidate, index, shard)
                yield evidence(name, action=action, seed=seed, shard=shard, joins_seeds=False)
        for index, seed in enumerate(seeds):
            action = partial(self._evidence_of_seed, candidate, index)
            yield evidence(
                f"evidence[seed={seed}]", action=action, seed=seed, joins_seeds=self._is_asked_apart(candidate)
            )
        yield evidence("evidence", action=partial(self._evidence, candidate))
        for gate in self.contract.roster:
            action, blocking = partial(self._gate, candidate, gate), gate.disposition == "blocking"
            yield step(f"health:{gate.gate_id}", "health", gate.at, action, needed=blocking)

    def steps(self, candidate: str) -> Iterator[Step]:
        yield from self.health_steps(candidate)
        needed = self.contract.needed
        for name, quantity in self._quantities_of(candidate).items():
            arms = self._arms_behind(candidate, quantity)
            yield Step(
                _value_check(quantity),
                "measurement",
                quantity.at,
                partial(self._value, candidate, quantity),
                needed=name in needed,
                component=name,
                timed=quantity.timed,
                cuda=quantity.cuda or any(self.contract.candidates[arm].device == "cuda" for arm in arms),
                joins_seeds=self._gathers(arms),
                foreseen=tuple(doubts_about_quantity(quantity)),
                rests_on=tuple(check for arm in arms if arm != candidate for check in self.evidence_checks(arm)),
            )
        if candidate not in self.contract.references:
            yield from (
                self._step_of(name, rule, candidate) for name, rule in self._rules.items() if rule.rival != candidate
            )
            yield from self._ranking_steps(candidate)

    def _ranking_steps(self, candidate: str) -> Iterator[Step]:
        contract, section = self.contract, self.contract.spec.evaluation
        if not (section and section.selection and contract.confidence):
            return
        names = [term.component for term in contract.terms] or [str(contract.primary)]
        metrics = [quantity for name in names if (quantity := contract.quantities[name]).metric]
        arms = {arm for quantity in (None, *metrics) for arm in self._arms_behind(candidate, quantity)}
        yield Step(
            "spread",
            "measurement",
            section.selection.place("confidence"),
            lambda: check_spread(contract, self.plan, self.candidates, candidate),
            cuda=any(contract.candidates[arm].device == "cuda" for arm in arms),
            joins_seeds=self._gathers(list(arms)),
        )

    def _gathers(self, arms: list[str]) -> bool:
        return any(self.contract.seeds_of(arm) or self._is_asked_apart(arm) for arm in arms)

    def _is_asked_apart(self, name: str) -> bool:
        """Whether its answers come in parts, which one process must put together."""
        return bool(self.contract.candidates[name].shards > 1 or self.contract.stop_early or self.run.trial_rows)

    def _shard(self, name: str, index: int, shard: int) -> Finding:
        sources = self.candidates.runs(name)[index]
        if self.run.replay or self.run.trial_rows or not isinstance(sources.predictions, Answered):
            return Finding("passed", "no system is asked for this shard")
        try:
            with sources.files.leaving_rivals_alone():
                answers = sources.predictions.store.ensure_shard(shard - 1, sources.files.entry.shards)
        finally:
            if sources.files.seed is not None:
                sources.release_model()
        self.run.journals += [journal.folder for journal in answers.journals]
        return Finding("passed", f"{answers.asked:,} rows asked, {answers.reused:,} reused")

    def _quantities_of(self, candidate: str) -> Mapping[str, Quantity]:
        """A reference is not ranked, so it is measured only for the rules that name it."""
        if candidate not in self.contract.references:
            return self.contract.quantities
        compared = {
            self.contract.primary,
            *(rule.quantity.id for rule in self._rules.values() if rule.quantity and rule.rival == candidate),
        }
        return {name: quantity for name, quantity in self.contract.quantities.items() if name in compared}

    def _arms_behind(self, candidate: str, quantity: Quantity | None) -> list[str]:
        """The candidates whose runs its value may need."""
        metric, baseline = quantity.metric if quantity else None, self.contract.baseline
        is_of_two = metric is not None and needs_baseline(metric)
        return [candidate, baseline] if is_of_two and baseline else [candidate]

    def _step_of(self, name: str, rule: AnyRule, candidate: str) -> Step:
        arms = self._arms_behind(candidate, rule.quantity) + ([] if rule.rival is None else [rule.rival])
        quantity = rule.quantity
        return Step(
            name,
            "constraint",
            rule.constraint.at,
            partial(self._judge, rule, candidate),
            component=quantity.id if quantity else None,
            timed=bool(quantity and quantity.timed),
            cuda=bool(quantity and quantity.cuda)
            or any(self.contract.candidates[arm].device == "cuda" for arm in arms),
            waived=rule.is_waived,
            joins_seeds=self._gathers(arms),
            foreseen=tuple(doubts_about_rule(self.contract, rule, candidate)),
            rests_on=tuple(self._checks_behind(rule.rival, quantity)) if rule.rival else (),
        )

    def evidence_checks(self, name: str) -> list[tuple[str, str]]:
        return [(name, f"evidence[seed={seed}]") for seed in self.contract.seeds_of(name)] + [(name, "evidence")]

    def _checks_behind(self, rival: str, quantity: Quantity | None) -> list[tuple[str, str]]:
        value = [(rival, _value_check(quantity))] if quantity and quantity.metric else []
        return self.evidence_checks(rival) + value

    def needs(self) -> list[str]:
        contract = self.contract
        has_finished = bool(contract.evaluator) or any(
            entry.metrics or entry.scores for entry in contract.candidates.values()
        )
        needs = [] if contract.required else ["a candidate that must pass: add `candidates`"]
        if contract.data is None and not has_finished:
            needs.append("`data`, or candidates with `metrics` files")
        needs += [
            f"the metric `{metric.name}`: a `function`, `of`, or the pytest_evalcontract_metrics hook"
            for metric in contract.metrics
            if not _could_have_a_source(metric, has_finished)
        ]
        needs += [
            f"the health check `{gate.check}`: a `function`, or the pytest_evalcontract_health_checks hook"
            for gate in contract.roster
            if not gate.function and gate.check not in HEALTH_CHECKS
        ]
        needs += [f"the file {name}" for name in self._named_files() if not resolve_path(contract.root, name).exists()]
        if any(entry.is_onnx for entry in contract.candidates.values()) and not find_spec("onnxruntime"):
            needs.append("ONNX Runtime, from the `onnx` extra")
        if any(check.cuda and check.needed for check in self.plan.checks):
            needs.append("a CUDA GPU")
        return needs

    def blockers(self) -> Iterator[str]:
        primary = self.contract.primary
        yield "broken or mismatched evidence" + (f", or no finite {primary}" if primary else "")
        for gate in self.contract.roster:
            if gate.disposition == "blocking":
                yield f"health {gate.gate_id} ({gate.function or gate.check})"
        if seeds := self.contract.spec.seeds:
            yield f"a missing or invalid run for any of the seeds {join_names(seeds)}; values are means over them"
        if (samples := self.contract.spec.samples) > 1:
            yield f"a row without {samples:,} answers; values are taken over all of them"
        yield from (f"an invalid reference {name}" for name in self.contract.references)
        yield from (rule.explain() for rule in self._rules.values())

    def release(self, candidate: str) -> None:
        self.candidates.release(candidate)

    def _named_files(self) -> list[str]:
        """Those that must be in the working tree."""
        data = self.contract.data
        names = [data.path, data.public] if data else []
        names += [metric.judge.check.path for metric in self.contract.metrics if metric.judge and metric.judge.check]
        for entry in (entry for name in self.contract.candidates for entry in self.contract.entries_of(name)):
            if not entry.git:
                names += [*entry.named_files, file_of(entry.model), file_of(entry.predict)]
        return [name for name in dict.fromkeys(names) if name]

    def _evidence(self, name: str) -> Finding:
        if self.contract.seeds_of(name):
            return check_seeds_differ(self.candidates.runs(name))
        return self._evidence_of(self.candidates.sources(name))

    def _evidence_of(self, sources: Sources) -> Finding:
        baseline = self.candidates.baseline
        finding = check_evidence(sources, baseline.files if baseline else None)
        return finding.with_remarks(*self._staleness.doubts_about(sources.files))

    def _evidence_of_seed(self, name: str, index: int) -> Finding:
        sources = self.candidates.runs(name)[index]
        try:
            return self._evidence_of(sources)
        except EvidenceError as error:
            raise EvidenceError(f"for seed {sources.files.seed}, {error}") from None
        finally:
            sources.release_model()  # so that no two seeds' models are ever held at once

    def _gate(self, name: str, gate: HealthGate) -> Finding:
        return check_gate(self.candidates.runs(name), gate)

    def _judge(self, rule: AnyRule, candidate: str) -> Finding:
        finding = self._ruling(rule, candidate)
        return self.explainer.of_rule(finding, rule, candidate) if isinstance(rule, Rule) else finding

    def _ruling(self, rule: AnyRule, candidate: str) -> Finding:
        notes = list(self.sharing(rule, candidate)) if isinstance(rule, Rule) else []
        if notes and isinstance(rule, Rule):
            rule = rule.at_confidence(None)
        return rule.judge(candidate).with_remarks(*notes)

    def sharing(self, rule: Rule, candidate: str) -> Iterator[Note]:
        """Two arms with the very same answers differ by exactly nothing, which needs no interval."""
        arms = candidate, rule.rival
        is_plain = rule.rival is not None and rule.constraint.factor == 1
        if not (is_plain and rule.quantity.metric and self.contract.candidates[candidate].cache):
            return
        runs = [self.candidates.runs(self.require_valid(name)) for name in arms]
        ours, theirs = ([run.origin_of_cached_answers() for run in arm] for arm in runs)
        numbers = {self.candidates.measured(str(name), rule.quantity).number for name in arms}
        if ours == theirs and all(ours) and len(numbers) == 1:
            unread = join_names(files_that_differ(runs[0][0].files, runs[1][0].files))
            changed = f"; no system was seen to read these changed files: {unread}" if unread else ""
            yield Note(f"it has the fingerprint of `{rule.rival}`, so both share their answers{changed}")

    def _value(self, name: str, quantity: Quantity) -> Finding:
        measured = self.candidates.measured(name, quantity)
        if measured.number is None:
            return Finding("failed", measured.lack(quantity), measured.value, None, measured.details, measured.remarks)
        message = f"{quantity.id} is {format_number(float(measured.number))}{measured.remark(quantity)}"
        remarks = (*measured.remarks, *measured.privacy_notes)
        finding = Finding("passed", message, measured.value, details=measured.details, remarks=remarks)
        return self.explainer.of_value(finding, self.candidates, name, quantity)


def _value_check(quantity: Quantity) -> str:
    return f"{'metric' if quantity.metric else 'measure'}:{quantity.id}"


def _could_have_a_source(metric: MetricEntry, has_finished: bool) -> bool:
    """At best, since nothing has been read. Hooks are not loaded either."""
    offer = Offer("named", "with" if has_finished else None, has_label=True, built_in=bool(built_in_of(metric)))
    return route(metric, offer) not in (Route.UNKNOWN, Route.NO_SOURCE)
