"""Seeded rankings, and what trec_eval makes of them."""

import numpy as np
import pytrec_eval

DOCUMENTS = [f"{stem}{number}" for stem in ("d", "D", "文書", "док", "é") for number in (1, 2, 9, 10, 11)]
MEASURES = {"ndcg": "ndcg_cut", "map": "map_cut", "recall_at_k": "recall", "precision_at_k": "P"}
UNCUT = {"ndcg": "ndcg", "map": "map", "mrr": "recip_rank"}


def _some(rng, most):
    return rng.choice(DOCUMENTS, rng.integers(most + 1), replace=False).tolist()


def graded(rng, rows=60):
    """Scores tie, some only in single precision. Some answers are empty, and some queries have nothing relevant."""
    truth = [{name: int(rng.integers(-1, 4)) for name in _some(rng, 10)} for _ in range(rows)]
    scores = [{name: 1 + int(rng.integers(4)) + rng.random() / 1e9 for name in _some(rng, 20)} for _ in range(rows)]
    truth[:2], scores[2] = [{"d1": 0}, {}], {}
    return truth, {"prediction": scores}


def listed(rng, rows=60):
    truth, rankings = ([_some(rng, most) for _ in range(rows)] for most in (6, 20))
    truth[0], rankings[1] = [], []
    return truth, {"prediction": rankings}


def trec_eval(name, k=None):
    """The mean over all queries, as with `trec_eval -c`."""

    def of_query(grades, scores):
        if isinstance(grades, list):
            grades = dict.fromkeys(grades, 1)
            scores = {document: -float(rank) for rank, document in enumerate(scores)}
        if not any(grade >= 0 for grade in grades.values()):
            grades = grades | {"unranked": 0}  # trec_eval needs a judged document to know of the query
        measure = f"{MEASURES[name]}.{k}" if k and name in MEASURES else UNCUT[name]
        (value,) = pytrec_eval.RelevanceEvaluator({"q": grades}, {measure}).evaluate({"q": scores})["q"].values()
        return 0.0 if name == "mrr" and k and value < 1 / k else value

    def value(truth, columns, sample_weight=None):
        return np.average(list(map(of_query, truth, columns["prediction"])), weights=sample_weight)

    return value
