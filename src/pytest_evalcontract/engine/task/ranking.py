"""How sure a candidate's score is, which says who can be told from the winner."""

from collections.abc import Sequence
from dataclasses import replace
from fractions import Fraction

import numpy as np

from pytest_evalcontract.contract.doubts import Note, Remark
from pytest_evalcontract.contract.model import TaskContract
from pytest_evalcontract.contract.task.schema import Constraint
from pytest_evalcontract.engine.evaluation import Finding
from pytest_evalcontract.metrics.intervals.arms import Arms
from pytest_evalcontract.metrics.intervals.summed import Addend, Sum
from pytest_evalcontract.verdict.ranking import marginal_rate
from pytest_evalcontract.verdict.records import Details, Plan

from .candidates import Candidates, Portion, in_sets
from .rules.comparable import arms_of, doubts_about_interval


def check_spread(contract: TaskContract, plan: Plan, candidates: Candidates, name: str) -> Finding:
    """It needs no other candidate, so jobs that each take some can still be merged."""
    assert plan.confidence is not None
    portions: list[Portion] = []
    for component, rate in _rates(contract, plan, candidates, name).items():
        quantity = contract.quantities[component]
        if candidates.measured(name, quantity).number is None:
            return Finding("skipped", f"not checked, as {component} has no value")
        portions += [replace(own, share=own.share * rate) for own in candidates.portions(name, quantity) if rate]
    spread = sum_of(portions, None, None).spread((1 - plan.confidence) / max(1, len(plan.candidates) - 1))
    doubts: dict[str | None, list[Remark]] = {}
    for own in portions:
        doubts.setdefault(own.set_name, []).extend(doubts_about_interval((own.runs, own.measured)))
    remarks = in_sets(doubts)
    if spread.why_unbounded:
        remarks.append(Note(f"it cannot be told from any other candidate: {spread.why_unbounded}"))
    elif not any(own.measured.runs or own.measured.seed_values for own in portions):
        remarks.append(Note("nothing that ranks it has rows, so `selection.confidence` counts its score as exact"))
    message = "its score can be compared with the winner's"
    return Finding("passed", message, details=Details(spread=spread), remarks=tuple(remarks))


def _rates(contract: TaskContract, plan: Plan, candidates: Candidates, name: str) -> dict[str, Fraction]:
    """By how much each metric raises the score, with the sign that makes higher better. A clipped one does not."""
    if not plan.terms:
        primary = contract.quantities[str(plan.primary)]
        return {primary.id: Fraction(1 if primary.direction == "higher" else -1)}
    rates = {}
    for term in (term for term in plan.terms if contract.quantities[term.component].metric):
        value = candidates.measured(name, contract.quantities[term.component]).number
        is_clipped = value is not None and not term.lower <= float(value) <= term.upper
        rates[term.component] = Fraction(0) if is_clipped else marginal_rate(plan, term)
    return rates


def sum_of(portions: Sequence[Portion], rivals: Sequence[Portion] | None, constraint: Constraint | None) -> Sum:
    """A constraint needs rows or seeds of every value. For the ranking, a value with neither is exact."""
    addends, rest = [], [np.zeros(1), np.zeros(1)]
    for index, portion in enumerate(portions):
        ours, theirs, weight = portion.measured, rivals[index].measured if rivals else None, float(portion.share)
        present = [ours, theirs] if theirs else [ours]
        if all(arm.runs for arm in present) or (constraint and not any(arm.seed_values for arm in present)):
            arms = arms_of(constraint, ours, theirs, "confidence") if constraint else Arms(ours.runs, (), ours.clusters)
            dataset = (theirs or ours).dataset
            assert dataset is not None
            name = f"the set `{portion.set_name}`" if portion.set_name else "the data"
            addends.append(Addend(name, weight, arms, dataset))
            continue
        for side, arm in enumerate(present):
            factor = constraint.factor if constraint and side else 1
            rest[side] = rest[side] + weight * factor * np.array(arm.seed_values or [arm.number], float)
    return Sum(addends, (rest[0], rest[1]))
