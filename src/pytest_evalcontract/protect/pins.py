"""What a contract itself vouches for: the files under `protect`, and the digests of files outside git."""

import glob
import hashlib
import json
import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from pytest_evalcontract.contract.doubts import Assumption, Doubt
from pytest_evalcontract.contract.errors import ContractError, Fault, format_path
from pytest_evalcontract.contract.model import Contract, TaskContract, ValidationContract
from pytest_evalcontract.contract.reading import resolve_path
from pytest_evalcontract.engine.task.data import TaskData, pinned_data
from pytest_evalcontract.host.errors import EvidenceError
from pytest_evalcontract.host.files import list_files, sha256
from pytest_evalcontract.host.run import Run

_WILDCARDS = {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]"}
_BLOCK = 2**20


def require_matches(contract: Contract) -> None:
    """A misspelt pattern would protect nothing."""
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


class _DvcEntry(NamedTuple):
    file: Path  # that holds the entry
    path: Path
    md5: str
    is_legacy: bool  # before version 3, DVC hashed text with Unix line ends


def data_problems(contract: Contract, run: Run) -> list[str]:
    """The run checks `data.sha256` when it reads the data, but a command may read it behind the run's back."""
    problems = []
    for part in contract.parts:
        if (name := pinned_data(part)) and resolve_path(part.root, name).exists():
            assert isinstance(part, TaskContract)
            try:
                TaskData(part, run).file(name)
            except (EvidenceError, OSError) as error:
                problems.append(str(error))
    return problems


def unpinned(files: list[Path], contract: Contract) -> list[Path]:
    """The files that no digest covers. Raises EvidenceError if a DVC file's digest is not met."""

    def outside(place: Path) -> list[Path]:
        return [file for file in files if not file.is_relative_to(place)]

    if isinstance(contract, ValidationContract):
        for entry in (*contract.spec.inputs, *(entry for check in contract.spec.checks for entry in check.inputs)):
            if entry.sha256:
                files = outside(resolve_path(contract.root, entry.path))
    for name in filter(None, map(pinned_data, contract.parts)):
        files = outside(resolve_path(contract.root, name))
    for out in _dvc_entries(contract) if files else ():
        if (rest := outside(out.path)) != files and not (out.path.exists() and _md5(out.path, out) == out.md5):
            name, file = (format_path(each, contract.root) for each in (out.path, out.file))
            raise EvidenceError(f"{name} is not what {file} records; run `dvc pull`, or `dvc commit` to record it")
        files = rest
    return files


def doubt_about(files: list[Path], contract: Contract) -> Doubt:
    """For protected files that neither git nor a digest vouches for."""
    place = Path(os.path.commonpath(files))
    name = format_path(place, contract.root)
    what = name if files == [place] else f"{len(files):,} files in {name}"
    remedies = ["commit it", *_ways_to_pin(place, contract), "or list its DVC file under `protect`"]
    message = f"--eval-protect cannot see changes to {what}, which git lacks; {', '.join(remedies)}"
    return Doubt(Assumption.FILE_IS_UNCHANGED, message, name)


def _ways_to_pin(place: Path, contract: Contract) -> Iterator[str]:
    if not isinstance(contract, TaskContract):
        yield "pin it under `inputs`"
        return
    for part in contract.parts:
        name = part.data and (part.data.path or part.data.public)
        if name and place.is_relative_to(data := resolve_path(contract.root, name)) and data.exists():
            yield f"write `sha256: {sha256(data)}` under `{part.set_name or 'data'}`"
    for name in contract.yardsticks:
        files = (file for entry in contract.entries_of(name) for file in entry.named_files)
        if any(place.is_relative_to(resolve_path(contract.root, file)) for file in files):
            yield f"give `{name}` a `git` revision and a `setup` command that makes it"


def _dvc_entries(contract: Contract) -> Iterator[_DvcEntry]:
    places = (place for pattern in contract.spec.protect for place in on_disk(pattern, contract.root))
    for file in (file for place in places for file in list_files(place)):
        if file.suffix == ".dvc" or file.name == "dvc.lock":
            try:
                yield from _entries_in(file, yaml.load(file.read_bytes(), yaml.BaseLoader))
            except (yaml.YAMLError, AttributeError, KeyError, TypeError):
                raise EvidenceError(f"{format_path(file, contract.root)} is not as DVC writes it") from None


def _entries_in(file: Path, content: Any) -> Iterator[_DvcEntry]:
    for stage in content["stages"].values() if "stages" in content else [content]:
        folder = resolve_path(file.parent, stage.get("wdir", "."))
        for out in stage.get("outs", ()):
            if "md5" in out:
                yield _DvcEntry(file, resolve_path(folder, out["path"]), out["md5"], is_legacy="hash" not in out)


def _md5(path: Path, entry: _DvcEntry) -> str:
    """As DVC computes it, of a file or a folder."""
    digest = hashlib.md5(usedforsecurity=False)
    if path.is_dir():
        names = sorted(file.relative_to(path).as_posix() for file in list_files(path))
        digest.update(json.dumps([{"md5": _md5(path / name, entry), "relpath": name} for name in names]).encode())
        return f"{digest.hexdigest()}.dir"
    with path.open("rb") as file:
        while block := file.read(_BLOCK):
            digest.update(block.replace(b"\r\n", b"\n") if entry.is_legacy and _is_text(block[:512]) else block)
    return digest.hexdigest()


def _is_text(start: bytes) -> bool:
    unprintable = sum(not (32 <= byte < 127 or byte in b"\n\r\t\f\b") for byte in start)
    return b"\0" not in start and unprintable <= 0.3 * len(start)
