"""Which files and packages there are, each with a short text that changes when it does."""

import hashlib
import os
import sys
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from .errors import EvidenceError
from .files import list_files, own_files
from .git import Repository

_DIGITS = 16
ABSENT, UNKNOWN = "absent", "written while it ran"  # no file's content is ever one of these
_MOST_HASHED = 2**28  # bytes; beyond them, a file is known by its size and time
_LITTER = {"__pycache__", ".pytest_cache", ".benchmarks", ".hypothesis", ".mypy_cache", ".ruff_cache"}


def files_of_revision(folder: Path, revision: str) -> dict[Path, str]:
    repository = Repository(folder)
    files = repository.at(repository.commit(revision))
    return {path: str(files.id_of(path))[:_DIGITS] for path in files.paths}


def files_of_project(folder: Path, before_ns: int) -> dict[Path, str]:
    """All that git lists or, outside git, all in the folder. What was written since `before_ns` is a run's output."""
    try:
        repository = Repository(folder)
        head = repository.at(repository.commit("HEAD"))
        others: Iterable[Path] = head.changed_since()
        committed = {path: str(head.id_of(path))[:_DIGITS] for path in head.paths.difference(others)}
    except EvidenceError:
        committed, others = {}, own_files(folder)
    return committed | _identified((path for path in others if _LITTER.isdisjoint(path.parts)), before_ns)


def top_of_project(folder: Path) -> Path:
    try:
        return Repository(folder).root
    except EvidenceError:
        return folder


def files_under(place: Path) -> dict[Path, str]:
    """Whether or not git lists them."""
    return {path: content_of(path) for path in without_litter(place)}


def without_litter(place: Path) -> list[Path]:
    return [path for path in list_files(place) if _LITTER.isdisjoint(path.parts)]


def content_of(path: Path) -> str:
    """A file's digest as git takes it, so that committing it changes nothing. A folder has that of its names."""
    try:
        if path.is_dir():
            names = sorted({entry.name for entry in path.iterdir()} - _LITTER)
            return hashlib.sha256(os.fsencode("/".join(names))).hexdigest()[:_DIGITS]
        if not path.is_file():
            return ABSENT
        with path.open("rb") as file:
            blob = hashlib.sha1(b"blob %d\0" % path.stat().st_size, usedforsecurity=False)
            return hashlib.file_digest(file, blob.copy).hexdigest()[:_DIGITS]
    except OSError:
        return ABSENT


def content_of_all(folder: Path, paths: Iterable[Path]) -> str:
    """One text for the names and contents of these files in the folder."""
    found = sorted((str(path.relative_to(folder)), own) for path, own in _identified(paths, sys.maxsize).items())
    return hashlib.sha256(ascii(found).encode()).hexdigest()[:_DIGITS]


def installed_packages() -> dict[str, str]:
    """Read from the names of the metadata folders, since opening them all takes a good part of a second."""
    folders = (found for entry in reversed(sys.path) for found in Path(entry).glob("*.dist-info"))
    return dict(folder.stem.lower().partition("-")[::2] for folder in folders)


def _identified(paths: Iterable[Path], before_ns: int) -> dict[Path, str]:
    """Code and small files are hashed first."""
    states = {}
    for path in paths:
        with suppress(OSError):
            if path.is_file() and (state := path.stat()).st_mtime_ns < before_ns:
                states[path] = state
    found, hashed = {}, 0
    for path in sorted(states, key=lambda path: (path.suffix != ".py", states[path].st_size, path)):
        size = states[path].st_size
        hashed += size
        found[path] = content_of(path) if hashed <= _MOST_HASHED else f"{size} bytes at {states[path].st_mtime_ns}"
    return found
