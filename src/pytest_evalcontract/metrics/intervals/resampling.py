"""The bootstrap for a metric that has no statistics, and the checks that it needs of the user's function."""

import math
from collections.abc import Callable

import numpy as np

from pytest_evalcontract.host.errors import EvidenceError, describe_error
from pytest_evalcontract.metrics.scored import Scored, or_nan
from pytest_evalcontract.verdict.numbers import format_number
from pytest_evalcontract.verdict.stats.bootstrap import SEED, Draws, Indexes, resampled

_SHUFFLES = 20
_ROUNDING = 1e-5  # relative; a sum of float32 values changes by less when its order does


def resample(ours: Scored, theirs: Scored, factor: float, confidence: float) -> Draws:
    def difference(candidate: Scored, baseline: Scored) -> Callable[[Indexes], float]:
        return lambda rows: or_nan(lambda: candidate.take(rows).value - factor * baseline.take(rows).value)

    return resampled(len(ours.rows), [difference(*arms) for arms in _with_pseudo_row(ours, theirs)], confidence)


def require_any_order(scored: Scored) -> None:
    """An interval takes rows apart, so it says nothing of a value that depends on their order.

    Where predictions tie, a function may break the ties by order. It passes if the order given is like any other.
    """
    rng, value = np.random.default_rng(SEED), float(scored.value)

    def shuffled() -> float:
        return or_nan(lambda: scored.take(rng.permutation(len(scored.rows))).value)

    if math.isclose(shuffled(), value, rel_tol=_ROUNDING):
        return
    others = np.array([shuffled() for _ in range(_SHUFFLES)])
    predicted = scored.rows.predicted
    can_tie = predicted.dtype.kind != "f" or len(np.unique(predicted)) < len(predicted)
    stands_out = abs(others.mean() - value) > 4 * others.std() + _ROUNDING * abs(value)
    if np.isfinite(others).all() and (stands_out or not can_tie):
        raise EvidenceError(
            f"its function depends on the order of the rows: it gives {format_number(value)}, but about "
            f"{format_number(float(others.mean()))} when they are shuffled, so `confidence` cannot resample them; "
            "put what depends on order into a column of the data and pass it with `columns`, or remove `confidence`"
        )


def why_undefined(ours: Scored, theirs: Scored) -> str:
    """What goes wrong on a sample of the rows."""
    rng, rows = np.random.default_rng(SEED), len(ours.rows)
    for draw in range(200):
        picked = rng.integers(rows, size=rows + 1) if draw % 2 else np.flatnonzero(rng.random(rows) < 0.9)
        try:
            values = [float(arm.take(picked).value) for arm in (ours, theirs)]
        except Exception as error:  # noqa: BLE001 (the user's function may raise anything)
            return f"on a sample of the rows, the metric fails: {describe_error(error)}"
        if not all(map(math.isfinite, values)):
            break
    return "the metric has no finite value on some samples of the rows; add rows of the rarest kind"


def _with_pseudo_row(ours: Scored, theirs: Scored) -> list[tuple[Scored, Scored]]:
    """Both arms with one more row on which they disagree, one way round and then the other."""
    every = np.arange(len(ours.rows))
    disagreement = ours.disagreement(theirs, every)
    extended = np.append(every, disagreement.row)
    one_way = ours.rows.take(extended), theirs.rows.take(extended)
    if disagreement.predictions:
        one_way[0].predicted[-1], one_way[1].predicted[-1] = disagreement.predictions
    other_way = ours.rows.take(extended), theirs.rows.take(extended)
    for target, source in zip(other_way, reversed(one_way), strict=True):
        for field in target.PREDICTED:
            if getattr(target, field) is not None and getattr(source, field) is not None:
                getattr(target, field)[-1] = getattr(source, field)[-1]
    return [(ours.with_rows(candidate), theirs.with_rows(baseline)) for candidate, baseline in (one_way, other_way)]
