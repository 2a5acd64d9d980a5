"""Small files that unpack to much, as data and as artifacts. The limit is lowered, to spare the memory."""

import gzip

import h5py
import netCDF4
import numpy as np
import openpyxl
import polars as pl
import pyarrow as pa
import pyarrow.feather
import pyarrow.parquet as pq
import pytest
import zarr

from pytest_evalcontract.host.errors import EvidenceError
from pytest_evalcontract.tables import unpacking
from pytest_evalcontract.tables.readers import read_table

from support.artifacts import faults, inspection

ROWS = 300_000
ZEROS = np.zeros(ROWS, np.int64)
VARIED = np.random.default_rng(0).integers(2, size=ROWS)
OVER = "unpacked, it is over the limit of"


@pytest.fixture(autouse=True)
def _low_limit(monkeypatch):
    monkeypatch.setattr(unpacking, "UNPACKED_BYTES", 1_000_000)


def arrow(opener):
    def write(path, values):
        table = pa.table({"u": values})
        with opener(path, table.schema, options=pa.ipc.IpcWriteOptions(compression="zstd")) as writer:
            writer.write_table(table, max_chunksize=100_000)

    return write


WRITERS = {
    "arrow.parquet": lambda path, values: pq.write_table(pa.table({"u": values}), path, 100_000, compression="zstd"),
    "polars.parquet": lambda path, values: pl.DataFrame({"u": values}).write_parquet(path),
    "arrow.feather": arrow(pa.ipc.new_file),
    "polars.feather": lambda path, values: pl.DataFrame({"u": values}).write_ipc(path, compression="zstd"),
    "stream.arrow": arrow(pa.ipc.new_stream),
    "a.npz": lambda path, values: np.savez_compressed(path, u=values.astype(np.int8)),
    "a.csv.gz": lambda path, values: path.write_bytes(gzip.compress("\n".join(map(str, ["u", *values])).encode(), 6)),
}


def column(path):
    table = read_table(path, path.name, ["u"])
    return table.read([table.need("u")]).to_series()


@pytest.mark.parametrize("name", WRITERS)
def test_a_table_is_refused_only_if_it_is_both_large_and_packed_beyond_real_rows(tmp_path, name):
    path = tmp_path / name
    WRITERS[name](path, ZEROS)
    with pytest.raises(EvidenceError, match=f"^{name}: {OVER} 1,000,000 bytes for a file of"):
        column(path)
    for harmless in VARIED, ZEROS[:1000]:
        WRITERS[name](path, harmless)
        assert len(column(path)) == len(harmless)


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("arrow.parquet", pa.array([ZEROS])),
        ("arrow.parquet", pa.array(["x" * 2000] * 5000)),
        ("arrow.feather", pa.array([ZEROS])),
        ("arrow.feather", pa.array(["x" * 2_000_000])),
        ("arrow.feather", pa.array(["x" * 2_000_000]).dictionary_encode()),
        ("arrow.feather", pa.nulls(ROWS)),
    ],
)
def test_long_lists_and_texts_count(tmp_path, name, values):
    WRITERS[name](path := tmp_path / name, values)
    with pytest.raises(EvidenceError, match=OVER):
        column(path)


def test_a_text_of_a_workbook_counts_for_each_cell_that_shows_it(tmp_path, monkeypatch):
    monkeypatch.setattr(unpacking, "MOST_RATIO", 1)
    book = openpyxl.Workbook()
    for text in ["u", *["x" * 30_000] * 40]:
        book.active.append([text])
    book.save(path := tmp_path / "a.xlsx")
    with pytest.raises(EvidenceError, match=OVER):
        column(path)


def test_only_the_columns_of_parquet_that_are_read_count(tmp_path):
    pl.DataFrame({"u": [1], "more": [ZEROS]}).write_parquet(path := tmp_path / "a.parquet")
    assert column(path).to_list() == [1]
    assert "1 range as expected" in inspection(path, ranges={"u": {"upper": 1}}).summary
    assert OVER in faults(path, ranges={"more": {"upper": 1}})


def chunked(path, size, chunk):
    if path.suffix == ".zarr":
        zarr.open_group(path, mode="w").create_array("u", shape=(size,), chunks=(chunk,), dtype="f8", fill_value=0.5)
    elif path.suffix == ".h5":
        with h5py.File(path, "w") as file:
            file.create_dataset("u", (size,), "f8", chunks=(chunk,), compression="gzip")[0] = 0.5
    else:
        with netCDF4.Dataset(path, "w") as file:
            axis = file.createDimension("x", size)
            variable = file.createVariable("u", "f8", [axis], zlib=True, chunksizes=[chunk])
            if size < 10**8:
                variable[:] = 0.5
    return path


@pytest.mark.parametrize("name", ["a.zarr", "a.h5", "a.nc"])
def test_an_artifact_is_read_in_small_chunks_and_refused_in_a_huge_one(tmp_path, name):
    path, rules = tmp_path / name, {"ranges": {"u": {"upper": 1}}}
    found = faults(chunked(path, 2_000_000, 2_000_000), **rules)
    assert f"{name}: a chunk of `u` unpacks to 16,000,000 bytes, over the limit of" in found
    assert "1 dimension as expected" in inspection(path, expected_dimensions={"u.axis0": 2_000_000}).summary
    small = chunked(tmp_path / f"small{path.suffix}", 2_000_000, 100_000)
    assert "1 range as expected" in inspection(small, **rules).summary
    assert f"{name}: a chunk of `u` unpacks to" in faults(small, path)
    found = faults(chunked(path, 10**12, 1000), **rules)
    assert "`u` unpacks to 8,000,000,000,000 bytes, over the limit of 68,719,476,736" in found
