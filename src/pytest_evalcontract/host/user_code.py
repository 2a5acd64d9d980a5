"""The user's code, by reference."""

import hashlib
import importlib
import importlib.util
import os
import sys
from collections.abc import Callable
from functools import reduce
from pathlib import Path
from types import ModuleType
from typing import Any

from pytest_evalcontract.contract.reading import resolve_path

from .errors import EvidenceError

Fixtures = Callable[[str], Any]
_homes: set[str] = set()  # the folders that the user's code has come from
_added: set[str] = set()  # those that are on the import path only because we put them there
_last: list[str] = []  # the folder that was last put first


def file_of(reference: str | None) -> str | None:
    home = (reference or "").rpartition(":")[0]
    return home if home.endswith(".py") else None


def fixture_of(reference: str | None) -> str | None:
    home, _, name = (reference or "").rpartition(":")
    return name if home == "fixture" else None


def resolve(reference: str, folder: Path, fixtures: Fixtures) -> Any:
    """`file.py:name`, `package.module:name` or `fixture:name`."""
    home, _, name = reference.rpartition(":")
    if home == "fixture":
        return fixtures(name)
    _homes.add(str(folder))
    if file_of(reference):
        if not resolve_path(folder, home).is_file():
            raise EvidenceError(f"`{reference}`: {home} does not exist")
        module = _import_file(resolve_path(folder, home))
    else:
        _enter(folder)
        module = importlib.import_module(home)
    try:
        return reduce(getattr, name.split("."), module)
    except AttributeError:
        raise EvidenceError(f"`{reference}`: {home} has no `{name}`") from None


def _home_of(name: str, module: object) -> str | None:
    """The entry of the import path that a module was found in."""
    file = getattr(module, "__dict__", {}).get("__file__")
    if not isinstance(file, str):
        return None
    depth = name.count(".") + (2 if file.endswith("__init__.py") else 1)
    return file.rsplit(os.sep, depth)[0]


def _enter(folder: Path) -> None:
    """Puts the folder first on the import path.

    Two candidates' folders may each hold a `layers.py`. Python would give the second the first one's, and a model would
    be compared with itself, so such modules are forgotten.
    """
    first = str(folder)
    if sys.path[:1] == [first] and _last == [first]:
        return
    _last[:] = [first]
    _homes.add(first)
    if first not in sys.path:
        _added.add(first)
    # Other candidates' folders go last, so that they hide nothing that this one shares with the project.
    aside = _added - {first, *map(str, folder.parents)}
    front = [first, *(entry for entry in sys.path if entry != first and entry not in aside)]
    sys.path[:] = [*front, *(entry for entry in sys.path if entry in aside)]
    importlib.invalidate_caches()
    stale = {name.partition(".")[0] for name, module in list(sys.modules.items()) if _is_hidden(name, module, front)}
    for name in [name for name in sys.modules if name.partition(".")[0] in stale - {"conftest", "__main__"}]:
        del sys.modules[name]


def _is_hidden(name: str, module: object, path: list[str]) -> bool:
    """Whether it is the user's, and a new import from the path would find another file."""
    if _home_of(name, module) not in _homes:
        return False
    file = vars(module)["__file__"]
    stem = name.replace(".", os.sep)
    files = (Path(entry, stem + ending) for entry in path for ending in (f"{os.sep}__init__.py", ".py"))
    return next(filter(Path.is_file, files), Path(file)).resolve() != Path(file).resolve()


def _import_file(path: Path) -> ModuleType:
    """Under its usual name where that is free, so that pickles and other imports of it agree with ours."""
    top = next(folder for folder in path.parents if not (folder / "__init__.py").is_file())
    name = ".".join(path.relative_to(top).with_suffix("").parts).removesuffix(".__init__")
    _enter(top)
    if all(part.isidentifier() for part in name.split(".")):
        try:
            usual = importlib.util.find_spec(name)
        except (ModuleNotFoundError, ValueError):
            usual = None
        if usual and usual.origin and Path(usual.origin).resolve() == path.resolve():
            return importlib.import_module(name)
    name = f"_evalcontract_{hashlib.sha256(bytes(path)).hexdigest()[:16]}"
    spec = importlib.util.spec_from_file_location(name, path)
    if name not in sys.modules and spec and spec.loader:
        sys.modules[name] = importlib.util.module_from_spec(spec)
        try:
            spec.loader.exec_module(sys.modules[name])
        except BaseException:
            del sys.modules[name]
            raise
    return sys.modules[name]
