"""Limits on what a check prints, pinned tools, long checks, and how a contract states them."""

import io
import json

import jsonschema
import pytest

from pytest_evalcontract.cli import main
from pytest_evalcontract.contract.load import load
from pytest_evalcontract.contract.meaning import changes
from pytest_evalcontract.host import commands, progress
from pytest_evalcontract.host.files import WorkingTree
from pytest_evalcontract.tasks.registry import known_names

from support.experiments import PYTHON, check, contract, verdicts

ORDER = {"component": "order", "op": ">=", "threshold": 1.9}
ITEM = "check:physics:order>=1.9"
ARTIFACT = {"path": "a.nc", "reference": "b.nc", "numerical_tolerances": {"relative": 1e-6}}


def test_each_value_is_judged_and_what_is_no_value_fails(project):
    printed = {
        '{"order": 1.9, "scheme": "rk2", "other": NaN}': "order >= 1.9 holds",
        '{"order": 1.89}': "order >= 1.9 holds",
        '{"order": 1.85}': "order >= 1.9 does not hold\n  value      1.85 (printed by `physics`)\n"
        "  allowed    1.89 and above (1.9 with tolerance absolute 0.01)\n  short by   0.04",
        '{"orders": 2}': "`order` is not printed; did you mean `orders`?",
        '{"order": NaN}': "`order` is not finite: it is nan",
        '{"order": 1e999}': "`order` is not finite: it is inf",
        '{"order": true}': "`order` must be one number, but is a boolean",
        '{"order": [2]}': "`order` must be one number, but is an array",
        "done": "expected one JSON object",
    }
    physics = check("physics", "echo", constraints=[ORDER | {"tolerance": {"absolute": 0.01}}])
    contract(project, checks=[physics], candidates={f"c{n}": {"args": [text]} for n, text in enumerate(printed)})
    run = project.evaluate()
    for number, message in enumerate(printed.values()):
        assert message in run.check(f"c{number}", ITEM)["message"]
    assert list(verdicts(run).values()) == ["confirmed"] * 2 + ["refuted"] * 7
    assert run.check("c2", ITEM)["comparison"]["margin"] == pytest.approx(-0.04)


def test_the_worst_repeat_counts_and_a_failed_check_gives_no_value(project):
    project.write(
        "physics.py", """n = open("n", "a"); n.write("x"); print('{"order": %s}' % [2, 1, 2][n.tell() - 1])"""
    )
    project.write("ref.json", '{"order": 2}')
    numeric = {"kind": "numeric-compare", "reference": "ref.json", "tolerance": {"absolute": 5}, "repeat": 3}
    broken = check("broken", "false", constraints=[ORDER])
    contract(project, checks=[check("physics", constraints=[ORDER], **numeric), broken])
    run = project.evaluate()
    assert "1 (printed by `physics`, the worst of 3 runs)" in run.check("working-tree", ITEM)["message"]
    assert "order >= 1.9 has no value, because the check `broken` failed" in run.text


def test_a_key_that_is_never_finite_is_in_doubt(project):
    project.write("ref.json", payload := '{"a": [1e999], "b": [1e999, 1]}')
    numeric = {"kind": "numeric-compare", "reference": "ref.json", "tolerance": {"absolute": 0, "nonFinite": "match"}}
    contract(project, checks=[check("sum", "echo", payload, **numeric)])
    run = project.evaluate()
    assert (run.code, run.statuses) == (1, {"working-tree": "inconclusive"})
    assert (
        "check:sum is in doubt: no value of `a` was compared: every number is not finite, in ref.json too" in run.text
    )


def test_tools_act_like_other_pins(project, monkeypatch):
    monkeypatch.setenv("CFLAGS", "-O2 -g")
    tools = {
        "compiler": {"command": ["sh", "-c", "echo cc 13.2.0 >&2"], "contains": "13.2"},
        "flags": {"command": ["printenv", "CFLAGS"], "contains": "-O2"},
    }
    keys = {"checks": [check("physics", "echo", '{"order": 2}', constraints=[ORDER])], "pass_env": ["CFLAGS"]}
    contract(project, environment={"tools": tools}, **keys)
    assert project.evaluate().code == 0
    monkeypatch.setenv("CFLAGS", "-Ofast")
    contract(project, environment={"tools": tools | {"node": {"command": ["./absent"], "contains": "a100"}}}, **keys)
    run = project.evaluate()
    assert (run.code, verdicts(run)) == (1, {"working-tree": "inconclusive"})
    assert run.check("working-tree", ITEM)["outcome"] == "inconclusive"
    flags, node, *_ = run.contract["rules"]["deviations"]
    assert flags == "flags is pinned to -O2, but its command prints `-Ofast`"
    assert node.startswith("node is pinned to a100, but `./absent` cannot start")


def test_a_tools_script_is_protected_and_not_run_before_its_review(project):
    project.write("node.py", "print('a100')")
    tools = {"node": {"command": [*PYTHON, "node.py"], "contains": "a100"}}
    contract(project, checks=[check("unit", "true")], environment={"tools": tools})
    project.commit()
    project.write("node.py", "open('ran', 'w'); print('a100')")
    assert "node.py is changed" in project.evaluate("--eval-protect=main").text
    assert not (project.path / "ran").exists()


def test_a_terminal_shows_the_time_and_the_latest_output(project, monkeypatch):
    class Terminal(io.StringIO):
        def isatty(self):
            return True

        def write(self, text):
            if "step 2" in text:
                project.write("seen", "")
            return super().write(text)

    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(commands, "_SHOW_SECONDS", 0.01)
    project.write(
        "long.py", "import os\nprint('step 1\\nstep 2\\a', flush=True)\nwhile not os.path.exists('seen'): pass"
    )
    contract(project, checks=[check("long", timeoutMs=20_000)])
    token = progress.terminal.set(terminal := Terminal())
    try:
        assert project.evaluate().code == 0
    finally:
        progress.terminal.reset(token)
    assert "of at most 0:00:20  step 2\\x07" in terminal.getvalue()


@pytest.mark.parametrize(
    ("file", "keys", "fault"),
    [
        ("validation.yaml", {"checks": [check("a", timeoutMs=86_400_001)]}, "less than or equal to 86400000"),
        ("verifiers.yaml", {"version": 2, "checks": [check("a", timeoutMs=900_001)]}, "at most 900,000 in verifiers"),
        ("validation.yaml", {"checks": [check("a", constraints=[ORDER, ORDER])]}, "`order >= 1.9` is listed twice"),
        ("validation.yaml", {"checks": [check("a", constraints=[ORDER | {"threshold": "baseline"}])]}, "a number"),
        ("validation.yaml", {"checks": [check("a", constraints=[ORDER | {"each": "x"}])]}, "unknown key `each`"),
        ("validation.yaml", {"artifacts": [{"path": "a", "ignore": ["b"]}]}, "add `reference`"),
        ("validation.yaml", {"artifacts": [{"path": "a", "ranges": {"T": {}}}]}, "needs `lower`, `upper` or both"),
        ("validation.yaml", {"artifacts": [{"path": "a", "ranges": {"T": {"lower": 1, "upper": 0}}}]}, "above `upper`"),
        (
            "validation.yaml",
            {
                "artifacts": [
                    ARTIFACT | {"ignore": ["T*"], "numerical_tolerances": {"ulp": 1, "keys": {"T": {"ulp": 2}}}}
                ]
            },
            "`keys` gives bounds to `T`, which `ignore` leaves out",
        ),
    ],
)
def test_faults(project, capsys, file, keys, fault):
    contract(project, file, **keys)
    assert main(["check", file]) == 1
    assert fault in capsys.readouterr().out


def test_a_companion_holds_the_new_keys_which_are_explained_and_protected(project, capsys):
    contract(project, version=1, artifacts=[{"path": "a.nc", "numerical_tolerances": {"relative": 1e-6}}])
    contract(project, "verifiers.yaml", version=1, checks=[check("physics")])
    contract(project, "verifiers.pytest.yaml", checks=[{"id": "physics", "constraints": [ORDER]}])
    old = load(project.path / "validation.yaml", WorkingTree(), known_names())
    own = {"ignore": ["d*"], "ranges": {"T": {"lower": 0}}, "numerical_tolerances": {"keys": {"T": {"ulp": 2}}}}
    keys = {
        "artifacts": [{"path": "a.nc", "reference": "b.nc"} | own],
        "checks": [check("long", timeoutMs=86_400_000)],
        "environment": {"tools": {"cc": {"command": ["cc", "-v"], "contains": "13"}}},
    }
    contract(project, "validation.pytest.yaml", **keys)
    contract(project, "verifiers.pytest.yaml", checks=[{"id": "physics", "constraints": [ORDER | {"threshold": 1}]}])
    assert main(["check", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["blocks"][2:] == [
        "check physics: order >= 1",
        "artifact a.nc, ignoring d*",
        "artifact a.nc: T must be finite, and 0 and above",
        "artifact a.nc: T must be within ulp 2 of the reference",
        "the pinned cc: `cc -v` must print `13`",
    ]
    moved = "\n".join(changes(old, load(project.path / "validation.yaml", WorkingTree(), known_names())))
    for label in "ignore", "ranges.T.lower", "keys.T.ulp", "tools.cc.contains", "check physics: constraints":
        assert label in moved
    main(["schema", "validation"])
    validator = jsonschema.Draft202012Validator(json.loads(capsys.readouterr().out))
    validator.validate(keys)
    assert not validator.is_valid({"artifacts": [{"path": "a", "ranges": {"T": {"low": 0}}}]})


def test_check_gives_each_components_meaning_units_and_range(project, capsys):
    said = {"meaning": "Error in temperature.", "units": "K", "range": {"lower": 0, "upper": 5}}
    component = {"kind": "metric", "id": "error", "metric": "mae"} | said
    keys = {"metric": {"id": "mae"}, "secondary_metrics": [{"id": "rmse"}], "evaluation": {"components": [component]}}
    contract(project, "task.yaml", **keys)
    assert main(["check", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["components"] == [
        {"id": "rmse", "direction": "lower", "meaning": None, "units": None, "range": None},
        {"id": "error", "direction": "lower"} | said,
    ]
    main(["check"])
    assert "  error (lower is better, in K, from 0 to 5): Error in temperature.\n" in capsys.readouterr().out
