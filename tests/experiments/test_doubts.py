"""Each doubt of a validation contract: it blocks, `assume` lifts it, and a similar harmless input stays green."""

import hashlib
import json
import sys

import h5py
import numpy as np
import pytest
import zarr

from support.artifacts import CLOSE, MATCH
from support.experiments import OBJECTIVE, PYTHON, check, contract, echoed, prints

TABLE = "T\n300\n"
COMPARED = {"path": "out.csv", "reference": "ref.csv", "numerical_tolerances": CLOSE}
WRITES = check("sim", "cp", "result.csv", "out.csv")
IDLE = check("sim", "true")
REPRODUCE = {"kind": "reproduce", "inputs": [], "compare": "twice", "tolerance": {"ulp": 0}}
BENCH = {"checks": [check("bench", "cat", "src/ms.json")], "objective": OBJECTIVE, "baseline": "old"}


def assert_green(run):
    assert run.code == 0, run.text
    assert "is in doubt" not in run.text


def assert_blocks(project, key, message, *options, before=lambda: None):
    """The doubt alone makes the run red, and its key lifts it. `before` sets the scene for each of the two runs."""
    before()
    run = project.evaluate(*options)
    assert (run.code, "inconclusive" in run.statuses.values()) == (1, True), run.text
    assert message in run.text
    assert f"{key}: YOUR REASON" in run.text
    written = (path := project.path / "validation.yaml").read_text()
    path.write_text(f"{written}assume: {json.dumps({key: 'It is so.'})}\n")
    before()
    assert_green(project.evaluate(*options))
    path.write_text(written)


def write_tables(project, *names):
    for name in names:
        project.write(name, TABLE)


def test_an_old_artifact_that_no_check_wrote(project):
    write_tables(project, "result.csv", "out.csv", "ref.csv")
    contract(project, checks=[check("sim", "cp", "result.csv", "elsewhere.csv")], artifacts=[COMPARED])
    assert_blocks(project, "artifact_is_current:out.csv", "out.csv was there before, and no check of this candidate")
    contract(project, checks=[WRITES], artifacts=[COMPARED])
    assert_green(project.evaluate())
    contract(project, artifacts=[COMPARED])  # the result of an earlier job
    assert_green(project.evaluate())


def test_a_store_that_keeps_an_array_of_an_earlier_run(project):
    zarr.save_group(project.path / "out.zarr", time=np.arange(1.0, 3), T=np.ones(2))
    zarr.save_group(project.path / "result.zarr", time=np.arange(1.0, 3))
    keys = {"checks": [check("sim", "cp", "-rT", "result.zarr", "out.zarr")]}
    contract(project, **keys, artifacts=[{"path": "out.zarr", "ranges": {"T": {"upper": 2}}}])
    assert_blocks(project, "artifact_is_current:out.zarr", "out.zarr/T/c/0 was there before, and no check")
    zarr.save_group(project.path / "result.zarr", time=np.arange(1.0, 3), T=np.ones(2))
    assert_green(project.evaluate())


def test_a_plain_folder_may_keep_other_files(project):
    write_tables(project, "result.csv", "plots/README")
    contract(project, checks=[check("sim", "cp", "result.csv", "plots/")], artifacts=[{"path": "plots"}])
    assert_green(project.evaluate())


@pytest.mark.parametrize("setup", [{}, {"setup": ["true"]}])
def test_todays_output_never_stands_in_for_a_revisions(project, setup):
    arms = {"pr": {"git": "main"} | setup}
    contract(project, checks=[check("sim", "true", "out")], artifacts=[{"path": "out/a.csv"}], candidates=arms)
    project.commit()
    write_tables(project, "out/a.csv")
    run = project.evaluate()
    assert (run.code, run.check("pr", "artifact:out/a.csv")["outcome"]) == (1, "failed")
    assert "out/a.csv does not exist" in run.text


@pytest.mark.parametrize("setup", [{}, {"setup": ["true"]}])
def test_a_revision_did_not_make_a_file_outside_its_checkout(project, tmp_path, setup):
    (path := tmp_path / "out.csv").write_text(TABLE)
    contract(project, checks=[IDLE], artifacts=[{"path": str(path)}], candidates={"pr": {"git": "main"} | setup})
    project.commit()
    assert_blocks(project, f"artifact_is_current:{path}", "was there before, and no check")


def test_setup_may_make_the_artifact(project):
    write_tables(project, "result.csv")
    arms = {"pr": {"git": "main", "setup": WRITES["command"]}}
    contract(project, checks=[IDLE], artifacts=[{"path": "out.csv"}], candidates=arms)
    project.commit()
    assert_green(project.evaluate())


def test_a_reference_that_the_check_wrote(project):
    write_tables(project, "result.csv")
    contract(project, checks=[WRITES, check("too", "cp", "result.csv", "ref.csv")], artifacts=[COMPARED])
    doubt = "reference_is_independent:ref.csv", "the reference ref.csv was written during this run"
    assert_blocks(project, *doubt, before=lambda: (project.path / "ref.csv").unlink(missing_ok=True))
    assert_blocks(project, *doubt)  # it exists now, and is written again with the same bytes
    project.commit()
    assert_green(project.evaluate())


def test_a_reference_of_printed_numbers_that_another_check_wrote(project):
    project.write("result.json", '{"x": 1}')
    compare = check("sum", "cat", "result.json", kind="numeric-compare", reference="ref.json", tolerance=CLOSE)
    contract(project, checks=[check("make", "cp", "result.json", "ref.json"), compare])
    assert_blocks(project, "reference_is_independent:ref.json", "the reference ref.json was written during this run")
    contract(project, checks=[compare])
    assert_green(project.evaluate())


@pytest.mark.parametrize("name", ["result.json", "added.py"])
def test_reproduce_does_not_see_uncommitted_edits(project, name):
    project.write("result.json", '{"x": 1}')
    contract(project, checks=[check("again", "cat", "result.json", **REPRODUCE)])
    project.commit()
    project.write(name, "broken")
    project.git("add", name)
    assert_blocks(project, "edits_do_not_matter:again", f"it ran on HEAD, without the uncommitted changes to {name};")


def test_reproduce_is_not_in_doubt_for_what_it_is_given_or_what_the_run_wrote(project):
    for name in "in.json", "ref.json", "timing.log":
        project.write(name, '{"x": 1}')
    project.commit()
    for name in "in.json", "ref.json", "untracked.txt":
        project.write(name, edited := '{"x": 2}')
    inputs = [{"path": "in.json", "sha256": hashlib.sha256(edited.encode()).hexdigest()}]
    again = check("repeat", "cat", "in.json", **REPRODUCE | {"inputs": inputs, "compare": {"reference": "ref.json"}})
    contract(project, checks=[check("log", *PYTHON, "-c", "open('timing.log', 'w')"), again])
    assert_green(project.evaluate())


def on_a_branch(project, **keys):
    """Commits the contract on `main`, and a faster solver on `idea`."""
    project.write("src/ms.json", '{"ms": 100}')
    contract(project, **keys)
    project.commit()
    project.git("checkout", "-q", "-b", "idea")
    project.write("src/ms.json", '{"ms": 50}')
    project.commit()


def test_commits_that_scope_was_not_measured_over(project):
    on_a_branch(project, checks=[IDLE], scope=["src"])
    assert_green(project.evaluate())
    project.write("mesh.txt", "coarse")
    project.commit()
    assert_blocks(project, "scope_is_kept", "the commits since main change mesh.txt, outside `scope`")


def test_a_clone_without_the_main_branch_cannot_show_that_scope_is_kept(project):
    on_a_branch(project, checks=[IDLE], scope=["src"])
    project.git("branch", "-m", "main", "trunk")
    assert_blocks(project, "scope_is_kept", "no main branch shows what the commits change")
    assert_green(project.evaluate("--eval-protect=trunk"))


def test_later_changes_of_the_baseline(project):
    on_a_branch(project, **BENCH, candidates={"old": {"git": "main"}, "new": {}}, scope=["src"])
    project.git("checkout", "-q", "main")
    project.write("src/size.txt", "2")
    project.commit()
    project.git("checkout", "-q", "idea")
    assert_blocks(project, "later_changes_do_not_matter:new", "it lacks main's later changes to src/size.txt")
    project.git("merge", "-q", "--no-edit", "main")
    assert_green(project.evaluate())


def test_arms_with_one_entry(project):
    echoed(project, prints(ms=1), prints(ms=1), thresholds={"minimum": "0.9x"})
    assert_blocks(project, "arms_differ:new", "it has the same entry as `old`, so it is compared with itself")
    echoed(project, prints(ms=1), prints(ms=1.0), thresholds={"minimum": "0.9x"})
    assert_green(project.evaluate())


def test_a_baseline_at_the_commit_of_the_change(project):
    arms = {"old": {"git": "HEAD"}, "new": {}}
    on_a_branch(project, **BENCH, candidates=arms, thresholds={"minimum": "0.9x"}, scope=["src"])
    run = project.evaluate("--eval-protect=main")
    assert (run.code, run.statuses["new"]) == (1, "inconclusive")
    assert "`old` is at HEAD, which holds the change itself; give it `git: main`" in run.text
    assert "arms_differ:new: YOUR REASON" in run.text
    project.git("checkout", "-q", "main")  # here nothing has changed, so the arms are rightly the same
    run = project.evaluate("--eval-protect=main")
    assert_green(run)
    assert "both arms are identical" in str(run.check("new", "objective:ms")["details"]["warnings"])


@pytest.mark.parametrize(
    ("keys", "table", "key", "message", "harmless"),
    [
        ({"numerical_tolerances": MATCH}, "T,P\n1,nan\n2,", "values_may_be_missing", "no value of `P`", "T,P\n1,\n2,1"),
        ({}, "T\n1\nNaN\n***", "values_may_be_missing", "so a NaN or an infinity in it passed", "T\n1\n2\n***"),
        ({"ignore": ["T"]}, "step,T\n0,1", "results_are_compared", "leaves only step to compare", "step,T,P\n0,1,1"),
    ],
)
def test_a_comparison_that_shows_too_little(project, keys, table, key, message, harmless):
    contract(project, artifacts=[COMPARED | keys])
    for name in "out.csv", "ref.csv":
        project.write(name, table)
    assert_blocks(project, f"{key}:out.csv", message)
    for name in "out.csv", "ref.csv":
        project.write(name, harmless)
    assert_green(project.evaluate())


def test_printed_numbers_of_which_none_is_finite(project):
    def print_and_expect(payload):
        project.write("ref.json", payload)
        keys = {"kind": "numeric-compare", "reference": "ref.json", "tolerance": MATCH}
        contract(project, checks=[check("sum", "echo", payload, **keys)])

    print_and_expect('{"a": [1e999], "b": 1}')
    assert_blocks(project, "values_may_be_missing:sum", "no value of `a` was compared")
    print_and_expect('{"a": [1e999, 1]}')
    assert_green(project.evaluate())


def test_a_dataset_that_a_run_left_half_written(project):
    def write(steps, **options):
        with h5py.File(project.path / "out.h5", "w") as file:
            file.create_dataset("error", (5, 2), "f8", chunks=(2, 2), **options)[:steps] = 0.5

    contract(project, artifacts=[{"path": "out.h5", "ranges": {"error": {"upper": 1}}}])
    write(steps=3)
    assert_blocks(project, "values_may_be_missing:out.h5", "parts of `error` were never written, and read as zeros")
    for harmless in {"steps": 5}, {"steps": 3, "fillvalue": 0}:
        write(**harmless)
        assert_green(project.evaluate())


def test_a_store_that_was_not_opened(project, monkeypatch):
    zarr.save_group(project.path / "out.zarr", T=np.ones(2))
    contract(project, artifacts=[{"path": "out.zarr"}])
    assert_green(project.evaluate())
    monkeypatch.setitem(sys.modules, "zarr", None)
    assert_blocks(
        project, "existence_is_enough:out.zarr", "its contents were not inspected: this needs the `zarr` extra"
    )
