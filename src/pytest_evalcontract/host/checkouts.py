"""Where a candidate's files are: the working tree, or a checkout of its revision."""

import json
import os
import sys
import tempfile
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlparse

from pytest_evalcontract.contract.common import BaseCandidate
from pytest_evalcontract.contract.reading import resolve_path

from . import commands
from .errors import EvidenceError
from .files import list_files, require_file
from .git import Repository
from .guard import sitecustomize


@dataclass(frozen=True)
class Tree:
    """The working tree."""

    root: Path  # of the contract, within this tree

    def file(self, name: str) -> Path:
        return require_file(resolve_path(self.root, name), name)

    def label(self, name: str) -> str:
        return name

    def place(self, path: Path) -> Path:
        """This tree's counterpart of a path in the working tree."""
        return path

    def import_path(self) -> list[str]:
        return [str(Path(entry).absolute()) for entry in sys.path]

    def guard(self) -> dict[str, Any] | None:
        return None

    def env(self, passed: Iterable[str], own: Mapping[str, str]) -> dict[str, str]:
        """For a command. `own`: the candidate's variables."""
        return commands.environment(passed) | dict(own)

    def redirected(self, env: Mapping[str, str]) -> dict[str, str]:
        """The variables that name a file or folder of the working tree, with this tree's counterpart if it has one."""
        paths = {name: Path(value) for name, value in env.items() if value.startswith(os.sep) and "\n" not in value}
        places = {name: place for name, path in paths.items() if (place := self.place(path)) != path}
        return {name: str(place) for name, place in places.items() if os.path.exists(place)}  # noqa: PTH110 (never raises)


@dataclass(frozen=True)
class Checkout(Tree):
    top: Path
    origin: Path  # the top of the working tree
    revision: str
    commit: str

    def file(self, name: str) -> Path:
        today = resolve_path(self.origin / self.root.relative_to(self.top), name)
        path = self.place(today)
        origin, top = self.origin.resolve(), self.top.resolve()
        reals = (file.resolve() for file in (path, *list_files(path)))
        borrowed = any(real.is_relative_to(origin) and not real.is_relative_to(top) for real in reals)
        if path == today or borrowed or not path.exists():
            raise EvidenceError(
                f"{name} is not in {self.revision} (is it git-ignored, or in a submodule?), and today's file is never "
                "used in its place; commit it, or have a `setup` command make or download it"
            )
        return require_file(path, self.label(name))

    def label(self, name: str) -> str:
        return f"{self.revision}:{name}"

    def place(self, path: Path) -> Path:
        part = sitecustomize.project_part(str(path), str(self.origin))
        return path if part is None or path.is_relative_to(self.top) else self.top / part

    def import_path(self) -> list[str]:
        return list(dict.fromkeys([*self._roots(), *(str(self.place(Path(entry))) for entry in super().import_path())]))

    def guard(self) -> dict[str, Any]:
        installed = _installed_from(self.origin)
        return {"tree": str(self.origin), "checkout": str(self.top), "revision": self.revision, "installed": installed}

    def env(self, passed: Iterable[str], own: Mapping[str, str]) -> dict[str, str]:
        env = super().env(passed, own)
        roots = [entry for entry in self.import_path() if Path(entry).is_relative_to(self.top)]
        modules = [str(Path(sitecustomize.__file__).parent), *roots, *self._placed(env.get("PYTHONPATH", ""))]
        interpreter, _, programs = env["PATH"].partition(os.pathsep)
        return (
            env
            | self.redirected(env)
            | {
                "PATH": os.pathsep.join([interpreter, *self._placed(programs)]),
                "PYTHONPATH": os.pathsep.join(modules),
                sitecustomize.VARIABLE: json.dumps(self.guard()),
            }
        )

    def _placed(self, search_path: str) -> list[str]:
        """A relative entry starts where the command does, which is in the checkout already."""
        return [
            str(self.place(Path(entry))) if Path(entry).is_absolute() else entry
            for entry in search_path.split(os.pathsep)
            if entry
        ]

    def _roots(self) -> list[str]:
        folders = [folder for folder in (self.root, *self.root.parents) if folder.is_relative_to(self.top)]
        projects = [
            f
            for f in folders
            if f in (self.root, self.top) or (f / "pyproject.toml").exists() or (f / "setup.py").exists()
        ]
        return [str(root) for folder in projects for root in (folder / "src", folder) if root.is_dir()]


def checkout_of(arm: BaseCandidate, revision: str, root: Path, scratch: Path, passed: Iterable[str]) -> Checkout:
    repository = Repository(root)
    commit = repository.commit(revision)
    top = Path(tempfile.mkdtemp(prefix="checkout-", dir=scratch)) / repository.root.name
    repository.export(commit, top)
    inside = top / root.resolve().relative_to(repository.root.resolve())
    inside.mkdir(parents=True, exist_ok=True)
    checkout = Checkout(inside, top, repository.root, revision, commit)
    if arm.setup:
        try:
            commands.run(arm.setup, checkout.root, checkout.env(passed, arm.env), arm.timeout_seconds)
        except EvidenceError as error:
            raise EvidenceError(f"`setup` must succeed in the checkout of {revision}: {error}") from None
    return checkout


@cache
def _installed_from(folder: Path) -> list[str]:
    """Top-level packages that `pip install .` copied out of the folder. They are today's code too."""
    packages = set()
    for distribution in metadata.distributions():
        source = json.loads(distribution.read_text("direct_url.json") or "{}")
        copied = "dir_info" in source and not source["dir_info"].get("editable")
        if copied and Path(unquote(urlparse(source["url"]).path)).resolve().is_relative_to(folder.resolve()):
            packages |= {
                file.parts[0].partition(".")[0] for file in distribution.files or () if file.suffix in (".py", ".so")
            }
    return sorted(packages)
