import re
import subprocess
import sys

import numpy as np
import pytest

from pytest_evalcontract import assert_close


@pytest.fixture
def torch():
    return pytest.importorskip("torch")


def test_numbers_lists_arrays_and_mappings():
    assert_close(0.1 + 0.2, 0.3, ulp=1)
    assert_close([[1, 2], (3, 4.001)], np.array([[1, 2], [3, 4]]), absolute=np.float32(0.01))
    assert_close({"a": {"b": [{"c": 1e-12}]}}, {"a": {"b": [{"c": 0}]}}, absolute=1e-9, relative=0, combine="any")


def test_all_mismatches_are_listed():
    with pytest.raises(AssertionError) as caught:
        assert_close(
            {"a": {"b": [1, 3]}, "c": [1], "x": 1, "m": 1}, {"a": {"b": [1, 2]}, "c": 1, "y": 1, "m": {}}, ulp=1
        )
    for part in (
        "actual['a']['b']: ulp: differs from the reference in 1 of 2 elements, worst at [1]",
        "actual['c']: shape-mismatch",
        "actual['m']: shape-mismatch",
        "actual['y']: missing-actual",
        "actual['x']: missing-reference",
    ):
        assert part in str(caught.value)


@pytest.mark.parametrize(
    ("actual", "expected", "message"),
    [
        (np.nan, np.nan, "not-finite"),
        ({}, {}, "nothing was compared"),
        ([], [], "nothing was compared"),
        ([[1], [2]], [[1]], "length-mismatch"),
        ([[1]], 1, "shape-mismatch"),
        ([2**60 + 1, 0.5], [2**60, 0.5], "actual[0]: absolute"),
    ],
)
def test_fails(actual, expected, message):
    with pytest.raises(AssertionError, match=re.escape(message)):
        assert_close(actual, expected, absolute=0)


@pytest.mark.parametrize(
    ("value", "options", "error", "message"),
    [
        (1, {}, ValueError, "needs one of `absolute`"),
        (1, {"absolute": -1}, ValueError, "`absolute` must be greater than or equal to 0"),
        (1, {"relative": np.nan}, ValueError, "`relative` must be a finite number"),
        (1, {"ulp": 0.5}, ValueError, "`ulp` must be a whole number"),
        (1, {"ulp": 1, "combine": "sum"}, ValueError, "`combine` must be 'all' or 'any', not 'sum'"),
        (1, {"absolute": "1"}, TypeError, "`absolute` must be a number, not str"),
        ("1", {"ulp": 0}, TypeError, "not str"),
        ([1, None], {"ulp": 0}, TypeError, "actual[1]: assert_close compares"),
    ],
)
def test_misuse(value, options, error, message):
    with pytest.raises(error, match=re.escape(message)):
        assert_close(value, value, **options)


def test_tensors(torch):
    weights = torch.eye(2, requires_grad=True)
    assert_close({"w": weights, "rows": list(weights)}, {"w": np.eye(2), "rows": torch.eye(2)}, absolute=0)
    assert_close(torch.eye(2).to_sparse(), weights, absolute=0)
    assert_close(torch.tensor([1j]).conj(), [-1j], absolute=0)
    with pytest.raises(TypeError, match="meta device"):
        assert_close(weights.to("meta"), weights, absolute=0)


def test_bfloat16_counts_its_own_steps(torch):
    one, later = torch.tensor([1, 1 + 2 * 2**-7], dtype=torch.bfloat16)
    assert_close(later, one, ulp=2)
    with pytest.raises(AssertionError, match="ulp 2\n"):
        assert_close(later, one, ulp=1)


def test_importing_the_package_loads_nothing_heavy():
    code = (
        "import sys, pytest_evalcontract as package\n"
        "assert not {'numpy', 'pydantic'} & set(sys.modules)\n"
        "package.assert_close(1, 1, ulp=0)\n"
        "assert not {'torch', 'polars', 'pytest'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


def test_frames_must_have_the_same_labels():
    import polars as pl

    frame = pl.DataFrame({"a": [1.0], "b": [2.0]})
    assert_close(frame, frame, absolute=0)
    with pytest.raises(AssertionError, match="the labels of its columns differ"):
        assert_close(frame, pl.DataFrame({"b": [1.0], "a": [2.0]}), absolute=0)


def failure(actual, expected, **bounds):
    with pytest.raises(AssertionError) as caught:
        assert_close(actual, expected, **bounds or {"absolute": 5})
    return str(caught.value)


def test_advice_names_only_what_assert_close_takes():
    message = failure([np.nan, 1e-12], [np.nan, 0], absolute=1e-9, relative=1e-6)
    assert "nonFinite" not in message
    assert "assert_close never accepts those, so leave them out of both sides" in message
    assert '`combine="any"` would have passed 1 of them' in message


@pytest.fixture
def xr():
    return pytest.importorskip("xarray")


@pytest.fixture
def field(xr):
    return xr.DataArray([[1.0, 2], [3, 4]], {"lat": [0, 1], "lon": [0, 1]}, ("lat", "lon"), attrs={"units": "K"})


def test_xarray_coordinates_must_be_equal(field):
    reversed_labels = field.assign_coords(lat=[1, 0])
    message = "the labels of its coordinate `lat` differ, or are in another order: 1 at position 0, but expected 0"
    assert message in failure(reversed_labels, field)
    assert message in failure(reversed_labels.to_dataset(name="u"), field.to_dataset(name="u"))
    assert message in failure([reversed_labels], [field])
    assert message in failure(reversed_labels, field.to_pandas())
    assert "'0' at position 0, but expected 0" in failure(field.assign_coords(lat=["0", "1"]), field)
    curved = field.assign_coords(depth=field)
    assert "its coordinate `depth` differs" in failure(field.assign_coords(depth=-field), curved)


def test_xarray_dimensions_and_units_must_be_equal(field):
    message = "its dimensions are (lon, lat), but expected (lat, lon)"
    assert message in failure(field.T, field)
    assert message in failure(field.T.variable, field.variable)
    assert "units: 'degC', but expected 'K'" in failure(field.assign_attrs(units="degC"), field)


def test_labels_that_only_one_side_has_are_no_fault(field):
    assert_close(field, field.values, absolute=0)
    assert_close(field.drop_vars("lat"), field, absolute=0)
    assert_close(field.isel(lat=0), field.isel(lat=1), absolute=2)
    gaps = field.assign_coords(lat=[0, np.nan])
    assert_close(gaps, gaps.copy(), absolute=0)
    assert_close(gaps.to_pandas(), gaps.to_pandas(), absolute=0)


def test_undecoded_times_are_relative_to_their_step(xr):
    def times(shift):
        return xr.DataArray(1.7e9 + shift + np.arange(3) * 3600, attrs={"units": "seconds since 1970-01-01"})

    assert "mean step, 3,600" in failure(times(1200), times(0), relative=1e-6)
    assert_close(times(1e-5), times(0), relative=1e-6)


def test_quantities_must_have_the_same_units():
    class Quantity(np.ndarray):
        units = "m"

    metres, kilometres = np.ones(2).view(Quantity), np.ones(2).view(Quantity)
    kilometres.units = "km"
    assert "units: 'm', but expected 'km'" in failure(metres, kilometres)
