"""What every source of a candidate's predictions or values has in common."""

from abc import ABC, abstractmethod
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from pytest_evalcontract.engine.task.data import TaskData
from pytest_evalcontract.host.errors import EvidenceError, NotMeasured
from pytest_evalcontract.host.once import cached_outcome
from pytest_evalcontract.systems.answers.journal import FILES
from pytest_evalcontract.systems.answers.named_files import with_kept_files
from pytest_evalcontract.systems.answers.saved import CALL_TIMES, OUTPUTS, Stored, saved_answers
from pytest_evalcontract.systems.answers.store import AnswerStore
from pytest_evalcontract.systems.candidate_files import CandidateFiles


@dataclass(frozen=True)
class Delivery:
    """The file that a source gives."""

    path: Path
    label: str  # what messages call it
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
        return Delivery(self.files.results(self._name), self.files.tree().label(self._name))


class Answered(Source):
    """A system's answers, from this run or from the one that is replayed."""

    def __init__(self, store: AnswerStore, data: TaskData) -> None:
        super().__init__(store.system.files, data)
        self.store = store

    @cached_outcome
    def stored(self) -> Stored:
        run, contract = self.files.run, self.files.run.shown(self.files.contract.path)
        stored = saved_answers(self.store, None if run.replay else self.data.asked_rows())
        run.outputs[f"{contract}::{self.files.run_name}"] = str(
            stored.manifest.sha256 or stored.manifest.outputs_sha256
        )
        return stored

    def has_older_answers(self) -> bool:
        with suppress(EvidenceError):
            counts = self.stored().manifest.counts
            return bool(counts and counts.oldest and not self.files.run.replay)
        return False

    def deliver(self) -> Delivery:
        folder, manifest = self.stored().folder, self.stored().manifest
        if manifest.file is None:
            raise EvidenceError("no predictions were saved, since no rule needed them then; run the system again")
        path = folder / manifest.file
        if manifest.files:
            copies = {text: str(folder.absolute() / FILES / name) for text, name in manifest.files.items()}
            path = with_kept_files(path, copies, self.files.run.temporary())
        return Delivery(path, f"its {path.name}", folder / CALL_TIMES if manifest.call_times_sha256 else None)

    def outputs(self) -> Path:
        folder, manifest = self.stored().folder, self.stored().manifest
        if manifest.why_no_outputs:
            raise EvidenceError(manifest.why_no_outputs)
        if manifest.outputs_sha256 is None:
            raise NotMeasured("not measured: no outputs were saved, since no rule needed them then")
        return folder / OUTPUTS
