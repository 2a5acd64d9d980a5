"""Which kind a task's truth is read as, and which built-in metric an id means on it."""

from collections.abc import Callable, Collection, Sequence

import polars as pl

from pytest_evalcontract.contract.model import TaskContract
from pytest_evalcontract.contract.task.schema import Data, MetricEntry
from pytest_evalcontract.engine.cache import cached_outcome
from pytest_evalcontract.host.errors import EvidenceError
from pytest_evalcontract.metrics.definition import BuiltIn
from pytest_evalcontract.tables.dataset import Dataset
from pytest_evalcontract.tables.kind import Kind
from pytest_evalcontract.tasks import KINDS, infer_kind
from pytest_evalcontract.tasks.agreement.choices import Choices
from pytest_evalcontract.tasks.classification.labels import Labels
from pytest_evalcontract.tasks.raw.answers import Answers
from pytest_evalcontract.tasks.raw.values import Raw
from pytest_evalcontract.tasks.registry import BUILT_IN, ON_SETS, RESERVED, is_agreement
from pytest_evalcontract.tasks.sets.label_lists import holds_lists, is_printed_list
from pytest_evalcontract.tasks.sets.label_sets import LabelSets
from pytest_evalcontract.tasks.sets.tags import Tags
from pytest_evalcontract.tasks.text.texts import Text, TextAsLabels


class KindChoice:
    def __init__(self, contract: TaskContract, hooks: Collection[str], dataset: Callable[[], Dataset]) -> None:
        """`hooks`: the ids of the metrics that hooks supply. `dataset` is called only where the data has to tell."""
        self._contract, self._hooks, self._dataset = contract, hooks, dataset
        self._spec = contract.data or Data()

    @cached_outcome
    def named(self, name: str) -> Kind:
        if name == TextAsLabels.name and self._spec.task == Text.name and not self._spec.classes:
            return TextAsLabels(self._dataset())
        return KINDS[name](self._dataset())

    @cached_outcome
    def default(self) -> str:
        """How rows are read for functions, judges and health checks. A built-in metric names its own kind."""
        if self._spec.task in (Text.name, Raw.name):  # these need no label
            return str(self._spec.task)
        only_judged = all(
            metric.judge or metric.key or is_agreement(metric, self._hooks) for metric in self._contract.metrics
        )
        if self._spec.label is None or (only_judged and not self._spec.task):
            return Answers.name
        return self._kind_of_lists() or self._spec.task or infer_kind(self._dataset())

    def for_agreement(self) -> str:
        """That of the contract's other metrics, where there is one: it knows best which answers are the same."""
        is_readable = self._spec.label or self._spec.task in (Text.name, Raw.name)
        return self.default() if self._spec.task and is_readable else Choices.name

    def built_in(self, name: str) -> BuiltIn:
        """The metric that the id means on this truth."""
        kind = self._kind_of_lists()
        if kind == Tags.name and BUILT_IN[name].kind in (Labels, LabelSets):
            raise EvidenceError(f"`{name}` does not score sequences of tags; for a score of tokens, write a `function`")
        return ON_SETS[name] if name in ON_SETS and kind == LabelSets.name else BUILT_IN[name]

    @cached_outcome
    def _kind_of_lists(self) -> str | None:
        """The kind of the truth, if the built-in metrics show that it has several labels a row."""
        entries = [
            entry
            for entry in self._contract.metrics
            if entry.name in BUILT_IN and not (entry.function or entry.judge or entry.name in self._hooks)
        ]
        for kind in (Tags, LabelSets):
            own = [entry for entry in entries if BUILT_IN[entry.name].kind is kind]
            if any(not self._may_be_finished(entry) for entry in own):
                return kind.name
            is_possible = own or (kind is LabelSets and any(entry.name in ON_SETS for entry in entries))
            if is_possible and self._has_several_labels(entries):
                return kind.name
        return None

    def _may_be_finished(self, entry: MetricEntry) -> bool:
        """Whether the id may stand for a finished value beside plain labels."""
        contract = self._contract
        has_source = contract.evaluator or any(own.metrics or own.scores for own in contract.candidates.values())
        return bool(entry.key or (entry.direction and has_source))

    def _has_several_labels(self, entries: Sequence[MetricEntry]) -> bool:
        column = self._dataset().label_column()
        return not (column.dtype == pl.String and self._says_plain_labels(entries)) and holds_lists(column)

    def _says_plain_labels(self, entries: Sequence[MetricEntry]) -> bool:
        """Whether the contract shows that each cell is one class, however much it looks like a list.

        `data.classes` may also name the labels within the lists, so it shows that only by naming a whole list.
        """
        written = self._contract.spec.data or Data()  # without the task that `macro_f1` itself implies
        others = [RESERVED[entry.name] for entry in entries if entry.name in RESERVED and entry.name not in ON_SETS]
        return (
            written.task == Labels.name
            or written.positive is not None
            or any(map(is_printed_list, written.classes or ()))
            or any(metric.kind is Labels for metric in others)
        )
