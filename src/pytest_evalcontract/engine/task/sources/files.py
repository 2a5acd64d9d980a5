"""A candidate's files, in the working tree or in the checkout of its revision."""

from pathlib import Path

from pytest_evalcontract.contract.common import Candidate
from pytest_evalcontract.contract.model import TaskContract
from pytest_evalcontract.engine.cache import cached_outcome
from pytest_evalcontract.engine.run import Run
from pytest_evalcontract.host.checkouts import Tree


class CandidateFiles:
    def __init__(self, name: str, entry: Candidate, contract: TaskContract, run: Run) -> None:
        self.name, self.entry, self.contract, self.run = name, entry, contract, run

    @cached_outcome
    def tree(self) -> Tree:
        return self.run.tree(self.entry, self.contract)

    def file(self, name: str) -> Path:
        """It must exist, and its digest goes into the report."""
        return self.run.hashed(self.tree(), name)[0]

    def checkpoint(self) -> Path | None:
        return self.file(self.entry.checkpoint) if self.entry.checkpoint else None

    def digests(self) -> list[str]:
        """Of the results and weights that it names, which git need not track."""
        names = self.entry.predictions, self.entry.metrics, self.entry.checkpoint
        return [self.run.hashed(self.tree(), name)[1].result() for name in names if name]
