"""What an Inspect log holds for each sample: its scores as numbers, its metadata, its tokens and its seconds."""

import math
import statistics
from collections import defaultdict
from typing import TYPE_CHECKING, Any

from .reported import Columns, Reported, columns_of, reported, scalars

if TYPE_CHECKING:
    from inspect_ai.log import EvalLog, EvalSample, EvalSampleReductions, EvalScore
    from inspect_ai.model import ModelUsage

_TOKENS = ("input_tokens", "output_tokens", "total_tokens")
_SECONDS = ("total_time", "working_time")
_GRADES = {"C": 1.0, "P": 0.5, "I": 0.0, "N": 0.0}
_WORDS = {"yes": 1.0, "true": 1.0, "no": 0.0, "false": 0.0}


def sample_value(sample: "EvalSample", score: "EvalScore") -> Any:
    given = (sample.scores or {}).get(score.scorer)
    return part_of(given.value, score) if given else None


def part_of(value: Any, score: "EvalScore") -> Any:
    """A scorer that returns a mapping may have a score for each of its keys."""
    return value.get(score.name) if isinstance(value, dict) and score.name != score.scorer else value


def reduction_of(log: "EvalLog", score: "EvalScore") -> "EvalSampleReductions | None":
    """What the score's metrics were computed from: one value a sample, after its epochs were merged."""
    wanted = score.scorer, score.reducer
    return next((found for found in log.reductions or () if (found.scorer, found.reducer) == wanted), None)


def is_blank(value: Any) -> bool:
    return value is None or (isinstance(value, float) and math.isnan(value))


def to_number(value: Any) -> float | None:
    """Inspect's `value_to_float`, which cannot be used here because it turns what it does not know into 0."""
    if isinstance(value, str):
        value = _GRADES.get(value, _WORDS.get(value.lower(), value))
    try:
        return reported(float(value)).value
    except (TypeError, ValueError, OverflowError):
        return None


def metadata_columns(samples: "list[EvalSample]") -> Columns:
    """A solver can write metadata too, so epochs may differ. The first one counts."""
    latest_first = sorted(samples, key=lambda sample: -sample.epoch)
    return columns_of({str(sample.id): scalars(sample.metadata or {}) for sample in latest_first})


def costs(samples: "list[EvalSample]") -> dict[str, Reported]:
    """The mean of each cost over the samples, with each sample's mean over its epochs as its row."""
    return {name: _mean_cost(samples, name) for name in (*_TOKENS, *_SECONDS)}


def _mean_cost(samples: "list[EvalSample]", name: str) -> Reported:
    epochs: dict[str, list[float]] = defaultdict(list)
    for sample in samples:
        if (cost := _cost(sample, name)) is not None:
            epochs[str(sample.id)].append(cost)
    if lacking := len(samples) - sum(map(len, epochs.values())):
        return Reported(None, note=f"not recorded for {lacking:,} of {len(samples):,} samples")
    rows = {sample_id: statistics.fmean(values) for sample_id, values in epochs.items()}
    return Reported(statistics.fmean(rows.values()), len(rows), rows)


def _cost(sample: "EvalSample", name: str) -> float | None:
    if name in _SECONDS:
        seconds: float | None = getattr(sample, name)
        return seconds
    if not sample.model_usage:
        return None
    # The grader's tokens are no cost of the system that is being tested.
    grading = _tokens(sample.role_usage["grader"], name) if "grader" in sample.role_usage else 0
    return float(sum(_tokens(usage, name) for usage in sample.model_usage.values()) - grading)


def _tokens(usage: "ModelUsage", name: str) -> int:
    """Inspect's `input_tokens` leaves out the cached ones. In older logs it may hold them, as the total then shows."""
    count: int = getattr(usage, name)
    if name != "input_tokens":
        return count
    cached = (usage.input_tokens_cache_read or 0) + (usage.input_tokens_cache_write or 0)
    holds_cached = cached <= count and count + usage.output_tokens == usage.total_tokens
    return count if holds_cached else count + cached
