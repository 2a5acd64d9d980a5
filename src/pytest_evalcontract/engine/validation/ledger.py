"""The experiments' ledger: one JSON line a verdict, only ever appended to."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from filelock import FileLock
from pydantic import Field, JsonValue, ValidationError

from pytest_evalcontract.verdict.records import Frozen


class Entry(Frozen):
    format: Literal["evalcontract.ledger/v1"] = Field(default="evalcontract.ledger/v1", alias="schema")
    at: str
    contract: str
    identity: str
    candidate: str
    verdict: str
    reasons: tuple[str, ...] = ()
    values: dict[str, float | None] = {}
    deviations: tuple[str, ...] = ()
    context: dict[str, JsonValue] = {}


def read(folder: Path) -> list[Entry]:
    """A line that a killed run left unfinished is passed over."""
    path = folder / "ledger.jsonl"
    entries = []
    for line in path.read_bytes().splitlines() if path.is_file() else ():
        try:
            entries.append(Entry.model_validate_json(line))
        except ValidationError:
            continue
    return entries


def append(folder: Path, entries: Sequence[Entry]) -> None:
    lines = "".join(entry.model_dump_json(by_alias=True) + "\n" for entry in entries).encode()
    with FileLock(folder / ".ledger.lock"), (folder / "ledger.jsonl").open("a+b") as file:
        unfinished = file.tell() and os.pread(file.fileno(), 1, file.tell() - 1) != b"\n"
        file.write(b"\n" + lines if unfinished else lines)
        file.flush()
        os.fsync(file.fileno())
