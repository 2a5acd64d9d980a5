"""Integers beyond those that a double holds, and the one that stands for a missing time."""

import netCDF4
import numpy as np
import polars as pl
import pytest
import xarray as xr

from support.artifacts import MATCH, faults, inspection
from support.experiments import check, contract, echoed, prints

EDGE = 2**53
SAVERS = {
    "a.npz": lambda path, number: np.savez(path, n=[0, number]),
    "a.csv": lambda path, number: path.write_text(f"n\n0\n{number}\n"),
    "mixed.csv": lambda path, number: path.write_text(f"n\n0.5\n{number}\n"),
    "a.parquet": lambda path, number: pl.DataFrame({"n": [0, number]}).cast(pl.Decimal(38, 0)).write_parquet(path),
}


@pytest.mark.parametrize("name", SAVERS)
@pytest.mark.parametrize(("side", "sign"), [("upper", 1), ("lower", -1)])
def test_a_range_tells_neighbouring_integers_apart(tmp_path, name, side, sign):
    path, ranges = tmp_path / name, {"n": {side: sign * EDGE}}
    SAVERS[name](path, sign * (EDGE + 1))
    assert f"in 1 of 2 elements, worst at [1]\n  actual     {sign * (EDGE + 1)}\n" in faults(path, ranges=ranges)
    SAVERS[name](path, sign * EDGE)
    assert "1 range as expected" in inspection(path, ranges=ranges).summary


@pytest.mark.parametrize(("excess", "outcome"), [(0, "passed"), (1, "failed")])
@pytest.mark.parametrize("bound", [EDGE + 1, 2**60])
def test_a_bound_keeps_all_of_its_digits(project, bound, excess, outcome):
    np.savez(project.path / "a.npz", n=[bound + excess])
    rule = {"component": "n", "op": "<=", "threshold": bound}
    checks = [check("count", "echo", f'{{"n": {bound + excess}}}', constraints=[rule]), check("save", "touch", "a.npz")]
    contract(project, checks=checks, artifacts=[{"path": "a.npz", "ranges": {"n": {"upper": bound}}}])
    run = project.evaluate()
    assert run.check("working-tree", f"check:count:n<={bound}")["outcome"] == outcome
    assert run.check("working-tree", "artifact:a.npz")["outcome"] == outcome


@pytest.mark.parametrize("dtype", [np.uint8, np.int64, bool])
def test_a_limit_need_not_be_a_value_of_the_type(tmp_path, dtype):
    np.savez(path := tmp_path / "a.npz", n=np.array([0, 1], dtype))
    assert "1 range as expected" in inspection(path, ranges={"n": {"lower": -0.5, "upper": 1e300}}).summary
    assert "in 2 of 2 elements, worst at [1]" in faults(path, ranges={"n": {"lower": 0.1, "upper": 0.2}})


def test_gaps_beside_long_numbers_are_seen(tmp_path):
    (path := tmp_path / "a.csv").write_text(f"t,n\n0,{10**20}\n1,nan\n2,\n3,inf\n")
    (reference := tmp_path / "b.csv").write_bytes(path.read_bytes())
    assert "missing or not finite in 3 of 4" in faults(path, ranges={"n": {"lower": 0}})
    assert "(and 3 missing or non-finite on both sides)" in inspection(path, reference, MATCH).summary


@pytest.mark.parametrize(("last", "outcome"), [(0, "passed"), (1, "failed")])
def test_an_experiments_metric_is_compared_exactly(project, last, outcome):
    arms = prints(ms=2, sums=[2**60, 2.0]), prints(ms=1, sums=[2**60 + last, 2.0])
    echoed(project, *arms, metrics={"sums": {"semantics": "absolute", "tolerance": "0 against the baseline"}})
    assert project.evaluate().check("new", "metric:sums")["outcome"] == outcome


@pytest.mark.filterwarnings("ignore:Consolidated metadata")
@pytest.mark.parametrize("values", [np.array([1, 2, 3], "datetime64[D]"), np.array([1, 2, 3], "timedelta64[D]")])
@pytest.mark.parametrize(
    ("suffix", "options"), [("nc", {}), ("zarr", {"zarr_format": 2}), ("zarr", {"zarr_format": 3})]
)
def test_a_time_that_xarray_left_out_is_missing(tmp_path, suffix, options, values):
    def save(stem, times):
        data, path = xr.Dataset({"onset": ("x", times)}), tmp_path / f"{stem}.{suffix}"
        (data.to_netcdf if suffix == "nc" else data.to_zarr)(path, **options)
        return path

    gap = np.where([False, False, True], values.dtype.type("NaT"), values)
    files, ranges = (save("a", gap), save("b", gap)), {"onset": {"upper": 5}}
    assert faults(*files).startswith("onset: not-finite")
    assert "onset: not-finite: missing or not finite in 1 of 3" in faults(files[0], ranges=ranges)
    assert "(and 1 missing or non-finite on both sides)" in inspection(*files, MATCH).summary
    assert "3 elements" in inspection(save("c", values), save("d", values), ranges=ranges).summary


def test_the_lowest_integer_is_a_value_where_it_is_no_time(tmp_path):
    with netCDF4.Dataset(path := tmp_path / "a.nc", "w") as file:
        file.createVariable("hash", "i8")[...] = -(2**63)
    assert "1 range as expected" in inspection(path, ranges={"hash": {"upper": 0}}).summary
