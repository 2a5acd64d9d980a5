"""The four kinds of check in verifiers.yaml."""

import hashlib
import json

import pytest

from support.experiments import PYTHON, check, contract

NUMERIC = {"kind": "numeric-compare", "reference": "expected.json", "tolerance": {"relative": 0.01}}
REPRODUCE = {"kind": "reproduce", "inputs": [], "compare": "twice", "tolerance": {"ulp": 0}}


def run_of(project, *checks, args=()):
    contract(project, ".clio-coder/verifiers.yaml", version=2, checks=checks)
    return project.run(*args)


def results(run):
    """Each check's message, after its outcome."""
    checks = run.candidate("working-tree")["checks"]
    return {entry["id"].removeprefix("check:"): f"{entry['outcome']}: {entry['message']}" for entry in checks}


def assert_results(run, **expected):
    found = results(run)
    assert found.keys() == expected.keys()
    for name, text in expected.items():
        assert found[name].startswith("failed" if text else "passed"), found[name]
        assert (text or "") in found[name]
    assert run.code == any(expected.values())


def pinned(path):
    return {"path": path.name, "sha256": hashlib.sha256(path.read_bytes()).hexdigest()}


def test_commands_run_in_their_folder_in_the_order_of_their_ids(project):
    project.write("sub/keep", "")
    run = run_of(project, check("b", "cat", "sub/made"), check("a", "touch", "made", cwd="sub"), check("c", "false"))
    assert_results(run, a=None, b=None, c="`false` exited with 1")


def test_each_run_of_a_sweep_is_an_item(project):
    for name, text in {"runs/a/ok": "", "runs/b/bad": "", "runs/notes.txt": "", "sub/it.py": ""}.items():
        project.write(name, text)
    script = "import sys; assert sys.argv[1].startswith('../runs/'); open(sys.argv[1] + '/ok')"
    run = run_of(project, check("s", *PYTHON, "-c", script, runs="runs", cwd="sub"), check("t", "true", runs="none"))
    assert_results(run, **{"s/a": None, "s/b": "../runs/b/ok", "t": "`runs` names none, which has no run folders"})


def test_a_proof_never_counts_as_checked(project):
    run = run_of(project, check("a", "true", proof={"status": "mechanized", "goals": ["g"], "inputs": ["p.lean"]}))
    assert (run.code, run.report["status"]) == (1, "partial")
    assert results(run)["proof:a"].startswith("skipped: not checked: a `proof` cannot be judged here")


def test_numeric_compare(project):
    project.write("expected.json", '{"x": 100, "y": [1, 2]}')
    project.write("sub/keep", "")
    loose = NUMERIC | {"tolerance": {"relative": 0.01, "keys": {"y": {"absolute": 1}}}}
    run = run_of(
        project,
        check("near", "echo", 'a log line\n{"x": 101, "y": [1, 2]}', **NUMERIC, cwd="sub"),
        check("far", "echo", '{"x": 100, "y": [1, 3]}', **NUMERIC),
        check("keys", "echo", '{"x": 100, "y": [1, 3]}', **loose),
        check("lacks", "echo", '{"x": 100}', **NUMERIC),
        check("exits", "cat", "expected.json", "nothing", **NUMERIC),
        check("unset", "true", **NUMERIC | {"reference": "gone.json"}),
        check("folder", "true", **NUMERIC | {"reference": "sub"}),
    )
    assert_results(
        run,
        near=None,
        far="y: relative",
        keys=None,
        lacks="y: missing-actual",
        exits="exited with 1",
        unset="gone.json does not exist",
        folder="sub is a folder",
    )


def test_inputs_seed_repeat_and_provenance(project):
    project.write("expected.json", '{"x": 7}')
    project.write("data", "1")
    project.write("seeded.py", """import os\nprint('{"x": %s}' % os.environ["SEED"])""")
    project.write("edits.py", """open("data", "w").write("2")\nprint('{"x": 7}')""")
    project.write(
        "flaky.py", """f = open("turns", "a")\nprint('{"x": %s}' % (8 if f.tell() == 1 else 7))\nf.write("x")"""
    )
    run = run_of(
        project,
        check("seeded", seed={"env": "SEED", "value": 7}, provenance=[["echo", "v1"], ["false"]], **NUMERIC),
        check("edits", inputs=["data"], **NUMERIC),
        check("lacks", "true", inputs=["gone"], **NUMERIC),
        check("flaky", repeat=3, **NUMERIC),
    )
    assert_results(
        run, seeded=None, edits="the input data changed", lacks="gone does not exist", flaky="differs from expected"
    )
    assert run.check("working-tree", "check:seeded")["details"]["provenance"] == ["v1\n", "`false` exited with 1"]


def test_perf_budget(project):
    project.write("tiny.json", '{"wallTimeMs": 1e-6}')
    project.write("zero.json", '{"wallTimeMs": 0}')
    keys = {
        "within": {"budget": {"wallTimeMs": 60_000}},
        "over": {"budget": {"wallTimeMs": 1e-6}},
        "headroom": {"budget": {"wallTimeMs": 1e-6, "tolerance": {"relative": 1e11}}},
        "stored": {"baseline": "tiny.json", "tolerance": {"relative": 1e11}},
        "slower": {"baseline": "tiny.json"},
        "zero": {"baseline": "zero.json"},
        "gone": {"baseline": "gone.json"},
    }
    run = run_of(project, *(check(name, "true", kind="perf-budget", **own) for name, own in keys.items()))
    over = "over its time budget"
    faults = {"over": over, "slower": over, "zero": "needs a `wallTimeMs` above 0", "gone": "gone.json does not exist"}
    assert_results(run, **dict.fromkeys(keys) | faults)


def test_reproduce(project):
    result = {"t": {"value": 280, "units": "K"}, "grid": [[1, 2], [3, 4]]}
    project.write("result.json", json.dumps(result))
    project.write("other.json", json.dumps(result | {"grid": [[1, 2], [3, 5]]}))
    project.write("varies.py", """import os\nprint('{"x": %d}' % os.getpid())""")
    project.commit()
    raw = pinned(project.write("raw.json", '{"x": 1}'))
    shown = ("cat", "result.json")
    run = run_of(
        project,
        check("twice", *shown, **REPRODUCE, units={"t": "K"}, shapes={"grid": [2, 2], "t": []}, repeat=2),
        check("units", *shown, **REPRODUCE, units={"t": "C"}),
        check("shapes", *shown, **REPRODUCE, shapes={"grid": [4]}),
        check("other", *shown, **REPRODUCE | {"compare": {"reference": "other.json"}}),
        check("varies", **REPRODUCE),
        check("untracked", "cat", "raw.json", **REPRODUCE),
        check("input", "cat", "raw.json", **REPRODUCE | {"inputs": [raw]}),
        check("digest", "true", **REPRODUCE | {"inputs": [raw | {"sha256": "0" * 64}]}),
        check("copy", "cat", "raw.json", **REPRODUCE | {"inputs": [raw]}, environment="copy"),
        check("alone", *shown, **REPRODUCE | {"inputs": [raw]}, environment="copy"),
    )
    assert_results(
        run,
        **dict.fromkeys(["twice", "input", "copy"]),
        units="`K`, but the check declares `C`",
        shapes="grid: shape-mismatch",
        other="differs from other.json",
        varies="differs from a second clean run",
        untracked="exited with 1",
        digest=f"has the SHA-256 {raw['sha256']}",
        alone="exited with 1",
    )


def test_reproduce_needs_a_repository_and_committed_edits(project):
    project.write("result.json", '{"x": 1}')
    again = check("again", "cat", "result.json", **REPRODUCE)
    assert_results(run_of(project, again), again="this needs a git repository")
    project.commit()
    project.write("result.json", "broken")
    run = project.evaluate()
    assert (run.code, run.statuses) == (1, {"working-tree": "inconclusive"})
    assert "it ran on HEAD, without the uncommitted changes to result.json" in run.text


@pytest.mark.parametrize(
    ("version", "entry", "message"),
    [
        (1, check("a", kind="command"), "`kind` needs `version: 2`"),
        (2, check("a", "bash", "-c", "true"), "must not start a shell"),
        (2, check("a", "python a.py"), "has whitespace in its program"),
        (2, check("a", cwd="../up"), "stays inside the project"),
        (2, check("a", repeat=2), "`repeat`"),
        (2, check("a", kind="numeric-compare", reference="r.json"), "`tolerance`"),
        (2, check("a", kind="perf-budget"), "exactly one of `budget` and `baseline`"),
        (2, check("a", **REPRODUCE, environment="copy"), "needs at least one input"),
        (2, check("a", runs="r", proof={}), "`proof` or `runs`, not both"),
    ],
)
def test_a_faulty_entry_is_refused_with_its_line(project, version, entry, message):
    contract(project, ".clio-coder/verifiers.yaml", version=version, checks=[entry])
    run = project.evaluate()
    assert run.code != 0
    assert "verifiers.yaml:2" in run.text
    assert message in run.text
