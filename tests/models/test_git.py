"""`git` candidates, on real repositories."""

import os
import re
import shlex
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pytest

from pytest_evalcontract.cli import main

LABELS = ["a", "b"] * 5
WORSE = ["a"] * 10
TASK = """
metric: {id: accuracy}
data: {path: data.csv, id: id, label: label}
evaluation:
  constraints:
    - {component: accuracy, op: ">=", threshold: baseline}
candidates:
  main: {SOURCE, git: REVISION}
  pr: {SOURCE}
baseline: main
"""
COMMAND = 'command: [python, run.py, "{output}"]'
# In every pytest run, pytest-benchmark calls `git describe --dirty`, which refreshes the index.
ONLY_US = ("--eval-protect=main", "-p", "no:benchmark")
RUN = """
import sys
from shop import LABELS
open(sys.argv[1], "w").write("id,prediction\\n" + "".join(f"{i},{x}\\n" for i, x in enumerate(LABELS)))
"""
# What setuptools and scikit-build-core install for an editable package: a finder that knows its place.
HOOK = """
import importlib.util, sys
class Finder:
    @staticmethod
    def find_spec(name, path=None, target=None):
        return importlib.util.spec_from_file_location(name, {place!r}) if name == "shop" else None
sys.meta_path.insert({position}, Finder)
"""


@pytest.fixture(autouse=True)
def scratch(tmp_path_factory, monkeypatch):
    """Every test here ends with no checkout left."""
    folder = tmp_path_factory.mktemp("scratch")
    monkeypatch.setenv("TMPDIR", str(folder))
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    yield folder
    assert not list(folder.glob("evalcontract*"))


def contract(project, source="predictions: p.csv", revision="main", folder=""):
    project.csv(f"{folder}data.csv", id=range(10), label=LABELS)
    project.write(f"{folder}task.yaml", TASK.replace("SOURCE", source).replace("REVISION", revision))


def predict(project, labels, name="p.csv"):
    project.csv(name, id=range(10), prediction=labels)


def regressed(project, folder="", **entry):
    """Main is perfect; a branch is not."""
    contract(project, folder=folder, **entry)
    predict(project, LABELS, f"{folder}p.csv")
    project.commit()
    project.git("checkout", "-qb", "feature")
    predict(project, WORSE, f"{folder}p.csv")
    project.commit()


def assert_caught(run):
    assert (run.code, run.value("main", "accuracy"), run.value("pr", "accuracy")) == (1, 1, 0.5), run.text
    assert "accuracy >= baseline does not hold" in run.text


def assert_unusable(run, *phrases):
    assert (run.code, run.contract["status"], run.statuses["main"]) == (1, "failed", "invalid"), run.text
    assert "Traceback" not in run.text
    for phrase in ("no usable baseline", *phrases):
        assert phrase in run.text


def run_in(project, monkeypatch, folder, *args):
    monkeypatch.chdir(folder)
    return project.run(f"--rootdir={folder}", *args, report=str(project.path / "report"))


def install(project, monkeypatch, how, folder="src"):
    """Makes `shop` importable from the working tree in every process, as `pip install -e .` does."""
    environment = project.path / ".venv"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", environment], check=True)
    site = next(environment.glob("lib/*/site-packages"))
    libraries = [entry for entry in sys.path if entry.endswith("site-packages")]
    (site / "libraries.pth").write_text("".join(f"import site; site.addsitedir({entry!r})\n" for entry in libraries))
    monkeypatch.setattr(sys, "executable", str(environment / "bin/python"))
    monkeypatch.setenv("VIRTUAL_ENV", str(environment))  # so its workers come from a server of this interpreter
    if how == "path":
        (site / "shop.pth").write_text(f"{project.path / folder}\n")
        monkeypatch.syspath_prepend(project.path / folder)
    else:
        code = HOOK.format(place=str(project.path / folder / "shop/__init__.py"), position=0 if how == "first" else 99)
        (site / "shop_finder.py").write_text(code)
        (site / "shop.pth").write_text("import shop_finder\n")
        monkeypatch.setattr(sys, "meta_path", list(sys.meta_path))
        exec(code, {})
    project.write(".gitignore", ".venv/\n")


def test_the_baseline_has_its_revisions_files_and_todays_data(project):
    regressed(project)
    run = project.run()
    assert_caught(run)
    assert run.check("main", "evidence")["details"]["commit"] == project.git("rev-parse", "main").strip()
    assert "both arms are identical" not in run.text

    project.csv("data.csv", id=range(10), label=["a"] * 9 + ["b"])
    run = project.run()
    assert (run.code, run.value("main", "accuracy"), run.value("pr", "accuracy")) == (0, 0.6, 0.9)


@pytest.mark.parametrize("how", ["path", "first"])
def test_an_editable_model_is_not_compared_with_itself(project, monkeypatch, how):
    pytest.importorskip("torch")
    project.write("score.json", '{"accuracy": 1.0}')
    project.write(
        "task.yaml",
        """
        metric: {id: accuracy}
        evaluation:
          components:
            - {kind: measurement, id: size, measurement: total_parameter_count, direction: lower}
          constraints:
            - {component: size, op: "<=", threshold: baseline}
        candidates:
          main: {model: "shop.net:build", metrics: score.json, git: main}
          pr: {model: "shop.net:build", metrics: score.json}
          early: {model: "shop.net:build", metrics: score.json, git: main~1}
        baseline: main
        gate: [pr]
        """,
    )
    install(project, monkeypatch, how)
    project.commit()
    project.write("src/shop/__init__.py", "LAYERS = 2")
    project.write(
        "src/shop/net.py",
        """
        from torch import nn
        from . import LAYERS
        def build(): return nn.Sequential(*(nn.Linear(4, 4) for _ in range(LAYERS)))
        """,
    )
    project.commit()
    project.write("src/shop/__init__.py", "LAYERS = 3")
    run = project.run()
    assert (run.code, run.value("main", "size"), run.value("pr", "size")) == (1, 40, 60), run.text
    assert run.statuses == {"main": "eligible", "pr": "rejected", "early": "invalid"}
    assert (
        "`shop` would be imported from the working tree, not from main~1" in run.check("early", "evidence")["message"]
    )


@pytest.mark.parametrize(("how", "folder"), [("path", "src"), ("path", "lib"), ("first", "src"), ("last", "lib")])
def test_an_editable_command_is_not_compared_with_itself(project, monkeypatch, how, folder):
    contract(project, COMMAND)
    project.write("run.py", RUN)
    install(project, monkeypatch, how, folder)
    project.commit()
    project.write(f"{folder}/shop/__init__.py", f"LABELS = {LABELS}")
    assert_unusable(project.run(), "`shop` would be imported from the working tree, not from main", "lacks the module")
    project.commit()
    project.write(f"{folder}/shop/__init__.py", f"LABELS = {WORSE}  # another size, or the cached bytecode stays")
    assert_caught(project.run())


def test_a_module_that_only_the_working_tree_has_built_is_not_quietly_missed(project):
    contract(project, COMMAND)
    project.write("run.py", RUN)
    project.write("shop/__init__.py", f"try:\n    from .built import LABELS\nexcept Exception:\n    LABELS = {WORSE}")
    project.write("shop/built.py", f"LABELS = {LABELS}")
    project.write(".gitignore", "built.py")
    project.commit()
    assert_unusable(
        project.run(), "`shop.built` would be imported from the working tree", "`setup` command that builds"
    )


def test_a_program_on_the_path_is_the_revisions(project, monkeypatch):
    contract(project, 'command: [solver, "{output}"]')
    predict(project, LABELS, "good.csv")
    predict(project, WORSE, "bad.csv")
    project.write("bin/solver", '#!/bin/sh\ncp good.csv "$1"\n').chmod(0o755)
    project.commit()
    project.write("bin/solver", '#!/bin/sh\ncp bad.csv "$1"\n')
    monkeypatch.setenv("PATH", str(project.path / "bin"), prepend=os.pathsep)
    assert_caught(project.run())


def test_an_environment_that_is_linked_into_the_project(project, monkeypatch, tmp_path):
    contract(project, COMMAND)
    project.write("run.py", "import library" + RUN)
    project.write("shop.py", f"LABELS = {LABELS}")
    project.commit()
    project.write("shop.py", f"LABELS = {WORSE}")
    (tmp_path / "site-packages").mkdir()
    (tmp_path / "site-packages/library.py").touch()
    (project.path / ".venv").symlink_to(tmp_path)
    monkeypatch.setenv("PYTHONPATH", str(project.path / ".venv/site-packages"))
    project.write("task.yaml", (project.path / "task.yaml").read_text() + "pass_env: [PYTHONPATH]")
    assert_caught(project.run())


def test_a_project_under_pythons_prefix(project, monkeypatch):
    """As /usr/src/app is in a container."""
    regressed(project)
    for name in ("prefix", "base_prefix"):
        monkeypatch.setattr(sys, name, str(project.path.parent))
    assert_caught(project.run())


@pytest.mark.parametrize("key", ["predictions: p.csv", "predictions: good.csv, checkpoint: p.csv"])
def test_an_ignored_file_is_never_replaced_by_todays(project, key):
    contract(project, key)
    project.write(".gitignore", "p.csv\n")
    predict(project, LABELS)
    predict(project, LABELS, "good.csv")
    project.commit()
    assert_unusable(project.run(), "p.csv is not in main (is it git-ignored", "commit it, or have a `setup` command")


def test_a_link_to_todays_file_is_refused(project):
    contract(project)
    predict(project, LABELS, "real.csv")
    (project.path / "p.csv").symlink_to(project.path / "real.csv")
    project.commit()
    assert_unusable(project.run(), "today's file is never used in its place")


def test_todays_link_does_not_choose_the_baselines_file(project):
    contract(project)
    predict(project, LABELS)
    predict(project, WORSE, "bad.csv")
    project.commit()
    (project.path / "p.csv").unlink()
    (project.path / "p.csv").symlink_to("bad.csv")
    assert_caught(project.run())


def test_an_lfs_pointer(project):
    contract(project, "predictions: p.csv, checkpoint: model.pt")
    predict(project, LABELS)
    project.write("model.pt", f"version https://git-lfs.github.com/spec/v1\noid sha256:{'0' * 64}\nsize 7\n")
    project.commit()
    project.write("model.pt", "weights")
    assert_unusable(project.run(), "main:model.pt is a Git LFS pointer", "git lfs pull")


@pytest.mark.parametrize("revision", ["origin/main", "main", "HEAD~1", "sha"])
def test_a_shallow_clone_gets_a_command_that_works(project, monkeypatch, tmp_path, revision):
    regressed(project)
    revision = project.git("rev-parse", "main").strip() if revision == "sha" else revision
    project.git("clone", "-q", "--depth=1", project.path.as_uri(), str(tmp_path / "clone"))
    run = run_in(project, monkeypatch, tmp_path / "clone", f"--eval-baseline={revision}")
    assert_unusable(run, f"the revision `{revision}` is unknown", "this clone is shallow", "fetch-depth: 0")
    subprocess.run(shlex.split(re.search(r"run `(git fetch[^`]*)`", run.text)[1]), check=True, capture_output=True)
    assert_caught(run_in(project, monkeypatch, tmp_path / "clone", f"--eval-baseline={revision}"))


def test_a_branch_that_only_the_remote_has(project, monkeypatch, tmp_path):
    regressed(project)
    project.git("clone", "-q", str(project.path), str(tmp_path / "clone"))
    assert_unusable(run_in(project, monkeypatch, tmp_path / "clone"), "has it only as `origin/main`")


@pytest.mark.parametrize(
    ("revision", "remedy"),
    [("mian", "check its spelling"), ("", "give a branch"), ("--all", "check its spelling"), ("main:p.csv", "")],
)
def test_an_unknown_revision(project, revision, remedy):
    regressed(project)
    assert_unusable(project.run(f"--eval-baseline={revision}"), f"the revision `{revision}` is unknown; {remedy}")


def test_a_tag_cannot_stand_in_for_a_branch(project):
    regressed(project)
    project.git("tag", "main", "HEAD")
    assert_unusable(project.run(), "`main` is ambiguous; write `refs/heads/main` or `refs/tags/main`")
    assert_caught(project.run("--eval-baseline=refs/heads/main"))


def test_no_repository_and_no_git(project, monkeypatch):
    contract(project)
    predict(project, LABELS)
    monkeypatch.setenv("GIT_CEILING_DIRECTORIES", str(project.path.parent))
    assert_unusable(project.run(), "needs a git repository; run it in a clone")
    monkeypatch.setenv("PATH", str(project.path))
    assert_unusable(project.run(), "install git")


def test_setup_runs_once_in_the_checkout(project, tmp_path):
    log = tmp_path / "log"
    contract(project, revision="main, setup: [sh, make.sh]")
    project.write("make.sh", f"ls -A > {log}.files; pwd >> {log}; cp good.csv p.csv")
    predict(project, LABELS, "good.csv")
    project.commit()
    project.write("make.sh", "exit 1")
    predict(project, WORSE)
    assert_caught(project.run())
    (folder,) = log.read_text().splitlines()
    assert not Path(folder).exists()
    assert ".git" not in log.with_suffix(".files").read_text().split()


@pytest.mark.parametrize(
    ("setup", "cause"),
    [("[sh, -c, 'echo no compiler; exit 3']", "| no compiler"), ("[no-such-tool]", "is `no-such-tool` installed")],
)
def test_a_failing_setup(project, setup, cause):
    regressed(project, revision=f"main, setup: {setup}")
    assert_unusable(project.run(), "`setup` must succeed in the checkout of main", cause)


def test_eval_baseline_moves_a_baseline_or_gives_it_a_revision(project):
    regressed(project)
    run = project.run("--eval-baseline=HEAD")
    assert (run.value("main", "accuracy"), "`main` is at HEAD, which holds the change itself" in run.text) == (
        0.5,
        True,
    )
    project.write("task.yaml", (project.path / "task.yaml").read_text().replace(", git: main", ""))
    assert_caught(project.run("--eval-baseline=main"))


def test_a_contract_in_a_subfolder(project, monkeypatch):
    regressed(project, folder="evals/my task/", source="predictions: ../my task/p.csv")
    assert_caught(project.run())
    assert_caught(run_in(project, monkeypatch, project.path / "evals/my task"))


def test_a_project_reached_through_a_link(project, tmp_path):
    regressed(project, folder="evals/task/")
    (tmp_path / "link").symlink_to(project.path / "evals/task")
    assert_caught(project.run(str(tmp_path / "link"), f"--rootdir={project.path}"))


def test_a_linked_and_sparse_worktree(project, monkeypatch, tmp_path):
    regressed(project, folder="evals/")
    project.git("worktree", "add", "-q", "--detach", str(tmp_path / "linked"))
    project.git("-C", str(tmp_path / "linked"), "sparse-checkout", "set", "evals")
    before = snapshot(project.path / ".git")
    assert_caught(run_in(project, monkeypatch, tmp_path / "linked", *ONLY_US))
    assert snapshot(project.path / ".git") == before


def test_identical_arms_are_named_even_if_files_were_touched(project):
    contract(project)
    predict(project, LABELS)
    weights = project.write("model.bin", b"\0\1\2")
    project.commit()
    os.utime(weights, (1, 1))
    run = project.run()
    assert (run.code, run.report["provenance"]["git_dirty"]) == (0, False)
    assert "both arms are identical" in run.text


def test_arms_with_different_untracked_files_are_not_called_identical(project):
    contract(project, revision="main, setup: [cp, good.csv, p.csv]")
    predict(project, LABELS, "good.csv")
    project.write(".gitignore", "p.csv\n")
    project.commit()
    predict(project, WORSE)
    run = project.run()
    assert_caught(run)
    assert "both arms are identical" not in run.text


def snapshot(folder):
    skipped = {"evalcontract-report", ".pytest_cache", ".benchmarks"}
    files = (path for path in folder.rglob("*") if path.is_file() and not skipped & set(path.parts))
    return {path: path.read_bytes() for path in files}


@pytest.mark.parametrize("inside_a_hook", [False, True])
def test_the_tree_index_and_branches_are_untouched(project, monkeypatch, inside_a_hook):
    regressed(project, revision="main, setup: [sh, -c, 'echo spoiled > data.csv; rm task.yaml']")
    project.git("config", "core.splitIndex", "true")
    project.write("notes.txt", "staged")
    project.git("add", "notes.txt")
    project.write("notes.txt", "edited")
    project.write("untracked.txt", "new")
    project.write(".git/hooks/post-index-change", f"#!/bin/sh\ntouch {project.path}/hook-ran\n").chmod(0o755)
    os.utime(project.path / "data.csv", (1, 1))  # invites git to refresh the index
    if inside_a_hook:
        monkeypatch.setenv("GIT_INDEX_FILE", str(project.path / ".git/index"))
        monkeypatch.setenv("GIT_DIR", ".git")
    before = snapshot(project.path)
    assert_caught(project.run(*ONLY_US))
    assert snapshot(project.path) == before


def is_gone(pid):
    for _ in range(200):
        state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True).stdout
        if not state.strip() or state.strip().startswith("Z"):
            return True
        time.sleep(0.05)
    return False


def test_a_dead_worker_is_named_and_a_live_one_is_ended(project, tmp_path, monkeypatch):
    monkeypatch.setenv("OWN_SERVER", "1")  # the tests' shared one outlives a run
    contract(project, 'predict: "system.py:predict"')
    text = (project.path / "task.yaml").read_text()
    project.write("task.yaml", text.replace("  pr:", '  live: {predict: "system.py:fine", git: main}\n  pr:'))
    project.write(
        "system.py",
        f"""
        import os
        def predict(rows):
            print("last words", flush=True)
            os._exit(0)
        def fine(rows):
            open({str(tmp_path / "pids")!r}, "w").write(f"{{os.getpid()}} {{os.getppid()}}")
            return {LABELS}
        """,
    )
    project.commit()
    project.write("system.py", f"def predict(rows): return {LABELS}")
    assert_unusable(project.run(), "its worker process died", "| last words")
    assert all(map(is_gone, (tmp_path / "pids").read_text().split()))


@pytest.mark.parametrize(
    ("during", "number"), [("setup", "SIGINT"), ("setup", "SIGTERM"), ("setup", "SIGHUP"), ("worker", "SIGTERM")]
)
def test_an_interrupted_run_leaves_nothing(project, tmp_path, scratch, during, number):
    pids = tmp_path / "pids"
    contract(project, 'predict: "hang.py:hang"', "main, setup: [python, hang.py]" if during == "setup" else "main")
    project.write(
        "hang.py",
        f"""
        import os, time
        def hang(rows=None):
            with open("{pids}.new", "w") as file:
                file.write(f"{{os.getpid()}} {{os.getppid()}}")
            os.rename("{pids}.new", "{pids}")
            time.sleep(40)
        if __name__ == "__main__":
            hang()
        """,
    )
    project.commit()
    # A shell starts background jobs with SIGINT ignored, nohup with SIGHUP, and children inherit that.
    project.write("conftest.py", "from signal import *\nsignal(SIGINT, default_int_handler)\nsignal(SIGHUP, SIG_DFL)")
    with subprocess.Popen([sys.executable, "-m", "pytest", "--eval-contract"], stdout=subprocess.DEVNULL) as process:
        try:
            while not pids.exists():
                assert process.poll() is None
                time.sleep(0.05)
            assert list(scratch.rglob("hang.py"))
            process.send_signal(getattr(signal, number))
            assert process.wait(20) == pytest.ExitCode.INTERRUPTED
        finally:
            process.kill()
    assert all(map(is_gone, pids.read_text().split()))


def test_merge_refuses_jobs_between_which_the_baseline_moved(project, capsys):
    regressed(project)
    project.run("--eval-allow-incomplete", "-k", "evidence", report="first")
    project.git("branch", "-f", "main", project.git("commit-tree", "main^{tree}", "-p", "main", "-m", "moved").strip())
    project.run("--eval-allow-incomplete", "-k", "evidence", report="second")
    assert main(["merge", "first", "second", "--output=all"]) == 2
    assert "revision main differs" in capsys.readouterr().err


@pytest.mark.parametrize("source", ['predict: "shop.py:predict"', COMMAND])
def test_a_variable_that_names_the_working_tree_names_the_checkout(project, monkeypatch, source):
    monkeypatch.setenv("SHOP_LABELS", str(project.path / "labels.txt"))
    contract(project, source)
    project.write("task.yaml", (project.path / "task.yaml").read_text() + "pass_env: [SHOP_LABELS]\n")
    project.write(
        "shop.py", "import os\nLABELS = list(open(os.environ['SHOP_LABELS']).read())\npredict = lambda rows: LABELS"
    )
    project.write("run.py", RUN)
    project.write("labels.txt", "".join(LABELS))
    project.commit()
    project.write("labels.txt", "".join(WORSE))
    assert_caught(project.run())


def test_a_candidates_own_import_path_is_redirected(project):
    contract(project, f"{COMMAND}, env: {{PYTHONPATH: {project.path / 'libs'}}}")
    project.write("run.py", RUN)
    project.write("libs/shop.py", f"LABELS = {LABELS}")
    project.commit()
    project.write("libs/shop.py", f"LABELS = {WORSE}")
    assert_caught(project.run())


def test_a_link_inside_a_checkpoint_folder_may_not_lead_to_today(project):
    project.write("weights/w.bin", "old")
    project.write("ck/config.json", "{}")
    (project.path / "ck/w.bin").symlink_to(project.path / "weights/w.bin")
    regressed(project, source="predictions: p.csv, checkpoint: ck")
    assert_unusable(project.run(), "ck is not in main")


def test_merge_refuses_jobs_between_which_code_was_edited(project, capsys):
    project.write("helper.py", "WORDS = 2")
    regressed(project)
    project.run(report="first")
    project.write("helper.py", "WORDS = 1")
    project.run(report="second")
    assert main(["merge", "first", "second", "--output=all"]) == 2
    assert "uncommitted Python code differs" in capsys.readouterr().err
