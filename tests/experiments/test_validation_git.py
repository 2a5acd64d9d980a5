"""Experiments on real git repositories: verdicts, checksums, scope and protected files."""

import hashlib
import os

import pytest

from support.experiments import OBJECTIVE, PYTHON, check, contract, ledger, verdicts

MESH = hashlib.sha256(b"mesh\n").hexdigest()


@pytest.fixture
def register(project):
    """Commits an experiment on `main`, and moves to a branch."""

    def register(file="validation.yaml", **keys):
        keys = {
            "objective": OBJECTIVE,
            "thresholds": {"minimum": "1.2x"},
            "candidates": {"old": {"git": "main"}, "new": {}},
            "baseline": "old",
            "checks": [check("bench")],
        } | keys
        contract(project, file, **keys)
        project.commit()
        project.git("checkout", "-q", "-b", "idea")

    project.write("bench.py", """from src import solver\nprint('{"ms": %s}' % solver.MS)\n""")
    project.write("src/solver.py", "MS = 100\n")
    project.write("mesh.txt", "mesh\n")
    return register


def discarded(run, message):
    assert (run.code, run.statuses["new"], verdicts(run)) == (1, "invalid", {"new": "inconclusive"})
    assert f"discarded unmeasured: it changes {message}" in run.text
    assert run.value("new", "ms") is None


def test_each_verdict_and_nothing_left_behind(project, register, monkeypatch, tmp_path):
    unsure = "import os\nwith open('turns', 'a') as f: f.write('x')\nMS = 60 + 40 * (os.path.getsize('turns') % 2)\n"
    ideas = {"fast": "MS = 50\n", "slow": "MS = 90\n", "unsure": unsure, "broken": "raise SystemExit('no luck')\n"}
    arms = {"old": {"git": "main"}} | {name: {"git": name} for name in ideas}
    register(candidates=arms, scope=["src/**"], gate=["fast"], inputs={"mesh": "mesh.txt", "sha256": MESH})
    for name, code in ideas.items():
        project.git("checkout", "-q", "-b", name, "main")
        project.write("src/solver.py", code)
        project.commit()
    project.git("checkout", "-q", "main")
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    run = project.evaluate()
    expected = {"fast": "confirmed", "slow": "refuted", "unsure": "inconclusive", "broken": "refuted"}
    assert (run.code, verdicts(run), run.contract["winner"]) == (0, expected, "fast")
    assert "no luck" in run.text
    assert not run.contract["rules"]["deviations"]
    assert ledger(project)[0]["context"]["commit"] == project.git("rev-parse", "fast").strip()
    assert (project.git("status", "--porcelain"), list(tmp_path.iterdir())) == ("", [])


@pytest.mark.parametrize("registered", [hashlib.sha256(b"other").hexdigest(), "<checksum>"])
def test_a_changed_checksum_or_a_placeholder_stops_everything(project, register, registered):
    register(inputs={"mesh": "mesh.txt", "sha256": registered}, checks=[check("bench", "touch", "ran")])
    run = project.evaluate()
    assert (run.code, run.statuses["new"], verdicts(run)) == (1, "invalid", {"new": "inconclusive"})
    assert f"mesh.txt has the SHA-256 {MESH}, but the contract has {registered}" in run.text
    assert not (project.path / "ran").exists()


def test_an_input_that_a_candidate_changes_while_it_runs(project, register):
    register(inputs={"mesh": {"path": "mesh.txt", "sha256": MESH}})
    project.write("src/solver.py", "open('mesh.txt', 'w').write('coarse')\nMS = 1\n")
    run = project.evaluate()
    assert (run.code, verdicts(run)) == (1, {"new": "inconclusive"})
    assert "an input changed during the run: mesh.txt has the SHA-256" in run.text


@pytest.mark.parametrize(
    ("argv", "judge"),
    [
        (["bench.py"], "bench.py"),
        (["bench.py", "--mesh=mesh.txt"], "mesh.txt"),
        (["bench.py", "cases"], "cases/a.txt"),
        (["link.py"], "bench.py"),
        (["-m", "tools.timer"], "tools/timer/__main__.py"),
    ],
)
def test_editing_the_judge(project, register, argv, judge):
    (project.path / "link.py").symlink_to("bench.py")
    project.write("cases/a.txt", "a")
    project.write("tools/timer/__main__.py", "import bench")
    register(checks=[check("bench", *PYTHON, *argv)])
    project.write(judge, """print('{"ms": 1}')""")
    discarded(project.run("-k", "not old"), f"{judge}, by which it is judged")


def test_editing_a_judge_above_the_contracts_folder(project, register):
    register("study/validation.yaml", checks=[check("bench", *PYTHON, "../bench.py")])
    project.write("bench.py", """print('{"ms": 1}')""")
    discarded(project.run("-k", "not old"), "../bench.py, by which it is judged")


@pytest.mark.parametrize("judge", ["expected.json", "mesh.txt", ".clio-coder/verifiers.yaml"])
def test_editing_a_reference_an_input_or_the_catalog(project, register, judge):
    keys = {"kind": "numeric-compare", "reference": "expected.json", "tolerance": {"ulp": 0}, "inputs": ["mesh.txt"]}
    contract(project, ".clio-coder/verifiers.yaml", version=2, checks=[check("same", "true", **keys)])
    project.write("expected.json", "{}")
    register()
    project.write(judge, (project.path / judge).read_text() + "\n")
    project.commit()
    discarded(project.run("-k", "not old"), f"{judge}, by which it is judged")


@pytest.mark.parametrize(
    ("pattern", "outside"),
    [("src/**", "notes.txt"), ("src/*", "notes.txt, src/a/lib/b.py"), ("src/*/lib", "notes.txt, src/solver.py")],
)
def test_leaving_the_scope(project, register, pattern, outside):
    register(scope=[pattern])
    for name in ("src/solver.py", "src/a/lib/b.py", "notes.txt"):
        project.write(name, "MS = 1\n")
    discarded(project.run("-k", "not old"), f"{outside}, outside `scope` ({pattern})")


def test_a_new_judge_is_run_by_every_arm(project, register):
    register(checks=[check("bench", *PYTHON, "timer.py")], scope=["src"])
    project.write("timer.py", "import bench")
    project.write("src/solver.py", "MS = 50\n")
    run = project.evaluate()
    assert (run.code, run.value("old", "ms"), run.value("new", "ms")) == (0, 100, 50)


def test_a_named_file_within_the_scope_is_each_arms_own(project, register):
    project.write("ms.json", '{"ms": 100}')
    project.write("expected.json", '{"ms": 100}')
    keys = {"kind": "numeric-compare", "reference": "expected.json", "tolerance": {"relative": 1}}
    register(checks=[check("bench", "cat", "ms.json", inputs=["ms.json"], **keys)], scope=["ms.json"])
    project.write("ms.json", '{"ms": 50}')
    run = project.evaluate()
    assert (run.code, run.value("old", "ms"), run.value("new", "ms")) == (0, 100, 50)


def test_todays_build_never_stands_in_for_a_revisions(project, register):
    project.write(".gitignore", "built.json\n")
    project.write("source.json", '{"ms": 100}')
    arms = {"old": {"git": "main", "setup": ["cp", "source.json", "built.json"]}, "new": {}, "unbuilt": {"git": "main"}}
    register(checks=[check("bench", "cat", "built.json")], candidates=arms)
    project.write("built.json", '{"ms": 50}')
    run = project.evaluate()
    assert (run.value("old", "ms"), verdicts(run)) == (100, {"new": "confirmed", "unbuilt": "refuted"})
    assert "built.json" in run.check("unbuilt", "check:bench")["message"]


def test_ignored_inputs_and_runs_reach_a_revision(project):
    project.write(".gitignore", "mesh.txt\nruns\n")
    project.write("mesh.txt", "mesh\n")
    checks = [check("mesh", "cat", "../mesh.txt"), check("sweep", "ls", runs="runs")]
    project.write("study/runs/a/log", "")
    inputs = [{"path": "../mesh.txt", "sha256": MESH}]
    contract(project, "study/validation.yaml", checks=checks, inputs=inputs, candidates={"new": {"git": "main"}})
    project.commit()
    assert project.evaluate().code == 0


def test_a_clean_checkout_cannot_vouch_for_uncommitted_code(project, register):
    again = check("again", *PYTHON, "bench.py", kind="reproduce", inputs=[], compare="twice", tolerance={"ulp": 0})
    register(checks=[check("bench"), again])
    project.write("src/solver.py", "MS = 50\n")
    run = project.evaluate()
    assert (run.code, verdicts(run)) == (1, {"new": "inconclusive"})
    assert "without the uncommitted changes to src/solver.py; commit them" in run.text
    project.commit()
    assert project.evaluate().code == 0


def test_an_unknown_baseline_revision(project, register):
    register(candidates={"old": {"git": "mian"}, "new": {}})
    run = project.evaluate()
    assert (run.code, verdicts(run)) == (1, {"new": "inconclusive"})
    assert "the revision `mian` is unknown" in run.text


def test_a_check_may_name_a_file_outside_the_repository(project, tmp_path):
    (tmp_path / "ms.json").write_text('{"ms": 1}')
    argv = "cat", os.path.relpath(tmp_path / "ms.json", project.path)
    pinned = {"path": argv[1], "sha256": hashlib.sha256(b'{"ms": 1}').hexdigest()}
    contract(project, checks=[check("bench", *argv)], scope=["src"], inputs=[pinned])
    project.commit()
    run = project.evaluate("--eval-protect=main")
    assert run.code == 0, run.text


def moved_on(project, name, content):
    """Main gets a commit that the branch lacks."""
    project.commit()
    project.git("checkout", "-q", "main")
    project.write(name, content)
    project.commit()
    project.git("checkout", "-q", "idea")


@pytest.mark.parametrize("scope", [{"scope": ["src"]}, {}])
def test_what_the_baseline_changed_since_is_not_the_candidates_gain(project, register, scope):
    project.write("size.py", "N = 1\n")
    project.write("src/solver.py", "from size import N\nMS = 100 * N\n")
    register(**scope)
    project.write("src/solver.py", "from size import N\nMS = 120 * N\n")
    moved_on(project, "size.py", "N = 2\n")
    run = project.evaluate()
    if scope:
        assert (run.code, run.statuses["new"]) == (1, "invalid")
        assert "main has since changed size.py, so the arms differ outside `scope`; merge main" in run.text
    else:
        assert (run.code, verdicts(run)) == (1, {"new": "inconclusive"})
        assert "it lacks main's later changes to size.py" in run.text


def test_a_judge_that_main_changed_since_is_every_arms_alike(project, register):
    register(scope=["src"])
    project.write("src/solver.py", "MS = 50\n")
    moved_on(project, "bench.py", "raise SystemExit('later')")
    assert project.evaluate().code == 0


def test_scope_without_a_baseline_revision(project, register):
    register(scope=["src"], thresholds={"minimum": "200"}, candidates={"old": {}, "new": {}})
    project.write("mesh.txt", "coarse\n")
    project.commit()
    assert "`scope` saw only uncommitted changes" in project.evaluate().text
    discarded(project.evaluate("--eval-protect=main"), "mesh.txt, outside `scope`")


@pytest.mark.parametrize("mark", ["--assume-unchanged", "--skip-worktree"])
def test_a_change_that_git_is_told_to_overlook(project, register, mark):
    register(scope=["src"])
    project.git("update-index", mark, "mesh.txt")
    project.write("mesh.txt", "coarse\n")
    discarded(project.run("-k", "not old"), "mesh.txt, outside `scope`")
    assert project.git("status", "--porcelain") == ""


def test_a_committed_artifact_that_no_check_wrote(project, register):
    register(artifacts=[{"path": "mesh.txt"}], candidates={"old": {"git": "main"}, "new": {"git": "idea"}})
    found = project.evaluate().check("new", "artifact:mesh.txt")
    assert found["outcome"] == "inconclusive"
    assert "mesh.txt was there before, and no check of this candidate wrote it" in found["message"]
