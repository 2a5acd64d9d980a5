"""What an Inspect log says of its samples: what each asked, how it was scored, and what it cost."""

import inspect
import math
import statistics
from collections import defaultdict
from collections.abc import Mapping
from string import ascii_uppercase
from typing import Any

import inspect_ai.scorer
from inspect_ai.log import EvalLog, EvalMetric, EvalSample, EvalSampleReductions, EvalScore
from inspect_ai.model import ModelUsage

from .reported import Basis, Reported, Sample, digest, reported

_KEEP_A_SINGLE_EPOCH = ("mean", "median", "mode", "max", "min")
_TOKENS = ("input_tokens", "output_tokens", "total_tokens")
_SECONDS = ("total_time", "working_time")
_GRADES = {"C": 1.0, "P": 0.5, "I": 0.0, "N": 0.0}
_WORDS = {"yes": 1.0, "true": 1.0, "no": 0.0, "false": 0.0}


def samples_of(log: EvalLog) -> dict[str, Sample]:
    return {str(sample.id): Sample(digest(_targets(sample)), digest(_input(sample))) for sample in log.samples or ()}


def basis_of(log: EvalLog, samples: Mapping[str, Sample], score: EvalScore, metric: EvalMetric) -> Basis:
    """The solver, the model and its limits are left out: they are what is being tested."""
    epochs, reducer = log.eval.config.epochs or 1, score.reducer or "mean"
    if epochs == 1 and reducer in _KEEP_A_SINGLE_EPOCH:
        reducer = "mean"
    scoring: dict[str, str | bytes] = {"the scorer": score.scorer, "the epoch reducer": reducer}
    if reducer != "mean":  # more epochs only steady a mean, but they raise a maximum
        scoring["the number of epochs"] = str(epochs)
    scoring |= _arguments("scorer", score.scorer, score.params)
    scoring |= _arguments("metric", metric.group or metric.name, metric.params)
    if grader := _grader(log, score):
        scoring["the grading model"] = grader
    return Basis(samples, scoring, {"the task's version": str(log.eval.task_version)})


def _targets(sample: EvalSample) -> list[str]:
    """A letter stands for its choice, so that shuffled choices keep their target and other questions do not."""
    targets = [sample.target] if isinstance(sample.target, str) else sample.target
    choices = dict(zip(ascii_uppercase, sample.choices or (), strict=False))
    return sorted(choices.get(target, target) for target in targets)


def _input(sample: EvalSample) -> object:
    if isinstance(sample.input, str):
        return sample.input, sample.choices
    # A message's id is drawn at random for each run.
    return [message.model_dump(include={"role", "content"}) for message in sample.input], sample.choices


def _built_in(name: str) -> Any:
    found = getattr(inspect_ai.scorer, name.removeprefix("inspect_ai/"), None)
    return found if inspect.isfunction(found) else None


def _arguments(owner: str, name: str, given: Mapping[str, Any]) -> dict[str, bytes]:
    """Without those that only spell out a default of Inspect's."""
    function = _built_in(name)
    parameters = inspect.signature(function).parameters if function else {}
    return {
        f"the {owner}'s `{key[:80]}`": digest(value)
        for key, value in given.items()
        if key not in parameters or parameters[key].default != value
    }


def _grader(log: EvalLog, score: EvalScore) -> str | None:
    """The model that grades, unless the scorer's own arguments name it."""
    is_model_graded = score.scorer.startswith("model_graded_")
    if score.params.get("model") or (_built_in(score.scorer) and not is_model_graded):
        return None
    role = (log.eval.model_roles or {}).get(str(score.params.get("model_role", "grader")))
    if role:
        return ", ".join(config.model for config in (role if isinstance(role, list) else [role]))
    return log.eval.model if is_model_graded else None


def sample_value(sample: EvalSample, score: EvalScore) -> Any:
    given = (sample.scores or {}).get(score.scorer)
    return part_of(given.value, score) if given else None


def part_of(value: Any, score: EvalScore) -> Any:
    """A scorer that returns a mapping may have a score for each of its keys."""
    return value.get(score.name) if isinstance(value, dict) and score.name != score.scorer else value


def reduction_of(log: EvalLog, score: EvalScore) -> EvalSampleReductions | None:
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


def costs(samples: list[EvalSample]) -> dict[str, Reported]:
    """The mean of each cost over the samples, with each sample's mean over its epochs as its row."""
    return {name: _mean_cost(samples, name) for name in (*_TOKENS, *_SECONDS)}


def _mean_cost(samples: list[EvalSample], name: str) -> Reported:
    epochs: dict[str, list[float]] = defaultdict(list)
    for sample in samples:
        if (cost := _cost(sample, name)) is not None:
            epochs[str(sample.id)].append(cost)
    if lacking := len(samples) - sum(map(len, epochs.values())):
        return Reported(None, note=f"not recorded for {lacking:,} of {len(samples):,} samples")
    rows = {sample_id: statistics.fmean(values) for sample_id, values in epochs.items()}
    return Reported(statistics.fmean(rows.values()), len(rows), rows)


def _cost(sample: EvalSample, name: str) -> float | None:
    if name in _SECONDS:
        seconds: float | None = getattr(sample, name)
        return seconds
    if not sample.model_usage:
        return None
    # The grader's tokens are no cost of the system that is being tested.
    grading = _tokens(sample.role_usage["grader"], name) if "grader" in sample.role_usage else 0
    return float(sum(_tokens(usage, name) for usage in sample.model_usage.values()) - grading)


def _tokens(usage: ModelUsage, name: str) -> int:
    """Inspect's `input_tokens` leaves out the cached ones. In older logs it may hold them, as the total then shows."""
    count: int = getattr(usage, name)
    if name != "input_tokens":
        return count
    cached = (usage.input_tokens_cache_read or 0) + (usage.input_tokens_cache_write or 0)
    holds_cached = cached <= count and count + usage.output_tokens == usage.total_tokens
    return count if holds_cached else count + cached
