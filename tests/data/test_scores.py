"""Files of finished metrics: flat JSON and SynthWorld's report."""

import hashlib
import json
import subprocess
import sys

import pytest

from pytest_evalcontract.host.errors import EvidenceError
from pytest_evalcontract.importers import files
from pytest_evalcontract.importers.files import read_scores
from pytest_evalcontract.importers.reported import Reported

from support.synthworld_report import PUBLIC, SLICE, synthworld
from support.system_runs import said_of


@pytest.fixture
def read(tmp_path):
    def read(content):
        path = tmp_path / "m.json"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_scores(path)

    return read


def test_flat_json(read):
    found = read('\ufeff{"accuracy": 0.5, "errors": 0}')
    assert found.keys() == ["accuracy", "errors"]
    assert (found.get("accuracy"), found.get("errors"), found.get("f1")) == (Reported(0.5), Reported(0.0), None)


@pytest.mark.parametrize(
    ("written", "note"),
    [
        ("null", "null"),
        ("NaN", "NaN"),
        ("Infinity", "+inf, not a finite number"),
        ("-1e999", "-inf, not a finite number"),
        pytest.param("9" * 400, "too large to be a finite number", id="huge"),
        ("true", "true or false, not a number"),
        ('"0.9"', "text, not a number"),
        ("[0.9]", "a list, not a number"),
        ('{"value": 0.9}', "a mapping, not a number"),
    ],
)
def test_what_is_no_finite_number_is_missing(read, written, note):
    assert read(f'{{"m": {written}}}').get("m") == Reported(None, note=note)


def test_a_baseline_result_gives_its_metrics_and_not_its_tolerances(read):
    found = read('{"metrics": {"mae": 2.5}, "tolerance": {"mae": 0.1}, "seed": 3}')
    assert (found.keys(), found.get("mae")) == (["mae"], Reported(2.5))


BROKEN = {
    "m.json: is empty": " \n",
    "m.json:2: invalid JSON: Expecting value": '{"a": 1,\n"b": }',
    "m.json:2: this is JSON Lines, with one value a line": '{"a": 1}\n{"a": 2}',
    "m.json:3: invalid JSON: the key `a` appears twice": '{"a": "}\\"",\n"b": {"a": 1},\n"\\u0061": 2}',
    "m.json:1: must hold a JSON object": "[0.9]",
    "m.json:1: invalid JSON: it is nested too deeply": "[" * 200_000,
    "m.json:1: invalid JSON: a number has too many digits": '{"a": ' + "9" * 5000 + "}",
    "m.json:1: this is not UTF-8 text; save the file as UTF-8": '{"a": 1}'.encode("utf-16"),
    "`a` has one value under `metrics` and another beside it": '{"a": 1, "metrics": {"a": 2}}',
    "is no SynthWorld report: `task`: Field required": '{"metrics": [{"name": "a", "value": 1}]}',
    "`metrics.0.support`: Input should be greater": synthworld(metrics=[{"name": "a", "value": 1, "support": -1}]),
    "`slices.0.count`: Input should be a valid integer": synthworld(slices=[SLICE | {"count": float("nan")}]),
    "`task`: Input should be a valid string": synthworld(task="\ud800"),
    "the metric `a` appears twice": synthworld(metrics=[{"name": "a", "value": 1, "support": 1}] * 2),
    "the checksum `public` appears twice": synthworld(artifact_checksums=[["public", "a"], ["public", "b"]]),
}


@pytest.mark.parametrize("message", BROKEN)
def test_a_broken_file_names_its_fault(read, message):
    with pytest.raises(EvidenceError) as error:
        read(BROKEN[message])
    assert message in str(error.value)


def test_a_file_that_cannot_be_read(tmp_path, read, monkeypatch):
    with pytest.raises(EvidenceError, match=r"gone\.json: cannot be read: No such file"):
        read_scores(tmp_path / "gone.json")
    with pytest.raises(EvidenceError, match="this is not a file"):
        read_scores(tmp_path)
    monkeypatch.setattr(files, "JSON_BYTES", 5)
    with pytest.raises(EvidenceError, match="over the limit of 5 bytes"):
        read('{"a": 1}')


def test_a_synthworld_report(read):
    found = read(synthworld(None, token="not for the report"))
    assert found.get("edge_f1") == Reported(None, 3, note="null")
    assert found.input_sha256 == hashlib.sha256(PUBLIC.encode()).hexdigest() == found.details["checksums"]["public"]
    assert (found.details["seed"], found.details["scoring_version"], found.details["slices"]) == (7, "0.1.0", [SLICE])
    assert "not for the report" not in json.dumps(found.details, allow_nan=False)
    assert read(synthworld(checksum_scheme="sha256-artifact-set-v1")).input_sha256 is None


@pytest.mark.parametrize(("system", "f1"), [("sound", 1.0), ("over", 0.7499999999999999), ("empty", None)])
def test_real_synthworld_reports(samples, system, f1):
    folder = samples / "synthworld"
    found = read_scores(folder / f"report-{system}.json")
    assert (found.get("edge_f1").value, found.get("edge_f1").support) == (f1, 3)
    assert found.input_sha256 == hashlib.sha256((folder / "relationship-input.json").read_bytes()).hexdigest()


def test_flat_json_needs_no_heavy_import(tmp_path):
    (tmp_path / "m.json").write_text("{}")
    code = (
        "import pathlib, sys; from pytest_evalcontract.importers.files import read_scores;"
        "read_scores(pathlib.Path('m.json')); print({'inspect_ai', 'pydantic', 'numpy'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, text=True) == "set()\n"


def test_a_key_is_also_a_path_and_a_literal_key_wins(read):
    tree = {"eval": {"acc": 0.1, "f1/macro": 0.2, "f1": {"macro": 0.3}, "folds": [{"acc": 0.4}]}, "eval/acc": 0.5}
    found = read(json.dumps(tree))
    assert [found.get(key).value for key in ("eval/acc", "eval/f1/macro", "eval/folds/0/acc")] == [0.5, 0.2, 0.4]
    assert [found.get(key) for key in ("acc", "eval/loss", "eval/folds/1/acc", "eval/acc/x")] == [None] * 4


def test_a_path_starts_under_metrics_or_at_the_top(read):
    found = read('{"metrics": {"test": {"mae": 2}}, "timing": {"seconds": 3}}')
    assert [found.get(key).value for key in ("test/mae", "metrics/test/mae", "timing/seconds")] == [2, 2, 3]


def test_a_part_that_failed_has_no_values(read):
    found = read('{"dev": {"status": "error", "acc": 1}, "test": {"status": "ok", "acc": 0.5}}')
    assert (found.get("dev/acc").value, found.get("test/acc").value) == (None, 0.5)
    assert "its `status` is `error`" in found.get("dev/acc").note


@pytest.mark.parametrize(
    ("content", "code", "message"),
    [
        ("eval:\n  loss: 1e-5\n", 0, "loss is 0.00001"),
        ("eval:\n  error: 1\n", 1, "`eval/loss` is absent; there is eval/error"),
        ("eval:\n  loss: .nan\n", 1, "loss has no value: NaN"),
        ("eval:\n  loss: 1\n  loss: 2\n", 1, "metrics.yaml:3: "),
        ("eval:\n  loss: !!python/object/apply:numpy.float64 [1]\n", 1, "metrics.yaml:2: "),
        ("status: failed\neval: {loss: 1}\n", 1, "its `status` is `failed`"),
    ],
)
def test_nested_yaml(project, content, code, message):
    project.write("metrics.yaml", content)
    project.write(
        "task.yaml", "metric: {id: loss, key: eval/loss, direction: lower}\ncandidates: {pr: {metrics: metrics.yaml}}"
    )
    run = project.run()
    assert run.code == code
    assert message in said_of(run, "pr")
