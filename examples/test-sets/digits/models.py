"""Loads a scikit-learn model. The plugin calls its `predict` and `predict_proba` on the data's features."""

import joblib


def load(checkpoint):
    # A joblib file is a pickle, and runs code when it is loaded: name only files that you made.
    return joblib.load(checkpoint)
