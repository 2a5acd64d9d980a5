import json
import shutil

import pytest

from support import ROOT

torch = pytest.importorskip("torch")
pytest.importorskip("safetensors")

EXAMPLE = ROOT / "example_project"


@pytest.fixture
def example(project):
    """A copy without the solvers, which have a contract and tests of their own."""
    left_out = shutil.ignore_patterns("solvers", "evalcontract-report", "__pycache__", ".*")
    shutil.copytree(EXAMPLE, project.path, ignore=left_out, dirs_exist_ok=True)
    return project


def test_it_has_a_winner_a_rejected_model_and_an_invalid_one(example):
    run = example.run("--benchmark-json=timings.json")
    assert run.code == 0, run.text
    assert run.statuses == {"small": "eligible", "tiny": "eligible", "large": "rejected", "collapsed": "invalid"}
    assert run.value("large", "balanced_accuracy") > run.value("small", "balanced_accuracy") > 0.97
    assert "task.yaml: passed, winner: small" in run.text
    assert "large: parameters <= 10000 does not hold" in run.text
    assert "collapsed: not_collapsed: 1 distinct prediction" in run.text
    outcome = run.check("small", "measure:gpu_memory")["outcome"]
    assert outcome == ("passed" if torch.cuda.is_available() else "skipped")

    rows = json.loads((example.path / "timings.json").read_text())["benchmarks"]
    medians = {row["extra_info"]["candidate"]: row["stats"]["median"] * 1000 for row in rows}
    assert medians == pytest.approx({name: run.value(name, "latency") for name in ("tiny", "small", "large")})
    run.result.stdout.fnmatch_lines_random(
        ["*benchmark 'task.yaml: latency': 3 tests*", *(f"{name}: latency  * 50" for name in medians)]
    )


def test_no_luck_in_the_timings_changes_the_winner(example):
    """The winner's latency term is at its worst, and its rival's at its best."""
    example.write(
        "conftest.py",
        """
        import pytest

        @pytest.fixture(autouse=True)
        def step(request, monkeypatch):
            monkeypatch.setenv("STEP", "0.04" if "::small::" in request.node.nodeid else "1e-9")
        """,
    )
    example.write(
        "clock.py",
        """
        import os
        time = 0
        def now():
            global time
            time += float(os.environ.get("STEP", 1e-9))
            return time
        """,
    )
    example.pytester.syspathinsert()
    run = example.run("--benchmark-timer=clock.now")
    assert run.value("small", "latency") == pytest.approx(40)
    assert run.value("tiny", "latency") < 0.001
    assert (run.code, run.ranks["small"], run.ranks["tiny"]) == (0, 1, 2)
