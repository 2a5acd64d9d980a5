"""Where something stands in a contract, and what is wrong with it."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple


class Location(NamedTuple):
    file: Path
    line: int = 1

    def shown(self, root: Path) -> str:
        return f"{format_path(self.file, root)}:{self.line}"


class Fault(NamedTuple):
    at: Location
    message: str

    def shown(self, root: Path) -> str:
        return f"{self.at.shown(root)}: {self.message}"


def repeats(what: str, entries: Iterable[tuple[str, Location]]) -> Iterator[Fault]:
    seen = set()
    for name, at in entries:
        if name in seen:
            yield Fault(at, f"the {what} `{name}` is listed twice")
        seen.add(name)


class ContractError(Exception):
    """A contract that cannot be used, with all its faults."""

    def __init__(self, *faults: Fault) -> None:
        super().__init__(*faults)
        self.faults = sorted(set(faults))

    def shown(self, root: Path) -> str:
        return "\n".join(fault.shown(root) for fault in self.faults)

    def __str__(self) -> str:
        return self.shown(Path("/"))


def format_path(path: Path, root: Path) -> str:
    """The path from `root`, so that reports from two machines name a file alike."""
    shared = next(folder for folder in (root, *root.parents, Path()) if path.is_relative_to(folder) or not folder.parts)
    return Path(*[".."] * (len(root.parts) - len(shared.parts)), *path.parts[len(shared.parts) :]).as_posix()
