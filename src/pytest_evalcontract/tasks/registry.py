"""The built-in metrics by their ids, and the names that the contract loader is handed."""

from collections.abc import Collection, Mapping
from functools import partial
from typing import Any

from pytest_evalcontract.contract.reading import Known, KnownMetric
from pytest_evalcontract.contract.task.schema import MetricEntry
from pytest_evalcontract.host.errors import EvidenceError
from pytest_evalcontract.metrics.definition import BuiltIn
from pytest_evalcontract.metrics.health import HEALTH_CHECKS

from .agreement.metrics import agreement
from .classification import of_labels as classification
from .classification import precision_recall, probabilities, rates
from .ranking import metrics as ranking
from .regression import errors as regression
from .regression import forecasts
from .sets import metrics as sets
from .text import answers, error_rates, rouge, translation

# These ids always mean the built-in. Never add to them: a user's contract may already give any other id a meaning.
RESERVED: Mapping[str, BuiltIn] = {
    "accuracy": classification.accuracy,
    "balanced_accuracy": classification.balanced_accuracy,
    "worst_class_error": classification.worst_class_error,
    "macro_f1": classification.macro_f1,
    "mcc": classification.mcc,
    "precision": classification.precision,
    "recall": classification.recall,
    "f1": classification.f1,
    "roc_auc": probabilities.roc_auc,
    "log_loss": probabilities.log_loss,
    "mae": regression.mae,
    "mse": regression.mse,
    "rmse": regression.rmse,
    "r2": regression.r2,
}
# The others give way to a hook or a finished value of the same name.
BUILT_IN: Mapping[str, BuiltIn] = {
    **RESERVED,
    "agreement": agreement,
    "brier": probabilities.brier,
    "ndcg": ranking.ndcg,
    "mrr": ranking.mrr,
    "map": ranking.mean_average_precision,
    "recall_at_k": ranking.recall_at_k,
    "precision_at_k": ranking.precision_at_k,
    "exact_match": answers.exact_match,
    "token_f1": answers.token_f1,
    "wer": error_rates.wer,
    "cer": error_rates.cer,
    "bleu": translation.bleu,
    "chrf": translation.chrf,
    "rouge_l": rouge.rouge_l,
    "ece": probabilities.ece,
    "top_k_accuracy": probabilities.top_k_accuracy,
    "average_precision": precision_recall.average_precision,
    "recall_at_precision": precision_recall.recall_at_precision,
    "selection_rate": rates.selection_rate,
    "false_positive_rate": rates.false_positive_rate,
    "mape": forecasts.mape,
    "wape": forecasts.wape,
    "pinball": forecasts.pinball,
    "micro_f1": sets.micro_f1,
    "jaccard": sets.jaccard,
    "entity_f1": sets.entity_f1,
}
# What a metric of plain labels means where each row has a set of them.
ON_SETS: Mapping[str, BuiltIn] = {"macro_f1": sets.macro_f1}


def built_ins() -> Mapping[str, BuiltIn]:
    """Every built-in metric, by its id."""
    return BUILT_IN


def known_names(candidates: Mapping[str, Any] | None = None, hooks: Collection[str] = ()) -> Known:
    """`candidates` and `hooks`: the candidates, and the ids of the metrics, that hooks supply."""
    metrics = {
        name: KnownMetric(
            metric.direction, metric.kind.name, name in RESERVED, partial(_kwargs_fault, metric), metric.needs_baseline
        )
        for name, metric in BUILT_IN.items()
        if name in RESERVED or name not in hooks
    }
    health_checks = {name: check.parameter for name, check in HEALTH_CHECKS.items()}
    return Known(metrics, health_checks, candidates or {}, has_asked_hooks=candidates is not None)


def is_agreement(entry: MetricEntry, hooks: Collection[str] = ()) -> bool:
    """Whether the built-in `agreement` is what would compute it from predictions."""
    is_users = entry.function or entry.judge or entry.key or entry.name in hooks
    return BUILT_IN.get(entry.name) is agreement and not is_users


def _kwargs_fault(metric: BuiltIn, kwargs: Mapping[str, Any]) -> str | None:
    try:
        metric.make(kwargs)
    except EvidenceError as error:
        return str(error)
    return None
