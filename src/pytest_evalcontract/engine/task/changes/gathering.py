"""What changed in one metric between two candidates, and the files under `changes/` that list the rows."""

import hashlib
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import PurePosixPath

import numpy as np
import polars as pl

from pytest_evalcontract.contract.identity import digest
from pytest_evalcontract.contract.model import TaskContract
from pytest_evalcontract.contract.task.schema import MetricEntry
from pytest_evalcontract.engine.task.routing import Route
from pytest_evalcontract.engine.task.rules.comparable import arms_of
from pytest_evalcontract.engine.task.rules.rule import Rule
from pytest_evalcontract.engine.task.sources import Sources
from pytest_evalcontract.engine.task.trial import keep_listed
from pytest_evalcontract.explain.cells import as_text, shorten
from pytest_evalcontract.explain.classes import categories_that_lost, classes_that_lost
from pytest_evalcontract.explain.listing import Listing, ShownData, answers_at, reasons_at, truth_at
from pytest_evalcontract.explain.paired_scores import PairedScores, score_rows
from pytest_evalcontract.explain.search import find_slices
from pytest_evalcontract.host.change_files import write_pair
from pytest_evalcontract.host.errors import EvidenceError
from pytest_evalcontract.host.run import Run
from pytest_evalcontract.host.secrets import redact
from pytest_evalcontract.metrics.scored import Scored
from pytest_evalcontract.tables.columns import Array
from pytest_evalcontract.tables.dataset import Dataset
from pytest_evalcontract.tables.rows import LabelRows, Rows, TruthRows
from pytest_evalcontract.tasks.registry import built_in_of
from pytest_evalcontract.verdict.changes import FOLDER, Changes, ClassLoss, RowLoss, RowsFile, SliceLoss
from pytest_evalcontract.verdict.pictures import Picture

_ROWS_IN_REPORT = 10
_ROWS_IN_FILE = 10_000
_ROWS_DRAWN = 8
_PLAIN_NAME = re.compile(r"[a-z0-9_][a-z0-9_-]{0,59}")


def gather_changes(rule: Rule, candidate: str, rival: str, run: Run) -> Changes | None:
    """None where the arms have no rows in common, or nothing says which way is worse for a row."""
    entry, direction = rule.quantity.metric, rule.quantity.direction
    built_in = built_in_of(entry)
    if entry is None or (entry.reduce == "gap" and not built_in):
        return None
    ours, theirs = (rule.candidates.measured(name, rule.quantity) for name in (candidate, rival))
    try:
        arms = arms_of(rule.constraint, ours, theirs, "what changed")
    except EvidenceError:
        return None
    arms = replace(arms, ours=[each.ungrouped for each in arms.ours], theirs=[each.ungrouped for each in arms.theirs])
    is_built_in = rule.candidates.sources(candidate).route(entry) is Route.BUILT_IN
    with np.errstate(all="ignore"):
        direction = built_in.direction if built_in and entry.reduce == "gap" else direction
        scores = score_rows(arms, direction, takes_labels=entry.input == "labels" and not is_built_in)
        if scores is None:
            return None
        assert theirs.dataset is not None
        return _Comparison(rule, entry, candidate, rival, theirs.dataset, scores).changes(run)


@dataclass(frozen=True)
class _Comparison:
    rule: Rule
    entry: MetricEntry
    candidate: str
    rival: str
    dataset: Dataset
    scores: PairedScores

    def changes(self, run: Run) -> Changes:
        scores, contract = self.scores, self.rule.contract
        worse, better = int((scores.gains < 0).sum()), int((scores.gains > 0).sum())
        metric = self.rule.quantity.id
        changes = Changes(
            metric=f"{metric} in {contract.set_name}" if contract.set_name else metric,
            rival=self.rival,
            score=scores.meaning,
            rows=len(scores.gains),
            worse=worse,
            better=better,
        )
        if not worse + better:
            return changes
        changed = scores.changed_rows(_ROWS_IN_FILE)
        listing = self._listing(changed).edited(
            lambda column: redacted(column, [contract.candidates[name].env for name in (self.candidate, self.rival)])
        )
        worst = tuple(
            RowLoss(id=shorten(name), baseline=scores.baseline[row], value=scores.value[row])
            for name, row in zip(listing.own["id"], changed[: min(worse, _ROWS_IN_REPORT)], strict=False)
        )
        name = file_name(contract, run, self.candidate, metric, self.rival)
        file = write_rows(run, name, listing, worse)
        keep_listed(contract, run, self.dataset, name, self._positions(changed[:worse]))
        slices, tried = self._slices() if worse else ((), 0)
        found = {"slices": slices, "slices_tried": tried, "classes": self._classes(), "worst": worst, "file": file}
        return changes.model_copy(update=found)

    @property
    def _rows(self) -> Rows:
        return self.scores.arms.ours[0].rows

    @cached_property
    def _data(self) -> ShownData:
        return ShownData(
            self.dataset, self.rule.candidates.data.kinds_of(self.entry).spec, set(self._columns_of_results())
        )

    def _columns_of_results(self) -> Iterator[str]:
        """Where the baseline's table stands for the data, slices by its results would blame its best rows."""
        if self.dataset.path is not None:
            return
        yield from (metric.finished_key for metric in self.rule.contract.metrics)
        if table := self.rule.candidates.sources(self.candidate).score_table():
            for name in self.dataset.table.columns.values():
                try:
                    table.require_same([name])
                except EvidenceError:
                    yield name

    def _slices(self) -> tuple[tuple[SliceLoss, ...], int]:
        scores = self.scores
        facets = self._data.facets(self._rows.positions, has_classes=isinstance(self._rows, LabelRows))
        found, tried = find_slices(scores.gains, facets, scores.arms.weights, scores.arms.clusters)
        losses = []
        for name, members in found:
            baseline, value, measure = scores.of_slice(members)
            losses.append(SliceLoss(name=name, rows=len(members), baseline=baseline, value=value, measure=measure))
        return tuple(losses), tried

    def _classes(self) -> tuple[ClassLoss, ...]:
        if self.dataset.has_private_label:
            return ()
        if self.scores.arms.ours[0].categories():
            return categories_that_lost(self.scores.arms, self.scores.direction, self.rule.quantity.id)
        ours, theirs = ([run.rows for run in arm if isinstance(run.rows, LabelRows)] for arm in self.scores.arms.both)
        is_worse = self.scores.gains < 0
        return classes_that_lost(ours, theirs, is_worse) if ours and not ours[0].is_free_text else ()

    def _positions(self, rows: Array) -> Array:
        return rows if self._rows.positions is None else self._rows.positions[rows]

    def _listing(self, changed: Array) -> Listing:
        positions = self._positions(changed)
        own: dict[str, pl.Series | None] = {
            "id": self._data.ids(positions),
            "baseline": as_text(pl.Series(self.scores.baseline[changed])),
            "value": as_text(pl.Series(self.scores.value[changed])),
        }
        # A right answer is the truth, and a judge's reason may quote it.
        if not self.dataset.has_private_label:
            own |= self._texts(positions)
        present = {name: column for name, column in own.items() if column is not None}
        drawn = changed[:_ROWS_DRAWN][self.scores.gains[changed[:_ROWS_DRAWN]] < 0]
        return Listing(present, self._data.other_columns(positions), list(self._pictures(drawn, positions)))

    def _pictures(self, rows: Array, positions: Array) -> Iterator[Picture]:
        baseline = self.scores.arms.theirs[0].rows
        for row, position in zip(() if self.dataset.has_private_label else rows, positions, strict=False):
            if (
                sketch := self._rows.sketch(int(row), baseline, self.rule.candidates.data.files_of_row(int(position)))
            ) is None:
                return
            from pytest_evalcontract.explain.pictures import picture_of  # needs the extra `vision`

            yield picture_of(sketch)

    def _texts(self, positions: Array) -> dict[str, pl.Series | None]:
        arms, rows = self.scores.arms, self._rows
        ours, theirs = self._answers(self.candidate, arms.ours), self._answers(self.rival, arms.theirs)
        return {
            "truth": truth_at(rows, positions) if isinstance(rows, TruthRows) else self._data.truth(positions),
            "baseline_answer": answers_at(theirs, positions) if theirs else None,
            "answer": answers_at(ours, positions) if ours else None,
            "baseline_reason": reasons_at([run.rows for run in arms.theirs], positions),
            "reason": reasons_at([run.rows for run in arms.ours], positions),
        }

    def _answers(self, name: str, runs: Sequence[Scored]) -> list[Rows]:
        return answers_behind(runs, self.rule.candidates.runs(name), self.entry)


def answers_behind(runs: Sequence[Scored], sources: Sequence[Sources], entry: MetricEntry) -> list[Rows]:
    """A judge, a function or a column has put scores in their place. No system is run only to show its answers."""
    if isinstance(runs[0].rows, TruthRows):
        return [run.rows for run in runs]
    if (route := sources[0].route(entry)) not in (Route.SCORES, Route.FINISHED):
        with suppress(EvidenceError):
            return [each.rows_of(entry) if route.is_computed else each.default_rows() for each in sources]
    return []


def file_name(contract: TaskContract, run: Run, candidate: str, metric: str, rival: str) -> str:
    """Such as `changes/task/pr.csv`. Any other metric than the primary is named too, and so is a reference."""
    names = [candidate]
    if rival != contract.baseline:
        names += [metric, rival]
    elif metric != contract.primary:
        names.append(metric)
    folders = PurePosixPath(run.shown(contract.path).removesuffix(".yaml")).parts
    folders += (contract.set_name,) if contract.set_name else ()
    return "/".join([FOLDER, *map(_plain, folders), ".".join(map(_plain, names)) + ".csv"])


def _plain(name: str) -> str:
    """Safe on any file system. The digest keeps apart names that would otherwise become one."""
    if _PLAIN_NAME.fullmatch(name):
        return name
    return f"{re.sub('[^A-Za-z0-9_]+', '-', name).strip('-')[:40]}_{digest([name])[:8]}"


def redacted(column: pl.Series, environments: Sequence[Mapping[str, str]]) -> pl.Series:
    """One look at all of a column's text spares most columns a look at each cell."""
    for environment in environments if any(environments) else environments[:1]:
        whole = column.unique().str.join("\n").item()
        if redact(whole, environment) != whole:
            column = pl.Series(column.name, redact(column.to_list(), environment), pl.String)
    return column


def write_rows(run: Run, path: str, listing: Listing, worse: int) -> RowsFile | None:
    """None if they cannot be written. The rest of the advice stands without them."""
    examples = listing.examples(worse).model_dump_json()
    try:
        write_pair(run.report / path, listing.csv(), examples)
    except OSError:
        return None
    sha256 = hashlib.sha256(examples.encode()).hexdigest()
    return RowsFile(folder=run.shown(run.report), path=path, rows=len(listing.own["id"]), examples_sha256=sha256)
