"""What holds of every registered metric. A metric without an entry in `support.references` fails here."""

import itertools
import json
from functools import partial

import numpy as np
import pytest

from pytest_evalcontract.tasks.registry import built_ins

from support.masks import save_mask
from support.references import REFERENCES

WITHOUT_INTERVAL = ("ece", "recall_at_precision")


def write_records(project, name, order, **columns):
    files = (project.path / f"{name}-{number}.npy" for number in itertools.count())

    def plain(value):
        if getattr(value, "ndim", 0) == 2:
            return save_mask(next(files), value).name
        return value.tolist() if hasattr(value, "tolist") else value

    records = ({"id": int(row)} | {key: plain(column[row]) for key, column in columns.items()} for row in order)
    project.write(name, "".join(json.dumps(record) + "\n" for record in records))


@pytest.mark.parametrize("name", built_ins())
def test_it_equals_its_reference_in_any_row_order_and_identical_arms_differ_by_zero(project, name):
    rng = np.random.default_rng(0)
    low, high = built_ins()[name].range
    rule = {"component": name, "op": ">=" if built_ins()[name].direction == "higher" else "<=", "threshold": "baseline"}
    if name not in WITHOUT_INTERVAL:
        rule |= {"confidence": 0.9, "on_inconclusive": "warn"}
    expected = {}
    for number, reference in enumerate(REFERENCES[name]):
        truth, columns = reference.sample(rng)
        for folder, shuffle in ((f"{number}-plain", np.arange), (f"{number}-shuffled", rng.permutation)):
            write_records(project, f"{folder}/truth.jsonl", shuffle(len(truth)), label=truth)
            reference.convert(project.path / folder / "truth.jsonl")
            write_records(project, f"{folder}/main.jsonl", shuffle(len(truth)), **columns)
            write_records(project, f"{folder}/pr.jsonl", shuffle(len(truth)), **columns)
            contract = {
                "metric": {"id": name} | ({"kwargs": reference.kwargs} if reference.kwargs else {}),
                "data": {"path": "truth.jsonl", "id": "id", "label": "label"} | reference.data,
                "evaluation": {"constraints": [rule]},
                "candidates": {arm: {"predictions": f"{arm}.jsonl"} for arm in ("main", "pr")},
                "baseline": "main",
            }
            project.write(f"{folder}/task.yaml", json.dumps(contract))
            expected[f"{folder}/task.yaml"] = reference.value(truth, columns)

    run = project.run()
    assert run.code == 0, run.text
    assert [contract["path"] for contract in run.report["contracts"]] == sorted(expected)
    for contract in run.report["contracts"]:
        comparison = contract["candidates"][1]["checks"][-1]["comparison"]
        assert comparison["value"] == pytest.approx(expected[contract["path"]], rel=1e-9, abs=1e-12)
        assert low <= comparison["value"] <= high
        if name not in WITHOUT_INTERVAL:
            assert comparison["low"] <= comparison["difference"] == 0 <= comparison["high"]


def write_arms(project, folder, name, data, constraints, secondary=()):
    """The last reference's rows twice over, as sites a and b. `pr` has some of its neighbours' predictions."""
    rng, reference = np.random.default_rng(1), REFERENCES[name][-1]
    truth, columns = reference.sample(rng)
    size = len(truth)
    weights = rng.integers(5, size=size) / 2
    own = np.tile(np.arange(size), 2)
    worse = np.where(np.arange(2 * size) % 7 == 0, np.roll(own, 1), own)
    table = {"label": [truth[row] for row in own], "weight": weights[own], "site": np.repeat(["a", "b"], size)}
    write_records(project, f"{folder}/truth.jsonl", range(2 * size), **table, patient=np.arange(2 * size) // 3)
    reference.convert(project.path / folder / "truth.jsonl")
    for arm, rows in (("main", own), ("pr", worse)):
        picked = {key: [column[row] for row in rows] for key, column in columns.items()}
        write_records(project, f"{folder}/{arm}.jsonl", rng.permutation(2 * size), **picked)
    kwargs = {"kwargs": reference.kwargs} if reference.kwargs else {}
    contract = {
        "metric": {"id": name} | kwargs,
        "secondary_metrics": [entry | {"of": name} | kwargs for entry in secondary],
        "data": {"path": "truth.jsonl", "id": "id", "label": "label"} | reference.data | data,
        "evaluation": {"constraints": list(constraints)},
        "candidates": {arm: {"predictions": f"{arm}.jsonl"} for arm in ("main", "pr")},
        "baseline": "main",
    }
    project.write(f"{folder}/task.yaml", json.dumps(contract))
    return partial(reference.value, truth, columns), weights


def lenient_rule(name, component, **keys):
    op = ">=" if built_ins()[name].direction == "higher" else "<="
    allowance = 1 if built_ins()[name].is_quoted_in_percent and op == "<=" else 1000  # more would be doubted
    rule = {"component": component, "op": op, "threshold": "baseline", "tolerance": {"absolute": allowance}}
    return rule | {"confidence": 0.9} | keys


def assert_bounded(name, check, *, is_whole=True):
    if name in WITHOUT_INTERVAL:
        assert check["outcome"] != "passed"
        assert f"`{name}` takes no `confidence`" in check["message"]
        return
    assert check["outcome"] == "passed", check["message"]
    if is_whole:
        assert check["comparison"]["low"] < check["comparison"]["difference"] < check["comparison"]["high"]


@pytest.mark.parametrize("name", built_ins())
def test_it_works_with_weights_slices_and_clusters_or_says_that_it_cannot(project, name):
    secondary = [{"id": "one_site", "where": {"site": "b"}}, {"id": "worst_site", "by": "site"}]
    rules = [lenient_rule(name, component) for component in (name, "one_site", "worst_site")]
    rules.append(lenient_rule(name, name, each="site", min_rows=2))
    write_arms(project, "clustered", name, {"cluster": "patient"}, rules, secondary)
    expected, weights = write_arms(project, "weighted", name, {"weight": "weight"}, rules[:1])
    run = project.run()
    clustered, weighted = (contract["candidates"] for contract in run.report["contracts"])

    for component in ("one_site", "worst_site"):
        assert clustered[0]["values"][component]["value"] == pytest.approx(expected(), rel=1e-9, abs=1e-12)
    *whole, each = clustered[1]["checks"][-len(rules) :]
    for check in whole:
        assert_bounded(name, check)
        assert name in WITHOUT_INTERVAL or "clusters" in check["comparison"]["method"]
    assert_bounded(name, each, is_whole=False)

    if built_ins()[name].takes_weights:
        value = weighted[0]["values"][name]["value"]
        assert value == pytest.approx(expected(sample_weight=weights), rel=1e-9, abs=1e-12)
        assert_bounded(name, weighted[1]["checks"][-1])
    else:
        assert f"`{name}` cannot use `data.weight`" in run.text
