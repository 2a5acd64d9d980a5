"""Which source gives a metric. This is pure: it is told what a candidate offers, and reads nothing."""

from dataclasses import dataclass
from enum import Enum, auto
from typing import Literal

from pytest_evalcontract.contract.task.schema import MetricEntry


class Route(Enum):
    FINISHED = auto()
    SCORES = auto()  # a column of the candidate's `scores`
    BESIDE = auto()  # a column beside its predictions
    JUDGE = auto()
    FUNCTION = auto()
    HOOK = auto()
    BUILT_IN = auto()
    # The reasons why nothing gives it.
    TWO_SOURCES = auto()
    NEEDS_ROWS = auto()
    ABSENT = auto()
    NO_LABEL = auto()
    NO_SOURCE = auto()
    UNKNOWN = auto()

    @property
    def is_computed(self) -> bool:
        return self in (Route.JUDGE, Route.FUNCTION, Route.HOOK, Route.BUILT_IN)


REFUSALS = {
    Route.TWO_SOURCES: "two sources give `{key}`: the predictions, and the finished values; keep one, or set `key`",
    Route.NEEDS_ROWS: "a finished `{key}` cannot stand for `function`, `judge`, `where` or `by`, nor take `statistic` "
    "or `data.weight`, unless the tool gives a number for each row; give such `scores`, or compute it from predictions",
    Route.NO_LABEL: "`data` names no `label` to compare the predictions with",
    Route.NO_SOURCE: "nothing gives it: the candidate needs `metrics`, or `data` and a source of predictions",
    Route.UNKNOWN: "`{name}` is not built in; give it `function: file.py:name` or `of: BUILT_IN`, or supply it from "
    "the pytest_evalcontract_metrics hook",
}


@dataclass(frozen=True)
class Offer:
    """What there is for one metric of one candidate."""

    # `named`: by `predictions`, `predict` or `command`. `model`: only by running its model on the data's features.
    predictions: Literal["named", "model"] | None = None
    # `with_rows`: the value is the mean of its samples' own. `without`: it has finished values, but not this metric's.
    finished: Literal["with", "with_rows", "without"] | None = None
    scores: Literal["with", "without"] | None = None
    is_beside_predictions: bool = False
    is_weighted: bool = False
    has_label: bool = False
    has_hook: bool = False
    built_in: bool = False


def route(metric: MetricEntry, offer: Offer) -> Route:
    formula = _formula(metric, offer)
    is_own = formula in (Route.JUDGE, Route.FUNCTION)
    is_computable = formula is not None and offer.predictions is not None and (is_own or offer.has_label)
    if offer.finished in ("with", "with_rows") or offer.scores == "with":
        if is_computable and offer.predictions == "named":
            return Route.TWO_SOURCES
        return Route.NEEDS_ROWS if is_own else _ready_made(metric, offer)
    if formula and is_computable:
        return formula
    if metric.key and offer.is_beside_predictions:
        return Route.BESIDE
    if offer.finished or offer.scores:
        return Route.ABSENT
    if formula and offer.predictions:
        return Route.NO_LABEL
    return Route.NO_SOURCE if formula or metric.key else Route.UNKNOWN


def needs_rows(metric: MetricEntry, is_weighted: bool) -> bool:
    return bool(metric.where or metric.by or metric.statistic != "mean" or metric.draws or is_weighted)


def _ready_made(metric: MetricEntry, offer: Offer) -> Route:
    if offer.scores == "with":
        return Route.TWO_SOURCES if offer.finished in ("with", "with_rows") else Route.SCORES
    return Route.NEEDS_ROWS if offer.finished == "with" and needs_rows(metric, offer.is_weighted) else Route.FINISHED


def _formula(metric: MetricEntry, offer: Offer) -> Route | None:
    """What would compute it from predictions."""
    if metric.key:
        return None
    if metric.judge:
        return Route.JUDGE
    if metric.function:
        return Route.FUNCTION
    if offer.has_hook:
        return Route.HOOK
    return Route.BUILT_IN if offer.built_in else None
