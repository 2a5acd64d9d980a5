"""Files on disk: reading, writing and hashing them."""

import glob
import hashlib
import os
import uuid
from collections.abc import Callable, Collection, Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from fnmatch import fnmatch
from pathlib import Path

from pytest_evalcontract.contract.discovery import CLIO_FOLDER
from pytest_evalcontract.text.utf8 import NotUtf8, decode

from .errors import EvidenceError

# Pytest's configuration files, in its order. The first four count even when they are empty.
INI_FILES = ("pytest.toml", ".pytest.toml", "pytest.ini", ".pytest.ini", "pyproject.toml", "tox.ini", "setup.cfg")
_LFS_POINTER = b"version https://git-lfs.github.com/spec/"


class WorkingTree:
    def read(self, path: Path, most: int) -> bytes:
        with path.open("rb") as file:
            return file.read(most)

    def is_file(self, path: Path) -> bool:
        return path.is_file()

    def glob(self, folder: Path, pattern: str) -> list[str]:
        escaped = "*".join(glob.escape(part) for part in pattern.split("*"))
        return glob.glob(escaped, root_dir=folder)  # noqa: PTH207 (keeps the pattern's spelling; may be absolute)


def read_text(path: Path, name: str) -> str:
    """`name` is what a message calls the file."""
    try:
        return decode(path.read_bytes())
    except NotUtf8 as error:
        raise EvidenceError(f"{name}:{error.line}: {error}") from None


def write_whole(contents: Mapping[Path, str]) -> None:
    """Writes each text beside its place and then renames it, so that no reader sees a part of one.

    No file is replaced until all are written. Raises OSError, whose `filename` is the place.
    """
    drafts = {path: path.with_name(f".{path.name}.{uuid.uuid4().hex}") for path in contents}
    try:
        for path, draft in drafts.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            draft.write_text(contents[path], encoding="utf-8")
        for path, draft in drafts.items():
            draft.replace(path)
    except OSError as error:
        raise OSError(error.errno, error.strerror, path) from None
    finally:
        for draft in drafts.values():
            with suppress(OSError):
                draft.unlink()


def list_files(path: Path) -> list[Path]:
    """The file itself, or all the files of a folder, through links."""
    return sorted(_files_under(path, ())) if path.is_dir() else [path]


def _files_under(folder: Path, above: tuple[Path, ...]) -> Iterator[Path]:
    real = folder.resolve()
    for path in folder.iterdir() if real not in above else ():
        if path.is_dir():
            yield from _files_under(path, (*above, real))
        elif path.is_file():
            yield path


def own_files(top: Path, skipped: Collection[str] = ()) -> Iterator[Path]:
    """The files of the project itself: not those in environments, hidden folders, or folders that match `skipped`."""

    def is_foreign(folder: Path) -> bool:
        is_environment = any(os.path.exists(folder / mark) for mark in ("pyvenv.cfg", "conda-meta"))  # noqa: PTH110 (never raises)
        return is_environment or any(fnmatch(folder.name, name) for name in (".*", "node_modules", *skipped))

    for folder, below, names in os.walk(top):
        below[:] = sorted(name for name in below if name == CLIO_FOLDER or not is_foreign(Path(folder, name)))
        yield from (Path(folder, name) for name in sorted(names))


def require_file(path: Path, shown: str) -> Path:
    if not path.exists():
        raise EvidenceError(f"{shown} does not exist")
    for file in list_files(path):
        if WorkingTree().read(file, len(_LFS_POINTER)) == _LFS_POINTER:
            raise EvidenceError(
                f"{shown} is a Git LFS pointer, not the file itself; run `git lfs install` and `git lfs pull` "
                "(with actions/checkout, set `lfs: true`)"
            )
    return path


def sha256(path: Path) -> str:
    """Of a file; of a folder, that of the names and digests of its files."""
    if path.is_dir():
        listing = "".join(f"{sha256(file)}  {file.relative_to(path).as_posix()}\n" for file in list_files(path))
        return hashlib.sha256(listing.encode(errors="surrogateescape")).hexdigest()
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def stamp(path: Path) -> list[tuple[int, ...]]:
    """Changes whenever the file or folder is written, even with the same bytes."""
    states = [file.stat() for file in list_files(path) if file.exists()]
    return [(state.st_ino, state.st_size, state.st_mtime_ns, state.st_ctime_ns) for state in states]


def watch(path: Path) -> Callable[[], bool]:
    """Tells, when it is called, whether the bytes of the file or folder have changed since now."""
    before, digest = stamp(path), sha256(path)
    return lambda: stamp(path) != before and not (path.exists() and sha256(path) == digest)


class Digests:
    """Hashes each file once, in the background."""

    def __init__(self) -> None:
        self._pool = ThreadPoolExecutor(max_workers=2, thread_name_prefix="evalcontract-hash")
        self._started: dict[str, Future[str]] = {}
        self._fresh: list[str] = []

    def add(self, name: str, path: Path) -> "Future[str]":
        if name not in self._started:
            self._started[name] = self._pool.submit(sha256, path)
            self._fresh.append(name)
        return self._started[name]

    def known(self, name: str, digest: str) -> None:
        self._started[name] = Future()
        self._started[name].set_result(digest)
        self._fresh.append(name)

    def take(self) -> dict[str, str]:
        """The digests added since the last call. A file that cannot be read is reported by its reader."""
        names, self._fresh = self._fresh, []
        return {name: self._started[name].result() for name in names if self._started[name].exception() is None}

    def close(self) -> None:
        self._pool.shutdown(cancel_futures=True)
