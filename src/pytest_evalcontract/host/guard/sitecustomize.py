"""Keeps the working tree's code out of a process that runs another revision.

An editable install points every Python process at the working tree, and a change would be compared with itself. Workers
install this guard; commands get it through PYTHONPATH. So it runs in any interpreter, and imports nothing of ours.
"""

# It runs at the start of every command, and pathlib is slow to import.
# ruff: noqa: PTH100, PTH110, PTH113, PTH118, PTH206

from __future__ import annotations

import json
import os
import sys
from importlib.machinery import PathFinder
from importlib.util import spec_from_file_location

VARIABLE = "EVALCONTRACT_GUARD"
_LIBRARIES = ("site-packages", "dist-packages", "node_modules")
TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def _inside(path: str, folder: str) -> bool:
    return (os.path.realpath(path) + os.sep).startswith(os.path.realpath(folder) + os.sep)


def project_part(path: str, tree: str) -> str | None:
    """The path from the top of the tree; None if it lies outside, or in an environment that is kept inside."""
    # By its spelling first: today's links must not choose among a revision's files.
    return _part(os.path.abspath(path), tree) or _part(os.path.realpath(path), os.path.realpath(tree))


def _part(path: str, tree: str) -> str | None:
    if not (path + os.sep).startswith(os.path.join(tree, "")):
        return None
    folder, relative = tree, os.path.relpath(path, tree)
    for name in relative.split(os.sep) if relative != os.curdir else ():
        folder = os.path.join(folder, name)
        marked = any(os.path.exists(os.path.join(folder, mark)) for mark in ("pyvenv.cfg", "conda-meta"))
        if marked or name in _LIBRARIES or folder == sys.base_prefix:
            return None
    return relative


class Guard:
    """`installed`: the packages that pip copied from the working tree."""

    # No ImportError: a fallback for a missing extension would quietly make the baseline slower.
    refusal: type[BaseException] = RuntimeError

    def __init__(self, tree: str, checkout: str, revision: str, installed: list[str]) -> None:
        self.tree, self.checkout, self.revision, self.installed = tree, checkout, revision, installed

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        finders = [finder for finder in sys.meta_path if finder is not self and hasattr(finder, "find_spec")]
        spec = next(filter(None, (finder.find_spec(name, path, target) for finder in finders)), None)
        spec = spec or self._todays(name, sys.path if path is None else path)
        package = name.partition(".")[0]
        if not (spec and spec.has_location) or package == "pytest_evalcontract":
            return spec
        origin = str(spec.origin)
        part = project_part(origin, self.tree)
        if _inside(origin, self.checkout) or not (part or package in self.installed):
            return spec
        # An editable install's import hook knows the package's place in the tree, whatever the import path says.
        counterpart = os.path.join(self.checkout, part or "")
        if os.path.isfile(counterpart) and _inside(counterpart, self.checkout):
            return spec_from_file_location(name, counterpart)
        raise self.refusal(
            f"`{name}` would be imported from the working tree, not from {self.revision}, so the change would be "
            "compared with itself; that revision lacks the module, or needs a `setup` command that builds it"
        )

    def _todays(self, name: str, path: Any) -> Any:
        """The working tree's module, where the checkout has none."""
        parts = (project_part(entry, self.checkout) for entry in path if isinstance(entry, str))
        spec = PathFinder.find_spec(name, [os.path.join(self.tree, part) for part in parts if part])
        return spec if spec and spec.has_location and project_part(str(spec.origin), self.tree) else None


if __name__ == "sitecustomize" and VARIABLE in os.environ:
    Guard.refusal = SystemExit  # the message alone, with no traceback
    sys.meta_path.insert(0, Guard(**json.loads(os.environ[VARIABLE])))
