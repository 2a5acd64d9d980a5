"""Systems that run in processes of their own.

A server imports none of the user's code, and every worker is forked from one. That takes milliseconds, so each block of
a timing can have new processes, and both arms start from the same address layout and hash seed. A system that imports
torch gets its workers from a second server, which has torch loaded already.
"""

import atexit
import contextlib
import faulthandler
import gc
import io
import os
import pickle
import re
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from importlib import import_module
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any, Self

from pytest_evalcontract.contract.common import Candidate
from pytest_evalcontract.contract.task.schema import Protocol
from pytest_evalcontract.host.commands import format_tail
from pytest_evalcontract.host.errors import EvidenceError, NotMeasured, describe_error, unpublished
from pytest_evalcontract.host.guard.sitecustomize import Guard
from pytest_evalcontract.host.time_limit import TimeLimit
from pytest_evalcontract.host.user_code import file_of
from pytest_evalcontract.verdict.stats.latency import TimedCall

from .batches import Batch
from .local import LocalHost
from .model_host import Built, Call, ModelHost, Opened, Wanted
from .watching import Seen, Watcher

_START_SECONDS = 300.0  # for a server to start, which is none of the candidate's time
_TIDY_SECONDS = 10.0  # for a system's exit handlers
_END_SECONDS = 2.0
_WATCH_SECONDS = 0.2
_SERVE = f"import gc; gc.disable(); from {__name__} import serve; serve({{descriptor}}, {{with_torch}})"
_IMPORTS_TORCH = re.compile(rb"^(import|from) +torch\b", re.MULTILINE)
_DIED = "its worker process died; look for a crash, a call to exit, or a lack of memory"


@dataclass(frozen=True)
class Job:
    """All that a worker needs to become a candidate's system."""

    candidate: Candidate
    root: Path
    checkpoint: Path | None
    import_path: list[str]
    cwd: Path
    env: dict[str, str]
    guard: dict[str, Any] | None
    # These are pickled, and read only once the import path is set.
    fixtures: bytes
    clock: bytes


class WorkerHost(ModelHost):
    """Passes each call on to a `LocalHost` in another process."""

    def __init__(
        self, connection: Connection, log: Any, job: Job, cpu: int | None, on_built: Callable[[Built], None]
    ) -> None:
        self._connection, self._log, self._on_built = connection, log, on_built
        self._candidate = job.candidate
        self._limit = TimeLimit(job.candidate)
        self._measuring_seconds = self._limit.seconds_left
        self._relayed = 0
        self._sightings: list[Seen] = []
        self.started_ns = time.time_ns()
        self._pid: int | None = None
        self._built: Built | None = None
        self._send((job, cpu))
        self._pid = self._receive(_START_SECONDS, "its worker process did not start")
        self._send(("build", (), {}))
        self._is_busy = True  # the reply is not awaited here, so that two arms build at once

    def build(self) -> Built:
        if self._built is None:
            with self._limit.counting():
                self._built = self._receive(self._limit.seconds_left, self._limit.complaint)
            self._on_built(self._built)
        return self._built

    def seen(self) -> Seen:
        return Seen().joined(*self._sightings)

    def count(self, measurement: str) -> int:
        return int(self._call("count", measurement))

    def open(self, device: str, threads: int | None = None, *, fresh: bool = False, own_input: bool = False) -> Opened:
        return Opened(*self._call("open", device, threads, fresh=fresh, own_input=own_input))

    def close(self) -> None:
        if self._pid is not None and not self._is_busy:  # otherwise it is gone, or busy and about to be ended
            self._call("close")

    def answer(self, number: int, batch: Batch, wanted: Wanted) -> Call:
        call: Call = self._within_limit("answer", number, batch, wanted)
        return call

    def start_calls(self, batches: Sequence[Batch], wanted: Wanted) -> None:
        self._within_limit("start_calls", batches, wanted)

    def ended_calls(self) -> list[Call]:
        return list(self._within_limit("ended_calls"))

    def warm_up(self, protocol: Protocol, batches: Sequence[Batch], calls: int) -> None:
        self._allow_time_for(protocol)
        self._call("warm_up", protocol, batches, calls)

    def sample(self, calls: int) -> list[float]:
        return list(self._call("sample", calls))

    def watched_sample(self, calls: int) -> list[TimedCall]:
        return list(self._call("watched_sample", calls))

    def peak_rss(self, protocol: Protocol, batch: Batch) -> int:
        self._allow_time_for(protocol)
        return int(self._call("peak_rss", protocol, batch))

    def flops(self, protocol: Protocol, batch: Batch) -> int:
        self._allow_time_for(protocol)
        return int(self._call("flops", protocol, batch))

    def peak_memory(self, protocol: Protocol, batch: Batch) -> int:
        self._allow_time_for(protocol)
        return int(self._call("peak_memory", protocol, batch))

    def release(self) -> None:
        if self._pid is not None and not self._is_busy:
            with contextlib.suppress(EvidenceError):  # its answers stand, however it ends
                self._send(("tidy_up", (), {}))
                self._receive(_TIDY_SECONDS, "its exit handlers did not end")
        self._kill()

    def _kill(self) -> None:
        if self._pid is not None:
            _kill_group(self._pid)
        self._pid = None
        self._connection.close()
        self._log.close()

    def _allow_time_for(self, protocol: Protocol) -> None:
        """A measurement makes many calls, so a short limit on the predictions must not end it."""
        if self._candidate.has_timeout:
            self._measuring_seconds = max(self._candidate.timeout_seconds, protocol.timeout_seconds)
        elif "timeout_seconds" in protocol.model_fields_set:
            self._measuring_seconds = protocol.timeout_seconds

    def _within_limit(self, method: str, *args: Any) -> Any:
        """A call whose time counts against `timeout_seconds`."""
        self.build()
        with self._limit.counting():
            self._send((method, args, {}))
            return self._receive(self._limit.seconds_left, self._limit.complaint)

    def _call(self, method: str, *args: Any, **kwargs: Any) -> Any:
        self.build()
        self._send((method, args, kwargs))
        seconds = self._measuring_seconds
        return self._receive(seconds, f"its worker process did not answer in {seconds:g} s (`timeout_seconds`)")

    def _send(self, message: object) -> None:
        self._is_busy = True
        try:
            self._connection.send_bytes(pickle.dumps(message))
        except OSError:
            raise self._lost(_DIED) from None

    def _receive(self, seconds: float, if_late: str) -> Any:
        deadline = time.monotonic() + seconds
        try:
            while not self._connection.poll(max(0, min(_WATCH_SECONDS, deadline - time.monotonic()))):
                self._relay()
                if time.monotonic() >= deadline:
                    raise self._lost(if_late)
                if self._pid is not None:
                    os.kill(self._pid, 0)  # raises if it is dead, though a child of its own may keep the line open
            reply, seen = pickle.loads(self._connection.recv_bytes())
        except (EOFError, OSError):
            raise self._lost(_DIED) from None
        self._is_busy = False
        self._sightings += [seen] if any(seen) else []
        self._relay()
        if isinstance(reply, Exception):
            raise reply
        return reply

    def _relay(self) -> None:
        """What the worker prints is printed here, where pytest captures or shows it."""
        while printed := os.pread(self._log.fileno(), 2**16, self._relayed):
            self._relayed += len(printed)
            sys.stdout.write(printed.decode(errors="replace"))

    def _lost(self, cause: str) -> EvidenceError:
        output = ""
        if not self._log.closed:
            self._log.seek(max(0, os.fstat(self._log.fileno()).st_size - 8000))
            output = format_tail(self._log.read().decode(errors="replace"))
        self._kill()
        return EvidenceError(cause + unpublished(output))


class Server:
    """Gives out workers. The processes that fork them start when they are first needed."""

    def __init__(self) -> None:
        self._forkers: dict[tuple[bool, str], _Forker] = {}  # by whether it has torch loaded, and by its variables
        self._needs_torch: dict[tuple[Path, str | None, str | None], bool] = {}

    def fork(self, job: Job, cpu: int | None = None, *, is_bare: bool = False) -> WorkerHost:
        """`is_bare`: the worker loads torch itself if it needs it, so that its memory owes nothing to earlier ones."""
        code, env = (job.root, job.candidate.model, job.candidate.predict), job.candidate.env
        if code not in self._needs_torch:
            self._needs_torch[code] = _starts_by_importing_torch(job)
        with_torch = self._needs_torch[code] and not is_bare
        kind = with_torch, repr(env)  # libraries read their variables when they are imported
        if kind not in self._forkers:
            self._forkers[kind] = _Forker(env, with_torch=with_torch)

        def remember(built: Built) -> None:
            self._needs_torch[code] = built.has_torch

        return WorkerHost(*self._forkers[kind].fork(), job, cpu, remember)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        while self._forkers:
            self._forkers.popitem()[1].end()


def _starts_by_importing_torch(job: Job) -> bool:
    """Not if the code may first set a variable that torch reads. This only saves the time of one import."""
    names = filter(None, map(file_of, (job.candidate.model, job.candidate.predict)))
    code = b"\n".join((job.root / name).read_bytes() for name in names)
    return _IMPORTS_TORCH.search(code) is not None and b"environ" not in code


class _Forker:
    def __init__(self, env: Mapping[str, str], *, with_torch: bool) -> None:
        self._socket, theirs = socket.socketpair()
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-Pu", "-c", _SERVE.format(descriptor=theirs.fileno(), with_torch=with_torch)],
                env={**os.environ, **env},
                pass_fds=[theirs.fileno()],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                start_new_session=True,
            )

    def fork(self) -> tuple[Connection, Any]:
        """The line to a new worker, and the file that takes what it prints."""
        ours, theirs = socket.socketpair()
        log = tempfile.TemporaryFile()  # noqa: SIM115 (the worker closes it)
        with theirs, contextlib.suppress(OSError):  # a dead server shows as a dead worker
            socket.send_fds(self._socket, [b"."], [theirs.fileno(), log.fileno()])
        return Connection(ours.detach()), log

    def end(self) -> None:
        """Once its line is closed, it ends the workers that are left."""
        with contextlib.suppress(OSError):
            self._socket.shutdown(socket.SHUT_RDWR)
        self._socket.close()
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(_END_SECONDS)
        self._process.kill()
        self._process.wait()


def _kill_group(leader: int) -> None:
    with contextlib.suppress(ProcessLookupError, PermissionError):
        os.killpg(leader, signal.SIGKILL)


def serve(descriptor: int, with_torch: bool) -> None:
    # Coverage may start itself in every new interpreter, and would slow what is timed.
    sys.settrace(None)
    threading.settrace(None)
    if with_torch:
        with contextlib.suppress(ImportError):  # the candidate's own import will report it
            import_module(f"{__package__}.torch_models")
    gc.freeze()  # a worker's collections would otherwise copy every page of these modules
    gc.enable()
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    requests = socket.socket(fileno=descriptor)
    workers = []
    while descriptors := socket.recv_fds(requests, 1, 2)[1]:
        if (pid := os.fork()) == 0:
            try:
                requests.close()
                _work(*descriptors)
            finally:
                os._exit(0)
        workers.append(pid)
        for received in descriptors:
            os.close(received)
    # The run is over, perhaps because pytest was killed, and a model that hangs would never notice.
    for pid in workers:
        with contextlib.suppress(ChildProcessError):  # it has ended, and its number may be another process's by now
            os.waitpid(pid, os.WNOHANG)
            _kill_group(pid)
    os._exit(0)


def _system_of(job: Job) -> LocalHost:
    def fixture(name: str) -> Any:
        return pickle.loads(job.fixtures)[name]

    return LocalHost(job.candidate, job.root, job.checkpoint, fixture, pickle.loads(job.clock))


def _tidy_up() -> None:
    """What a system expects of an ordinary exit. A whole shutdown would unload torch too, in every timed block."""
    atexit._run_exitfuncs()
    for thing in gc.get_objects():
        if type(thing) in (io.TextIOWrapper, io.BufferedWriter, io.BufferedRandom):
            with contextlib.suppress(OSError, ValueError):  # it is closed already
                thing.flush()


def _work(channel: int, log: int) -> None:
    os.setsid()
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    os.dup2(log, 1)
    os.dup2(log, 2)
    faulthandler.enable()
    connection = Connection(channel)
    job, cpu = pickle.loads(connection.recv_bytes())
    connection.send_bytes(pickle.dumps((os.getpid(), Seen())))
    os.chdir(job.cwd)
    os.environ.clear()
    os.environ.update(job.env)
    sys.path[:] = job.import_path
    if job.guard:
        sys.meta_path.insert(0, Guard(**job.guard))
    system, watcher = None, Watcher()
    while True:
        request = connection.recv_bytes()
        try:
            system = system or _system_of(job)
            method, args, kwargs = pickle.loads(request)
            if method == "open" and cpu is not None:
                os.sched_setaffinity(0, {cpu})
            function = _tidy_up if method == "tidy_up" else getattr(system, method)
            reply = pickle.dumps((function(*args, **kwargs), watcher.take()))
        except NotMeasured as error:
            reply = pickle.dumps((error, watcher.take()))
        except BaseException as error:  # noqa: BLE001 (the user's code may raise anything, and the parent reports it)
            reply = pickle.dumps((EvidenceError(describe_error(error)), watcher.take()))
        connection.send_bytes(reply)
