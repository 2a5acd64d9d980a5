"""Answers that are files. Each is taken as soon as it is given, and is then known by its content and not its place."""

import os
import re
import shutil
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from pytest_evalcontract.host.errors import ID, EvidenceError, quoted, unpublished
from pytest_evalcontract.systems.results import Output
from pytest_evalcontract.tables.folders import samples_in, stem
from pytest_evalcontract.tables.public import PublicRows
from pytest_evalcontract.tables.tables import VALUE, fold_case

from .journal import number_of

_ARRAY = "answer"  # the stem of an array's file
Write = Callable[..., Path]  # saves an array under a `stem`


class AnswerFiles:
    def __init__(self, folder: Path, starts: Sequence[Path], taken: dict[str, Path]) -> None:
        """A path may begin at any of `starts`. `taken` gets each file, by the text that stands for it."""
        self._folder, self._starts, self._taken = folder, starts, taken

    def _take(self, file: Path, *, may_move: bool = False) -> str:
        text = f"{number_of(file)}/{re.sub(r'[^A-Za-z0-9_.-]', '_', file.name)}"
        if text not in self._taken:
            (copy := self._folder / text).parent.mkdir(exist_ok=True)
            (shutil.move if may_move else shutil.copyfile)(file, copy)
            self._taken[text] = copy
        return text

    def take_named(self, table: pl.DataFrame, ids: Sequence[str]) -> pl.DataFrame:
        """The files that any cell but an id names."""
        for column in table.select(pl.col(pl.String)):
            if fold_case(column.name) not in map(fold_case, ids):
                files = {text: self._file_named(text.strip()) for text in column.drop_nulls().unique()}
                table = table.with_columns(
                    column.replace({text: self._take(file) for text, file in files.items() if file})
                )
        return table

    def take_from(self, output: Output, rows: int, writers: Mapping[str, Write]) -> Output:
        """What one call gave for so many rows. `writers`: by their folded names, the columns of paths or arrays."""

        def in_record(record: Any) -> Any:
            if isinstance(record, Mapping):
                return {name: in_cell(name, cell) for name, cell in record.items()}
            return in_cell(VALUE, record)

        def in_cell(column: object, cell: Any) -> Any:
            write = writers.get(fold_case(str(column)))
            return self._take_answer(cell, write) if write else cell

        values = output.values.to_dict() if isinstance(output.values, pl.DataFrame) else output.values
        if not isinstance(values, Mapping):
            return replace(output, values=list(map(in_record, _by_row(values, rows))))
        if columns := [name for name in values if fold_case(str(name)) in writers]:
            taken = {name: [in_cell(name, cell) for cell in _by_row(values[name], rows)] for name in columns}
            return replace(output, values={**values, **taken})
        return replace(output, values={name: in_record(record) for name, record in values.items()})  # by id

    def _take_answer(self, answer: object, write: Write) -> str:
        if not isinstance(answer, str | os.PathLike):
            return self._take(write(answer, stem=self._folder / _ARRAY), may_move=True)
        if (file := self._file_named(os.fspath(answer))) is None:
            raise EvidenceError(f"it gave {unpublished(repr(answer)[:200])}, which is no file")
        return self._take(file)

    def _file_named(self, text: str) -> Path | None:
        return next(filter(os.path.isfile, (start / text for start in self._starts)), None)

    def take_folder(self, folder: Path, asked: PublicRows | None) -> pl.DataFrame:
        """The files whose stems are the ids that were `asked` about, or else all, as a table."""
        samples = samples_in(folder, "{output_dir}")
        if asked is None:
            ids = pl.Series("id", list(map(stem, samples)), pl.String)
        else:
            ids, samples = _files_of_rows(samples, asked)
        return pl.DataFrame([ids, pl.Series(VALUE, [self._take(folder / name) for name in samples], pl.String)])


def as_folder(table: Path, folder: Path) -> Path:
    """What `take_folder` made of all files, with the paths of their copies, as a folder again."""
    for name, file in pl.read_parquet(table).iter_rows():
        copy = folder / (name + Path(file).name.removeprefix(stem(Path(file).name)))
        if not copy.resolve().is_relative_to(folder.resolve()):
            raise EvidenceError("the saved list of its files is damaged; run it again")
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(file, copy)
    return folder


def _files_of_rows(samples: Sequence[str], asked: PublicRows) -> tuple[pl.Series, list[str]]:
    if len(asked.id_columns) != 1 or asked.hides_ids:
        raise EvidenceError(
            "the files in {output_dir} are named by id, so `data.id` must be one column that is not private; "
            "or have the command also list them in {output}"
        )
    by_stem: dict[str, list[str]] = {}
    for sample in samples:
        by_stem.setdefault(stem(sample), []).append(sample)
    (ids,) = asked.id_columns
    for name in ids.cast(pl.String):
        if len(found := by_stem.get(name, [])) != 1:
            count = f"{len(found)} files" if found else "no file"
            raise EvidenceError(
                f"its command wrote {count} with the stem `{quoted(name, ID)}` to {{output_dir}}; each id needs one"
            )
    return ids, [by_stem[name][0] for name in ids.cast(pl.String)]


def _by_row(answers: Any, rows: int) -> Iterable[Any]:
    """The answer to one row may come without the batch's axis."""
    is_alone = isinstance(answers, np.ndarray) and rows == 1 and answers.shape[:1] != (1,)
    return answers if isinstance(answers, list | np.ndarray | pl.Series) and not is_alone else [answers]
