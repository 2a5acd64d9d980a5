"""Outputs in a file, a batch at a time: a line of JSON that names them, and then their arrays in NumPy's format."""

import json
from collections.abc import Generator
from pathlib import Path

import numpy as np

from pytest_evalcontract.verdict.parity import Outputs


def append_outputs(path: Path, outputs: Outputs) -> None:
    """An output whose rows differ in shape has an array for each, and the line gives their number."""
    counts = {name: len(values) if isinstance(values, list) else None for name, values in outputs.items()}
    with path.open("ab") as file:
        file.write(json.dumps(counts).encode() + b"\n")
        for values in outputs.values():
            for array in values if isinstance(values, list) else [values]:
                np.save(file, array, allow_pickle=False)


def read_outputs(path: Path) -> Generator[Outputs, None, None]:
    with path.open("rb") as file:
        while line := file.readline():
            yield {
                name: np.load(file) if count is None else [np.load(file) for _ in range(count)]
                for name, count in json.loads(line).items()
            }
