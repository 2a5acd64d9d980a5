"""Loading validation.yaml, CLIO Coder's own files, and artifacts through a contract."""

import json
import shutil

import numpy as np
import pytest

from support.experiments import OBJECTIVE, PYTHON, check, contract, echoed, prints, verdicts

SAMPLES = ["climate-doc", "clio-author", "four-kinds", "guide-missing-tags", "research-tutorial", "skill-example"]
ARTIFACT = {"path": "u.npy", "numerical_tolerances": {"absolute": 0.1}, "reference": "expected.npy"}


@pytest.mark.parametrize("name", SAMPLES)
def test_clio_coders_files_load_unchanged(project, samples, name):
    assert sorted(path.name for path in (samples / "clio").iterdir() if path.is_dir()) == SAMPLES
    shutil.copytree(samples / "clio" / name, project.path / ".clio-coder")
    run = project.run("--collect-only", "-q")
    assert run.code == 0
    assert "working-tree" in run.text


def test_the_skill_example_names_what_it_lacks(project, samples):
    shutil.copytree(samples / "clio/skill-example", project.path / ".clio-coder")
    project.write("data/mesh-256.h5", "mesh")
    run = project.evaluate()
    assert run.code == 1
    assert "but the contract has <checksum>" in run.text


def test_the_research_tutorial_runs_to_a_verdict(project, samples):
    shutil.copytree(samples / "clio/research-tutorial", project.path / ".clio-coder")
    arms = {"candidates": {"old": {"git": "main"}, "new": {}}, "baseline": "old", "scope": ["stats.py"]}
    contract(project, ".clio-coder/verifiers.pytest.yaml", objective=OBJECTIVE | {"metric": "wall_ms"}, **arms)
    project.write("bench.py", """import stats\nprint('{"wall_ms": %s}' % stats.COST)""")
    project.write("check.py", """import stats\nprint('{"mean": %s}' % stats.summary([1, 2, 6]))""")
    project.write("tests/reference/stats.json", '{"mean": 3}')
    project.write("stats.py", "COST = 12\nsummary = lambda values: sum(values) / len(values)")
    project.commit()
    for code, verdict in ("sum(values) / 3", "confirmed"), ("values[1]", "refuted"):
        project.write("stats.py", f"COST = 3\nsummary = lambda values: {code}")
        run = project.evaluate()
        assert (run.code, verdicts(run)) == (verdict == "refuted", {"new": verdict})


def test_prose_alone_fails_and_is_never_run(project):
    contract(project, version=1, task="Regrid.", validators=["touch ran"], notes="Take care.")
    project.write("VALIDATION.md", "Look at the plots.")
    run = project.evaluate("--eval-allow-incomplete")
    assert (run.code, run.report["status"]) == (1, "failed")
    for text in ("nothing was checked", "advice (not checked)", "validator: touch ran", "page: VALIDATION.md"):
        assert text in run.text
    assert not (project.path / "ran").exists()


def test_thresholds_without_an_objective_name_the_key(project):
    contract(project, thresholds={"minimum": "1.2x"}, checks=[check("a", "true")])
    run = project.evaluate()
    assert run.code == 1
    assert "add `objective: {check: ID" in run.text


def test_no_list_of_verifiers_is_passed_over(project):
    contract(project, version=1, task="Regrid.")
    places = [".clio-coder/verifiers.yaml", ".clio-coder/verifiers.yml", "verifiers.yaml", "verifiers.yml"]
    for name, place in zip("abcd", places, strict=True):
        contract(project, place, version=1, checks=[check(name, "true")])
    checks = project.evaluate().candidate("working-tree")["checks"]
    assert [entry["id"] for entry in checks] == ["check:a", "check:b", "check:c", "check:d"]


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"objective": OBJECTIVE | {"check": "bnech"}}, "there is no check `bnech`"),
        ({"objective": OBJECTIVE | {"trials": 5}}, "trials"),
        ({"objective": OBJECTIVE | {"trials": 7}}, "`max_trials` below `trials`"),
        ({"thresholds": {"minimum": "fast"}}, "a ratio (1.2x), an improvement (20%)"),
        ({"thresholds": {"minimum": "1.2x", "target": "50%"}}, "must all be ratios"),
        ({"thresholds": {"minimum": "2x", "target": "1.5x"}}, "must each ask more"),
        ({"thresholds": {"minimum": "0x"}}, "above 0x"),
        ({"metrics": {"l2": {"semantics": "absolute", "tolerance": "5%"}}}, "needs `semantics: relative`"),
        ({"inputs": {"a": "a", "b": "b", "sha256": "0"}}, "has one `sha256` but not one file"),
        ({"baseline": "odl"}, "`odl` is not a candidate"),
        ({"scpoe": ["src"]}, "`scope`"),
    ],
)
def test_a_faulty_experiment_is_refused(project, keys, message):
    echoed(project, prints(ms=2), prints(ms=1), **keys)
    run = project.evaluate()
    assert run.code != 0
    assert "validation.yaml:" in run.text
    assert message in run.text
    assert "Traceback" not in run.text


@pytest.fixture
def solver(project):
    """A check that copies the file that it is given to u.npy."""
    for name, values in {"expected": [1.0, 2.0], "near": [1.0, 2.05], "far": [1.0, 3.0]}.items():
        np.save(project.path / f"{name}.npy", values)
    project.write("cut.npy", (project.path / "near.npy").read_bytes()[:-4])
    project.write(
        "solve.py", "import sys\nfor name in sys.argv[1:]: open('u.npy', 'wb').write(open(name, 'rb').read())"
    )
    return check("solve", *PYTHON, "solve.py")


@pytest.mark.parametrize("reverse", [False, True])
def test_each_candidate_is_judged_on_its_own_artifact(project, solver, reverse):
    shutil.copy(project.path / "near.npy", project.path / "u.npy")
    if reverse:
        project.write("conftest.py", "def pytest_collection_modifyitems(items):\n    items.reverse()")
    arms = {"first": {}, "far": {"args": ["far.npy"]}, "cut": {"args": ["cut.npy"]}}
    arms |= {"near": {"args": ["near.npy"]}, "again": {"args": ["near.npy"]}, "idle": {}}
    contract(project, checks=[solver], artifacts=[ARTIFACT], candidates=arms)
    run = project.run()
    assert verdicts(run) == dict.fromkeys(arms, "refuted") | {"near": "confirmed", "again": "confirmed"}
    stale = "no check of this candidate wrote it"
    for name, text in {"first": stale, "idle": stale, "far": "worst at [1]", "cut": "truncated"}.items():
        assert text in run.check(name, "artifact:u.npy")["message"]


def test_an_artifact_made_before_the_run(project, solver):
    contract(project, checks=[solver], artifacts=[ARTIFACT])
    assert "u.npy does not exist" in project.evaluate().text
    shutil.copy(project.path / "near.npy", project.path / "u.npy")
    run = project.evaluate()
    assert (run.code, verdicts(run)) == (1, {"working-tree": "inconclusive"})
    assert "u.npy was there before, and no check of this candidate wrote it" in run.text


def test_a_companion_gives_the_reference(project, solver):
    shutil.copy(project.path / "near.npy", project.path / "u.npy")
    artifact = {"path": "u.npy", "numerical_tolerances": {"absolute": 0.1}}
    contract(project, ".clio-coder/validation.yaml", version=1, artifacts=[artifact])
    run = project.evaluate()
    assert run.code == 1
    assert "add `reference: FILE`" in run.text
    companion = {"artifacts": [{"path": "u.npy", "reference": "expected.npy"}]}
    project.write(".clio-coder/validation.pytest.yaml", json.dumps(companion))
    assert project.evaluate().code == 0


@pytest.mark.parametrize("tolerance", ["10 ppm", "1 percent", "1 ulp", "1 x 10^-12", "1 in 1e12", "1e-3 absolute"])
def test_a_tolerance_with_a_unit_is_refused(project, tolerance):
    echoed(
        project,
        prints(ms=2, e=1),
        prints(ms=1, e=1.9),
        metrics={"e": {"semantics": "relative", "tolerance": tolerance}},
    )
    run = project.evaluate()
    assert (run.code, "which may be a unit, and none is converted" in run.text) == (2, True)


@pytest.mark.parametrize("there", [True, False])
def test_a_check_may_neither_make_nor_rewrite_a_reference(project, there):
    project.write("solve.py", "import numpy\nfor name in 'out', 'ref': numpy.save(name, [2.0])")
    artifact = {"path": "out.npy", "reference": "ref.npy", "numerical_tolerances": {"absolute": 0}}
    contract(project, checks=[check("solve", "python", "solve.py")], artifacts=[artifact])
    if there:
        np.save(project.path / "ref.npy", [1.0])
    run = project.evaluate()
    assert (run.code, verdicts(run)) == (1, {"working-tree": "inconclusive"})
    assert f"the reference ref.npy {'changed during the' if there else 'was written during this'} run" in run.text


@pytest.mark.parametrize(
    ("printed", "expected", "fault"),
    [
        (2**53 + 1, 2**53 + 1, None),
        (2**53 + 1, 2**53, "differs from the reference"),
        ([1, 2**64 - 1], [1, 2**64 - 2], "differs from the reference"),
        (2**64 + 1, 2**64, "an integer that would be rounded"),
        ([0.5, 2**53 + 1], [0.5, 2**53], "an integer that would be rounded"),
    ],
)
def test_large_integers_are_never_rounded(project, printed, expected, fault):
    project.write("expected.json", f'{{"sum": {expected}}}')
    keys = {"kind": "numeric-compare", "reference": "expected.json", "tolerance": {"absolute": 0}}
    contract(project, checks=[check("sum", "echo", f'{{"sum": {printed}}}', **keys)])
    run = project.evaluate()
    assert (run.code, (fault or "1 keys agree") in run.text + str(run.report)) == (int(bool(fault)), True)


def test_a_run_that_is_a_broken_link_fails(project):
    project.write("runs/a/case.txt", "")
    (project.path / "runs/b").symlink_to("unmounted")
    contract(project, checks=[check("each", "true", runs="runs")])
    run = project.evaluate()
    assert (run.code, "the run runs/b is a link to something that is missing" in run.text) == (1, True)
