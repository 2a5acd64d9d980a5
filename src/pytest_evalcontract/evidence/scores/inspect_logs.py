"""Inspect AI's logs. Inspect averages whichever samples finished, so only a whole log gives values."""

import math
from collections import Counter, defaultdict
from dataclasses import replace
from io import BytesIO
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from pytest_evalcontract.host.errors import EvidenceError, require
from pytest_evalcontract.text.utf8 import decode

from .reported import Reported, Scores, reported

if TYPE_CHECKING:
    from inspect_ai.log import EvalLog, EvalMetric, EvalResults, EvalSample, EvalScore
    from pydantic import JsonValue

_TRANSCRIPT = {"messages", "events", "store", "attachments"}
_MEANS = ("accuracy", "mean")
_GRADES = {"C": 1.0, "P": 0.5, "I": 0.0, "N": 0.0}
_WORDS = {"yes": 1.0, "true": 1.0, "no": 0.0, "false": 0.0}


def read_inspect_log(path: Path, container: Literal["eval", "json"]) -> Scores:
    log = _read(path, container)
    if fault := _unfinished(log) or _unscored(log):
        raise EvidenceError(f"{path.name}: {fault}")
    if not log.samples:
        raise EvidenceError(
            f"{path.name}: the Inspect log holds no samples, and its header does not show that each has a usable "
            "score; run it without `--no-log-samples`"
        )
    assert log.results is not None
    found = [(score, name) for score in log.results.scores for name in score.metrics]
    uses = Counter(f"{score.name}/{name}" for score, name in found)
    entries: dict[str, Reported] = {}
    short_keys: dict[str, list[str]] = defaultdict(list)
    for score, name in found:
        # A scorer that returns a mapping has a score for each key, and each epoch reducer repeats them all.
        owner = score.name if score.name == score.scorer else f"{score.scorer}/{score.name}"
        key = f"{score.name}/{name}"
        if uses[key] > 1:
            key = "/".join(filter(None, (owner, score.reducer, name)))
        if key in entries:
            raise EvidenceError(f"{path.name}: the metric `{key}` appears twice")
        entries[key] = _value(log, score, score.metrics[name])
        for short in {name, f"{score.name}/{name}", f"{score.scorer}/{name}", f"{owner}/{name}"}:
            short_keys[short].append(key)
    return Scores("inspect", _details(log, log.results), None, entries, dict(short_keys))


def _read(path: Path, container: Literal["eval", "json"]) -> "EvalLog":
    read = require("inspect_ai.log", "inspect").read_eval_log
    try:
        # Inspect's own decoding takes no byte order mark.
        source = path.absolute() if container == "eval" else BytesIO(decode(path.read_bytes()).encode())
        log: EvalLog = read(source, format=container, exclude_fields=_TRANSCRIPT if container == "eval" else None)
    except Exception as error:  # noqa: BLE001 - a damaged file fails in the zip, zstd, JSON or pydantic layer
        # Only the first line: pydantic's others quote the log, whose model arguments may hold a key.
        cause = str(error).partition("\n")[0][:200]
        raise EvidenceError(f"{path.name}: Inspect cannot read this log: {type(error).__name__}: {cause}") from None
    return log


def _unfinished(log: "EvalLog") -> str | None:
    samples, epochs = log.samples or [], log.eval.config.epochs or 1
    failed = sum(sample.error is not None for sample in samples)
    if log.results:
        total, completed = log.results.total_samples, log.results.completed_samples
    else:
        total = len(log.eval.dataset.sample_ids or ()) * epochs or (log.eval.dataset.samples or 0) * epochs
        completed = len(samples) - failed
    counts = f"{completed:,} of {total:,} samples completed"
    # The run's error text is left in the log: a provider's message may quote a key.
    if log.status != "success":
        return f"the Inspect run did not finish (status `{log.status}`): {counts}; finish it with `inspect eval-retry`"
    if log.invalidated:
        struck = sum(sample.invalidation is not None for sample in samples)
        return f"the Inspect log was invalidated ({struck:,} of {total:,} samples); run those samples again"
    if completed != total or failed or not total:
        failures = f" ({failed:,} failed)" if failed else ""
        return f"the Inspect log says `success`, but only {counts}{failures}; its values leave the others out"
    return None


def _unscored(log: "EvalLog") -> str | None:
    total = log.results.total_samples if log.results else len(log.samples or ())
    # A score that no sample has is no partial mean: it stays a missing value, and harms only rules that use it.
    scores = [score for score in log.results.scores if score.scored_samples != 0] if log.results else []
    if not any(score.metrics for score in scores):
        return f"the Inspect log is unscored: 0 of {total:,} samples have a score; run `inspect score` on it"
    distinct = total // (log.eval.config.epochs or 1)
    for score in scores:
        # The header counts samples after their epochs are merged, which hides one unscored epoch.
        if lacking := sum(_is_blank(_sample_value(sample, score)) for sample in log.samples or ()):
            scored, expected = len(log.samples or ()) - lacking, total
        elif score.unscored_samples or score.scored_samples not in (None, distinct, total):
            scored = score.scored_samples or 0
            expected = max(distinct, scored + (score.unscored_samples or 0))
        else:
            continue
        return f"`{score.name}` scored only {scored:,} of {expected:,} samples; its values leave the others out"
    return None


def _sample_value(sample: "EvalSample", score: "EvalScore") -> Any:
    given = (sample.scores or {}).get(score.scorer)
    return _part(given.value, score) if given else None


def _part(value: Any, score: "EvalScore") -> Any:
    return value.get(score.name) if isinstance(value, dict) and score.name != score.scorer else value


def _is_blank(value: Any) -> bool:
    return value is None or (isinstance(value, float) and math.isnan(value))


def _number(value: Any) -> float | None:
    """Inspect's `value_to_float`, which cannot be used here because it turns what it does not know into 0."""
    if isinstance(value, str):
        value = _GRADES.get(value, _WORDS.get(value.lower(), value))
    try:
        return reported(float(value)).value
    except (TypeError, ValueError, OverflowError):
        return None


def _value(log: "EvalLog", score: "EvalScore", metric: "EvalMetric") -> Reported:
    if score.scored_samples == 0:
        return Reported(None, 0, note="undefined: no sample has this score")
    found = reported(metric.value, score.scored_samples)
    # The name matters too: a standard error can equal the mean by chance.
    if found.value is None or metric.name.removeprefix("inspect_ai/") not in _MEANS or metric.params or metric.group:
        return found
    if unread := sum(_number(_sample_value(sample, score)) is None for sample in log.samples or ()):
        return Reported(None, found.support, note=f"not a number for {unread:,} samples, which Inspect counted as 0")
    for reduction in log.reductions or ():
        if (reduction.scorer, reduction.reducer) == (score.scorer, score.reducer):
            numbers = ((sample.sample_id, _number(_part(sample.value, score))) for sample in reduction.samples)
            rows = {str(sample_id): number for sample_id, number in numbers if number is not None}
            if rows and len(rows) == len(reduction.samples):
                mean = math.fsum(number / len(rows) for number in rows.values())
                if math.isclose(mean, found.value, rel_tol=1e-9, abs_tol=1e-12):
                    return replace(found, rows=rows)
    return found


def _details(log: "EvalLog", results: "EvalResults") -> "dict[str, JsonValue]":
    """Named fields only: arguments, addresses and metadata may hold secrets."""
    return {
        "task": log.eval.task,
        "task_version": log.eval.task_version,
        "model": log.eval.model,
        "status": log.status,
        "seed": log.plan.config.seed if log.plan.config.seed is not None else log.eval.model_generate_config.seed,
        "epochs": log.eval.config.epochs,
        "dataset_samples": log.eval.dataset.samples,
        "total_samples": results.total_samples,
        "completed_samples": results.completed_samples,
        "packages": dict(log.eval.packages),
    }
