"""An experiment's trials: the baseline against itself, then each candidate against the baseline."""

import json
import math
import random
import statistics
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from pytest_evalcontract.contract.doubts import Note
from pytest_evalcontract.contract.model import ValidationContract
from pytest_evalcontract.engine.evaluation import Finding
from pytest_evalcontract.host.errors import EvidenceError
from pytest_evalcontract.host.once import cached_outcome
from pytest_evalcontract.host.progress import progress
from pytest_evalcontract.host.run import Run
from pytest_evalcontract.text.wording import join_names
from pytest_evalcontract.verdict.closeness import mismatch
from pytest_evalcontract.verdict.distances import Array
from pytest_evalcontract.verdict.experiment import Decision, Design, Pair, Undefined, unsteadiness
from pytest_evalcontract.verdict.payload import PayloadError, parse_payload
from pytest_evalcontract.verdict.records import Details, Outcome, Value
from pytest_evalcontract.verdict.stats.bootstrap import SEED

from .scope import sameness
from .verifiers import Bench

Payload = dict[str, Any]


class _CandidateFailed(Exception):
    """One of the candidate's own trials failed, which refutes it. A failure of the baseline's decides nothing."""


@dataclass(frozen=True)
class _Trials:
    result: Decision | None
    payloads: list[tuple[Payload, Payload]]
    failure: str | None = None


def _numbers(payload: Payload, key: str) -> Array:
    """Raises `PayloadError` for anything else: two nulls, or two equal texts, would agree without showing anything."""
    if key not in payload:
        raise PayloadError(f"it prints no `{key}`, only {join_names(payload) or 'an empty object'}")
    numbers = parse_payload(json.dumps({key: payload[key]}), logs=False)[key].value
    if not numbers.size:
        raise PayloadError(f"`{key}` is an empty array")
    return numbers


class Experiment:
    def __init__(
        self, contract: ValidationContract, run: Run, bench: Callable[[str], Bench], baseline: Callable[[], str]
    ) -> None:
        assert contract.spec.objective is not None
        self._contract, self._spec, self._objective = contract, contract.spec, contract.spec.objective
        self._run, self._bench, self._baseline = run, bench, baseline
        self._design = Design(self._objective, self._spec.thresholds)
        self._check = next(check for check in self._spec.checks if check.id == self._objective.check)
        self._paired = contract.baseline is not None or self._design.minimum.kind != "value"

    def steadiness(self) -> Finding:
        """The baseline's own check."""
        values, noise = self._against_itself()
        message = noise or f"{self._objective.metric} is steady over {len(values) // 2} pairs against itself"
        outcome: Outcome = "inconclusive" if noise and not self._run.allow_noisy else "passed"
        return Finding(outcome, message, self._value(values), details=Details.of(samples=values))

    def objective(self, name: str) -> Finding:
        return self._decided(name).with_remarks(*sameness(self._contract, name, self._run.protect))

    def _decided(self, name: str) -> Finding:
        noise = self._against_itself()[1] if self._paired else None
        if noise and not self._run.allow_noisy:
            return Finding("inconclusive", noise)
        trials = self._trials(name)
        if trials.result is None:
            return Finding("failed", str(trials.failure))
        result, cap = trials.result, self._spec.metrics.get(self._objective.metric)
        ours, theirs = (list(side) for side in zip(*result.pairs, strict=True))
        details = Details.of(samples=ours, baseline_samples=theirs, tier=result.tier)
        notes = (Note(noise),) if noise else ()
        arms = {"the candidate": ours, "the baseline": theirs} if self._paired else {"the candidate": ours}
        for whose, values in arms.items():
            if cap and (variation := unsteadiness(values, cap)):
                message = f"{self._objective.metric} varies too much from run to run: {whose} has {variation}"
                return Finding("inconclusive", message, self._value(ours), None, details.adding(tier=None), notes)
        return Finding(result.outcome, result.message, self._value(ours), result.comparison, details, notes)

    def agreement(self, name: str, key: str) -> Finding:
        """Another key of the objective's output, against the baseline's in every pair."""
        self._baseline()
        if (noise := self._against_itself()[1]) and not self._run.allow_noisy:
            return Finding("inconclusive", noise)
        trials, tolerance = self._trials(name), self._spec.metrics[key].as_tolerance()
        if trials.failure:
            return Finding("failed", trials.failure)
        for ours, theirs in trials.payloads:
            try:
                expected = _numbers(theirs, key)
            except PayloadError as error:
                raise EvidenceError(f"no usable baseline: {error}") from None
            try:
                fault = mismatch(key, _numbers(ours, key), expected, tolerance)
            except PayloadError as error:
                fault = str(error)
            if fault:
                return Finding("failed", f"{key} differs from the baseline's: {fault}")
        return Finding("passed", f"{key} agrees with the baseline's in {len(trials.payloads)} pairs ({tolerance})")

    def _value(self, values: list[float]) -> Value:
        return Value(value=statistics.median(values), support=len(values), source=f"median of `{self._check.id}`")

    def _trial(self, name: str) -> tuple[float, Payload]:
        payload, wall_ms = self._bench(name).payload(self._check)
        key = self._objective.metric
        value = payload.get(key, wall_ms if key == "wall_ms" and self._check.kind == "perf-budget" else None)
        if isinstance(value, bool) or not isinstance(value, int | float) or not abs(value) <= sys.float_info.max:
            found = f"it is {repr(value)[:80]}" if key in payload else f"it prints {join_names(payload) or 'no keys'}"
            raise EvidenceError(f"`{self._check.id}` must print a finite number as `{key}`; {found}")
        return float(value), payload

    def _baseline_trial(self) -> tuple[float, Payload]:
        name = self._baseline()
        try:
            return self._trial(name)
        except EvidenceError as error:
            raise EvidenceError(f"no usable baseline: {error}") from None

    @cached_outcome
    def _against_itself(self) -> tuple[list[float], str | None]:
        """In a fixed order, second against first: shuffling identical runs would hide drift and order effects."""
        values = [self._baseline_trial()[0] for _ in range(2 * self._objective.trials)]
        try:
            return values, self._design.noise(list(zip(values[1::2], values[::2], strict=True)))
        except Undefined as error:
            raise EvidenceError(f"no usable baseline: {error}") from None

    @cached_outcome
    def _trials(self, name: str) -> _Trials:
        rng = random.Random(SEED)
        payloads: list[tuple[Payload, Payload]] = []

        def own_trial() -> tuple[float, Payload]:
            try:
                return self._trial(name)
            except EvidenceError as error:
                raise _CandidateFailed(f"a trial of `{self._check.id}` failed: {error}") from None

        def pairs(advance: Callable[[int], None]) -> Iterator[Pair]:
            arms = [own_trial, self._baseline_trial if self._paired else lambda: (math.nan, {})]
            while True:
                runs = {arm: arms[arm]() for arm in rng.sample((0, 1), 2)}
                payloads.append((self._compared(runs[0][1]), self._compared(runs[1][1])))
                advance(1)
                yield runs[0][0], runs[1][0]

        try:
            with progress(f"{name}: trials", self._design.sizes[-1]) as advance:
                return _Trials(self._design.run(pairs(advance)), payloads)
        except _CandidateFailed as error:
            return _Trials(None, payloads, str(error))
        except Undefined as error:
            raise EvidenceError(str(error)) from None

    def _compared(self, payload: Payload) -> Payload:
        return {key: value if key in self._spec.metrics else None for key, value in payload.items()}
