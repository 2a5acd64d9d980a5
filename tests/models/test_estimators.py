"""Estimators get their own columns, each in the type that the file holds."""

import pickle

import numpy as np
import pytest
import yaml

pd = pytest.importorskip("pandas")
pytest.importorskip("sklearn")

from sklearn.compose import make_column_selector, make_column_transformer  # noqa: E402
from sklearn.ensemble import HistGradientBoostingRegressor  # noqa: E402
from sklearn.feature_extraction.text import CountVectorizer  # noqa: E402
from sklearn.impute import SimpleImputer  # noqa: E402
from sklearn.linear_model import LinearRegression, LogisticRegression  # noqa: E402
from sklearn.metrics import roc_auc_score  # noqa: E402
from sklearn.pipeline import make_pipeline  # noqa: E402
from sklearn.preprocessing import OneHotEncoder  # noqa: E402
from sklearn.svm import SVC, LinearSVC  # noqa: E402

MODELS = """
import pickle
import numpy as np

def saved(checkpoint):
    with open(checkpoint, "rb") as file:
        return pickle.load(file)

class ByPosition:
    '''As LightGBM's Booster, it knows its columns' names and never checks them.'''
    def __init__(self, names): self.names = names
    def feature_name(self): return self.names
    def predict(self, x): return np.asarray(x, float)[:, 0]

class OwnMatrix:
    '''As XGBoost's Booster.'''
    feature_names = None
    def predict(self, x): raise TypeError("Expecting data to be a DMatrix object")
    def inplace_predict(self, x): return np.nan_to_num(x[:, 1], nan=7)

class Categories:
    feature_names_in_ = ["city"]
    def __init__(self, **own): vars(self).update(own)
    def predict(self, x): return x["city"].cat.codes.to_numpy()

def function(): return lambda x: x[:, 0]
"""


def errors(project, frame, truth, candidates, suffix="csv", **data):
    """Each candidate's mean absolute error, or else why it has none."""
    getattr(frame.assign(label=truth), f"to_{suffix}")(project.path / f"data.{suffix}", index=False)
    project.write("models.py", MODELS)
    entries = {name: entry | {"isolate": False} for name, entry in candidates.items()}
    data = {"path": f"data.{suffix}", "label": "label", **data}
    project.write("task.yaml", yaml.safe_dump({"metric": {"id": "mae"}, "data": data, "candidates": entries}))
    run = project.evaluate()
    return {
        name: run.check(name, "evidence")["message"] if status == "invalid" else round(run.value(name, "mae"), 6)
        for name, status in run.statuses.items()
    }


def built(name, batch_size=256, **kwargs):
    return {"model": f"models.py:{name}", "batch_size": batch_size} | ({"kwargs": kwargs} if kwargs else {})


def saved(project, model):
    project.write("model.pkl", pickle.dumps(model))
    return {"pr": {"model": "models.py:saved", "checkpoint": "model.pkl", "batch_size": 5}}


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_a_pipeline_gets_text_integers_flags_and_gaps(project, suffix):
    frame = pd.DataFrame(
        {
            "city": ["Oslo", "Rome", np.nan, "[1]", "NA", "Rome"],
            "rooms": [1, 2, 3, 4, 5, 9],
            "area": [0.5, np.nan, 2.5, 1.5, 0.25, 3],
            "lift": [True, False, True, True, False, False],
        }
    )
    text = make_pipeline(SimpleImputer(strategy="most_frequent"), OneHotEncoder())
    columns = make_column_transformer(
        (text, make_column_selector(dtype_exclude=["number", "bool"])),
        (SimpleImputer(), ["area"]),
        (OneHotEncoder(), ["lift", "rooms"]),
    )
    model = make_pipeline(columns, LinearRegression()).fit(frame, [3, 1, 4, 1.5, 5, 9])
    shuffled = frame[["lift", "area", "city", "rooms"]].assign(note="unused")
    assert errors(project, shuffled, model.predict(frame), saved(project, model), suffix) == {"pr": 0}


def test_digits_that_parquet_holds_as_text_stay_text(project):
    frame = pd.DataFrame({"shop": ["7", "12", "7"]})
    model = make_pipeline(OneHotEncoder(handle_unknown="ignore"), LinearRegression()).fit(frame, [1.5, 4, 1.5])
    assert errors(project, frame, [1.5, 4, 1.5], saved(project, model), "parquet") == {"pr": 0}


def test_without_pandas_the_frame_is_polars(project, monkeypatch):
    monkeypatch.setattr("pytest_evalcontract.systems.features.find_spec", lambda name: None)
    frame = pd.DataFrame({"city": ["Rome", "Oslo"], "rooms": [1, 2]})
    model = make_pipeline(OneHotEncoder(), LinearRegression()).fit(frame, [1.5, 4])
    assert errors(project, frame, [1.5, 4], saved(project, model)) == {"pr": 0}


def test_categories_keep_their_numbers_in_every_batch(project):
    frame = pd.DataFrame({"city": pd.Categorical(["Rome", "Oslo", "Lima"])})
    assert errors(project, frame, [2, 1, 0], {"pr": built("Categories", batch_size=1)}, "parquet") == {"pr": 0}


def test_lightgbm_gets_text_as_categories(project):
    candidates = {"pr": built("Categories", pandas_categorical=[])}
    assert errors(project, pd.DataFrame({"city": ["Rome", "Oslo", "Lima"]}), [2, 1, 0], candidates) == {"pr": 0}


def test_a_vectoriser_gets_the_lone_column_of_text(project):
    texts = ["[urgent]", "good day", "bad day"]
    model = make_pipeline(CountVectorizer(), LinearRegression()).fit(texts, [1.5, 2, 3])
    assert errors(project, pd.DataFrame({"text": texts}), [1.5, 2, 3], saved(project, model)) == {"pr": 0}


def test_a_model_that_goes_by_position_gets_the_order_that_it_was_fitted_on(project):
    frame = pd.DataFrame({"age": [30, 40], "net income": [1.5, 2.5]})
    names = {"named": ["net_income", "age"], "bare": ["Column_0", "Column_1"], "other": ["net_income", "height"]}
    found = errors(project, frame, [1.5, 2.5], {name: built("ByPosition", names=own) for name, own in names.items()})
    assert (found["named"], found["bare"]) == (0, 33)
    assert "fitted on height, but the features are age, net income; list its columns in `data.fe" in found["other"]


def test_a_gap_is_nan_for_an_estimator_and_refused_for_a_bare_function(project):
    frame = pd.DataFrame({"a": [1, 2], "b": ["NA", "2.5"]})
    found = errors(project, frame, [7, 2.5], {"booster": built("OwnMatrix"), "function": built("function")})
    assert found["booster"] == 0
    assert "data.csv:2: `b` is empty" in found["function"]


def test_text_is_refused_for_a_model_that_was_fitted_on_an_array(project):
    model = HistGradientBoostingRegressor(max_iter=1).fit([[1], [2]], [1.5, 2])
    frame, candidates = pd.DataFrame({"a": [np.nan, 2], "note": ["x", "y"]}), saved(project, model)
    message = errors(project, frame, [1.75, 1.75], candidates)["pr"]
    assert "data.csv:2: `note` is `x`" in message
    assert "List the model's columns in `data.features`" in message
    assert errors(project, frame, [1.75, 1.75], candidates, features=["a"]) == {"pr": 0}


def classified(project, model, *metrics):
    project.write("models.py", MODELS)
    project.write("model.pkl", pickle.dumps(model))
    entry = {"model": "models.py:saved", "checkpoint": "model.pkl", "isolate": False, "batch_size": 7}
    contract = {"metric": {"id": "accuracy"}, "secondary_metrics": [{"id": name} for name in metrics]}
    contract |= {"data": {"path": "data.csv", "label": "label"}, "candidates": {"pr": entry}}
    project.write("task.yaml", yaml.safe_dump(contract))
    run = project.evaluate()
    return [run.value("pr", name) for name in ("accuracy", *metrics)]


@pytest.mark.parametrize("reading", [{}, {"dtype": {"kind": str}, "keep_default_na": False}])
@pytest.mark.parametrize("kinds", [("NA", "EU"), ("None", "Mild"), ("01234", "90210")])
@pytest.mark.parametrize("imputes", [False, True])
def test_an_encoder_gets_its_categories_as_it_met_them(project, reading, kinds, imputes):
    rare, usual = kinds
    path = project.csv("data.csv", kind=[rare] * 8 + [usual] * 22, x=[1.5] * 30, label=[1] * 8 + [0] * 22)
    frame = pd.read_csv(path, **reading)
    encoder = make_pipeline(*[SimpleImputer(strategy="constant")] * imputes, OneHotEncoder(handle_unknown="ignore"))
    model = make_pipeline(make_column_transformer((encoder, ["kind"])), LogisticRegression())
    assert classified(project, model.fit(frame[["kind", "x"]], frame["label"])) == [1]


@pytest.mark.parametrize("classes", [2, 3])
def test_a_decision_function_ranks_rows_and_gives_no_probabilities(project, classes):
    labels = np.arange(30) % classes
    x = labels + np.random.default_rng(0).normal(size=30)
    project.csv("data.csv", x=x, label=labels)
    model = LinearSVC().fit(x[:, None], labels)
    truth = labels if classes == 2 else np.eye(3)[labels]
    expected = [model.score(x[:, None], labels), roc_auc_score(truth, model.decision_function(x[:, None])), None]
    assert classified(project, model, "roc_auc", "log_loss") == pytest.approx(expected)
    of_pairs = SVC(decision_function_shape="ovo").fit(x[:, None], labels)
    assert (classified(project, of_pairs, "roc_auc")[1] is None) == (classes == 3)
