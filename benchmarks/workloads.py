"""Shuffled files of 10 classes, and the contract that scores them."""

import numpy as np
import polars as pl

CONTRACT = """
metric: {id: balanced_accuracy}
secondary_metrics: [{id: macro_f1}]
data: {path: truth.parquet, id: id, label: label}
evaluation:
  constraints:
    - {component: balanced_accuracy, op: ">=", threshold: 0.8}
    - {component: macro_f1, op: ">=", threshold: 0.8}
candidates:
  model: {predictions: "predictions-*.parquet"}
"""
WRITERS = {"parquet": pl.DataFrame.write_parquet, "csv": pl.DataFrame.write_csv, "jsonl": pl.DataFrame.write_ndjson}


def write(here, rows, candidates, text_ids, suffix="parquet"):
    rng = np.random.default_rng(0)
    ids = pl.Series("id", np.arange(rows))
    ids = "sample-" + ids.cast(pl.String).str.zfill(9) if text_ids else ids
    truth = rng.integers(10, size=rows)
    WRITERS[suffix](pl.DataFrame({"id": ids, "label": truth})[rng.permutation(rows)], here / f"truth.{suffix}")
    for number in range(candidates):
        predicted = np.where(rng.random(rows) < 0.9, truth, rng.integers(10, size=rows))
        frame = pl.DataFrame({"id": ids, "prediction": predicted})[rng.permutation(rows)]
        WRITERS[suffix](frame, here / f"predictions-{number}.{suffix}")
    (here / "task.yaml").write_text(CONTRACT.replace(".parquet", f".{suffix}"))


def write_long_text(here):
    """The truth is a CSV file of 200 MB, nearly all of it quoted text over several lines that no rule uses."""
    text = '"' + 'She said, ""that is the label of this id"", and left the café.\n' * 31 + '"'
    _write_with_unused(here, 100_000, ["text"], [text])


def write_many_columns(here):
    """The truth is a CSV file of 58 MB, with 20,000 columns that no rule uses."""
    names = [f"feature_{number}" for number in range(20_000)]
    _write_with_unused(here, 580, names, [f"0.{number % 100:02d}" for number in range(len(names))])


def _write_with_unused(here, rows, names, cells):
    write(here, rows, 1, text_ids=True, suffix="csv")
    truth, unused = pl.read_csv(here / "truth.csv").rows(), ",".join(cells)
    with (here / "truth.csv").open("w", encoding="utf-8") as file:
        file.write(f"id,{','.join(names)},label\n")
        file.writelines(f"{key},{unused},{label}\n" for key, label in truth)
