"""The processes that a run starts, and the promise that none of them outlives it.

Start a child with `start_new_session=True` (or let it call `os.setsid`), pass its id to `register`, and call `end` when
it is no longer needed. If this process dies first, in whatever way, the warden ends the child and all that it started.
"""

import os
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path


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


def alarm_descriptor() -> int:
    """Whatever is written here tells the warden that this process must end soon, or be killed."""
    return _warden().alarm


def ask_for_time() -> None:
    """Tells the warden that this process has heard the signal, and is cleaning up."""
    _warden().send("heard")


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


def _leave_to_the_parent() -> None:
    """A forked child that kept the pipes open would hide its parent's death."""
    global _link
    if _link is not None:
        _link.close()
        _inherited.append(_link)
        _link = None


if hasattr(os, "register_at_fork"):  # the command line imports this module on Windows too
    os.register_at_fork(after_in_child=_leave_to_the_parent)
