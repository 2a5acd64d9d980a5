"""Files on disk: reading them for the contract loader, and hashing them."""

import glob
import hashlib
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

from .errors import EvidenceError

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


def members(path: Path) -> list[Path]:
    """The file itself, or all the files of a folder, through links."""
    return sorted(_files_under(path, ())) if path.is_dir() else [path]


def _files_under(folder: Path, above: tuple[Path, ...]) -> Iterator[Path]:
    real = folder.resolve()
    for path in folder.iterdir() if real not in above else ():
        if path.is_dir():
            yield from _files_under(path, (*above, real))
        elif path.is_file():
            yield path


def existing(path: Path, shown: str) -> Path:
    if not path.exists():
        raise EvidenceError(f"{shown} does not exist")
    for file in members(path):
        if WorkingTree().read(file, len(_LFS_POINTER)) == _LFS_POINTER:
            raise EvidenceError(
                f"{shown} is a Git LFS pointer, not the file itself; run `git lfs install` and `git lfs fetch --all`"
            )
    return path


def sha256(path: Path) -> str:
    """Of a file; of a folder, that of the names and digests of its files."""
    if path.is_dir():
        listing = "".join(f"{sha256(file)}  {file.relative_to(path).as_posix()}\n" for file in members(path))
        return hashlib.sha256(listing.encode(errors="surrogateescape")).hexdigest()
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def stamp(path: Path) -> list[tuple[int, ...]]:
    """Changes whenever the file or folder is written, even with the same bytes."""
    states = [file.stat() for file in members(path) if file.exists()]
    return [(state.st_ino, state.st_size, state.st_mtime_ns, state.st_ctime_ns) for state in states]


def watch(path: Path) -> Callable[[], bool]:
    """Tells, when it is called, whether the file's bytes have changed since now."""
    before, digest = stamp(path), sha256(path)
    return lambda: stamp(path) != before and not (path.is_file() and sha256(path) == digest)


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
