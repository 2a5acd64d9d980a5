"""Trains three classifiers of digits, and writes three test sets."""

from pathlib import Path

import joblib
import numpy as np
from sklearn.datasets import load_digits
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import SVC

MADE = Path(__file__).with_name("made")


def write(name, ids, pixels, labels):
    header = ",".join(["id", "label", *(f"p{number}" for number in range(64))])
    np.savetxt(MADE / f"{name}.csv", np.column_stack([ids, labels, pixels]), "%g", ",", header=header, comments="")


def slanted(pixels):
    """The top two lines of each image, moved one pixel to the right."""
    images = pixels.reshape(-1, 8, 8).copy()
    images[:, :2] = np.roll(images[:, :2], 1, axis=2)
    return images.reshape(-1, 64)


def main():
    MADE.mkdir(exist_ok=True)
    rng = np.random.default_rng(0)
    pixels, labels = load_digits(return_X_y=True)
    train, test, rare = np.split(rng.permutation(len(labels)), [1100, 1700])
    models = {"svm": SVC(), "neighbours": KNeighborsClassifier(), "logistic": LogisticRegression(max_iter=1000)}
    for name, model in models.items():
        joblib.dump(model.fit(pixels[train], labels[train]), MADE / f"{name}.joblib")
    # A noisy row keeps the id of its clean one, so that an interval counts the two as one piece of evidence.
    write("clean", test, pixels[test], labels[test])
    write("noisy", test, np.clip(pixels[test] + rng.normal(0, 5, (len(test), 64)), 0, 16).round(), labels[test])
    write("rare", rare, slanted(pixels[rare]), labels[rare])


if __name__ == "__main__":
    main()
