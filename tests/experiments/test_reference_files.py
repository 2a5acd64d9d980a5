"""`evalcontract update`, and what --eval-protect says of a new reference."""

import re
from pathlib import Path

import h5py
import numpy as np
import pytest
import zarr

from pytest_evalcontract.cli import main
from pytest_evalcontract.host.files import sha256
from pytest_evalcontract.protect import review

from support.artifacts import CLOSE, MATCH
from support.experiments import check, contract

ARTIFACT = {"path": "out.npz", "reference": "ref/a.npz", "numerical_tolerances": CLOSE}
STORE = {"path": "out.zarr", "reference": "ref/a.zarr", "numerical_tolerances": CLOSE}


@pytest.fixture
def update(project, capsys):
    (project.path / "ref").mkdir()
    np.savez("ref/a.npz", u=[1.0, 2, 4], same=[1])
    np.savez("out.npz", u=[1.001, 3, 4], same=[1], new=[1, 2])
    zarr.save_group("ref/a.zarr", u=np.ones(2))
    zarr.save_group("out.zarr", u=np.full(2, 2.0))

    def update(*args, artifacts=(ARTIFACT, STORE)):
        contract(project, artifacts=artifacts)
        capsys.readouterr()
        return main(["update", *args]), "".join(capsys.readouterr())

    return update


CHANGES = [
    "u: 2 of 3 elements changed; by up to 1 (0.25 of the largest old value) at axis0[1]; 1 beyond absolute 0.01",
    "new: added, with shape [2]",
]


def test_it_shows_the_changes_and_writes_only_if_asked(project, update):
    before = sha256(Path("ref"))
    code, text = update()
    assert (code, sha256(Path("ref"))) == (0, before)
    assert text.startswith("\n  ".join(["out.npz against ref/a.npz:", *CHANGES]) + "\nout.zarr")
    assert update("--write")[1].endswith("Wrote ref/a.npz, ref/a.zarr.\n")
    assert sorted(path.name for path in Path("ref").iterdir()) == ["a.npz", "a.zarr"]
    assert sha256(Path("ref/a.zarr")) == sha256(Path("out.zarr"))
    assert project.evaluate().code == 0
    assert update("--write")[1].endswith("no variable differs\nNo reference needs to be replaced.\n")


@pytest.mark.parametrize(
    ("keys", "reason"),
    [
        ({"ranges": {"u": {"upper": 3.5}}}, "refused: u: range: outside its range"),
        ({"expected_dimensions": {"u": 4}}, "refused: dimension `u` is 3, expected 4"),
        ({"path": "gone.npz"}, "refused: gone.npz does not exist"),
        ({"reference": "ref"}, "refused: the reference is a folder that is not in .npz format"),
        ({"reference": "."}, "refused: the artifact and its reference are the same, or one holds the other"),
    ],
)
def test_one_refusal_keeps_every_reference(update, keys, reason):
    before = sha256(Path("ref"))
    code, text = update("--write", artifacts=[STORE, ARTIFACT | keys])
    assert (code, sha256(Path("ref"))) == (1, before)
    assert reason in text


@pytest.mark.parametrize("values", [[np.nan] * 3, [1.0, np.inf, 4]])
def test_a_reference_that_could_never_pass_is_not_written(update, values):
    np.savez("out.npz", u=[1.0, 2, 4], same=[1], new=values)
    before = sha256(Path("ref"))
    code, text = update("--write")
    assert (code, sha256(Path("ref"))) == (1, before)
    assert "refused: it would fail even against a copy of itself:\n  new: not-finite" in text
    assert update("--write", artifacts=[ARTIFACT | {"numerical_tolerances": MATCH}])[0] == 0


def test_a_change_in_the_last_of_many_digits_is_written(update):
    Path("out.csv").write_text(f"x\n{10**20 + 1}\n")
    Path("ref/a.csv").write_text(f"x\n{10**20 + 2}\n")
    _, text = update("--write", artifacts=[ARTIFACT | {"path": "out.csv", "reference": "ref/a.csv"}])
    assert text.endswith("at rows[0]; 1 beyond absolute 0.01\nWrote ref/a.csv.\n")


def test_a_run_that_blew_up_does_not_pass_for_a_new_mask(update):
    np.savez("out.npz", u=[1.0, np.nan, 4], same=[1])
    masked = [ARTIFACT | {"numerical_tolerances": MATCH}]
    code, text = update("--write", artifacts=masked)
    assert code == 1
    assert "1 became missing or not finite" in text
    assert "values of u would be lost, as after a run that broke off; if that is meant, delete ref/a.npz first" in text
    Path("ref/a.npz").unlink()
    assert update("--write", artifacts=masked)[0] == 0


TABLE = [ARTIFACT | {"path": "out.csv", "reference": "ref/a.csv", "numerical_tolerances": MATCH, "ignore": ["debug"]}]
WHOLE = "T,P,debug\n300,1,0\n301,1,0\n302,1,0\n"


@pytest.mark.parametrize(
    ("old", "new", "lost"),
    [
        (WHOLE, "T\n300\n", "T, P"),
        (WHOLE, "T,P\n300,1\n301,1\n", "T, P"),
        (WHOLE, "T,P\n300,1\n301,1\n302", "P"),
        (WHOLE, "T,P\n300,1\n301,1\n302,****\n", "P"),
        (WHOLE, "T,P\n300,1\n301,\n302,\n303,\n", "P"),
        (b"\0 not a table", "T\n300\n", "the old reference"),
    ],
)
def test_the_remnant_of_a_crash_replaces_only_a_reference_that_was_deleted(project, update, old, new, lost):
    before = project.write("ref/a.csv", old).read_bytes()
    project.write("out.csv", new)
    code, text = update("--write", artifacts=TABLE)
    assert (code, Path("ref/a.csv").read_bytes()) == (1, before)
    assert f"refused: values of {lost} would be lost" in text
    Path("ref/a.csv").unlink()
    assert (update("--write", artifacts=TABLE)[0], Path("ref/a.csv").read_text()) == (0, new)


@pytest.mark.parametrize("old", [WHOLE, ""])
def test_a_longer_run_without_an_ignored_variable_loses_nothing(project, update, old):
    project.write("ref/a.csv", old)
    project.write("out.csv", new := "T,P,Q\n1,1,1\n2,1,1\n3,1,1\n4,1,1\n")
    assert (update("--write", artifacts=TABLE)[0], Path("ref/a.csv").read_text()) == (0, new)


@pytest.mark.parametrize(("shape", "code"), [((1, 100), 1), ((3,), 1), ((4, 100), 0), ((8,), 0)])
def test_a_finer_grid_does_not_make_up_for_lost_steps(update, shape, code):
    np.savez("ref/a.npz", u=np.ones((4, 2)))
    np.savez("out.npz", u=np.ones(shape))
    found, text = update("--write")
    assert (found, "values of u would be lost" in text) == (code, bool(code))


@pytest.mark.parametrize("failing", [1, 2, 3, 4])
def test_a_failure_midway_restores_every_reference(update, monkeypatch, failing):
    before, rename, calls = sha256(Path("ref")), Path.rename, []

    def unreliable(path, target):
        calls.append(path)
        if len(calls) == failing:
            raise OSError("the disk is full")
        return rename(path, target)

    monkeypatch.setattr(Path, "rename", unreliable)
    code, text = update("--write")
    assert (code, sha256(Path("ref"))) == (2, before)
    assert "the disk is full" in text


def test_a_shared_reference_is_taken_from_the_first_artifact_and_through_a_link(update):
    np.savez("other.npz", u=[9.0, 9, 9], same=[1])
    Path("link.npz").symlink_to("ref/a.npz")
    _, text = update("--write", artifacts=[ARTIFACT | {"reference": "link.npz"}, ARTIFACT | {"path": "other.npz"}])
    assert "this reference is taken from out.npz" in text
    assert Path("link.npz").is_symlink()
    assert sha256(Path("ref/a.npz")) == sha256(Path("out.npz"))


def test_a_copy_that_would_not_be_whole_is_not_kept(update):
    Path("out").mkdir()
    with h5py.File("out/part.h5", "w") as part, h5py.File("out/a.h5", "w") as file:
        part["u"], file["u"] = [1.0], h5py.ExternalLink("part.h5", "u")
    code, text = update("--write", artifacts=[ARTIFACT | {"path": "out/a.h5", "reference": "ref/a.h5"}])
    assert (code, Path("ref/a.h5").exists()) == (2, False)
    assert "a copy of out/a.h5 is not the same, so nothing was replaced" in text


def test_nothing_to_update_is_an_error(update):
    assert update(artifacts=[{"path": "out.npz"}]) == (2, "evalcontract: no artifact of . has a `reference`\n")


def test_a_reviewer_is_told_what_changed_under_the_same_digest(project, update, monkeypatch):
    numeric = check("sum", "true", kind="numeric-compare", reference="sum.json", tolerance=CLOSE)
    project.write("sum.json", '{"mass": 2}')
    contract(project, artifacts=[ARTIFACT, STORE], checks=[numeric])
    project.commit()
    assert main(["update", "--write"]) == 0
    project.write("sum.json", '{"mass": 2.001}')
    (problem,) = project.evaluate("--eval-protect=main").contract["rules"]["problems"]
    assert "\n    ".join(CHANGES) in problem
    assert re.search(r"ref/a.zarr is changed .*\n    u: 2 of 2 elements changed", problem)
    assert "mass: 1 of 1 element changed; by up to 0.001 (0.0005 of the largest old value); all within" in problem
    monkeypatch.setattr(review, "describe_change", lambda *files: [])
    (bare,) = project.evaluate("--eval-protect=main").contract["rules"]["problems"]
    assert "elements changed" not in bare
    assert bare.splitlines()[-1] == problem.splitlines()[-1]


def test_a_check_may_not_rewrite_a_store_that_is_the_reference(project, update):
    contract(project, artifacts=[STORE], checks=[check("copy", "cp", "-rT", "out.zarr", "ref/a.zarr")])
    run = project.evaluate()
    assert run.check("working-tree", "artifact:out.zarr")["outcome"] == "inconclusive"
    assert "the reference ref/a.zarr changed during the run" in run.text
