"""The keys of a task contract that its schema accepts in places where they have no effect."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

from pytest_evalcontract.contract.common import Candidate
from pytest_evalcontract.contract.idle import FRACTION_OF_ZERO, ONE_BOUND, Idle, report_idle
from pytest_evalcontract.contract.model import Quantity
from pytest_evalcontract.contract.reading import Known, Reading

from .includes import TEMPLATE_KEYS
from .schema import LATENCY, Constraint, Data, Protocol, TaskFile


@dataclass(frozen=True)
class _Task:
    file: TaskFile
    quantities: Mapping[str, Quantity]
    known: Known

    def no_candidate(self, has: Callable[[Candidate], object]) -> bool:
        """It is never so while a hook may still add one."""
        entries = self.file.candidates.values()
        return self.known.has_asked_hooks and bool(entries) and not any(map(has, entries))

    @property
    def has_judge(self) -> bool:
        return any(quantity.metric and quantity.metric.judge for quantity in self.quantities.values())

    @property
    def may_read_classes(self) -> bool:
        metrics = (self.known.metrics.get(q.metric.name) for q in self.quantities.values() if q.metric)
        return bool(self.file.task_health) or any(metric and metric.task == "classification" for metric in metrics)

    def predicts_here(self, entry: Candidate) -> bool:
        """Whether its model or function is called for its predictions."""
        has_rows = bool(self.file.data and self.file.data.has_file)
        return has_rows and entry.is_runnable and not (entry.predictions or entry.command)

    def can_be_inconclusive(self, rule: Constraint) -> bool:
        quantity = self.quantities.get(rule.component)
        return bool(rule.confidence or rule.min_rows or quantity is None or quantity.timed)


def _is_system(entry: Candidate) -> bool:
    return entry.is_runnable or bool(entry.command)


def _has_rows(entry: Candidate) -> bool:
    return _is_system(entry) or bool(entry.predictions or entry.scores)


_NOT_CALLED = "no `model` or `predict` makes this candidate's predictions; a measurement follows its own `protocol`"
_NO_ROWS = "no candidate has predictions or `scores`, so the data's rows are never read"

_TOP: list[Idle[TaskFile, _Task]] = [
    Idle(
        ("pass_env",),
        lambda file, task: not file.evaluator and task.no_candidate(lambda entry: entry.command or entry.setup),
        "only a `command`, a `setup` or an `evaluator` receives it, and there is none",
    ),
]
_CANDIDATE: list[Idle[Candidate, _Task]] = [
    Idle(("batch_size",), lambda entry, task: not task.predicts_here(entry), _NOT_CALLED),
    # Beside any source, `cuda` makes the candidate's checks need a GPU.
    Idle(("device",), lambda entry, task: entry.device != "cuda" and not task.predicts_here(entry), _NOT_CALLED),
    Idle(
        ("timeout_seconds",),
        lambda entry, _: not (_is_system(entry) or entry.setup),
        "the candidate has no `model`, `predict`, `command` or `setup` to run",
    ),
    Idle(("produced_by",), lambda _, task: not task.has_judge, "no metric has a `judge`"),
    Idle(
        ("produced_by",),
        lambda entry, _: not (_is_system(entry) or entry.predictions),
        "the candidate has no answers for a judge to read",
    ),
]
_DATA: list[Idle[Data, _Task]] = [
    Idle(("id", "label", "classes", "positive", "task"), lambda _, task: task.no_candidate(_has_rows), _NO_ROWS),
    Idle(("ignore",), lambda _, task: task.no_candidate(_has_rows), _NO_ROWS, is_error=True),
    Idle(
        ("classes", "positive"),
        lambda data, task: data.task == "regression" and not task.may_read_classes,
        "the task is regression",
    ),
    Idle(
        ("features",),
        lambda _, task: task.no_candidate(lambda entry: entry.has_model and not entry.predict),
        "only a `model` without `predict` is run on them; to keep a column from any other system, use `private`",
    ),
    Idle(
        ("runtime_kwargs",),
        lambda _, task: not (task.has_judge or task.file.evaluator) and task.no_candidate(_is_system),
        "no candidate has a `model`, `predict` or `command`",
    ),
    Idle(
        ("public",),
        lambda data, task: (
            data.path
            and not (task.has_judge or task.file.evaluator)
            and task.no_candidate(lambda entry: _is_system(entry) or entry.metrics)  # a report may hold its checksum
        ),
        "there is no system, judge or evaluator to give it to",
    ),
]
_CONSTRAINT: list[Idle[Constraint, _Task]] = [
    Idle(
        ("on_inconclusive",),
        lambda rule, task: not task.can_be_inconclusive(rule),
        "the values are compared exactly, so the rule is never inconclusive; add `confidence`, or remove it",
    ),
    FRACTION_OF_ZERO,
]
_UNTIMED_PROTOCOL: list[Idle[Protocol, _Task]] = [
    Idle(("warmup", "repeats", "statistic"), lambda *_: True, f"only `{LATENCY}` is taken over many calls"),
    Idle(
        ("timeout_seconds",),
        # --eval-baseline moves a baseline into a worker.
        lambda _, task: not task.file.baseline and task.no_candidate(lambda entry: entry.runs_in_worker),
        "a single call can be ended only in a worker; give the candidate a `timeout_seconds`",
    ),
]


def check_idle_keys(file: TaskFile, quantities: Mapping[str, Quantity], reading: Reading) -> None:
    task = _Task(file, quantities, reading.known)
    constraints = file.evaluation.limits if file.evaluation else []
    parities = file.evaluation.parities if file.evaluation else []
    untimed = [q.protocol for q in quantities.values() if q.measurement in ("forward_flops", "peak_memory_bytes")]
    report_idle(_TOP, [file], task, reading)
    report_idle(_CANDIDATE, file.candidates.values(), task, reading)
    report_idle(_DATA, [_own_data(file)], task, reading)
    report_idle(_CONSTRAINT, constraints, task, reading)
    report_idle([ONE_BOUND], (rule.tolerance for rule in constraints), task, reading)
    report_idle([ONE_BOUND.refused()], (rule.tolerance for rule in parities), task, reading)
    report_idle(_UNTIMED_PROTOCOL, untimed, task, reading)


def _own_data(file: TaskFile) -> Data | None:
    """The section without the keys that a SIDERIUS template fills in, which are there for SIDERIUS."""
    if file.data is None or file.task_data_path is None:
        return file.data
    data = file.data.model_copy()
    data.model_fields_set.difference_update(
        ours for ours, theirs in TEMPLATE_KEYS.items() if theirs in file.task_data_path.config
    )
    return data
