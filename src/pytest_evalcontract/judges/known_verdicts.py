"""`judge.check`: a panel, tried on responses whose verdicts are known."""

from collections import Counter
from collections.abc import Mapping, Sequence
from fractions import Fraction
from pathlib import Path

from pydantic import JsonValue

from pytest_evalcontract.contract.task.schema import Judge, Rubric
from pytest_evalcontract.host.errors import EvidenceError
from pytest_evalcontract.verdict.numbers import format_number
from pytest_evalcontract.verdict.records import Table

from .panel import Judged, judge_rows

_ACCEPTABLE_ABOVE = 0.5


def check_judge(
    judge: Judge, rubric: Rubric, rows: Sequence[Mapping[str, JsonValue]], acceptable: Sequence[bool], cache: Path
) -> Judged:
    """It has a `failure` unless the panel agrees well enough with `acceptable`."""
    check = judge.check
    assert check is not None
    if len(set(acceptable)) < 2:
        raise EvidenceError(
            f"{check.path} needs both acceptable and unacceptable responses, to tell a judge from chance"
        )
    judged = judge_rows(judge, rubric, rows, cache)
    if judged.failure:
        return Judged(judged.scores, f"in {check.path}, {judged.failure}", {}, judged.usage)
    accepted = [score is not None and score > _ACCEPTABLE_ABOVE for score in judged.scores]
    counts, kappa = Counter(zip(acceptable, accepted, strict=True)), cohen_kappa(acceptable, accepted)
    table = Table(
        title=f"the judge on {check.path}: kappa {format_number(float(kappa))}",
        columns=("response", "accepted", "rejected"),
        rows=(
            ("acceptable", counts[True, True], counts[True, False]),
            ("unacceptable", counts[False, True], counts[False, False]),
        ),
    )
    failure = None
    if kappa < Fraction(repr(check.min_kappa)):
        failure = (
            f"the judge failed its check: Cohen's kappa on {check.path} is {format_number(float(kappa))}, below "
            f"{check.min_kappa:g}; it accepted {counts[False, True]:,} of {acceptable.count(False):,} unacceptable "
            f"responses, and rejected {counts[True, False]:,} of {acceptable.count(True):,} acceptable ones"
        )
    details: dict[str, JsonValue] = {"check": {"rows": len(rows), "kappa": float(kappa)}}
    return Judged(judged.scores, failure, details, judged.usage, (table,))


def cohen_kappa(known: Sequence[bool], given: Sequence[bool]) -> Fraction:
    """The agreement beyond chance, which is 0 for any judge that always says the same. `known` holds both values."""
    rows = len(known)
    observed = Fraction(sum(one == other for one, other in zip(known, given, strict=True)), rows)
    chance = Fraction(sum(known.count(value) * given.count(value) for value in (True, False)), rows**2)
    return (observed - chance) / (1 - chance)
