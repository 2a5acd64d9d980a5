"""What answers rows: a command, a function or a model."""

import shutil
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol

import numpy as np
import polars as pl

from pytest_evalcontract.contract.doubts import Doubt
from pytest_evalcontract.contract.task.schema import CALL_MS, Data
from pytest_evalcontract.host import commands
from pytest_evalcontract.host.errors import EvidenceError, describe_error, unpublished
from pytest_evalcontract.host.progress import progress
from pytest_evalcontract.systems.candidate_files import CandidateFiles
from pytest_evalcontract.systems.candidate_model import CandidateModel
from pytest_evalcontract.systems.checkpoints import doubts_about_command
from pytest_evalcontract.systems.feeding import batches_of
from pytest_evalcontract.systems.model_host import Call, ModelHost, Wanted
from pytest_evalcontract.systems.outputs import kept_whole, write_outputs
from pytest_evalcontract.systems.parity.saved import append_outputs
from pytest_evalcontract.systems.parity.scores import scores_of_batch
from pytest_evalcontract.systems.results import Output
from pytest_evalcontract.tables.dataset import Dataset
from pytest_evalcontract.tables.kind import Kind
from pytest_evalcontract.tables.public import PublicRows
from pytest_evalcontract.tables.readers import read_table, suffix_by_content, writer_like
from pytest_evalcontract.tables.tables import KEY, VALUE
from pytest_evalcontract.text.wording import join_names

_USUAL_BATCH = 256


class Questions(Protocol):
    """A task's data, as far as asking a system needs it."""

    @property
    def spec(self) -> Data: ...
    @property
    def kind(self) -> type[Kind]: ...
    def dataset(self) -> Dataset: ...
    def public(self) -> PublicRows: ...
    def input_path(self) -> Path: ...
    def input_sha256(self) -> str: ...
    def is_ready_made(self) -> bool: ...


@dataclass
class Answers:
    """The files that a system has written for the rows, and how it made them."""

    predictions: Path | None = None
    outputs: Path | None = None  # every score that the calls returned, where an `outputs` rule needs them
    why_no_outputs: str | None = None
    call_times: Path | None = None
    settings: dict[str, Any] = field(default_factory=dict)
    row_kwargs: dict[str, list[Any]] = field(default_factory=dict)
    doubts: Sequence[Doubt] = ()


class System(ABC):
    def __init__(self, files: CandidateFiles) -> None:
        self.files, self.entry = files, files.entry

    @abstractmethod
    def answer(self, data: Questions, folder: Path) -> Answers:
        """Answers the data's public rows, and writes into the empty folder."""


class Command(System):
    def answer(self, data: Questions, folder: Path) -> Answers:
        entry, tree, source = self.entry, self.files.tree(), data.input_path()
        if data.is_ready_made() and not entry.row_kwargs:
            given, arguments = Path(shutil.copy(source, folder / f"input{source.suffix}")), {}
        else:
            public = data.public()
            given, arguments = public.write(entry, folder, writer_like(source)), public.row_kwargs(entry)
        output = folder / f"output{given.suffix}"
        argv = commands.fill_paths(entry.command or (), input=given, output=output)
        env = tree.env(self.files.contract.pass_env, entry.env)
        finished = commands.run(argv, tree.root, env, entry.timeout_seconds, on_rows=True)
        if not output.is_file():
            raise EvidenceError(
                f"its command exited with 0 but wrote nothing to {{output}}{unpublished(finished.tail)}"
            )
        path = output.rename(output.with_suffix(suffix_by_content(output)))
        if not (self.files.contract.evaluator or data.is_ready_made()) and data.public().hides_ids:
            path = _with_ids(path, data.public())
        return Answers(path, row_kwargs=arguments, doubts=doubts_about_command(entry))


def _with_ids(path: Path, public: PublicRows) -> Path:
    """A command that is not told the ids answers in the order of its input."""
    table = read_table(path, f"its {path.name}", [VALUE])
    if KEY in table.columns or any(table.find(column.name) for column in public.id_columns):
        return path
    answers = table.read(list(table.columns)).rename(dict(table.columns))
    if answers.height != len(public):
        raise EvidenceError(
            f"it gave {answers.height:,} predictions for {len(public):,} rows; "
            "as the id is private, it must answer each row in the order of {input}"
        )
    if table.separator:
        pl.DataFrame([*public.id_columns, *answers]).write_csv(path, separator=table.separator)
    else:
        pl.DataFrame([*public.id_columns, *answers]).write_parquet(path := path.with_suffix(".parquet"))
    return path


class Model(System):
    """A `predict` function or, without one, a model on the data's features. One pass gives all that is wanted."""

    def __init__(self, files: CandidateFiles, model: CandidateModel, wanted: Callable[[], Wanted]) -> None:
        super().__init__(files)
        self._model, self._wanted = model, wanted

    def answer(self, data: Questions, folder: Path) -> Answers:
        entry, public, wanted, host = self.entry, data.public(), self._wanted(), self._model.built()
        usual_size = len(public) if entry.predict and wanted.predictions else _USUAL_BATCH
        size = entry.batch_size or (1 if entry.concurrency else usual_size)
        sizes = [min(size, len(public) - start) for start in range(0, len(public), size)]
        answers = Answers(row_kwargs=public.row_kwargs(entry) if entry.predict else {}, doubts=host.build().doubts)
        answers.outputs = folder / "outputs.npy" if wanted.outputs else None
        predictions, times = [], []
        try:
            answers.settings = {"batch_size": size, "device": host.open(entry.device).device}
            with progress(f"{self.files.run_name}: predicting", len(public)) as advance:
                for call in self._calls(host, public, size, wanted):
                    if call.outputs:
                        _keep_outputs(answers, call.outputs, public.frame.slice(call.batch * size, size), data)
                    predictions += [call.predictions] if call.predictions else []
                    times.append(call.ms)
                    advance(sizes[call.batch])
        finally:
            host.close()
        if wanted.predictions:
            answers.predictions = self._written(predictions, sizes, data, folder)
        if entry.concurrency:
            # The times stand apart from the predictions, whose columns and digest must not depend on `concurrency`.
            answers.settings["concurrency"], answers.call_times = entry.concurrency, folder / "calls.parquet"
            column = pl.Series(CALL_MS, np.repeat(times, sizes))
            pl.DataFrame([*public.id_columns, column]).write_parquet(answers.call_times)
        return answers

    def _calls(self, host: ModelHost, public: PublicRows, size: int, wanted: Wanted) -> Iterator[Call]:
        """In the order of the rows. Raises at the first that fails."""
        batches = batches_of(public, self.entry, size)
        if not self.entry.concurrency:
            yield from (host.answer(number, batch, wanted) for number, batch in enumerate(batches))
            return
        host.start_calls(every := list(batches), wanted)
        ended: dict[int, Call] = {}
        for number in range(len(every)):
            while number not in ended:
                for call in host.ended_calls():
                    if call.failure is not None:
                        rows = _name_rows(public, call.batch * size, len(every[call.batch].rows))
                        raise EvidenceError(f"the call for {rows} failed: {call.failure}")
                    ended[call.batch] = call
            yield ended.pop(number)

    def _written(self, predictions: list[Output], sizes: list[int], data: Questions, folder: Path) -> Path:
        is_free, kind = bool(self.files.contract.evaluator), data.kind
        if kind.keeps_outputs_whole and not is_free:
            predictions = [kept_whole(output, data.public(), is_ordered=kind.is_ordered) for output in predictions]
        return write_outputs(predictions, sizes, data.public(), folder / "output", free=is_free)


def _keep_outputs(answers: Answers, outputs: Output, asked: pl.DataFrame, data: Questions) -> None:
    """They are written as they arrive, and never all held. If they hold no scores, only the `outputs` rule fails."""
    if answers.outputs is None:
        return
    ids = [column.name for column in data.public().id_columns if column.name in asked]
    try:
        append_outputs(answers.outputs, scores_of_batch(outputs, asked, ids, data.dataset()))
    except EvidenceError as error:
        answers.outputs, answers.why_no_outputs = None, describe_error(error)


def _name_rows(public: PublicRows, start: int, size: int) -> str:
    rows = f"row {start + 1:,}" if size == 1 else f"rows {start + 1:,} to {start + size:,}"
    if public.ids is None or public.hides_ids:
        return rows
    return f"{rows} (id {join_names(public.ids.slice(start, size), 3)})"
