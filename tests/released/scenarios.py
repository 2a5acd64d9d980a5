"""Small projects whose results are stored. Each takes an `Observer`, writes its files and runs them.

Never change a scenario that has been recorded: add another. Data comes from `random.Random.random` alone, the one
method whose sequence Python promises to keep.
"""

import json
import math
import shutil
from functools import partial
from random import Random
from urllib.parse import urlsplit

import numpy as np
import polars as pl

from support.judge_server import JudgeServer, said

SCENARIOS = {}

DATA = {"path": "truth.csv", "id": "id", "label": "label"}
ANIMALS = ["cat", "dog", "fox", "owl"]
SITES = ["north", "south", "west"]
MULTICLASS = ["accuracy", "balanced_accuracy", "worst_class_error", "macro_f1", "mcc"]
BINARY = [*MULTICLASS, "precision", "recall", "f1"]
PROBABILITY = ["roc_auc", "log_loss"]
REGRESSION = ["mae", "mse", "rmse", "r2"]
LOWER_IS_BETTER = {"worst_class_error", "log_loss", "mae", "mse", "rmse"}
LIMITS = {"worst_class_error": 0.3, "mcc": 0.55, "log_loss": 0.6, "mae": 1.0, "mse": 1.5, "rmse": 1.2, "r2": 0.95}
NOISE = {"main": 1.0, "close": 0.97, "worse": 1.8}
PAIR = ("main", "close")


def scenario(function):
    SCENARIOS[function.__name__] = function
    return function


def variants(**arguments_by_name):
    """Registers a scenario once for each set of arguments."""

    def register(function):
        for name, arguments in arguments_by_name.items():
            SCENARIOS[f"{function.__name__}-{name}"] = partial(function, **arguments)
        return function

    return register


# Data and contracts


def pick(random, choices):
    return choices[int(random.random() * len(choices))]


def write_truth(user, labels):
    random = Random(1)
    ids = [f"r{row}" for row in range(len(labels))]
    user.csv("truth.csv", id=ids, label=labels, site=[pick(random, SITES) for _ in labels])
    return ids


def write_classification(user, classes=(0, 1), rows=300, probabilities=False, stray=False):
    """The truth, and a file for each of NOISE. The candidates' errors are related, as a retrained model's are."""
    random = Random(2)
    labels = [pick(random, [classes[0], *classes]) for _ in range(rows)]
    ids = write_truth(user, labels)
    shared = [[random.random() for _ in classes] for _ in labels]
    for name, noise in NOISE.items():
        scores = []
        for label, draws in zip(labels, shared, strict=True):
            weights = [
                0.05 + 0.5 * (each == label) + noise * (draw + 0.2 * random.random())
                for each, draw in zip(classes, draws, strict=True)
            ]
            scores.append([round(weight / math.fsum(weights), 3) for weight in weights])
        if probabilities:
            columns = {f"proba_{each}": [row[index] for row in scores] for index, each in enumerate(classes)}
        else:
            predicted = [classes[row.index(max(row))] for row in scores]
            if stray:
                predicted = [f"unsure-{name}" if random.random() < 0.03 else label for label in predicted]
            columns = {"prediction": predicted}
        user.csv(f"{name}.csv", id=ids, **columns)


def write_regression(user, rows=300):
    random = Random(3)
    labels = [round(5 + 20 * random.random(), 4) for _ in range(rows)]
    ids = write_truth(user, labels)
    shared = [3 * (random.random() - 0.5) for _ in labels]
    for name, noise in NOISE.items():
        errors = [noise * (error + random.random() - 0.5) for error in shared]
        user.csv(f"{name}.csv", id=ids, prediction=[round(a + b, 4) for a, b in zip(labels, errors, strict=True)])


def limit(component, threshold, op=None, **more):
    op = op or ("<=" if component in LOWER_IS_BETTER else ">=")
    return {"component": component, "op": op, "threshold": threshold, **more}


def no_worse(component, op=None, **more):
    return limit(component, "baseline", op, **({"tolerance": {"absolute": 0.03}} | more))


def task(metrics, constraints=(), names=tuple(NOISE), **more):
    first, *others = [{"id": metric} if isinstance(metric, str) else metric for metric in metrics]
    contract = {"metric": first, "secondary_metrics": others, "data": DATA}
    contract["evaluation"] = {"constraints": list(constraints)} if constraints else None
    contract["candidates"] = {name: {"predictions": f"{name}.csv"} for name in names}
    if any(constraint["threshold"] == "baseline" for constraint in constraints):
        contract["baseline"] = "main"
    return {key: value for key, value in (contract | more).items() if value}


def run_task(user, *arguments, **more):
    user.yaml("task.yaml", task(*arguments, **more))
    return user.run()


def gate(name, disposition="blocking", **more):
    return {"gate_id": name, "disposition": disposition, **more}


# Built-in metrics

FAMILIES = {
    "binary": {"write": write_classification, "metrics": BINARY},
    "multiclass": {"write": partial(write_classification, classes=ANIMALS), "metrics": MULTICLASS},
    "stray_binary": {
        "write": partial(write_classification, classes=["ham", "spam"], stray=True),
        "metrics": BINARY,
        "data": DATA | {"positive": "spam"},
    },
    "stray_multiclass": {"write": partial(write_classification, classes=ANIMALS, stray=True), "metrics": MULTICLASS},
    "binary_probabilities": {
        "write": partial(write_classification, probabilities=True),
        "metrics": [*PROBABILITY, "f1"],
    },
    "multiclass_probabilities": {
        "write": partial(write_classification, classes=ANIMALS, probabilities=True),
        "metrics": [*PROBABILITY, "accuracy"],
    },
    "regression_60": {"write": partial(write_regression, rows=60), "metrics": REGRESSION},
    "regression_900": {"write": partial(write_regression, rows=900), "metrics": REGRESSION},
}


@variants(**FAMILIES)
def without_confidence(user, write, metrics, **more):
    write(user)
    fixed = [limit(metric, LIMITS.get(metric, 0.75)) for metric in metrics]
    run_task(user, metrics, fixed + [no_worse(metric) for metric in metrics], **more)


@variants(**FAMILIES)
def with_confidence(user, write, metrics, **more):
    write(user)
    run_task(user, metrics, [no_worse(metric, confidence=0.95) for metric in metrics], **more)


@variants(**{name: FAMILIES[name] for name in ("binary", "binary_probabilities", "regression_900")})
def factor_and_relative(user, write, metrics):
    write(user)
    constraints = [
        no_worse(
            metric, factor=1.1 if metric in LOWER_IS_BETTER else 0.95, tolerance={"relative": 0.02}, confidence=0.9
        )
        for metric in metrics
    ]
    run_task(user, metrics, constraints)


@scenario
def tolerances(user):
    write_regression(user)
    both = {"absolute": 0.2, "relative": 0.01}
    constraints = [
        limit("mae", 0.75, tolerance=both),
        limit("mse", 0.75, "<", tolerance=both | {"combine": "any"}),
        limit("r2", 0.97, ">", tolerance={"ulp": 4}),
        limit("rmse", "baseline", factor=1.5),
        no_worse("mae", tolerance={"relative": 0.05}),
        no_worse("mse", tolerance={"absolute": 0.001}, confidence=0.975, on_inconclusive="warn"),
    ]
    run_task(user, REGRESSION, constraints, gate="any")


@scenario
def identical_predictions(user):
    write_classification(user, rows=40, probabilities=True)
    metrics = ["accuracy", "macro_f1", *PROBABILITY]
    candidates = {name: {"predictions": "main.csv"} for name in ("same", "main")}
    run_task(user, metrics, [no_worse(metric, confidence=0.95) for metric in metrics], candidates=candidates)


@variants(
    accuracy={"write": partial(write_classification, classes=ANIMALS), "of": "accuracy"},
    f1={"write": write_classification, "of": "f1"},
    mae={"write": write_regression, "of": "mae"},
    roc_auc={"write": partial(write_classification, probabilities=True), "of": "roc_auc"},
)
def where_and_by(user, write, of):
    write(user)
    op = "<=" if of in LOWER_IS_BETTER else ">="
    metrics = [of, {"id": "north", "of": of, "where": {"site": "north"}}, {"id": "worst", "of": of, "by": "site"}]
    constraints = [no_worse(name, op, confidence=0.95) for name in ("north", "worst")]
    run_task(user, metrics, [limit("worst", 0.8, op), *constraints])


# The user's own code

FUNCTIONS = """
    import numpy as np

    def hits(y_true, y_pred, scale=1):
        return scale * float(np.mean(y_true == y_pred))

    def true_class_share(y_true, y_pred):
        columns = np.searchsorted(["cat", "dog", "fox", "owl"], y_true)
        return float(np.mean(y_pred[np.arange(len(y_true)), columns]))

    def gap(y_true, y_pred, scale=1):
        return scale * float(np.mean(np.abs(y_true - y_pred)))

    def squared(y_true, y_pred):
        return float(np.mean((y_pred[:, 1] - y_true) ** 2) * 2)

    def enough_rows(y_true, y_pred, least=1):
        return len(y_pred) >= least, "counted"
"""


@variants(
    labels={
        "write": partial(write_classification, classes=ANIMALS),
        "entry": {"function": "own.py:hits", "kwargs": {"scale": 2}},
    },
    probabilities={
        "write": partial(write_classification, classes=ANIMALS, probabilities=True),
        "entry": {"function": "own.py:true_class_share", "input": "probabilities"},
    },
    numbers={"write": write_regression, "entry": {"function": "own:gap", "kwargs": {"scale": -1}}},
    by_site={"write": partial(write_classification, rows=90), "entry": {"function": "own.py:hits", "by": "site"}},
)
def function(user, write, entry):
    write(user)
    user.write("own.py", FUNCTIONS)
    metric = {"id": "own", "direction": "higher", **entry}
    run_task(user, [metric], [limit("own", 0.3), no_worse("own", confidence=0.95)])


@scenario
def hooks(user):
    write_classification(user)
    user.write(
        "conftest.py",
        FUNCTIONS
        + """
    def pytest_evalcontract_metrics(config):
        return {"hits": hits}

    def pytest_evalcontract_health_checks(config):
        return {"enough_rows": enough_rows}

    def pytest_evalcontract_candidates(config, path):
        return {"hooked": {"predictions": "worse.csv"}}
""",
    )
    roster = [
        gate("some", check="enough_rows"),
        gate("many", "recording", check="enough_rows", parameters={"least": 999}),
    ]
    metrics = [{"id": "hits", "direction": "higher", "kwargs": {"scale": 100}}, "accuracy"]
    constraints = [no_worse("hits", tolerance={"absolute": 5}, confidence=0.95)]
    run_task(user, metrics, constraints, PAIR, task_health={"roster": roster})


# Health, ranking and candidates


@scenario
def health_of_labels(user):
    write_classification(user, ANIMALS, rows=50)
    ids = [f"r{row}" for row in range(50)]
    user.csv("collapsed.csv", id=ids, prediction=["cat"] * 50)
    user.csv("lopsided.csv", id=ids, prediction=["cat"] * 44 + ["dog", "fox"] * 3)
    user.csv("short.csv", id=ids[:48], prediction=ANIMALS * 12)
    user.write("own.py", FUNCTIONS)
    roster = [
        gate("varied", check="categorical_distinct_symbols", parameters={"min_distinct_symbols": 3}),
        gate("even", "recording", check="categorical_dominant_fraction", parameters={"max_dominant_fraction": 0.8}),
        gate("own", check="rows", function="own.py:enough_rows", parameters={"least": 10}),
    ]
    user.yaml("health.yaml", {"roster": roster})
    names = ["main", "collapsed", "lopsided", "short", "absent"]
    run_task(user, ["accuracy"], names=names, task_health={"config": "health.yaml"}, gate=["main"])


@scenario
def health_of_numbers(user):
    write_regression(user, rows=20)
    user.csv("flat.csv", id=[f"r{row}" for row in range(20)], prediction=[15.1, 15.2] * 10)
    run_task(
        user,
        ["rmse"],
        names=["main", "flat"],
        task_health={"roster": [gate("spread", check="sample_dispersion_floor")]},
    )


def formula(*terms):
    keys = ("component", "weight", "lower", "upper", "out_of_range")
    params = {"terms": [dict(zip(keys, term, strict=True)) for term in terms]}
    return {"kind": "formula", "formula": {"family": "weighted_sum", "params": params}}


@scenario
def formula_and_stars(user):
    write_classification(user, ANIMALS)
    for name, source in {"a": "worse", "b": "main", "c": "close", "d": "main"}.items():
        user.write(f"runs/{name}.csv", (user.project.path / f"{source}.csv").read_bytes())
    evaluation = {
        "components": [{"kind": "metric", "id": "quality", "metric": "accuracy", "meaning": "Rows that are right."}],
        "selection": formula(("quality", 3, 0.5, 0.7, "clip"), ("worst_class_error", 1, 0, 0.4, "refuse")),
    }
    candidates = {"sweep": {"predictions": "runs/*.csv"}}
    run_task(user, ["accuracy", "worst_class_error"], evaluation=evaluation, candidates=candidates, gate="any")
    user.check_json()


@scenario
def finished_values(user):
    files = {
        "main": {"accuracy": 0.9, "eval/loss": 0.4, "f1_percent": 88.0},
        "nested": {"metrics": {"accuracy": 0.92, "eval/loss": 0.39, "f1_percent": 91.5}},
        "low": {"accuracy": 0.7, "eval/loss": 0.9, "f1_percent": 60},
        "lacking": {"accuracy": 0.95, "eval/loss": None, "f1_percent": "high"},
    }
    for name, values in files.items():
        user.json(f"{name}.json", values)
    metrics = ["accuracy", {"id": "loss", "key": "eval/loss", "direction": "lower"}, {"id": "f1", "key": "f1_percent"}]
    constraints = [no_worse("accuracy"), limit("loss", 0.5, "<="), limit("f1", 80)]
    candidates = {name: {"metrics": f"{name}.json"} for name in files}
    run_task(user, metrics, constraints, data=None, candidates=candidates, gate=["nested"])
    user.check_json()


SYSTEMS = """
    import csv
    import json
    import sys

    class Estimator:
        classes_ = [0, 1]

        def __init__(self, cut):
            self.cut = cut

        def predict(self, features):
            return (features[:, 0] > self.cut).astype(int)

        def predict_proba(self, features):
            return features[:, :1] * [-1, 1] + [1, 0]

    def estimator(checkpoint):
        with open(checkpoint) as file:
            return Estimator(json.load(file)["cut"])

    def build(cut=0.5):
        return Estimator(cut).predict

    def predict(rows, cut=0.5):
        return [int(x > cut) for x in rows["x"]]

    def predict_with(model, rows):
        return model(rows.select("x").to_numpy())

    if __name__ == "__main__":
        with open(sys.argv[1]) as rows, open(sys.argv[2], "w") as output:
            print("id,prediction", file=output)
            for row in csv.DictReader(rows):
                print(row["id"], int(float(row["x"]) > 0.45), sep=",", file=output)
"""
COMMAND = {"command": ["python", "systems.py", "{input}", "{output}"]}
SIZE = {"kind": "measurement", "id": "size", "measurement": "model_bytes", "direction": "lower"}


def write_systems(user):
    random = Random(4)
    features = [round(0.01 + 0.98 * random.random(), 3) for _ in range(80)]
    labels = [int(x + 0.4 * (random.random() - 0.5) > 0.5) for x in features]
    ids = [f"r{row}" for row in range(80)]
    user.csv("truth.csv", id=ids, x=features, label=labels)
    user.csv("main.csv", id=ids, prediction=[int(x > 0.55) for x in features])
    user.write("systems.py", SYSTEMS)
    user.json("weights.json", {"cut": 0.52})


@scenario
def systems_and_replay(user):
    write_systems(user)
    candidates = {
        "main": {"predictions": "main.csv"},
        "command": COMMAND,
        "predict": {"predict": "systems.py:predict", "kwargs": {"cut": 0.4}, "batch_size": 32},
        "callable": {"model": "systems.py:build", "kwargs": {"cut": 0.6}},
        "both": {"model": "systems.py:build", "predict": "systems.py:predict_with"},
    }
    constraints = [no_worse("accuracy", tolerance={"absolute": 0.1}, confidence=0.9)]
    user.yaml("task.yaml", task(["accuracy"], constraints, candidates=candidates))
    user.run(report="first")
    user.write("systems.py", "raise RuntimeError('a replay runs no system')")
    user.run("--eval-replay=first", step="replay")


@scenario
def estimator(user):
    write_systems(user)
    candidates = {"fitted": {"model": "systems.py:estimator", "checkpoint": "weights.json"}}
    evaluation = {"components": [SIZE], "constraints": [limit("size", 100, "<="), limit("log_loss", 0.5)]}
    run_task(
        user, ["accuracy", *PROBABILITY], data=DATA | {"features": ["x"]}, evaluation=evaluation, candidates=candidates
    )


@variants(
    model={"entry": {"model": "systems.py:estimator", "checkpoint": "weights.json"}, "values": {"accuracy": 0.5}},
    predictions={"entry": {"predictions": "main.csv", "checkpoint": "weights.json"}, "values": {}},
)
def metrics_file_beside(user, entry, values):
    write_systems(user)
    user.json("values.json", values | {"cost": 12.5})
    evaluation = {"components": [SIZE], "constraints": [limit("size", 100, "<="), limit("cost", 20, "<=")]}
    metrics = ["accuracy", {"id": "cost", "direction": "lower"}]
    run_task(user, metrics, evaluation=evaluation, candidates={"pr": entry | {"metrics": "values.json"}})


@scenario
def evaluator(user):
    write_systems(user)
    user.write(
        "score.py",
        """
        import csv, json, sys
        flags = [int(row["prediction"]) for row in csv.DictReader(open(sys.argv[1]))]
        print(json.dumps({"share": sum(flags) / len(flags), "flagged": sum(flags)}))
        """,
    )
    program = {"validate": ["python", "score.py", "{predictions}"], "command": ["python", "score.py", "{predictions}"]}
    candidates = {"main": {"predictions": "main.csv"}, "pr": COMMAND}
    metrics = ["recall", {"id": "share", "direction": "higher"}, {"id": "flagged", "direction": "lower"}]
    constraints = [no_worse("recall"), no_worse("share"), limit("flagged", 60, "<=")]
    run_task(user, metrics, constraints, evaluator=program, candidates=candidates)


@scenario
def baseline_from_git(user):
    write_systems(user)
    candidates = {"main": {"predictions": "main.csv", "git": "main"}, "pr": {"predictions": "main.csv"}}
    user.yaml("task.yaml", task(["accuracy"], [no_worse("accuracy")], candidates=candidates))
    user.project.commit()
    user.csv("main.csv", id=[f"r{row}" for row in range(80)], prediction=[0, 1] * 40)
    user.run()


# Files


def write_table(user, name, frame):
    path = user.project.path / name
    separators = {".csv": ",", ".tsv": "\t", ".tab": "\t", ".txt": ";"}
    if path.suffix in separators:
        frame.write_csv(path, separator=separators[path.suffix])
    elif path.suffix in (".jsonl", ".ndjson"):
        frame.write_ndjson(path)
    elif path.suffix == ".json":
        frame.write_json(path)
    else:
        frame.write_parquet(path)


@variants(**{suffix: {"truth": f"data.{suffix}"} for suffix in ("tsv", "jsonl", "json", "parquet")})
def truth_format(user, truth):
    write_classification(user, ANIMALS, rows=40)
    write_table(user, truth, pl.read_csv(user.project.path / "truth.csv"))
    run_task(user, ["macro_f1"], names=["worse"], data=DATA | {"path": truth})


@scenario
def prediction_formats(user):
    write_classification(user, ANIMALS, rows=40)
    frame = pl.read_csv(user.project.path / "worse.csv").reverse()
    names = [f"p.{suffix}" for suffix in ("csv", "tsv", "tab", "txt", "jsonl", "ndjson", "json", "parquet", "pq")]
    for name in names:
        write_table(user, name, frame)
    user.json("p.mapping.json", dict(frame.rows()))
    user.json("p.indexes.json", {row: ANIMALS.index(label) for row, label in frame.rows()})
    candidates = {name[2:]: {"predictions": name} for name in [*names, "p.mapping.json", "p.indexes.json"]}
    run_task(user, ["macro_f1"], data=DATA | {"classes": ANIMALS}, candidates=candidates)


@scenario
def rows_by_position(user):
    write_classification(user, (0, 1, 2), rows=40, probabilities=True)
    scores = pl.read_csv(user.project.path / "worse.csv").drop("id").to_numpy()
    np.save(user.project.path / "scores.npy", scores)
    np.save(user.project.path / "labels.npy", scores.argmax(1))
    user.json("labels.json", scores.argmax(1).tolist())
    user.write("scores.jsonl", "".join(f"{row}\n" for row in scores.tolist()))
    candidates = {name: {"predictions": name} for name in ("scores.npy", "labels.npy", "labels.json", "scores.jsonl")}
    run_task(user, ["accuracy", "log_loss"], data={"path": "truth.csv", "label": "label"}, candidates=candidates)


# Validation contracts and the command line


def verifier(name, script, **more):
    return {"id": name, "description": "Runs.", "command": ["python", script], "cwd": ".", "timeoutMs": 60000, **more}


@scenario
def validation(user):
    user.write("answer.py", "import json, os\nprint(json.dumps({'l2': float(os.environ['L2']), 'u': [1, 2]}))\n")
    user.write("solve.py", "import os, shutil\nshutil.copyfile(os.environ['FIELD'], 'out.npy')\n")
    user.json("expected.json", {"l2": 0.5, "u": [1, 2]})
    for name, error in {"reference": 0, "near": 1e-5, "far": 0.1}.items():
        np.save(user.project.path / f"{name}.npy", np.arange(6.0).reshape(2, 3) + error)
    numeric = {"kind": "numeric-compare", "reference": "expected.json", "tolerance": {"relative": 0.001}}
    artifact = {"path": "out.npy", "reference": "reference.npy", "numerical_tolerances": {"absolute": 0.001}}
    contract = {
        "checks": [verifier("answer", "answer.py", **numeric), verifier("solve", "solve.py")],
        "artifacts": [artifact | {"expected_dimensions": {"axis0": 2, "axis1": 3}}],
        "candidates": {
            "right": {"env": {"L2": "0.5001", "FIELD": "near.npy"}},
            "wrong_field": {"env": {"L2": "0.5", "FIELD": "far.npy"}},
            "wrong_answer": {"env": {"L2": "0.6", "FIELD": "near.npy"}},
        },
        "gate": ["right"],
    }
    user.yaml("validation.yaml", contract)
    user.run()
    user.check_json("validation.yaml")
    ledger = (user.project.path / "evalcontract-report/ledger.jsonl").read_text().splitlines()
    keys = ("schema", "contract", "identity", "candidate", "verdict")
    user.note("ledger", [{key: json.loads(line)[key] for key in keys} for line in ledger])


@scenario
def check_of_a_broken_contract(user):
    user.write("task.yaml", "metric: {id: accuracy}\ncandidates:\n  pr: {predictoins: p.csv}\ngate: 3\n")
    user.check_json()


@scenario
def merge(user):
    write_classification(user)
    user.yaml("task.yaml", task(["accuracy"], [limit("accuracy", 0.7), no_worse("accuracy")], PAIR))
    user.run("-m", "eval_constraint", "--eval-allow-incomplete", step="first", report="first")
    user.run("-m", "not eval_constraint", "--eval-allow-incomplete", step="second", report="second")
    for step, folders in {"whole": ["first", "second"], "half": ["second"]}.items():
        user.note(f"{step} exit", user.cli("merge", *folders, f"--output={step}")[0])
        user.report(step, json.loads((user.project.path / step / "report.json").read_text()))


# Judges and rubrics

RUBRIC = {
    "schema_version": "siderius.rubric/v1",
    "id": "quality",
    "version": "v1",
    "scale_min": 1,
    "scale_max": 5,
    "criteria": [
        {"name": "right", "description": "It is right.", "weight": 3},
        {"name": "brief", "description": "It is brief.", "weight": 0.5},
    ],
}
RUBRIC_NAME = {"id": "quality", "version": "v1"}
JUDGE_URL = "http://127.0.0.1:9/v1"


def judge_reply(request):
    response = request.row["response"]
    right = (5 if request.model == "kind" else 4) if request.row["reference"] in response else 1
    return said({"reason": "Scripted.", "scores": {"right": right, "brief": 5 - len(response) % 4}})


def route_to(server, monkeypatch):
    """Makes the server the proxy for JUDGE_URL. Cache keys hold the address, so it cannot have the server's port."""

    class Proxy(server.RequestHandlerClass):
        def do_POST(self):
            self.path = urlsplit(self.path).path
            super().do_POST()

    server.RequestHandlerClass = Proxy
    for name in ("NO_PROXY", "no_proxy", "ALL_PROXY", "all_proxy", "HTTP_PROXY"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("http_proxy", f"http://127.0.0.1:{server.server_port}")


@scenario
def judged(user):
    random = Random(5)
    ids, answers = range(12), [pick(random, ANIMALS) for _ in range(12)]
    user.csv("truth.csv", id=ids, question=[f"Which animal is number {row}?" for row in ids], label=answers)
    for name in PAIR:
        replies = [f"A {answer if random.random() < 0.8 else 'bat'}{pick(random, ['', '!'])}" for answer in answers]
        user.csv(f"{name}.csv", id=ids, prediction=replies)
    user.yaml("rubric.yaml", RUBRIC)
    panel = [{"base_url": JUDGE_URL, "model": model} for model in ("kind", "strict")]
    metric = {"id": "quality", "direction": "higher", "judge": {"rubric": RUBRIC_NAME, "panel": panel, "retries": 0}}
    constraints = [limit("quality", 0.5), no_worse("quality", tolerance={"absolute": 0.3}, confidence=0.9)]
    cache = user.project.path / "evalcontract-report/judge-cache"
    with JudgeServer(judge_reply) as server:
        route_to(server, user.monkeypatch)
        run_task(user, [metric], constraints, PAIR, rubrics=[{"config": "rubric.yaml"}])
        entries = {path.relative_to(cache).as_posix(): json.loads(path.read_text()) for path in cache.rglob("*.json")}
        user.note("cache entries", len(entries))
        for name, entry in sorted(entries.items()):
            user.note(f"cache {name}", entry)

        # A cache that the release wrote answers every question.
        shutil.rmtree(cache)
        for fact, entry in (user.released or user.seen).items():
            if fact.endswith(".json"):
                user.json(cache / fact.removeprefix("cache "), entry)
        server.requests.clear()
        user.run(step="cached")
        user.note("cached requests", len(server.requests))


RUBRIC_SHA256 = "37e4fe9c7b5fbd69afbabfe22a1056d565ee3d89ffe5ac316bf59d52a6ad4304"


@variants(right={"sha256": RUBRIC_SHA256}, wrong={"sha256": "1" * 64})
def rubric_pin(user, sha256):
    write_classification(user, rows=20)
    user.yaml("rubric.yaml", RUBRIC)
    evaluation = {"components": [{"kind": "rubric", "id": "style", "rubric": RUBRIC_NAME | {"sha256": sha256}}]}
    contract = task(["accuracy"], names=["main"], evaluation=evaluation, rubrics=[{"config": "rubric.yaml"}])
    user.yaml("task.yaml", contract)
    if user.check_json()["valid"]:
        user.run()


# Metrics of the user's own, under names that the release did not have built in

OWN_NAMES = {
    "brier": {"name": "brier", "direction": "lower", "values": (0.21, 0.18)},
    "brier_higher": {"name": "brier", "direction": "higher", "values": (-0.21, -0.18)},
    "brier_percent": {"name": "brier", "direction": "lower", "values": (21.0, 18.5)},
    "wer": {"name": "wer", "direction": "lower", "values": (12.5, 11.0)},
    "exact_match": {"name": "exact_match", "direction": "higher", "values": (71.2, 74.9)},
    "ndcg": {"name": "ndcg", "direction": "higher", "values": (41.0, 43.5)},
    "mape": {"name": "mape", "direction": "lower", "values": (8.5, 7.25)},
}


def run_own_name(user, metrics, threshold, confidence=None, **more):
    """Runs a contract whose last metric has the name in question."""
    name, op = metrics[-1]["id"], "<=" if metrics[-1]["direction"] == "lower" else ">="
    paired = no_worse(name, op, **({"confidence": confidence} if confidence else {}))
    user.count_warnings(run_task(user, metrics, [limit(name, threshold, op), paired], PAIR, **more))
    user.note("check warnings", len(user.check_json()["warnings"]))


def write_own_values(user, name, values):
    for candidate, value in zip(PAIR, values, strict=True):
        user.json(f"{candidate}.json", {name: value})


@variants(**OWN_NAMES)
def own_name_in_a_file(user, name, direction, values):
    write_own_values(user, name, values)
    candidates = {each: {"metrics": f"{each}.json"} for each in PAIR}
    run_own_name(user, [{"id": name, "direction": direction}], values[0], data=None, candidates=candidates)


@variants(
    brier_labels=OWN_NAMES["brier"] | {"write": write_classification, "primary": "accuracy"},
    brier_probabilities=OWN_NAMES["brier_percent"]
    | {"write": partial(write_classification, probabilities=True), "primary": "log_loss"},
    brier_regression=OWN_NAMES["brier_higher"] | {"write": write_regression, "primary": "mae"},
    exact_match=OWN_NAMES["exact_match"] | {"write": partial(write_classification, classes=ANIMALS), "primary": "mcc"},
    mape=OWN_NAMES["mape"] | {"write": write_regression, "primary": "rmse"},
)
def own_name_beside_predictions(user, name, direction, values, write, primary):
    write(user, rows=40)
    write_own_values(user, name, values)
    candidates = {each: {"predictions": f"{each}.csv", "metrics": f"{each}.json"} for each in PAIR}
    run_own_name(user, [primary, {"id": name, "direction": direction}], values[0], candidates=candidates)


@variants(**{name: OWN_NAMES[name] for name in ("brier", "brier_higher", "wer", "exact_match")})
def own_name_from_an_evaluator(user, name, direction, values):
    write_own_values(user, name, values)
    candidates = {each: {"predictions": f"{each}.json"} for each in PAIR}
    program = {"command": ["cat", "{predictions}"]}
    metrics = [{"id": name, "direction": direction}]
    run_own_name(user, metrics, values[0], data=None, evaluator=program, candidates=candidates)


@variants(
    brier=OWN_NAMES["brier"] | {"write": partial(write_classification, probabilities=True), "primary": "roc_auc"},
    wer=OWN_NAMES["wer"] | {"write": partial(write_classification, classes=ANIMALS), "primary": "accuracy"},
    mape=OWN_NAMES["mape"] | {"write": write_regression, "primary": "mae"},
)
def own_name_from_an_evaluator_beside_data(user, name, direction, values, write, primary):
    write(user, rows=40)
    user.json("printed.json", {name: values[0]})
    program = {"command": ["sh", "-c", "cat printed.json", "{predictions}"]}
    run_own_name(user, [primary, {"id": name, "direction": direction}], values[0], evaluator=program)


OWN_CODE = {
    "brier": {
        "write": partial(write_classification, probabilities=True),
        "metric": {"id": "brier", "direction": "lower", "input": "probabilities"},
        "code": "squared",
    },
    "brier_of_labels": {
        "write": write_classification,
        "metric": {"id": "brier", "direction": "higher", "kwargs": {"scale": -100}},
        "code": "gap",
    },
    "wer": {"write": write_classification, "metric": {"id": "wer", "direction": "lower"}, "code": "gap"},
    "exact_match": {
        "write": partial(write_classification, classes=ANIMALS),
        "metric": {"id": "exact_match", "direction": "higher", "kwargs": {"scale": 100}},
        "code": "hits",
    },
    "ndcg": {
        "write": write_classification,
        "metric": {"id": "ndcg", "direction": "higher", "kwargs": {"scale": 10}},
        "code": "hits",
    },
    "mape": {
        "write": write_regression,
        "metric": {"id": "mape", "direction": "lower", "kwargs": {"scale": 100}},
        "code": "gap",
    },
}


@variants(**OWN_CODE)
def own_name_of_a_function(user, write, metric, code):
    write(user, rows=40)
    user.write("own.py", FUNCTIONS)
    run_own_name(user, [metric | {"function": f"own.py:{code}"}], 0.5, confidence=0.9)


@variants(**OWN_CODE)
def own_name_of_a_hook(user, write, metric, code):
    write(user, rows=40)
    hook = f"\n    def pytest_evalcontract_metrics(config):\n        return {{{metric['id']!r}: {code}}}\n"
    user.write("conftest.py", FUNCTIONS + hook)
    run_own_name(user, [metric], 0.5, confidence=0.9)


# --eval-protect

PROTECTED_TASK = """
    metric: {id: accuracy}
    secondary_metrics:
      - {id: brier, direction: higher, function: "own.py:hits", kwargs: {scale: 1}}
      - {id: north, of: accuracy, where: {site: north}}
    data: {path: truth.csv, id: id, label: label}
    rubrics: [{config: rubric.yaml}]
    task_health:
      roster:
        - {gate_id: varied, check: categorical_distinct_symbols, disposition: blocking, reason: First words.}
    evaluation:
      components:
        - {kind: metric, id: quality, metric: accuracy, meaning: Rows that are right.}
        - {kind: rubric, id: style, rubric: {id: quality, version: v1}}
      constraints:
        - {component: quality, op: ">=", threshold: 0.5}
        - {component: quality, op: ">=", threshold: baseline, tolerance: {absolute: 0.3}}
      selection:
        kind: formula
        formula:
          family: weighted_sum
          params:
            terms:
              - {component: quality, weight: 3, lower: 0, upper: 1, out_of_range: clip}
              - {component: brier, weight: 1, lower: 0, upper: 1, out_of_range: clip}
    candidates:
      main: {predictions: main.csv}
      pr: {predictions: close.csv}
      run: {predict: "model.py:predict", kwargs: {step: 1}}
    baseline: main
    gate: [pr, run]
"""
PROTECTED_MODEL = """
    import csv
    from pathlib import Path

    def predict(rows, step):
        with Path(__file__).with_name("main.csv").open() as file:
            known = {row["id"]: int(row["prediction"]) for row in csv.DictReader(file)}
        return [known[row] for row in rows["id"]]

    again = predict
"""
PROTECTED_VALIDATION = """
    checks:
      - {id: unit, description: Runs., command: [python, check.py], cwd: ., timeoutMs: 9000}
    artifacts:
      - {path: out.npy, reference: reference.npy, numerical_tolerances: {absolute: 0.001}}
    candidates:
      new: {env: {MODE: fast}}
    notes: First words.
"""


def edit(old, new, file="task.yaml"):
    return {"edits": [(file, old, new)]}


def together(*changes):
    return {"edits": [each for change in changes for each in change["edits"]]}


def branch_and_edit(user, edits):
    user.write("pytest.ini", "[pytest]\n")
    user.project.commit()
    user.project.git("checkout", "-qb", "feature")
    for file, old, new in edits:
        text = (user.project.path / file).read_text()
        assert old in text
        user.write(file, text.replace(old, new, 1))


def add(text):
    return edit("baseline: main", f"{text}\nbaseline: main")


@variants(
    threshold=edit("threshold: 0.5", "threshold: 0.45"),
    tolerance=edit("{absolute: 0.3}", "{relative: 0.5}, factor: 0.9"),
    confidence=edit("{absolute: 0.3}", "{absolute: 0.3}, confidence: 0.9, on_inconclusive: warn"),
    constraint_removed=edit('    - {component: quality, op: ">=", threshold: 0.5}\n', ""),
    constraint_added=edit("  constraints:\n", '  constraints:\n    - {component: north, op: ">", threshold: 0.1}\n'),
    data_keys=edit("label: label}", "label: label, classes: [0, 1], positive: 0, private: [site]}"),
    data_content=edit("north", "south", "truth.csv"),
    health=edit("disposition: blocking", "disposition: recording, parameters: {min_distinct_symbols: 1}"),
    health_added=edit(
        "  roster:\n", "  roster:\n    - {gate_id: even, check: categorical_dominant_fraction, disposition: blocking}\n"
    ),
    component=edit("metric: accuracy, meaning", "metric: north, meaning"),
    metric=together(edit("where: {site: north}", "by: site"), edit("scale: 1", "scale: 2")),
    metric_added=edit("secondary_metrics:\n", "secondary_metrics:\n  - {id: mcc}\n  - {id: wer, direction: lower}\n"),
    term=edit("weight: 3, lower: 0,", "weight: 2, lower: 0.25,"),
    rubric=edit("weight: 3", "weight: 2", "rubric.yaml"),
    baseline_entry=edit("main: {predictions: main.csv}", "main: {predictions: worse.csv, git: main}"),
    baseline_file=edit("id,prediction\n", "id,prediction\n\n", "main.csv"),
    kind_of_source=edit("pr: {predictions: close.csv}", "pr: {metrics: values.json}"),
    gate=edit("gate: [pr, run]", "gate: any"),
    evaluator=add('evaluator: {command: [cat, "{predictions}"]}\npass_env: [TOKEN]'),
    function_code=edit("y_true == y_pred", "y_true == y_true", "own.py"),
    ini_options=edit("[pytest]\n", "[pytest]\npythonpath = lib\naddopts = --eval-allow-incomplete\n", "pytest.ini"),
    free_prose=together(
        edit("Rows that are right.", "Other words."),
        edit("First words.", "Other words."),
        edit("metric:", "# A comment.\nmetric:"),
        edit("def hits", "# A comment.\ndef hits", "own.py"),
    ),
    free_ignored_keys=add("objective: {name: loss}\nparameter_rules: {depth: 3}\nmodel_plugins: [net.py]"),
    free_new_candidate=edit("candidates:\n", "candidates:\n  extra: {predictions: worse.csv}\n"),
    free_way_of_running=together(
        edit('predict", kwargs: {step: 1}', 'again", kwargs: {step: 2}, batch_size: 8, timeout_seconds: 99'),
        edit("pr: {predictions: close.csv", "pr: {produced_by: other, predictions: worse.csv"),
        edit("again = predict", "again = predict\nVERSION = 2", "model.py"),
    ),
)
def protect(user, edits, accept=False):
    write_classification(user, rows=30)
    user.yaml("rubric.yaml", RUBRIC)
    for name, text in {"task.yaml": PROTECTED_TASK, "own.py": FUNCTIONS, "model.py": PROTECTED_MODEL}.items():
        user.write(name, text)
    branch_and_edit(user, edits)
    digests = user.protect()
    if accept:
        user.run("--eval-protect=main", f"--eval-accept-rules={digests[0]}", step="accepted")


SCENARIOS["protect-accepted"] = partial(protect, **edit("threshold: 0.5", "threshold: 0.4"), accept=True)


@variants(
    check=edit("check.py], cwd: ., timeoutMs: 9000", "check.py, -q], cwd: ., timeoutMs: 5000", "validation.yaml"),
    script=edit("import shutil", "import shutil, sys", "check.py"),
    artifact=edit("absolute: 0.001", "absolute: 0.1", "validation.yaml"),
    candidate=edit("MODE: fast", "MODE: slow", "validation.yaml"),
    free_prose=edit("First words.", "Other words.", "validation.yaml"),
)
def protect_validation(user, edits):
    user.write("validation.yaml", PROTECTED_VALIDATION)
    user.write("check.py", "import shutil\nshutil.copyfile('reference.npy', 'out.npy')\n")
    np.save(user.project.path / "reference.npy", np.arange(3.0))
    branch_and_edit(user, edits)
    user.protect()
