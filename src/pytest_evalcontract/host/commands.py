"""The one way in which a contract's commands run: no shell, a short environment, capped output, and a timeout."""

import contextlib
import errno
import os
import shlex
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from . import children
from .errors import EvidenceError, unpublished
from .secrets import redact

LOG_BYTES = 600_000
PAYLOAD_BYTES = 32 * 2**20
_TAIL_BYTES = 20_000
_GRACE_SECONDS = 3.0
_WATCH_SECONDS = 0.02
_SHOW_SECONDS = 1.0
_REMEDIES = {errno.EACCES: "make it executable", errno.ENOEXEC: "start it with a `#!` line"}
_INHERITED = (
    "PATH HOME USER LOGNAME LANG LC_ALL TMPDIR TEMP TMP CI NO_COLOR XDG_CONFIG_HOME XDG_CACHE_HOME XDG_STATE_HOME "
    "APPDATA LOCALAPPDATA SYSTEMROOT WINDIR COMSPEC PATHEXT"
)


@dataclass(frozen=True)
class Completed:
    stdout: str
    wall_ms: float
    tail: str  # the end of both streams, to follow a message
    stderr: str = ""


def environment(passed: Iterable[str] = ()) -> dict[str, str]:
    """With this interpreter first on PATH, and a mark that stops a nested pytest from running the contracts again."""
    env = {name: os.environ[name] for name in (*_INHERITED.split(), *passed) if name in os.environ}
    path = os.pathsep.join([str(Path(sys.executable).parent), env.get("PATH", os.defpath)])
    return env | {"PATH": path, "EVALCONTRACT_NESTED": "1", "AI_AGENT": "pytest-evalcontract"}


def fill_paths(argv: Sequence[str], **paths: Path) -> list[str]:
    """The arguments with each `{name}` replaced by its path."""
    parts = list(argv)
    for name, path in paths.items():
        parts = [part.replace(f"{{{name}}}", str(path)) for part in parts]
    return parts


def format_tail(output: str) -> str:
    """The end of a program's output, to follow a message."""
    lines = redact(output[-_TAIL_BYTES:]).strip()[-2000:].splitlines()[-20:]
    return "".join(f"\n  | {line}" for line in lines)


def run(
    argv: Sequence[str],
    cwd: Path,
    env: Mapping[str, str],
    seconds: float,
    cap: int = PAYLOAD_BYTES,
    show: Callable[[str], None] | None = None,
    *,
    on_rows: bool = False,
) -> Completed:
    """Raises EvidenceError unless it exits with 0. Whatever it started is ended with it.

    While it runs, another thread gives `show` its latest line of output about once a second.
    `on_rows`: it is given rows, which its output may quote.
    """
    shown = f"`{shlex.join(argv)[:300]}`"
    if not cwd.is_dir():
        raise EvidenceError(f"{shown} cannot start: its folder {cwd.name} does not exist")
    with tempfile.TemporaryFile() as out, tempfile.TemporaryFile() as err:
        start = time.perf_counter()
        try:
            process = subprocess.Popen(
                argv, cwd=cwd, env=env, stdin=subprocess.DEVNULL, stdout=out, stderr=err, start_new_session=True
            )
        except OSError as error:
            remedy = _REMEDIES.get(error.errno or 0, f"is `{argv[0]}` installed and on PATH?")
            raise EvidenceError(f"{shown} cannot start: {error.strerror}; {remedy}") from None
        watch = _Watch(process.pid, (out, err), seconds, cap)
        relay = threading.Thread(target=_relay, args=((out, err), env, watch.done, show), daemon=True)
        try:
            children.register(process.pid)
            watch.start()
            if show:
                relay.start()
            code = process.wait()
            wall_ms = (time.perf_counter() - start) * 1000
        finally:
            watch.done.set()
            children.end(process.pid)
            process.wait()
            if relay.is_alive():
                relay.join()
        failure = watch.failure or watch.overflow()
        if failure is None and code:
            failure = f"exited with {code}" if code > 0 else f"was killed by signal {-code}"
        end = format_tail(_end_of(out, _TAIL_BYTES)) + format_tail(_end_of(err, _TAIL_BYTES))
        if failure:
            raise EvidenceError(f"{shown} {failure}{unpublished(end) if on_rows else end}")
        return Completed(_end_of(out, cap), wall_ms, end, _end_of(err, LOG_BYTES))


def _relay(
    files: Sequence[IO[bytes]], env: Mapping[str, str], done: threading.Event, show: Callable[[str], None]
) -> None:
    sizes, latest = [0] * len(files), ""
    while not done.wait(_SHOW_SECONDS):
        for position, file in enumerate(files):
            if (size := os.fstat(file.fileno()).st_size) > sizes[position]:
                lines = redact(_end_of(file, _TAIL_BYTES), env).strip().splitlines()
                sizes[position], latest = size, lines[-1] if lines else latest
        show(latest)


def _end_of(file: IO[bytes], most: int) -> str:
    """The command shares the file's offset, so seeking would move where it writes."""
    size = os.fstat(file.fileno()).st_size
    return os.pread(file.fileno(), min(size, most), max(0, size - most)).decode(errors="replace")


class _Watch(threading.Thread):
    """Enforces the limits beside the wait, which can then block and so time the command exactly."""

    def __init__(self, group: int, files: Sequence[IO[bytes]], seconds: float, cap: int) -> None:
        super().__init__(daemon=True)
        self.group, self.files, self.seconds, self.cap = group, files, seconds, cap
        self.done = threading.Event()
        self.failure: str | None = None

    def overflow(self) -> str | None:
        written = sum(os.fstat(file.fileno()).st_size for file in self.files)
        return f"printed more than the limit of {self.cap:,} bytes" if written > self.cap else None

    def run(self) -> None:
        deadline = time.monotonic() + self.seconds
        timed_out = False
        with contextlib.suppress(ValueError, OSError):  # the files close once the command has ended
            while self.failure is None and not self.done.wait(_WATCH_SECONDS):
                timed_out = time.monotonic() > deadline
                self.failure = f"timed out after {self.seconds:g} s" if timed_out else self.overflow()
        if self.failure:
            children.signal_group(self.group, signal.SIGTERM)
            if not self.done.wait(_GRACE_SECONDS if timed_out else _WATCH_SECONDS):
                children.signal_group(self.group, signal.SIGKILL)
