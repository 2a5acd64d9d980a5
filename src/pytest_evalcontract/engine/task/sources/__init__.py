"""Where a candidate's predictions and finished values come from. A new source is a subclass of `Source`."""

from pytest_evalcontract.contract.task.schema import MetricEntry
from pytest_evalcontract.engine.cache import cached_outcome
from pytest_evalcontract.engine.task.data import TaskData
from pytest_evalcontract.engine.task.routing import Offer, Route, route
from pytest_evalcontract.evidence.data.predictions import read_predictions
from pytest_evalcontract.evidence.data.rows import Rows
from pytest_evalcontract.evidence.metrics.registry import BUILT_IN, RESERVED
from pytest_evalcontract.evidence.scores.reported import Scores
from pytest_evalcontract.host.errors import EvidenceError

from .evaluator import EvaluatorRun
from .files import CandidateFiles
from .model import CandidateModel
from .source import NamedFile, Source
from .systems import Command, ModelRun, Replay

_NO_PREDICTIONS = "it needs predictions, and the candidate has no `predictions`, `predict` or `command`"


class Sources:
    """The sources of one run of one candidate. Nothing is read or run until it is asked for, and then only once."""

    def __init__(self, files: CandidateFiles, data: TaskData) -> None:
        self.files, self.data = files, data
        self.model = CandidateModel(files)
        self.predictions = self._source_of_predictions()
        self.finished = self._source_of_finished_values()

    @cached_outcome
    def rows(self, kind: str) -> Rows:
        if self.predictions is None:
            raise EvidenceError(_NO_PREDICTIONS)
        delivery = self.predictions.delivery()
        return read_predictions(delivery.path, delivery.label, self.data.kind(kind))

    def default_rows(self) -> Rows:
        if self.predictions is None:
            raise EvidenceError(_NO_PREDICTIONS)
        self.predictions.delivery()  # a system's own failure is the first thing to report
        return self.rows(self.data.default_kind())

    @cached_outcome
    def scores(self) -> Scores | None:
        if self.finished is None:
            if self.files.contract.evaluator:
                raise EvidenceError(_NO_PREDICTIONS)
            return None
        from pytest_evalcontract.evidence.scores.files import read_scores

        scores = read_scores(self.finished.delivery().path)
        if scores.input_sha256 and self.files.contract.data and scores.input_sha256 != self.data.input_sha256():
            raise EvidenceError(
                f"the scores are of other input: their `public` checksum is {scores.input_sha256}, but that of "
                f"{self.data.input_name} is {self.data.input_sha256()}; evaluate with the input's seed and size"
            )
        return scores

    def route(self, metric: MetricEntry) -> Route:
        entry, spec, scores = self.files.entry, self.files.contract.data, self.scores()
        offer = Offer(
            predictions=("named" if entry.names_predictions else "model") if self.predictions else None,
            finished=("with" if scores.get(metric.finished_key) else "without") if scores else None,
            has_label=bool(spec and spec.label),
            has_hook=metric.name in self.files.run.metrics,
            built_in=("reserved" if metric.name in RESERVED else "yielding") if metric.name in BUILT_IN else None,
        )
        return route(metric, offer)

    def _source_of_predictions(self) -> Source | None:
        files, entry = self.files, self.files.entry
        if entry.predictions:
            return NamedFile(files, self.data, entry.predictions)
        if not (entry.names_predictions or (entry.model and files.contract.data)):
            return None
        if files.run.replay:
            return Replay(files, self.data)
        return Command(files, self.data) if entry.command else ModelRun(files, self.data, self.model)

    def _source_of_finished_values(self) -> Source | None:
        if name := self.files.entry.metrics:
            return NamedFile(self.files, self.data, name)
        evaluator = self.files.contract.evaluator
        return EvaluatorRun(evaluator, self.predictions) if evaluator and self.predictions else None
