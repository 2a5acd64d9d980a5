"""Which files differ from the merge base's, seen through links and inside submodules, and how a reference does."""

import ast
import sys
from collections.abc import Collection, Iterable, Iterator
from functools import cached_property
from pathlib import Path

from pytest_evalcontract.artifacts.changes import changes_between, changes_of_contents
from pytest_evalcontract.artifacts.formats import format_of
from pytest_evalcontract.artifacts.formats.contents import Contents, Variable
from pytest_evalcontract.contract.errors import format_path
from pytest_evalcontract.contract.identity import digest
from pytest_evalcontract.contract.model import Contract, ValidationContract
from pytest_evalcontract.contract.reading import resolve_path
from pytest_evalcontract.contract.validation.schema import Artifact, Verifier
from pytest_evalcontract.host.errors import EvidenceError
from pytest_evalcontract.host.files import list_files, read_text, sha256
from pytest_evalcontract.host.git import Revision
from pytest_evalcontract.verdict.payload import PayloadError, parse_payload

from .judging_files import parsed

DIGEST_DIGITS = 24  # too many to search for a harmless change with a harmful one's digest
_MOST_LINKS = 10_000
_SHOWN_VARIABLES = 20


class FileChanges:
    def __init__(self, base: Revision, root: Path) -> None:
        """`root` is the folder from which messages name a file."""
        self._base, self._root, self._top = base, root, base.repository.root
        self._links: dict[Path, list[Path]] = {}

    @cached_property
    def paths(self) -> list[Path]:
        return sorted(path for path in self._base.changed_since() if "__pycache__" not in path.parts)

    @cached_property
    def deleted(self) -> set[Path]:
        return {path for path in self.paths if not path.exists()}

    def within(self, places: Collection[Path], contract: Path) -> list[Path]:
        """The changed files among these files and folders. A link above one counts."""
        if not self.paths:
            return []
        targets = self._reached(places)
        above = {folder for parent in {target.parent for target in targets} for folder in (parent, *parent.parents)}
        touched = (path for path in self.paths if path in above or not targets.isdisjoint((path, *path.parents)))
        return list(
            dict.fromkeys(self._reviewed_as(path, contract) for path in touched if not self._is_same_code(path))
        )

    def digest_of(self, changed: Iterable[Path]) -> str:
        """Of their old and their new content."""
        contents = [[format_path(path, self._root), self._base.id_of(path), _content(path)] for path in changed]
        return digest(contents)[:DIGEST_DIGITS]

    def outside_git(self, places: Iterable[Path]) -> list[Path]:
        """The files whose changes cannot be seen. Within a folder, what is hidden or compiled is taken for litter."""
        files = (file for place in places for file in list_files(place) if not _is_litter(file, place))
        return [file for file in files if file not in self._plain_files and not self._leads_into_git(file)]

    @cached_property
    def _plain_files(self) -> set[Path]:
        return self._base.paths.difference(self._base.links, self.paths)

    @cached_property
    def _seen(self) -> set[Path]:
        return {*self._base.paths, *self.paths}

    def _leads_into_git(self, file: Path) -> bool:
        real = resolve_path(self._top, format_path(file.resolve(), self._top.resolve()))
        return not self._seen.isdisjoint((real, *real.parents)) or (real in self._base.folders and not real.exists())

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

    def _reached(self, places: Collection[Path]) -> set[Path]:
        """The places, and every step of the way through their links."""
        reached, waiting = set(places), list(places)
        while waiting and len(reached) < len(places) * _MOST_LINKS:
            if (path := waiting.pop()).is_relative_to(self._top):
                steps = set(self._link_targets(path)) - reached
                reached |= steps
                waiting += steps
        return reached

    def _link_targets(self, path: Path) -> Iterator[Path]:
        """Where each link above the path, or within it, leads."""
        above = self._links_above(path.parent)
        within = filter(Path.is_symlink, [path, *(path.rglob("*") if path.is_dir() else ())])
        for link in (*above, *within):
            target, real_top = resolve_path(link.parent, str(link.readlink())), self._top.resolve()
            if link in above:
                target /= path.relative_to(link)
            yield resolve_path(self._top, format_path(target, real_top)) if real_top in target.parents else target

    def _links_above(self, folder: Path) -> list[Path]:
        if folder not in self._links:
            parts = (part for part in (folder, *folder.parents) if self._top in part.parents)
            self._links[folder] = list(filter(Path.is_symlink, parts))
        return self._links[folder]


def _is_litter(file: Path, place: Path) -> bool:
    return any(part.startswith(".") or part == "__pycache__" for part in file.parts[len(place.parts) :])


def _content(path: Path) -> str | None:
    if path.is_symlink():
        return f"-> {path.readlink()}"
    return sha256(path) if path.exists() else None


def user_of(reference: Path, contract: Contract) -> Artifact | Verifier | None:
    """The artifact or check that is compared with this file, if any is."""
    if not isinstance(contract, ValidationContract):
        return None
    users: list[tuple[Artifact | Verifier, str | None]] = [(each, each.reference) for each in contract.spec.artifacts]
    users += [(check, check.reference_file) for check in contract.spec.checks]
    return next((user for user, name in users if name and resolve_path(contract.root, name) == reference), None)


def describe_change(user: Artifact | Verifier, new: Path, old: Path) -> list[str]:
    """One line for each variable that differs. A file that cannot be read needs its review all the same."""
    try:
        if isinstance(user, Verifier):
            lines = changes_of_contents(_payload(new), _payload(old), user.tolerance, lambda key: False).lines
        elif kind := format_of(new, user.format) or format_of(new, Path(user.path).suffix):
            lines = changes_between(user, new, kind, old).lines
        else:
            return []
    except (EvidenceError, PayloadError, OSError) as error:
        return [f"the two versions cannot be compared: {error}"]
    if len(lines) > _SHOWN_VARIABLES:
        return [*lines[:_SHOWN_VARIABLES], f"and {len(lines) - _SHOWN_VARIABLES:,} more variables"]
    return lines or ["no variable differs"]


def _payload(path: Path) -> Contents:
    contents = Contents()
    for key, printed in parse_payload(read_text(path, path.name), logs=False, nested=True).items():
        values, meaning = printed.value, {"units": printed.units} if printed.units else {}
        contents.add(key, Variable(values.shape, values.itemsize, values.__getitem__, meaning=meaning))
    return contents
