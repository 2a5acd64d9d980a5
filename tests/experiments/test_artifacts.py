import shutil
import sys
import tracemalloc

import h5py
import netCDF4
import numpy as np
import pytest

from pytest_evalcontract.artifacts.formats import contents
from pytest_evalcontract.artifacts.inspection import inspect_artifact
from pytest_evalcontract.contract.validation.schema import Artifact
from pytest_evalcontract.host.errors import EvidenceError

FIELD = np.arange(1.0, 1 + 7 * 30 * 50).reshape(7, 30, 50)
CLOSE = {"absolute": 0.01}
MATCH = CLOSE | {"nonFinite": "match"}
CLASSIC = ["NETCDF3_CLASSIC", "NETCDF3_64BIT_OFFSET", "NETCDF3_64BIT_DATA"]


def netcdf(path, values, format="NETCDF4", dtype=None, attributes=(), **options):
    with netCDF4.Dataset(path, "w", format=format) as file:
        file.setncatts({"Conventions": "CF-1.10", "step": np.float32(0.1)})
        names = ("time", "lat", "lon")[: values.ndim]
        for name, size in zip(names, values.shape, strict=True):
            file.createDimension(name, None if name == "time" else size)
        variable = file.createVariable("u", dtype or values.dtype, names, **options)
        variable.setncatts({"units": "K", **dict(attributes)})
        variable[:] = values
    return path


def hdf5(path, values, **options):
    with h5py.File(path, "w") as file:
        file.create_dataset("run/u", data=values, **options)
    return path


WRITERS = {
    "c.npy": np.save,
    "fortran.npy": lambda path, values: np.save(path, np.asfortranarray(values)),
    "plain.npz": lambda path, values: np.savez(path, u=values),
    "compressed.npz": lambda path, values: np.savez_compressed(path, u=values),
    "fortran.npz": lambda path, values: np.savez_compressed(path, u=np.asfortranarray(values)),
    "plain.h5": hdf5,
    "chunked.h5": lambda path, values: hdf5(path, values, chunks=(7, 4, 3), compression="gzip"),
    "four.nc": lambda path, values: netcdf(path, values, zlib=True),
    **{f"{name}.nc": lambda path, values, name=name: netcdf(path, values, name) for name in CLASSIC},
}


@pytest.fixture
def write(tmp_path):
    def write(kind, values, stem="out"):
        WRITERS[kind](path := tmp_path / f"{stem}-{kind}", values)
        return path

    return write


def inspect(path, reference=None, tolerance=None, **keys):
    if tolerance:
        keys["numerical_tolerances"] = tolerance
    return inspect_artifact(Artifact.model_validate({"path": path.name, **keys}), path, reference).summary


def faults(*args, **keys):
    with pytest.raises(EvidenceError) as caught:
        inspect(*args, **keys)
    return str(caught.value)


def copy(path):
    return shutil.copy(path, path.with_stem("copy"))


@pytest.mark.parametrize(
    ("kind", "reference_kind"),
    [
        *((kind, kind) for kind in WRITERS),
        ("c.npy", "fortran.npy"),
        ("fortran.npz", "compressed.npz"),
        ("plain.h5", "chunked.h5"),
        ("four.nc", "NETCDF3_CLASSIC.nc"),
    ],
)
def test_compares_in_boxes(write, monkeypatch, kind, reference_kind):
    monkeypatch.setattr(contents, "BOX_BYTES", 2000)
    reference = write(reference_kind, FIELD, "reference")
    line = inspect(write(kind, FIELD + 0.001), reference, CLOSE)
    assert "10,500 elements in 1 variable within absolute 0.01 of the reference" in line
    wrong = FIELD.copy()
    wrong[0, 0, 0] += 1
    wrong[5, 17, 33] += 3
    wrong[6, 29, 49] += 2
    assert "3 of 10,500 elements, worst at [5, 17, 33]" in faults(write(kind, wrong), reference, CLOSE)


@pytest.mark.parametrize("kind", ["c.npy", "compressed.npz", "plain.h5"])
def test_memory_is_bounded(write, monkeypatch, kind):
    monkeypatch.setattr(contents, "BOX_BYTES", 1 << 18)
    path = write(kind, values := np.ones(3_000_000))
    tracemalloc.start()
    try:
        inspect(path, copy(path), CLOSE)
        assert tracemalloc.get_traced_memory()[1] < values.nbytes / 4
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("kind", WRITERS)
def test_truncation_fails_when_only_existence_is_asked(write, kind):
    path = write(kind, FIELD)
    assert "a whole" in inspect(path)
    whole = path.read_bytes()
    for size in (len(whole) - 1, len(whole) // 2, 40, 2):
        path.write_bytes(whole[:size])
        assert "truncated" in faults(path)


@pytest.mark.parametrize("format", CLASSIC)
@pytest.mark.parametrize("types", [["i2"], ["i1", "i2", "f4"]])
@pytest.mark.parametrize("records", [None, 5])
def test_classic_padding(tmp_path, format, types, records):
    with netCDF4.Dataset(path := tmp_path / "a.nc", "w", format=format) as file:
        file.createDimension("t", records)
        file.createDimension("x", 3)
        for dtype in types:
            file.createVariable(dtype, dtype, ("t", "x"))[:] = np.ones((5, 3))
    assert "a whole NetCDF file" in inspect(path)
    path.write_bytes(path.read_bytes()[:-4])
    assert "truncated" in faults(path)


def test_existence(tmp_path):
    path = tmp_path / "ckpt"
    assert faults(path) == "ckpt does not exist"
    path.mkdir()
    (path / "a").touch()
    assert "is an empty folder" in faults(path)
    assert faults(path / "a") == "a is empty"
    (path / "a").write_text("weights")
    assert "exists and is not empty" in inspect(path, format="Checkpoint files")
    assert "`expected_dimensions` cannot be checked" in faults(path, expected_dimensions={"x": 1})
    assert "is a folder, not one NetCDF file" in faults(path, format="NetCDF")
    assert "is not in HDF5 format" in faults(path / "a", format="HDF5")


def test_tolerance_and_reference_need_each_other(write, tmp_path):
    path = write("c.npy", FIELD)
    assert "add `reference: FILE`" in faults(path, None, CLOSE)
    assert "add `numerical_tolerances`" in faults(path, copy(path))
    assert "the reference gone.npy does not exist" in faults(path, tmp_path / "gone.npy", CLOSE)
    assert "must have the artifact's format" in faults(path, write("plain.h5", FIELD), CLOSE)
    (link := tmp_path / "link.npy").symlink_to(path)
    assert "is the artifact itself" in faults(path, link, CLOSE)


@pytest.mark.parametrize("kind", ["c.npy", "plain.npz", "plain.h5", "four.nc"])
@pytest.mark.parametrize("values", [np.ones(0), np.full(3, np.nan)])
def test_comparing_nothing_fails(write, kind, values):
    path = write(kind, values)
    assert "nothing was compared" in faults(path, copy(path), MATCH)


def test_netcdf_layout(write):
    path = write("four.nc", FIELD)
    attributes = {"Conventions": "CF-1.10", "step": "1e-1", "u:units": "K"}
    line = inspect(path, format="NetCDF-4", expected_dimensions={"time": 7, "lat": 30}, expected_attributes=attributes)
    assert line == "out-four.nc: a whole NetCDF file; 2 dimensions as expected; 3 attributes as expected"
    found = faults(path, expected_dimensions={"time": 8, "lats": 30}, expected_attributes={"Conventions": "CF-1.1"})
    assert found.splitlines() == [
        "dimension `time` is 7, expected 8",
        "dimension `lats` is missing; did you mean `lat`?",
        "attribute `Conventions` is 'CF-1.10', expected 'CF-1.1'",
    ]


def test_names_in_the_other_formats(write, tmp_path):
    inspect(write("c.npy", FIELD), expected_dimensions={"axis1": 30}, expected_attributes={"dtype": "float64"})
    np.savez(path := tmp_path / "a.npz", u=FIELD, time=np.ones(7), solver="cg")
    inspect(path, expected_dimensions={"u.axis2": 50, "time": 7}, expected_attributes={"solver": "cg"})
    with h5py.File(path := write("plain.h5", FIELD), "a") as file:
        file["run/u"].dims[0].label = "time"
        file["run"].attrs["grid"] = [30, 50]
        file.attrs["code"] = np.bytes_("wave")
    inspect(
        path,
        expected_dimensions={"time": 7, "run/u.axis1": 30},
        expected_attributes={"run:grid": "30, 50", "code": "wave"},
    )


def test_fill_values_are_missing(tmp_path):
    values = np.ma.masked_array([1.0, 2, 3], [0, 1, 0])
    path, reference = netcdf(tmp_path / "a.nc", values, fill_value=-9), netcdf(tmp_path / "b.nc", values)
    assert "`nonFinite: match` accepts those" in faults(path, reference, CLOSE)
    assert "2 elements (and 1 missing or non-finite on both sides)" in inspect(path, reference, MATCH)
    assert "actual     missing" in faults(path, netcdf(reference, values.data), MATCH)


def test_packed_values_are_unpacked_and_units_must_agree(tmp_path):
    values = np.array([280.5, 281.25])
    path = netcdf(tmp_path / "a.nc", values, dtype="i2", attributes={"scale_factor": 0.25, "add_offset": 280.0})
    inspect(path, netcdf(tmp_path / "b.nc", values), CLOSE)
    reference = netcdf(tmp_path / "b.nc", values, attributes={"units": "degC"})
    assert faults(path, reference, CLOSE) == "u: units: 'K', but the reference has 'degC'"


def test_netcdf_groups_text_and_scalars(tmp_path):
    for stem, word in ("a", "cg"), ("b", "lu"):
        with netCDF4.Dataset(tmp_path / f"{stem}.nc", "w") as file:
            group = file.createGroup("run")
            group.createDimension("n", 3)
            group.createVariable("names", str, "n")[:] = np.array(["x", word, ""], object)
            group.createVariable("letters", "S1", "n")[:2] = np.array(list(word), "S1")
            group.createVariable("solver", str)[...] = np.array(word, object)
            group.createVariable("seed", "i8")[...] = 2**60 + (stem == "a")
            group.createVariable("pixels", "u1", "n")[:] = 255
            group.createVariable(stem, "f4")[...] = 1
    path = tmp_path / "a.nc"
    inspect(path, copy(path), CLOSE, expected_dimensions={"run/n": 3})
    found = faults(path, tmp_path / "b.nc", CLOSE)
    assert [line.split(": ")[:2] for line in found.splitlines() if not line.startswith(" ")] == [
        ["run/names", "unequal"],
        ["run/letters", "unequal"],
        ["run/solver", "unequal"],
        ["run/seed", "absolute"],
        ["run/b", "missing-actual"],
        ["run/a", "missing-reference"],
    ]


@pytest.mark.parametrize("kind", ["c.npy", "plain.h5"])
def test_compound_types_and_shapes(write, kind):
    table = np.zeros(4, [("id", "S2"), ("xy", "f4", 2)])
    reference = write(kind, table, "reference")
    table["xy"][3, 1] = 1
    assert ".xy: absolute: differs from the reference in 1 of 8 elements, worst at [3, 1]" in faults(
        write(kind, table), reference, CLOSE
    )
    assert "its fields are" in faults(write(kind, np.zeros(4)), reference, CLOSE)
    assert "length-mismatch" in faults(write(kind, table[:3]), reference, CLOSE)


def test_hdf5_values_that_are_not_there(tmp_path):
    source = hdf5(tmp_path / "source.h5", np.ones(3))
    with h5py.File(linked := tmp_path / "linked.h5", "w") as file:
        file["u"] = h5py.ExternalLink("source.h5", "run/u")
        file["loop"] = h5py.SoftLink("/")
        file["name"] = "cg"
    with h5py.File(virtual := tmp_path / "virtual.h5", "w") as file:
        layout = h5py.VirtualLayout((3,), "f8")
        layout[:] = h5py.VirtualSource("source.h5", "run/u", (3,))
        file.create_virtual_dataset("u", layout)
    assert "4 elements" in inspect(linked, copy(linked), CLOSE)
    assert "3 elements" in inspect(virtual, copy(virtual), CLOSE)
    source.unlink()
    assert "`u` is a link to something that is missing" in faults(linked)
    assert "takes its values from source.h5, which is missing" in faults(virtual)
    unwritten = hdf5(source, None, shape=(3,), dtype="f8")
    assert "actual     missing" in faults(unwritten, hdf5(tmp_path / "zeros.h5", np.zeros(3)), CLOSE)


@pytest.mark.parametrize("kind", ["c.npy", "plain.npz"])
def test_pickles_are_never_loaded(write, kind):
    path = write(kind, np.array([{"a": 1}]))
    assert "a whole" in inspect(path)
    assert "pickled objects, which are never loaded" in faults(path, copy(path), CLOSE)


def test_a_damaged_member_fails(write):
    path = write("plain.npz", FIELD)
    reference = copy(path)
    data = bytearray(path.read_bytes())
    data[data.index(np.float64(9000).tobytes())] ^= 1
    path.write_bytes(data)
    assert "Bad CRC-32" in faults(path, reference, CLOSE)


def test_a_missing_extra_gives_its_command(write, monkeypatch):
    path = write("plain.h5", FIELD)
    monkeypatch.setitem(sys.modules, "h5py", None)
    assert "`netcdf` extra" in faults(path)


@pytest.mark.filterwarnings("error")
def test_a_missing_value_of_a_wider_type_still_marks_what_is_missing(tmp_path):
    nothing, files = np.full(3, 1e20, np.float32), []
    for name in ("a", "b"):
        files.append(netcdf(tmp_path / f"{name}.nc", nothing, attributes={"missing_value": 1e20}))
        with h5py.File(hdf5(tmp_path / f"{name}.h5", nothing), "a") as file:
            file["run/u"].attrs["missing_value"] = 1e20
    for pair in files, (tmp_path / "a.h5", tmp_path / "b.h5"):
        assert "nothing was compared" in faults(*pair, MATCH)


def test_a_transposed_field_on_a_square_grid(tmp_path):
    for name, axes in ("a.nc", ("x", "y")), ("b.nc", ("y", "x")):
        with netCDF4.Dataset(tmp_path / name, "w") as file:
            for axis in "xy":
                file.createDimension(axis, 2)
            file.createVariable("u", "f8", axes)[:] = [[1, 2], [3, 4]]
    assert "u: dimensions: 'x, y', but the reference has 'y, x'" in faults(tmp_path / "a.nc", tmp_path / "b.nc", CLOSE)


@pytest.mark.parametrize("suffix", ["nc", "h5"])
def test_an_enum_whose_labels_are_swapped(tmp_path, suffix):
    for name, labels in ("a", {"land": 0, "sea": 1}), ("b", {"land": 1, "sea": 0}):
        with netCDF4.Dataset(tmp_path / f"{name}.{suffix}", "w") as file:
            file.createDimension("x", 2)
            file.createVariable("mask", file.createEnumType("u1", "kind", labels), "x")[:] = np.uint8([0, 1])
    assert "mask: labels: 'land=0, sea=1'" in faults(tmp_path / f"a.{suffix}", tmp_path / f"b.{suffix}", CLOSE)


def test_a_transposed_dataset_with_labelled_dimensions(tmp_path):
    for name, axes in ("a.h5", "xy"), ("b.h5", "yx"), ("unlabelled.h5", ""):
        with h5py.File(hdf5(tmp_path / name, np.ones((2, 2))), "a") as file:
            for dimension, label in zip(file["run/u"].dims, axes, strict=False):
                dimension.label = label
    assert "dimensions: 'x, y', but the reference has 'y, x'" in faults(tmp_path / "a.h5", tmp_path / "b.h5", CLOSE)
    assert "4 elements" in inspect(tmp_path / "a.h5", tmp_path / "unlabelled.h5", CLOSE)
