"""Writes a system's answers to a journal within a second of their arrival."""

import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import numpy as np
import polars as pl

from pytest_evalcontract.host.errors import EvidenceError
from pytest_evalcontract.systems.outputs import stacked

from . import journal
from .journal import MS, About
from .named_files import copied, texts_in, texts_of
from .reads import Reads
from .system import Account, Reply

_SECONDS = 0.5
KeepFiles = Callable[[set[str], Path], dict[str, str]]


class Recorder:
    """A journal that cannot be written costs later calls, and never this run's result."""

    def __init__(
        self,
        folder: Path,
        about: About,
        account: Account,
        keys: pl.DataFrame | None,
        reads: Reads,
        keep: KeepFiles | None,
    ) -> None:
        self.folder, self.about = folder, about
        self._account, self._keys, self._reads, self._keep = account, keys, reads, keep
        self._waiting: list[Reply] = []
        self._queueing, self._writing = threading.Lock(), threading.Lock()
        self._timer: threading.Timer | None = None
        self._parts = 0
        self.rows_kept = 0

    def add(self, reply: Reply) -> None:
        if not reply.is_by_row:
            return
        with self._queueing:
            if not self._waiting:  # a timer, since the next reply may be minutes away
                self._timer = threading.Timer(_SECONDS, self.flush)
                self._timer.daemon = True
                self._timer.start()
            self._waiting.append(reply)

    def flush(self) -> None:
        with self._writing, suppress(OSError, EvidenceError, pl.exceptions.PolarsError):
            with self._queueing:
                replies, self._waiting = self._waiting, []
                if self._timer:
                    self._timer.cancel()
            alike: dict[frozenset[str], list[Reply]] = {}  # one odd reply must not cost the others
            for reply in replies:
                alike.setdefault(frozenset(() if reply.table is None else reply.table.columns), []).append(reply)
            for group in sorted(alike.values(), key=len, reverse=True):
                self._write(group)

    def _write(self, replies: list[Reply]) -> None:
        if self._keys is None:
            return
        table = stacked([reply.table for reply in replies if reply.table is not None])
        self._describe(lambda: {text for column in table for text in texts_of(column)})
        table = table.hstack(self._keys[np.concatenate([reply.rows for reply in replies])])
        if times := [reply.ms for reply in replies if reply.ms is not None]:
            table = table.with_columns(pl.Series(MS, np.concatenate(times)))
        journal.write_rows(self.folder, self._parts, table)
        self._parts, self.rows_kept = self._parts + 1, self.rows_kept + table.height

    def add_whole(self, question: str, file: Path) -> None:
        with self._writing, suppress(OSError):
            self._describe(lambda: texts_in(file))
            journal.write_whole_answer(self.folder, question, file)

    def counts(self) -> dict[str, int]:
        return {"calls": self._account.calls, "retries": self._account.retries}

    def _describe(self, texts: Callable[[], set[str]]) -> None:
        account, files = self._account, dict(self.about.files)
        new, folder = texts() - files.keys() if self._keep or account.files else set(), self.folder / journal.FILES
        files |= {text: copied(account.files[text], folder) for text in new if text in account.files}
        if self._keep:
            files |= self._keep(new - files.keys(), folder)
        known = {
            "settings": dict(account.settings),
            "doubts": {doubt.message: doubt.assumption.word for doubt in account.doubts},
            "reads": self._reads.record(account.seen(), account.started_ns),
            "files": files,
        }
        self.about = self.about.model_copy(update=known | self.counts())
        journal.write_about(self.folder, self.about)
