"""What a contract is loaded from: the files, and the names that the outside world knows."""

import posixpath
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol, TypeVar

from .errors import ContractError, Fault, Location
from .task.schema import MetricEntry
from .yaml import limits
from .yaml.companion import companion_of, merged
from .yaml.document import Map, parse
from .yaml.fields import Direction, Node, validated

N = TypeVar("N", bound=Node)


class Files(Protocol):
    """The working tree, or a git revision."""

    def read(self, path: Path, most: int) -> bytes:
        """Up to `most` bytes. Raises OSError."""

    def is_file(self, path: Path) -> bool: ...

    def glob(self, folder: Path, pattern: str) -> list[str]:
        """The paths that match, relative to `folder`."""


@dataclass(frozen=True)
class KnownMetric:
    direction: Direction
    task: str
    is_reserved: bool  # whether its id can mean nothing else
    kwargs_fault: Callable[[Mapping[str, Any]], str | None]
    needs_baseline: bool = False


@dataclass(frozen=True)
class Known:
    metrics: Mapping[str, KnownMetric]
    health_checks: Mapping[str, str]  # each check's parameter
    candidates: Mapping[str, Any] = field(default_factory=dict)  # those that hooks add
    has_asked_hooks: bool = False  # `evalcontract check` loads none, so it may not know every candidate

    def built_in(self, entry: MetricEntry) -> KnownMetric | None:
        """The built-in that the entry names beyond doubt.

        A metric of the user's own must state its `direction`. So with one, an id that is not reserved may stand for a
        finished value, and only the run can tell.
        """
        metric = None if entry.function else self.metrics.get(entry.name)
        if metric is None or metric.is_reserved:
            return metric
        return metric if entry.direction is None and entry.judge is None else None


def resolve_path(folder: Path, path: str) -> Path:
    return Path(posixpath.normpath(folder / path))


class Reading:
    """The files read for one contract, and the faults found in them so far."""

    def __init__(self, files: Files, known: Known) -> None:
        self.files = files
        self.known = known
        self.paths: list[Path] = []
        self.faults: list[Fault] = []
        self.notes: list[Fault] = []

    def fault(self, at: Location, message: str) -> None:
        self.faults.append(Fault(at, message))

    def stop_on_faults(self) -> None:
        if self.faults:
            raise ContractError(*self.faults)

    def document(self, path: Path, named_at: Location | None = None) -> Map | None:
        try:
            tree, faults = parse(self.files.read(path, limits.FILE_BYTES + 1), path)
        except OSError as error:
            self.fault(named_at or Location(path), f"cannot read `{path.name}`: {error.strerror}")
            return None
        except ContractError as error:
            self.faults += error.faults
            return None
        self.paths.append(path)
        self.faults += faults
        return tree

    def companions(self, path: Path) -> list[Map]:
        trees = [self.document(other) for other in companion_of(path) if self.files.is_file(other)]
        return [tree for tree in trees if tree is not None]

    def merged(self, first: Map, *others: Map) -> Map:
        for other in others:
            first = merged(first, other, self.faults)
        return first

    def node(self, schema: type[N], tree: Map | None) -> N | None:
        return None if tree is None else validated(schema, tree, self.faults)

    def required(self, schema: type[N], tree: Map) -> N:
        node = self.node(schema, tree)
        if node is None:
            raise ContractError(*self.faults)
        return node
