"""A small process that outlives a run, and cleans up when the run cannot.

A process that was killed runs no more code, and one that is stuck in native code may run no more Python, not even in
another thread. `children` starts this file as a script, so it imports nothing of ours.

It reads two pipes. On standard input come orders, each ended by a NUL; their end means that the run is gone. On the
other comes the run's stack, which `faulthandler` writes from C as soon as the run is told to end.
"""

import os
import select
import signal
import sys
import time

SECONDS_TO_HEAR = 5.0  # from the signal until Python's handler runs
SECONDS_TO_FINISH = 20.0  # from the signal until the run has cleaned up
_ORDERS = 0


class Warden:
    def __init__(self, run: int, alarm: int) -> None:
        self._run, self._alarm = run, alarm
        self._groups: set[int] = set()
        self._folders: list[str] = []
        self._unread = b""
        self._stack = b""
        self._signalled_at: float | None = None
        self._patience = SECONDS_TO_HEAR

    def watch(self) -> None:
        """Returns when the run is gone, by itself or by force."""
        pipes = select.poll()
        pipes.register(_ORDERS, select.POLLIN)
        pipes.register(self._alarm, select.POLLIN)
        while ready := pipes.poll(self._milliseconds_left()):
            for pipe, _ in ready:
                received = os.read(pipe, 65536)
                if pipe == _ORDERS and not received:
                    return
                if pipe == _ORDERS:
                    self._obey(received)
                elif received:
                    self._stack += received
                    self._signalled_at = self._signalled_at or time.monotonic()
                else:
                    pipes.unregister(pipe)
        self._kill_the_run()

    def clean_up(self) -> None:
        import shutil  # only here, because most wardens never get this far

        for group in self._groups:
            try:
                os.killpg(group, signal.SIGKILL)
            except (ProcessLookupError, PermissionError):
                continue
        for folder in self._folders:
            shutil.rmtree(folder, ignore_errors=True)

    def _milliseconds_left(self) -> float | None:
        if self._signalled_at is None:
            return None
        return max(0.0, self._signalled_at + self._patience - time.monotonic()) * 1000

    def _obey(self, received: bytes) -> None:
        *orders, self._unread = (self._unread + received).split(b"\0")
        for order in orders:
            verb, _, subject = os.fsdecode(order).partition(" ")
            if verb == "register":
                self._groups.add(int(subject))
            elif verb == "forget":
                self._groups.discard(int(subject))
            elif verb == "remove":
                self._folders.append(subject)
            elif verb == "heard":
                self._patience = SECONDS_TO_FINISH

    def _kill_the_run(self) -> None:
        if os.getppid() != self._run:
            return  # it has just ended, and its id may be another process's by now
        os.kill(self._run, signal.SIGKILL)
        frames = [line for line in self._stack.decode(errors="replace").splitlines() if line.startswith("  File")]
        headline = f"evalcontract: the run was killed, because it had not ended {self._patience:g} s after the signal"
        print("", f"{headline}. It was at:", *frames[:3], sep="\n", file=sys.stderr)


if __name__ == "__main__":
    warden = Warden(run=int(sys.argv[1]), alarm=int(sys.argv[2]))
    try:
        warden.watch()
    finally:
        warden.clean_up()
