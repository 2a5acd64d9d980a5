"""A report folder belongs to one run at a time. Light enough for pytest's start-up."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_held: set[int] = set()


class FolderInUse(Exception):
    """Another run will write its report to this folder."""


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Locks the folder itself, so that no file is left behind and a run that dies releases it.

    Raises FolderInUse. A folder that cannot be opened or locked is left to fail when it is written to.
    """
    descriptor = None
    try:
        with suppress(OSError, ImportError):
            import fcntl

            descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
            _held.add(descriptor)
            try:
                fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise FolderInUse(f"another run is writing its report to {folder}") from None
        yield
    finally:
        if descriptor in _held:
            _held.remove(descriptor)
            os.close(descriptor)


def _leave_to_the_parent() -> None:
    """A forked child that outlived the run would keep its lock alive."""
    while _held:
        os.close(_held.pop())


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_leave_to_the_parent)
