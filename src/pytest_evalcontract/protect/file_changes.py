"""Which files differ from the merge base's, seen through links and inside submodules."""

import ast
import sys
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path

from pytest_evalcontract.contract.errors import format_path
from pytest_evalcontract.contract.identity import digest
from pytest_evalcontract.contract.reading import resolve_path
from pytest_evalcontract.host.files import sha256
from pytest_evalcontract.host.git import Revision

from .judging_files import parsed

DIGEST_DIGITS = 24  # too many to search for a harmless change with a harmful one's digest
_MOST_LINKS = 10_000


class FileChanges:
    def __init__(self, base: Revision, root: Path) -> None:
        """`root` is the folder from which messages name a file."""
        self._base, self._root, self._top = base, root, base.repository.root

    @cached_property
    def paths(self) -> list[Path]:
        return sorted(path for path in self._base.changed_since() if "__pycache__" not in path.parts)

    def digest_of(self, place: Path, contract: Path) -> str | None:
        """A digest of the old and the new content of a file or folder, if they differ. A link above it counts."""
        targets = self._reached(place)
        changed = [
            self._reviewed_as(path, contract)
            for path in self.paths
            if any(path.is_relative_to(target) or target.is_relative_to(path) for target in targets)
            and not self._is_same_code(path)
        ]
        contents = [
            [format_path(path, self._root), self._base.id_of(path), _content(path)] for path in dict.fromkeys(changed)
        ]
        return digest(contents)[:DIGEST_DIGITS] if contents else None

    def is_in_git(self, place: Path) -> bool:
        real = resolve_path(self._top, format_path(place.resolve(), self._top.resolve()))
        return real in self._base.folders or not self._base.paths.isdisjoint((real, *real.parents))

    def _reviewed_as(self, path: Path, contract: Path) -> Path:
        """A reviewer accepts the bump of a submodule as a whole, unless the contract itself lives there."""
        for submodule in self._base.submodules:
            if submodule in path.parents and submodule not in contract.parents:
                return submodule
        return path

    def _is_same_code(self, path: Path) -> bool:
        if path.suffix != ".py" or path.is_symlink() or not (path.is_file() and self._base.is_file(path)):
            return False
        old, new = parsed(self._base.read(path, sys.maxsize)), parsed(path.read_bytes())
        return old is not None and new is not None and ast.dump(old) == ast.dump(new)

    def _reached(self, place: Path) -> list[Path]:
        """The place, and every step of the way through its links."""
        reached = [place]
        for path in reached:
            if len(reached) < _MOST_LINKS and path.is_relative_to(self._top):
                reached += [step for step in self._link_targets(path) if step not in reached]
        return reached

    def _link_targets(self, path: Path) -> Iterator[Path]:
        """Where each link above the path, or within it, leads."""
        above = [part for part in (path, *path.parents) if self._top in part.parents]
        within = path.rglob("*") if path.is_dir() else ()
        real_top = self._top.resolve()
        for link in filter(Path.is_symlink, [*above, *within]):
            target = resolve_path(link.parent, str(link.readlink()))
            if link in above:
                target /= path.relative_to(link)
            yield resolve_path(self._top, format_path(target, real_top)) if real_top in target.parents else target


def _content(path: Path) -> str | None:
    if path.is_symlink():
        return f"-> {path.readlink()}"
    return sha256(path) if path.exists() else None
