"""Times, fields without values and valid ranges in artifacts, as a contract's user sees them."""

import h5py
import netCDF4
import numpy as np
import pytest

from support.experiments import check, contract

UNIX = {"units": "seconds since 1970-01-01"}
HOURS = 1.7e9 + 3600 * np.arange(24.0)
RELATIVE = {"relative": 1e-6}
MATCH = {"absolute": 0.01, "nonFinite": "match"}
GOOD = {"good": (np.ones(2), {})}


def write(path, variables):
    """Stores each `name: (values, attributes)` exactly as given. A masked scalar is never written."""
    if path.suffix == ".npz":
        np.savez(path, **{name: values for name, (values, _) in variables.items()})
    elif path.suffix == ".h5":
        with h5py.File(path, "w") as file:
            for name, (values, attributes) in variables.items():
                file.create_dataset(name, data=values).attrs.update(attributes)
    else:
        with netCDF4.Dataset(path, "w") as file:
            for name, (values, attributes) in variables.items():
                axes = [file.createDimension(f"{name}{axis}", size) for axis, size in enumerate(values.shape)]
                variable = file.createVariable(name, values.dtype, axes)
                if not np.ma.is_masked(values):
                    variable[...] = values
                variable.setncatts(attributes)


@pytest.fixture
def compare(project):
    def compare(actual, reference, tolerance, suffix="nc", **keys):
        write(project.path / f"out.{suffix}", actual)
        write(project.path / f"ref.{suffix}", reference)
        artifact = {"path": f"out.{suffix}", "reference": f"ref.{suffix}", "numerical_tolerances": tolerance}
        contract(project, artifacts=[artifact], **keys)
        return project.evaluate()

    return compare


@pytest.mark.parametrize(
    ("suffix", "times", "attributes"),
    [
        ("nc", HOURS, UNIX),
        ("nc", HOURS.astype("i8"), UNIX),
        ("nc", HOURS[::-1], {"units": "s", "standard_name": "time"}),
        ("nc", HOURS, {"axis": "T"}),
        ("nc", 1.7e9 + 86400 * np.arange(36500.0), {"units": "Seconds after 1970-1-1"}),
        ("h5", HOURS, {"units": np.bytes_(UNIX["units"])}),
    ],
)
def test_a_shifted_time_axis_fails_a_relative_bound(compare, suffix, times, attributes):
    run = compare({"time": (times + 1200, attributes)}, {"time": (times, attributes)}, RELATIVE, suffix)
    assert run.code == 1
    assert "a time's origin is arbitrary, so `relative` is a share of the reference's mean step" in run.text


def test_a_single_time_and_the_bounds_of_a_time_axis(compare):
    def variables(shift):
        return {
            "time": (HOURS, UNIX | {"bounds": "edges"}),
            "edges": (np.stack([HOURS, HOURS + 3600], axis=1) + shift, {}),
            "start": (np.array(1.7e9 + shift), UNIX),
        }

    run = compare(variables(1200), variables(0), RELATIVE)
    assert "edges: relative: differs" in run.text
    assert "start: relative: differs" in run.text
    assert "the reference has only one" in run.text


@pytest.mark.parametrize(
    ("shift", "attributes", "tolerance"),
    [(1e-5, UNIX, RELATIVE), (1200, UNIX, {"absolute": 1200}), (1200, {"units": "seconds"}, RELATIVE)],
    ids=["rounding", "an absolute bound", "a duration"],
)
def test_times_that_are_close_pass(compare, shift, attributes, tolerance):
    assert compare({"t": (HOURS + shift, attributes)}, {"t": (HOURS, attributes)}, tolerance).code == 0


@pytest.mark.parametrize(
    ("suffix", "values", "attributes"),
    [
        ("nc", np.full(3, np.nan), {}),
        ("nc", np.array(np.nan), {}),
        ("nc", np.full(3, -9, "i4"), {"missing_value": np.int32(-9)}),
        ("nc", np.array([5.0, 6.0]), {"valid_max": 1.0}),
        ("h5", np.full(3, np.inf), {}),
        ("npz", np.full(3, "NaT", "datetime64[s]"), {}),
    ],
)
def test_a_field_without_any_value_is_in_doubt(compare, suffix, values, attributes):
    variables = GOOD | {"u": (values, attributes)}
    run = compare(variables, variables, MATCH, suffix)
    assert (run.code, run.statuses) == (1, {"working-tree": "inconclusive"})
    assert f"out.{suffix}: no value of `u` was compared" in run.text


def test_that_doubt_stays_beside_the_one_of_a_stale_file(compare):
    variables = GOOD | {"u": (np.full(3, np.nan), {})}
    run = compare(variables, variables, MATCH, checks=[check("idle", "true")])
    assert "no value of `u` was compared" in run.text
    assert "out.nc was there before" in run.text


def test_a_land_mask_and_a_map_projection_raise_no_doubt(compare):
    variables = {
        "sst": (np.array([np.nan, np.nan, 280.0]), {}),
        "crs": (np.ma.masked_all((), "i4"), {"grid_mapping_name": "latitude_longitude"}),
    }
    run = compare(variables, variables, MATCH)
    assert run.code == 0
    assert "no value of" not in run.text


PACKED = {"scale_factor": np.float32(0.5), "add_offset": np.float32(300)}
DEFAULT_FILL = netCDF4.default_fillvals["f4"]


@pytest.mark.parametrize(
    ("dtype", "valid", "invalid", "attributes"),
    [
        ("f4", [-0.1, 0.1], [-7, 7], {"valid_range": np.array([-0.1, 0.1])}),
        ("f4", [0.7, 9], [0.6, 0.5], {"valid_min": 0.7}),
        ("f4", [0.1, -9], [0.2, 0.3], {"valid_max": 0.1}),
        ("f4", [1, 2], [DEFAULT_FILL, -1], {"valid_min": 0.1}),
        ("i2", [1, 9], [0, 10], {"valid_range": np.array([0.5, 9.5])}),
        ("i2", [-100, 100], [-400, 400], PACKED | {"valid_range": np.float32([150, 400])}),
        ("i2", [-100, 100], [-400, 400], PACKED | {"valid_range": np.int32([-100, 100])}),
        ("i2", [1, 2], [-999, 400], PACKED | {"missing_value": -999.0, "valid_max": 400.1}),
        ("i1", [1, -56], [-1, -2], {"_Unsigned": "true", "valid_range": np.int16([0, 250])}),
    ],
)
def test_a_valid_range_of_another_type_is_applied(compare, dtype, valid, invalid, attributes):
    actual, reference = (np.array(valid + rest, dtype) for rest in (invalid, invalid[::-1]))
    run = compare({"u": (actual, attributes)}, {"u": (reference, attributes)}, MATCH)
    assert run.code == 0
    (candidate,) = run.contract["candidates"]
    assert "2 elements (and 2 missing or non-finite on both sides)" in candidate["checks"][0]["message"]
    assert "not used since" not in run.text
