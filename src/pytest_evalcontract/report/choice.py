"""Why the winner won: what ranks, by how much it leads, and what the runner-up would need."""

from collections.abc import Iterator
from fractions import Fraction

from pytest_evalcontract.text.wording import join_names
from pytest_evalcontract.verdict.decide import CandidateResult
from pytest_evalcontract.verdict.numbers import as_fraction, format_number, format_signed, nearest_float
from pytest_evalcontract.verdict.ranking import marginal_rate
from pytest_evalcontract.verdict.records import Plan

from .model import ContractReport
from .standing import is_ranking


def reasons(contract: ContractReport) -> list[str]:
    """Empty unless the winner had a rival."""
    ranked = [result for result in contract.in_rank_order() if result.rank is not None]
    if not is_ranking(contract) or contract.winner is None or len(ranked) < 2:
        return []
    rules, (winner, second) = contract.rules, ranked[:2]
    lines = [f"ranked by {_what_ranks(rules)}"]
    if second.rank == winner.rank:
        tied = join_names(result.name for result in ranked if result.rank == winner.rank)
        why = "it is the baseline" if winner.name == rules.baseline else "it is declared first"
        lines.append(
            f"{tied} tie exactly, at {format_number(winner.score)}; a tie goes to the baseline, or else to the "
            f"candidate that is declared first, so {winner.name} wins because {why}"
        )
    else:
        ours, theirs = winner.score or 0.0, second.score or 0.0
        gap = abs(as_fraction(ours) - as_fraction(theirs))
        lead = format_signed(nearest_float(gap)).removeprefix("+")
        lines.append(f"{winner.name} leads {second.name} by {lead}: {_against(ours, theirs)}")
        if rules.terms:
            lines.append(_needs(rules, second, gap))
    if rules.confidence:
        lines.append(
            f"a candidate is behind if its paired interval against {winner.name} shows it to be worse, with "
            f"{rules.confidence:.1%} confidence over all such comparisons"
        )
    if rules.terms:
        lines += [*_better_on_primary(rules, ranked), *_clipped(rules, winner), *_clipped(rules, second)]
    return lines


def _against(ours: float, theirs: float) -> str:
    return f"{format_number(ours, theirs)} against {format_number(theirs, ours)}"


def _what_ranks(rules: Plan) -> str:
    if not rules.terms:
        return f"{rules.primary}, where {'lower' if rules.is_lower_better(rules.primary) else 'higher'} is better"
    terms = []
    for term in rules.terms:
        ends = [format_number(term.lower), format_number(term.upper)]
        worst, best = ends[::-1] if rules.is_lower_better(term.component) else ends
        terms.append(f"{term.component} (weight {format_number(term.weight)}, from {worst} at worst to {best} at best)")
    return f"a score, the weighted mean of {' and '.join(terms)}"


def _needs(rules: Plan, second: CandidateResult, gap: Fraction) -> str:
    """For each term, the value that would close the gap alone, if that lies within the term's bounds."""
    ways = []
    for term, scored in zip(rules.terms, second.terms, strict=True):
        lower, upper, rate = as_fraction(term.lower), as_fraction(term.upper), marginal_rate(rules, term)
        if rate and lower < (needed := min(max(as_fraction(scored.raw), lower), upper) + gap / rate) < upper:
            target = nearest_float(needed)
            ways.append(
                f"{term.component} {'above' if rate > 0 else 'below'} {format_number(target, scored.raw)} "
                f"(it has {format_number(scored.raw, target)})"
            )
    if not ways:
        return f"no one term can put {second.name} ahead, even at its best"
    return f"to win, {second.name} would need {', or '.join(ways)}"


def _better_on_primary(rules: Plan, ranked: list[CandidateResult]) -> Iterator[str]:
    values = {result.name: result.values[str(rules.primary)].value or 0.0 for result in ranked}
    best = (min if rules.is_lower_better(rules.primary) else max)(values, key=values.__getitem__)
    if best != (winner := ranked[0].name):
        figures = _against(values[best], values[winner])
        yield f"{best} has a better {rules.primary} than {winner} ({figures}), but only the score ranks"


def _clipped(rules: Plan, result: CandidateResult) -> Iterator[str]:
    for term, scored in zip(rules.terms, result.terms, strict=True):
        if scored.clipped:
            bound = term.lower if scored.raw < term.lower else term.upper
            yield (
                f"the {term.component} of {result.name} is {format_number(scored.raw, bound)}, which is clipped "
                f"and counts as {format_number(bound)}"
            )
