"""The baseline's rows, for the metrics that set each answer beside the baseline's."""

from collections.abc import Callable
from dataclasses import dataclass

from pytest_evalcontract.contract.task.schema import MetricEntry
from pytest_evalcontract.host.errors import EvidenceError
from pytest_evalcontract.tables.rows import Rows

from .sources import Sources


@dataclass(frozen=True)
class Baseline:
    name: str | None
    runs: Callable[[str], list[Sources]]
    require_valid: Callable[[str | None], str]

    @property
    def first_run(self) -> Sources | None:
        """Whether or not it is valid."""
        return None if self.name is None else self.runs(self.name)[0]

    def rows_beside(self, sources: Sources, rows: Rows, entry: MetricEntry) -> list[Rows]:
        """The same rows, from each run of the baseline that this run is compared with.

        A seed meets the baseline's run of that seed, and a fixed system meets every run. The baseline meets itself.
        """
        if sources.files.name == self.name:
            return [rows]
        runs = self.runs(self.require_valid(self.name))
        namesakes = [run for run in runs if run.files.seed == sources.files.seed]
        try:
            return [run.rows_of(entry).beside(rows) for run in namesakes or runs]
        except EvidenceError as error:
            raise EvidenceError(f"no usable baseline: for `{self.name}`, {error}") from None
