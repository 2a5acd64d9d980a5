"""The answer to a question about rows: which are at fault, the classes and slices where they gather, and their file."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl

from pytest_evalcontract.contract.model import TaskContract
from pytest_evalcontract.contract.task.schema import MetricEntry
from pytest_evalcontract.engine.task.routing import Route
from pytest_evalcontract.engine.task.rules.comparable import arms_of
from pytest_evalcontract.engine.task.trial import keep_listed
from pytest_evalcontract.explain.cells import as_text, shorten
from pytest_evalcontract.explain.classes import Lost, categories_that_lost, classes_that_lost
from pytest_evalcontract.explain.listing import Listing, ShownData, answers_at, reasons_at, truth_at
from pytest_evalcontract.explain.paired_scores import PairedScores, by_difference, score_rows
from pytest_evalcontract.explain.search import Found, find_slices
from pytest_evalcontract.explain.shortfalls import score_shortfalls
from pytest_evalcontract.host.errors import EvidenceError
from pytest_evalcontract.host.run import Run
from pytest_evalcontract.metrics.intervals.arms import Arms
from pytest_evalcontract.metrics.intervals.slices import rows_of_categories
from pytest_evalcontract.metrics.metric import Breach
from pytest_evalcontract.metrics.samples import OverSamples, scores_of_answers
from pytest_evalcontract.metrics.scored import Scored
from pytest_evalcontract.tables.columns import Array
from pytest_evalcontract.tables.dataset import Dataset
from pytest_evalcontract.tables.rows import LabelRows, Rows, TruthRows
from pytest_evalcontract.tables.tables import fold_case
from pytest_evalcontract.verdict.changes import Changes, RowLoss, SliceLoss
from pytest_evalcontract.verdict.pictures import Picture

from .files import file_name, redacted, write_rows
from .question import Question, has_cases

_ROWS_IN_REPORT = 10
_ROWS_DRAWN = 8


def gather_changes(question: Question, contract: TaskContract, run: Run) -> Changes | None:
    """None where the arms have no rows in common, or nothing says which way is worse for a row."""
    entry, ours = question.quantity.metric, question.measured
    theirs = question.candidates.measured(question.rival, question.quantity) if question.rival else None
    graded, dataset = _single_answers(ours.graded, len(ours.runs[0].rows)), (theirs or ours).dataset
    assert entry is not None
    assert dataset is not None
    if question.constraint is None:
        arms = Arms(graded, (), None if dataset.clusters is None else graded[0].rows.own_part(dataset.clusters))
    else:
        try:
            arms = arms_of(question.constraint, ours, theirs, "what changed")
        except EvidenceError:
            return None
        our_runs, their_runs = (_single_answers(arm, len(ours.runs[0].rows)) for arm in arms.both)
        arms = replace(arms, ours=our_runs, theirs=their_runs)
    ranks = None
    if question.within:
        arms, kept, ranks = _within(arms, question)
        graded = [each.take(kept) for each in graded]
    with np.errstate(all="ignore"):
        if (scores := _scores(arms, question, entry)) is None:
            return None
        return _Answer(question, contract, entry, dataset, scores, graded, ranks).changes(run)


def _single_answers(runs: Sequence[Scored], rows: int) -> list[Scored]:
    """One run for each seed and sample, without any groups."""
    singles = []
    for run in (run.ungrouped for run in runs):
        whole = run.answers if isinstance(run, OverSamples) else run
        samples = len(whole.rows) // rows
        singles += [whole] if samples == 1 else [whole.take(np.arange(rows) * samples + at) for at in range(samples)]
    return singles


def _within(arms: Arms, question: Question) -> tuple[Arms, Array, Array]:
    """The arms in the slices that failed, those rows, and for each the place of its worst slice among them."""
    slices = [piece for piece in question.within if bool(piece.categories) == bool(question.within[0].categories)]
    ranks = np.full(len(arms.ours[0].rows), len(slices))
    for rank, piece in reversed(list(enumerate(slices))):
        ranks[rows_of_categories(arms, piece.categories) if piece.categories else piece.members] = rank
    kept, categories = np.flatnonzero(ranks < len(slices)), [name for piece in slices for name in piece.categories]
    return arms.take(kept).within(categories) if categories else arms.take(kept), kept, ranks[kept]


def _scores(arms: Arms, question: Question, entry: MetricEntry) -> PairedScores | None:
    is_built_in = question.candidates.sources(question.candidate).route(entry) is Route.BUILT_IN
    takes_labels = entry.input == "labels" and not is_built_in
    if not arms.theirs:
        return score_shortfalls(
            arms,
            question.direction,
            question.wanted,
            question.limit,
            takes_labels=takes_labels,
            is_built_in=is_built_in,
        )
    scores = score_rows(arms, question.direction, takes_labels=takes_labels)
    if scores is None or not scores.accounts_for_the_value(question.direction):
        differences = by_difference(arms)
        return differences if differences.gains.any() else scores
    return scores


@dataclass(frozen=True)
class _Answer:
    question: Question
    contract: TaskContract
    entry: MetricEntry
    dataset: Dataset
    scores: PairedScores
    graded: Sequence[Scored]  # the candidate's answers to these rows, if each is right or wrong
    ranks: Array | None  # rows of a lower rank are listed first

    def changes(self, run: Run) -> Changes:
        question, contract, scores = self.question, self.contract, self.scores
        blamed, better, metric = np.flatnonzero(scores.gains < 0), int((scores.gains > 0).sum()), question.quantity.id
        changes = Changes(
            metric=f"{metric} in {contract.set_name}" if contract.set_name else metric,
            rival=question.rival,
            score=scores.meaning,
            basis=scores.basis,
            within=tuple(shorten(piece.name) for piece in question.within),
            rows=len(scores.gains),
            worse=len(blamed) if scores.meaning else 0,
            better=better,
            differing=0 if scores.meaning else len(blamed),
            answers=max(len(self.graded), 1),
            never_right=int((self._wrong_answers == len(self.graded)).sum()) if self.graded else None,
        )
        if not len(blamed) + better:
            return changes
        (slices, tried), classes = self._slices(), self._classes()
        listed = scores.changed_rows(self._data.most_rows, self.ranks)
        listing = self._listing(listed, slices, classes)
        name = file_name(question, contract, run)
        if question.candidate not in contract.yardsticks:
            keep_listed(contract, run, self.dataset, name, self._positions(blamed))
        found = {
            "slices": tuple(map(self._slice_loss, slices)),
            "slices_tried": tried,
            "classes": tuple(classes.named),
            "more_classes": classes.more,
            "worst": tuple(map(self._row_loss, listed[: min(len(blamed), _ROWS_IN_REPORT)], listing.own["id"])),
            "file": write_rows(run, name, listing),
        }
        return changes.model_copy(update=found)

    @property
    def _rows(self) -> Rows:
        return self.scores.arms.ours[0].rows

    def _positions(self, rows: Array) -> Array:
        return rows if self._rows.positions is None else self._rows.positions[rows]

    @cached_property
    def _data(self) -> ShownData:
        spec = self.question.candidates.data.kinds_of(self.entry).spec
        return ShownData(self.dataset, spec, set(self._columns_of_results()))

    def _columns_of_results(self) -> Iterator[str]:
        """Where a candidate's table stands for the data, slices by its results would blame rows for their scores."""
        if self.dataset.path is not None:
            return
        yield from (metric.finished_key for metric in self.contract.metrics)
        if table := self.question.candidates.sources(self.question.candidate).score_table():
            for name in self.dataset.table.columns.values():
                try:
                    table.require_same([name])
                except EvidenceError:
                    yield name

    def _slices(self) -> tuple[list[Found], int]:
        scores, has_classes = self.scores, isinstance(self._rows, LabelRows)
        if not (scores.meaning and (scores.gains < 0).any()):
            return [], 0
        facets = self._data.facets(self._rows.positions, has_classes=has_classes, without=set(self._not_searched()))
        found, tried = find_slices(scores.contrasts, facets, scores.weights, scores.arms.clusters)
        return [piece for piece in found if (scores.gains[piece.members] < 0).any()], tried

    def _not_searched(self) -> Iterator[str]:
        """Truths that may not be published and, against a limit, columns that would only restate what is wrong."""
        question, spec = self.question, self.question.candidates.data.kinds_of(self.entry).spec
        if spec.label and not self._has_public_truths:
            yield spec.label
        if question.rival:
            return
        if spec.label and isinstance(self._rows, LabelRows):  # all false positives are of one class
            yield spec.label
        # With no second table to compare, any column may hold results, or answers that must not be published.
        is_own_table = self.dataset.path is None and self.contract.baseline in (None, question.candidate)
        if is_own_table and question.candidates.sources(question.candidate).score_table():
            named = set(map(fold_case, self.contract.slicing_columns))
            yield from (name for name in self.dataset.table.columns.values() if fold_case(name) not in named)

    @property
    def _has_public_truths(self) -> bool:
        """Classes and amounts may name a slice. Any other truth is a cell of the data."""
        if isinstance(self._rows, LabelRows):
            return not self._rows.is_free_text
        return isinstance(self._rows, TruthRows) and np.issubdtype(self._rows.truth.dtype, np.number)

    def _slice_loss(self, found: Found) -> SliceLoss:
        baseline, value, measure = self.scores.of_slice(found.members)
        return SliceLoss(name=found.name, rows=len(found.members), baseline=baseline, value=value, measure=measure)

    def _classes(self) -> Lost:
        arms, question = self.scores.arms, self.question
        if self.dataset.has_private_label or not self.scores.meaning:
            return Lost({})
        if arms.ours[0].categories():
            return categories_that_lost(arms, question.wanted, question.quantity.id, question.limit)
        ours, theirs = ([run.rows for run in arm if isinstance(run.rows, LabelRows)] for arm in arms.both)
        return classes_that_lost(ours, theirs, self.scores.gains < 0) if ours and not ours[0].is_free_text else Lost({})

    def _row_loss(self, row: int, name: str) -> RowLoss:
        scores = {key: float(column[row]) for key, column in self._row_scores.items()}
        loss = RowLoss.model_validate({"id": shorten(name)} | scores)
        if not (self.graded and has_cases(self.graded[0])):
            return loss
        breaches = tuple(breach.named for breach in self._breaches(row))
        return loss.model_copy(update={"wrong": int(self._wrong_answers[row]), "breaches": breaches})

    @property
    def _row_scores(self) -> dict[str, Array]:
        of_rival = {"baseline": self.scores.baseline} if self.question.rival else {}
        return of_rival | {"value": self.scores.value} if self.scores.meaning else {}

    @cached_property
    def _wrong_answers(self) -> Array:
        right = self.question.direction == "higher"
        return np.asarray(np.sum([scores_of_answers(run) != right for run in self.graded], axis=0))

    def _breaches(self, row: int) -> list[Breach]:
        """With the commonest first."""
        runs = () if self.dataset.has_private_label else self.graded
        found = (own for run in runs for own in run.metric.breaches(run.rows.take(np.array([row]))) or ())
        return [breach for breach, _ in Counter(breach for own in found for breach in own).most_common()]

    def _listing(self, listed: Array, slices: Sequence[Found], classes: Lost) -> Listing:
        positions, question = self._positions(listed), self.question
        own: dict[str, pl.Series | None] = {"id": self._data.ids(positions)}
        own |= {name: as_text(pl.Series(column[listed])) for name, column in self._row_scores.items()}
        pictures: list[Picture] = []
        # A right answer is the truth, and a judge's reason may quote it.
        if not self.dataset.has_private_label:
            own |= self._texts(listed)
            pictures += self._pictures(listed[:_ROWS_DRAWN][self.scores.gains[listed[:_ROWS_DRAWN]] < 0])
        members = {found.name: found.members for found in slices}
        members |= {f"class {loss.name}": rows for loss, rows in classes.named.items()}
        groups = {name: np.isin(listed, rows) for name, rows in members.items()}
        if self.ranks is not None and len(question.within) > 1:
            groups |= {question.within[rank].name: self.ranks[listed] == rank for rank in np.unique(self.ranks[listed])}
        present = {name: column for name, column in own.items() if column is not None}
        is_of_one_sample = self.dataset.path is None and self.contract.spec.samples > 1
        listing = Listing(present, [] if is_of_one_sample else self._data.other_columns(positions), pictures, groups)
        environments = [self.contract.candidates[name].env for name in (question.candidate, question.rival) if name]
        return listing.edited(lambda column: redacted(column, environments))

    def _pictures(self, rows: Array) -> Iterator[Picture]:
        theirs = self.scores.arms.theirs
        for row, position in zip(rows, self._positions(rows), strict=True):
            files = self.question.candidates.data.files_of_row(int(position))
            if (sketch := self._rows.sketch(int(row), theirs[0].rows if theirs else self._rows, files)) is None:
                return
            from pytest_evalcontract.explain.pictures import picture_of  # needs the extra `vision`

            picture = picture_of(sketch)
            yield picture if theirs else picture.model_copy(update={"baseline_answer": None})

    def _texts(self, listed: Array) -> dict[str, pl.Series | None]:
        arms, rows, positions, rival = self.scores.arms, self._rows, self._positions(listed), self.question.rival
        ours = self._answers(self.question.candidate, arms.ours)
        theirs = self._answers(rival, arms.theirs) if rival else []
        broke = None
        if self.graded and has_cases(self.graded[0]):
            texts = ["\n".join(breach.in_full for breach in self._breaches(row)) for row in listed]
            broke = pl.Series(texts, dtype=pl.String)
        return {
            "broke": broke,
            "truth": truth_at(rows, positions) if isinstance(rows, TruthRows) else self._data.truth(positions),
            "baseline_answer": answers_at(theirs, positions) if theirs else None,
            "answer": answers_at(ours, positions) if ours else None,
            "baseline_reason": reasons_at([run.rows for run in arms.theirs], positions),
            "reason": reasons_at([run.rows for run in self.graded or arms.ours], positions),
        }

    def _answers(self, name: str, runs: Sequence[Scored]) -> list[Rows]:
        """A judge, a function or a column has put scores in their place. No system is run only to show its answers."""
        if isinstance(runs[0].rows, TruthRows):
            return [run.rows for run in runs]
        sources = self.question.candidates.runs(name)
        if (route := sources[0].route(self.entry)) not in (Route.SCORES, Route.FINISHED):
            with suppress(EvidenceError):
                return [each.rows_of(self.entry) if route.is_computed else each.default_rows() for each in sources]
        return []
