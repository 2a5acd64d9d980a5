"""Whether an Inspect log's header still follows from its samples, whose scores can be edited after the run."""

import logging
import math
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from inspect_ai.log import EvalLog, EvalResults, EvalSampleReductions, recompute_metrics
from inspect_ai.scorer import Score
from inspect_ai.scorer._reducer import create_reducers

from pytest_evalcontract.contract.doubts import Assumption, Doubt
from pytest_evalcontract.host.errors import EvidenceError
from pytest_evalcontract.text.wording import join_names

from .inspect_samples import is_blank, reduction_of, to_number

_REMEDY = "run `inspect_ai.log.recompute_metrics` on the log, and write it again"


def require_fresh_header(log: EvalLog, results: EvalResults, name: str) -> list[Doubt]:
    """Refuses a header that is known to be stale, and returns a doubt where that cannot be told."""
    edited = {
        scorer for sample in log.samples or () for scorer, score in (sample.scores or {}).items() if score.history
    }
    unchecked = {score.scorer for score in results.scores if reduction_of(log, score) is None}
    with _quietly():
        for reduction in log.reductions or ():
            # A reducer that the task names may convert values in a way of its own, which the log does not record.
            if log.eval.config.epochs_reducer and reduction.scorer not in edited and not _is_plain(log):
                continue
            stale = _stale_samples(log, reduction)
            if stale is None:
                unchecked.add(reduction.scorer)
            elif stale:
                raise EvidenceError(
                    f"{name}: `{reduction.scorer}` was edited after the log's metrics were computed, in the samples "
                    f"{join_names(stale)}; {_REMEDY}"
                )
        doubtful = join_names(sorted(edited & unchecked))
        is_fresh = _recomputes_alike(log, results) if doubtful else True
    if is_fresh is None:
        cause = f"scores of {doubtful} were edited, and {name} does not show whether its metrics were computed again"
        return [Doubt(Assumption.METRICS_ARE_RECOMPUTED, f"{cause}; run the evaluation again")]
    if not is_fresh:
        raise EvidenceError(f"{name}: {doubtful} was edited after the log's metrics were computed; {_REMEDY}")
    return []


def _is_plain(log: EvalLog) -> bool:
    """Whether every score is a grade of right or wrong, which any conversion reads alike."""
    scores = (score for sample in log.samples or () for score in (sample.scores or {}).values())
    return all(score.value in ("C", "I") for score in scores)


def _stale_samples(log: EvalLog, reduction: EvalSampleReductions) -> list[str] | None:
    """Merges the epochs again. This needs no metric, so it also covers the task's own. None: the reducer is unknown."""
    epochs: dict[str, list[Score]] = defaultdict(list)
    for sample in log.samples or ():
        if score := (sample.scores or {}).get(reduction.scorer):
            epochs[str(sample.id)].append(score)
    stored = {str(sample.sample_id): sample.value for sample in reduction.samples}
    try:
        (reducer,) = create_reducers(reduction.reducer or "mean")
        return [name for name, scores in epochs.items() if not _could_give(reducer, scores, stored.get(name))]
    except Exception:  # noqa: BLE001 (a reducer of the task's own is not registered here, or may raise anything)
        return None


def _could_give(reducer: Any, scores: list[Score], stored: Any) -> bool:
    # `mode` and its like break a tie by the order in which the epochs finished, which the log does not keep.
    orders = ([score, *scores[:at], *scores[at + 1 :]] for at, score in enumerate(scores))
    is_as_scored = len(scores) == 1 and _alike(scores[0].value, stored)
    return is_as_scored or any(_alike(reducer(order).value, stored) for order in orders)


def _alike(first: Any, second: Any) -> bool:
    if isinstance(first, dict) and isinstance(second, dict):
        return first.keys() == second.keys() and all(_alike(first[key], second[key]) for key in first)
    if isinstance(first, list) and isinstance(second, list):
        return len(first) == len(second) and all(map(_alike, first, second))
    one, other = to_number(first), to_number(second)
    if one is not None and other is not None:
        return math.isclose(one, other, rel_tol=1e-9, abs_tol=1e-12)
    return first == second or (is_blank(first) and is_blank(second))


def _recomputes_alike(log: EvalLog, results: EvalResults) -> bool | None:
    """None: a metric or reducer is the task's own, and its code is not run here."""
    again = log.model_copy()
    try:
        recompute_metrics(again)
    except Exception:  # noqa: BLE001 (Inspect fails in several ways on what it cannot rebuild)
        return None
    return again.results is not None and _alike(_values(results, results), _values(again.results, results))


def _values(results: EvalResults, header: EvalResults) -> dict[tuple[str | None, ...], float]:
    """The metrics of the header's scorers, without those that are drawn at random."""
    scorers = {score.scorer for score in header.scores}
    return {
        (score.scorer, score.name, score.reducer, name): metric.value
        for score in results.scores
        for name, metric in score.metrics.items()
        if score.scorer in scorers and "bootstrap" not in f"{metric.name} {metric.params}"
    }


@contextmanager
def _quietly() -> Iterator[None]:
    """Inspect logs a warning for each text that it cannot convert. Those are reported once, with the value."""
    logger = logging.getLogger("inspect_ai")
    level = logger.level
    logger.setLevel(logging.ERROR)
    try:
        yield
    finally:
        logger.setLevel(level)
