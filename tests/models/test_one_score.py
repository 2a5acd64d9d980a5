"""One real number a row is the score of the second of two classes."""

import math

import numpy as np
import pytest
import yaml

from support.doubts import gate, open_doubts, rule

LOGITS = [-2.0, 0.25, 3.0, -0.5]
SHARES = [1 / (1 + math.exp(-logit)) for logit in LOGITS]
LOSS = sum(math.log1p(math.exp(-abs(logit))) for logit in LOGITS) / 4
RIGHT = pytest.approx([1, 1, LOSS])


def scored(project, entry, labels=(0, 1, 1, 0), **data):
    """Accuracy, `roc_auc` and `log_loss`, or else why there are none."""
    project.csv("data.csv", label=labels, x=LOGITS)
    metrics = [{"id": name} for name in ("accuracy", "roc_auc", "log_loss")]
    contract = {"metric": metrics[0], "secondary_metrics": metrics[1:], "candidates": {"pr": entry}}
    project.write("task.yaml", yaml.safe_dump(contract | {"data": {"path": "data.csv", "label": "label", **data}}))
    run = project.evaluate()
    if run.statuses["pr"] == "invalid":
        return run.check("pr", "evidence")["message"]
    return [run.value("pr", metric["id"]) for metric in metrics]


def file(project, **columns):
    return {"predictions": project.csv("scores.csv", **columns).name}


@pytest.mark.parametrize("result", ["x", "x[:, 0]", "1 / (1 + np.exp(-x))"])
def test_a_model_with_one_output_is_a_binary_classifier(project, result):
    project.write("models.py", f"import numpy as np\ndef build(): return lambda x: {result}\n")
    assert scored(project, {"model": "models.py:build", "batch_size": 3, "isolate": False}) == RIGHT


@pytest.mark.parametrize("scores", [LOGITS, SHARES])
@pytest.mark.parametrize(
    ("no", "yes", "data"),
    [(0, 1, {}), (-1, 1, {}), (False, True, {}), (0, 1, {"positive": "0"}), ("z", "a", {"classes": ["z", "a"]})],
)
def test_the_score_is_the_second_class_s(project, scores, no, yes, data):
    assert scored(project, file(project, prediction=scores), [no, yes, yes, no], **data) == RIGHT


@pytest.mark.parametrize(("no", "yes"), [("ham", "spam"), (1, 2)])
def test_other_labels_do_not_say_whose_score_it_is(project, no, yes):
    message = scored(project, file(project, prediction=SHARES), [no, yes, yes, no])
    assert "list both classes in `data.classes`, with the one that the score is for second" in message


def test_a_column_called_logits_is_never_read_as_probabilities(project):
    small = [0.1, 0.8, 0.9, 0.2]
    assert scored(project, file(project, logits=small))[0] == 0.5
    assert scored(project, file(project, prediction=small))[0] == 1


def test_whole_numbers_and_the_data_s_own_fractions_stay_labels(project):
    assert scored(project, file(project, prediction=[0.0, 1.0, 1.0, -1.0])) == [0.75, None, None]
    halves = [0.25, 0.5, 0.5, 0.25]
    assert scored(project, file(project, prediction=halves), halves, classes=["0.25", "0.5"]) == [1, None, None]


def test_three_classes_need_more_than_one_score(project):
    assert "are scores, and share nothing" in scored(project, file(project, prediction=SHARES), [0, 1, 2, 0])


def test_an_unnamed_array_holds_logits_if_any_is_negative(project):
    np.save(project.path / "logits.npy", np.column_stack([np.zeros(4), LOGITS]))
    np.save(project.path / "votes.npy", np.array([[9.0, 1], [2, 8], [0, 10], [7, 3]]))
    assert scored(project, {"predictions": "logits.npy"}) == RIGHT
    assert scored(project, {"predictions": "votes.npy"}) == [1, None, None]


def test_a_probability_may_be_rounded_past_its_range(project):
    for scores in ([0.1, 0.8, 1.0000001, 0.2], [-1e-7, 0.8, 0.9, 0.2]):
        assert scored(project, file(project, prediction=scores))[:2] == [1, 1]


def test_percentages_are_not_taken_for_logits(project):
    project.csv("data.csv", id=range(4), label=[0, 1, 1, 0])
    for column, doubts in (("prediction", {"same_scale:recall"}), ("logits", set())):
        project.csv("pr.csv", id=range(4), **{column: [10.5, 20.5, 90.5, 20.5]})
        run = gate(project, "recall", rule("recall", ">=", 1))
        assert (open_doubts(run), "divide percentages by 100" in run.text) == (doubts, bool(doubts))
