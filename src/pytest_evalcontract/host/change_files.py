"""Pairs of files under `changes/`: a CSV, and beside it a JSON file whose first field marks both as ours.

The report folder may be one of the user's, with a `changes/` of its own. No file without the mark is touched.
"""

import errno
from contextlib import suppress
from pathlib import Path

from pytest_evalcontract.verdict.changes import FOLDER, MARK

from .files import write_whole

_HEAD = f'{{"format":"{MARK}"'.encode()


def write_pair(table: Path, rows: str, examples: str) -> None:
    """Raises OSError."""
    marked = table.with_suffix(".json")
    if (table.exists() or marked.exists()) and not _is_ours(marked):
        raise FileExistsError(errno.EEXIST, "it is not one of our files", table)
    write_whole({marked: examples, table: rows})


def remove_pairs(report: Path) -> None:
    """Those of an earlier run, and the folders that they leave empty. Raises OSError."""
    for marked in list(filter(_is_ours, (report / FOLDER).rglob("*.json"))):
        marked.with_suffix(".csv").unlink(missing_ok=True)
        marked.unlink()
        with suppress(OSError):
            for folder in marked.relative_to(report).parents[:-1]:
                (report / folder).rmdir()


def _is_ours(path: Path) -> bool:
    with suppress(OSError):
        if path.is_file():
            with path.open("rb") as file:
                return file.read(len(_HEAD)) == _HEAD
    return False
