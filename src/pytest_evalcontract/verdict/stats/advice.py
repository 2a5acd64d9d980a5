"""How much more evidence would decide an inconclusive comparison."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from statistics import NormalDist

from pytest_evalcontract.verdict.limits import Limit

from .noise import Noise

_POWER = 0.8
_MOST_GROWTH = 1e6


@dataclass(frozen=True)
class Size:
    """How much evidence there is."""

    count: int
    noun: str  # `rows` or `clusters`


def what_would_decide(limit: Limit, estimate: float, noise: Noise, confidence: float, size: Size | None) -> str:
    """The size at which an equally good candidate would pass four times in five.

    Where that is no help, as with no tolerance, it is the size at which this estimate would be decided as often.
    """
    allowance = float(limit.allowance())
    if_equal = float(limit.distance(limit.baseline or 0))
    aims = [(abs(estimate - allowance), "would, if the estimate stays where it is")]
    if (
        limit.baseline is not None
        and limit.admits(if_equal)
        and not _decides(noise, abs(if_equal - allowance), confidence)
    ):
        aims.insert(0, (abs(if_equal - allowance), "would let an equally good candidate pass 4 times in 5"))
    for gap, promise in aims:
        if needed := _needed(noise, gap, confidence, size):
            return f"about {needed} {promise}"
    return f"the estimate is at the limit, so more {size.noun if size else 'seeds'} will not"


def _needed(noise: Noise, gap: float, confidence: float, size: Size | None) -> str | None:
    """Grows the larger term of the noise and, if that alone cannot do it, both."""
    seeds = max((term.seeds for term in noise.seeds), default=0)

    def rows_text(growth: float) -> str:
        return f"{max(size.count + 1, math.ceil(size.count * growth)):,} {size.noun} like these" if size else ""

    def seeds_text(growth: float) -> str:
        return f"{max(seeds + 1, math.ceil(seeds * growth)):,} seeds"

    by_both = _least_growth(lambda growth: _decides(noise.grown(growth, growth), gap, confidence))
    if by_both is None:
        return None
    if size is None or not seeds:
        return rows_text(by_both) or seeds_text(by_both)
    grows_seeds = noise.of_seeds > noise.rows
    alone = _least_growth(
        lambda growth: _decides(noise.grown(1, growth) if grows_seeds else noise.grown(growth, 1), gap, confidence)
    )
    if alone is not None and alone <= 3 * by_both:
        return seeds_text(alone) if grows_seeds else rows_text(alone)
    both = [seeds_text(by_both), rows_text(by_both)]
    return " and ".join(both if grows_seeds else reversed(both))


def _decides(noise: Noise, gap: float, confidence: float) -> bool:
    # Where no row differs, the pseudo-row alone sets a bootstrap's bound.
    of_pseudo_row = -noise.step * noise.units * math.expm1(math.log(1 - confidence) / noise.units) if noise.step else 0
    reach = max(noise.half_width(confidence), of_pseudo_row)
    return reach + NormalDist().inv_cdf(_POWER) * math.sqrt(noise.variance) < gap


def _least_growth(is_enough: Callable[[float], bool]) -> float | None:
    low, high = 1.0, _MOST_GROWTH
    if not is_enough(high):
        return None
    while high / low > 1.003:
        middle = math.sqrt(low * high)
        low, high = (low, middle) if is_enough(middle) else (middle, high)
    return high
