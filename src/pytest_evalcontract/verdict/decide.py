"""From a plan and its records to the verdict. The gate item, the end of a run and `merge` all ask this one function."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any, Literal

from pydantic import Field, SerializerFunctionWrapHandler, model_serializer

from pytest_evalcontract.text.wording import join_names

from .doubts import still_open
from .ranking import OutOfRange, TermScore, ranks, weighted_sum
from .records import SEVERITY, Check, Comparison, Details, Frozen, Outcome, Plan, Record, Stage, Value

Status = Literal["passed", "failed", "partial"]
Standing = Literal["eligible", "invalid", "rejected", "inconclusive", "unscoreable", "incomplete"]
ExperimentVerdict = Literal["confirmed", "refuted", "inconclusive"]

_PRECEDENCE: tuple[Standing, ...] = ("invalid", "unscoreable", "rejected", "inconclusive", "incomplete")
_EXPERIMENT_VERDICTS: dict[Standing, ExperimentVerdict] = {"eligible": "confirmed", "rejected": "refuted"}


class CheckResult(Frozen):
    """What a reader needs of a planned check and of its record, under their own names."""

    id: str
    stage: Stage
    outcome: Outcome
    message: str
    file: str
    line: int
    needed: bool
    component: str | None = None
    comparison: Comparison | None = None
    details: Details = Field(default_factory=Details)


class CandidateResult(Frozen):
    name: str
    status: Standing
    rank: int | None = None
    score: float | None = None
    behind: bool | None = None  # under `selection.confidence`: whether it is shown to be worse than the winner
    reasons: tuple[str, ...] = ()
    verdict: ExperimentVerdict | None = None
    values: dict[str, Value] = {}
    terms: tuple[TermScore, ...] = ()
    checks: tuple[CheckResult, ...] = ()

    @model_serializer(mode="wrap")
    def _behind_only_if_known(self, dump: SerializerFunctionWrapHandler) -> dict[str, Any]:
        return {key: value for key, value in dump(self).items() if key != "behind" or value is not None}


class Verdict(Frozen):
    path: str
    identity: str
    status: Status
    winner: str | None
    reasons: tuple[str, ...]  # why it has not passed
    not_run: tuple[str, ...]
    candidates: tuple[CandidateResult, ...]


def worst(records: Iterable[Record]) -> dict[tuple[str, str], Record]:
    """One record a check: the worst outcome, and the first of equals."""
    kept: dict[tuple[str, str], Record] = {}
    for record in records:
        key = record.candidate, record.check
        if key not in kept or SEVERITY.index(record.outcome) > SEVERITY.index(kept[key].outcome):
            kept[key] = record
    return kept


def consequence(check: Check, result: Record | CheckResult) -> Standing:
    """What this result alone makes of the candidate."""
    outcome = result.outcome
    if not check.needed or outcome == "passed":
        return "eligible"
    if outcome == "skipped":
        return "incomplete"
    if outcome == "inconclusive":
        return "eligible" if check.waived and not still_open(result.details.doubts) else "inconclusive"
    if check.stage == "health":
        return "invalid"
    return "unscoreable" if check.stage == "measurement" or outcome == "error" else "rejected"


def blocks(plan: Plan, check: Check, result: Record | CheckResult) -> bool:
    """Whether this result alone fails the contract."""
    must_pass = check.candidate in plan.required and (plan.gate == "all" or len(plan.required) == 1)
    if check.candidate in plan.references:
        return consequence(check, result) == "invalid"
    return must_pass and consequence(check, result) not in ("eligible", "incomplete")


def decide(plan: Plan, records: Iterable[Record]) -> Verdict:
    kept = worst(records)
    planned: dict[str, list[Check]] = defaultdict(list)
    for check in plan.checks:
        planned[check.candidate].append(check)
    results = {name: _candidate(plan, name, planned[name], kept) for name in plan.candidates}

    not_run = [
        f"{result.name}: {check.id} ({check.message})"
        for result in results.values()
        for check in result.checks
        if check.outcome == "skipped" and check.needed and result.status != "invalid"
    ]
    gaps = _mixed_timings(plan, results, kept)
    gaps += ["--eval-rows took only some of the rows"] if plan.is_trial else []
    order = {} if gaps else _ranks(plan, results)
    if incomplete := [name for name, result in results.items() if result.status == "incomplete"]:
        gaps.append(f"needed checks were not run for {join_names(incomplete)}")
    doubts = [f"in doubt: {doubt}" for doubt in still_open(plan.doubts)]
    failures = [*_failures(plan, results), *doubts]
    best = [name for name, rank in order.items() if rank == 1]
    winner = plan.baseline if plan.baseline in best else next(iter(best), None)
    winner = None if gaps or doubts or plan.problems else winner
    behind = _behind(plan, [results[name] for name in order], results[winner]) if winner else {}
    return Verdict(
        path=plan.path,
        identity=plan.identity,
        status="failed" if failures else "partial" if gaps else "passed",
        winner=winner,
        reasons=tuple(failures or gaps),
        not_run=() if plan.problems else tuple(not_run),
        candidates=tuple(
            result.model_copy(update={"rank": order.get(name), "behind": behind.get(name)})
            for name, result in results.items()
        ),
    )


def _candidate(plan: Plan, name: str, checks: list[Check], kept: dict[tuple[str, str], Record]) -> CandidateResult:
    results = []
    values = {component.id: Value() for component in plan.components}
    faults: dict[Standing, list[str]] = defaultdict(list)
    for check in checks:
        record = kept.get((name, check.id)) or Record(
            candidate=name, check=check.id, outcome="skipped", message="not run"
        )
        if record.value is not None and check.component is not None:
            values[check.component] = record.value
        standing = consequence(check, record)
        if standing != "eligible":
            faults[standing].append(f"{check.id}: {record.message}" if standing == "incomplete" else record.message)
        results.append(CheckResult.model_validate(dict(check) | dict(record)))
    if not checks:
        faults["incomplete"].append("nothing was checked")

    score: float | None = None
    terms: tuple[TermScore, ...] = ()
    if plan.primary is not None and name not in plan.references:
        numbers = {component: value.value for component, value in values.items() if value.value is not None}
        wanted = [plan.primary, *(term.component for term in plan.terms)]
        if not (lacking := [component for component in wanted if component not in numbers]):
            try:
                score, terms = weighted_sum(plan, numbers) if plan.terms else (numbers[plan.primary], ())
            except OutOfRange as error:
                faults["unscoreable"].append(str(error))
        elif not faults:
            faults["unscoreable"].append(f"no value for {join_names(lacking)}")

    status: Standing = next((standing for standing in _PRECEDENCE if standing in faults), "eligible")
    shown = [status] if status in ("invalid", "incomplete") else _PRECEDENCE[:-1]
    is_hypothesis = plan.kind == "validation" and name != plan.baseline
    verdict = _EXPERIMENT_VERDICTS.get("rejected" if "rejected" in faults else status, "inconclusive")
    return CandidateResult(
        name=name,
        status=status,
        score=None if status == "invalid" else score,
        reasons=tuple(dict.fromkeys(reason for standing in shown for reason in faults.get(standing, ()))),
        verdict=verdict if is_hypothesis else None,
        values=values,
        terms=terms,
        checks=tuple(results),
    )


def _ranks(plan: Plan, results: dict[str, CandidateResult]) -> dict[str, int]:
    sign = -1 if not plan.terms and plan.is_lower_better(plan.primary) else 1
    eligible = (result for result in results.values() if result.status == "eligible")
    return ranks({result.name: sign * result.score for result in eligible if result.score is not None})


def _behind(plan: Plan, ranked: list[CandidateResult], winner: CandidateResult) -> dict[str, bool]:
    """The winner is compared with each of the others, and those comparisons share the error."""
    spreads = {result.name: spread for result in ranked for check in result.checks if (spread := check.details.spread)}
    if plan.confidence is None or winner.name not in spreads:
        return {}
    from .stats.behind import is_behind  # it imports NumPy, which most verdicts do without

    error = (1 - plan.confidence) / max(1, len(ranked) - 1)
    gaps = {result.name: abs((winner.score or 0) - (result.score or 0)) for result in ranked}
    return {name: is_behind(gaps[name], spread, spreads[winner.name], error) for name, spread in spreads.items()}


def _mixed_timings(plan: Plan, results: dict[str, CandidateResult], kept: dict[tuple[str, str], Record]) -> list[str]:
    ranking = {term.component for term in plan.terms} or {str(plan.primary)}
    timed = {component.id for component in plan.components if component.timed} & ranking
    jobs: dict[str | None, set[str]] = defaultdict(set)
    for check in plan.checks:
        record = kept.get((check.candidate, check.id))
        if record and record.value and check.component in timed and results[check.candidate].status == "eligible":
            jobs[check.component].add(record.job)
    return [
        f"the timings of `{component}` come from different jobs and cannot be ranked; time all candidates in one job"
        for component, seen in jobs.items()
        if len(seen) > 1
    ]


def _failures(plan: Plan, results: dict[str, CandidateResult]) -> list[str]:
    if plan.problems:
        return list(plan.problems)
    if not plan.required:
        return [
            "nothing was checked: no candidate is required; name one besides the baseline in `candidates` and `gate`"
        ]
    if not plan.checks:
        return ["nothing was checked: the contract has no executable check"]
    if invalid := [results[name] for name in plan.references if results[name].status == "invalid"]:
        return [f"{result.name} is invalid: {result.reasons[0]}" for result in invalid]
    out = [results[name] for name in plan.required if results[name].status not in ("eligible", "incomplete")]
    reasons = [f"{result.name} is {result.status}: {result.reasons[0]}" for result in out]
    if plan.gate == "all":
        return reasons
    return ["no candidate is eligible", *reasons] if len(out) == len(plan.required) else []
