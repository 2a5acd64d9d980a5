from datetime import date
from decimal import Decimal

import numpy as np
import polars as pl
import pytest

from pytest_evalcontract.evidence.artifacts.formats import contents, delimited

from support.artifacts import MATCH, faults, inspection

COLUMNS = {
    "seed": [2**60, None, 3] * 10,
    "energy": [1, 2, 3] * 9 + [1.5, float("nan"), 2.5],
    "note": ['a,"b"\n\nc', None, "d"] * 10,
    "day": [date(2020, 1, 1), None, date(2020, 1, 2)] * 10,
    "done": [True, None, False] * 10,
    "cost": [Decimal("1.25")] * 30,
}


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_columns_are_compared_in_pieces(tmp_path, monkeypatch, suffix):
    monkeypatch.setattr(delimited, "PIECE_BYTES", 250)
    monkeypatch.setattr(contents, "BOX_BYTES", 2560)

    def write(stem, **last):
        columns = {name: [*values[:-1], last.get(name, values[-1])] for name, values in COLUMNS.items()}
        getattr(pl.DataFrame(columns, strict=False), f"write_{suffix}")(path := tmp_path / f"{stem}.{suffix}")
        return path

    reference = write("ref")
    summary = inspection(write("a", energy=2.501), reference, MATCH, expected_dimensions={"rows": 30}).summary
    assert "in 6 variables within absolute 0.01" in summary
    found = faults(write("b", energy=9.0, note="e", done=True), reference, MATCH, ranges={"energy": {"upper": 5}})
    assert [line for line in found.splitlines() if not line.startswith(" ")] == [
        "energy: range: outside its range in 1 of 30 elements, worst at [29]",
        "energy: absolute: differs from the reference in 1 of 30 elements, worst at [29]",
        "note: unequal: differs from the reference in 1 of 30 elements, worst at [29]",
        "done: unequal: differs from the reference in 1 of 30 elements, worst at [29]",
    ]
    assert "difference absolute 1\n" in faults(write("c", seed=2**60 + 1), write("d", seed=2**60), MATCH)


def test_a_table_is_parsed_only_if_a_key_asks(tmp_path):
    for name, declared in ("a.csv", "CSV"), ("a.parquet", "Parquet"):
        (path := tmp_path / name).write_bytes(b"\0not a table")
        assert "not inspected" in inspection(path, format=declared).summary
        assert name in faults(path, format=declared, expected_dimensions={"rows": 1})
    assert "not inspected" in inspection(tmp_path, format="Parquet").summary
    assert "is a folder, not one Parquet file" in faults(tmp_path, format="Parquet", expected_dimensions={"rows": 1})


@pytest.mark.parametrize(("header", "column"), [("", "column1"), ("a run\nt,u", "u")])
def test_what_numpy_saves_keeps_its_first_row(tmp_path, header, column):
    np.savetxt(path := tmp_path / "a.csv", [[0, 9], [1, 2]], delimiter=",", header=header)
    assert "in 1 of 2 elements, worst at [0]" in faults(path, ranges={column: {"upper": 5}})


@pytest.mark.parametrize("text", ["\ufefft;u\r\n0; 1\r\n\r\n1;2e0\r\n\r\n", "t\tu\t\n0\t1\t\n1\t2\t", ",u\n0,1\n1,2\n"])
def test_dialects(tmp_path, text):
    (path := tmp_path / "a.csv").write_bytes(text.encode())
    found = faults(path, expected_dimensions={"rows": 2}, ranges={"u": {"upper": 1}})
    assert found.startswith("u: range: outside its range in 1 of 2 elements, worst at [1]")


@pytest.mark.parametrize(
    ("text", "fault"),
    [
        ("t,u\n0,1\n1", "u: not-finite: missing or not finite in 1 of 2"),
        ("t,u\n0,1\n,\n", "u: not-finite: missing or not finite in 1 of 2"),
        ("t,u\n0,1,2\n", "a row has more values than the 2 of the first line"),
        ("t,u\n0,1,2,3\n", "a row has more values than the 2 of the first line"),
        ('t,u\n0,"1\n', "a quotation mark is never closed"),
        ("t,u\n0,1\n1,*****\n", "`ranges` needs real numbers"),
        ("u,u\n0,1\n", "several of its columns are called `u`"),
        ("t,u\n", "it holds no value"),
        ("0.5 1.5\n", "separated by spaces"),
    ],
)
def test_a_damaged_table_fails(tmp_path, text, fault):
    (path := tmp_path / "a.csv").write_text(text)
    assert fault in faults(path, ranges={"u": {"lower": 0}})


def test_a_nested_column_must_be_ignored(tmp_path):
    for stem in "ab":
        pl.DataFrame({"u": [1.0], "more": [[1, 2]]}).write_parquet(tmp_path / f"{stem}.parquet")
    files = tmp_path / "a.parquet", tmp_path / "b.parquet"
    assert "leave it out with `ignore`" in faults(*files)
    assert "1 element in 1 variable" in inspection(*files, ignore=["more"]).summary
