"""The files under `changes/`. The report folder may be one of the user's, with a `changes/` of its own.

So each of ours is marked: a JSON file by its first field, which also speaks for the CSV or the page of the same name
beside it. No other file is touched.
"""

import errno
import os
from contextlib import suppress
from pathlib import Path

from pytest_evalcontract.verdict.changes import FOLDER, MARK

from .files import write_whole

INDEX = Path(FOLDER, "index.html")
_HEAD = f'{{"format":"{MARK}"'.encode()


def write_pair(path: Path, content: str, marked_json: str) -> None:
    """Raises OSError."""
    marked = path.with_suffix(".json")
    if (os.path.lexists(path) or os.path.lexists(marked)) and not _is_ours(marked):
        raise FileExistsError(errno.EEXIST, "it is not one of our files", path)
    write_whole({marked: marked_json, path: content})


def remove_pairs(report: Path) -> None:
    """Those of an earlier run, and the folders that they leave empty. Raises OSError."""
    index = report / INDEX
    for marked in list(filter(_is_ours, (report / FOLDER).rglob("*.json"))):
        (index if marked == index.with_suffix(".json") else marked.with_suffix(".csv")).unlink(missing_ok=True)
        marked.unlink()
        with suppress(OSError):
            for folder in marked.relative_to(report).parents[:-1]:
                (report / folder).rmdir()


def _is_ours(path: Path) -> bool:
    with suppress(OSError):
        if path.is_file() and not path.is_symlink():
            with path.open("rb") as file:
                return file.read(len(_HEAD)) == _HEAD
    return False
