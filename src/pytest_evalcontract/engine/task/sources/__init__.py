"""Where a candidate's predictions and finished values come from. A new source is a subclass of `Source`."""

from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Literal

from pytest_evalcontract.contract.task.schema import CALL_MS, MetricEntry
from pytest_evalcontract.engine.task.data import TaskData
from pytest_evalcontract.engine.task.routing import Offer, Route, route
from pytest_evalcontract.host.errors import EvidenceError
from pytest_evalcontract.host.once import cached_outcome
from pytest_evalcontract.importers.reported import ReportedValues
from pytest_evalcontract.judges.usage import Usage
from pytest_evalcontract.systems.answers.command import Command
from pytest_evalcontract.systems.answers.model import Model
from pytest_evalcontract.systems.answers.store import AnswerStore
from pytest_evalcontract.systems.candidate_files import CandidateFiles
from pytest_evalcontract.systems.candidate_model import CandidateModel
from pytest_evalcontract.systems.model_host import Wanted
from pytest_evalcontract.tables.kind import Kind
from pytest_evalcontract.tables.rows import Rows
from pytest_evalcontract.tables.score_tables import ScoreTable
from pytest_evalcontract.tasks.predictions import read_predictions
from pytest_evalcontract.tasks.registry import built_in_of, needs_baseline

from .evaluator import EvaluatorRun
from .readiness import require_ready_to_judge
from .source import Answered, Delivery, NamedFile, Source

_NO_PREDICTIONS = "it needs predictions, and the candidate has no `predictions`, `predict` or `command`"


class Sources:
    """The sources of one run of one candidate. Nothing is read or run until it is asked for, and then only once."""

    def __init__(
        self, files: CandidateFiles, data: TaskData, model: CandidateModel, earlier: "Sources | None" = None
    ) -> None:
        """`earlier`: the same run on other rows, whose answers it takes over."""
        self.files, self.data, self.model = files, data, model
        self.samples = files.contract.spec.samples
        self.judges_usage: dict[str, Usage] = earlier.judges_usage if earlier else {}  # so far, for each metric
        self.predictions: Source | None = (
            Answered(earlier.predictions.store, data)
            if earlier and isinstance(earlier.predictions, Answered)
            else self._source_of_predictions()
        )
        self.finished = self._source_of_finished_values()
        self.contract, self.run = files.contract, files.run

    def identity(self) -> str:
        """It changes whenever its answers may."""
        return self.predictions.store.identity if isinstance(self.predictions, Answered) else str(self.files.digests())

    def release_model(self) -> None:
        """It is built again if it is needed again."""
        self.model.release()

    def origin_of_cached_answers(self) -> str | None:
        if not (self.files.entry.cache and isinstance(self.predictions, Answered)):
            return None
        counts = self.predictions.stored().manifest.counts
        return counts.origin if counts else None

    def needs_only_outputs(self) -> bool:
        """Whether only `outputs` asks for its results. A model's need not make a table then."""
        contract = self.files.contract
        if not contract.parities or contract.roster or contract.evaluator or self.files.run.trial_rows:
            return False
        try:
            routes = {route(metric, self._offer(metric)) for metric in contract.metrics}
        except EvidenceError:
            return False
        return routes <= {Route.FINISHED, Route.SCORES}

    @cached_outcome
    def rows(self, kind: Kind, column: str | None) -> Rows:
        delivery = self._delivery()
        return read_predictions(delivery.path, delivery.label, kind, column, self.samples)

    def default_rows(self) -> Rows:
        self._delivery()  # a system's own failure is the first thing to report
        return self.rows(self.data.kinds.named(self.data.kinds.default()), None)

    def rows_of(self, metric: MetricEntry) -> Rows:
        """Its predictions, beside its truth."""
        self._delivery()
        return self.rows(self.kind_of(metric), metric.prediction)

    def kind_of(self, metric: MetricEntry) -> Kind:
        kinds = self.data.kinds_of(metric)
        is_built_in = built_in_of(metric) is not None and metric.name not in self.files.run.metrics
        return kinds.named(kinds.kind_for(metric, is_built_in=is_built_in))

    def _delivery(self) -> Delivery:
        if self.predictions is None:
            raise EvidenceError(_NO_PREDICTIONS)
        return self.predictions.delivery()

    @cached_outcome
    def scores(self) -> ReportedValues | None:
        if self.finished is None:
            if self.files.contract.evaluator:
                raise EvidenceError(_NO_PREDICTIONS)
            return None
        from pytest_evalcontract.importers.files import read_scores

        scores = read_scores(self.finished.delivery().path)
        if (
            scores.input_sha256
            and self.files.contract.has_data_file
            and scores.input_sha256 != self.data.input_sha256()
        ):
            raise EvidenceError(
                f"the scores are of other input: their `public` checksum is {scores.input_sha256}, but that of "
                f"{self.data.input_name} is {self.data.input_sha256()}; evaluate with the input's seed and size"
            )
        return scores

    @cached_outcome
    def score_table(self) -> ScoreTable | None:
        name = self.files.entry.scores
        return self._as_scores(NamedFile(self.files, self.data, name)) if name else None

    def beside_predictions(self, metric: MetricEntry) -> ScoreTable:
        """Where the metric's `key` is looked for. A `predict` never gives its own times."""
        return self._call_times() if metric.is_call_time and self.files.entry.predict else self._predictions_as_scores()

    @cached_outcome
    def _predictions_as_scores(self) -> ScoreTable:
        assert self.predictions is not None
        return self._as_scores(self.predictions)

    @cached_outcome
    def _call_times(self) -> ScoreTable:
        assert self.predictions is not None
        if (path := self.predictions.delivery().call_times) is None:
            raise EvidenceError(f"`{CALL_MS}` is measured only when the candidate runs with `concurrency`, such as 1")
        return ScoreTable(path, f"its {path.name}", self.data.dataset(), [CALL_MS], self.samples)

    def _offer(self, metric: MetricEntry) -> Offer:
        spec, table = self.data.spec, self.score_table()
        return Offer(
            predictions=("named" if self.files.entry.names_predictions else "model") if self.predictions else None,
            finished=self._offer_of_finished(metric.finished_key),
            scores=("with" if table.has(metric.finished_key) else "without") if table else None,
            is_weighted=bool(spec.weight),
            has_label=bool(metric.label or spec.label) or needs_baseline(metric),  # it needs none
            has_hook=metric.name in self.files.run.metrics,
            built_in=bool(built_in_of(metric)),
        )

    def route(self, metric: MetricEntry) -> Route:
        offer = self._offer(metric)
        found = route(metric, offer)
        # The predictions are opened for a column only as a last resort, since an evaluator's may be any document.
        if metric.key and found in (Route.ABSENT, Route.NO_SOURCE) and offer.predictions == "named":
            with suppress(EvidenceError):
                is_beside = self.beside_predictions(metric).has(metric.key)
                return route(metric, replace(offer, is_beside_predictions=is_beside))
        return found

    def _offer_of_finished(self, key: str) -> Literal["with", "with_rows", "without"] | None:
        if (scores := self.scores()) is None:
            return None
        if (reported := scores.get(key)) is None:
            return "without"
        return "with_rows" if reported.rows else "with"

    def _as_scores(self, source: Source) -> ScoreTable:
        delivery, keys = source.delivery(), (metric.finished_key for metric in self.files.contract.metrics)
        return ScoreTable(delivery.path, delivery.label, self.data.dataset(), keys, self.samples)

    def _source_of_predictions(self) -> Source | None:
        files, entry = self.files, self.files.entry
        if entry.predictions:
            return NamedFile(files, self.data, entry.predictions)
        if not (entry.names_predictions or (entry.has_model and files.contract.has_data_file)):
            return None
        prepare = partial(require_ready_to_judge, files, self.data, lambda metric: route(metric, self._offer(metric)))
        system = Command(files, prepare) if entry.command else Model(files, prepare, self.model, self._wanted)
        return Answered(AnswerStore(system, self.data.whole), self.data)

    def _wanted(self) -> Wanted:
        name, contract = self.files.name, self.files.contract
        is_compared = any(name not in contract.references or name == rule.outputs for rule in contract.parities)
        return Wanted(
            predictions=not self.needs_only_outputs(),
            outputs=is_compared and not self.files.run.trial_rows,
            arrays=any(kind.answers_are_files for kind in self.data.kinds_of_answers().values()),
        )

    def _source_of_finished_values(self) -> Source | None:
        if name := self.files.entry.metrics:
            return NamedFile(self.files, self.data, name)
        evaluator = self.files.contract.evaluator
        return EvaluatorRun(evaluator, self.predictions) if evaluator and self.predictions else None
