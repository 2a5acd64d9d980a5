"""Contracts written for the released version (commit 479d289) still give the results stored in results.json.

To add a scenario, write it in scenarios.py and record it with the source whose behaviour is to be kept:

    EVALCONTRACT_RECORD=1 PYTHONPATH=path/to/that/checkout/src pytest tests/released -k NAME

Recording adds only scenarios that results.json lacks, and never overwrites one; do not use xdist for it. If a stored
result was wrong, edit or delete its lines, and say why in the commit. A `comparison` lists the fields that
`observations.COMPARISON` names, and a value lists its number, support and source.
"""

import json
import math
import os
from pathlib import Path

import pytest
from observations import Observer
from scenarios import SCENARIOS

RESULTS = Path(__file__).with_name("results.json")
RELATIVE = 1e-9
ROUNDING_NOISE = 1e-14  # a margin of zero is a difference of two numbers, so it has no relative error


def read_results():
    return json.loads(RESULTS.read_text("utf-8"))


def record(name, seen):
    """Adds a scenario, with one fact a line and floats of 12 digits."""
    rounded = json.loads(json.dumps(seen), parse_float=lambda text: float(f"{float(text):.12g}"))
    blocks = []
    for scenario, facts in sorted(({name: rounded} | read_results()).items()):
        lines = [f" {json.dumps(key)}:{json.dumps(fact, separators=(',', ':'))}" for key, fact in facts.items()]
        blocks.append(json.dumps(scenario) + ":{\n" + ",\n".join(lines) + "\n}")
    RESULTS.write_text("{\n" + ",\n".join(blocks) + "\n}\n", "utf-8")


def differences(stored, found, where):
    """Yields each way in which `found` breaks `stored`. A mapping may gain keys, and a list may not grow."""
    if isinstance(stored, dict) and (isinstance(found, dict) or not stored):
        for key, value in stored.items():
            if key in found:
                yield from differences(value, found[key], f"{where} / {key}")
            else:
                yield f"{where} / {key}: is gone"
    elif isinstance(stored, list) and isinstance(found, list) and len(stored) == len(found):
        for index, (old, new) in enumerate(zip(stored, found, strict=True)):
            yield from differences(old, new, f"{where}[{index}]")
    elif not is_same(stored, found):
        yield f"{where}: was {stored!r}, and is now {found!r}"


def is_same(stored, found):
    if isinstance(stored, float) and isinstance(found, float):
        return math.isclose(stored, found, rel_tol=RELATIVE, abs_tol=ROUNDING_NOISE)
    return stored == found


@pytest.mark.parametrize("name", SCENARIOS)
def test_the_released_results_are_kept(name, project, monkeypatch, capsys):
    stored = read_results().get(name)
    observer = Observer(project, monkeypatch, capsys, stored or {})
    SCENARIOS[name](observer)
    assert observer.seen, "the scenario observes nothing"
    if stored is None:
        assert os.environ.get("EVALCONTRACT_RECORD") == "1", f"{name} has no stored results: see this file's docstring"
        record(name, observer.seen)
        pytest.skip("recorded")
    broken = list(differences(stored, observer.seen, name))
    assert not broken, "\n".join(broken)


def test_every_stored_result_has_its_scenario():
    assert set(read_results()) <= set(SCENARIOS)


@pytest.mark.parametrize(
    ("found", "count"),
    [
        ({"a": [0.5, "x"], "details": {"kept": 1}}, 0),
        ({"a": [0.5 + 1e-11, "x"], "details": {"kept": 1, "added": 2}, "b": 1}, 0),
        ({"a": [0.5 + 1e-8, "x"], "details": {"kept": 1}}, 1),
        ({"a": [None, "y"], "details": {"kept": 1}}, 2),
        ({"a": [0.5, "x", "z"], "details": {}}, 2),
        ({"details": None}, 2),
    ],
)
def test_the_comparison_allows_additions_only(found, count):
    assert len(list(differences({"a": [0.5, "x"], "details": {"kept": {}}}, found, "case"))) == count
