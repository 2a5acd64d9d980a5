"""--eval-protect: has a change moved the goalposts?"""

import ast
import sys
from collections.abc import Collection, Iterator
from functools import cached_property
from pathlib import Path

from pytest_evalcontract.contract.discovery import SUFFIXES, claim
from pytest_evalcontract.contract.errors import ContractError, format_path
from pytest_evalcontract.contract.identity import digest
from pytest_evalcontract.contract.load import load
from pytest_evalcontract.contract.meaning import changes, differences, fingerprint
from pytest_evalcontract.contract.model import Contract
from pytest_evalcontract.contract.reading import Known, resolve_path
from pytest_evalcontract.host.errors import EvidenceError
from pytest_evalcontract.host.files import WorkingTree, sha256
from pytest_evalcontract.host.git import Repository, Revision
from pytest_evalcontract.host.secrets import redact
from pytest_evalcontract.text.wording import join_names

from .judging_files import HOOKS, judging_files, parsed
from .pytest_settings import settings_for

_DIGEST_DIGITS = 24  # too many to search for a harmless change with a harmful one's digest
_MOST_LINKS = 10_000


class Protection:
    def __init__(self, revision: str, accepted: Collection[str], root: Path) -> None:
        self._revision, self._accepted, self._root = revision, accepted, root
        self._reviewed: set[Path] = set()

    def review(self, contract: Contract, known: Known) -> tuple[list[str], list[str]]:
        """The problems that fail the contract unmeasured, and warnings."""
        self._reviewed.add(contract.path)
        try:
            moved, unseen = self._compared(contract, known)
        except (EvidenceError, OSError) as error:
            return [f"--eval-protect cannot compare the rules: {error}"], []
        problems, accepted = self._ruled(contract.path, moved)
        return problems, accepted + unseen

    def deleted(self, folders: Collection[Path]) -> dict[Path, list[str]]:
        """The merge base's contracts under these folders that the change takes out of the run. Call it last."""
        try:
            base = self._base
        except EvidenceError:
            return {}  # each contract's own review reports it
        found = {}
        for path in sorted(path for path in base.paths - self._reviewed if path.suffix in SUFFIXES):
            if any(map(path.is_relative_to, folders)) and claim(path, base) == "ours" and (why := self._absence(path)):
                found[path] = self._ruled(path, [*why, *self._settings(path)[0]])[0]
        return {path: problems for path, problems in found.items() if problems}

    def _compared(self, contract: Contract, known: Known) -> tuple[list[str], list[str]]:
        base, moved = self._base, self._settings(contract.path)[0]
        if not base.is_file(contract.path):
            return moved, [
                f"--eval-protect has nothing to compare it with: the merge base of {self._revision} lacks it"
            ]
        versions = [contract]
        try:
            versions.append(load(contract.path, base, known))
            moved += changes(versions[1], contract)
        except ContractError as error:
            now = fingerprint(contract)[:_DIGEST_DIGITS]
            moved.append(f"the old contract cannot be read ({error.faults[0].message}); the new one is {now}")
        judges: dict[Path, str] = {}
        for version in versions:  # a change that is free, such as a new candidate, must not release a file
            judges |= judging_files(version, self._repository.root, base.paths, self._hooks)
        unseen = []
        for path, part in sorted(judges.items()):
            if content := self._file_change(path):
                state = "changed" if path.exists() else "deleted"
                moved.append(f"{self._shown(path)} is {state} ({part}; content {content})")
            elif not self._is_in_git(path):
                unseen.append(f"--eval-protect cannot see changes to {self._shown(path)}: it is not in git")
        return moved, unseen

    def _absence(self, path: Path) -> list[str]:
        """What the change did to a contract that was not collected. Nothing, if it never was: a template, say."""
        if not (path.is_file() and claim(path, WorkingTree()) == "ours"):
            return ["the contract is deleted"]
        hiding = self._settings(path)[1]
        for file in self._changed:
            steers = file.name == "conftest.py" and file.is_file() and b"collect" in file.read_bytes()
            skipped = file.name == "pyvenv.cfg" or file.parent.name == "conda-meta"  # pytest passes environments by
            home = file.parent.parent if file.parent.name == "conda-meta" else file.parent
            if (steers or skipped) and home in path.parents and (content := self._file_change(file)):
                hiding.append(f"{self._shown(file)} is changed (content {content})")
        return [f"the contract is not collected, perhaps because of this: {join_names(hiding)}"] if hiding else []

    def _ruled(self, path: Path, moved: list[str]) -> tuple[list[str], list[str]]:
        if not moved:
            return [], []
        token = digest([format_path(path, self._repository.root), moved])[:_DIGEST_DIGITS]
        lines = "".join(f"\n  {change}" for change in redact(moved))
        if token in self._accepted:
            return [], [f"accepted as {token}, the rules differ from {self._revision}'s:{lines}"]
        return [
            f"the rules differ from {self._revision}'s, so nothing was measured:{lines}\n"
            f"  once a reviewer agrees, pass --eval-accept-rules={token}"
        ], []

    def _settings(self, contract: Path) -> tuple[list[str], list[str]]:
        """Changes to our ini options, and to those that say what is collected, wherever pytest may be started."""
        ours: list[str] = []
        collecting: list[str] = []
        for folder in dict.fromkeys([self._root, contract.parent]):
            old, new = (settings_for(folder, self._repository.root, files) for files in (self._base, WorkingTree()))
            for found, before, after in zip((ours, collecting), old, new, strict=True):
                found += [line for change in differences(before, after) if (line := f"ini: {change}") not in found]
        return ours, collecting

    def _file_change(self, place: Path) -> str | None:
        """A digest of the old and the new content, if they differ. A link or a submodule above the place counts."""
        targets = self._reached(place)
        changed = [
            [self._shown(path), self._base.id_of(path), _content(path)]
            for path in self._changed
            if any(path.is_relative_to(target) or target.is_relative_to(path) for target in targets)
            and not self._same_code(path)
        ]
        return digest(changed)[:_DIGEST_DIGITS] if changed else None

    def _same_code(self, path: Path) -> bool:
        if path.suffix != ".py" or path.is_symlink() or not (path.is_file() and self._base.is_file(path)):
            return False
        old, new = parsed(self._base.read(path, sys.maxsize)), parsed(path.read_bytes())
        return old is not None and new is not None and ast.dump(old) == ast.dump(new)

    def _reached(self, place: Path) -> list[Path]:
        """The place, and every step of the way through its links."""
        reached = [place]
        for path in reached:
            if len(reached) < _MOST_LINKS and path.is_relative_to(self._repository.root):
                reached += [step for step in self._steps(path) if step not in reached]
        return reached

    def _steps(self, path: Path) -> Iterator[Path]:
        top = self._repository.root
        above = [part for part in (path, *path.parents) if top in part.parents]
        for link in filter(Path.is_symlink, [*above, *(path.rglob("*") if path.is_dir() else ())]):
            target = resolve_path(link.parent, str(link.readlink())) / (path.relative_to(link) if link in above else "")
            yield resolve_path(top, format_path(target, top.resolve())) if top.resolve() in target.parents else target

    def _is_in_git(self, place: Path) -> bool:
        top = self._repository.root
        real = resolve_path(top, format_path(place.resolve(), top.resolve()))
        return real in self._base.folders or not self._base.paths.isdisjoint((real, *real.parents))

    def _shown(self, path: Path) -> str:
        return format_path(path, self._root)

    @cached_property
    def _repository(self) -> Repository:
        return Repository(self._root)

    @cached_property
    def _commit(self) -> str:
        return self._repository.merge_base(self._revision)

    @cached_property
    def _base(self) -> Revision:
        return self._repository.at(self._commit)

    @cached_property
    def _hooks(self) -> list[Path]:
        return self._repository.holding(HOOKS, self._commit)

    @cached_property
    def _changed(self) -> list[Path]:
        return sorted(path for path in self._repository.changed(self._commit) if "__pycache__" not in path.parts)


def _content(path: Path) -> str | None:
    if path.is_symlink():
        return f"-> {path.readlink()}"
    return sha256(path) if path.exists() else None
