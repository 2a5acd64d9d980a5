"""A sample's score in an Inspect log, and how Inspect turns it into a number."""

import math
from typing import TYPE_CHECKING, Any

from .reported import reported

if TYPE_CHECKING:
    from inspect_ai.log import EvalLog, EvalSample, EvalSampleReductions, EvalScore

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
