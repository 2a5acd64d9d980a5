"""Lets a hot spot spread, writes the fields, and prints what the contract limits."""

import json
import time
from pathlib import Path

import numpy as np
import xarray as xr
from heat import DIFFUSIVITY, HEIGHT, WIDTH, advance, grid

EXPANSION = 1.7e-5  # 1/K
TIMES = np.arange(0.0, 25, 4)  # s


def error_against_exact_solution(columns, seconds=20.0):
    """A product of cosines keeps its shape, and decays at a known rate."""
    y, x, side = grid(columns)
    mode = np.outer(np.cos(np.pi * y / HEIGHT), np.cos(np.pi * x / WIDTH))
    decay = np.exp(-DIFFUSIVITY * np.pi**2 * (WIDTH**-2 + HEIGHT**-2) * seconds)
    return np.sqrt(np.mean((advance(300 + 10 * mode, side, seconds) - (300 + 10 * decay * mode)) ** 2))


started = time.perf_counter()
y, x, side = grid(32)
frames = [300 + 40 * np.exp(-((x - 0.28) ** 2 + (y[:, None] - 0.12) ** 2) / 0.05**2)]
for seconds in np.diff(TIMES):
    frames.append(advance(frames[-1], side, seconds))
temperature = np.array(frames)

dimensions = ("time", "y", "x")
fields = xr.Dataset(
    {
        "T": (dimensions, temperature, {"units": "K"}),
        "strain": (dimensions, EXPANSION * (temperature - 300), {"units": "1"}),
        "debug_seconds": time.perf_counter() - started,
    },
    coords={"time": ("time", TIMES, {"units": "s"}), "y": ("y", y, {"units": "m"}), "x": ("x", x, {"units": "m"})},
)
Path("out").mkdir(exist_ok=True)
fields.to_netcdf("out/heat.nc")
fields[["T"]].to_zarr("out/heat.zarr", mode="w", consolidated=False)

heat = temperature.sum(axis=(1, 2))
order = np.log2(error_against_exact_solution(32) / error_against_exact_solution(64))
print(json.dumps({"heat_drift": np.abs(heat / heat[0] - 1).max(), "order": order}))
