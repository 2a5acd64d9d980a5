"""A progress bar for long work: shown on a terminal, silent in a log."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from datetime import timedelta
from time import monotonic
from typing import TextIO

_QUIET_SECONDS = 1.0

# Set by whoever owns a terminal. While pytest captures output, the standard streams are not one.
terminal: ContextVar[TextIO | None] = ContextVar("terminal", default=None)


@contextmanager
def progress(description: str, total: int) -> Iterator[Callable[[int], None]]:
    """Yields `advance(steps)`."""
    stream = terminal.get()
    if stream is None:
        yield lambda steps: None
        return
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

    columns = TextColumn("{task.description}", markup=False), BarColumn(), MofNCompleteColumn(), TimeRemainingColumn()
    bar = Progress(*columns, console=Console(file=stream), transient=True, redirect_stdout=False, redirect_stderr=False)
    task = bar.add_task(repr(description)[1:-1], total=total)
    start = monotonic()

    def advance(steps: int) -> None:
        bar.advance(task, steps)
        if not bar.live.is_started and monotonic() - start >= _QUIET_SECONDS:
            stream.write("\n")
            bar.start()

    try:
        yield advance
    finally:
        if bar.live.is_started:
            bar.stop()


@contextmanager
def activity(description: str, limit_seconds: float) -> Iterator[Callable[[str], None] | None]:
    """For work of unknown length. Yields `show(status)`, or None where there is no terminal to show it on."""
    stream = terminal.get()
    if stream is None:
        yield None
        return
    from rich.console import Console
    from rich.live import Live
    from rich.text import Text

    live = Live(
        console=Console(file=stream), auto_refresh=False, transient=True, redirect_stdout=False, redirect_stderr=False
    )
    start, limit = monotonic(), timedelta(seconds=round(limit_seconds))

    def show(status: str) -> None:
        if not live.is_started:
            stream.write("\n")
            live.start()
        line = f"{description}: {timedelta(seconds=round(monotonic() - start))} of at most {limit}  {status}"
        live.update(Text(repr(line)[1:-1], no_wrap=True, overflow="ellipsis"), refresh=True)

    try:
        yield show
    finally:
        if live.is_started:
            live.stop()
