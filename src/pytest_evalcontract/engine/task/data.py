"""A task's data, read once for all its candidates."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np

from pytest_evalcontract.contract.identity import digest as digest_of
from pytest_evalcontract.contract.model import Contract, TaskContract
from pytest_evalcontract.contract.reading import resolve_path
from pytest_evalcontract.contract.task.data import data_of_label
from pytest_evalcontract.contract.task.schema import Data, MetricEntry
from pytest_evalcontract.host.checkouts import Tree
from pytest_evalcontract.host.errors import EvidenceError, describe_error
from pytest_evalcontract.host.once import cached_outcome
from pytest_evalcontract.host.run import Run
from pytest_evalcontract.tables.columns import Array
from pytest_evalcontract.tables.dataset import Dataset, read_data
from pytest_evalcontract.tables.kind import Kind
from pytest_evalcontract.tables.public import PublicRows, hidden_columns
from pytest_evalcontract.tables.readers import must_be_a_table
from pytest_evalcontract.tables.sample_files import FileSet, SampleFiles, name_of_files
from pytest_evalcontract.tables.score_tables import read_score_table
from pytest_evalcontract.tables.tables import VALUE, Table, fold_case
from pytest_evalcontract.tasks import registry

from .kind_choice import KindChoice


def pinned_data(contract: Contract) -> str | None:
    """The file or folder that `data.sha256` is the digest of."""
    data = contract.data if isinstance(contract, TaskContract) else None
    return (data.path or data.public) if data and data.sha256 else None


class TaskData:
    """Always from the working tree: a `git` candidate brings its code, and meets today's data."""

    def __init__(self, contract: TaskContract, run: Run) -> None:
        self._contract, self._run = contract, run
        self._today = Tree(contract.root)
        self.kinds = KindChoice(contract, self.spec, self.dataset)

    @property
    def spec(self) -> Data:
        return self._contract.data or Data()

    @property
    def kind(self) -> type[Kind]:
        return self.kinds.declared

    def kinds_of(self, entry: MetricEntry) -> KindChoice:
        """Those of the metric's truth."""
        return self.kinds if self.spec.is_own_label(entry.label) else self._kinds_of_label(str(entry.label))

    @cached_outcome
    def _kinds_of_label(self, label: str) -> KindChoice:
        spec = data_of_label(self.spec, label, self._contract.metrics, registry.known_names())
        return KindChoice(self._contract, spec, cache(lambda: self.dataset().with_spec(spec)))

    @cached_outcome
    def without_truth(self) -> Kind:
        """Reads a column of the answers as it is written, in all rows."""
        return registry.AS_WRITTEN(self.dataset().with_spec(self.spec.model_copy(update={"label": None})))

    def kinds_of_answers(self) -> dict[str, type[Kind]]:
        """By their folded names: the column `prediction`, and those that metrics name."""
        kinds = dict.fromkeys(map(fold_case, self._contract.answer_columns), registry.AS_WRITTEN) | {VALUE: self.kind}
        for entry in self._contract.metrics:
            declared = self.kinds_of(entry).declared
            if (entry.prediction or entry.label) and declared is not registry.WITHOUT_TRUTH and not entry.judge:
                kinds[fold_case(entry.prediction or VALUE)] = declared
        return kinds

    def read_truth(self, path: Path, name: str) -> Table:
        """Without a label of its own, the data has the format of its first metric's task."""
        first = next((entry for entry in self._contract.metrics if entry.label and not self.spec.label), None)
        return (self.kinds_of(first) if first else self.kinds).declared.read_truth(path, name, self.spec)

    @property
    def input_name(self) -> str:
        return str(self.spec.public or self.spec.path)

    def file(self, name: str) -> Path:
        """It must exist, and its digest goes into the report."""
        path, digest = self._run.hashed(self._today, name)
        if name == pinned_data(self._contract) and digest.result() != self.spec.sha256:
            raise EvidenceError(
                f"{name} has the SHA-256 {digest.result()}, but `data.sha256` is {self.spec.sha256}; "
                "fetch the right data, or write the new digest there"
            )
        return path

    def input_path(self) -> Path:
        return self.file(self.input_name)

    def input_sha256(self) -> str:
        """With the files that its cells name."""
        own = self._run.hashed(self._today, self.input_name)[1].result()
        if not (self.spec.files and self.given_files()):
            return own
        public = self.public()
        listed = [key for key in public.file_columns if key in public.files.listed]
        return digest_of([own, public.files.digest(listed)]) if listed else own

    def part(self, choose: Callable[[Dataset], Array]) -> "TaskData":
        return _PartOfData(self, choose)

    @property
    def whole(self) -> "TaskData":
        return self

    def asked_rows(self) -> Array | None:
        """The public rows that a system must answer. None stands for all."""
        return None

    def rows_in_public_order(self) -> Array | None:
        """The data's row for each public row. None if the two orders are the same."""
        if not (self.spec.public and self.spec.path):
            return None
        dataset, public = self.dataset(), self.public()
        if dataset.index is None or public.ids is None:
            if len(public) != dataset.size:
                raise EvidenceError(f"{self.input_name} has {len(public):,} rows, and the data has {dataset.size:,}")
            return None
        places = dataset.index.rows_in(replace(dataset.table, name=self.input_name, lines=None), public.ids)
        return None if places is None else np.argsort(places)

    @cached_outcome
    def dataset(self) -> Dataset:
        if not self.spec.has_file:
            return self._of_score_tables()
        name = self.spec.path or self.input_name
        path = self.file(name)
        self.kinds.refuse_format_of_other_task(path, name)
        dataset = Dataset(self.read_truth(path, name), self.spec, path)
        if dataset.unknown_private and self.spec.path and self.spec.public:
            with suppress(EvidenceError):  # public input need not be a table
                dataset.find_private_in(read_data(self.input_path(), self.input_name, self.spec))
        self._record_files(dataset.files, name)
        for column in (column for column in self.spec.files if not dataset.table.find(column)):
            (self._public_table() if self.spec.public else dataset.table).need(column)
        if self._has_public_files():
            self._public_files()
        return dataset

    def files_of_row(self, position: int) -> list[Path]:
        """What a system is given as files for this row of the data."""
        if not self.given_files():
            return []
        public, order = self.public(), self.rows_in_public_order()
        place = position if order is None else int(np.flatnonzero(order == position)[0])
        return [Path(public.files.paths(key)[place]) for key in public.file_columns]

    @cached_outcome
    def given_files(self) -> FileSet:
        """The rows' files that a system is given."""
        if not (self.spec.has_file and (self.spec.files or self.input_path().is_dir())) or self.is_ready_made():
            return FileSet()
        public = self.public()
        return FileSet(path for key in public.file_columns for path in public.files.paths(key))

    @cached_outcome
    def all_files(self) -> FileSet:
        """With those that are hidden, such as true masks."""
        if not self.spec.files:
            return self.given_files()
        tables = [self.dataset().files, *([self._public_files()] if self._has_public_files() else [])]
        return FileSet(path for files in tables for key in files.columns for path in files.paths(key))

    def _has_public_files(self) -> bool:
        if not (self.spec.files and self.spec.path and self.spec.public):
            return False
        with suppress(EvidenceError):  # public input need not be a table
            return any(map(self._public_table().find, self.spec.files))
        return False

    def _record_files(self, files: SampleFiles, name: str) -> None:
        """Checks them, and gives the report one digest of them all."""
        if self.spec.files:
            shown = self._run.shown(resolve_path(self._contract.root, name))
            self._run.digests.known(name_of_files(shown), files.digest(files.listed))

    @cached_outcome
    def _public_table(self) -> Table:
        return read_data(self.input_path(), self.input_name, self.spec) if self.spec.public else self.dataset().table

    @cached_outcome
    def _public_files(self) -> SampleFiles:
        table = self._public_table()
        files = SampleFiles(table, self.spec, self.input_path())
        self._record_files(files, self.input_name)
        return files

    def _of_score_tables(self) -> Dataset:
        """The baseline's `scores` say which rows there are. Without one, a reference's or the longest do."""
        contract = self._contract
        names = [name for name, entry in contract.candidates.items() if entry.scores]
        if yardstick := next((name for name in contract.yardsticks if name in names), None):
            try:
                return self._of_score_table(yardstick)
            except EvidenceError as error:
                raise EvidenceError(f"the rows come from the `scores` of `{yardstick}`: {error}") from None
        datasets: list[Dataset] = []
        faults = []
        for name in names:
            try:
                datasets = [max([*datasets, self._of_score_table(name)], key=lambda dataset: dataset.size)]
            except EvidenceError as error:
                faults.append(describe_error(error))
        if not datasets:
            raise EvidenceError(faults[0] if faults else "the contract has no `data`")
        return datasets[0]

    def _of_score_table(self, candidate: str) -> Dataset:
        entry = self._contract.entries_of(candidate)[0]
        tree, name = self._run.tree(entry, self._contract), str(entry.scores)
        path, keys = self._run.hashed(tree, name)[0], [metric.finished_key for metric in self._contract.metrics]
        tables = read_score_table(path, tree.label(name), self.spec.id_columns, keys, self._contract.spec.samples)
        return Dataset(tables[0], self.spec)

    @cached_outcome
    def is_ready_made(self) -> bool:
        """Whether `data.public` can go to a command as it is: it may be any document, or a table that hides nothing."""
        if not self.spec.public or self.input_path().is_dir():
            return False
        path = self.input_path()
        try:
            table = read_data(path, self.input_name, self.spec)
        except EvidenceError as error:
            if must_be_a_table(path):
                raise
            if self._to_hide and not self.spec.path:
                raise EvidenceError(f"`{self._to_hide[0]}` cannot be kept from the system: {error}") from None
            return True
        self._require_hidden(table)
        if any(map(table.find, self.spec.files)):
            return False
        return not any(name.casefold() in hidden_columns(self.spec) for name in table.columns.values())

    @cached_outcome
    def public(self) -> PublicRows:
        table = self._public_table()
        self._require_hidden(table)
        return PublicRows(table, self.spec, self._public_files() if self.spec.public else self.dataset().files)

    @property
    def _to_hide(self) -> list[str]:
        return [*self.spec.labels, *self.spec.private]

    def _require_hidden(self, table: Table) -> None:
        """A misspelt name would leave its column public."""
        for name in self._to_hide:
            if not table.find(name):
                (self.dataset().table if self.spec.path else table).need(name)


class _PartOfData(TaskData):
    """Only some rows are answered and scored. Nothing is read again."""

    def __init__(self, whole: TaskData, choose: Callable[[Dataset], Array]) -> None:
        super().__init__(whole._contract, whole._run)
        self._whole, self._choose = whole, choose

    @property
    def whole(self) -> TaskData:
        return self._whole

    @cached_outcome
    def dataset(self) -> Dataset:
        return self._whole.dataset().only(self._choose(self._whole.dataset()))

    def public(self) -> PublicRows:
        return self._whole.public()

    def asked_rows(self) -> Array | None:
        chosen, order = self.dataset().chosen, self.rows_in_public_order()
        return chosen if order is None or chosen is None else np.flatnonzero(np.isin(order, chosen))
