import shutil

import polars as pl
import pytest
from sklearn import metrics as sk

from support import ROOT
from support.manual import blocks_in, code_blocks


def test_the_imbalanced_classifier(project):
    page, example = "how-to/gate-an-imbalanced-classifier.md", ROOT / "examples/imbalanced"
    assert blocks_in(page, "yaml") == [(example / "task.yaml").read_text()]
    for path in (*example.glob("*.csv"), example / "task.yaml"):
        shutil.copy(path, project.path)
    run = project.run()
    assert run.code == 0, run.text
    assert run.statuses == {"main": "eligible", "retrained": "eligible", "web_heavy": "rejected"}
    assert blocks_in(page, "text")[0].strip() in run.text

    rows = pl.read_csv("payments.csv").join(pl.read_csv("web_heavy.csv"), on="id")
    for name, reference in (("average_precision", sk.average_precision_score), ("brier", sk.brier_score_loss)):
        expected = reference(rows["fraud"], rows["proba_1"], sample_weight=rows["amount"])
        assert run.value("web_heavy", name) == pytest.approx(expected)
    one, other = (
        sk.recall_score(own["fraud"], own["prediction"], sample_weight=own["amount"])
        for own in rows.partition_by("channel")
    )
    assert run.value("web_heavy", "recall_gap") == pytest.approx(abs(one - other))


def test_the_tagger(project):
    for _, title, text in code_blocks("how-to/gate-named-entities.md"):
        if title:
            project.write(title, text)
    run = project.run()
    assert run.code == 0, run.text
    assert run.value("tagger", "entity_f1") == 0.75
