from datetime import date
from decimal import Decimal

import numpy as np
import polars as pl
import pytest

from pytest_evalcontract.artifacts.formats import contents, delimited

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


def tables(folder, actual, reference=None):
    (folder / "a.csv").write_text(actual)
    (folder / "ref.csv").write_text(reference or actual)
    return folder / "a.csv", folder / "ref.csv"


@pytest.mark.parametrize("cell", ["NaN", "-nan(ind)", "NaNQ", "-1.#IND00", "1.#QNAN", "-1.#INF", "+Infinity"])
def test_no_spelling_hides_what_is_not_finite(tmp_path, cell):
    assert faults(*tables(tmp_path, f"x,y\n1,1.0D+00\n2,{cell}\n")).startswith("y: not-finite")


def test_fortran_numbers_have_their_values_also_in_the_first_row(tmp_path):
    files = tables(tmp_path, "1.5D+00,-.25d1\n1D+2,0.1-100\n", "1.5,-2.5\n100,1e-101\n")
    found = inspection(*files, {"absolute": 0})
    assert "4 elements in 2 variables" in found.summary
    assert not found.warnings


@pytest.mark.parametrize(("cells", "culprit"), [("1.5 NaN *****", "*****"), ("1,5 2,5 NaN", "1,5"), ("a b 1", None)])
def test_numbers_that_are_compared_as_text_get_a_warning(tmp_path, cells, culprit):
    files = tables(tmp_path, "x;y\n" + "".join(f"0;{cell}\n" for cell in cells.split()))
    expected = [f"a.csv: `y` is mostly numbers, but was compared as text because {culprit!r}"] if culprit else []
    assert [warning.partition(" is not read")[0] for warning in inspection(*files).warnings] == expected


@pytest.mark.parametrize(("number", "beside"), [(123456789012345678901, "1"), (2**53, "0.5"), (2**63, "-1")])
def test_long_numbers_are_compared_exactly(tmp_path, number, beside):
    files = tables(tmp_path, f"x\n{beside}\n{number}\n", f"x\n{beside}\n{number + 1}\n")
    assert faults(*files).startswith("x: digits: differs from the reference in 1 of 2 elements, first at [1]")
    assert f"reference  {number + 1}\n" in faults(*files, {"ulp": 0})
    for tolerance in {"absolute": 1}, {"relative": 1e-15}, {"absolute": 0, "ulp": 1, "combine": "any"}:
        assert "2 elements" in inspection(*files, tolerance).summary


@pytest.mark.parametrize("dtype", [pl.Decimal(38, 2), pl.Int128])
def test_long_numbers_in_parquet_are_compared_exactly(tmp_path, dtype):
    files = tmp_path / "a.parquet", tmp_path / "b.parquet"
    for last, path in enumerate(files):
        pl.DataFrame({"x": [str(10**20 + last)]}).cast(dtype).write_parquet(path)
    assert faults(*files).startswith("x: digits: differs")


@pytest.mark.parametrize("piece_bytes", [1, 100])
@pytest.mark.parametrize("end", ["\n", "\r\n"])
def test_a_blank_line_in_one_column_is_a_missing_value(tmp_path, monkeypatch, piece_bytes, end):
    monkeypatch.setattr(delimited, "PIECE_BYTES", piece_bytes)
    holed, whole = tables(tmp_path, "x\n\n1\n\n\n\n2\n\n".replace("\n", end), "x\n1\n2\n\n\n\n".replace("\n", end))
    ranges = {"x": {"lower": 0}}
    assert "missing or not finite in 4 of 6 elements, worst at [0]" in faults(holed, ranges=ranges)
    assert "1 range as expected" in inspection(whole, ranges=ranges, expected_dimensions={"rows": 2}).summary


@pytest.mark.parametrize("index", ["", "Unnamed: 0", "__index_level_0__"])
def test_ignore_must_leave_more_than_an_index(tmp_path, index):
    assert "leaves only coordinates" in faults(*tables(tmp_path, f"{index},x\n0,1\n1,2\n"), ignore=["x"])


def test_ignore_warns_if_it_leaves_what_may_be_a_coordinate(tmp_path):
    files = tables(tmp_path, "time,x,y\n0,1,2\n")
    (warning,) = inspection(*files, ignore=["x", "y"]).warnings
    assert "leaves only time to compare, which may be coordinates" in warning
    assert not inspection(*files, ignore=["x"]).warnings
    assert not inspection(*tables(tmp_path, "0,1\n"), ignore=["column1"]).warnings


def test_a_tiny_number_in_the_contract_is_not_rounded_to_zero(tmp_path):
    np.savez(path := tmp_path / "a.npz", u=np.float32([0]), dt=np.float32(0))
    for limits in {"lower": 1e-50}, {"upper": -1e-50}:
        assert "u: range: outside its range" in faults(path, ranges={"u": limits})
    assert "expected '1e-50'" in faults(path, expected_attributes={"dt": "1e-50"})
    assert "1 range as expected" in inspection(path, ranges={"u": {"lower": 0, "upper": 1e-50}}).summary
