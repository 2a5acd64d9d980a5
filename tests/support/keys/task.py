"""The places of task.yaml."""

import json
from dataclasses import replace

from pytest_evalcontract.contract.common import Candidate, Closeness, Tolerance
from pytest_evalcontract.contract.task import health, schema
from pytest_evalcontract.contract.task.siderius import ConfigFile, DataPath, SideriusKeys

from .places import JUDGE_URL, LOG, SECTION, Beside, Place, Stops, Together

ROWS = range(24)


def table(header, row):
    return "\n".join([header, *(",".join(map(str, row(i))) for i in ROWS), ""])


def rubric(name, version, most):
    criteria = [{"name": "right", "description": "Is it right?", "weight": 1}]
    scale = {"scale_min": 1, "scale_max": most, "criteria": criteria}
    return json.dumps({"schema_version": "siderius.rubric/v1", "id": name, "version": version, **scale})


FILES = {
    "data.csv": table("id,label,x,z,site,w", lambda i: (i, i % 2, i % 2, int(i % 3 == 0), i // 12, 1 + i)),
    "other.csv": table("id,label,x,z,site,w", lambda i: (i, int(i > 3), 0, 0, i // 12, 1)),
    "a.csv": table("id,prediction", lambda i: (i, 1 if i < 6 else i % 2)),
    "b.csv": table("id,prediction", lambda i: (i, 1 if i > 19 else i % 2)),
    "twice.csv": "id,prediction\n" + "".join(f"{i},{i % 2}\n{i},1\n" for i in ROWS),
    "scores.csv": table("id,accuracy,own", lambda i: (i, i % 2, int(i > 2))),
    "few.csv": "id,label,x,z,site,w\n0,0,0,0,0,1\n1,1,1,0,0,1\n",
    "few-a.csv": "id,prediction\n0,1\n1,1\n",
    "known.csv": "id,label,x,z,site,w,response,acceptable\n"
    + "".join(f"{i},1,0,0,0,1,{i % 2},{'true' if i % 2 or i == 0 else 'false'}\n" for i in range(6)),
    "shared.json": '{"secondary_metrics": [{"id": "f1"}]}',
    "m.json": '{"accuracy": 0.5, "own": 0.25}',
    "m2.json": '{"accuracy": 0.75}',
    "a1.json": '{"accuracy": 0.25}',
    "a{seed}.json": '{"accuracy": 1}',
    "rubric.json": rubric("r", "v1", 5),
    "rubric2.json": rubric("s", "v1", 9),
    "rubric3.json": rubric("r", "v2", 9),
    "rubric4.json": rubric("r", "v1", 9),
    "health.json": '{"roster": [{"gate_id": "more", "check": "unknown", "disposition": "blocking"}]}',
    "declared.json": json.dumps(
        {"id": "f1", "direction": "higher", "aggregation": "a", "scoreability": {"contract_id": "deliverable_presence"}}
    ),
    "config.json": '{"forward_contract": {"model_io": {"input": {"dtype": {"admissible": ["int64"]}}}}}',
    "keyed.py": f"""
import os

import numpy
import threadpoolctl

POOLS = threadpoolctl.ThreadpoolController()

def note(*facts):
    with open("{LOG}", "a") as log:
        print(os.getpid() == PYTEST_PID, os.environ.get("KEYED_OTHER"), *facts, file=log)

def features():
    return numpy.zeros((1, 2))

def model(flip=0):
    def call(features):
        note(features.shape, features.dtype, features.sum(), [pool["num_threads"] for pool in POOLS.info()])
        return (features[:, 0].astype(int) + flip) % 2

    return call

def predict(*given, flip=0):
    note(len(given[-1]), list(given[-1][0]))
    return [flip] * len(given[-1])

def noting():
    note()
    return model()

def with_a_gap(rows, value):
    return numpy.array([[value, numpy.nan]] * len(rows))

def ones(*given):
    return [1] * len(given[-1])

def right(y_true, y_pred, bonus=0, w=None):
    return float((y_true == y_pred).mean() + bonus + (w is not None))

def each_right(y_true, y_pred, bonus=0, w=None):
    return (y_true == y_pred) + bonus + (w is not None) * 1.0

def never(y_true, y_pred, **parameters):
    return False
""",
}

DATA = {"path": "data.csv", "id": "id", "label": "label"}
PREDICTIONS, METRICS, SCORES = {"predictions": "a.csv"}, {"metrics": "m.json"}, {"scores": "scores.csv"}
# A worker takes a hundred times as long to start.
MODEL, PREDICT = {"model": "keyed.py:model", "isolate": False}, {"predict": "keyed.py:predict", "isolate": False}
COMMAND = {"command": ["sh", "-c", 'cp "${KEYED_FILE:-a.csv}" "$0"', "{output}"]}
TASK = {"metric": {"id": "accuracy"}, "data": DATA, "candidates": {"a": PREDICTIONS}}
PAIR = {"candidates": {"a": PREDICTIONS, "b": {"predictions": "b.csv"}}, "baseline": "b"}
JUDGE = {"rubric": {"id": "r", "version": "v1"}, "panel": [{"base_url": JUDGE_URL, "model": "m"}]}
RUBRICS = {"rubrics": [{"config": f"rubric{number}.json"} for number in ("", 2, 3)]}
JUDGED = {"metric": {"id": "good", "judge": JUDGE}, "data": DATA | {"path": "few.csv"}, **RUBRICS}
FEW = {"candidates": {"a": {"predictions": "few-a.csv"}}, "baseline": "a"}  # each row is a call to the judge
FUNCTION = {"id": "own", "direction": "higher", "function": "keyed.py:right"}
FLOOR = {"component": "accuracy", "op": ">=", "threshold": 0.9}
GATE = {"gate_id": "g", "check": "categorical_distinct_symbols", "disposition": "blocking"}
TERM = {"component": "accuracy", "weight": 1, "lower": 0, "upper": 1, "out_of_range": "clip"}
FORMULA = {"kind": "formula", "formula": {"family": "weighted_sum", "params": {"terms": [TERM]}}}
EVALUATOR = {"command": ["sh", "-c", "sleep 0.05; cat m.json", "{predictions}"]}

# What is accepted and does nothing, which the reference pages must say.
IGNORED = {
    schema.TaskFile: " ".join(SideriusKeys.model_fields.keys() - {"task_data_path", "task_config"}),
    DataPath: "id symbol file module",
    schema.MetricEntry: "implementation scoreability_contracts",
    schema.EvaluationSection: "schema_version component_kinds",
    schema.Component: "range",
    schema.Formula: "family",
    health.Health: "none value_scale health_peek_files plugins providers",
    health.Facts: "encoding_family file_group_size sampling_frequency_hz",
    health.HealthGate: "uses_health_peek_files",
}
PROSE = {health.HealthGate: "reason", schema.Selection: "guidance rubric"}


def task(**keys):
    return TASK | keys


def evaluating(base=TASK, **section):
    return base | {"evaluation": section}


def measurement(name, protocol=None):
    entry = {"kind": "measurement", "id": "cost", "measurement": name, "direction": "lower"}
    return entry | ({"protocol": protocol} if protocol else {})


def candidate(name, base, refused, values=None, contract=TASK, **options):
    tried = {
        "predictions": "b.csv",
        "metrics": "m2.json",
        "scores": "missing.csv",
        "model": "keyed.py:missing",
        "checkpoint": "missing.bin",
        "predict": "keyed.py:ones",
        "command": ["cp", "b.csv", "{output}"],
        "kwargs": {"flip": 1},
        "row_kwargs": ["missing"],
        "batch_size": 5,
        "device": "cpu",
        "produced_by": "m",
        "isolate": True,
        "concurrency": 2,
        "cache": True,
        "retries": 1,
        "shards": 2,
        "git": "no-such-revision",
        "setup": ["true"],
        "env": {"KEYED_FILE": "b.csv", "KEYED_OTHER": "1"},
        "timeout_seconds": 1e-9,
    }

    def around(entry):
        return contract | {"candidates": {"a": entry}}

    return Place(name, Candidate, around, base, tried | (values or {}), refused, **options)


NOT_ASKED = "cache retries shards"
NOT_RUN = f"batch_size device timeout_seconds produced_by kwargs row_kwargs isolate concurrency setup env {NOT_ASKED}"
IN_A_LATER_RUN = "cache retries"  # or after a failure; tests/answers shows both
NO_WORKER = "produced_by git setup env timeout_seconds"
NO_MODEL = MODEL | {"model": "keyed.py:missing"}
ON_A_GPU = {"device": "cuda"}
SLOW_COMMAND = {"command": ["sh", "-c", 'sleep 0.2; cp a.csv "$0"', "{output}"]}
CANDIDATES = [
    candidate("predictions", PREDICTIONS, f"predict command {NOT_RUN}"),
    candidate("predictions on a GPU", PREDICTIONS, "", ON_A_GPU, only="device"),
    candidate(
        "metrics", METRICS, NOT_RUN, {"model": Together(METRICS | NO_MODEL), "predict": Together(METRICS | PREDICT)}
    ),
    candidate("scores", SCORES, NOT_RUN, {"model": Together(SCORES | NO_MODEL), "predict": Together(SCORES | PREDICT)}),
    candidate("a model", MODEL, f"row_kwargs concurrency {NO_WORKER}", ON_A_GPU, inert=IN_A_LATER_RUN),
    candidate("predict", PREDICT, f"predictions command {NO_WORKER}", ON_A_GPU, inert=IN_A_LATER_RUN),
    candidate("a worker", {"predict": "keyed.py:predict"}, "setup", only="setup env timeout_seconds"),
    candidate(
        "a command",
        COMMAND,
        "predictions predict kwargs isolate concurrency setup batch_size device produced_by",
        {"timeout_seconds": Beside(SLOW_COMMAND, 0.001), "model": Together(COMMAND | NO_MODEL)},
    ),
    candidate(
        "predictions and a model",
        PREDICTIONS | MODEL,
        f"predict command row_kwargs concurrency batch_size device {NO_WORKER} {NOT_ASKED}",
        {"kwargs": {"unknown": 1}, "isolate": Beside({"model": "keyed.py:noting"}, True)},
    ),
    candidate(
        "an ONNX file",
        {"checkpoint": "m.onnx"},
        "kwargs row_kwargs concurrency produced_by",
        only="kwargs row_kwargs concurrency produced_by",
    ),
    candidate("a revision", PREDICTIONS | {"git": "HEAD"}, "", {"setup": ["false"]}, only="setup", in_git=True),
    candidate("judged predictions", FEW["candidates"]["a"], "", contract=task(**JUDGED), only="produced_by"),
    candidate("a judge and no answers", METRICS, "produced_by", contract=task(**JUDGED), only="produced_by"),
]


def data(name, entry, refused="", inert="", values=None, base=DATA, metric=FUNCTION, only=""):
    tried = {
        "path": "other.csv",
        "sha256": "0" * 64,
        "public": "other.csv",
        "id": "site",
        "label": "z",
        "files": ["site"],
        "features": ["z"],
        "classes": ["1", "0", "2"],
        "positive": "missing",
        "task": "regression",
        "weight": "w",
        "cluster": "site",
        "ignore": ["0"],
        "private": ["missing"],
        "runtime_kwargs": "missing",
        "test_sets": SECTION,
        "share": 3,
    }

    def around(section):
        return task(data=section, candidates={"a": entry}, metric=metric)

    return Place(name, schema.DataSection, around, base, tried | (values or {}), refused, inert, only)


def in_a_set(own):
    sets = {"test_sets": {"a": own, "b": DATA}}
    return task(data=sets, candidates={"a": {"predictions": "{set}.csv"}}, metric=FUNCTION)


FINISHED = {"id": "own", "direction": "higher"}
DATA_PLACES = [
    data("predictions", PREDICTIONS, inert="features public runtime_kwargs"),
    replace(data("predictions", None, inert="features public runtime_kwargs"), schema=schema.SetData, around=in_a_set),
    replace(
        data("a model", None, values={"runtime_kwargs": "x"}, only="features public runtime_kwargs"),
        schema=schema.SetData,
        around=lambda own: in_a_set(own) | {"candidates": {"a": MODEL}},
    ),
    data("a model", MODEL, values={"runtime_kwargs": "x", "private": ["x"]}),
    data(
        "predict",
        PREDICT,
        inert="features",
        values={"public": "missing.csv", "private": ["x"]},
        only="features public private runtime_kwargs",
    ),
    data(
        "regression",
        PREDICTIONS,
        "classes positive",
        base=DATA | {"task": "regression"},
        metric={"id": "mae"},
        only="classes positive",
    ),
    data(
        "finished values",
        METRICS,
        inert="id label files classes positive task features runtime_kwargs ignore private public cluster",
        values={"path": "missing.csv"},
        metric=FINISHED,
    ),
    data(
        "scores without a file",
        SCORES,
        refused="sha256 label files features classes positive task ignore runtime_kwargs",
        values={"path": "missing.csv", "public": "missing.csv", "id": "own", "weight": "accuracy", "cluster": "own"},
        metric=FINISHED,
        base={"id": "id"},
    ),
]


def metric(name, base, refused, values=None, entry=PREDICTIONS):
    tried = {
        "id": "mcc",
        "direction": "lower",
        "of": "mcc",
        "function": "keyed.py:missing",
        "kwargs": {"bonus": 1},
        "input": "probabilities",
        "columns": ["w"],
        "per_row": True,
        "finish": "keyed.py:missing",
        "statistic": "sum",
        "key": "own",
        "judge": JUDGE,
        "prediction": "id",
        "label": "z",
        "pass_at": 2,
        "pass_all": 2,
        "where": {"site": "0"},
        "by": "site",
        "reduce": "mean",
        "declaration": Together(declaration="declared.json"),
        "test_sets": ["a"],
    }

    def around(section):
        return task(metric=section, candidates={"a": entry}, **RUBRICS)

    return Place(
        name, schema.MetricEntry, around, base, tried | (values or {}), f"{refused} pass_at pass_all test_sets"
    )


BY_ROW = FUNCTION | {"function": "keyed.py:each_right", "per_row": True, "by": "site"}
METRICS_PLACES = [
    Place(
        "over sets",
        schema.MetricEntry,
        lambda entry: in_a_set(DATA) | {"secondary_metrics": [entry]},
        {"id": "accuracy"},
        {"test_sets": ["a"]},
        only="test_sets",
    ),
    metric(
        "a built-in",
        {"id": "accuracy"},
        "kwargs input columns per_row finish reduce",
        {"key": Together(id="own", direction="higher", key="own"), "function": Together(FUNCTION)},
    ),
    metric("a function", FUNCTION, "of key judge statistic reduce"),
    metric(
        "a function by row and group", BY_ROW, "of key judge finish", {"per_row": False, "by": "z", "where": {"z": "1"}}
    ),
    metric(
        "scores",
        {"id": "kept", "direction": "higher", "key": "accuracy"},
        "of function judge kwargs input columns per_row finish reduce prediction label",
        entry=SCORES,
    ),
    Place(
        "samples",
        schema.MetricEntry,
        lambda section: task(metric=section, samples=2, candidates={"a": {"predictions": "twice.csv"}}),
        {"id": "accuracy"},
        {"pass_at": 2, "pass_all": 2},
        only="pass_at pass_all",
    ),
]


def protocol(name, measured, base, refused, only=""):
    tried = {
        "input_shape": [2, 2],
        "inputs": "keyed.py:missing",
        "batch_size": 99,
        "warmup": 3,
        "repeats": 3,
        "timeout_seconds": 1e-9,
        "device": "cuda",
        "dtype": "int64",
        "threads": 3,
        "statistic": "p95",
        "rows": "first",
    }

    def around(section):
        return evaluating(task(candidates={"a": MODEL}), components=[measurement(measured, section)])

    return Place(name, schema.Protocol, around, base, tried, refused, only=only)


MANY_CALLS = "warmup repeats statistic rows"
LATENCY = "inference_latency_ms"
PROTOCOLS = [
    protocol("a latency on rows", LATENCY, {"batch_size": 2}, "input_shape inputs dtype"),
    protocol("a latency on inputs", LATENCY, {"inputs": "keyed.py:features"}, "input_shape batch_size dtype rows"),
    protocol("a latency on a shape", LATENCY, {"input_shape": [1, 2]}, "inputs", only="input_shape inputs dtype"),
    protocol("resident memory", "peak_rss_bytes", {"batch_size": 2}, MANY_CALLS, only=MANY_CALLS),
    protocol("FLOPs", "forward_flops", {"batch_size": 2}, MANY_CALLS, only=MANY_CALLS),
    protocol("memory", "peak_memory_bytes", {"batch_size": 2}, MANY_CALLS, only=MANY_CALLS),
]


def constraint(name, base, refused="", values=None):
    tried = {
        "component": "f1",
        "op": ">",
        "threshold": 0.5,
        "tolerance": {"relative": 0.5},
        "factor": 0.5,
        "confidence": 0.8,
        "on_inconclusive": "warn",
        "each": "z",
        "min_rows": 99,
    }

    def around(rule):
        return evaluating(task(secondary_metrics=[{"id": "f1"}], **PAIR), constraints=[rule])

    return Place(name, schema.Constraint, around, base, tried | (values or {}), refused)


PAIRED = FLOOR | {"threshold": "baseline"}
UNDECIDED = PAIRED | {"confidence": 0.95, "tolerance": {"absolute": 0.05}}
CONSTRAINTS = [
    constraint("a fixed limit", FLOOR, "factor on_inconclusive min_rows"),
    constraint("a limit of 0", FLOOR | {"threshold": 0}, "factor on_inconclusive min_rows tolerance"),
    constraint(
        "pooled slices",
        FLOOR | {"threshold": 0.1, "each": "site", "min_rows": 30},
        "factor",
        values={"min_rows": 2},
    ),
    constraint("an exact comparison", PAIRED, "min_rows on_inconclusive"),
    constraint("an interval", UNDECIDED, "min_rows", values={"threshold": Together(FLOOR)}),
]


def in_a_rule(tolerance):
    return evaluating(constraints=[FLOOR | {"tolerance": tolerance}])


def in_a_parity(tolerance):
    pair = {
        name: {"predict": "keyed.py:with_a_gap", "isolate": False, "kwargs": {"value": value}}
        for name, value in [("a", 1.5), ("b", 1.25)]
    }
    contract = {"data": {"path": "data.csv", "id": "id"}, "candidates": pair, "baseline": "b"}
    return evaluating(contract, constraints=[{"outputs": "baseline", "tolerance": tolerance}])


def component(name, base, refused, values):
    tried = {
        "kind": Together(kind="metric", id="cost", metric="accuracy"),
        "id": "renamed",
        "meaning": "What it is.",
        "metric": "f1",
        "units": "share",
        "measurement": "total_parameter_count",
        "direction": "higher",
        "protocol": {"batch_size": 1},
        "rubric": JUDGE["rubric"],
    }

    def around(entry):
        weights = PREDICTIONS | {"checkpoint": "m.json"}
        contract = task(secondary_metrics=[{"id": "f1"}], candidates={"a": weights}, **RUBRICS)
        return evaluating(contract, components=[entry])

    return Place(name, schema.Component, around, base, tried | values, refused)


TIMED_ON_A_SHAPE = evaluating({"candidates": {"a": MODEL}}, components=[measurement(LATENCY, {"input_shape": [1, 2]})])


def top(name, base, refused="", inert="", only="", **values):
    sections = ["metric", "data", "task_health", "evaluation", "candidates", "task_data_path"]
    tried = dict.fromkeys(sections, SECTION) | {
        "secondary_metrics": [{"id": "own", "direction": "higher"}],
        "extends": "shared.json",
        "rubrics": SECTION,
        "evaluator": SECTION,
        "baseline": "a",
        "references": ["a"],
        "seeds": [1],
        "stop_early": Beside(evaluating({}, constraints=[FLOOR]), True),
        "samples": 2,
        "gate": "any",
        "pass_env": ["KEYED_FILE"],
        "assume": Beside(evaluating({}, constraints=[FLOOR | {"op": "<="}]), {"direction_is_meant:accuracy": "Yes."}),
        "protect": ["notes.txt"],
        "task_config": Beside(TIMED_ON_A_SHAPE, {"config": "config.json"}),
    }
    return Place(name, schema.TaskFile, dict, base, tried | values, refused, inert, only)


def section(schema, around, base, refused="", **values):
    return Place("its only place", schema, around, base, values, refused)


def judged(judge):
    return task(metric={"id": "good", "judge": judge}, data=JUDGED["data"], **RUBRICS, **FEW)


def asking(model):
    return {"panel": [JUDGE["panel"][0] | {"model": model}]}


def comparing_outputs(rule):
    references = {"references": ["c"]} if rule["outputs"] == "c" else {}
    candidates = PAIR["candidates"] | {"c": PREDICTIONS}
    return evaluating(task(candidates=candidates, baseline="b", **references), constraints=[rule])


def selecting(selection):
    return evaluating(task(secondary_metrics=[{"id": "f1"}], **RUBRICS), selection=selection)


def with_terms(*terms):
    return FORMULA | {"formula": {"family": "weighted_sum", "params": {"terms": list(terms)}}}


BALANCE = {"kind": "rubric_balance", "rubric": JUDGE["rubric"], "guidance": "Prefer small ones."}
BOUNDS = {"absolute": 0.5, "relative": 0.001, "ulp": 1, "combine": "any"}
CLOSENESS = {"absolute": 0, "relative": 0, "ulp": 1, "combine": "any", "nonFinite": "fail"}
OF_A_NUMBER = "metric units measurement direction protocol"
WITH_REFERENCE = evaluating(task(candidates=PAIR["candidates"]), constraints=[FLOOR | {"threshold": "b"}])
PLACES = [
    *CANDIDATES,
    *DATA_PLACES,
    *METRICS_PLACES,
    *PROTOCOLS,
    *CONSTRAINTS,
    top("files only", TASK, "references seeds", "pass_env protect"),
    replace(top("under protection", TASK, only="protect"), in_git=True, protected=True),
    top(
        "a command, and a seed",
        task(candidates={"a": COMMAND, "b": {"metrics": "a{seed}.json"}}),
        only="references seeds pass_env",
        references=Together(WITH_REFERENCE | {"references": ["b"]}),
    ),
    Place("one bound", Tolerance, in_a_rule, {"absolute": 0.1}, BOUNDS, "combine"),
    Place("two bounds", Tolerance, in_a_rule, {"absolute": 0.1, "relative": 0.5}, BOUNDS),
    Place("one bound", Closeness, in_a_parity, {"absolute": 5, "nonFinite": "match"}, CLOSENESS, "combine"),
    Place(
        "two bounds",
        Closeness,
        in_a_parity,
        {"absolute": 5, "relative": 0, "nonFinite": "match"},
        CLOSENESS,
        only="combine",
    ),
    component(
        "a metric", {"kind": "metric", "id": "good", "metric": "accuracy"}, "measurement direction protocol rubric", {}
    ),
    replace(
        component(
            "a rubric", {"kind": "rubric", "id": "style", "rubric": JUDGE["rubric"]}, OF_A_NUMBER, {"rubric": SECTION}
        ),
        only=f"{OF_A_NUMBER} rubric",  # it is guidance, so its `id` and `meaning` are prose
    ),
    component("a size", measurement("model_bytes"), "metric units protocol rubric", {}),
    component(
        "a latency",
        measurement(LATENCY, {"batch_size": 2}),
        "metric units rubric",
        {"protocol": SECTION, "measurement": Together(measurement("model_bytes"))},
    ),
    section(schema.Parity, comparing_outputs, {"outputs": "baseline"}, tolerance=SECTION, outputs="c"),
    section(
        schema.EvaluationSection,
        lambda keys: evaluating(**keys),
        {"constraints": [FLOOR]},
        **dict.fromkeys(["components", "constraints", "selection"], SECTION),
    ),
    section(
        schema.Selection,
        selecting,
        BALANCE | {"deterministic_ranking": {"kind": "primary"}},
        "formula",
        kind=Together(FORMULA),
        formula=FORMULA["formula"],
        deterministic_ranking=FORMULA,
        confidence=0.9,
    ),
    Place(
        "a formula",
        schema.Selection,
        selecting,
        FORMULA,
        {"kind": Together(kind="primary"), "formula": SECTION, "deterministic_ranking": FORMULA, "confidence": 0.9},
        "deterministic_ranking",
    ),
    section(
        schema.Ranking,
        lambda ranking: selecting(BALANCE | {"deterministic_ranking": ranking}),
        FORMULA,
        kind=Together(kind="primary"),
        formula=SECTION,
    ),
    section(schema.Formula, None, {}, params=SECTION),
    section(schema.FormulaParams, None, {}, terms=SECTION),
    section(
        schema.Term,
        lambda term: selecting(with_terms(term)),
        TERM,
        component="f1",
        weight=2,
        lower=0.5,
        upper=2,
        out_of_range="refuse",
    ),
    section(
        schema.Evaluator,
        lambda evaluator: task(metric={"id": "own", "direction": "higher"}, evaluator=evaluator),
        EVALUATOR,
        command=["false", "{predictions}"],
        validate=["false", "{predictions}"],
        timeout_seconds=0.001,
    ),
    section(
        schema.Judge,
        judged,
        JUDGE,
        rubric=SECTION,
        check=SECTION,
        panel=SECTION,
        pairwise=True,
        context=["prediction"],
        concurrency=Beside(asking("in-pairs"), 1),
        retries=Beside(asking("flaky"), 0),
        timeout_seconds=Beside(asking("slow") | {"retries": 0}, 0.001),
        max_tokens=7,
    ),
    section(
        schema.Endpoint,
        lambda endpoint: judged(JUDGE | {"panel": [endpoint]}),
        JUDGE["panel"][0],
        model="another",
        price_per_million_tokens=SECTION,
        api_key_env="KEYED_UNSET",
        base_url=f"{JUDGE_URL}/missing",
    ),
    section(
        schema.Prices,
        lambda prices: judged(JUDGE | {"panel": [JUDGE["panel"][0] | {"price_per_million_tokens": prices}]}),
        {"input": 1, "output": 1},
        input=2,
        output=2,
    ),
    section(
        schema.JudgeCheck,
        lambda check: judged(JUDGE | {"check": check}),
        {"path": "known.csv", "min_kappa": 0.1},
        path="missing.csv",
        min_kappa=1,
    ),
    section(
        schema.RubricName,
        lambda name: judged(JUDGE | {"rubric": name}),
        JUDGE["rubric"],
        id="s",
        version="v2",
        sha256=Stops("0" * 64, "rubric `r` has the digest"),
    ),
    section(
        ConfigFile,
        lambda entry: task(**JUDGED, **FEW) | {"rubrics": [entry]},
        {"config": "rubric.json"},
        config="rubric4.json",
    ),
    section(
        health.Health,
        lambda keys: task(task_health=keys),
        {"roster": [GATE]},
        config="health.json",
        facts=SECTION,
        roster=SECTION,
    ),
    section(
        health.Facts,
        lambda facts: task(task_health={"facts": facts, "roster": [GATE]}),
        {"encoding_family": "classes"},
        symbol_cardinality=9,
    ),
    section(
        health.HealthGate,
        lambda gate: task(task_health={"roster": [gate]}),
        GATE,
        gate_id="h",
        check="unknown",
        function="keyed.py:never",
        disposition="recording",
        parameters={"min_distinct_symbols": 3},
    ),
    section(
        DataPath,
        lambda keys: task(task_data_path=keys, data={"path": "data.csv"}),
        {"symbol": "Rows", "module": "rows"},
        config={"id_column": "id", "label_column": "label", "feature_columns": ["x"]},
    ),
]
