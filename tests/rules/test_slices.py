"""`each`: one rule that must hold in every slice."""

import numpy as np
import pytest

from support.arms import compare, rule_of, with_mistakes
from support.manual import code_blocks

TRUTH = [0, 1] * 30
SITES = {"site": ["north"] * 30 + ["south"] * 24 + [""] * 3 + ["x", "y", "z"]}
WARN = {"tolerance": {"absolute": 0.02}, "confidence": 0.95, "on_inconclusive": "warn"}


def table(run):
    return rule_of(run)["details"]["tables"][0]["rows"]


def test_a_slice_that_loses_is_named_although_the_whole_gains(project):
    main, pr = with_mistakes(TRUTH, range(9)), with_mistakes(TRUTH, range(30, 36))
    run = compare(project, TRUTH, main, pr, {"each": ["site", "label"]}, columns=SITES, args=["--eval-html=page.html"])
    assert (run.code, rule_of(run)["id"]) == (1, "accuracy>=baseline[each=site,label]")
    assert "accuracy >= baseline in each site and label does not hold (worst in site = south)" in run.text
    assert table(run)[0] == ["site = south", 24, 0.75, 1, "failed"]
    assert len(table(run)) == 8
    for text in (run.text, (run.folder / "report.md").read_text(), (project.path / "page.html").read_text()):
        assert "site = (empty)" in text


def test_a_fixed_threshold_holds_in_each_slice_after_where(project):
    pr, metric = with_mistakes(TRUTH, [0, 2, 31]), {"id": "accuracy", "where": {"site": "north"}}
    run = compare(project, TRUTH, TRUTH, pr, {"threshold": 0.9, "each": "label"}, metric, columns=SITES)
    assert table(run) == [["label = 0", 15, 13 / 15, "failed"], ["label = 1", 15, 1, "passed"]]


@pytest.mark.parametrize(("least", "pool", "outcome"), [(4, 6, "failed"), (10, 6, "undecided"), (61, 60, "undecided")])
def test_small_slices_are_pooled(project, least, pool, outcome):
    rule = {"each": "site", "min_rows": least, "on_inconclusive": "warn"}
    run = compare(project, TRUTH, TRUTH, with_mistakes(TRUTH, [59]), rule, columns=SITES)
    assert (table(run)[0][1], table(run)[0][-1]) == (pool, outcome)
    assert "small slices, pooled" in table(run)[0][0]
    # Only a small pool among slices that decide is let through. With all rows in it, its estimate counts.
    assert run.code == (0 if least == 10 else 1)
    assert least != 10 or "10.0% of the rows are in undecided slices" in run.text


def test_a_slice_without_a_value_blocks_even_under_warn(project):
    run = compare(project, TRUTH, TRUTH, TRUTH, WARN | {"each": "label"}, {"id": "recall"})
    assert run.code == 1
    assert "in label = 0, it has no value: it is undefined" in run.text


def test_under_fail_every_slice_must_be_shown_to_hold(project):
    run = compare(project, TRUTH, TRUTH, TRUTH, WARN | {"each": "label", "on_inconclusive": "fail"})
    assert run.statuses["pr"] == "inconclusive"
    assert "to decide  in this slice, about " in run.text


def test_too_few_clusters_are_no_way_round_the_rule(project):
    columns = SITES | {"patient": [row // 10 for row in range(60)]}
    for rule in (WARN, WARN | {"each": "site"}):
        assert compare(project, TRUTH, TRUTH, TRUTH, rule, data={"cluster": "patient"}, columns=columns).code == 0
        run = compare(
            project, TRUTH, TRUTH, with_mistakes(TRUTH, range(3)), rule, data={"cluster": "patient"}, columns=columns
        )
        assert (run.code, "10 clusters at least" in run.text) == (1, True)


@pytest.mark.parametrize(
    ("rule", "metric", "message"),
    [
        ({"min_rows": 5}, {}, "has `min_rows`, which needs `each`"),
        ({"each": "site"}, {"by": "site"}, "has `by`, which `each` cannot slice again"),
        ({"each": "site", "confidence": 0.9}, {}, "each slice of `site` is one cluster"),
        ({"each": "site", "threshold": 0.5, "on_inconclusive": "warn"}, {}, "`on_inconclusive` has no effect here"),
        ({"each": "sight"}, {}, "there is no column `sight`; did you mean `site`?"),
    ],
)
def test_refusals(project, rule, metric, message):
    run = compare(
        project, [0, 1], [0, 1], [0, 1], rule, {"id": "accuracy"} | metric, {"cluster": "site"}, {"site": "ab"}
    )
    assert run.code != 0
    assert message in run.text


@pytest.mark.parametrize(("loss", "code"), [(0, 0), (0.2, 1)])
def test_the_manuals_example(project, loss, code):
    rng, size = np.random.default_rng(0), 8000
    truth = rng.integers(2, size=size)
    language = rng.choice(["english", "french", "tamil"], size, p=[0.6, 0.36, 0.04])
    project.csv("test.csv", id=range(size), label=truth, site=rng.integers(20, size=size), language=language)
    difficulty = rng.random(size)
    for name, extra in (("main", 0), ("pr", loss)):
        wrong = difficulty + rng.normal(0, 0.01, size) < 0.05 + extra * (language == "tamil")
        project.csv(f"{name}.csv", id=range(size), prediction=truth ^ wrong)
    for _, title, text in code_blocks("how-to/protect-every-segment.md"):
        project.write(title, text)
    run = project.run()
    assert (run.code, run.check("pr", "accuracy>=baseline")["outcome"]) == (code, "passed")
    assert ("does not hold (worst in language = tamil)" in run.text) == bool(loss)


@pytest.mark.parametrize("data", [{}, {"cluster": "patient"}])
def test_a_slice_that_is_too_small_to_pass_fails_if_it_collapses(project, data):
    columns = {"site": ["small"] * 18 + ["large"] * 42, "patient": [row // 3 for row in range(60)]}
    run = compare(
        project, TRUTH, TRUTH, with_mistakes(TRUTH, range(18)), WARN | {"each": "site"}, data=data, columns=columns
    )
    assert (run.code, table(run)[0][0], table(run)[0][-1]) == (1, "site = small", "failed")
