"""Systems that run in processes of their own.

One server imports torch, and none of the user's code. Every worker is forked from it: that takes milliseconds, so each
block of a timing can have new processes, and both arms start from the same address layout and hash seed.
"""

import contextlib
import faulthandler
import os
import pickle
import signal
import socket
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from importlib import import_module
from importlib.util import find_spec
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

from pytest_evalcontract.contract.common import Candidate
from pytest_evalcontract.contract.task.schema import Protocol
from pytest_evalcontract.host.commands import format_tail
from pytest_evalcontract.host.errors import EvidenceError, NotMeasured, describe_error
from pytest_evalcontract.host.guard.sitecustomize import Guard

from .batches import Batch, Output
from .local import LocalHost
from .model_host import ModelHost, Opened


@dataclass(frozen=True)
class Job:
    """All that a worker needs to become a candidate's system."""

    candidate: Candidate
    root: Path
    checkpoint: Path | None
    import_path: list[str]
    cwd: Path
    env: dict[str, str]  # laid over the server's
    guard: dict[str, Any] | None
    fixtures: bytes  # pickled, and read only once the import path is set


class WorkerHost(ModelHost):
    """Passes each call on to a `LocalHost` in another process."""

    def __init__(self, connection: Connection, log: Any, job: Job, cpu: int | None) -> None:
        self._connection, self._log, self._job = connection, log, job
        self._pid: int | None = None
        self._pending = 0
        self._send((job, cpu))
        self._pid = self._receive()
        self._send(("build", (), {}))
        self._pending = 1  # not awaited here, so that two arms build at once

    def build(self) -> None:
        self._call("build")

    def count(self, measurement: str) -> int:
        return int(self._call("count", measurement))

    def open(self, device: str, threads: int | None = None, *, fresh: bool = False, own_input: bool = False) -> Opened:
        return Opened(*self._call("open", device, threads, fresh=fresh, own_input=own_input))

    def close(self) -> None:
        if self._pid is not None and not self._pending:  # otherwise it is gone, or busy and about to be ended
            self._call("close")

    def predict(self, batch: Batch) -> Output:
        output: Output = self._call("predict", batch)
        return output

    def warm_up(self, protocol: Protocol, batch: Batch, calls: int) -> None:
        self._call("warm_up", protocol, batch, calls)

    def sample(self, calls: int) -> list[float]:
        return list(self._call("sample", calls))

    def flops(self, protocol: Protocol, batch: Batch) -> int:
        return int(self._call("flops", protocol, batch))

    def peak_memory(self, protocol: Protocol, batch: Batch) -> int:
        return int(self._call("peak_memory", protocol, batch))

    def release(self) -> None:
        if self._pid is not None:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(self._pid, signal.SIGKILL)
        self._pid = None
        self._connection.close()
        self._log.close()

    def _call(self, method: str, *args: Any, **kwargs: Any) -> Any:
        while self._pending:
            self._pending = 0
            self._receive()
        self._pending = 1
        self._send((method, args, kwargs))
        try:
            return self._receive()
        finally:
            self._pending = int(isinstance(sys.exception(), KeyboardInterrupt))

    def _send(self, message: object) -> None:
        try:
            self._connection.send_bytes(pickle.dumps(message))
        except OSError:
            raise self._lost("died") from None

    def _receive(self) -> Any:
        seconds = self._job.candidate.timeout_seconds
        try:
            if not self._connection.poll(seconds):
                raise self._lost(f"did not answer in {seconds:g} s (`timeout_seconds`)")
            reply = pickle.loads(self._connection.recv_bytes())
        except (EOFError, OSError):
            raise self._lost("died") from None
        if isinstance(reply, Exception):
            raise reply
        return reply

    def _lost(self, how: str) -> EvidenceError:
        output = ""
        if not self._log.closed:
            self._log.seek(max(0, os.fstat(self._log.fileno()).st_size - 8000))
            output = format_tail(self._log.read().decode(errors="replace"))
        self.release()
        return EvidenceError(f"its worker process {how}; look for a crash, a call to exit, or a lack of memory{output}")


class Server:
    def __init__(self) -> None:
        self._socket, theirs = socket.socketpair()
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-c", f"from {__name__} import serve; serve({theirs.fileno()})"],
                pass_fds=[theirs.fileno()],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                start_new_session=True,
            )

    def fork(self, job: Job, cpu: int | None = None) -> WorkerHost:
        ours, theirs = socket.socketpair()
        log = tempfile.TemporaryFile()  # noqa: SIM115 (the worker closes it)
        with theirs, contextlib.suppress(OSError):  # a dead server shows as a dead worker
            socket.send_fds(self._socket, [b"."], [theirs.fileno(), log.fileno()])
        return WorkerHost(Connection(ours.detach()), log, job, cpu)

    def end(self) -> None:
        self._socket.close()
        self._process.kill()
        self._process.wait()


def serve(descriptor: int) -> None:
    if find_spec("torch"):
        import_module(f"{__package__}.torch_models")
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    requests = socket.socket(fileno=descriptor)
    while descriptors := socket.recv_fds(requests, 1, 2)[1]:
        if os.fork() == 0:
            try:
                requests.close()
                _work(*descriptors)
            finally:
                os._exit(0)
        for received in descriptors:
            os.close(received)


def _work(channel: int, log: int) -> None:
    os.setsid()
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    os.dup2(log, 1)
    os.dup2(log, 2)
    faulthandler.enable()
    connection = Connection(channel)
    job, cpu = pickle.loads(connection.recv_bytes())
    connection.send_bytes(pickle.dumps(os.getpid()))
    os.chdir(job.cwd)
    os.environ.update(job.env)
    sys.path[:] = job.import_path
    if job.guard:
        sys.meta_path.insert(0, Guard(**job.guard))
    system = LocalHost(job.candidate, job.root, job.checkpoint, lambda name: pickle.loads(job.fixtures)[name])
    while True:
        request = connection.recv_bytes()
        try:
            method, args, kwargs = pickle.loads(request)
            if method == "open" and cpu is not None:
                os.sched_setaffinity(0, {cpu})
            reply = pickle.dumps(getattr(system, method)(*args, **kwargs))
        except NotMeasured as error:
            reply = pickle.dumps(error)
        except BaseException as error:  # noqa: BLE001 (the user's code may raise anything, and the parent reports it)
            reply = pickle.dumps(EvidenceError(describe_error(error)))
        connection.send_bytes(reply)
