"""The files that a contract lists under `protect`."""

import glob
import re
from collections.abc import Iterable
from pathlib import Path

from pytest_evalcontract.contract.errors import ContractError, Fault
from pytest_evalcontract.contract.model import Contract, TaskContract, ValidationContract
from pytest_evalcontract.contract.reading import resolve_path
from pytest_evalcontract.host.files import list_files

_WILDCARDS = {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]"}


def patterns_of(contract: Contract) -> list[str]:
    assert isinstance(contract, TaskContract | ValidationContract)
    return contract.spec.protect


def require_matches(contract: Contract) -> None:
    """A misspelt pattern would protect nothing."""
    assert isinstance(contract, TaskContract | ValidationContract)
    faults = [
        Fault(contract.spec.place("protect"), f"`protect` lists `{pattern}`, which matches no file")
        for pattern in contract.spec.protect
        if not any(map(list_files, on_disk(pattern, contract.root)))
    ]
    if faults:
        raise ContractError(*faults)


def on_disk(pattern: str, root: Path) -> list[Path]:
    """The matching files and folders. A folder stands for all that it holds."""
    names = glob.glob(pattern.replace("[", "[[]"), root_dir=root, recursive=True)  # noqa: PTH207 (may be absolute)
    paths = {resolve_path(root, name) for name in names}
    return sorted(path for path in paths if path.parent not in paths and path.exists())


def among(paths: Iterable[Path], pattern: str, root: Path) -> list[Path]:
    """The matches among files that need not exist any more."""
    parts = re.split(r"(\*\*/|\*\*|\*|\?)", str(resolve_path(root, pattern)))
    shape = re.compile("".join(_WILDCARDS.get(part) or re.escape(part) for part in parts) + "(?:/.*)?")
    return [path for path in paths if shape.fullmatch(str(path))]
