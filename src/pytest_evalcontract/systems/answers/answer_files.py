"""Answers that are files. Each is taken as soon as it is given, and is then known by its content and not its place."""

import os
import re
import shutil
from collections.abc import Callable, Mapping, Sequence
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


class AnswerFiles:
    def __init__(self, folder: Path, taken: dict[str, Path]) -> None:
        """`taken` gets each file under the text that stands for it in the answers."""
        self._folder, self._taken = folder, taken

    def take(self, file: Path, *, may_move: bool = False) -> str:
        text = f"{number_of(file)}/{re.sub(r'[^A-Za-z0-9_.-]', '_', file.name)}"
        if text not in self._taken:
            (copy := self._folder / text).parent.mkdir(exist_ok=True)
            (shutil.move if may_move and not file.is_symlink() else shutil.copyfile)(file, copy)
            self._taken[text] = copy
        return text

    def take_named(self, table: pl.DataFrame, ids: Sequence[str], starts: Sequence[Path]) -> pl.DataFrame:
        """The files that any cell but an id names."""
        for column in table.select(pl.col(pl.String)):
            if fold_case(column.name) not in map(fold_case, ids):
                files = {text: _file_named(text.strip(), starts) for text in column.drop_nulls().unique()}
                table = table.with_columns(
                    column.replace({text: self.take(file) for text, file in files.items() if file})
                )
        return table

    def take_from(
        self, output: Output, rows: int, starts: Sequence[Path], write: Callable[[Any, Path], Path]
    ) -> Output:
        """What one call gave for so many rows: a path or an array for each. `write` saves an array under a stem."""

        def taken(answer: Any) -> Any:
            if isinstance(answer, Mapping) and VALUE in answer:
                return {**answer, VALUE: taken(answer[VALUE])}
            if not isinstance(answer, str | os.PathLike):
                return self.take(write(answer, self._folder / _ARRAY), may_move=True)
            if (file := _file_named(os.fspath(answer), starts)) is None:
                raise EvidenceError(f"it gave {unpublished(repr(answer)[:200])}, which is no file")
            return self.take(file)

        def each_taken(answers: Any) -> list[Any]:
            is_alone = isinstance(answers, np.ndarray) and rows == 1 and answers.shape[:1] != (1,)  # no batch axis
            return list(
                map(
                    taken, answers if isinstance(answers, list | np.ndarray | pl.Series) and not is_alone else [answers]
                )
            )

        values = output.values.to_dict() if isinstance(output.values, pl.DataFrame) else output.values
        if not isinstance(values, Mapping):
            return replace(output, values=each_taken(values))
        if VALUE in values:
            return replace(output, values={**values, VALUE: each_taken(values[VALUE])})
        return replace(output, values={name: taken(answer) for name, answer in values.items()})

    def take_folder(self, folder: Path, asked: PublicRows | None) -> pl.DataFrame:
        """The files whose stems are the ids that were `asked` about, or else all, as a table."""
        samples = samples_in(folder, "{output_dir}")
        if asked is None:
            ids = pl.Series("id", list(map(stem, samples)), pl.String)
        else:
            ids, samples = _files_of_rows(samples, asked)
        return pl.DataFrame([ids, pl.Series(VALUE, [self.take(folder / name) for name in samples], pl.String)])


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


def _file_named(text: str, starts: Sequence[Path]) -> Path | None:
    return next((start / text for start in starts if os.path.isfile(start / text)), None)  # noqa: PTH113 (never raises)
