"""Feather files, as truth, as predictions, and on the way to and from a command."""

import polars as pl

CONTRACT = """
metric: {id: accuracy}
data: {path: truth.feather, id: id, label: label}
candidates:
  file: {predictions: p.arrow}
  program: {command: [python, copy_x.py, "{input}", "{output}"]}
  damaged: {predictions: damaged.feather}
"""
PROGRAM = """
import sys, polars
rows = polars.read_ipc(sys.argv[1])
assert rows.columns == ["id", "x"]
rows.rename({"x": "prediction"}).write_ipc(sys.argv[2], compression="zstd")
"""


def test_feather(project):
    pl.DataFrame({"id": [1, 2, 3, 4], "x": [0, 1, 1, 1], "label": [0, 1, 0, 1]}).write_ipc(
        project.path / "truth.feather"
    )
    pl.DataFrame({"id": [4, 3, 2, 1], "prediction": [1, 1, 0, 0]}).write_ipc(
        project.path / "p.arrow", compression="lz4"
    )
    project.write("damaged.feather", (project.path / "p.arrow").read_bytes()[:-30])
    project.write("copy_x.py", PROGRAM)
    project.write("task.yaml", CONTRACT)
    run = project.run()
    assert [run.value(name, "accuracy") for name in ("file", "program")] == [0.5, 0.75]
    assert run.statuses["damaged"] == "invalid"
    assert "damaged.feather cannot be read" in run.text
