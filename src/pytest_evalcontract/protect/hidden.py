"""Contracts in the folders that pytest does not enter unasked, such as `build/` and `.evals/`."""

from fnmatch import fnmatch
from pathlib import Path

from pytest_evalcontract.contract.discovery import SUFFIXES, claim
from pytest_evalcontract.host.errors import EvidenceError
from pytest_evalcontract.host.files import WorkingTree
from pytest_evalcontract.host.git import Repository

# Pytest's default for `norecursedirs`.
UNENTERED = ("*.egg", ".*", "_darcs", "build", "CVS", "dist", "node_modules", "venv", "{arch}")


def tracked_contracts(top: Path) -> list[Path]:
    """Those under the folder that git tracks. Unlike a copy that a build has left, someone means them."""
    try:
        files = [path for path in Repository(top).indexed() if path.suffix in SUFFIXES and path.is_relative_to(top)]
    except EvidenceError:
        return []
    return [path for path in files if path.is_file() and claim(path, WorkingTree()) == "ours"]


def is_named(folder: Path, patterns: tuple[str, ...] = UNENTERED) -> bool:
    return any(fnmatch(folder.name, pattern) for pattern in patterns)
