"""What every source of a candidate's predictions or values has in common."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pytest_evalcontract.contract.doubts import Remark
from pytest_evalcontract.engine.cache import cached_outcome
from pytest_evalcontract.engine.task.data import TaskData

from .files import CandidateFiles


@dataclass(frozen=True)
class Delivery:
    """The file that a source gives."""

    path: Path
    label: str  # what messages call it
    settings: Mapping[str, Any] = field(default_factory=dict)  # how it was made, for the report
    remarks: tuple[Remark, ...] = ()
    is_replayed: bool = False
    call_times: Path | None = None  # a table with the time of each row's call


class Source(ABC):
    def __init__(self, files: CandidateFiles, data: TaskData) -> None:
        self.files, self.data = files, data

    @cached_outcome
    def delivery(self) -> Delivery:
        return self.deliver()

    @abstractmethod
    def deliver(self) -> Delivery:
        """Does the work. Callers use `delivery`, so that it is done once."""


class NamedFile(Source):
    """A file that the candidate's entry names."""

    def __init__(self, files: CandidateFiles, data: TaskData, name: str) -> None:
        super().__init__(files, data)
        self._name = name

    def deliver(self) -> Delivery:
        return Delivery(self.files.file(self._name), self.files.tree().label(self._name))
