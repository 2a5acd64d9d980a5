"""A whole gate, beside one written by hand with pandas and scikit-learn, and beside MLflow and Evidently."""

import argparse
import re
import subprocess
import sys
from pathlib import Path

import workloads
from harness import OURS, PYTEST, cost, folder, in_turns, report

WORK = (  # rows, candidates, text ids, how many times faster ours must be
    (1_000, 1, False, 2.5),
    (1_000_000, 5, True, 5),
    (10_000_000, 1, False, 6),
)
TEXT_WORK = {  # for 1,000,000 rows with text ids: how pandas reads the format, and how many times faster ours must be
    "csv": ("pd.read_csv({})", 3),
    "jsonl": ("pd.read_json({}, lines=True)", 3),
}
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


def text_format(suffix, turns):
    """The same hand-written gate, with pandas' reader of that format."""
    reader, target = TEXT_WORK[suffix]
    gate = re.sub(r"pd\.read_parquet\((.*?)\)", reader.format(r"\1"), BY_HAND).replace(".parquet", f".{suffix}")
    with folder(test_by_hand_py=gate) as here:
        workloads.write(here, 1_000_000, 1, text_ids=True, suffix=suffix)
        ours, hand = in_turns([([*OURS, "task.yaml"], here), ([*PYTEST, "test_by_hand.py"], here)], turns)
    ratio = hand.seconds / ours.seconds
    line = f"1 x 1,000,000 rows, text ids, .{suffix}: ours {ours}; by hand {hand}; {ratio:.2f}x (at least {target}x)"
    return report(line, ratio >= target and ours.mib < hand.mib)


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
    parser.add_argument("--turns", type=int, default=5)
    arguments = parser.parse_args()
    python = None if arguments.no_peers else peers_python(arguments.peers)
    held = True
    for rows, candidates, text_ids, target in WORK:
        with folder(test_by_hand_py=BY_HAND) as here:
            workloads.write(here, rows, candidates, text_ids)
            ours, hand = in_turns([([*OURS, "task.yaml"], here), ([*PYTEST, "test_by_hand.py"], here)], arguments.turns)
            ratio = hand.seconds / ours.seconds
            work = f"{candidates} x {rows:,} rows, {'text' if text_ids else 'integer'} ids"
            line = f"{work}: ours {ours}; by hand {hand}; {ratio:.2f}x (at least {target}x)"
            held &= report(line, ratio >= target and ours.mib < hand.mib)
            for name in PEERS if python else ():
                if rows == WORK[0][0]:
                    peer(python, name, here)  # compiles its modules and makes its database
                print(f"     {name}: {peer(python, name, here)}", flush=True)
    for suffix in TEXT_WORK:
        held &= text_format(suffix, arguments.turns)
    for work in MEMORY_WORK:
        held &= memory(work)
    return held


if __name__ == "__main__":
    sys.exit(not main())
