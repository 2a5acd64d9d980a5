"""A contract's task at work: the kinds that read its rows, and what each built-in's id means on them."""

from collections.abc import Callable
from pathlib import Path

from pytest_evalcontract.contract.model import TaskContract
from pytest_evalcontract.contract.task.data import metrics_of
from pytest_evalcontract.contract.task.schema import Data, MetricEntry
from pytest_evalcontract.host.errors import EvidenceError
from pytest_evalcontract.host.once import cached_outcome
from pytest_evalcontract.metrics.definition import BuiltIn
from pytest_evalcontract.tables.columns import infer_type
from pytest_evalcontract.tables.dataset import Dataset
from pytest_evalcontract.tables.kind import Kind
from pytest_evalcontract.tasks import registry


class KindChoice:
    def __init__(self, contract: TaskContract, spec: Data, dataset: Callable[[], Dataset]) -> None:
        """`spec` is the contract's `data`, or that with the label of some of its metrics."""
        self._contract, self.spec, self.dataset = contract, spec, dataset
        self._is_the_contracts = spec.label == (contract.data or spec).label
        self._metrics = metrics_of(spec, contract.data or spec, contract.metrics)
        self._task = registry.named_tasks().get(self.spec.task or "")
        self.declared = registry.kind_named(self.spec.task)

    @cached_outcome
    def named(self, kind: type[Kind]) -> Kind:
        """With the data's truth, which is read once for all candidates."""
        self._refuse_other_reading()
        return kind(self.dataset())

    @cached_outcome
    def default(self) -> type[Kind]:
        """How rows are read for functions, judges and health checks. A built-in metric names its own kind."""
        if self._task:
            return self.declared if self.spec.label or not self.declared.needs_label else registry.WITHOUT_TRUTH
        metrics = self._metrics
        if not self.spec.label or all(each.judge or each.key or registry.needs_baseline(each) for each in metrics):
            return registry.WITHOUT_TRUTH
        dataset = self.dataset()
        if not (self._is_the_contracts or infer_type(dataset.table, dataset.label_column()).dtype.is_numeric()):
            return registry.AS_WRITTEN  # `data.task` cannot say what a metric's own label holds
        return registry.numbers_or_classes(dataset)

    def kind_for(self, entry: MetricEntry, *, is_built_in: bool) -> type[Kind]:
        """How the metric's predictions are read."""
        if is_built_in:
            return self.read_by(self.built_in(entry.name))
        if entry.prediction and entry.judge:
            return registry.AS_REPLIES
        return registry.AS_WRITTEN if entry.prediction and not self.spec.label else self.default()

    def built_in(self, name: str) -> BuiltIn:
        """The metric that the id means on this truth."""
        own = registry.built_ins()[name]
        if own.needs_baseline or not (self._task and self._task.metrics):
            return own
        if metric := self._task.metric(name):
            return metric
        raise EvidenceError(
            f"`{name}` is a {own.task} metric, but the task is {self.spec.task}; "
            "set `data.task`, or give `key` to the metrics that are finished values"
        )

    def read_by(self, metric: BuiltIn) -> type[Kind]:
        """Where it compares two arms, the contract's task knows best which answers are the same."""
        if metric.needs_baseline and self._task and self.default() is self.declared:
            return self.declared
        return metric.kind

    def refuse_format_of_other_task(self, path: Path, name: str) -> None:
        """An evaluator's data may be any document."""
        for task in () if self._contract.evaluator else registry.named_tasks().values():
            if task is not self._task and task.kind and (found := task.kind.own_format_of(path)):
                metrics = " or ".join(f"`{metric.id}`" for metric in task.metrics)
                raise EvidenceError(
                    f"{name} is {found}, which {metrics} scores; use that as the metric, "
                    f"or set `data.task: {task.kind.name}` for a function of your own"
                )

    def _refuse_other_reading(self) -> None:
        """Some metrics score several tasks. The truth never chooses among them, but it can show that the user must."""
        written, known = self._contract.spec.data, registry.known_names()
        wanted = {metric.name for metric in self._metrics if known.scores_the_truth(metric)}
        if not (wanted and self.spec.label and self._is_the_contracts) or (written and written.task):
            return
        for name, task in registry.named_tasks().items():
            is_rival = task is not self._task and known.tasks[name].metrics >= wanted
            if is_rival and task.kind and task.kind.is_plainly_in(self.dataset()):
                raise EvidenceError(
                    f"{self.dataset().table.name}: `{self.spec.label}` looks like {name}, but the metrics imply "
                    f"{self.spec.task}; set `data.task: {name}`, or `data.task: {self.spec.task}`"
                )
