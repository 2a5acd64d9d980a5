"""A whole gate, beside an earlier version, gates written by hand with polars or pandas, and MLflow and Evidently."""

import argparse
import re
import subprocess
import sys
from pathlib import Path

import workloads
from harness import OURS, PYTEST, cost, folder, in_turns, report

WORK = (  # rows, candidates, whether the ids are text, the format
    (1_000, 1, False, "parquet"),
    (1_000_000, 5, True, "parquet"),
    (10_000_000, 1, False, "parquet"),
    (1_000_000, 1, True, "csv"),
    (1_000_000, 1, True, "jsonl"),
)
PANDAS_READERS = {"parquet": "pd.read_parquet({})", "csv": "pd.read_csv({})", "jsonl": "pd.read_json({}, lines=True)"}
POLARS_READERS = {"parquet": "read_parquet", "csv": "read_csv", "jsonl": "read_ndjson"}
MOST_OF_EARLIER, MOST_OF_EARLIER_EXAMPLE = 1.1, 1.3
MEMORY_WORK = {"a CSV of long text": workloads.write_long_text, "a CSV of 20,000 columns": workloads.write_many_columns}
MOST_MIB = 500
PEER_SECONDS = 120
GATE = """
import glob
import pandas as pd
import pytest
{imports}

@pytest.fixture(scope="session")
def truth():
    return pd.read_parquet("truth.parquet")

@pytest.mark.parametrize("path", sorted(glob.glob("predictions-*.parquet")))
def test_gate(truth, path):
    rows = truth.merge(pd.read_parquet(path), on="id")
    assert len(rows) == len(truth)
    {scores}
    assert balanced >= 0.8 and f1 >= 0.8
"""
BY_HAND = GATE.format(
    imports="from sklearn.metrics import balanced_accuracy_score, f1_score",
    scores="""balanced = balanced_accuracy_score(rows.label, rows.prediction)
    f1 = f1_score(rows.label, rows.prediction, average="macro")""",
)
BARE_POLARS = """
import glob
import polars as pl
import pytest

@pytest.fixture(scope="session")
def truth():
    return pl.{read}("truth.{suffix}")

@pytest.mark.parametrize("path", sorted(glob.glob("predictions-*.{suffix}")))
def test_gate(truth, path):
    rows = truth.join(pl.{read}(path), on="id")
    assert len(rows) == len(truth)
    classes = rows.group_by("label").agg(actual=pl.len(), hits=(pl.col("label") == pl.col("prediction")).sum())
    classes = classes.join(rows.group_by(label="prediction").agg(predicted=pl.len()), on="label")
    assert (classes["hits"] / classes["actual"]).mean() >= 0.8
    assert (2 * classes["hits"] / (classes["actual"] + classes["predicted"])).mean() >= 0.8
"""
PEERS = {
    "MLflow": GATE.format(
        imports="import mlflow",
        scores="""mlflow.set_tracking_uri("sqlite:///mlflow.db")
    config = {"average": "macro", "log_model_explainability": False}
    scores = mlflow.models.evaluate(data=rows[["label", "prediction"]], targets="label", predictions="prediction",
                                    model_type="classifier", evaluator_config=config).metrics
    balanced, f1 = scores["recall_score"], scores["f1_score"]""",
    ),
    "Evidently": GATE.format(
        imports="import evidently as ev\nfrom evidently.metrics import F1Score, Recall",
        scores="""task = ev.MulticlassClassification(target="label", prediction_labels="prediction")
    definition = ev.DataDefinition(classification=[task])
    data = ev.Dataset.from_pandas(rows[["label", "prediction"]], data_definition=definition)
    balanced, f1 = (metric["value"] for metric in ev.Report([Recall(), F1Score()]).run(data).dict()["metrics"])""",
    ),
}


def peers_python(environment):
    if not (environment / "bin/python").exists():
        subprocess.run([sys.executable, "-m", "venv", environment], check=True)
        subprocess.run(
            [environment / "bin/pip", "install", "-q", "mlflow", "evidently", "pandas<3", "pytest", "pyarrow"],
            check=True,
        )
    return str(environment.absolute() / "bin/python")


def peer(python, name, here):
    """One run, with its telemetry off."""
    (here / "test_peer.py").write_text(PEERS[name])
    quiet = ["env", "DO_NOT_TRACK=1", "MLFLOW_DISABLE_TELEMETRY=true", "EVIDENTLY_DISABLE_TELEMETRY=1"]
    try:
        return str(cost(["timeout", str(PEER_SECONDS), *quiet, python, *PYTEST[1:], "test_peer.py"], here))
    except RuntimeError as error:
        if "exited with 124" not in str(error):
            raise
        return f"did not finish in {PEER_SECONDS} s"


def beside_others(work, arguments, python):
    rows, candidates, text_ids, suffix = work
    with_pandas = re.sub(r"pd\.read_parquet\((.*?)\)", PANDAS_READERS[suffix].format(r"\1"), BY_HAND)
    with_polars = BARE_POLARS.format(read=POLARS_READERS[suffix], suffix=suffix)
    with folder(test_pandas_py=with_pandas.replace(".parquet", f".{suffix}"), test_polars_py=with_polars) as here:
        workloads.write(here, rows, candidates, text_ids, suffix)
        gates = {"ours": [*OURS, "task.yaml"]} | {name: [*PYTEST, f"test_{name}.py"] for name in ("polars", "pandas")}
        if arguments.earlier:
            gates["earlier"] = [earlier_python(arguments), *OURS[1:], "task.yaml"]
        costs = dict(zip(gates, in_turns([(argv, here) for argv in gates.values()], arguments.turns), strict=True))
        ours = costs.pop("ours")
        ratios = {name: ours.seconds / other.seconds for name, other in costs.items()}
        others = "; ".join(f"{ratios[name]:.2f}x {name} ({other})" for name, other in costs.items())
        line = f"{candidates} x {rows:,} rows, {'text' if text_ids else 'integer'} ids, {suffix}: {ours}; {others}"
        held = report(line, ratios.get("earlier", 0) <= MOST_OF_EARLIER and ours.mib < costs["pandas"].mib)
        for name in PEERS if python and suffix == "parquet" else ():
            if work == WORK[0]:
                peer(python, name, here)  # compiles its modules and makes its database
            print(f"     {name}: {peer(python, name, here)}", flush=True)
    return held


def earlier_python(arguments):
    return str(arguments.earlier.absolute() / ".venv/bin/python")


def example(arguments):
    versions = (sys.executable, Path(__file__).parents[1]), (earlier_python(arguments), arguments.earlier)
    ours, earlier = in_turns([([python, *OURS[1:], "example_project"], root) for python, root in versions], 3)
    ratio = ours.seconds / earlier.seconds
    return report(f"the example: {ours}; {ratio:.2f}x earlier ({earlier})", ratio <= MOST_OF_EARLIER_EXAMPLE)


def memory(work):
    with folder() as here:
        MEMORY_WORK[work](here)
        megabytes = (here / "truth.csv").stat().st_size / 1e6
        ours = cost([*OURS, "task.yaml"], here)
    return report(f"{work}, {megabytes:.0f} MB: ours {ours} (under {MOST_MIB} MiB)", ours.mib < MOST_MIB)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--peers", type=Path, default=Path(".venv-peers"), help="their environment; made if it is missing"
    )
    parser.add_argument("--no-peers", action="store_true")
    parser.add_argument("--earlier", type=Path, help="a checkout of another version, with its own .venv")
    parser.add_argument("--turns", type=int, default=5)
    arguments = parser.parse_args()
    python = None if arguments.no_peers else peers_python(arguments.peers)
    held = [beside_others(work, arguments, python) for work in WORK] + [memory(work) for work in MEMORY_WORK]
    return all([*held, example(arguments)] if arguments.earlier else held)


if __name__ == "__main__":
    sys.exit(not main())
