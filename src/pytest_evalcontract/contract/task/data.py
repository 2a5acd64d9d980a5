"""The `data` section checked against the rest of its contract."""

from collections.abc import Iterable, Mapping, Sequence

from pytest_evalcontract.contract.reading import Known, Reading
from pytest_evalcontract.text.wording import suggest_name

from .schema import Data, MetricEntry, TaskFile

_OF_ROWS_ALONE = {"id", "weight", "cluster", "private"}  # what `data` can say without a file


def checked_data(file: TaskFile, metrics: Mapping[str, MetricEntry], reading: Reading) -> Data | None:
    """With its task, and that task's defaults."""
    if file.data is None:
        return None
    known = reading.known
    data: Data = file.data.with_labels(metric.label for metric in metrics.values() if metric.label)
    _check_path(data, file, reading)
    _check_columns(data, reading)
    # Finished values need not be of this truth. Only the run knows which metrics they give.
    has_finished = file.evaluator or any(entry.metrics or entry.scores for entry in file.candidates.values())
    scoring = [metric for metric in metrics.values() if known.scores_the_truth(metric)]
    data = data.with_columns_of_folder() if scoring and not has_finished else data
    for metric in metrics.values():
        if data.weight and metric.statistic not in ("mean", "sum"):
            reading.fault(metric.at, f"`statistic: {metric.statistic}` cannot use `data.weight`")
    if data.task and data.task not in known.tasks:
        reading.fault(data.place("task"), f"unknown task `{data.task[:80]}`{suggest_name(data.task, known.tasks)}")
        return data
    task = task_of(data, [metric.name for metric in scoring if data.is_own_label(metric.label)], known)
    data = data.model_copy(update={"task": task})
    data = known.tasks[task].with_defaults(data) if task else data
    _check_labels(data, reading)
    if task and data.positive and not known.tasks[task].takes_positive:
        reading.fault(data.place("positive"), f"`positive` has no effect on {task}; `each: category` holds each class")
    for own in (data, *(data_of_label(data, name, scoring, known) for name in data.labels if name != data.label)):
        if own.task and not has_finished:
            _check_metrics_fit(own.task, metrics_of(own, data, scoring), reading)
        if own.task:  # a metric's own label may be a column of files too
            files = dict.fromkeys((*data.files, *known.tasks[own.task].with_defaults(own).files))
            data = data.model_copy(update={"files": list(files)}) if len(files) > len(data.files) else data
    return data


def metrics_of(own: Data, data: Data, metrics: Iterable[MetricEntry]) -> list[MetricEntry]:
    """Those whose truth is the label of `own`. `data` is the contract's."""
    return [metric for metric in metrics if own.is_own_label(metric.label or data.label or "")]


def data_of_label(data: Data, label: str, metrics: Iterable[MetricEntry], known: Known) -> Data:
    """The data as the metrics with this `label` see it. They alone imply its task."""
    if data.is_own_label(label):
        return data
    own = data.model_copy(update={"label": label, "task": None, "classes": None, "positive": None})
    own = own.with_labels(data.labels)
    names = [metric.name for metric in metrics_of(own, data, metrics) if known.scores_the_truth(metric)]
    return own.model_copy(update={"task": task_of(own, names, known)})


def task_of(data: Data, metrics: Sequence[str], known: Known) -> str | None:
    """The task that is named or else, among those that the built-in `metrics` imply, the first that they all score."""
    if data.task:
        return data.task
    implied = [known.metrics[name].task for name in metrics]
    if data.classes or data.positive:
        with_classes = [name for name, task in known.tasks.items() if task.takes_classes]
        implied = [name for name in implied if name in with_classes] or with_classes[-1:]
    fitting = [name for name, task in known.tasks.items() if name in implied and task.metrics >= set(metrics)]
    return next(iter(fitting or implied), None)


def _check_metrics_fit(task: str, metrics: Sequence[MetricEntry], reading: Reading) -> None:
    """So that no two of them read one cell in different ways."""
    known = reading.known
    if metrics and not known.tasks[task].metrics:  # each then reads the truth as its own task does
        task = known.metrics[metrics[0].name].task
        unfit = [metric for metric in metrics if known.metrics[metric.name].task != task]
    else:
        unfit = [metric for metric in metrics if metric.name not in known.tasks[task].metrics]
    wanted = {metric.name for metric in metrics}
    other = next((name for name, own in known.tasks.items() if own.metrics >= wanted), None)
    remedy = f"set `data.task: {other}` if that is what the truth holds" if other else "compute it with a `function`"
    for metric in unfit:
        own = known.metrics[metric.name].task
        reading.fault(metric.at, f"`{metric.name}` is a {own} metric, but the task is {task}; {remedy}")


def _check_path(data: Data, file: TaskFile, reading: Reading) -> None:
    if data.has_file:
        return
    entries = file.candidates.values()
    has_logs = bool(data.weight or data.cluster) and any(entry.metrics for entry in entries)
    if not (has_logs or any(entry.scores for entry in entries)):
        reading.fault(data.at, "`data` needs `path`, the file that holds the truth")
    elif idle := sorted(data.model_fields_set - _OF_ROWS_ALONE):
        reading.fault(data.place(idle[0]), f"`{idle[0]}` has no effect without `data.path`")


def _check_columns(data: Data, reading: Reading) -> None:
    if {name.casefold() for name in data.labels} & {name.casefold() for name in data.id_columns}:
        reading.fault(data.place("label"), "`label` and `id` name the same column")
    hidden = {name.casefold() for name in (*data.labels, *data.private)}
    if leaked := [name for name in data.features or [] if name.casefold() in hidden]:
        reading.fault(data.place("features"), f"`{leaked[0]}` is the label or private, so it cannot be a feature")


def _check_labels(data: Data, reading: Reading) -> None:
    if data.positive and data.classes and data.positive not in data.classes:
        reading.fault(
            data.place("positive"), f"`{data.positive}` is no class{suggest_name(data.positive, data.classes)}"
        )
    if data.ignore and data.has_file and not data.labels:
        reading.fault(data.place("ignore"), "`ignore` lists labels, so it needs `label`")
    if both := [label for label in data.ignore if label in (data.positive, *(data.classes or ()))]:
        reading.fault(data.place("ignore"), f"`{both[0]}` is a class, so it cannot also mark a row as unlabelled")
