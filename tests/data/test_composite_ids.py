"""`data.id` as a list of columns."""

import datetime

import polars as pl
import pytest

from support.manual import code_blocks
from support.tables import expect

TRUTH = "series,day,x,label\nnorth,1,10,10\nnorth,2,20,20\nsouth,1,30,34\n"
MODELS = """
def in_order(rows):
    assert rows.columns == ["series", "day", "x"] and rows["day"].to_list() == [1, 2, 1]
    return rows["x"]

def with_ids(rows):
    return rows.rename({"x": "prediction"}).reverse()

def with_one_id(rows):
    return with_ids(rows).drop("day")
"""


def test_rows_are_joined_by_all_columns(project):
    good = "day,series,guess\n1,south,31\n2,north,20\n1,north,10\n"
    cases = {
        "good.csv": (good, 1),
        "good.parquet": (None, 1),
        "twice.csv": (good.replace("2,", "1,"), "twice.csv:4: `(series, day)` is `(north, 1)`; that id is repeated"),
        "other.csv": (good.replace("2,", "3,"), "missing ((north, 2)); 1 ids are not in the data ((north, 3); first"),
        "empty.csv": (good.replace("2,", ","), "empty.csv:3: `day` is empty"),
        "part.csv": ("series,prediction\nnorth,1\n", "there is no column `day`"),
    }
    pl.read_csv(good.encode()).write_parquet(project.path / "good.parquet")
    expect(project, cases, truth=TRUTH, data="id: [series, day]", metric="mae")


def test_values_that_hold_the_separator_stay_apart(project):
    truth = 'a,b,label\n"x, y",z,1\nx,"y, z",2\n'
    expect(project, {"p.csv": ('a,b,prediction\nx,"y, z",2\n"x, y",z,1\n', 1)}, truth=truth, data="id: [a, b]")


def test_days_match_in_every_format(project):
    days = [datetime.datetime(2024, 1, 2), datetime.datetime(2024, 1, 2, 6, 30, 10)]
    frame = pl.DataFrame({"series": "a", "day": days, "prediction": [1, 2]})
    frame.write_parquet(project.path / "p.parquet")
    cases = {"p.parquet": (None, 1), "p.csv": (frame.write_csv(), 1), "p.jsonl": (frame.write_ndjson(), 1)}
    expect(
        project, cases, truth="series,day,label\na,2024-01-02 06:30:10,2\na,2024-01-02,1\n", data="id: [series, day]"
    )


def test_a_system_is_given_each_column(project):
    project.write("truth.csv", TRUTH)
    project.write("models.py", MODELS)
    project.write("run.sh", 'sed "1s/x/prediction/" "$1" > "$2"\n')
    project.write(
        "task.yaml",
        """
        metric: {id: mae}
        data: {path: truth.csv, id: [series, day], label: label}
        candidates:
          in_order: {predict: "models.py:in_order"}
          with_ids: {predict: "models.py:with_ids"}
          with_one_id: {predict: "models.py:with_one_id"}
          command: {command: [sh, run.sh, "{input}", "{output}"]}
        """,
    )
    run = project.run()
    assert [run.value(name, "mae") for name in ("in_order", "with_ids", "command")] == pytest.approx([4 / 3] * 3)
    assert "there is no column `day`" in run.check("with_one_id", "evidence")["message"]


@pytest.mark.parametrize(
    ("ids", "message"),
    [("[]", "`id` is too short"), ("[a, a]", "must not repeat"), ("[a, label]", "name the same column")],
)
def test_a_list_that_cannot_be_an_id_is_refused(project, ids, message):
    data = f"data: {{path: t.csv, id: {ids}, label: label}}"
    project.write("task.yaml", f"metric: {{id: mae}}\n{data}\ncandidates: {{p: {{predictions: p.csv}}}}")
    run = project.run()
    assert (run.code != 0, message in run.text) == (True, True)


def test_the_manuals_example(project):
    for _, title, text in code_blocks("how-to/score-sharded-files.md"):
        project.write(title, text)
    run = project.run()
    assert (run.code, run.value("forecast", "mae")) == (0, 1)
    (project.path / "forecast/part-1.jsonl").unlink()
    assert "(north, 2024-03-02)" in project.run().check("forecast", "evidence")["message"]
