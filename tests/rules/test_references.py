"""`references`: candidates that rules compare with, beside the baseline."""

import pytest

from support.arms import compare, with_mistakes
from support.manual import code_blocks

TRUTH = [0, 1] * 500
MODEL = "def predict(rows):\n    return [1 - x if row < {wrong} else x for row, x in enumerate(rows['x'])]\n"


def against_release(project, pr, rule=None, release="v1.csv", **keys):
    candidates = {
        name: {"predictions": file} for name, file in (("v1", release), ("main", "main.csv"), ("pr", "pr.csv"))
    }
    keys = {"references": ["v1"], "candidates": candidates} | keys
    return compare(project, TRUTH, pr, pr, {"threshold": "v1", "tolerance": {"absolute": 0.01}} | (rule or {}), **keys)


@pytest.fixture(autouse=True)
def _release(project):
    project.csv("v1.csv", id=range(1000), prediction=TRUTH)


def test_small_losses_do_not_add_up(project):
    """Each merge loses 0.3 points, which the rule against main allows."""
    project.csv("test.csv", id=range(1000), label=TRUTH, x=TRUTH)
    for _, title, text in code_blocks("how-to/stop-drift.md"):
        project.write(title, text)
    project.write("model.py", MODEL.format(wrong=0))
    project.commit()
    project.git("tag", "v1.4")
    project.write("model.py", MODEL.format(wrong=9))
    project.commit()
    assert project.run().code == 0
    project.write("model.py", MODEL.format(wrong=12))
    run = project.run()
    assert (run.code, run.check("pr", "accuracy>=baseline")["outcome"]) == (1, "passed")
    run.result.stdout.re_match_lines(
        [".*pr: accuracy >= release does not hold", r" *release +1$", r" *short by +0\.002"]
    )


@pytest.mark.parametrize("rule", [{}, {"confidence": 0.95}, {"each": "label"}])
def test_a_reference_is_neither_required_nor_ranked(project, rule):
    run = against_release(project, with_mistakes(TRUTH, [0]), rule, "v1.csv")
    assert (run.code, run.ranks, run.contract["rules"]["required"]) == (0, {"v1": None, "main": 1, "pr": 1}, ["pr"])
    assert "v1 (reference)" in run.text


def test_an_invalid_reference_fails_the_contract(project):
    run = against_release(project, TRUTH, {"confidence": 0.95, "on_inconclusive": "warn"}, "gone.csv", gate="any")
    assert (run.code, run.contract["reasons"]) == (1, ["v1 is invalid: gone.csv does not exist"])


def test_a_reference_is_protected_like_the_baseline(project):
    against_release(project, TRUTH, release="v1.csv")
    project.commit()
    assert (
        "reference v1: predictions v1.csv -> pr.csv"
        in against_release(project, TRUTH, release="pr.csv", args=["--eval-protect=main"]).text
    )
    project.csv("v1.csv", id=range(1000), prediction=[0] * 1000)
    assert (
        "v1.csv is changed (the reference v1's"
        in against_release(project, TRUTH, release="v1.csv", args=["--eval-protect=main"]).text
    )


@pytest.mark.parametrize(
    ("rule", "keys", "message"),
    [
        ({}, {"references": []}, "to compare with that candidate, add `references: [v1]`"),
        ({"threshold": "baseline"}, {}, "no constraint has `threshold: v1`"),
        ({"threshold": "v2"}, {"references": ["v2"]}, "`v2` is not a candidate"),
        ({"threshold": "main"}, {"references": ["main"]}, "`main` stands for the baseline"),
        ({}, {"gate": ["v1"]}, "`v1` is one of the `references`, which are never required"),
    ],
)
def test_refusals(project, rule, keys, message):
    assert message in against_release(project, TRUTH, rule, **keys).text
