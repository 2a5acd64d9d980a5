"""For every built-in metric: seeded data to try it on, and the value that its field's own library gives."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
from sklearn import metrics as sk

from support import rankings, text_references

ROWS = 60


@dataclass(frozen=True)
class Reference:
    sample: Callable  # takes a generator; gives the labels, and the columns of a file of predictions
    value: Callable  # takes those two, and `sample_weight` if there are weights
    kwargs: dict = field(default_factory=dict)


def classes(count):
    def sample(rng):
        truth = rng.permutation(np.arange(ROWS) % count)
        shares = rng.multinomial(8, np.ones(count) / count, ROWS) / 8  # with ties, zeros and ones
        predicted = np.where(rng.random(ROWS) < 0.6, truth, rng.integers(count, size=ROWS))
        return truth, {"prediction": predicted} | {f"proba_{label}": shares[:, label] for label in range(count)}

    return sample


def numbers(rng):
    truth = rng.normal(10, 3, ROWS)
    return truth, {"prediction": truth + rng.normal(0, 1, ROWS)}


def of_predictions(function, **fixed):
    return lambda truth, columns, **weights: function(truth, columns["prediction"], **fixed, **weights)


def of_probabilities(function, **fixed):
    def value(truth, columns, **weights):
        shares = np.column_stack([column for name, column in columns.items() if name.startswith("proba_")])
        return function(truth, shares[:, 1] if shares.shape[1] == 2 else shares, **fixed, **weights)

    return value


def worst_class_error(truth, predicted, **weights):
    return 1 - sk.recall_score(truth, predicted, average=None, **weights).min()


def both_widths(value, **kwargs):
    return [Reference(classes(count), value, kwargs) for count in (2, 4)]


def ranked(name, *cutoffs):
    return [
        Reference(sample, rankings.trec_eval(name, k), {"k": k} if k else {})
        for sample in (rankings.graded, rankings.listed)
        for k in cutoffs
    ]


REFERENCES = {
    "accuracy": both_widths(of_predictions(sk.accuracy_score)),
    "balanced_accuracy": both_widths(of_predictions(sk.balanced_accuracy_score)),
    "worst_class_error": both_widths(of_predictions(worst_class_error)),
    "macro_f1": both_widths(of_predictions(sk.f1_score, average="macro")),
    "mcc": both_widths(of_predictions(sk.matthews_corrcoef)),
    "precision": [Reference(classes(2), of_predictions(sk.precision_score))],
    "recall": [Reference(classes(2), of_predictions(sk.recall_score))],
    "f1": [Reference(classes(2), of_predictions(sk.f1_score))],
    "roc_auc": both_widths(of_probabilities(sk.roc_auc_score, multi_class="ovr")),
    "log_loss": both_widths(of_probabilities(sk.log_loss)),
    "brier": both_widths(of_probabilities(sk.brier_score_loss)),
    "ndcg": ranked("ndcg", None, 3),
    "mrr": ranked("mrr", None, 3),
    "map": ranked("map", None, 3),
    "recall_at_k": ranked("recall_at_k", 5),
    "precision_at_k": ranked("precision_at_k", 5),
    "mae": [Reference(numbers, of_predictions(sk.mean_absolute_error))],
    "mse": [Reference(numbers, of_predictions(sk.mean_squared_error))],
    "rmse": [Reference(numbers, of_predictions(sk.root_mean_squared_error))],
    "r2": [Reference(numbers, of_predictions(sk.r2_score))],
    **{name: [Reference(*case) for case in cases] for name, cases in text_references.CASES.items()},
}
