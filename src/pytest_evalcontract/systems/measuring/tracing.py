"""Tools that watch Python code, such as coverage, slow it but not native code. Timings are taken without them."""

import sys
import threading
import tracemalloc
from collections.abc import Callable
from contextlib import ExitStack
from typing import Any, TypeVar

from pytest_evalcontract.host.errors import NotMeasured

Result = TypeVar("Result")
_MONITORING_TOOLS = range(6)


def untraced(work: Callable[[], Result]) -> Result:
    """Does the work with tracers and profilers off.

    This is no context manager, since a tracer keeps a stack of calls and must resume in the frame where it stopped.
    """
    if tracemalloc.is_tracing():  # it cannot be paused, only stopped with the loss of what it has seen
        raise NotMeasured("not measured: tracemalloc slows Python code; time it in a run without tracemalloc")
    with ExitStack() as undo:
        _pause_profiler(undo)
        _pause_monitoring(undo)
        undo.callback(threading.settrace, threading.gettrace())
        threading.settrace(None)
        tracer = sys.gettrace()
        sys.settrace(None)
        try:
            return work()
        finally:
            sys.settrace(tracer)


def _pause_profiler(undo: ExitStack) -> None:
    profiler: Any = sys.getprofile()
    if callable(profiler):
        undo.callback(sys.setprofile, profiler)
        sys.setprofile(None)
    elif hasattr(profiler, "enable"):  # cProfile, before Python 3.12
        undo.callback(profiler.enable)
        profiler.disable()


def _pause_monitoring(undo: ExitStack) -> None:
    monitoring = getattr(sys, "monitoring", None)  # since Python 3.12
    if monitoring is None:
        return
    for tool in _MONITORING_TOOLS:
        if monitoring.get_tool(tool) and (events := monitoring.get_events(tool)):
            undo.callback(monitoring.set_events, tool, events)
            monitoring.set_events(tool, 0)
