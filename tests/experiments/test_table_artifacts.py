from datetime import date
from decimal import Decimal

import numpy as np
import polars as pl
import pytest

from pytest_evalcontract.artifacts.formats import contents
from pytest_evalcontract.contract.doubts import Doubt, Note
from pytest_evalcontract.tables.columns import read_numbers
from pytest_evalcontract.tables.readers import read_table

from support.artifacts import CLOSE, MATCH, faults, inspection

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
        ("t,u\n0,1,2\n", "a.csv:2: more values than the header on line 1 has names"),
        ("t,u\n0,1,2,3\n", "a.csv:2: more values than the header on line 1 has names"),
        ('t,u\n0,"1\n', "a.csv:2: a stray quotation mark"),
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
    assert not found.remarks


@pytest.mark.parametrize(
    ("cells", "tolerance", "kind", "culprit"),
    [
        ("1.5 NaN *****", CLOSE, Doubt, "*****"),
        ("1,5 -1.#INF x", CLOSE, Doubt, "x"),
        ("1,5 2.5 inf", CLOSE, Doubt, "1,5"),
        ("1.5 NaN *****", MATCH, Note, "*****"),
        ("1 2 3a", CLOSE, Note, "3a"),
    ],
)
def test_numbers_that_are_compared_as_text_are_in_doubt_if_a_nan_passes(tmp_path, cells, tolerance, kind, culprit):
    files = tables(tmp_path, "x;y\n" + "".join(f"0;{cell}\n" for cell in cells.split()))
    (remark,) = inspection(*files, tolerance).remarks
    assert isinstance(remark, kind)
    assert remark.message.startswith(f"a.csv: `y` is mostly numbers, but was compared as text because {culprit!r}")


def test_a_column_of_words_is_plain_text(tmp_path):
    assert not inspection(*tables(tmp_path, "x,y\n0,a\n1,b\n2,1\n3,c\n4,nan\n")).remarks


@pytest.mark.parametrize("size", [2, 40_000])
@pytest.mark.parametrize(
    ("head", "row", "encoding"),
    [
        ("t;u\r\n", "0,5;1,25\r\n", "utf-8"),
        ("t,u\r", "0.5,1.25\r", "utf-8"),
        ("Run 7, on the fine grid, again\n\nt,u\n", "0.5,1.25\n", "utf-8"),
        ("Results;\nt;u\n", "0,5;1,25\n", "utf-8-sig"),
        ("sep=;\nt;u\n", "0.5;1.25\n", "utf-8"),
        ("# dt = 0.1, 2\nt\tu\n", "0.5\t1,25\n", "utf-8"),
        ('"t","u"\n', '"0,5","1,25"\n', "utf-8"),
    ],
)
def test_a_table_as_it_is_saved_has_the_values_that_data_would_have(tmp_path, head, row, encoding, size):
    path, reference = tables(tmp_path, "t,u\n" + "0.5,1.25\n" * size)
    path.write_bytes((head + row * size).encode(encoding))
    assert f"{2 * size:,} elements in 2 variables" in inspection(path, reference, {"absolute": 0}).summary
    data = read_table(path, "a.csv", ["t", "u"])
    assert set(read_numbers(data, data.read([data.need("u")]).to_series())) == {1.25}


def test_a_decimal_comma_hides_no_nan_and_is_never_guessed(tmp_path):
    assert faults(*tables(tmp_path, "x;y\n0;1,5\n1;NaN\n")).startswith("y: not-finite")
    files = tables(tmp_path, "x\ty\n0\t1,500\n")
    assert "a.csv:2: `y` is `1,500`; its mark may be a decimal one or group thousands" in faults(*files)
    assert "1 element in 1 variable" in inspection(*files, ignore=["y"]).summary


@pytest.mark.parametrize(("number", "beside"), [(123456789012345678901, "1"), (2**53, "0.5"), (2**63, "-1")])
def test_long_numbers_are_compared_exactly(tmp_path, number, beside):
    files = tables(tmp_path, f"x\n{beside}\n{number}\n", f"x\n{beside}\n{number + 1}\n")
    assert faults(*files).startswith("x: absolute: differs from the reference in 1 of 2 elements, worst at [1]")
    assert f"reference  {number + 1}\n" in faults(*files, {"ulp": 0})
    for tolerance in {"absolute": 1}, {"relative": 1e-15}, {"absolute": 0, "ulp": 1, "combine": "any"}:
        assert "2 elements" in inspection(*files, tolerance).summary


@pytest.mark.parametrize("dtype", [pl.Decimal(38, 2), pl.Int128])
def test_long_numbers_in_parquet_are_compared_exactly(tmp_path, dtype):
    files = tmp_path / "a.parquet", tmp_path / "b.parquet"
    for last, path in enumerate(files):
        pl.DataFrame({"x": [str(10**20 + last)]}).cast(dtype).write_parquet(path)
    assert faults(*files).startswith("x: absolute: differs")


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_a_blank_line_in_one_column_is_a_missing_value(tmp_path, end):
    holed, whole = tables(tmp_path, "x\n\n1\n\n\n\n2\n\n".replace("\n", end), "x\n1\n2\n\n\n\n".replace("\n", end))
    ranges = {"x": {"lower": 0}}
    assert "missing or not finite in 4 of 6 elements, worst at [0]" in faults(holed, ranges=ranges)
    assert "1 range as expected" in inspection(whole, ranges=ranges, expected_dimensions={"rows": 2}).summary


@pytest.mark.parametrize("index", ["", "Unnamed: 0", "__index_level_0__"])
def test_ignore_must_leave_more_than_an_index(tmp_path, index):
    assert "leaves only coordinates" in faults(*tables(tmp_path, f"{index},x\n0,1\n1,2\n"), ignore=["x"])


def test_ignore_is_in_doubt_if_it_leaves_what_may_be_a_coordinate(tmp_path):
    files = tables(tmp_path, "time,x,y\n0,1,2\n")
    (doubt,) = inspection(*files, ignore=["x", "y"]).remarks
    assert "leaves only time to compare, which may be coordinates" in doubt.message
    assert doubt.key() == "results_are_compared:a.csv"
    assert not inspection(*files, ignore=["x"]).remarks
    assert not inspection(*tables(tmp_path, "0,1\n"), ignore=["column1"]).remarks


def test_a_tiny_number_in_the_contract_is_not_rounded_to_zero(tmp_path):
    np.savez(path := tmp_path / "a.npz", u=np.float32([0]), dt=np.float32(0))
    for limits in {"lower": 1e-50}, {"upper": -1e-50}:
        assert "u: range: outside its range" in faults(path, ranges={"u": limits})
    assert "expected '1e-50'" in faults(path, expected_attributes={"dt": "1e-50"})
    assert "1 range as expected" in inspection(path, ranges={"u": {"lower": 0, "upper": 1e-50}}).summary
