"""What a contract is loaded from: the files, and the names that the outside world knows."""

import posixpath
from collections.abc import Callable, Mapping, Set
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol, TypeVar

from .errors import ContractError, Fault, Location
from .task.schema import Data, MetricEntry
from .yaml.companion import companion_of, merged
from .yaml.document import FILE_BYTES, Map, parse
from .yaml.fields import Direction, Node, validated

N = TypeVar("N", bound=Node)


class Files(Protocol):
    """The working tree, or a git revision."""

    def read(self, path: Path, most: int) -> bytes:
        """Up to `most` bytes. Raises OSError."""

    def is_file(self, path: Path) -> bool: ...

    def glob(self, folder: Path, pattern: str) -> list[str]:
        """The paths that match, relative to `folder`."""


class KnownMetric(Protocol):
    """A built-in metric."""

    @property
    def direction(self) -> Direction: ...

    @property
    def task(self) -> str:
        """The one that it implies."""

    @property
    def needs_baseline(self) -> bool: ...

    @property
    def scores_right_or_wrong(self) -> bool: ...

    def kwargs_fault(self, kwargs: Mapping[str, Any]) -> str | None: ...


@dataclass(frozen=True)
class KnownTask:
    metrics: Set[str]  # the ids of the built-ins that score it
    takes_classes: bool
    with_defaults: Callable[[Data], Data]
    takes_positive: bool = True


@dataclass(frozen=True)
class Known:
    metrics: Mapping[str, KnownMetric]
    tasks: Mapping[str, KnownTask]  # the particular ones first
    health_checks: Mapping[str, str]  # each check's parameter
    candidates: Mapping[str, Any] = field(default_factory=dict)  # those that hooks add

    def built_in(self, entry: MetricEntry) -> KnownMetric | None:
        return None if entry.function or entry.judge else self.metrics.get(entry.name)

    def scores_the_truth(self, entry: MetricEntry) -> bool:
        """Whether it is a built-in that, where it is computed, compares the predictions with the data's labels."""
        built_in = self.built_in(entry)
        return built_in is not None and not (built_in.needs_baseline or entry.key)

    def needs_baseline(self, entry: MetricEntry) -> bool:
        """Whether it sets each answer beside the baseline's."""
        if entry.judge:
            return entry.judge.pairwise
        built_in = self.built_in(entry)
        return built_in is not None and built_in.needs_baseline and not entry.key


def resolve_path(folder: Path, path: str) -> Path:
    return Path(posixpath.normpath(folder / path))


class Reading:
    """The files read for one contract, and the faults found in them so far."""

    def __init__(self, files: Files, known: Known) -> None:
        self.files = files
        self.known = known
        self.paths: list[Path] = []
        self.faults: list[Fault] = []

    def fault(self, at: Location, message: str) -> None:
        self.faults.append(Fault(at, message))

    def stop_on_faults(self) -> None:
        if self.faults:
            raise ContractError(*self.faults)

    def document(self, path: Path, named_at: Location | None = None) -> Map | None:
        try:
            tree, faults = parse(self.files.read(path, FILE_BYTES + 1), path)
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
