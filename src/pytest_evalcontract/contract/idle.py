"""Keys that are written where they can have no effect, which is a fault.

No rule here asks about all of a task's candidates, since a hook may add more.
"""

from collections.abc import Iterable, Iterator, Mapping

from .common import Candidate, Tolerance
from .errors import Fault
from .model import Quantity
from .task.schema import LATENCY, Constraint, TaskFile
from .validation.schema import CheckConstraint, ValidationFile
from .yaml.fields import Node

_NOT_CALLED = "no `model` or `predict` makes this candidate's predictions; a measurement follows its own `protocol`"
_NOTHING_TO_CHECK = "there are no `checks` or `artifacts`, so no candidate's files are looked at"
_NO_PROGRAM = "there is no check or `setup` to receive it"


def idle_in_task(file: TaskFile, quantities: Mapping[str, Quantity]) -> Iterator[Fault]:
    for entry in file.candidates.values():
        yield from _in_candidate(entry, file, quantities)
    # A SIDERIUS template fills in `classes` by itself, and a health check may count them.
    if file.data and file.data.task == "regression" and not (file.task_health or file.task_data_path):
        yield from _idle(file.data, ["classes", "positive"], "the task is regression")
    if file.stop_early and (why := _why_all_rows(file, quantities)):
        yield from _idle(file, ["stop_early"], why)
    if file.evaluation is None:
        return
    for quantity in quantities.values():
        if quantity.protocol and not quantity.timed:
            why = f"only `{LATENCY}` is taken over many calls"
            yield from _idle(quantity.protocol, ["warmup", "repeats", "statistic", "rows"], why)
    for rule in file.evaluation.limits:
        limited = quantities.get(rule.component)
        if limited and not (rule.confidence or rule.min_rows or (limited.timed and rule.is_paired)):
            why = "the values are compared exactly, so the rule is never inconclusive; add `confidence`, or remove it"
            yield from _idle(rule, ["on_inconclusive"], why)
    yield from _in_limits(file.evaluation.limits)
    yield from _in_tolerances(rule.tolerance for rule in file.evaluation.constraints)


def _why_all_rows(file: TaskFile, quantities: Mapping[str, Quantity]) -> str | None:
    limited = [quantities.get(rule.component) for rule in file.evaluation.limits] if file.evaluation else []
    if not (file.data and file.data.has_file):
        return "there is no `data` whose rows could be asked about"
    if file.evaluator or (file.evaluation and file.evaluation.parities):
        return f"an {'`evaluator`' if file.evaluator else '`outputs` rule'} takes all rows at once"
    return None if any(quantity and quantity.metric for quantity in limited) else "no constraint is on a metric"


def _in_candidate(entry: Candidate, file: TaskFile, quantities: Mapping[str, Quantity]) -> Iterator[Fault]:
    is_system = entry.is_runnable or entry.command
    if not (file.data and file.data.has_file and entry.is_runnable) or entry.predictions or entry.command:
        # Beside any source, `cuda` makes the candidate's checks need a GPU.
        is_followed = any(quantity.protocol and quantity.protocol.device == "auto" for quantity in quantities.values())
        uses_device = entry.device == "cuda" or (entry.is_runnable and is_followed)
        yield from _idle(entry, ["batch_size"] if uses_device else ["batch_size", "device"], _NOT_CALLED)
    is_asked = entry.command or (entry.is_runnable and not entry.predictions)
    if not (is_asked and file.data and file.data.has_file):
        yield from _idle(entry, ["cache", "retries", "shards"], "no system is asked for this candidate's predictions")
    elif file.evaluation and file.evaluation.parities and not entry.command:
        yield from _idle(entry, ["cache", "shards"], "an `outputs` rule needs raw outputs, which are not kept")
    elif file.stop_early:
        yield from _idle(entry, ["shards"], "`stop_early` asks for a part of the rows at a time; use `concurrency`")
    if not (is_system or entry.setup):
        yield from _idle(entry, ["timeout_seconds"], "there is no `model`, `predict`, `command` or `setup` to run")
    if not any(metric.judge for metric in file.metric_entries):
        yield from _idle(entry, ["produced_by"], "no metric has a `judge`")
    elif not (is_system or entry.predictions):
        yield from _idle(entry, ["produced_by"], "the candidate has no answers for a judge to read")


def idle_in_validation(file: ValidationFile) -> Iterator[Fault]:
    entries = file.candidates.values()
    looks_at_files = file.checks or file.artifacts or file.thresholds or file.metrics
    if not (file.checks or (file.environment and file.environment.tools) or any(entry.setup for entry in entries)):
        yield from _idle(file, ["pass_env"], _NO_PROGRAM)
    if not looks_at_files:
        yield from _idle(file, ["scope"], _NOTHING_TO_CHECK)
    for entry in entries:
        if not file.checks:
            yield from _idle(entry, ["args"], "there is no check whose command would take them")
        if not looks_at_files:
            yield from _idle(entry, ["git", "setup", "env", "timeout_seconds"], _NOTHING_TO_CHECK)
        elif not entry.setup:
            yield from _idle(entry, ["timeout_seconds"], "it limits only `setup`; a check has its own `timeoutMs`")
            yield from _idle(entry, [] if file.checks else ["env"], _NO_PROGRAM)
    # A check's own `tolerance` is left alone, because CLIO Coder documents `combine` there beside any bounds.
    rules = [rule for check in file.checks for rule in check.constraints]
    yield from _in_limits(rules)
    yield from _in_tolerances(rule.tolerance for rule in rules)
    for general in filter(None, (artifact.numerical_tolerances for artifact in file.artifacts)):
        yield from _in_tolerances([general, *general.keys.values()])


def _in_limits(rules: Iterable[Constraint | CheckConstraint]) -> Iterator[Fault]:
    for rule in rules:
        if rule.threshold == 0 and rule.tolerance and rule.tolerance.bounds().keys() == {"relative"}:
            yield from _idle(rule, ["tolerance"], "any fraction of a threshold of 0 is 0; use `absolute`")


def _in_tolerances(tolerances: Iterable[Tolerance | None]) -> Iterator[Fault]:
    for tolerance in tolerances:
        if tolerance and len(tolerance.bounds()) == 1:
            yield from _idle(tolerance, ["combine"], "the tolerance has only one bound")


def _idle(node: Node, keys: list[str], why: str) -> list[Fault]:
    return [
        Fault(node.place(key), f"`{key}` has no effect here: {why}") for key in keys if key in node.model_fields_set
    ]
