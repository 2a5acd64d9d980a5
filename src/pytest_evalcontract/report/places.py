"""Where the report's files go, and whether what lies there may be replaced. Light enough for pytest's start-up."""

import re
import stat
from pathlib import Path

TITLE = "# Evaluation contracts: "
# How each of our files starts.
PAGE = re.compile(rb"\s*<!doctype html>.*default-src 'none'.*<title>Evaluation contracts: ", re.DOTALL)
_MARKDOWN = re.compile(TITLE.encode() + rb"(passed|failed|partial)\n")
_JSON = re.compile(rb'\{\s*"schema": ?"evalcontract\.report/')


def targets(folder: Path, html: Path | None) -> dict[Path, re.Pattern[bytes]]:
    """Each place, and how a file that we wrote there starts."""
    return ({html: PAGE} if html else {}) | {folder / "report.md": _MARKDOWN, folder / "report.json": _JSON}


def is_ours(path: Path, start: re.Pattern[bytes]) -> bool:
    """We write no links, and as root we could remove /dev/null."""
    if path.is_symlink() or not path.is_file():
        return False
    with path.open("rb") as file:
        return start.match(file.read(500)) is not None


def may_write(path: Path, start: re.Pattern[bytes]) -> bool:
    """An empty file, as `mktemp` leaves it, has nothing to lose. Raises OSError."""
    try:
        state = path.lstat()
    except FileNotFoundError:
        return True
    return (stat.S_ISREG(state.st_mode) and not state.st_size) or is_ours(path, start)


def remove_ours(folder: Path, html: Path | None) -> None:
    """The verdict goes first, in case another file cannot. Raises OSError."""
    for path, start in reversed(targets(folder, html).items()):
        if is_ours(path, start):
            path.unlink()


def is_replaceable(path: Path) -> bool:
    return is_ours(path, {"report.md": _MARKDOWN, "report.json": _JSON}.get(path.name, PAGE))
