"""Bounds by variable, ranges and places, on files that xarray wrote."""

import h5py
import numpy as np
import pytest
import xarray as xr
import zarr  # noqa: F401 (pytester would unload a module that a test is the first to import)

from pytest_evalcontract.artifacts.formats import contents

from support.artifacts import CLOSE, MATCH, failure, faults, inspection

pytestmark = pytest.mark.filterwarnings("ignore:Consolidated metadata")
AXES = ("time", "y", "x")


def fields():
    coordinates = {"time": [0.0, 10, 20], "y": [-1.0, 0, 1, 2], "x": ("x", np.arange(5) / 10, {"units": "m"})}
    variables = {"T": (AXES, np.full((3, 4, 5), 300.0), {"units": "K"}), "flux": ("x", np.full(5, 1e-9))}
    return xr.Dataset(variables, coordinates)


@pytest.fixture(params=["netcdf", "zarr2", "zarr3"])
def write(request, tmp_path):
    def write(stem, data, **options):
        if request.param == "netcdf":
            data.to_netcdf(path := tmp_path / f"{stem}.nc", **options)
        else:
            data.to_zarr(path := tmp_path / f"{stem}.zarr", zarr_format=int(request.param[-1]), **options)
        return path

    return write


netcdf_only = pytest.mark.parametrize("write", ["netcdf"], indirect=True)


@netcdf_only
def test_a_variable_has_its_own_bounds_in_place_of_the_general_ones(write):
    reference, data = write("ref", fields()), fields()
    data["T"] += 5e-4
    tolerance = {"relative": 1e-9, "keys": {"T": {"absolute": 1e-3}}}
    assert "within relative 1e-09 (T: absolute 0.001)" in inspection(write("a", data), reference, tolerance).summary
    data["flux"] *= 2
    assert faults(write("b", data), reference, tolerance).startswith("flux: relative: differs")
    unknown = faults(write("c", fields()), reference, CLOSE | {"keys": {"flx": CLOSE}}, ranges={"t": {"lower": 0}})
    assert unknown.splitlines() == [
        "`ranges`: variable `t` is missing; did you mean `T`?",
        "`keys`: variable `flx` is missing; did you mean `flux`?",
    ]


@netcdf_only
def test_ignore(write):
    path, reference = write("a", fields().assign(debug_new=1)), write("ref", fields().assign(debug_old=2))
    assert "debug_new: missing-reference" in faults(path, reference)
    assert "5 variables (ignoring debug_old, debug_new)" in inspection(path, reference, ignore=["debug_*"]).summary
    assert "and so leaves no value to compare" in faults(path, reference, ignore=["*"])
    assert "leaves only coordinates (time, y, x)" in faults(path, reference, ignore=["debug_*", "T", "flux"])


def test_a_mismatch_is_placed_and_drawn(write, monkeypatch):
    monkeypatch.setattr(contents, "BOX_BYTES", 80)
    data = fields()
    data["T"][1, 2, 4] += 0.5
    data["T"][2, 1, 3:] += [-1, 9]
    data["T"][2, 3, 4] += 0.001
    found = failure(write("a", data), write("ref", fields()))
    assert str(found).splitlines()[-3:] == [
        "  worst at   time[2] = 20, y[1] = 0, x[4] = 0.4 m",
        "  all within time[1..2] = 10 to 20, y[1..2] = 0 to 1, x[3..4] = 0.3 to 0.4 m",
        "  first at   time[1] = 10",
    ]
    (image,) = found.images
    assert image.rows == (".....", "...Ai", ".....", ".....")
    assert (image.slice, image.across) == ("time[2] = 20", "x[0..4] = 0 to 0.4 m")
    assert (image.largest, image.units) == (9, "K")


def test_a_large_slice_is_reduced_without_losing_an_element(tmp_path):
    values = np.zeros((640, 1, 128), order="F")
    np.save(tmp_path / "ref.npy", values)
    values[639, 0, 0], values[15, 0, 127], values[0, 0, 2] = 1e9, -0.1, np.nan
    np.save(tmp_path / "a.npy", values)
    (image,) = failure(tmp_path / "a.npy", tmp_path / "ref.npy").images
    cells = {(y, x): cell for y, row in enumerate(image.rows) for x, cell in enumerate(row) if cell != "."}
    assert cells == {(0, 1): "?", (1, 63): "A", (63, 0): "i"}


def test_hdf5_scales_name_a_place(tmp_path):
    for name, last in ("a.h5", 1), ("ref.h5", 0):
        with h5py.File(tmp_path / name, "w") as file:
            file["grid/depth"], file["u"] = [5, 15], [0, last]
            file["grid/depth"].make_scale()
            file["u"].dims[0].attach_scale(file["grid/depth"])
    assert "worst at   depth[1] = 15" in faults(tmp_path / "a.h5", tmp_path / "ref.h5")


@pytest.mark.parametrize(
    "encoding",
    [{"_FillValue": -999.0}, {"dtype": "i2", "scale_factor": 0.01, "add_offset": 290.0, "_FillValue": -32768}],
    ids=["masked", "packed"],
)
def test_masks_and_packed_integers_are_decoded(write, encoding):
    data = fields()
    data["T"][:, 0, 0] = np.nan
    path, reference = write("a", data, encoding={"T": encoding}), write("ref", data)
    ranges = {"T": {"lower": 299.9, "upper": 300.1}}
    assert "(and 3 missing or non-finite on both sides)" in inspection(path, reference, MATCH, ranges=ranges).summary
    alone = faults(path, ranges=ranges)
    assert "T: not-finite: missing or not finite in 3 of 60 elements" in alone
    assert "actual     missing (masked, or a fill value)" in alone
    data["T"][2, 3, 4] = np.nan
    assert "worst at [2, 3, 4]" in faults(write("b", data, encoding={"T": encoding}), reference, MATCH, ranges=ranges)


def test_groups_dates_and_text(write):
    def tree(height, name):
        times = np.array(["2020-01-01", "2020-01-03"], "M8[ns]")
        ocean = xr.Dataset({"h": ("time", [0, height]), "wet": ("time", [True, False]), "name": name, "zero": 0})
        return xr.DataTree.from_dict({"/": xr.Dataset(coords={"time": times}), "ocean": ocean})

    reference = write("ref", tree(1, np.array("a", object)))
    path = write("a", tree(1, np.array("a", object)))
    assert "8 elements in 5 variables" in inspection(path, reference, expected_dimensions={"time": 2}).summary
    found = faults(write("b", tree(2, np.array("b", object))), reference)
    assert "ocean/h: absolute" in found
    assert "first at   time[1] = 2 days since 2020-01-01" in found
    assert "ocean/name: unequal" in found


def test_ranges_need_no_reference(write):
    data, ranges = fields(), {"T": {"lower": 250, "upper": 300}}
    assert "1 range as expected" in inspection(write("a", data), ranges=ranges).summary
    data["T"][1, 0, 0], data["T"][2, 3, 1], data["T"][0, 0, 0] = 301, 100, np.inf
    found = faults(write("b", data), ranges=ranges).splitlines()
    assert found[:2] == [
        "T: not-finite: missing or not finite in 1 of 60 elements, worst at [0, 0, 0]",
        "  actual     inf",
    ]
    assert found[-6:] == [
        "T: range: outside its range in 2 of 60 elements, worst at [2, 3, 1]",
        "  actual     100.0",
        "  allowed    250 to 300 (K)",
        "  worst at   time[2] = 20, y[3] = 2, x[1] = 0.1 m",
        "  all within time[1..2] = 10 to 20, y[0..3] = -1 to 2, x[0..1] = 0 to 0.1 m",
        "  first at   time[1] = 10",
    ]


def test_ranges_of_scalars_narrow_floats_and_what_has_no_number(tmp_path):
    np.savez(path := tmp_path / "a.npz", narrow=np.float32([0.1]), scalar=3, empty=[], text=["a"])
    inspection(path, ranges={"narrow": {"upper": 0.1}, "scalar": {"lower": 3, "upper": 3}})
    found = faults(path, ranges={name: {"upper": 2} for name in ("scalar", "empty", "text")})
    assert [line for line in found.splitlines() if not line.startswith(" ")] == [
        "scalar: range: outside its range",
        "empty: unjudgeable: it holds no value, so its range was not checked",
        "text: unjudgeable: `ranges` needs real numbers, not values of type <U1",
    ]
