"""The stored format of answers that may be used again.

    answers/FINGERPRINT/OWNER-TIME-RANDOM/   one journal: what one process asked one system
        about.json                           replaced whole, before any part that it has to describe
        rows-N-DIGEST.arrow                  answers, each with the key of its row
        whole-INPUT-DIGEST.SUFFIX            an answer that cannot be taken apart into rows
        files/                               copies of the files that answers name

No file is changed once it has its name, and whatever does not match its digest is passed over.
"""

import hashlib
import io
import os
import shutil
import time
import uuid
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal, Self

import polars as pl
from pydantic import Field, JsonValue, ValidationError

from pytest_evalcontract.host.files import list_files, write_whole
from pytest_evalcontract.verdict.records import Frozen

KEYS, MS = ("\0key 1", "\0key 2"), "\0ms"  # no system can give its columns these names by accident
FILES = "files"
DAYS_KEPT, BYTES_KEPT = 30, 5 * 2**30
KeptFiles = dict[str, Annotated[str, Field(pattern=r"^\d+/[^/]+$")]]  # paths in the answers, and their copies


class About(Frozen):
    format: Literal["evalcontract.answers/v1"] = Field(default="evalcontract.answers/v1", alias="schema")
    chain: str  # the run that it belongs to, or that it continues
    job: str
    is_cached: bool
    created: float
    calls: int = 0
    retries: int = 0
    settings: dict[str, JsonValue] = {}
    doubts: dict[str, str] = {}  # each message, and its assumption
    reads: dict[str, str] = {}
    files: KeptFiles = {}


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:32]


@dataclass(frozen=True)
class Journal:
    folder: Path
    about: About
    parts: tuple[Path, ...] = ()

    @staticmethod
    def new_folder(shelf: Path, owner: str) -> Path:
        return shelf / f"{owner}-{time.time_ns():x}-{uuid.uuid4().hex[:8]}"

    @classmethod
    def all_on(cls, shelf: Path) -> list[Self]:
        """The oldest first. Parts are listed before `about` is read, since a run may still be adding to both."""
        found = []
        for folder in shelf.glob("*-*-*"):
            with suppress(OSError, ValidationError):
                parts = tuple(sorted(folder.glob("[rw]*-*-*")))
                found.append(cls(folder, About.model_validate_json((folder / "about.json").read_bytes()), parts))
        return sorted(found, key=lambda journal: (journal.about.created, journal.folder))

    @property
    def owner(self) -> str:
        return self.folder.name.partition("-")[0]

    def tables(self) -> Iterator[pl.DataFrame]:
        for _, content in self._sound("rows-"):
            with suppress(pl.exceptions.PolarsError):
                yield pl.read_ipc(io.BytesIO(content))

    def whole(self, question: str) -> Path | None:
        return next((path for path, _ in self._sound(f"whole-{question}-")), None)

    def has_its_files(self) -> bool:
        return all(is_sound(self.folder / FILES / name) for name in self.about.files.values())

    def mark_as_used(self) -> None:
        with suppress(OSError):
            os.utime(self.folder)

    def _sound(self, start: str) -> Iterator[tuple[Path, bytes]]:
        for path in (path for path in self.parts if path.name.startswith(start)):
            with suppress(OSError):
                content = path.read_bytes()
                if path.stem.endswith(_digest(content)):
                    yield path, content


def number_of(file: Path) -> int:
    with file.open("rb") as stream:
        return int(hashlib.file_digest(stream, "sha256").hexdigest()[:24], 16)


def is_sound(copy: Path) -> bool:
    """Each copy's folder is named for its content."""
    try:
        return copy.parent.name == str(number_of(copy))
    except OSError:
        return False


def write_about(folder: Path, about: About) -> None:
    write_whole({folder / "about.json": about.model_dump_json(by_alias=True)})


def write_rows(folder: Path, number: int, table: pl.DataFrame) -> None:
    table.write_ipc(buffer := io.BytesIO(), compression="lz4")
    _write_part(folder / f"rows-{number:06}", buffer.getvalue(), ".arrow")


def write_whole_answer(folder: Path, question: str, file: Path) -> None:
    _write_part(folder / f"whole-{question}", file.read_bytes(), file.suffix)


def _write_part(start: Path, content: bytes, suffix: str) -> None:
    start.with_name(f"{start.name}-{_digest(content)}{suffix}").write_bytes(content)


def tidy(answers: Path, finished: dict[str, str], before: float) -> None:
    """Removes the journals that a whole set has replaced, those that are long unused, and the oldest beyond a size.

    `finished`: the chain that has now answered all rows, for each owner. What was used since `before` stays.
    """
    sizes, last_used = {}, {}
    for folder in answers.glob("*/*-*-*"):
        with suppress(OSError):
            last_used[folder] = folder.stat().st_mtime
            sizes[folder] = sum(file.stat().st_size for file in list_files(folder))
    kept = 0
    for folder in sorted(sizes, key=last_used.__getitem__, reverse=True):
        is_spare = kept + sizes[folder] > BYTES_KEPT or last_used[folder] < before - DAYS_KEPT * 86_400
        if last_used[folder] < before and (is_spare or _is_replaced(folder, finished)):
            shutil.rmtree(folder, ignore_errors=True)
        else:
            kept += sizes[folder]
    for shelf in {folder.parent for folder in sizes}:
        with suppress(OSError):
            if not any(shelf.glob("*-*-*")) and all(lock.stat().st_mtime < before for lock in shelf.iterdir()):
                shutil.rmtree(shelf)


def _is_replaced(folder: Path, finished: dict[str, str]) -> bool:
    if (chain := finished.get(folder.name.partition("-")[0])) is None:
        return False
    try:
        about = About.model_validate_json((folder / "about.json").read_bytes())
    except (OSError, ValidationError):
        return True
    return not about.is_cached and about.chain != chain
