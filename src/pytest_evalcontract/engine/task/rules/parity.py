"""A candidate's outputs against the baseline's or a reference's, row by row."""

from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from functools import partial

from pytest_evalcontract.contract.common import Closeness
from pytest_evalcontract.contract.task.schema import Parity
from pytest_evalcontract.engine.evaluation import Finding
from pytest_evalcontract.engine.task.sources import Sources
from pytest_evalcontract.engine.task.sources.outputs import name_row, outputs_of
from pytest_evalcontract.host.errors import LABEL, EvidenceError, quoted, unlogged
from pytest_evalcontract.systems.parity.scores import LABELS_ALONE
from pytest_evalcontract.verdict.numbers import format_block
from pytest_evalcontract.verdict.parity import Difference, OutputComparison, Outputs
from pytest_evalcontract.verdict.records import Details

from .rule import BaseRule


class SameOutputs(BaseRule[Parity]):
    @property
    def name(self) -> str:
        return f"outputs=={self.constraint.outputs}"

    @property
    def rival(self) -> str | None:
        return self.contract.baseline if self.constraint.outputs == "baseline" else self.constraint.outputs

    def explain(self) -> str:
        return f"{self.constraint} on every row; {self._allowed}"

    def judge(self, candidate: str) -> Finding:
        """Each seed is compared with the same seed, or with the only run of a candidate that has none."""
        rival = self.candidates.require_valid(self.rival)
        our_runs, their_runs = self.candidates.runs(candidate), self.candidates.runs(rival)
        numbers, pairs = 0, max(len(our_runs), len(their_runs))
        for index in range(pairs):
            ours, theirs = our_runs[index % len(our_runs)], their_runs[index % len(their_runs)]
            comparison = self._compared(ours, theirs)
            if differences := comparison.differences():
                seed = theirs.files.seed if ours.files.seed is None else ours.files.seed
                headline = f"{self.constraint} does not hold" + ("" if seed is None else f" for seed {seed}")
                name = partial(name_row, ours.data)
                worst = [name(difference.row) for difference in differences if difference.row is not None]
                message = "\n  ".join([headline, *(line for each in differences for line in _described(each, name))])
                return Finding("failed", message, details=Details(worst_rows=tuple(worst)))
            numbers += comparison.count
        seeds = f" and {pairs} seeds" if pairs > 1 else ""
        compared = "compared", f"{numbers:,} numbers of {comparison.rows:,} rows{seeds}"
        return Finding("passed", format_block(f"{self.constraint} holds", compared, ("allowed", self._allowed)))

    @property
    def _allowed(self) -> str:
        return f"tolerance {self.constraint.tolerance}" if self.constraint.tolerance else "no tolerance"

    def _compared(self, ours: Sources, theirs: Sources) -> OutputComparison:
        comparison = OutputComparison(self.constraint.tolerance or Closeness.model_validate({"absolute": 0}))
        with closing(outputs_of(ours)) as our_batches, closing(self._rivals_outputs(theirs)) as their_batches:
            comparison.take(our_batches, their_batches)
        if comparison.count and comparison.could_be_labels and not ours.data.kinds.declared.is_continuous:
            raise EvidenceError(LABELS_ALONE)
        if not (comparison.count or comparison.differences()):
            raise EvidenceError("the outputs are empty, so there is nothing to compare")
        if comparison.is_all_blank and not comparison.differences():
            raise EvidenceError("every output is NaN or infinite on both sides, so there is nothing to compare")
        return comparison

    def _rivals_outputs(self, theirs: Sources) -> Generator[Outputs, None, None]:
        try:
            yield from outputs_of(theirs)
        except EvidenceError as error:
            role = self.contract.role_of(self.rival)
            raise EvidenceError(f"no usable {role}: for `{theirs.files.run_name}`, {error}") from None


def _described(difference: Difference, name_row: Callable[[int], str]) -> Iterator[str]:
    """As an artifact's is described, with the name of its worst row. The lines that hold answers become one."""
    headline, *figures = difference.message.splitlines()
    yield headline
    if difference.row is not None:
        yield f"  worst row  {name_row(difference.row)}"
    answers = [line for line in figures if line.split()[0] in ("actual", "reference", "largest")]
    if answers:
        yield "  answers    " + unlogged("; ".join(" ".join(line.split()) for line in answers))
    for line in figures:
        label, _, text = line.strip().partition(" ")
        if line not in answers:
            yield f"  difference {quoted(text, LABEL)}" if label == "difference" else line
