"""A progress bar for long work: shown on a terminal, silent in a log."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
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
