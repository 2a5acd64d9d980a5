"""A `predict` function or, without one, a model on the data's features. One pass gives all that is wanted."""

from collections.abc import Callable, Generator, Iterator, Sequence
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

from pytest_evalcontract.host.errors import EvidenceError, describe_error
from pytest_evalcontract.systems.candidate_files import CandidateFiles
from pytest_evalcontract.systems.candidate_model import CandidateModel
from pytest_evalcontract.systems.feeding import batches_of
from pytest_evalcontract.systems.model_host import Call, ModelHost, Wanted
from pytest_evalcontract.systems.outputs import in_columns, is_document, kept_whole, stacked, table_of, write_answers
from pytest_evalcontract.systems.parity.saved import append_outputs
from pytest_evalcontract.systems.parity.scores import scores_of_batch
from pytest_evalcontract.systems.results import Output
from pytest_evalcontract.tables.columns import Array
from pytest_evalcontract.tables.public import PublicRows
from pytest_evalcontract.tables.tables import VALUE
from pytest_evalcontract.text.wording import join_names

from .answer_files import AnswerFiles
from .system import Account, Questions, Reply, System, in_asked_order, in_order_of_rows

_USUAL_BATCH = 256
_BATCH_OF_ARRAYS = 16  # as all masks at once could fill the memory


class Model(System):
    def __init__(
        self, files: CandidateFiles, prepare: Callable[[], None], model: CandidateModel, wanted: Callable[[], Wanted]
    ) -> None:
        super().__init__(files, prepare)
        self._model, self._wanted = model, wanted

    @property
    def gives_raw_outputs(self) -> bool:
        return self._wanted().outputs

    def shown(self, data: Questions) -> pl.DataFrame:
        return data.public().as_given(self.entry) if self.entry.predict else data.public().features[0]

    def ask(self, data: Questions, rows: Array | None, account: Account) -> Generator[Reply, None, None]:
        entry, wanted, host, public = self.entry, self._wanted(), self._model.built(), data.public()
        rows = np.arange(len(public)) if rows is None else rows
        takes_all = entry.predict and wanted.predictions and not self.files.is_asked_in_parts
        usual = _BATCH_OF_ARRAYS if wanted.arrays else len(rows) if takes_all else _USUAL_BATCH
        size = entry.batch_size or (1 if entry.concurrency else usual)
        parts = [rows[start : start + size] for start in range(0, len(rows), size)]
        account.doubts, account.seen, account.started_ns = host.build().doubts, host.seen, host.started_ns
        outputs = _OutputsFile(self.files.run.temporary() if wanted.outputs else None, account, data, size)
        starts = self.files.tree().place(Path.cwd()), self.files.tree().root
        answer_files = AnswerFiles(self.files.run.temporary(), starts, account.files) if wanted.arrays else None
        try:
            account.settings = {"batch_size": size, "device": host.open(entry.device).device}
            account.settings |= {"concurrency": entry.concurrency} if entry.concurrency else {}
            for call in self._calls(host, public, parts, wanted):
                account.calls, account.retries = account.calls + 1, account.retries + call.retries
                outputs.add(call)
                rows = parts[call.batch]
                yield self._reply(self._as_files(call, rows, data, answer_files), rows, data)
        finally:
            host.close()

    def written(self, replies: Sequence[Reply], data: Questions, account: Account) -> Path:
        replies = sorted(replies, key=lambda reply: reply.rows[0])
        tables = [reply.table for reply in replies if reply.table is not None]
        table = in_order_of_rows(replies, stacked(tables, [int(reply.rows[0]) for reply in replies]))
        stem, is_free = self.files.run.temporary() / "output", bool(self.files.contract.evaluator)
        return write_answers(table, data.public(), stem, free=is_free)

    def _calls(self, host: ModelHost, public: PublicRows, parts: list[Array], wanted: Wanted) -> Iterator[Call]:
        """As they end. Raises at the first that fails, once all that ended with it are given."""
        batches = batches_of(public.take(np.concatenate(parts)), self.entry, len(parts[0]))
        if not self.entry.concurrency:
            yield from (host.answer(number, batch, wanted) for number, batch in enumerate(batches))
            return
        host.start_calls(list(batches), wanted)
        left = len(parts)
        while left:
            ended = host.ended_calls()
            left -= len(ended)
            yield from (call for call in ended if call.failure is None)
            if failed := next((call for call in ended if call.failure is not None), None):
                raise EvidenceError(f"the call for {_name_rows(public, parts[failed.batch])} failed: {failed.failure}")

    def _as_files(self, call: Call, rows: Array, data: Questions, answer_files: AnswerFiles | None) -> Call:
        if answer_files is None or call.predictions is None:
            return call
        name = f"an answer to {_name_rows(data.public(), rows)}"
        kinds = {column: kind for column, kind in data.kinds_of_answers().items() if kind.answers_are_files}
        writers = {column: partial(kind.answer_as_file, name=name, spec=data.spec) for column, kind in kinds.items()}
        return call._replace(predictions=answer_files.take_from(call.predictions, len(rows), writers))

    def _reply(self, call: Call, rows: Array, data: Questions) -> Reply:
        ms = np.full(len(rows), call.ms) if self.entry.concurrency else None
        if (output := call.predictions) is None:
            return Reply(rows, None, is_by_row=False, ms=ms)
        asked, is_free = data.public().take(rows), bool(self.files.contract.evaluator)
        kinds = data.kinds_of_answers()
        if self.files.contract.answer_columns:
            output = in_columns(output, asked, kinds)
        elif kinds[VALUE].keeps_outputs_whole and not is_free:
            output = kept_whole(output, asked, kinds[VALUE])
        table = data.public().with_ids_as_written(table_of(output, asked))
        is_anything = is_document(table) and (is_free or len(asked.id_columns) != 1)
        ordered = None if is_anything else in_asked_order(table, asked)
        return Reply(rows, table if ordered is None else ordered, ordered is not None, ms)


class _OutputsFile:
    """Raw outputs are written as they arrive, and never all held. If they are no scores, only their rule fails."""

    def __init__(self, folder: Path | None, account: Account, data: Questions, size: int) -> None:
        account.outputs = folder / "outputs.npy" if folder else None
        self._account, self._data, self._size = account, data, size
        self._early: dict[int, Output] = {}
        self._next = 0

    def add(self, call: Call) -> None:
        account, public = self._account, self._data.public()
        if call.outputs and account.outputs:
            self._early[call.batch] = call.outputs
        while account.outputs and self._next in self._early:
            asked = public.frame.slice(self._next * self._size, self._size)
            ids = [column.name for column in public.id_columns if column.name in asked]
            try:
                scores = scores_of_batch(self._early.pop(self._next), asked, ids, self._data.dataset())
                append_outputs(account.outputs, scores)
            except EvidenceError as error:
                account.outputs, account.why_no_outputs = None, describe_error(error)
            self._next += 1


def _name_rows(public: PublicRows, rows: Array) -> str:
    first, last = rows[0] + 1, rows[-1] + 1
    places = f"row {first:,}" if len(rows) == 1 else f"rows {first:,} to {last:,}"
    if public.ids is None or public.hides_ids:
        return places
    return f"{places} (id {join_names(public.ids.gather(rows), 3)})"
