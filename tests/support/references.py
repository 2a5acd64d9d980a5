"""For every built-in metric: seeded data to try it on, and the value that its field's own library gives."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

import numpy as np
from sklearn import metrics as sk
from sklearn.preprocessing import MultiLabelBinarizer

from support import boxes, masks, rankings, text_references

ROWS = 60


@dataclass(frozen=True)
class Reference:
    sample: Callable  # takes a generator; gives the labels, and the columns of a file of predictions
    value: Callable  # takes those two, and `sample_weight` if there are weights
    kwargs: dict = field(default_factory=dict)
    data: dict = field(default_factory=dict)  # further keys of the contract's `data`
    convert: Callable = lambda path: None  # saves the table of the truth in the task's own format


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


def label_sets(rng):
    """Some rows have no label, and one label is only ever predicted."""
    names = np.array(["a", "b c", "猫", "rare", "stray"])
    truth = rng.random((ROWS, 5)) < [0.4, 0.3, 0.2, 0.1, 0]
    predicted = truth ^ (rng.random((ROWS, 5)) < 0.1)
    return [names[row] for row in truth], {"prediction": [rng.permutation(names[row]) for row in predicted]}


def tag_sequences(marks, lengths):
    """In any order, so that many are ill-formed."""

    def sample(rng):
        tags = ["O", "O", *(f"{mark}-{name}" for mark in marks for name in ("PER", "WORK-OF-ART"))]
        truth = [rng.choice(tags, length) for length in rng.choice(lengths, ROWS)]
        predicted = [np.where(rng.random(len(row)) < 0.8, row, rng.choice(tags, len(row))) for row in truth]
        return truth, {"prediction": predicted}

    return sample


def cases(rng):
    """Each case wants one word and forbids another."""
    words = np.array(["red", "green", "blue", "grey"])
    pairs = [rng.permutation(words)[:2].tolist() for _ in range(ROWS)]
    truth = [[{"type": "contains", "value": want}, {"type": "not-contains", "value": ban}] for want, ban in pairs]
    return truth, {
        "prediction": [f"{want} or {rng.choice(words)}" if row % 5 else "no" for row, (want, _) in enumerate(pairs)]
    }


def share_of_cases(truth, columns, sample_weight=None):
    rows = zip(truth, columns["prediction"], strict=True)
    held = [want["value"] in answer and ban["value"] not in answer for (want, ban), answer in rows]
    return np.average(held, weights=sample_weight)


def of_sets(function, **fixed):
    def value(truth, columns, **weights):
        binarizer = MultiLabelBinarizer().fit([*truth, *columns["prediction"]])
        return function(binarizer.transform(truth), binarizer.transform(columns["prediction"]), **fixed, **weights)

    return value


def entity_f1(truth, columns, sample_weight=None):
    """seqeval ignores its own `sample_weight`, so each row is repeated twice as often as its weight says."""
    from seqeval.metrics import f1_score  # only the `test` extra has it, and some of tox's environments do not
    from seqeval.scheme import IOBES

    repeats = 1 if sample_weight is None else (2 * sample_weight).astype(int)
    rows = np.repeat(np.arange(len(truth)), repeats)
    strict = {"mode": "strict", "scheme": IOBES} if any(tag[0] == "E" for tags in truth for tag in tags) else {}
    return f1_score(*([side[row].tolist() for row in rows] for side in (truth, columns["prediction"])), **strict)


def of_predictions(function, **fixed):
    return lambda truth, columns, **weights: function(truth, columns["prediction"], **fixed, **weights)


def of_probabilities(function, **fixed):
    def value(truth, columns, **weights):
        shares = np.column_stack([column for name, column in columns.items() if name.startswith("proba_")])
        return function(truth, shares[:, 1] if shares.shape[1] == 2 else shares, **fixed, **weights)

    return value


def worst_class_error(truth, predicted, **weights):
    return 1 - sk.recall_score(truth, predicted, average=None, **weights).min()


def recall_at_precision(truth, shares, least, **weights):
    precisions, recalls, _ = sk.precision_recall_curve(truth, shares, **weights)
    return recalls[precisions >= least].max()


def calibration_error(truth, shares, bins):
    """The definition. test_probabilities_and_rates.py holds torchmetrics' own values."""
    stated, is_right = (shares, truth) if shares.ndim == 1 else (shares.max(axis=1), shares.argmax(axis=1) == truth)
    members = [np.minimum(np.floor(stated * bins), bins - 1) == number for number in range(bins)]
    return sum(own.mean() * abs(stated[own].mean() - is_right[own].mean()) for own in members if own.any())


def selection_rate(truth, predicted, **weights):
    return sk.confusion_matrix(truth, predicted, normalize="all", **weights)[:, 1].sum()


def false_positive_rate(truth, predicted, **weights):
    return sk.confusion_matrix(truth, predicted, normalize="true", **weights)[0, 1]


def wape(truth, predicted, **weights):
    return sk.mean_absolute_error(truth, predicted, **weights) / sk.mean_absolute_error(truth, 0 * truth, **weights)


def both_widths(value, **kwargs):
    return [Reference(classes(count), value, kwargs) for count in (2, 4)]


def ranked(name, *cutoffs):
    return [
        Reference(sample, rankings.trec_eval(name, k), {"k": k} if k else {})
        for sample in (rankings.graded, rankings.listed)
        for k in cutoffs
    ]


REFERENCES = {
    # Both arms get the same predictions here; test_agreement.py has arms that differ.
    "agreement": [Reference(sample, lambda truth, columns, **weights: 1) for sample in (classes(4), numbers)],
    "accuracy": both_widths(of_predictions(sk.accuracy_score)),
    "balanced_accuracy": both_widths(of_predictions(sk.balanced_accuracy_score)),
    "worst_class_error": both_widths(of_predictions(worst_class_error)),
    "macro_f1": [
        *both_widths(of_predictions(sk.f1_score, average="macro")),
        Reference(label_sets, of_sets(sk.f1_score, average="macro"), data={"task": "sets"}),
    ],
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
    "ece": both_widths(of_probabilities(calibration_error, bins=4), bins=4),
    "top_k_accuracy": [
        Reference(classes(count), of_probabilities(sk.top_k_accuracy_score, k=k), {"k": k})
        for count, k in ((2, 1), (4, 2))
    ],
    "average_precision": both_widths(of_probabilities(sk.average_precision_score)),
    "recall_at_precision": [
        Reference(classes(2), of_probabilities(recall_at_precision, least=0.52), {"precision": 0.52})
    ],
    "selection_rate": [Reference(classes(2), of_predictions(selection_rate))],
    "false_positive_rate": [Reference(classes(2), of_predictions(false_positive_rate))],
    "mape": [Reference(numbers, of_predictions(sk.mean_absolute_percentage_error))],
    "wape": [Reference(numbers, of_predictions(wape))],
    "pinball": [Reference(numbers, of_predictions(sk.mean_pinball_loss, alpha=0.9), {"quantile": 0.9})],
    "micro_f1": [Reference(label_sets, of_sets(sk.f1_score, average="micro"))],
    "jaccard": [Reference(label_sets, of_sets(sk.jaccard_score, average="samples", zero_division=1))],
    "entity_f1": [Reference(tag_sequences(*form), entity_f1) for form in (("BIES", range(9)), ("BI", [6]))],
    "coco_ap": [Reference(boxes.sample, partial(boxes.figure, 0), data=boxes.DATA, convert=boxes.save_as_coco)],
    "coco_ar": [Reference(boxes.sample, partial(boxes.figure, 8), data=boxes.DATA, convert=boxes.save_as_coco)],
    "expectations": [Reference(cases, share_of_cases)],
    "dice": [Reference(masks.sample, of_predictions(masks.dice))],
    "mean_iou": [Reference(masks.sample, of_predictions(masks.mean_iou))],
    "mae": [Reference(numbers, of_predictions(sk.mean_absolute_error))],
    "mse": [Reference(numbers, of_predictions(sk.mean_squared_error))],
    "rmse": [Reference(numbers, of_predictions(sk.root_mean_squared_error))],
    "r2": [Reference(numbers, of_predictions(sk.r2_score))],
    **{name: [Reference(*case) for case in own] for name, own in text_references.CASES.items()},
}
