"""Which files a worker's Python code reads. What native code opens by itself cannot be seen."""

import os
import sys
from importlib.util import source_from_cache
from typing import Any, NamedTuple

_WRITING = os.O_WRONLY | os.O_CREAT | os.O_TRUNC
_OF_THE_MACHINE = ("/proc/", "/sys/", "/dev/", "/etc/", "/usr/lib", "/usr/share/", "/lib")
_ASKING_THE_MACHINE = {"uname", "file", "ldconfig", "lscpu", "nproc", "nvidia-smi", "gcc", "ld", "objdump"}


class Seen(NamedTuple):
    read: frozenset[str] = frozenset()  # files, and folders that were listed
    written: frozenset[str] = frozenset()
    started: frozenset[str] = frozenset()  # other processes, whose reads cannot be seen

    def joined(self, *others: "Seen") -> "Seen":
        return Seen(*map(frozenset.union, self, *others))


class Watcher:
    """It cannot be removed again, so only a worker has one."""

    def __init__(self) -> None:
        self._events: list[tuple[str, str]] = []
        self._installed = (*_OF_THE_MACHINE, os.path.dirname(os.__file__), os.path.dirname(os.path.dirname(__file__)))  # noqa: PTH120
        sys.addaudithook(self._hear)

    def take(self) -> Seen:
        """What it has seen since it was last asked."""
        events, self._events = self._events, []
        return Seen(*(frozenset(path for kind, path in events if kind == wanted) for wanted in Seen._fields))

    def _hear(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open":
            self._note("written" if arguments[2] & _WRITING else "read", arguments[0])
        elif event in ("os.listdir", "os.scandir") and arguments[0] not in sys.path:  # as every import does
            self._note("read", arguments[0] or ".")
        elif event == "sqlite3.connect":
            self._note("read", arguments[0])
        elif event == "os.fork" or (event == "import" and arguments[0].startswith("multiprocessing.popen_")):
            self._events.append(("started", "python"))
        elif event in ("subprocess.Popen", "os.posix_spawn", "os.system"):
            program = os.path.basename(os.fsdecode(arguments[0]))  # noqa: PTH119
            if program not in _ASKING_THE_MACHINE:  # as libraries do when they are imported
                self._events.append(("started", program))

    def _note(self, kind: str, name: Any) -> None:
        if not isinstance(name, str | bytes | os.PathLike):
            return
        try:
            path = os.path.abspath(os.fsdecode(name))  # noqa: PTH100 (this runs for every file that is opened)
            path = source_from_cache(path) if path.endswith(".pyc") else path
        except (OSError, ValueError):
            return
        if not (path.startswith(self._installed) or "/site-packages/" in path or "/__pycache__" in path):
            self._events.append((kind, path))
