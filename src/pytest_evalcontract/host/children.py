"""How a run ends, and the promise that no process that it starts outlives it.

Start a child with `start_new_session=True` (or let it call `os.setsid`), pass its id to `register`, and call `end` when
it is no longer needed. If this process dies first, in whatever way, the warden ends the child and all that it started.
A cancelled CI job or a lost terminal ends the run as Ctrl-C does, so that it cleans up and writes its report.
"""

import faulthandler
import os
import signal
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from types import FrameType

_taken: list[signal.Signals] = []  # those whose default action we have replaced
_forking = threading.local()


class _Link:
    """This process's ends of the pipes to its warden."""

    def __init__(self) -> None:
        their_orders, self.orders = os.pipe()
        their_alarm, self.alarm = os.pipe()
        script = Path(__file__).with_name("warden.py")
        try:
            self.process = subprocess.Popen(
                [sys.executable, "-I", "-S", str(script), str(os.getpid()), str(their_alarm)],
                stdin=their_orders,
                stdout=subprocess.DEVNULL,
                pass_fds=[their_alarm],
                start_new_session=True,  # a signal to the run's whole group must not reach it
            )
        finally:
            os.close(their_orders)
            os.close(their_alarm)
        self.groups: set[int] = set()

    def send(self, order: str) -> None:
        with suppress(BrokenPipeError):  # the run still cleans up by itself
            os.write(self.orders, os.fsencode(order) + b"\0")

    def close(self) -> None:
        os.close(self.orders)
        os.close(self.alarm)


_link: _Link | None = None
_inherited: list[_Link] = []  # kept, or Python would warn in a forked child that the parent's warden still runs


def _warden() -> _Link:
    global _link
    if _link is None:
        _link = _Link()
    return _link


def register(leader: int) -> None:
    """Has the process group that `leader` leads ended if this process dies."""
    _warden().groups.add(leader)
    _warden().send(f"register {leader}")


def end(leader: int) -> None:
    """Kills the process group now."""
    signal_group(leader, signal.SIGKILL)
    if _link is not None:
        _link.groups.discard(leader)
        _link.send(f"forget {leader}")


def signal_group(leader: int, number: int) -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(leader, number)


def remove_at_death(folder: Path) -> None:
    """Has a temporary folder of the run removed if this process dies."""
    _warden().send(f"remove {folder}")


def close() -> None:
    """At the orderly end of a run, ends any child that is left, and then the warden."""
    global _link
    if _link is None:
        return
    for leader in list(_link.groups):
        end(leader)
    link, _link = _link, None
    link.process.kill()
    link.process.wait()
    link.close()


def keep_waits_interruptible() -> None:
    """Importing polars makes every blocking wait deaf to Ctrl-C, and to the SIGINT that ends an xdist worker."""
    signal.siginterrupt(signal.SIGINT, True)


@contextmanager
def ending_as_an_interruption() -> Iterator[None]:
    """Takes SIGTERM and SIGHUP, unless they are ignored or someone else handles them."""
    if _taken or threading.current_thread() is not threading.main_thread():
        yield
        return
    for ending in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(ending) == signal.SIG_DFL:
            signal.signal(ending, _interrupt)
            _sound_the_alarm_on(ending)
            _taken.append(ending)
    try:
        yield
    finally:
        _give_back()


def restore_the_alarm() -> None:
    """Code that handles a signal for a while, as training loops do, puts back Python's handler alone."""
    for ending in _taken:
        if signal.getsignal(ending) is _interrupt:
            faulthandler.unregister(ending)
            _sound_the_alarm_on(ending)


def _sound_the_alarm_on(ending: signal.Signals) -> None:
    """Python's handler waits for native code to return. This one runs at once, and starts the warden's clock."""
    faulthandler.register(ending, _warden().alarm, all_threads=False, chain=True)
    signal.siginterrupt(ending, True)


def _interrupt(number: int, frame: FrameType | None) -> None:
    _warden().send("heard")  # so it allows time to clean up
    raise KeyboardInterrupt


def _give_back() -> None:
    while _taken:
        ending = _taken.pop()
        handler = signal.getsignal(ending)
        faulthandler.unregister(ending)
        if handler is _interrupt:
            signal.signal(ending, signal.SIG_DFL)
        elif handler is not None:  # the user's code has set one since, which unregistering took away
            signal.signal(ending, handler)


def _before_fork() -> None:
    """A child that is terminated at once must not get the signal before it has dropped our handlers."""
    _forking.mask = signal.pthread_sigmask(signal.SIG_BLOCK, _taken)


def _after_fork() -> None:
    signal.pthread_sigmask(signal.SIG_SETMASK, _forking.mask)


def _after_fork_in_child() -> None:
    """A forked child that kept the pipes open would hide its parent's death."""
    global _link
    if _link is not None:
        _link.close()
        _inherited.append(_link)
        _link = None
    _give_back()
    _after_fork()


if hasattr(os, "register_at_fork"):  # the command line imports this module on Windows too
    os.register_at_fork(before=_before_fork, after_in_parent=_after_fork, after_in_child=_after_fork_in_child)
