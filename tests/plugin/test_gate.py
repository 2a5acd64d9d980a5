"""The verdict at the end of a run: nothing that deselects, skips or reorders items can make it green."""

import json
import re
import xml.etree.ElementTree as ElementTree

import pytest

from support import timed_project
from support.timed_project import CLOCK

SIZED = """
metric: {id: accuracy}
secondary_metrics: [{id: size, direction: lower}]
evaluation:
  constraints:
    - {component: size, op: "<=", threshold: 100}
candidates:
  big: {metrics: big.json}
  small: {metrics: small.json}
"""


@pytest.fixture
def sized(project):
    """The top scorer breaks a size limit."""
    project.write("task.yaml", SIZED)
    project.write("big.json", '{"accuracy": 0.99, "size": 500}')
    project.write("small.json", '{"accuracy": 0.9, "size": 50}')
    return project


def failures(project):
    cases = ElementTree.parse(project.path / "junit.xml").iter("testcase")
    return {case.get("name"): case.find("failure").text for case in cases if case.find("failure") is not None}


def test_a_failure_shows_line_value_and_limit_without_frames(sized):
    run = sized.run()
    assert (run.code, run.report["status"], run.contract["winner"]) == (1, "failed", "small")
    run.result.stdout.fnmatch_lines(
        [
            "task.yaml:5: big: size <= 100 does not hold",
            "  value      500",
            "  allowed    100 and below (no tolerance)",
            "  over by    400",
        ],
        consecutive=True,
    )
    assert "pytest_evalcontract" not in run.text


@pytest.mark.parametrize(("gate", "code"), [("any", 0), ("[small]", 0), ("[big]", 1), ("[big, small]", 1)])
def test_gate_says_who_must_be_eligible(sized, gate, code):
    sized.write("task.pytest.yaml", f"gate: {gate}")
    run = sized.run("-rx")
    assert run.code == code
    assert ("XFAIL task.yaml::big::size<=100" in run.text) == (code == 0)


def test_gate_any_fails_when_none_is_eligible(sized):
    sized.write("task.pytest.yaml", "gate: any")
    sized.write("small.json", '{"accuracy": 0.9, "size": 101}')
    run = sized.run()
    assert run.code == 1
    assert "no candidate is eligible" in run.text


@pytest.mark.parametrize(
    "args",
    [["-k", "accuracy"], ["-x"], ["--benchmark-only"], ["-m", "eval_health"], ["task.yaml::small"], ["-k", "nothing"]],
)
def test_a_part_of_the_items_is_never_green(sized, args):
    run = sized.run(*args)
    assert (run.code, run.contract["winner"]) == (1, None)
    assert re.search(r"not run:\n    \w+: \S+ \(", run.text)


def test_last_failed_is_not_a_full_run(sized):
    sized.run()
    assert sized.run("--lf").code == 1
    sized.write("big.json", '{"accuracy": 0.99, "size": 5}')
    run = sized.run("--lf")
    assert (run.code, run.report["status"], run.contract["winner"]) == (1, "partial", None)


def test_last_failed_does_not_lose_another_contract(sized):
    sized.write("other/task.yaml", "metric: {id: accuracy}\ncandidates: {a: {metrics: ../small.json}}")
    sized.run()
    run = sized.run("--lf")
    assert {c["path"]: c["status"] for c in run.report["contracts"]} == {
        "other/task.yaml": "partial",
        "task.yaml": "failed",
    }


def test_allow_incomplete_waives_gaps_and_never_failures(sized):
    run = sized.run("-k", "accuracy or gate", "--eval-allow-incomplete")
    assert (run.code, run.report["status"]) == (0, "partial")
    assert "partial (allowed by --eval-allow-incomplete)" in run.text
    assert sized.run("-m", "cuda", "--eval-allow-incomplete").code == 0
    assert sized.run("-k", "size", "--eval-allow-incomplete").code == 1


def test_an_item_alone_shows_that_its_candidate_is_invalid(sized):
    sized.write("small.json", "{")
    run = sized.run("task.yaml::small::size<=100", "--eval-allow-incomplete")
    assert (run.code, run.statuses["small"]) == (1, "invalid")


MARK_ALL = """
import pytest
def pytest_collection_modifyitems(items):
    for item in items:
        item.add_marker(pytest.mark.{})
"""


@pytest.mark.parametrize(
    ("conftest", "args"),
    [
        (MARK_ALL.format("xfail"), []),
        (MARK_ALL.format("xfail(run=False)"), []),
        (MARK_ALL.format("skip"), []),
        ("", ["--deselect", "task.yaml::gate"]),
        ("", ["--ff"]),
        ("def pytest_collection_modifyitems(items): items.clear()", []),
        ("def pytest_collection_modifyitems(items): items.reverse()", []),
        ("def pytest_sessionfinish(session): session.exitstatus = 0", []),
        ("import pytest\ndef pytest_runtest_setup(): pytest.exit('enough', returncode=0)", []),
        ("import pytest\n@pytest.fixture(autouse=True)\ndef off(): pytest.skip('off')", []),
    ],
)
def test_a_broken_constraint_cannot_be_hidden(sized, conftest, args):
    sized.run()
    sized.write("conftest.py", conftest)
    run = sized.run("--junitxml=junit.xml", *args)
    assert run.code == 1
    assert failures(sized)
    assert run.report["status"] != "passed"


def test_the_gate_item_runs_last_in_any_order(sized):
    sized.write("big.json", '{"accuracy": 0.99, "size": 5}')
    sized.write("test_z.py", "def test_z(): pass")
    sized.write("conftest.py", "def pytest_collection_modifyitems(items): items.reverse()")
    run = sized.run("-v")
    assert run.code == 0
    assert re.findall(r"(\S+) PASSED", run.text)[-1] == "task.yaml::gate"


@pytest.mark.parametrize("how", ["marker", "--benchmark-only"])
def test_a_skip_points_at_the_yaml_line(sized, how):
    sized.write("conftest.py", MARK_ALL.format("skip(reason='later')") if how == "marker" else "")
    run = sized.run("-rs", *([] if how == "marker" else [how]))
    assert run.code == 1
    run.result.stdout.fnmatch_lines(["SKIPPED [[]2[]] task.yaml:5: *"])


@pytest.mark.parametrize("flag", ["--collect-only", "--setup-only", "--setup-plan"])
def test_looking_gives_no_verdict(sized, flag):
    run = sized.run(flag)
    assert (run.code, run.report) == (0, None)
    assert not (sized.path / "evalcontract-report").exists()


@pytest.mark.parametrize(
    "entries",
    [
        "candidates: {main: {metrics: small.json}}\nbaseline: main",
        "candidates: {a: {metrics: small.json}}\ngate: []",
        "",
    ],
)
def test_nothing_required_is_a_failure(sized, entries):
    sized.write("task.yaml", "metric: {id: accuracy}\n" + entries)
    run = sized.run()
    assert (run.code, run.report["status"]) == (1, "failed")
    assert "nothing was checked" in run.text


@pytest.mark.parametrize(("conftest", "args"), [("import absent_module", []), ("", ["--no-such-flag"])])
def test_a_run_that_never_starts_leaves_no_older_report(sized, conftest, args):
    assert sized.run().report is not None
    sized.write("conftest.py", conftest)
    run = sized.run(*args)
    assert (run.code, run.report) == (pytest.ExitCode.USAGE_ERROR, None)


def test_finding_no_contract_says_where_it_looked(project):
    project.write("test_unit.py", "def test_unit(): pass")
    run = project.run()
    assert run.code == pytest.ExitCode.USAGE_ERROR
    assert f"found no contract: it looked for task.yaml and validation.yaml in {project.path}" in run.text


def test_a_named_test_file_does_not_bring_its_neighbour(sized):
    sized.write("test_unit.py", "def test_unit(): pass")
    assert "found no contract" in sized.run("test_unit.py").text


@pytest.mark.parametrize("args", [[], ["tests"], ["."]])
def test_required_folders_cannot_be_ignored(project, args):
    project.write("pytest.ini", "[pytest]\ntestpaths = tests\nevalcontract_paths = evals")
    project.write("tests/test_unit.py", "def test_unit(): pass")
    project.write("evals/deep/task.yaml", SIZED)
    project.write("evals/conftest.py", "collect_ignore_glob = ['*']")
    project.write("conftest.py", "collect_ignore = ['evals']")
    run = project.run(*args)
    assert (run.code, run.contract["path"]) == (1, "evals/deep/task.yaml")
    assert "big.json does not exist" in run.text
    assert "evals/deep/task.yaml::big::evidence" in run.text


def test_options_without_the_switch_are_refused(sized):
    result = sized.pytester.runpytest_inprocess("--eval-protect=main")
    assert result.ret == pytest.ExitCode.USAGE_ERROR
    result.stderr.fnmatch_lines(["*--eval-protect has no effect without --eval-contract"])


def test_a_report_folder_is_not_taken_for_the_project(sized, tmp_path):
    for _ in range(2):
        sized.pytester.runpytest_inprocess("--eval-contract", "--eval-report", str(tmp_path))
        assert json.loads((tmp_path / "report.json").read_text())["contracts"][0]["path"] == "task.yaml"


def test_plain_pytest_is_left_alone(sized):
    sized.write(
        "test_unit.py",
        """
        import sys
        def test_imports():
            assert not {"torch", "numpy", "polars", "pydantic", "yaml", "rich"} & sys.modules.keys()
        """,
    )
    before = {path.name for path in sized.path.iterdir()}
    sized.pytester._monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    result = sized.pytester.runpytest_subprocess("-q", "-p", "evalcontract", "-p", "no:cacheprovider")
    result.assert_outcomes(passed=1)
    assert "contract" not in result.stdout.str()
    assert {path.name for path in sized.path.iterdir()} - before <= {
        "stdout",
        "stderr",
        "runpytest-0",
        "runpytest-current",
    }


def test_fixtures_of_every_kind_reach_the_items(sized):
    sized.write("big.json", '{"accuracy": 0.99, "size": 5}')
    sized.write(
        "conftest.py",
        """
        import pytest
        @pytest.fixture(autouse=True, params=[1, 2])
        def each(request):
            return request.param
        @pytest.fixture(autouse=True, scope="module")
        def once():
            print("module fixture")
        """,
    )
    run = sized.run("-s")
    assert (run.code, run.text.count("module fixture")) == (0, 1)


def test_a_fixture_that_raises_is_an_error_in_the_report(sized):
    sized.write("conftest.py", "import pytest\n@pytest.fixture(autouse=True)\ndef db(): raise OSError('no database')")
    run = sized.run("--eval-allow-incomplete")
    assert (run.code, run.report["status"]) == (1, "failed")
    assert "no database" in run.check("small", "evidence")["message"]


def test_the_four_hooks(project):
    project.csv("data.csv", label=[0, 1, 1])
    project.csv("p.csv", prediction=[0, 1, 0])
    project.write(
        "task.yaml",
        """
        metric: {id: errors, direction: lower}
        data: {path: data.csv, label: label}
        task_health: {roster: [{gate_id: long, check: enough, disposition: blocking, parameters: {rows: 3}}]}
        """,
    )
    project.write(
        "conftest.py",
        """
        def pytest_evalcontract_candidates(path):
            return {"found": {"predictions": path.with_name("p.csv")}}
        def pytest_evalcontract_metrics():
            return {"errors": lambda y_true, y_pred: (y_true != y_pred).sum()}
        def pytest_evalcontract_health_checks():
            return {"enough": lambda y_true, y_pred, rows: (len(y_pred) >= rows, "counted")}
        def pytest_evalcontract_report(report):
            print("hook saw", report["contracts"][0]["winner"])
        """,
    )
    run = project.run()
    assert (run.code, run.value("found", "errors")) == (0, 1)
    assert run.check("found", "health:long")["outcome"] == "passed"
    assert "long: counted" in (run.folder / "changes/index.html").read_text()
    assert "hook saw found" in run.text


@pytest.mark.parametrize(
    ("args", "remedy"),
    [
        (["--benchmark-disable"], "remove --benchmark-disable"),
        (["--benchmark-skip"], "remove --benchmark-skip"),
        (["-p", "no:benchmark"], "remove `-p no:benchmark`"),
    ],
)
def test_switched_off_benchmarks_are_not_a_pass(project, args, remedy):
    timed_project.write(project, slow={"ms": 9})
    run = project.run(*args)
    assert (run.code, run.statuses) == (1, {"slow": "incomplete"})
    for check in ("measure:latency", "latency<=5"):
        assert re.fullmatch(f"not measured: .*{remedy}.*", run.check("slow", check)["message"])


def test_latency_reaches_junit_and_the_benchmark_outputs(project):
    timed_project.write(project, slow={"ms": 9}, fast={"ms": 2})
    project.write("conftest.py", "def pytest_benchmark_generate_machine_info(): return {'cpu': 'any'}")
    run = project.run(*CLOCK, "--junitxml=junit.xml", "--benchmark-json=bench.json", "-W", "error")
    assert (run.code, run.statuses) == (1, {"slow": "rejected", "fast": "eligible"})
    assert re.search(r"value +9 ms.*\n +allowed +5 and below", failures(project)["latency<=5"])
    rows = json.loads((project.path / "bench.json").read_text())["benchmarks"]
    assert {row["name"]: (row["stats"]["median"], row["stats"]["rounds"]) for row in rows} == {
        "slow: latency": (pytest.approx(0.009), 50),
        "fast: latency": (pytest.approx(0.002), 50),
    }


def test_a_candidate_is_evaluated_once_in_any_order(project):
    timed_project.write(project, a={"name": "a"}, b={"name": "b", "wrong": 1})
    project.write(
        "conftest.py", "import random\ndef pytest_collection_modifyitems(items): random.Random(3).shuffle(items)"
    )
    run = project.run(*CLOCK)
    assert run.ranks == {"a": 1, "b": 2}
    assert sorted((project.path / "evaluated.log").read_text().splitlines()) == ["a None", "b None"]


def test_a_percentage_does_not_pass_for_a_ratio(sized):
    sized.write("big.json", '{"accuracy": 55.0, "size": 5}')
    run = sized.run()
    assert (run.code, "it is 55, but accuracy is at most 1" in run.text) == (1, True)
    sized.write("task.yaml", SIZED.replace("{id: accuracy}", "{id: accuracy, key: accuracy}"))
    assert sized.run().value("big", "accuracy") == 55


def test_an_error_in_teardown_reaches_the_report(sized):
    sized.write("big.json", '{"accuracy": 0.5, "size": 5}')
    sized.write("conftest.py", "import pytest\n@pytest.fixture(autouse=True)\ndef leaky():\n    yield\n    1 / 0")
    run = sized.run()
    assert (run.code, run.report["status"]) == (1, "failed")
    assert "ZeroDivisionError in its teardown" in run.check("small", "evidence")["message"]


@pytest.mark.parametrize(
    ("option", "file"), [("--eval-html=big.json", "big.json"), ("--eval-report=out", "out/report.json")]
)
def test_a_report_never_replaces_a_file_of_the_users(sized, option, file):
    path = sized.write(file, '{"accuracy": 1}')
    run = sized.run(option)
    assert (run.code, "which is not one of our reports" in run.text, path.read_text()) == (4, True, '{"accuracy": 1}')


def test_a_report_replaces_our_own(sized):
    assert [sized.run("--eval-html=page.html").code for _ in range(2)] == [1, 1]


def test_the_users_asserts_are_rewritten_and_the_plugins_are_not(sized):
    # pytest does this itself for a plugin that is installed from a wheel.
    sized.write("conftest.py", "import pytest\npytest.register_assert_rewrite('pytest_evalcontract')")
    sized.write(
        "test_unit.py",
        """
        from pytest_evalcontract.runner import session
        def test_ours():
            assert "@pytest_ar" not in vars(session)
        def test_theirs():
            assert 1 + 1 == 3
        """,
    )
    run = sized.run("-rA", process=True)
    assert "PASSED test_unit.py::test_ours" in run.text
    assert "assert (1 + 1) == 3" in run.text


def test_start_up_leaves_the_collector_and_the_import_hooks_as_they_were(sized):
    sized.write("conftest.py", "import gc, sys\nsys.before = gc.isenabled(), sys.meta_path[0]")
    sized.write(
        "test_unit.py",
        """
        import gc, sys
        def test_process():
            assert (gc.isenabled(), sys.meta_path[0]) == sys.before
        """,
    )
    assert "PASSED test_unit.py::test_process" in sized.run("-rA", process=True).text


def test_a_program_that_calls_pytest_has_nothing_frozen(sized, pytester):
    script = "import gc, pytest\npytest.main(['--eval-contract'])\nprint(gc.isenabled(), gc.get_freeze_count())"
    result = pytester.runpython_c(script)
    assert "evaluation contracts" in result.stdout.str()
    assert result.outlines[-1] == "True 0"
