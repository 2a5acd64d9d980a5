"""--eval-protect: what a pull request may change, and what it may not."""

import os
import re
import shutil
from hashlib import sha256

import pytest

from support import timed_project
from support.pull_request import LABELS, METRIC, ONE, SMALL, TASK, Change

HOOKED = "def pytest_evalcontract_candidates(): return {'extra': {'predictions': 'p.csv'}}\n"
VALIDATION = """\
checks:
  - {id: unit, description: Runs, command: [python, check.py], cwd: ., timeoutMs: 9000}
artifacts:
  - {path: out.npy, reference: ref.npy, numerical_tolerances: {absolute: 0.001}}
candidates:
  new: {}
notes: First words.
assume: {artifact_is_current:out.npy: The test writes it.}
"""


@pytest.fixture
def change(project):
    return Change(project)


def test_changes_to_the_contract_are_shown_by_meaning(change):
    change.branch()
    for old, new, shown in [
        ("0.9}", "0.85}", "constraint accuracy >=: threshold 0.9 -> 0.85"),
        ('    - {component: accuracy, op: ">=", threshold: 0.9}\n', "", "threshold 0.9 -> (none)"),
        ("baseline}", "baseline, tolerance: {absolute: 0.5}}", "tolerance.absolute (none) -> 0.5"),
        ("baseline}", "baseline, factor: 0.5}", "factor (none) -> 0.5"),
        ("blocking", "recording", "health varied: disposition blocking -> recording"),
        ("{id: accuracy}", "{id: accuracy, where: {label: a}}", "component accuracy: where.label (none) -> a"),
        ("scale: 1", 'scale: "1"', 'kwargs.scale 1 -> "1"'),
        ("scale: 1", "scale: 1, average: null", "kwargs.average (none) -> null"),
        ("data/truth.csv", "p.csv", "data: path data/truth.csv -> p.csv"),
        ("[pr, other]", "[other]", 'gate ["other", "pr"] -> ["other"]'),
        ("baseline: main", "baseline: other", "baseline main -> other"),
        ("git: main", "git: HEAD", "baseline main: git main -> HEAD"),
        (", git: main", "", "baseline main: git main -> (none)"),
        ("pr: {predictions: p.csv", "pr: {metrics: m.json", "candidate pr: source predictions -> metrics"),
        ("pr: {predictions: p.csv", "pr: {predictions: p.csv, git: main", "candidate pr: git (none) -> main"),
    ]:
        change.write("task.yaml", TASK)
        change.edit(old, new)
        change.is_refused(shown)


def test_a_required_candidate_keeps_its_presence_kind_and_revision(change):
    entries = '  net: {model: "net.py:build"}\n  tip: {predictions: p.csv, git: HEAD}\n'
    change.branch({"task.yaml": ONE + entries})
    change.write("task.yaml", SMALL + "candidates:\n  net: {metrics: m.json}\n  tip: {predictions: p.csv, git: main}")
    change.is_refused("net: source model -> metrics", "pr: source predictions -> (none)", "tip: git HEAD -> main")


def test_under_gate_any_a_newcomer_must_be_of_a_known_kind(change):
    change.branch({"task.yaml": "gate: any\n" + ONE})
    change.edit("  pr:", "  again: {predictions: p.csv}\n  pr:")
    change.is_free()
    change.write("claim.json", '{"accuracy": 1.0}')
    change.edit("  pr:", "  claim: {metrics: claim.json}\n  pr:")
    change.is_refused("candidate claim: source (none) -> metrics")


def test_comments_layout_order_and_new_candidates_are_free(change):
    change.branch({"data/more.bin": b"\0\1", "pytest.ini": "[pytest]\n"})
    first, second = re.findall(r"    - \{component.*\n", TASK)
    change.edit(
        first + second, f"    # why\n{second}    - threshold: 0.90\n      op: '>='\n      component: accuracy\n"
    )
    change.edit("[pr, other]", "[other, pr]")
    change.edit("blocking", "blocking, reason: it collapsed once")
    change.edit("  pr: {predictions: p.csv}", "  new: {predictions: p.csv}\n  pr: {predictions: q.csv}")
    shutil.copy(change.path / "p.csv", change.path / "q.csv")
    change.edit("return ONE", "return (ONE)  # always", "judge/metric.py")
    change.write("conftest.py", "def pytest_evalcontract_report(report): pass")
    change.write("pytest.ini", "[pytest]\naddopts = -ra\n")
    change.write("model.py", "LAYERS = 3")
    assert "accepted" not in change.is_free().text


def test_a_touched_binary_file_is_not_a_change(change):
    polars = pytest.importorskip("polars")
    polars.read_csv(change.path / "data/truth.csv").write_parquet(change.path / "truth.parquet")
    change.branch({"task.yaml": ONE.replace("data/truth.csv", "truth.parquet")})
    os.utime(change.path / "truth.parquet", (1, 1))
    change.is_free()


def test_the_comparison_is_with_the_merge_base(change, project):
    change.branch()
    project.git("checkout", "-q", "main")
    change.edit("0.9}", "0.9}  # why")
    change.edit("return ONE", "return ONE  # always", "judge/metric.py")
    change.write("model.py", "LAYERS = 3")
    project.commit()
    project.git("checkout", "-q", "feature")
    change.is_free()
    change.edit("0.9}", "0.85}")
    project.commit()
    change.is_refused("threshold 0.9 -> 0.85")


@pytest.mark.parametrize(
    ("name", "text", "shown"),
    [
        ("data/truth.csv", "id,label\n0,a\n", "data/truth.csv is changed (the data;"),
        ("judge/metric.py", "def score(*args, **kwargs): return 2", "judge/metric.py is changed (it computes score;"),
        ("judge/parts.py", "ONE = 2", "judge/parts.py is changed (judge/metric.py imports it;"),
        ("judge/parts/__init__.py", "ONE = 2", "judge/parts/__init__.py is changed"),
        ("judge/__init__.py", "import os", "judge/__init__.py is changed"),
        ("conftest.py", "def pytest_evalcontract_metrics(): return {}", "conftest.py is changed (it has a hook;"),
    ],
)
def test_data_and_judging_code(change, name, text, shown):
    change.branch()
    change.write(name, text)
    uncommitted = change.is_refused(shown)
    change.project.commit()
    assert change.is_refused(shown) == uncommitted


def test_every_way_to_name_judging_code(change, monkeypatch):
    task = """
    metric: {id: score, direction: higher, function: "scoring.main:score"}
    data: {path: data/truth.csv, id: id, label: label}
    task_health: {config: health/health.yaml}
    evaluator: {command: [python, -m, grader, --gold=gold, "{predictions}"]}
    evaluation:
      components:
        - {kind: measurement, id: ops, measurement: forward_flops, direction: lower, protocol: {inputs: "fixture:x"}}
    candidates:
      old: {command: [python, old.py, "{output}"]}
      pr: {command: [python, new.py, "{output}"]}
    baseline: old
    """
    edited = ["lib/far.py", "lazy.py", "health/check.py", "grader/__main__.py", "gold/a.txt", "plug.py", "old.py"]
    change.branch(
        dict.fromkeys([*edited, "optional.py", "new.py"], "")
        | {
            "task.yaml": task,
            "pytest.ini": "[pytest]\npythonpath = lib\nfilterwarnings = error\n",
            "src/scoring/main.py": "import far, optional, statistics\n'\\d'\nimportlib.import_module('lazy')",
            "health/health.yaml": 'roster: [{gate_id: g, function: "check.py:ok", disposition: blocking}]',
            "conftest.py": "pytest_plugins = ['plug']",
        }
    )
    for name in [*edited, "new.py", "src/statistics.py"]:
        change.write(name, "CHANGED = 1")
    (change.path / "optional.py").unlink()
    shown = [f"{name.removesuffix('/a.txt')} is changed" for name in [*edited, "src/statistics.py"]]
    change.is_refused(*shown, "optional.py is deleted")
    assert "new.py" not in change.run().text


def test_moving_the_health_file_to_another_function(change):
    roster = 'roster: [{gate_id: g, function: "check.py:ok", disposition: blocking}]'
    files = {"a/health.yaml": roster, "b/health.yaml": roster, "a/check.py": "", "b/check.py": ""}
    change.branch(files | {"task.yaml": ONE + "task_health: {config: a/health.yaml}"})
    change.edit("a/health", "b/health")
    change.is_refused("health g: folder a -> b")


@pytest.mark.parametrize("home", ["conftest.py", "hooks.py"])
def test_removing_a_hook_that_gave_a_required_candidate(change, home):
    change.branch({"task.yaml": ONE, "conftest.py": "pytest_plugins = ['hooks']", home: HOOKED})
    assert "extra" in change.is_free().statuses
    change.write(home, "")
    change.is_refused(f"{home} is changed (it has a hook;")


def test_a_hook_in_a_file_that_is_committed_and_ignored(change, project):
    change.branch()
    change.write("conftest.py", HOOKED)
    project.commit()
    change.write(".gitignore", "conftest.py")
    change.is_refused("conftest.py is changed (it has a hook;")


def test_a_hook_in_another_folder_is_free(change):
    change.branch({"tests/conftest.py": HOOKED})
    change.write("tests/conftest.py", "")
    change.is_free()


def test_sharing_the_baselines_file_does_not_release_it(change):
    change.project.csv("old.csv", id=range(10), prediction=LABELS)
    change.branch({"task.yaml": ONE + "  old: {predictions: old.csv}\nbaseline: old\n"})
    change.project.csv("old.csv", id=range(10), prediction=["a"] * 10)
    change.edit("  pr:", "  decoy: {predictions: old.csv}\n  pr:")
    change.is_refused("old.csv is changed (the baseline's;")


@pytest.mark.parametrize("link", ["data", "current", "v1/truth.csv"])
def test_links_on_the_way_to_the_data(change, link):
    path = change.path
    (path / "data").rename(path / "store")
    change.project.csv("v2/truth.csv", id=range(10), label=["a"] * 10)
    (path / "v1").mkdir()
    for name, target in {"data": "current", "current": "v1", "v1/truth.csv": "../store/truth.csv"}.items():
        (path / name).symlink_to(target)
    change.branch({"task.yaml": ONE})
    assert "cannot see" not in change.is_free().text
    (path / link).unlink()
    (path / link).symlink_to("../v2/truth.csv" if "/" in link else "v2")
    change.is_refused("data/truth.csv is changed")


def test_data_in_a_submodule(change, project):
    for args in (["init", "-q"], ["add", "-A"], ["commit", "-qm", "data"]):
        project.git("-C", "data", *args)
    change.branch({"task.yaml": ONE, ".gitmodules": '[submodule "data"]\npath = data\nurl = ./data\nignore = all\n'})
    assert "cannot see" not in change.is_free().text
    project.csv("data/truth.csv", id=range(10), label=["a"] * 10)
    project.git("-C", "data", "commit", "-qam", "easier")
    change.is_refused("data/truth.csv is changed")


def test_a_contract_that_is_a_link(change):
    (change.path / "task.yaml").symlink_to("rules.txt")
    change.branch({"task.yaml": None, "rules.txt": TASK})
    change.is_free()
    change.edit("0.9}", "0.85}", "rules.txt")
    change.is_refused("threshold 0.9 -> 0.85")


def test_what_git_lacks_is_named(change):
    change.branch({".gitignore": "data/\n", "task.yaml": ONE})
    change.write("new/task.yaml", ONE.replace("data/", "../data/").replace("p.csv", "../p.csv"))
    text = change.is_in_doubt("file_is_unchanged:data/truth.csv", "file_is_unchanged:../data/truth.csv").text
    assert "cannot see changes to data/truth.csv, which git lacks; commit it" in text
    assert "nothing to compare it with: the merge base of main lacks it" in text


@pytest.mark.parametrize(
    ("files", "shown"),
    [
        ({"tox.ini": "[pytest]\nevalcontract_paths = judge\naddopts = @flags"}, "evalcontract_paths data -> judge"),
        ({"flags": "--eval-allow-incomplete"}, "addopts (none) -> --eval-allow-incomplete"),
        ({"flags": "--eval-baseline\nHEAD"}, "addopts (none) -> --eval-baseline HEAD"),
        ({"pytest.ini": ""}, "evalcontract_paths data -> (none)"),
        ({"pyproject.toml": "[tool.pytest.ini_options]\naddopts = '--eval-replay=x'"}, "-> --eval-replay=x"),
        ({"pytest.toml": "[tool]\n[pytest]\naddopts = ['--eval-allow-noisy']"}, "-> --eval-allow-noisy"),
    ],
)
def test_ini_options(change, files, shown):
    change.branch({"tox.ini": "[pytest]\nevalcontract_paths = data\naddopts = @flags", "flags": "-ra"})
    for name, text in files.items():
        change.write(name, text)
    change.is_refused(shown)


def test_a_change_cannot_accept_itself(change):
    change.branch()
    change.edit("0.9}", "0.85}")
    change.write("pytest.ini", f"[pytest]\naddopts = --eval-accept-rules={change.is_refused()}")
    change.is_refused("addopts (none) -> --eval-accept-rules=")


SECOND = {"more/task.yaml": ONE.replace("data/", "../data/").replace("p.csv", "../p.csv")}


@pytest.mark.parametrize("how", ["deleted", "renamed", "disguised"])
def test_a_contract_that_is_gone(change, how):
    change.branch(SECOND)
    path = change.path / "more/task.yaml"
    {
        "deleted": path.unlink,
        "renamed": lambda: path.rename(path.with_suffix(".yml")),
        "disguised": lambda: path.write_text("apiVersion: tekton.dev/v1\n"),
    }[how]()
    token = change.is_refused("more/task.yaml", "the contract is deleted")
    change.is_free(f"--eval-accept-rules={token}")
    change.is_free("task.yaml")


def test_with_xdist(change, project):
    pytest.importorskip("xdist")
    change.branch(SECOND)
    change.edit("0.9}", "0.85}")
    (change.path / "more/task.yaml").unlink()
    run = project.run("--eval-protect=main", "-n1", process=True)
    assert run.code == 1
    assert "threshold 0.9 -> 0.85" in run.text
    assert "the contract is deleted" in run.text


def test_deleting_the_only_contract(change):
    change.branch()
    (change.path / "task.yaml").unlink()
    change.is_refused("the contract is deleted")


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("conftest.py", "collect_ignore = ['more']"),
        ("pytest.ini", "[pytest]\naddopts = --ignore=more"),
        ("pytest.ini", "[pytest]\nnorecursedirs = more"),
        ("pytest.ini", "[pytest]\ntestpaths = task.yaml"),
        ("more/pyvenv.cfg", ""),
    ],
)
def test_a_contract_that_is_hidden_from_collection(change, name, text):
    change.branch(SECOND)
    change.write(name, text)
    change.is_refused("more/task.yaml", "the contract is not collected")


def test_a_contract_that_main_does_not_collect_either(change):
    change.branch(SECOND | {"pytest.ini": "[pytest]\nnorecursedirs = more\n"})
    change.write("pytest.ini", "[pytest]\nnorecursedirs = more\naddopts = -ra")
    change.write("conftest.py", "X = 1")
    change.is_free()


def test_companions(change):
    rule = 'evaluation: {constraints: [{component: accuracy, op: ">=", threshold: 0.9}]}'
    change.branch({"task.yaml": ONE, "task.pytest.yaml": rule})
    change.edit("0.9", "0.85", "task.pytest.yaml")
    change.is_refused("threshold 0.9 -> 0.85")
    (change.path / "task.pytest.yaml").unlink()
    change.is_refused("threshold 0.9 -> (none)")
    change.write("task.yaml", ONE + rule)
    change.is_free()


@pytest.mark.parametrize("ignored", ["", "*.bin", "runs/"])
def test_starred_entries(change, ignored):
    def train(name):
        change.project.csv(f"runs/{name}.csv", id=range(10), prediction=LABELS)
        change.write(f"runs/{name}.bin", "weights")

    train("a")
    train("b")
    task = SMALL + 'candidates:\n  run: {predictions: "runs/*.csv", checkpoint: "runs/*.bin"}\nbaseline: run-a\n'
    task += "assume: {file_is_unchanged:runs/a.bin: Kept apart., file_is_unchanged:runs/a.csv: Kept apart.}\n"
    change.branch({"task.yaml": task, ".gitignore": ignored})
    train("c")
    assert set(change.is_free().statuses) == {"run-a", "run-b", "run-c"}
    change.edit('  run: {predictions: "runs/*.csv", checkpoint: "runs/*.bin"}', "  run-a: {metrics: m.json}")
    change.is_refused("candidate run-b: source predictions -> (none)")


def test_deleting_a_committed_match(change):
    for name in ("runs/a/out/p.csv", "runs/b/out/p.csv", "runs/.old/out/p.csv"):
        change.project.csv(name, id=range(10), prediction=LABELS)
    change.branch({"task.yaml": SMALL + 'candidates:\n  run: {predictions: "runs/*/out/p.csv"}'})
    change.is_free()
    shutil.rmtree(change.path / "runs/b")
    change.is_refused("candidate run-b: source predictions -> (none)")


def test_validation_contracts(change):
    numpy = pytest.importorskip("numpy")
    for name in ("out.npy", "ref.npy"):
        numpy.save(change.path / name, [1.0])
    change.branch({"task.yaml": None, "validation.yaml": VALIDATION, "check.py": "import solver", "solver.py": ""})
    change.edit("First words", "Other words", "validation.yaml")
    change.edit("Runs", "Still runs", "validation.yaml")
    change.write("solver.py", "FAST = True")
    change.is_free()
    change.edit("0.001", "0.1", "validation.yaml")
    change.edit("new: {}", "new: {args: [--skip], env: {FAST: x}}", "validation.yaml")
    change.write("check.py", "pass")
    numpy.save(change.path / "ref.npy", [2.0])
    change.is_refused(
        "absolute 0.001 -> 0.1",
        'candidate new: args (none) -> ["--skip"]',
        "candidate new: env.FAST (none) -> x",
        "check.py is changed",
        "ref.npy is changed",
    )


def test_the_conftest_of_a_check_that_runs_pytest(change):
    checks = "version: 1\nchecks: [{id: t, description: T, command: [pytest, unit/a.py], cwd: ., timeoutMs: 9000}]"
    change.branch({"task.yaml": None, ".clio-coder/verifiers.yaml": checks, "unit/a.py": ""})
    change.write("unit/conftest.py", "def pytest_sessionfinish(session): session.exitstatus = 0")
    change.is_refused("unit/conftest.py is changed", args=["--noconftest"])


def test_a_digest_accepts_exactly_one_change(change):
    change.branch()
    change.edit("0.9}", "0.85}")
    change.write("judge/parts.py", "ONE = 2")
    accept = [f"--eval-accept-rules={change.is_refused()}"]
    run = change.is_free(*accept)
    assert "accepted as" in run.text
    assert "threshold 0.9 -> 0.85" in run.text

    change.edit("0.85}", "0.85}  # agreed")
    change.project.csv("p.csv", id=range(10), prediction=["b", "a"] * 5)
    run = change.run(*accept)
    assert (run.code, run.statuses["pr"]) == (1, "rejected")

    change.write("judge/parts.py", "ONE = 3")
    change.is_refused(args=accept)
    change.write("judge/parts.py", "ONE = 2")
    change.edit("0.85}", "0.8}")
    change.is_refused("0.9 -> 0.8\n", args=accept)


def test_mending_a_broken_contract_needs_a_review(change):
    change.branch({"task.yaml": ONE + "constriants: []"})
    change.write("task.yaml", ONE)
    change.is_free(f"--eval-accept-rules={change.is_refused('the old contract cannot be read')}")


@pytest.mark.parametrize("flag", [("-k", "nothing"), ("--eval-allow-incomplete",), ("--deselect=task.yaml::gate",)])
def test_no_flag_lets_a_change_through(change, flag):
    change.branch()
    change.edit("0.9}", "0.85}")
    change.is_refused(args=flag)


def test_nothing_to_compare_with_is_a_failure(change, project, monkeypatch):
    def fails(cause, revision="main"):
        run = project.run(f"--eval-protect={revision}")
        assert (run.code, run.report["status"]) == (1, "failed")
        assert re.search(f"--eval-protect cannot compare the rules: .*{cause}", run.text)

    monkeypatch.setenv("GIT_CEILING_DIRECTORIES", str(project.path.parent))
    change.write("task.yaml", ONE)
    fails("needs a git repository")
    change.branch()
    fails("the revision `mian` is unknown", "mian")
    fails("the revision `` is unknown", "")
    project.commit()
    (project.path / ".git/shallow").write_text(project.git("rev-parse", "HEAD"))
    fails("have no merge base; this clone is shallow: run `git fetch --unshallow origin`")


SCORED = "metric: {id: score, direction: higher}\ndata: {public: p.csv}\ncandidates: {pr: {predictions: p.csv}}\n"
OLD = (
    SMALL
    + "candidates:\n  main: {predict: 'old.py:predict', kwargs: {words: a.json}}\n"
    + "  pr: {predictions: p.csv}\nbaseline: main"
)


@pytest.mark.parametrize(
    ("files", "edited"),
    [
        ({"judge/metric.py": METRIC + "COSTS = 'a.json'"}, "a.json"),
        ({"task.yaml": TASK.replace("scale: 1", "costs: a.json")}, "a.json"),
        ({"judge/parts.py": "import sys\nsys.path.insert(0, 'tools')\nfrom one import ONE"}, "tools/one.py"),
        (
            {"task.yaml": SCORED + 'evaluator: {command: [sh, -c, "python tools/one.py $0", "{predictions}"]}'},
            "tools/one.py",
        ),
        (
            {"task.yaml": SCORED + 'evaluator: {command: [sh, a.sh, "{predictions}"]}', "a.sh": "python tools/one.py"},
            "tools/one.py",
        ),
        ({"task.yaml": OLD, "old.py": ""}, "a.json"),
    ],
    ids=["string", "kwargs", "sys.path", "shell command", "shell script", "the baseline's kwargs"],
)
def test_a_file_that_judging_code_spells_out(change, files, edited):
    change.branch({"a.json": "1", "tools/one.py": "ONE = 1"} | files)
    change.edit("1", "2", edited)
    change.is_refused(f"{edited} is changed")


def test_the_import_path_in_the_ini_file(change):
    change.branch({"pytest.ini": "[pytest]\npythonpath = v1"})
    change.edit("v1", "v2", "pytest.ini")
    change.is_refused("ini: pythonpath v1 -> v2")


FINDING = """
    import os
    from pathlib import Path
    def pytest_addoption(parser):
        parser.addoption("--only", default="*")
    def pytest_evalcontract_candidates(config):
        files = Path(__file__).parent.glob(f"runs/{config.option.only}.{os.environ.get('SUFFIX', '*')}")
        return {file.stem: {"predictions" if file.suffix == ".csv" else "metrics": file} for file in files}
"""


@pytest.fixture
def hooked(change):
    for name in "ab":
        change.project.csv(f"runs/{name}.csv", id=range(10), prediction=LABELS)
    change.branch({"task.yaml": SMALL, "conftest.py": FINDING})
    return change


def test_a_hook_that_drops_a_candidate(hooked):
    (hooked.path / "runs/b.csv").unlink()
    token = hooked.is_refused("candidate b: source predictions -> (none)")
    hooked.is_free(f"--eval-accept-rules={token}")


def test_a_hook_that_gives_a_candidate_another_kind_of_source(hooked):
    (hooked.path / "runs/b.csv").unlink()
    hooked.write("runs/b.json", '{"accuracy": 1}')
    hooked.is_refused("candidate b: source predictions -> metrics")


def test_a_hook_may_add_candidates_and_choose_by_option_and_environment(hooked, monkeypatch):
    assert "--eval-protect cannot" not in hooked.is_free().text
    hooked.project.csv("runs/c.csv", id=range(10), prediction=LABELS)
    monkeypatch.setenv("SUFFIX", "csv")
    run = hooked.is_free("--only=[ac]", str(hooked.path))
    assert set(run.statuses) == {"a", "c"}
    assert "--eval-protect cannot" not in run.text


def test_a_hook_that_is_no_longer_loaded(change):
    change.branch({"task.yaml": ONE, "hooks.py": HOOKED, "pytest.ini": "[pytest]\npythonpath = .\naddopts = -p hooks"})
    change.edit("-p hooks", "-ra", "pytest.ini")
    change.is_refused("candidate extra: source predictions -> (none)")


def test_a_hook_that_cannot_answer_at_the_merge_base(change):
    change.write("local", "")
    change.branch({"conftest.py": HOOKED + "open('local').close()", ".gitignore": "local"})
    change.write("README", "")
    text = change.is_in_doubt("hooks_drop_no_candidate").text
    assert "cannot tell if a hook has dropped a candidate" in text
    assert "FileNotFoundError" in text


def commit_in(project, folder):
    for args in (["init", "-q", "-b", "main"], ["add", "-A"], ["commit", "-qm", "change"]):
        project.git("-C", folder, *args)


RULED = ONE + 'evaluation: {constraints: [{component: accuracy, op: ">=", threshold: 0.9}]}\n'


def write_contract_in(change, folder):
    change.write(f"{folder}/task.yaml", RULED)
    change.project.csv(f"{folder}/data/truth.csv", id=range(10), label=LABELS)
    change.project.csv(f"{folder}/p.csv", id=range(10), prediction=LABELS)


@pytest.mark.parametrize("folders", [["evals"], ["evals/inner", "evals"]])
def test_a_contract_in_a_submodule(change, project, folders):
    def bump():
        for folder in folders:
            commit_in(project, folder)

    home = folders[0]
    write_contract_in(change, home)
    bump()
    change.branch({"task.yaml": None})
    assert "--eval-protect" not in change.is_free().text
    change.write(f"{home}/README", "")
    change.edit("0,a", "0,b", f"{home}/p.csv")
    bump()
    change.is_free()
    change.edit("0.9}", "0.5}", f"{home}/task.yaml")
    change.edit("0,a", "0,b", f"{home}/data/truth.csv")
    uncommitted = change.is_refused("threshold 0.9 -> 0.5", f"{home}/data/truth.csv is changed")
    bump()
    project.commit()
    assert change.is_refused() == uncommitted


def test_a_submodule_that_is_the_rootdir(change, project):
    write_contract_in(change, "evals")
    change.write("evals/pytest.ini", "")
    commit_in(project, "evals")
    change.branch({"task.yaml": None})
    change.edit("0.9}", "0.5}", "evals/task.yaml")
    commit_in(project, "evals")
    run = change.run("evals")
    assert run.code == 1
    assert "threshold 0.9 -> 0.5" in run.text


def test_a_submodule_that_loses_its_contract_or_its_history(change, project):
    write_contract_in(change, "evals")
    commit_in(project, "evals")
    change.branch()
    (change.path / "evals/task.yaml").unlink()
    change.is_refused("evals/task.yaml", "the contract is deleted")
    shutil.rmtree(change.path / "evals/.git")
    commit_in(project, "evals")
    text = change.is_in_doubt("submodule_keeps_its_contracts:evals").text
    assert "cannot see whether a contract was deleted: this clone lacks commit" in text
    change.write("evals/task.yaml", ONE)
    run = change.run()
    assert run.code == 1
    assert "of the submodule evals; run `git -C evals fetch origin" in run.text


def test_a_health_file_in_a_submodule(change, project):
    roster = "roster: [{gate_id: varied, check: categorical_distinct_symbols, disposition: blocking}]"
    change.write("shared/health.yaml", roster)
    commit_in(project, "shared")
    change.branch({"task.yaml": ONE + "task_health: {config: shared/health.yaml}"})
    for setting in ("submodule.recurse", "grep.fullName", "grep.lineNumber", "diff.relative", "diff.noprefix"):
        project.git("config", setting, "true")
    assert "--eval-protect" not in change.is_free().text
    change.edit("blocking", "recording", "shared/health.yaml")
    change.is_refused("health varied: disposition blocking -> recording")


@pytest.mark.parametrize(
    ("arguments", "more", "unseen"),
    [
        ("out", "", False),
        ("--dir=out", "", False),
        ("--output, out/result", "", False),
        ("--truth, out/result", "", True),
        ("-o, out/result", f"inputs: [{{path: out/result, sha256: {sha256(b'').hexdigest()}}}]", False),
        ("--truth, out/result", f"inputs: [{{path: out/result, sha256: {sha256(b'').hexdigest()}}}]", False),
    ],
)
def test_what_git_ignores_is_a_doubt_unless_it_is_pinned_or_may_be_an_output(change, arguments, more, unseen):
    checks = f"checks: [{{id: a, description: A, command: ['true', {arguments}], cwd: ., timeoutMs: 9000}}]\n"
    change.write("out/result", "")
    change.branch({"task.yaml": None, "validation.yaml": checks + more, ".gitignore": "out/"})
    if unseen:
        assert "pin it under `inputs`" in change.is_in_doubt("file_is_unchanged:out/result").text
    else:
        change.is_free()


@pytest.mark.parametrize(
    ("name", "text", "shown"),
    [
        ("pytest.ini", "[pytest]\naddopts = --benchmark-timer=time.process_time", "(none) -> time.process_time"),
        ("tox.ini", "[pytest]\naddopts = --benchmark-timer time.thread_time", "(none) -> time.thread_time"),
        (
            "conftest.py",
            "def pytest_configure(config): config.option.benchmark_timer = 'time.process_time'",
            "conftest.py is changed (it may choose the clock;",
        ),
    ],
)
def test_another_clock(change, project, name, text, shown):
    timed_project.write(project, pr={})
    change.branch({"task.yaml": (change.path / "task.yaml").read_text(), **SECOND})
    change.write(name, text)
    change.is_refused(shown)
    change.is_free("more")  # it times nothing


def test_the_code_of_the_clock(change, project):
    timed_project.write(project, pr={})
    change.write("clock.py", "import fake\ndef now(): return fake.seconds")
    change.write("pytest.ini", "[pytest]\npythonpath = .\naddopts = --benchmark-timer=clock.now")
    change.branch({"task.yaml": (change.path / "task.yaml").read_text()})
    change.is_free()
    change.edit("seconds", "seconds / 100", "clock.py")
    change.is_refused("clock.py is changed (it is the clock;")
