"""Inspect AI's logs. Inspect averages whichever samples finished, so only a whole log gives values."""

from collections import Counter, defaultdict
from dataclasses import replace
from io import BytesIO
from pathlib import Path
from typing import Any, Literal

from inspect_ai.log import EvalLog, EvalMetric, EvalResults, EvalSample, EvalScore, read_eval_log
from pydantic import JsonValue

from pytest_evalcontract.contract.doubts import Note, Remark
from pytest_evalcontract.host.errors import EvidenceError
from pytest_evalcontract.text.utf8 import decode

from .inspect_edits import require_fresh_header
from .inspect_samples import basis_of, costs, is_blank, part_of, reduction_of, sample_value, samples_of, to_number
from .reported import Basis, Reported, ReportedValues, columns_of, reported, scalars, with_rows

_TRANSCRIPT = {"messages", "events", "store", "attachments"}
_MEANS = ("accuracy", "mean")
# Inspect's metrics that read whatever is not a number as 0, unless they are given a `to_float`.
_CONVERTING = (*_MEANS, "stderr", "bootstrap_stderr", "std", "var", "ci", "ci_wilson")


def read_inspect_log(path: Path, container: Literal["eval", "json"]) -> ReportedValues:
    log = _read(path, container)
    if fault := _unfinished(log) or _unscored(log):
        raise EvidenceError(f"{path.name}: {fault}")
    if not log.samples:
        raise EvidenceError(
            f"{path.name}: the Inspect log holds no samples, and its header does not show that each has a usable "
            "score; run it without `--no-log-samples`"
        )
    assert log.results is not None
    remarks: list[Remark] = [*require_fresh_header(log, log.results, path.name), *_limits_reached(log.samples)]
    samples = samples_of(log)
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
        metric = score.metrics[name]
        entries[key] = replace(_value(log, score, metric), basis=basis_of(log, samples, score, metric))
        for short in {name, f"{score.name}/{name}", f"{score.scorer}/{name}", f"{owner}/{name}"}:
            short_keys[short].append(key)
    taken = {*short_keys, *(score.name for score in log.results.scores)}
    entries |= {
        key: replace(cost, basis=Basis(samples)) for key, cost in costs(log.samples).items() if key not in taken
    }
    # A solver can write metadata too, so epochs may differ. The first one counts.
    latest_first = sorted(log.samples, key=lambda sample: -sample.epoch)
    return ReportedValues(
        "inspect",
        _details(log, log.results),
        entries=entries,
        short_keys=dict(short_keys),
        remarks=remarks,
        columns=columns_of({str(sample.id): scalars(sample.metadata or {}) for sample in latest_first}),
        clusters=_declared_clusters(log.results),
    )


def _declared_clusters(results: EvalResults) -> list[str]:
    arguments = (_innermost(metric)[1] for score in results.scores for metric in score.metrics.values())
    return sorted({params["cluster"] for params in arguments if isinstance(params.get("cluster"), str)})


def _innermost(metric: EvalMetric) -> tuple[str, dict[str, Any]]:
    """The name and arguments of the metric that reads the scores, such as `accuracy` in `grouped(accuracy(), ...)`."""
    name, params = metric.group or metric.name, metric.params
    while isinstance(inner := params.get("metric"), dict):
        name, params = str(inner.get("name")), inner.get("params") or {}
    return name, params


def _read(path: Path, container: Literal["eval", "json"]) -> EvalLog:
    try:
        # Inspect's own decoding takes no byte order mark.
        source = path.absolute() if container == "eval" else BytesIO(decode(path.read_bytes()).encode())
        return read_eval_log(source, format=container, exclude_fields=_TRANSCRIPT if container == "eval" else None)
    except Exception as error:  # noqa: BLE001 - a damaged file fails in the zip, zstd, JSON or pydantic layer
        # Only the first line: pydantic's others quote the log, whose model arguments may hold a key.
        cause = str(error).partition("\n")[0][:200]
        raise EvidenceError(f"{path.name}: Inspect cannot read this log: {type(error).__name__}: {cause}") from None


def _unfinished(log: EvalLog) -> str | None:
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
    if samples and len(samples) != total:
        return f"the Inspect log holds {len(samples):,} samples, but its values are of {total:,}"
    return None


def _limits_reached(samples: list[EvalSample]) -> list[Note]:
    """Inspect scores what a sample had when it was stopped, and calls it completed."""
    stopped = Counter(sample.limit.type for sample in samples if sample.limit)
    return [
        Note(f"{count:,} of {len(samples):,} samples were stopped by Inspect's {kind} limit, and scored as they stood")
        for kind, count in sorted(stopped.items())
    ]


def _unscored(log: EvalLog) -> str | None:
    total = log.results.total_samples if log.results else len(log.samples or ())
    # A score that no sample has is no partial mean: it stays a missing value, and harms only rules that use it.
    scores = [score for score in log.results.scores if score.scored_samples != 0] if log.results else []
    if not any(score.metrics for score in scores):
        return f"the Inspect log is unscored: 0 of {total:,} samples have a score; run `inspect score` on it"
    distinct = total // (log.eval.config.epochs or 1)
    for score in scores:
        # The header counts samples after their epochs are merged, which hides one unscored epoch.
        if lacking := sum(is_blank(sample_value(sample, score)) for sample in log.samples or ()):
            scored, expected = len(log.samples or ()) - lacking, total
        elif score.unscored_samples or score.scored_samples not in (None, distinct, total):
            scored = score.scored_samples or 0
            expected = max(distinct, scored + (score.unscored_samples or 0))
        else:
            continue
        return f"`{score.name}` scored only {scored:,} of {expected:,} samples; its values leave the others out"
    return None


def _value(log: EvalLog, score: EvalScore, metric: EvalMetric) -> Reported:
    if score.scored_samples == 0:
        return Reported(None, 0, note="undefined: no sample has this score")
    found = reported(metric.value, score.scored_samples)
    if found.value is None:
        return found
    if unread := _counted_as_zero(log, score, metric):
        return Reported(None, found.support, note=f"not a number for {unread:,} samples, which Inspect counted as 0")
    # The name matters too: a standard error can equal the mean by chance.
    is_mean = metric.name.removeprefix("inspect_ai/") in _MEANS and not (metric.params or metric.group)
    if is_mean and (reduction := reduction_of(log, score)):
        numbers = {str(sample.sample_id): to_number(part_of(sample.value, score)) for sample in reduction.samples}
        return with_rows(found, numbers)
    return found


def _counted_as_zero(log: EvalLog, score: EvalScore, metric: EvalMetric) -> int:
    """The samples whose score is no number, and became 0 in the metric or in the epoch reducer before it."""
    name, params = _innermost(metric)

    def read_by_metric(value: Any) -> Any:
        return value.get(params.get("key")) if name == "aggregate" and isinstance(value, dict) else value

    values = ((str(sample.id), read_by_metric(sample_value(sample, score))) for sample in log.samples or ())
    unread = [(sample_id, value) for sample_id, value in values if to_number(value) is None]
    if name.removeprefix("inspect_ai/") in _CONVERTING and "to_float" not in params:
        return len(unread)
    reduction = reduction_of(log, score)
    converted = {
        str(sample.sample_id)
        for sample in (reduction.samples if reduction else ())
        if isinstance(read_by_metric(part_of(sample.value, score)), int | float)
    }
    return sum(isinstance(value, str) and sample_id in converted for sample_id, value in unread)


def _details(log: EvalLog, results: EvalResults) -> dict[str, JsonValue]:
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
