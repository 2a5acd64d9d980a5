"""examples/retrieval with the real pretrained model: `tox -e retrieval`."""

import json
import os
import shutil
from pathlib import Path

import polars as pl
import pytest

from support import ROOT

pytestmark = pytest.mark.skipif(
    os.environ.get("EVALCONTRACT_RETRIEVAL") != "1", reason="downloads a model; run `tox -e retrieval`"
)
# Read now: pytester gives each test an empty home, and the model would be downloaded on every run.
MODEL_CACHE = os.environ.get("HF_HOME") or str(Path.home() / ".cache/huggingface")


def test_keywords_may_not_replace_minilm_and_both_values_are_trec_evals(project, monkeypatch):
    import pytrec_eval

    monkeypatch.setenv("HF_HOME", MODEL_CACHE)
    folder = shutil.copytree(ROOT / "examples/retrieval", project.path / "examples/retrieval")
    run = project.run("examples/retrieval", process=True)
    assert run.code == 1, run.text
    assert run.statuses == {"minilm": "eligible", "keywords": "rejected"}
    assert run.check("keywords", "ndcg>=baseline")["outcome"] == "failed"

    qrels = pytrec_eval.parse_qrel((folder / "test.qrels").read_text().splitlines())
    for name in run.statuses:
        (saved,) = run.folder.glob(f"predictions/*/{name}/predictions.parquet")
        scores = {query: json.loads(cell) for query, cell in pl.read_parquet(saved).rows()}
        results = pytrec_eval.RelevanceEvaluator(qrels, {"ndcg_cut.10"}).evaluate(scores).values()
        assert run.value(name, "ndcg") == pytest.approx(sum(own["ndcg_cut_10"] for own in results) / len(qrels))
