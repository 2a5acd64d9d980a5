"""Compare two large artifacts with `inspect_artifact`, and by loading both for `numpy.allclose`.

Each run is a fresh process, imports included, and the two ways take turns. Exits 1 if ours is slower or
needs 400 MiB or more. At the default size it needs 4 GiB of disk, and the other way about 9 GiB of memory.
"""

import argparse
import os
import statistics
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

SUFFIXES = {"npy": ".npy", "hdf5": ".h5", "netcdf": ".nc", "zarr2": ".v2.zarr", "zarr3": ".v3.zarr"}
PLANE = (1024, 1024)  # 8 MiB of doubles
MOST_MIB = 400


@contextmanager
def created(path: Path, shape: tuple[int, ...]) -> Iterator[Any]:
    if path.suffix == ".npy":
        import numpy as np

        yield np.lib.format.open_memmap(path, "w+", "f8", shape)
    elif path.suffix == ".zarr":
        import zarr

        version = 2 if path.stem.endswith("v2") else 3
        yield zarr.create_array(path, name="u", shape=shape, dtype="f8", chunks=(1, *PLANE), zarr_format=version)
    elif path.suffix == ".h5":
        import h5py

        with h5py.File(path, "w") as file:
            yield file.create_dataset("u", shape, "f8")
    else:
        import netCDF4

        with netCDF4.Dataset(path, "w") as file:
            for name, size in zip("zyx", shape, strict=True):
                file.createDimension(name, size)
            yield file.createVariable("u", "f8", tuple("zyx"), fill_value=False)


def write(actual: Path, reference: Path, planes: int) -> None:
    import numpy as np

    plane = np.random.default_rng(0).uniform(1, 2, PLANE)
    # Close but nowhere equal, so that no shortcut for identical data applies.
    for path, factor in (actual, 1 + 1e-9), (reference, 1):
        with created(path, (planes, *PLANE)) as array:
            for index in range(planes):
                array[index] = (plane + index) * factor


def ours(actual: Path, reference: Path) -> None:
    from pytest_evalcontract.artifacts.inspection import inspect_artifact
    from pytest_evalcontract.contract.validation.schema import Artifact

    tolerance = {"relative": 1e-6, "absolute": 1e-6}
    artifact = Artifact.model_validate({"path": actual.name, "numerical_tolerances": tolerance})
    inspect_artifact(artifact, actual, reference)


def loaded(path: Path) -> Any:
    if path.suffix == ".npy":
        import numpy as np

        return np.load(path)
    if path.suffix == ".zarr":
        import zarr

        return zarr.open_array(path, path="u", mode="r")[:]
    if path.suffix == ".h5":
        import h5py

        with h5py.File(path) as file:
            return file["u"][:]
    import netCDF4

    with netCDF4.Dataset(path) as file:
        file.set_auto_mask(False)  # its fastest form
        return file["u"][:]


def allclose(actual: Path, reference: Path) -> None:
    import numpy as np

    assert np.allclose(loaded(actual), loaded(reference), rtol=1e-6, atol=1e-6)


def run(step: str, files: list[Path], gib: float) -> tuple[float, float]:
    """Seconds and peak MiB of one step. A child's peak starts at its parent's, so this process stays small."""
    argv = [sys.executable, __file__, "--gib", str(gib), "--step", step, *map(str, files)]
    start = time.perf_counter()
    _, status, usage = os.wait4(os.posix_spawn(sys.executable, argv, os.environ), 0)
    if status:
        sys.exit(f"the step `{step}` failed")
    return time.perf_counter() - start, usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)


def holds(name: str, gib: float, rounds: int) -> bool:
    with tempfile.TemporaryDirectory() as folder:
        files = [Path(folder, stem + SUFFIXES[name]) for stem in ("actual", "reference")]
        run("write", files, gib)
        turns = [(run("ours", files, gib), run("allclose", files, gib)) for _ in range(rounds)]
    (seconds, peak), (rival_seconds, rival_peak) = (
        (statistics.median(seconds for seconds, _ in side), max(peak for _, peak in side))
        for side in zip(*turns, strict=True)
    )
    print(
        f"{name:<7} ours {seconds:5.2f} s {peak:4.0f} MiB   allclose {rival_seconds:5.2f} s {rival_peak:5.0f} MiB   "
        f"time ratio {seconds / rival_seconds:.2f}",
        flush=True,
    )
    return peak < MOST_MIB and seconds <= rival_seconds


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--gib", type=float, default=2, help="the size of each file")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--formats", nargs="+", choices=SUFFIXES, default=list(SUFFIXES))
    parser.add_argument("--step", nargs=3, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if not options.step:
        held = [holds(name, options.gib, options.rounds) for name in options.formats]
        return 0 if all(held) else 1
    step, actual, reference = options.step
    if step == "write":
        write(Path(actual), Path(reference), max(1, round(options.gib * 128)))
    else:
        {"ours": ours, "allclose": allclose}[step](Path(actual), Path(reference))
    return 0


if __name__ == "__main__":
    sys.exit(main())
