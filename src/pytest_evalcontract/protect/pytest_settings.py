"""The settings in pytest's configuration file that bear on a gate, in the working tree or in a revision."""

import shlex
import tomllib
from collections.abc import Iterator
from contextlib import suppress
from itertools import pairwise
from pathlib import Path
from typing import Any, Literal

import iniconfig  # pytest's own parser: what it reads and another would not is a way past the guard

from pytest_evalcontract.contract.errors import format_path
from pytest_evalcontract.contract.reading import Files, resolve_path
from pytest_evalcontract.host.files import INI_FILES
from pytest_evalcontract.text.utf8 import decode

_MOST_BYTES = 2**24
_COLLECTING = ("--ignore", "--confcutdir", "--rootdir", "--override-ini", "-o", "-p", "-c")
_KEYS = {"addopts", "evalcontract_paths", "pythonpath", "testpaths", "norecursedirs"}

# The settings that bear on every verdict, those that choose the clock, and those that say what is collected.
Group = Literal["ours", "clock", "collecting"]


def settings_for(folder: Path, top: Path, files: Files) -> dict[Group, dict[str, str]]:
    """The settings of a run that starts in the folder."""
    home, options = _configuration(folder, top, files)
    flags = list(_expanded(options.get("addopts", []), home, files))
    return {
        "ours": {
            "rootdir": format_path(home, top),  # no conftest.py above it is loaded
            "evalcontract_paths": shlex.join(sorted(options.get("evalcontract_paths", []))),
            "pythonpath": shlex.join(options.get("pythonpath", [])),  # it chooses among modules of one name
            "addopts": shlex.join(_our_flags(flags)),
        },
        "clock": {"--benchmark-timer": _timer(flags)},
        "collecting": {
            "addopts": shlex.join(word for word in flags if word.startswith(_COLLECTING) or not word.startswith("-")),
            "testpaths": shlex.join(sorted(options.get("testpaths", []))),
            "norecursedirs": shlex.join(sorted(options.get("norecursedirs", []))),
        },
    }


def _our_flags(flags: list[str]) -> Iterator[str]:
    for before, word in pairwise(["", *flags]):
        is_our_value = before.startswith("--eval-") and not word.startswith("-")
        if "--eval-" in word or "evalcontract" in word or is_our_value:
            yield word


def _timer(flags: list[str]) -> str:
    """The clock that the flags choose; the last one counts. It is empty for the default."""
    timer = ""
    for before, word in pairwise(["", *flags]):
        if before == "--benchmark-timer":
            timer = word
        elif word.startswith("--benchmark-timer="):
            timer = word.partition("=")[2]
    return "" if timer == "time.perf_counter" else timer


def _configuration(folder: Path, top: Path, files: Files) -> tuple[Path, dict[str, list[str]]]:
    """Pytest reads one file only, so a new and empty one switches the old one off."""
    for home in (place for place in (folder, *folder.parents) if place.is_relative_to(top)):
        for path in filter(files.is_file, (home / name for name in INI_FILES)):
            # With a file that is broken in one of these ways, pytest itself does not start.
            with suppress(OSError, ValueError, AttributeError, TypeError, iniconfig.ParseError):
                if (section := _section(path, decode(files.read(path, _MOST_BYTES)))) is not None:
                    return home, {key: _words(section[key]) for key in section.keys() & _KEYS}
    return top, {}


def _section(path: Path, text: str) -> dict[str, Any] | None:
    if path.name == "pyproject.toml":
        table = tomllib.loads(text).get("tool", {}).get("pytest")
        return {**table, **table.get("ini_options", {})} if table else None
    if path.suffix == ".toml":
        return dict(tomllib.loads(text).get("pytest", {}))
    section = iniconfig.IniConfig(path, text).sections.get("tool:pytest" if path.suffix == ".cfg" else "pytest")
    return dict(section or {}) if section is not None or path.name in INI_FILES[:4] else None


def _words(value: Any) -> list[str]:
    return [str(word) for word in value] if isinstance(value, list) else shlex.split(str(value))


def _expanded(words: list[str], home: Path, files: Files, depth: int = 8) -> Iterator[str]:
    """`@FILE` stands for the file's lines."""
    for word in words:
        if word.startswith("@") and depth and files.is_file(path := resolve_path(home, word[1:])):
            lines = files.read(path, _MOST_BYTES).decode(errors="replace").splitlines()
            yield from _expanded(lines, home, files, depth - 1)
        else:
            yield word
