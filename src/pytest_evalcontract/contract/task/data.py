"""The `data` section checked against the rest of its contract."""

from collections.abc import Mapping

from pytest_evalcontract.contract.reading import Reading
from pytest_evalcontract.text.wording import suggest_name

from .schema import Data, MetricEntry, TaskFile

_EXCLUSIVE_TASKS = {"classification", "regression"}  # the same column cannot be both; other kinds can be mixed
_OF_ROWS_ALONE = {"id", "weight", "cluster", "private"}  # what `data` can say without a file
RANKING = "ranking"  # the task that a metric of rankings implies
_QRELS_SUFFIXES = (".qrels", ".trec", ".txt")


def checked_data(file: TaskFile, metrics: Mapping[str, MetricEntry], reading: Reading) -> Data | None:
    """With the task that its metrics imply."""
    data = file.data
    if data is None:
        return None
    _check_path(data, file, reading)
    _check_columns(data, reading)
    _check_labels(data, reading)
    task: str | None = data.task or ("classification" if data.classes or data.positive else None)
    for metric in metrics.values():
        known = None if metric.judge or metric.key else reading.known.built_in(metric)
        if known and task != known.task and {task, known.task} <= _EXCLUSIVE_TASKS:
            reading.fault(metric.at, f"`{metric.name}` is a {known.task} metric, but the task is {task}")
        task = task or (known.task if known and not known.needs_baseline else None)
        if data.weight and metric.statistic not in ("mean", "sum"):
            reading.fault(metric.at, f"`statistic: {metric.statistic}` cannot use `data.weight`")
    has_finished = bool(file.evaluator) or any(entry.metrics or entry.scores for entry in file.candidates.values())
    if (
        task not in _EXCLUSIVE_TASKS
        and not data.task
        and _implies(RANKING, metrics, reading, must_be_certain=has_finished)
    ):
        return data.model_copy(update={"task": RANKING, **_names_for_qrels(data)})
    # Beside a metric of text, `accuracy` does not make the answers classes: they may still be empty, or anything else.
    if (
        task in (None, "classification")
        and not (data.task or data.classes)
        and _implies("text", metrics, reading, must_be_certain=has_finished or task is not None)
    ):
        task = "text"
    return data.model_copy(update={"task": task})


def is_ranking(data: Data) -> bool:
    return str(data.task) == RANKING


def _implies(task: str, metrics: Mapping[str, MetricEntry], reading: Reading, *, must_be_certain: bool) -> bool:
    """With a `direction`, an id such as `mrr` may be meant as a finished value, so it is not certain."""
    for metric in metrics.values():
        if not (metric.function or metric.judge or metric.key):
            known = reading.known.built_in(metric) if must_be_certain else reading.known.metrics.get(metric.name)
            if known and known.task == task:
                return True
    return False


def _names_for_qrels(data: Data) -> dict[str, object]:
    """Qrels have no header, so the contract need not name their columns."""
    if data.label or not str(data.path).lower().removesuffix(".gz").endswith(_QRELS_SUFFIXES):
        return {}
    return {"id": data.id or "id", "label": "label"}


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
    if data.label and data.label.casefold() in map(str.casefold, data.id_columns):
        reading.fault(data.place("label"), "`label` and `id` name the same column")
    hidden = {name.casefold() for name in (data.label, *data.private) if name}
    if leaked := [name for name in data.features or [] if name.casefold() in hidden]:
        reading.fault(data.place("features"), f"`{leaked[0]}` is the label or private, so it cannot be a feature")


def _check_labels(data: Data, reading: Reading) -> None:
    if data.positive and data.classes and data.positive not in data.classes:
        reading.fault(
            data.place("positive"), f"`{data.positive}` is no class{suggest_name(data.positive, data.classes)}"
        )
    if data.ignore and data.has_file and not data.label:
        reading.fault(data.place("ignore"), "`ignore` lists labels, so it needs `label`")
    if both := [label for label in data.ignore if label in (data.positive, *(data.classes or ()))]:
        reading.fault(data.place("ignore"), f"`{both[0]}` is a class, so it cannot also mark a row as unlabelled")
