"""Calls of a `predict` function, several at a time, each with its own time."""

import asyncio
import contextvars
import inspect
import queue
import threading
from collections.abc import Awaitable, Callable, Sequence
from concurrent.futures import Future
from contextlib import AbstractContextManager
from functools import cache, partial
from time import monotonic, perf_counter
from typing import Any

from pytest_evalcontract.contract.common import Candidate
from pytest_evalcontract.host.errors import EvidenceError, describe_error, on_rows

from .model_host import Call, retried

_GRACE_SECONDS = 2.0  # for the calls that are in flight when the others are given up


class ConcurrentCalls:
    """Each call has a thread, which waits for the shared event loop if the function gives something to await.

    The threads are daemons, unlike those of `concurrent.futures`, so a call that hangs cannot keep pytest from ending.
    """

    def __init__(
        self,
        calls: Sequence[Callable[[], Any]],
        candidate: Candidate,
        context: Callable[[], AbstractContextManager[Any]],
        read: Callable[[int, Any], Call],
    ) -> None:
        """`context` is entered around each call, since torch keeps its gradient mode for each thread.

        `read` is given a call's number and its result.
        """
        self._context, self._read, self._retries = context, read, candidate.retries
        self._waiting = enumerate(calls)
        self._ended: queue.SimpleQueue[Call] = queue.SimpleQueue()
        self._awaited: set[Future[Any]] = set()
        self._lock = threading.Lock()
        self._is_stopped = False
        self._threads = [
            threading.Thread(target=contextvars.copy_context().run, args=(self._work,), daemon=True)
            for _ in range(min(candidate.concurrency or 1, len(calls)))
        ]
        for thread in self._threads:
            thread.start()

    def ended(self, seconds: float) -> list[Call]:
        """The calls that have ended since it was last asked. It waits this long for one, and else gives none."""
        try:
            first = self._ended.get(timeout=min(max(seconds, 0), threading.TIMEOUT_MAX))
        except queue.Empty:
            return []
        return [first, *(self._ended.get() for _ in range(self._ended.qsize()))]

    def stop(self) -> None:
        """Starts no further call, and cancels those that can be cancelled."""
        with self._lock:
            self._is_stopped = True
            for future in self._awaited:
                future.cancel()
        deadline = monotonic() + _GRACE_SECONDS
        for thread in self._threads:
            thread.join(max(0, deadline - monotonic()))

    def _work(self) -> None:
        while due := self._next():
            call = self._ended_call(*due)
            self._ended.put(call)
            if call.failure is not None:
                self._is_stopped = True  # each further call may cost money, and cannot make the candidate valid

    def _next(self) -> tuple[int, Callable[[], Any]] | None:
        with self._lock:
            return None if self._is_stopped else next(self._waiting, None)

    def _ended_call(self, batch: int, function: Callable[[], Any]) -> Call:
        try:
            with self._context(), on_rows():
                return retried(partial(self._timed, batch, function), self._retries)
        except BaseException as error:  # noqa: BLE001 (the user's code may raise anything, and the caller reports it)
            return Call(batch, failure=describe_error(error))

    def _timed(self, batch: int, function: Callable[[], Any]) -> Call:
        if self._is_stopped:
            raise EvidenceError("it was given up, as another call had failed")
        start = perf_counter()
        result = function()
        if inspect.isawaitable(result):
            result = self._result_of(result)
        if result is None:
            raise EvidenceError("it gave None; return one prediction a row")
        call = self._read(batch, result)  # timed too, since a generator does its work here
        return call._replace(ms=(perf_counter() - start) * 1000)

    def _result_of(self, awaitable: Awaitable[Any]) -> Any:
        with self._lock:
            future = asyncio.run_coroutine_threadsafe(_awaited(awaitable), _event_loop())
            self._awaited.add(future)
            if self._is_stopped:
                future.cancel()
        try:
            return future.result()
        finally:
            with self._lock:
                self._awaited.discard(future)


async def _awaited(awaitable: Awaitable[Any]) -> Any:
    try:
        with on_rows():
            return await awaitable
    except (SystemExit, KeyboardInterrupt) as error:  # these would end the loop, on which other calls depend
        raise EvidenceError(describe_error(error)) from None


@cache
def _event_loop() -> asyncio.AbstractEventLoop:
    """One for the process: candidates may share a module's client, which is tied to the loop that first ran it."""
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, daemon=True).start()
    return loop
