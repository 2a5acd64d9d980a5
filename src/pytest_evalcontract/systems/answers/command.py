"""A program that reads rows from one file, and writes its predictions to another."""

import shutil
import time
from collections.abc import Generator, Sequence
from pathlib import Path

import numpy as np
import polars as pl

from pytest_evalcontract.host import commands
from pytest_evalcontract.host.errors import EvidenceError, unpublished
from pytest_evalcontract.host.retries import with_retries
from pytest_evalcontract.systems.checkpoints import doubts_about_command
from pytest_evalcontract.systems.outputs import stacked
from pytest_evalcontract.tables.columns import Array
from pytest_evalcontract.tables.public import PublicRows
from pytest_evalcontract.tables.readers import read_table, suffix_by_content, writer_like
from pytest_evalcontract.tables.tables import KEY, VALUE, fold_case

from .answer_files import AnswerFiles
from .system import Account, Questions, Reply, System, in_asked_order, in_order_of_rows, saved_table

_SEPARATOR = "separator"
_FOLDER = "output_dir"


class Command(System):
    def shown(self, data: Questions) -> pl.DataFrame | None:
        """One call answers all that it is asked, so rows are worth keeping only if some may be asked about alone."""
        if self.files.contract.evaluator or not self.files.is_asked_in_parts:
            return None
        try:
            public = data.public()
        except EvidenceError:
            if data.is_ready_made():  # any document
                return None
            raise
        has_objects = writer_like(data.input_path()).holds_objects  # which cannot be hashed
        return public.as_given(self.entry, None if has_objects else writer_like(data.input_path()))

    def ask(self, data: Questions, rows: Array | None, account: Account) -> Generator[Reply, None, None]:
        folder, source = self.files.run.temporary(), data.input_path()
        if rows is None and data.is_ready_made() and not self.entry.row_kwargs:
            given = Path(shutil.copy(source, folder / f"input{source.suffix}"))
        else:
            writer, given = writer_like(source), folder / f"input{writer_like(source).suffix}"
            writer.write(data.public().take(rows).as_given(self.entry, writer), given)
        account.started_ns = time.time_ns()
        path, account.retries = with_retries(lambda: self._run(given), self.entry.retries, lambda _: True)
        account.calls, account.doubts = 1, doubts_about_command(self.entry)
        path = self._with_files_taken(path, given.with_name(_FOLDER), data, rows, account)
        if not (self.files.contract.evaluator or data.is_ready_made()) and data.public().hides_ids:
            path = _with_ids(path, data.public().take(rows))
        if self.shown(data) is None:
            yield Reply(np.arange(0), None, is_by_row=False, file=path)
        else:
            yield _as_rows(path, data, rows, account)

    def written(self, replies: Sequence[Reply], data: Questions, account: Account) -> Path:
        separator = account.settings.pop(_SEPARATOR, None)
        if len(replies) == 1 and replies[0].file:
            return replies[0].file
        table = in_order_of_rows(replies, stacked([reply.table for reply in replies if reply.table is not None]))
        return saved_table(table, self.files.run.temporary() / "output.csv", separator)

    def _run(self, given: Path) -> Path:
        entry, tree, output = self.entry, self.files.tree(), given.with_stem("output")
        output.unlink(missing_ok=True)
        shutil.rmtree(folder := given.with_name(_FOLDER), ignore_errors=True)
        folder.mkdir()
        argv = commands.fill_paths(entry.command or (), input=given, output=output, output_dir=folder)
        env = tree.env(self.files.contract.pass_env, entry.env)
        finished = commands.run(argv, tree.root, env, entry.timeout_seconds, on_rows=True)
        place = "output" if entry.writes_to("output") else _FOLDER
        if not (any(folder.glob("*")) if place == _FOLDER else output.is_file()):
            raise EvidenceError(
                f"its command exited with 0 but wrote nothing to {{{place}}}{unpublished(finished.tail)}"
            )
        return folder if place == _FOLDER else output.rename(output.with_suffix(suffix_by_content(output)))

    def _with_files_taken(
        self, path: Path, folder: Path, data: Questions, rows: Array | None, account: Account
    ) -> Path:
        """What it wrote, as a table in which no path depends on this run's folders."""
        run, is_evaluated = self.files.run, bool(self.files.contract.evaluator)
        are_files = any(kind.answers_are_files for kind in data.kinds_of_answers().values())
        starts = [folder] * self.entry.writes_to(_FOLDER) + [self.files.tree().root] * are_files
        answer_files = AnswerFiles(run.temporary(), starts, account.files)
        if path == folder:
            table = answer_files.take_folder(folder, None if is_evaluated else data.public().take(rows))
            return saved_table(table, folder.with_name("output"), None)
        has_paths_as_ids = not {*map(fold_case, data.spec.id_columns)}.isdisjoint(map(fold_case, data.spec.files))
        if is_evaluated or not (starts or has_paths_as_ids):
            return path
        table, separator = _read(path, data.spec.id_columns)
        table = data.public().with_ids_as_written(table) if has_paths_as_ids else table
        return saved_table(answer_files.take_named(table, data.spec.id_columns), path, separator)


def _read(path: Path, ids: Sequence[str]) -> tuple[pl.DataFrame, str | None]:
    """A command's table, and its separator. The keys of a JSON object stand for the id."""
    source = read_table(path, f"its {path.name}", [VALUE])
    names = dict(source.columns)
    if KEY in names and ids:
        names[KEY] = ids[0]
    return source.read(list(source.columns)).rename(names), source.separator


def _as_rows(path: Path, data: Questions, rows: Array | None, account: Account) -> Reply:
    """If it was asked about all rows, a file that is no table of them is still read as any predictions are."""
    public, kind = data.public(), data.kinds_of_answers()[VALUE]
    asked, places = public.take(rows), np.arange(len(public)) if rows is None else rows
    try:
        written, separator = _read(path, [column.name for column in public.id_columns])
        table = in_asked_order(kind.one_answer_a_row(written, asked.id_columns), asked)
        if table is None:
            raise EvidenceError(
                f"its {path.name} does not hold one answer for each of the {len(asked):,} rows of {{input}}"
            )
    except EvidenceError:
        if rows is not None:
            raise
        return Reply(places, None, is_by_row=False, file=path)
    account.settings[_SEPARATOR] = separator
    return Reply(places, table, is_by_row=True, file=path if rows is None else None)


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
    return saved_table(pl.DataFrame([*public.id_columns, *answers]), path, table.separator)
