"""The files and folders that a system is pointed to. It may read them unseen, and git may ignore them."""

import os
import re
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import polars as pl

from pytest_evalcontract.contract.reading import resolve_path
from pytest_evalcontract.systems.candidate_files import CandidateFiles

from .named_files import strings_in

_BETWEEN_WORDS = re.compile(r"""[\s=:;,'"<>|&()]+""")
_LOOKS_LIKE_A_PATH = r"^[^\n\x00]{0,1000}(/[^\s\x00]{0,255}|\.[A-Za-z]\w{0,11})$"


def mentioned_places(files: CandidateFiles, shown: pl.DataFrame | None, data_folder: Path) -> Iterator[Path]:
    """By its command, its arguments, its variables or the cells that it is shown."""
    entry, tree = files.entry, files.tree()
    passed = [os.environ.get(name, "") for name in files.contract.pass_env]
    texts = {*(entry.command or ()), *strings_in(entry.kwargs), *entry.env.values(), *passed}
    texts |= {word for text in texts for word in _BETWEEN_WORDS.split(text)}
    cells = set() if shown is None else {cell for column in shown for cell in _paths_in(column)}
    starts = {tree.root, tree.place(Path.cwd())}
    places = {resolve_path(start, text) for start in starts for text in texts if text}
    places |= {resolve_path(start, cell) for start in {*starts, data_folder} for cell in cells}
    too_wide = (*starts, data_folder, Path.home(), Path(tempfile.gettempdir()), Path(sys.prefix), Path("/usr/bin"))
    wide = {folder for inner in too_wide for folder in (inner, *inner.parents)}
    return (place for place in places - wide if os.path.exists(place))  # noqa: PTH110 (never raises)


def _paths_in(column: pl.Series) -> list[str]:
    if isinstance(column.dtype, pl.List):
        return _paths_in(column.explode())
    if isinstance(column.dtype, pl.Struct):
        return [cell for field in column.struct.unnest() for cell in _paths_in(field)]
    if column.dtype != pl.String:
        return []
    return column.filter(column.str.contains(_LOOKS_LIKE_A_PATH)).unique().to_list()
