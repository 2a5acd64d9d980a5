"""What holds of every registered metric. A metric without an entry in `support.references` fails here."""

import json

import numpy as np
import pytest

from pytest_evalcontract.evidence.metrics.registry import BUILT_IN

from support.references import REFERENCES


def write_records(project, name, order, **columns):
    def plain(value):
        return value.tolist() if hasattr(value, "tolist") else value

    records = ({"id": int(row)} | {key: plain(column[row]) for key, column in columns.items()} for row in order)
    project.write(name, "".join(json.dumps(record) + "\n" for record in records))


@pytest.mark.parametrize("name", BUILT_IN)
def test_it_equals_its_reference_in_any_row_order_and_identical_arms_differ_by_zero(project, name):
    rng = np.random.default_rng(0)
    low, high = BUILT_IN[name].range
    rule = {"component": name, "op": ">=" if BUILT_IN[name].direction == "higher" else "<=", "threshold": "baseline"}
    expected = {}
    for number, reference in enumerate(REFERENCES[name]):
        truth, columns = reference.sample(rng)
        for folder, shuffle in ((f"{number}-plain", np.arange), (f"{number}-shuffled", rng.permutation)):
            write_records(project, f"{folder}/truth.jsonl", shuffle(len(truth)), label=truth)
            write_records(project, f"{folder}/main.jsonl", shuffle(len(truth)), **columns)
            write_records(project, f"{folder}/pr.jsonl", shuffle(len(truth)), **columns)
            contract = {
                "metric": {"id": name} | ({"kwargs": reference.kwargs} if reference.kwargs else {}),
                "data": {"path": "truth.jsonl", "id": "id", "label": "label"},
                "evaluation": {"constraints": [rule | {"confidence": 0.9, "on_inconclusive": "warn"}]},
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
        assert comparison["low"] <= comparison["difference"] == 0 <= comparison["high"]
