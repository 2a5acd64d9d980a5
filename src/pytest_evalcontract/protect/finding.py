"""Finding contracts, also in the folders that pytest does not enter unasked, such as `build/` and `.evals/`."""

import os
from pathlib import Path

from pytest_evalcontract.contract.discovery import SUFFIXES, claim, main_file
from pytest_evalcontract.host.errors import EvidenceError
from pytest_evalcontract.host.files import WorkingTree, own_files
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


def contracts_at(place: Path) -> list[Path]:
    """The contract that a file belongs to, or all those in a folder and below it."""
    if not os.path.isdir(place):  # noqa: PTH112 (`Path.is_dir` raises for a path that cannot exist)
        return [main_file(place, WorkingTree())]
    walked = (path for path in own_files(place, UNENTERED) if claim(path, WorkingTree()) == "ours")
    return sorted({*walked, *tracked_contracts(place)})
