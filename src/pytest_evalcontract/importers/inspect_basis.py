"""What an Inspect log says of its samples and of how they were scored."""

import inspect
from collections.abc import Mapping
from string import ascii_uppercase
from typing import TYPE_CHECKING, Any

from .reported import Basis, Sample, digest

if TYPE_CHECKING:
    from inspect_ai.log import EvalLog, EvalMetric, EvalSample, EvalScore

_KEEP_A_SINGLE_EPOCH = ("mean", "median", "mode", "max", "min")


def samples_of(log: "EvalLog") -> dict[str, Sample]:
    return {str(sample.id): Sample(digest(_targets(sample)), digest(_input(sample))) for sample in log.samples or ()}


def basis_of(log: "EvalLog", samples: Mapping[str, Sample], score: "EvalScore", metric: "EvalMetric") -> Basis:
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


def _targets(sample: "EvalSample") -> list[str]:
    """A letter stands for its choice, so that shuffled choices keep their target and other questions do not."""
    targets = [sample.target] if isinstance(sample.target, str) else sample.target
    choices = dict(zip(ascii_uppercase, sample.choices or (), strict=False))
    return sorted(choices.get(target, target) for target in targets)


def _input(sample: "EvalSample") -> object:
    if isinstance(sample.input, str):
        return sample.input, sample.choices
    # A message's id is drawn at random for each run.
    return [message.model_dump(include={"role", "content"}) for message in sample.input], sample.choices


def _built_in(name: str) -> Any:
    import inspect_ai.scorer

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


def _grader(log: "EvalLog", score: "EvalScore") -> str | None:
    """The model that grades, unless the scorer's own arguments name it."""
    is_model_graded = score.scorer.startswith("model_graded_")
    if score.params.get("model") or (_built_in(score.scorer) and not is_model_graded):
        return None
    role = (log.eval.model_roles or {}).get(str(score.params.get("model_role", "grader")))
    if role:
        return ", ".join(config.model for config in (role if isinstance(role, list) else [role]))
    return log.eval.model if is_model_graded else None
