"""Where the report's files go, and who may write there. Light enough for pytest's start-up."""

import re
import stat
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from pathlib import Path

from filelock import FileLock, Timeout

TITLE = "# Evaluation contracts: "
LOCK = ".evalcontract.lock"
# How each of our files starts.
PAGE = re.compile(rb"\s*<!doctype html>.*default-src 'none'.*<title>Evaluation contracts: ", re.DOTALL)
_MARKDOWN = re.compile(TITLE.encode() + rb"(passed|failed|partial)\n")
_JSON = re.compile(rb'\{\s*"schema": ?"evalcontract\.report/')


class ReportError(Exception):
    """A report cannot be written, read or merged. The message says why."""


def targets(folder: Path, html: Path | None) -> dict[Path, re.Pattern[bytes]]:
    """Each place, and how a file that we wrote there starts."""
    return ({html: PAGE} if html else {}) | {folder / "report.md": _MARKDOWN, folder / "report.json": _JSON}


def _is_ours(path: Path, start: re.Pattern[bytes]) -> bool:
    """We write no links, and as root we could remove /dev/null."""
    if path.is_symlink() or not path.is_file():
        return False
    with path.open("rb") as file:
        return start.match(file.read(500)) is not None


def require_free(places: Mapping[Path, re.Pattern[bytes]]) -> None:
    """A mistyped option must not cost the user a file. An empty one, as `mktemp` leaves it, has nothing to lose."""
    for path, start in places.items():
        try:
            state = path.lstat()
        except FileNotFoundError:
            continue
        if not stat.S_ISREG(state.st_mode):
            raise ReportError(f"cannot write the report to {path}: it exists, and is not a plain file")
        if state.st_size and not _is_ours(path, start):
            raise ReportError(f"the report would replace {path}, which is not one of our reports; name another place")


def remove_ours(folder: Path, html: Path | None) -> None:
    """The verdict goes first, in case another file cannot. Raises OSError."""
    for path, start in reversed(targets(folder, html).items()):
        if _is_ours(path, start):
            path.unlink()


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Raises ReportError. A folder that cannot be written to is left to fail later."""
    with ExitStack() as stack:
        with suppress(OSError, NotImplementedError):  # some network file systems have no locks
            try:
                stack.enter_context(FileLock(folder / LOCK, blocking=False))
            except Timeout:
                remedy = "wait for it to end, or name another folder for this report"
                raise ReportError(f"another run is writing its report to {folder}; {remedy}") from None
            stack.callback((folder / LOCK).unlink, missing_ok=True)  # the folder may be one of the user's
        yield


def remove_if_free(folder: Path, html: Path | None) -> None:
    """The run itself reports a place that is another run's, or that it cannot write to."""
    with suppress(ReportError, OSError), locked(folder) if folder.is_dir() else nullcontext():
        remove_ours(folder, html)
