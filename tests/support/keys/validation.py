"""The places of validation.yaml."""

import hashlib
from functools import partial

from pytest_evalcontract.contract.common import Tolerance, ValidationCandidate
from pytest_evalcontract.contract.validation import schema

from .places import FOLDER, LOG, SECTION, Beside, Together
from .places import Place as AnyPlace

Place = partial(AnyPlace, file="validation.yaml")

FILES = {
    "one.json": '{"ms": 1, "n": 1}',
    "two.json": '{"ms": 2, "n": 1.5}',
    "budget.json": '{"wallTimeMs": 0.001}',
    "roomy.json": '{"wallTimeMs": 60000}',
    "runs/first/log": "",
    "slow": f"#!/bin/sh\nsleep 0.2\ncat {FOLDER}/one.json\n",
    "noting": f"#!/bin/sh\necho $SEED $KEYED_OTHER $@ >> {LOG}\ncat {FOLDER}/one.json\n",
    # It prints 1 and 3 in turn.
    "swaying": f'#!/bin/sh\necho >> {LOG}\necho "{{\\"ms\\": $(($(wc -l < {LOG}) % 2 * 2 + 1))}}"\n',
    "out.csv": "t,u,v\n1,nan,0\n",
    "near.csv": "t,u,v\n1.5,nan,0\n",
}
PINNED = {"path": "one.json", "sha256": hashlib.sha256(FILES["one.json"].encode()).hexdigest()}
CHECK = {"id": "c", "description": "A check", "command": ["cat", "one.json"], "cwd": ".", "timeoutMs": 60000}
NUMERIC = CHECK | {"kind": "numeric-compare", "reference": "one.json", "tolerance": {"absolute": 0}}
BUDGET = CHECK | {"kind": "perf-budget", "budget": {"wallTimeMs": 60000}}
REPRODUCE = CHECK | {
    "kind": "reproduce",
    "inputs": [PINNED],
    "compare": "twice",
    "tolerance": {"absolute": 0},
    "environment": "copy",
}
SLOW, NOTING, SWAYING = ({"command": [f"{FOLDER}/{name}"]} for name in ("slow", "noting", "swaying"))
FLOOR = {"component": "ms", "op": ">=", "threshold": 2}
OBJECTIVE = {"check": "c", "metric": "ms", "direction": "lower", "trials": 6}
TRIAL = {"checks": [CHECK], "objective": OBJECTIVE, "thresholds": {"minimum": 5}}
COMPARED = {"path": "out.csv", "reference": "near.csv", "numerical_tolerances": {"absolute": 0, "nonFinite": "match"}}

# What is accepted and does nothing, which the reference pages must say.
IGNORED = {
    schema.ValidationFile: "version",
    schema.Verifier: "tags",
    schema.Runtime: "walltime",
    schema.Artifact: "preserve",
}
PROSE = {
    schema.ValidationFile: "task validators notes experiment outcome verdicts dead_ends",
    schema.Verifier: "description",
    schema.Environment: "notes",
}


def checking(check):
    return {"checks": [check]}


def verifier(base, refused, values=None):
    tried = {
        "id": "d",
        "command": ["false"],
        "cwd": "missing",
        "timeoutMs": Beside(SLOW, 1),
        "kind": Together(NUMERIC | {"reference": "two.json"}),
        "runs": "runs",
        "proof": "by induction",
        "reference": "two.json",
        "tolerance": {"absolute": 0, "keys": {"missing": {"absolute": 0}}},
        "inputs": ["missing"],
        "seed": Beside(NOTING, {"env": "SEED", "value": "1"}),
        "repeat": Beside(NOTING, 2),
        "provenance": [["echo", "seen"]],
        "budget": {"wallTimeMs": 0.001},
        "baseline": "budget.json",
        "environment": "worktree",
        "compare": {"reference": "two.json"},
        "units": {"ms": "s"},
        "shapes": {"ms": [3]},
        "constraints": [FLOOR],
    }
    name = f"kind {base.get('kind', 'command')}" + (" with a baseline" if "baseline" in base else "")
    return Place(name, schema.Verifier, checking, base, tried | (values or {}), refused)


def top(name, base, refused="", **options):
    tried = dict.fromkeys(["runtime", "artifacts", "environment", "objective", "candidates", "checks"], SECTION) | {
        "thresholds": {"minimum": 0.5},
        "metrics": {"n": {"semantics": "absolute", "tolerance": 0}},
        "inputs": [PINNED | {"sha256": "TODO"}],
        "baseline": "working-tree",
        "gate": "any",
        "scope": ["src"],
        "pass_env": ["KEYED_FILE"],
        "assume": Beside(
            checking(CHECK) | {"artifacts": [{"path": "out.csv"}]}, {"artifact_is_current:out.csv": "Yes."}
        ),
        "protect": ["notes.txt"],
    }
    return Place(name, schema.ValidationFile, dict, base, tried, refused, **options)


def candidate(name, contract, base, refused="", values=None, **options):
    tried = {
        "git": "no-such-revision",
        "setup": ["true"],
        "env": {"KEYED_OTHER": "1"},
        "timeout_seconds": 1e-9,
        "args": ["-o", "1"],
    }

    def around(entry):
        return contract | {"candidates": {"a": entry}}

    return Place(name, ValidationCandidate, around, base, tried | (values or {}), refused, **options)


def section(schema, around, base, refused="", **values):
    return Place("its only place", schema, around, base, values, refused)


def tolerance(name, schema, around, base, refused="", inert="", **values):
    """The numbers that it is asked of are 1 and 2, or 1 and 1.5."""
    tried = {"absolute": 9, "relative": 1e-9, "ulp": 1, "combine": "any"} | values
    return Place(name, schema, around, base, tried, refused, inert)


def comparing(bounds):
    return checking(NUMERIC | {"reference": "two.json", "tolerance": bounds})


def of_a_key(bounds):
    return comparing({"absolute": 0.5, "keys": {"ms": bounds}})


def of_an_artifact(bounds):
    return {"artifacts": [COMPARED | {"numerical_tolerances": bounds}]}


def of_a_variable(bounds):
    return of_an_artifact(COMPARED["numerical_tolerances"] | {"keys": {"t": bounds}})


def limiting(rule):
    return checking(CHECK | {"constraints": [rule]})


def of_a_limit(bounds):
    return limiting(FLOOR | {"tolerance": bounds})


def aiming_at(objective):
    """The threshold lies between the values that the check `swaying` prints, so it decides nothing."""
    check = CHECK | {"id": objective["check"]} | (SWAYING if objective["check"] == "swaying" else {})
    return {"checks": [check], "objective": objective, "thresholds": {"minimum": 2}}


def printing_the_seed(seed):
    command = ["printenv", "SEED"]
    return checking(NUMERIC | {"command": command, "seed": seed})


ONLY_INPUTS = {"inputs": [PINNED]}
NOT_COMPARED = "reference inputs seed repeat provenance"
NOT_REPRODUCED = "environment compare units shapes"
LOOSE, TWO_BOUNDS = {"absolute": 5}, {"absolute": 0, "relative": 5}
TIGHTER = {"absolute": 0}
PLACES = [
    verifier(CHECK, f"{NOT_COMPARED} {NOT_REPRODUCED} tolerance budget baseline"),
    verifier(NUMERIC, f"{NOT_REPRODUCED} proof budget baseline"),
    verifier(BUDGET, f"{NOT_COMPARED} {NOT_REPRODUCED} runs proof tolerance baseline"),
    verifier(
        CHECK | {"kind": "perf-budget", "baseline": "roomy.json"},
        f"{NOT_COMPARED} {NOT_REPRODUCED} runs proof budget",
        {
            "baseline": "budget.json",
            "tolerance": SECTION,
        },
    ),
    verifier(
        REPRODUCE,
        "runs proof reference budget baseline",
        {"inputs": [PINNED | {"sha256": "TODO"}], "cwd": "runs"},
    ),
    top("checks", checking(CHECK | {"command": ["printenv", "KEYED_FILE"]}), inert="protect"),
    top("only inputs", ONLY_INPUTS, "scope pass_env", only="scope pass_env"),
    top("under protection", checking(CHECK), only="protect", in_git=True, protected=True),
    candidate("checks", checking(CHECK | NOTING), {}, "setup timeout_seconds"),
    candidate("only artifacts", {"artifacts": [{"path": "out.csv"}]}, {}, "setup args env timeout_seconds"),
    candidate("only inputs", ONLY_INPUTS, {}, "git setup args env timeout_seconds"),
    tolerance(
        "one bound",
        schema.CheckTolerance,
        of_an_artifact,
        LOOSE | {"nonFinite": "match"},
        "combine",
        nonFinite="fail",
        keys={"t": TIGHTER},
        **TIGHTER,
    ),
    Place("CLIO Coder's", schema.CheckTolerance, comparing, LOOSE, {"combine": "any"}, inert="combine", only="combine"),
    Place("two bounds", schema.CheckTolerance, comparing, TWO_BOUNDS, {"combine": "any"}, only="combine"),
    Place(
        "with a reference",
        schema.Artifact,
        lambda artifact: {"artifacts": [artifact]},
        COMPARED,
        {"ignore": ["t"]},
        only="ignore",
    ),
    candidate(
        "a revision",
        checking(CHECK),
        {"git": "HEAD"},
        values={"setup": ["false"], "timeout_seconds": Beside({"setup": SLOW["command"]}, 0.001)},
        only="setup timeout_seconds",
        in_git=True,
    ),
    tolerance("one bound for a check's key", Tolerance, of_a_key, LOOSE, inert="combine", **TIGHTER),
    tolerance("one bound for a variable", Tolerance, of_a_variable, LOOSE, "combine", **TIGHTER),
    tolerance("one bound for a check's limit", Tolerance, of_a_limit, LOOSE, "combine", **TIGHTER),
    section(schema.CheckConstraint, limiting, FLOOR, component="n", op=">", threshold=1, tolerance={"relative": 1}),
    Place(
        "a limit of 0",
        schema.CheckConstraint,
        limiting,
        FLOOR | {"threshold": 0},
        {"component": "n", "op": ">", "threshold": 1, "tolerance": {"relative": 1}},
        "tolerance",
    ),
    section(
        schema.Budget,
        lambda budget: checking(BUDGET | {"budget": budget}),
        {"wallTimeMs": 0.001},
        wallTimeMs=60000,
        tolerance=SECTION,
    ),
    section(
        schema.Headroom,
        lambda room: checking(BUDGET | {"budget": {"wallTimeMs": 0.001, "tolerance": room}}),
        {},
        relative=1e9,
    ),
    Place(
        "a time budget",
        schema.CheckTolerance,
        lambda room: checking(CHECK | {"kind": "perf-budget", "baseline": "budget.json", "tolerance": room}),
        {"relative": 0},
        {"relative": 1e9, "absolute": 1, "ulp": 1, "combine": "any", "nonFinite": "match", "keys": {"ms": LOOSE}},
        "absolute ulp combine nonFinite keys",
    ),
    section(schema.Seed, printing_the_seed, {"env": "SEED", "value": FILES["one.json"]}, env="OTHER", value="{}"),
    section(schema.Input, lambda entry: {"inputs": [entry]}, PINNED, path="two.json", sha256="TODO"),
    section(
        schema.Against,
        lambda against: checking(REPRODUCE | {"compare": against}),
        {"reference": "one.json"},
        reference="two.json",
    ),
    section(
        schema.Runtime,
        lambda runtime: {"runtime": runtime, **ONLY_INPUTS},
        {"kind": "local"},
        kind="mpi",
        nodes=9999,
        ranks=9999,
        modules=["missing"],
    ),
    Place(
        "without a reference",
        schema.Artifact,
        lambda artifact: {"artifacts": [artifact]},
        {"path": "out.csv"},
        {
            "path": "near.csv",
            "format": "npy",
            "expected_dimensions": {"missing": 1},
            "expected_attributes": {"missing": "1"},
            "numerical_tolerances": LOOSE,
            "reference": "near.csv",
            "ignore": ["t"],
            "ranges": {"t": {"lower": 2}},
        },
        "ignore",
    ),
    section(
        schema.ValueRange,
        lambda limits: {"artifacts": [{"path": "out.csv", "ranges": {"t": limits}}]},
        {"lower": 0, "upper": 3},
        lower=2,
        upper=0.5,
    ),
    section(
        schema.Objective,
        aiming_at,
        OBJECTIVE,
        check="d",
        metric="n",
        direction="higher",
        trials=12,
        max_trials=Beside({"check": "swaying"}, 6),
    ),
    section(
        schema.Thresholds, lambda tiers: TRIAL | {"thresholds": tiers}, {"minimum": 5}, minimum=0.5, target=4, stretch=3
    ),
    section(
        schema.MetricLimit,
        lambda limit: TRIAL | checking(CHECK | SWAYING) | {"metrics": {"ms": limit}},
        {"semantics": "absolute", "tolerance": 1.5},
        semantics="relative",
        tolerance=9,
    ),
    section(
        schema.Environment,
        lambda pins: {"environment": pins, **ONLY_INPUTS},
        {},
        python="2",
        packages={"pytest": "1"},
        cpu="no such processor",
        tools=SECTION,
        gpu="Large",
    ),
    section(
        schema.Tool,
        lambda tool: {"environment": {"tools": {"t": tool}}},
        {"command": ["echo", "1.0"], "contains": "1.0"},
        command=["echo", "2.0"],
        contains="2.0",
    ),
]
