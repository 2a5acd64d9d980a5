"""Scores and ranks, in exact fractions."""

from bisect import bisect_right
from collections.abc import Mapping
from fractions import Fraction

from .numbers import as_fraction, format_number
from .records import Frozen, Plan, Term


class OutOfRange(Exception):
    """A term that refuses a value outside its bounds."""


class TermScore(Frozen):
    component: str
    raw: float
    utility: float
    contribution: float
    clipped: bool


def weighted_sum(plan: Plan, values: Mapping[str, float]) -> tuple[float, tuple[TermScore, ...]]:
    total = Fraction(0)
    scores = []
    for term in plan.terms:
        raw = values[term.component]
        position = (as_fraction(raw) - as_fraction(term.lower)) / _span(term)
        clipped = not 0 <= position <= 1
        if clipped and term.out_of_range == "refuse":
            bounds = f"{format_number(term.lower)} to {format_number(term.upper)}"
            raise OutOfRange(f"{term.component} is {raw!r}, outside {bounds}, and its term says `out_of_range: refuse`")
        position = min(max(position, Fraction(0)), Fraction(1))
        utility = 1 - position if plan.is_lower_better(term.component) else position
        contribution = _share(plan, term) * utility
        total += contribution
        scores.append(
            TermScore(
                component=term.component,
                raw=raw,
                utility=float(utility),
                contribution=float(contribution),
                clipped=clipped,
            )
        )
    return float(total), tuple(scores)


def marginal_rate(plan: Plan, term: Term) -> Fraction:
    """The change in score for one more unit of the term's component, within its bounds."""
    rate = _share(plan, term) / _span(term)
    return -rate if plan.is_lower_better(term.component) else rate


def ranks(scores: Mapping[str, float]) -> dict[str, int]:
    """One more than the number of strictly higher scores, so ties share a rank: 1, 1, 3."""
    ordered = sorted(scores.values())
    return {name: 1 + len(ordered) - bisect_right(ordered, score) for name, score in scores.items()}


def _span(term: Term) -> Fraction:
    return as_fraction(term.upper) - as_fraction(term.lower)


def _share(plan: Plan, term: Term) -> Fraction:
    return as_fraction(term.weight) / sum(as_fraction(other.weight) for other in plan.terms)
