"""Where the report's files go, and who may write there. Light enough for pytest's start-up."""

import re
import stat
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from pathlib import Path

from filelock import FileLock, Timeout

TITLE = "# Evaluation contracts: "
LOCK = ".evalcontract.lock"
# How each of our files starts.
PAGE = re.compile(rb"\s*<!doctype html>.*default-src 'none'.*<title>Evaluation contracts: ", re.DOTALL)
_MARKDOWN = re.compile(TITLE.encode() + rb"(passed|failed|partial)\n")
_JSON = re.compile(rb'\{\s*"schema": ?"evalcontract\.report/')


class FolderInUse(Exception):
    """Another run will write its report to this folder."""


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


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Raises FolderInUse. A folder that cannot be written to is left to fail later."""
    with ExitStack() as stack:
        with suppress(OSError, NotImplementedError):  # some network file systems have no locks
            try:
                stack.enter_context(FileLock(folder / LOCK, blocking=False))
            except Timeout:
                raise FolderInUse(f"another run is writing its report to {folder}") from None
            stack.callback((folder / LOCK).unlink, missing_ok=True)  # the folder may be one of the user's
        yield


def remove_if_free(folder: Path, html: Path | None) -> None:
    """The run itself reports a place that is another run's, or that it cannot write to."""
    with suppress(FolderInUse, OSError), locked(folder) if folder.is_dir() else nullcontext():
        remove_ours(folder, html)
