"""Files that a system's answers name by path. They are kept with the answers, and the user's code opens those copies.

Otherwise a checkout's files would be looked for in the working tree, and one candidate's overwritten by the next's.
"""

import os
import re
import shutil
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import polars as pl

from pytest_evalcontract.host.checkouts import Checkout, Tree

from .journal import number_of

_LONGEST_PATH = 1024
_JSON_TEXT = re.compile(rb'(?<=")[^"\\\n]+(?=")')
_CELL = re.compile(rb'[^",;\t\r\n]+')


def keep_files(texts: set[str], tree: Tree, started_ns: int, folder: Path) -> dict[str, str]:
    """Copies the files that the texts name into the folder, and gives each text with its copy's name there.

    In the working tree, only a file that the system wrote needs a copy.
    """
    kept = {}
    starts = dict.fromkeys([tree.place(Path.cwd()), tree.root])
    for text in texts:
        if len(text) > _LONGEST_PATH or not ("." in text or "/" in text):
            continue
        path = next((start / text for start in starts if os.path.isfile(start / text)), None)  # noqa: PTH113 (never raises)
        if path and (path.stat().st_mtime_ns >= started_ns or _is_of_checkout(path, tree)):
            kept[text] = f"{number_of(path)}/{path.name}"
            (folder / kept[text]).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(path, folder / kept[text])
    return kept


def copied(kept: Path, folder: Path) -> str:
    """Of a file whose folder is named for its content. Gives its name in the new folder."""
    name = f"{kept.parent.name}/{kept.name}"
    (folder / name).parent.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(kept, folder / name)
    return name


def with_kept_files(answers: Path, copies: Mapping[str, str], folder: Path) -> Path:
    """The answers, written into the folder with each path replaced by its copy's."""
    target = folder / answers.name
    if answers.suffix == ".parquet":
        columns = (
            pl.Series(column.name, _replaced(column.to_list(), copies), column.dtype) if _has_text(column) else column
            for column in pl.read_parquet(answers)
        )
        pl.DataFrame(list(columns)).write_parquet(target)
    else:
        encoded = {os.fsencode(text): os.fsencode(copy) for text, copy in copies.items()}
        target.write_bytes(_pattern(answers).sub(lambda cell: encoded.get(cell[0], cell[0]), answers.read_bytes()))
    return target


def texts_of(column: pl.Series) -> set[str]:
    """Also the items of lists that are printed in its cells."""
    texts = set(strings_in(column.to_list())) if _has_text(column) else set()
    return texts | {item.strip("[]' ") for text in texts for item in re.split(r'[",;|]', text)}


def _is_of_checkout(path: Path, tree: Tree) -> bool:
    return isinstance(tree, Checkout) and path.resolve().is_relative_to(tree.top.resolve())


def texts_in(answers: Path) -> set[str]:
    if answers.suffix != ".parquet":
        return set(map(os.fsdecode, _pattern(answers).findall(answers.read_bytes())))
    with suppress(pl.exceptions.PolarsError):  # its reader says what is wrong with it
        return {text for column in pl.read_parquet(answers) for text in texts_of(column)}
    return set()


def _pattern(answers: Path) -> re.Pattern[bytes]:
    return _JSON_TEXT if answers.suffix in (".json", ".jsonl") else _CELL


def _has_text(column: pl.Series) -> bool:
    return "String" in repr(column.dtype)


def strings_in(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, list | dict):
        for item in value.values() if isinstance(value, dict) else value:
            yield from strings_in(item)


def _replaced(value: Any, copies: Mapping[str, str]) -> Any:
    if isinstance(value, list):
        return [_replaced(item, copies) for item in value]
    if isinstance(value, dict):
        return {key: _replaced(item, copies) for key, item in value.items()}
    if isinstance(value, str) and value.startswith(("[", "{")):  # a list or record that was saved as JSON
        return re.sub(_JSON_TEXT.pattern.decode(), lambda item: copies.get(item[0], item[0]), value)
    return copies.get(value, value) if isinstance(value, str) else value
