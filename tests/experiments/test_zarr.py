"""Stores that zarr itself wrote. Those of xarray are in test_fields.py."""

import json
import shutil
import sys
import tracemalloc

import numcodecs
import numpy as np
import pytest
import zarr

from pytest_evalcontract.artifacts.formats import contents

from support.artifacts import MATCH, faults, inspection

FIELD = np.arange(24.0).reshape(4, 6)
both_versions = pytest.mark.parametrize("version", [2, 3])
pytestmark = pytest.mark.filterwarnings("ignore:Consolidated metadata")


def store(path, values=FIELD, version=3, **options):
    group = zarr.open_group(path, mode="w", zarr_format=version, attributes={"code": "wave"}).create_group("run")
    group.create_array("u", shape=values.shape, dtype=values.dtype, **{"chunks": (2, 3)} | options)[...] = values
    return path


def chunk(path, version):
    return path / "run/u" / ("1.1" if version == 2 else "c/1/1")


@both_versions
def test_it_is_compared_whatever_the_chunks_and_version(tmp_path, monkeypatch, version):
    monkeypatch.setattr(contents, "BOX_BYTES", 48)
    reference = store(tmp_path / "ref.zarr", chunks=(1, 2), shards=(4, 2))
    layout = {"expected_dimensions": {"run/u.axis1": 6}, "expected_attributes": {"code": "wave"}}
    summary = inspection(store(tmp_path / "a.zarr", version=version), reference, **layout).summary
    assert "a Zarr store; 1 dimension as expected; 1 attribute as expected; 24 elements in 1 variable" in summary
    found = faults(store(tmp_path / "a.zarr", FIELD + (FIELD == 16), version), reference)
    assert "run/u: absolute: differs from the reference in 1 of 24 elements, worst at [2, 4]" in found


@both_versions
def test_a_missing_chunk_holds_the_fill_value(tmp_path, version):
    reference = store(tmp_path / "ref.zarr")
    for fill, shown in (0, "actual     0.0"), (np.nan, "actual     nan"):
        chunk(path := store(tmp_path / "a.zarr", version=version, fill_value=fill), version).unlink()
        found = faults(path, reference)
        assert "in 6 of 24 elements" in found
        assert shown in found
        assert "all within axis0[2..3], axis1[3..5]" in found
    assert "not-finite: missing or not finite in 6 of 24" in faults(path, ranges={"run/u": {"lower": 0}})


@both_versions
def test_zeros_need_no_chunk_but_missing_values_are_in_doubt(tmp_path, version):
    zeros = store(tmp_path / "a.zarr", 0 * FIELD, version)
    assert not chunk(zeros, version).exists()
    assert inspection(zeros, ranges={"run/u": {"upper": 0}}).remarks == ()
    unwritten = store(tmp_path / "b.zarr", np.nan * FIELD, version, fill_value=np.nan)
    (doubt,) = inspection(unwritten).remarks
    assert doubt.message.startswith("b.zarr: `run/u` has no chunk, so all of its values are missing")
    assert doubt.key() == "values_may_be_missing:b.zarr"
    assert "nothing was compared" in faults(unwritten, shutil.copytree(unwritten, tmp_path / "c.zarr"), MATCH)


@both_versions
def test_a_store_that_has_lost_something_fails(tmp_path, version):
    path, reference = store(tmp_path / "out", version=version), store(tmp_path / "ref.zarr")
    chunk(path, version).write_bytes(chunk(path, version).read_bytes()[:-5])
    assert "`run/u` cannot be read" in faults(path, reference)
    shutil.rmtree(path / "run/u")
    assert faults(path, format="Zarr") == "out cannot be read: it holds no array"
    zarr.consolidate_metadata(store(path, version=version))
    shutil.rmtree(path / "run/u")
    assert "its metadata lists `run/u`, which it does not hold" in faults(path)
    (path / ("zarr.json" if version == 3 else ".zgroup")).unlink()
    assert "out is not a Zarr store" in faults(path, format="Zarr v3")


@pytest.mark.parametrize(("version", "codec"), [(2, numcodecs.Blosc()), (3, zarr.codecs.BloscCodec())])
def test_a_truncated_blosc_chunk_fails_a_bare_entry(tmp_path, version, codec):
    path = store(tmp_path / "a.zarr", version=version, compressors=codec)
    assert inspection(path).summary == "a.zarr: a Zarr store"
    chunk(path, version).write_bytes(chunk(path, version).read_bytes()[:-1])
    assert faults(path).endswith("1 is truncated")


def test_a_group_without_metadata_is_not_passed_over(tmp_path):
    path, reference = store(tmp_path / "a.zarr"), store(tmp_path / "ref.zarr")
    shutil.copytree(path / "run/u", path / "more/u")
    assert "its folder `more` has no Zarr metadata" in faults(path, reference)


def test_a_lone_array_is_called_array(tmp_path):
    zarr.save_array(path := tmp_path / "a.zarr", FIELD)
    assert "array: range: outside its range in 1 of 24" in faults(path, ranges={"array": {"upper": 22}})


def test_pickles_are_never_loaded(tmp_path):
    path = store(tmp_path / "a.zarr", version=2)
    metadata = path / "run/u/.zarray"
    metadata.write_text(json.dumps(json.loads(metadata.read_text()) | {"compressor": {"id": "pickle"}}))
    assert "pickled objects, which are never loaded" in faults(path, store(tmp_path / "ref.zarr"))


def test_without_the_extra_a_bare_entry_is_in_doubt(tmp_path, monkeypatch):
    path = store(tmp_path / "a.zarr")
    monkeypatch.setitem(sys.modules, "zarr", None)
    (doubt,) = inspection(path, format="Zarr").remarks
    assert doubt.key() == "existence_is_enough:a.zarr"
    assert "its contents were not inspected: this needs the `zarr` extra" in doubt.message
    assert "needs the `zarr` extra" in faults(path, ranges={"run/u": {"lower": 0}})


def test_a_zipped_store_only_has_to_exist(tmp_path):
    shutil.make_archive(tmp_path / "a.zarr", "zip", store(tmp_path / "a"))
    assert "not inspected" in inspection(tmp_path / "a.zarr.zip", format="Zarr").summary
    assert "`ranges` cannot be checked" in faults(tmp_path / "a.zarr.zip", format="Zarr", ranges={"u": {"lower": 0}})


def test_memory_is_bounded_also_for_a_failure(tmp_path, monkeypatch):
    monkeypatch.setattr(contents, "BOX_BYTES", 1 << 18)
    values = np.ones((1000, 1500))
    reference = store(tmp_path / "ref.zarr", values, chunks=(25, 1500))
    values[999, 0] = 2
    path = store(tmp_path / "a.zarr", values, chunks=(25, 1500))
    tracemalloc.start()
    try:
        assert "worst at [999, 0]" in faults(path, reference, ranges={"run/u": {"lower": 0}})
        assert tracemalloc.get_traced_memory()[1] < values.nbytes / 4
    finally:
        tracemalloc.stop()
