"""A cancelled CI job or a lost terminal ends the run as Ctrl-C does, so that it cleans up and writes its report."""

import faulthandler
import os
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType

from pytest_evalcontract.host import children

_taken: list[signal.Signals] = []  # those whose default action we have replaced
_forking = threading.local()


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
    faulthandler.register(ending, children.alarm_descriptor(), all_threads=False, chain=True)
    signal.siginterrupt(ending, True)


def _interrupt(number: int, frame: FrameType | None) -> None:
    children.ask_for_time()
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
    _give_back()
    _after_fork()


os.register_at_fork(before=_before_fork, after_in_parent=_after_fork, after_in_child=_after_fork_in_child)
