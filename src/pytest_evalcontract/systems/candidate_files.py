"""A candidate's files, in the working tree or in the checkout of its revision."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Protocol

from pytest_evalcontract.contract.candidates import with_seed
from pytest_evalcontract.contract.identity import digest
from pytest_evalcontract.contract.model import TaskContract
from pytest_evalcontract.contract.reading import resolve_path
from pytest_evalcontract.host.checkouts import Tree
from pytest_evalcontract.host.errors import EvidenceError
from pytest_evalcontract.host.files import stamp, watch
from pytest_evalcontract.host.once import cached_outcome
from pytest_evalcontract.host.run import Run
from pytest_evalcontract.tables.sample_files import FileSet

from .checkpoints import side_files


class Samples(Protocol):
    """The files of the data's rows. Each belongs to its row's question, and not to the system."""

    def given_files(self) -> FileSet: ...
    def all_files(self) -> FileSet: ...


@contextmanager
def _trees() -> Iterator[dict[str, Tree]]:
    yield {}


@contextmanager
def _watches() -> Iterator[dict[tuple[Path, str, str], Callable[[], bool]]]:
    """Whether a file has changed since a system first ran, by its contract, its candidate and its name."""
    yield {}


class CandidateFiles:
    def __init__(self, name: str, seed: int | None, contract: TaskContract, run: Run, samples: Samples) -> None:
        self.name, self.seed, self.contract, self.run, self.samples = name, seed, contract, run, samples
        self.entry = contract.candidates[name] if seed is None else with_seed(contract.candidates[name], seed)

    @property
    def run_name(self) -> str:
        parts = {"seed": self.seed, "set": self.contract.set_name}
        return self.name + "".join(f"[{key}={value}]" for key, value in parts.items() if value is not None)

    @property
    def is_asked_in_parts(self) -> bool:
        """Whether its system may be asked about some rows without the others."""
        entry = self.entry
        return bool(entry.cache or entry.retries or entry.shards > 1 or self.contract.stop_early or self.run.trial_rows)

    @property
    def has_code_that_reads_answers(self) -> bool:
        contract, run = self.contract, self.run
        functions = [metric.function for metric in contract.metrics] + [gate.function for gate in contract.roster]
        return bool(any(functions) or contract.evaluator or run.metrics or run.health_checks)

    @cached_outcome
    def tree(self) -> Tree:
        """One for all test sets: they share a worker, whose reads are known by their place in its checkout."""
        entry, trees = self.entry, self.run.shared(_trees)
        key = digest([str(self.contract.path), self.name, self.seed, entry.git, entry.setup, entry.env])
        if key not in trees:
            trees[key] = self.run.tree(entry, self.contract)
        return trees[key]

    def file(self, name: str) -> Path:
        """It must exist, and its digest goes into the report."""
        return self.run.hashed(self.tree(), name)[0]

    def checkpoint(self) -> Path | None:
        return self.file(self.entry.checkpoint) if self.entry.checkpoint else None

    def checkpoint_parts(self) -> list[Path]:
        """The other files that hold the checkpoint's weights."""
        checkpoint, folder = self.file(str(self.entry.checkpoint)), Path(str(self.entry.checkpoint)).parent
        try:
            return [self.file(str(folder / name)) for name in side_files(checkpoint)]
        except EvidenceError as error:
            raise EvidenceError(f"{checkpoint.name} keeps weights in another file, and {error}") from None

    def digests(self) -> list[str]:
        """Of the results and weights that it names, which git need not track."""
        return [self.run.hashed(self.tree(), name)[1].result() for name in self.entry.named_files]

    def _results_of_rivals(self) -> dict[Path, tuple[str, str]]:
        """The stored results that it is compared with: each file's name, and its candidate."""
        contract = self.contract
        return {
            resolve_path(contract.root, name): (name, rival)
            for rival in contract.yardsticks
            for entry in contract.entries_of(rival)
            if rival != self.name and not (entry.git or entry.command or entry.predict or entry.model)
            for name in filter(None, (entry.predictions, entry.metrics, entry.scores))
        }

    def watch_rivals(self) -> None:
        """Goes before any of its code, which also runs when it is measured and when its worker ends."""
        watches = self.run.shared(_watches)
        for path, (name, rival) in self._results_of_rivals().items():
            if (key := (self.contract.path, rival, name)) not in watches:
                watches[key] = watch(path) if path.exists() else path.exists  # a missing file changes by appearing

    def results(self, name: str) -> Path:
        """A file of its stored results. No system that is compared with it may have changed that."""
        has_changed = self.run.shared(_watches).get((self.contract.path, self.name, name))
        if has_changed and has_changed():
            raise EvidenceError(
                f"{name} was changed after another candidate's system began to run; "
                "restore that file, and have the system write elsewhere"
            )
        return self.file(name)

    @contextmanager
    def leaving_rivals_alone(self) -> Iterator[None]:
        """Goes around its system's run, which must not write the results that it is compared with."""
        self.watch_rivals()
        rivals = self._results_of_rivals()
        before = {path: stamp(path) for path in rivals}
        yield
        for path, (name, rival) in rivals.items():
            if stamp(path) != before[path]:
                raise EvidenceError(
                    f"{name}, which holds the results of `{rival}`, was written while it ran; "
                    "restore that file, and have the system write elsewhere"
                )
