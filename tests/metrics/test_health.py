"""The health roster."""

import json

import pytest

from support.arms import compare

DISTINCT, DOMINANT = "categorical_distinct_symbols", "categorical_dominant_fraction"


def gate(name, disposition="blocking", **keys):
    return {"gate_id": name, "disposition": disposition, **keys}


def checked(project, roster, truth, candidates, metric="accuracy", data=None, **health):
    project.csv("truth.csv", label=truth)
    for name, predicted in candidates.items():
        project.csv(f"{name}.csv", prediction=predicted)
    contract = {
        "metric": {"id": metric},
        "data": {"path": "truth.csv", "label": "label", **(data or {})},
        "task_health": {"roster": roster, **health},
        "candidates": {name: {"predictions": f"{name}.csv"} for name in candidates},
    }
    project.write("task.yaml", json.dumps(contract))
    return project.run()


@pytest.mark.parametrize(("usual", "rare"), [(0, 1), ("ok", "fraud")])
def test_at_their_defaults_the_checks_catch_a_constant_and_spare_a_perfect_predictor(project, usual, rare):
    truth = [usual] * 95 + [rare] * 5
    roster = [gate("varied", check=DISTINCT, reason="It has collapsed."), gate("spread", check=DOMINANT)]
    candidates = {"constant": [usual] * 100, "nearly": [usual] * 96 + [rare] * 4, "perfect": truth}
    run = checked(project, roster, truth, candidates)
    assert (run.code, run.statuses) == (1, {"constant": "invalid", "nearly": "invalid", "perfect": "eligible"})
    assert f"varied: 1 distinct prediction ({usual}); at least 2 are needed" in run.text
    assert "It has collapsed." in run.text
    assert f"`{usual}` is 96% of the predictions; at most 95% is allowed" in run.text
    assert run.check("constant", "metric:accuracy")["outcome"] == "skipped"


def test_a_recording_gate_never_blocks(project):
    roster = [gate("varied", "recording", check=DISTINCT), gate("theirs", "recording", check="output_std")]
    run = checked(project, roster, "ab", {"a": "aa"})
    assert (run.code, run.statuses) == (0, {"a": "eligible"})
    assert project.run("-q").result.parseoutcomes()["xfailed"] == 2


def test_a_label_outside_the_classes_does_not_hide_a_collapse(project):
    roster = [gate("varied", check=DISTINCT)]
    run = checked(project, roster, "abab", {"a": "aaa?"})
    assert run.statuses == {"a": "invalid"}
    assert "outside the 2 classes: [see changes/index.html]; list `data.classes` if the data lacks one" in run.text
    assert "predicts labels outside the 2 classes: ?;" in (run.folder / "changes/index.html").read_text()
    assert checked(project, roster, "abab", {"a": "abac"}, data={"classes": list("abc")}).code == 0


def test_class_indexes_lie_below_the_cardinality(project):
    facts = {"encoding_family": "class_index", "symbol_cardinality": 3}
    run = checked(project, [gate("varied", check=DISTINCT)], "0101", {"two": "0102", "seven": "0107"}, facts=facts)
    assert run.statuses == {"two": "eligible", "seven": "invalid"}
    assert "predicts labels outside the 3 classes: 7" in (run.folder / "changes/index.html").read_text()


def test_dispersion_is_the_population_deviation(project):
    roster = [gate("spread", check="sample_dispersion_floor", parameters={"min_dispersion": 1, "aggregation": "min"})]
    run = checked(project, roster, [0, 2], {"at": [0, 2], "below": [0, 1.5]}, "mae")
    assert run.statuses == {"at": "eligible", "below": "invalid"}
    assert "standard deviation is 0.75; at least 1 is needed" in run.text


@pytest.mark.parametrize(
    ("check", "message"),
    [
        ("output_std", "the check `output_std` cannot be run: give its gate `function: file.py:name`"),
        (DISTINCT[:-1], f"did you mean `{DISTINCT}`?"),
        ("sample_dispersion_floor", "it needs continuous predictions"),
    ],
)
def test_a_blocking_check_that_cannot_run_blocks(project, check, message):
    run = checked(project, [gate("g", check=check)], "ab", {"a": "ab"})
    assert (run.code, run.statuses) == (1, {"a": "invalid"})
    assert message in run.text


def test_finished_values_cannot_pass_a_roster(project):
    project.write("m.json", '{"accuracy": 1}')
    contract = {"metric": {"id": "accuracy"}, "candidates": {"a": {"metrics": "m.json"}}}
    project.write("task.yaml", json.dumps(contract | {"task_health": {"roster": [gate("g", check=DISTINCT)]}}))
    run = project.run()
    assert (run.code, run.statuses) == (1, {"a": "invalid"})
    assert "it needs predictions" in run.text


def test_only_true_passes_a_function(project):
    project.write(
        "checks.py",
        """
        def passes(y_true, y_pred, least): return (y_true == y_pred).sum() >= least
        def explains(y_true, y_pred): return False, "too dull"
        def asserts(y_true, y_pred): assert False, "not like this"
        def forgets(y_true, y_pred): pass
        def counts(y_true, y_pred): return 1
        def raises(y_true, y_pred): raise KeyError("k")
        """,
    )
    failures = {
        "explains": ("failed", "too dull"),
        "asserts": ("failed", "not like this"),
        "forgets": ("error", "its function gave None; it must return True or False"),
        "counts": ("error", "its function gave 1"),
        "raises": ("error", "KeyError: 'k' (checks.py:6)"),
    }
    roster = [gate(name, function=f"checks.py:{name}") for name in failures]
    run = checked(
        project, [gate("p", function="checks.py:passes", parameters={"least": 2}), *roster], "ab", {"a": "ab"}
    )
    assert (run.statuses, run.check("a", "health:p")["outcome"]) == ({"a": "invalid"}, "passed")
    for name, (outcome, message) in failures.items():
        found = run.check("a", f"health:{name}")
        assert found["outcome"] == outcome
        assert message in run.text


def test_a_private_label_keeps_the_classes_out_of_health_messages(project):
    roster = [
        {"gate_id": check, "check": check, "disposition": "blocking"}
        for check in ("categorical_distinct_symbols", "categorical_dominant_fraction")
    ]
    truth, keys = ["angina", "asthma"], {"task_health": {"roster": roster}}
    run = compare(project, truth, truth, ["angina"] * 2, data={"private": ["label"]}, **keys)
    assert "`(private)` is 100% of the predictions" in run.text
    assert "angina" not in run.text + (run.folder / "report.json").read_text()
