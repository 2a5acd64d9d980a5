"""When a run looks at its verdict before all rows are answered, and how sure each look must be.

This is Haybittle and Peto's design: the looks' errors add up to the rule's own, so it holds for any valid interval.
"""

import math
from statistics import NormalDist

_SHARES = (1 / 16, 1 / 8, 1 / 4, 1 / 2, 3 / 4)
_SHARE_OF_ERROR = 0.01
_LEAST_ROWS, _LEAST_CLUSTERS = 100, 30
_SURE = 3.29  # standard errors, for a rule that states no confidence


def early_sizes(units: int) -> list[int]:
    """How many rows, or whole clusters, each early look takes."""
    return [math.ceil(share * units) for share in _SHARES]


def is_worth_a_look(rows: int, clusters: int | None) -> bool:
    return rows >= _LEAST_ROWS and (clusters is None or clusters >= _LEAST_CLUSTERS)


def early_confidence(confidence: float | None, share: float) -> float:
    """A rule without one is about these very rows, of which less is unknown the larger the `share` that was seen."""
    if confidence is None:
        return NormalDist().cdf(_SURE * math.sqrt(1 - share))
    return 1 - (1 - confidence) * _SHARE_OF_ERROR


def last_confidence(confidence: float, chances_to_pass: int) -> float:
    """What is left for all rows, after this many looks that could have passed."""
    return 1 - (1 - confidence) * (1 - chances_to_pass * _SHARE_OF_ERROR)
