"""Every task, and what is looked up among them."""

from collections.abc import Mapping
from typing import Any

from pytest_evalcontract.contract.reading import Known, KnownTask
from pytest_evalcontract.contract.task.schema import MetricEntry
from pytest_evalcontract.metrics.definition import BuiltIn
from pytest_evalcontract.metrics.health import HEALTH_CHECKS
from pytest_evalcontract.tables.dataset import Dataset
from pytest_evalcontract.tables.kind import Kind

from . import agreement, classification, detection, expectations, masks, ranking, raw, regression, sets, tags, text
from .task import Recogniser, Task

# Where several fit a contract's metrics or a newcomer's files, the first is taken. So the particular ones come first.
TASKS: tuple[Task, ...] = (
    expectations.TASK,
    detection.TASK,
    masks.TASK,
    tags.TASK,
    sets.TASK,
    ranking.TASK,
    text.TASK,
    regression.TASK,
    classification.TASK,
    raw.TASK,
    agreement.TASK,
)
WITHOUT_TRUTH: type[Kind] = raw.Answers  # for answers that are only judged, or have no label
AS_WRITTEN: type[Kind] = raw.Raw  # for a column that a metric names, and that no task reads
AS_REPLIES: type[Kind] = expectations.Replies  # for the column that a judge names


def named_tasks() -> dict[str, Task]:
    """By the names that `data.task` takes."""
    return {task.kind.name: task for task in TASKS if task.kind}


def kind_named(task: str | None) -> type[Kind]:
    """What can be told without reading the data."""
    named = named_tasks().get(task or "")
    return named.kind if named and named.kind else WITHOUT_TRUTH


def built_ins() -> dict[str, BuiltIn]:
    """Every built-in metric, by its id."""
    return {metric.id: metric for task in TASKS for metric in task.metrics}


def built_in_of(entry: MetricEntry | None) -> BuiltIn | None:
    """A built-in's id means that built-in, computed or finished, unless `function` or `judge` says otherwise."""
    return None if entry is None or entry.function or entry.judge else built_ins().get(entry.name)


def needs_baseline(entry: MetricEntry) -> bool:
    """Whether it sets each answer beside the baseline's."""
    return known_names().needs_baseline(entry)


def recognisers() -> dict[str, Recogniser]:
    """By the names of their templates."""
    return {task.recogniser.template: task.recogniser for task in TASKS if task.recogniser}


def numbers_or_classes(dataset: Dataset) -> type[Kind]:
    """For a contract that names no task and implies none: the one choice that is made from the data."""
    return regression.Numbers if regression.has_fractions(dataset) else classification.Labels


def known_names(candidates: Mapping[str, Any] | None = None) -> Known:
    """What the contract loader is handed. `candidates`: those that hooks supply."""
    tasks = {
        task.kind.name: KnownTask(
            {metric.id for metric in (*task.metrics, *task.borrowed)},
            task.kind.takes_classes,
            task.kind.with_defaults,
            task.kind.takes_positive,
        )
        for task in TASKS
        if task.kind
    }
    health_checks = {name: check.parameter for name, check in HEALTH_CHECKS.items()}
    return Known(built_ins(), tasks, health_checks, candidates or {})
