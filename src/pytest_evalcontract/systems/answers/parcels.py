"""Journals as plain text, for a worker on another machine to hand to the process that gives the verdict."""

import base64
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path

from pytest_evalcontract.host.files import list_files


def packed(journals: Iterable[Path], cache: Path) -> dict[str, str]:
    """Each file's content, by its path in the cache."""
    files = (file for folder in journals if folder.is_relative_to(cache) for file in list_files(folder))
    return {str(file.relative_to(cache)): base64.b64encode(file.read_bytes()).decode() for file in files}


def unpack(parcel: Mapping[str, str], cache: Path) -> None:
    """Where both share a disk, the files are there already. One that cannot be written costs calls."""
    for name, content in parcel.items():
        if not (path := cache / name).exists():
            with suppress(OSError):
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(base64.b64decode(content))
