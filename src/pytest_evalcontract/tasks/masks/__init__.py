"""A class for each pixel of an image, or for each voxel of a volume."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl

from pytest_evalcontract.host.errors import EvidenceError
from pytest_evalcontract.tables.dataset import Dataset
from pytest_evalcontract.tables.rows import Rows
from pytest_evalcontract.tables.tables import VALUE, Table
from pytest_evalcontract.tasks.task import Recogniser, Task

from .files import is_mask, read_mask
from .kind import Masks, read_folder_of_masks
from .metrics import dice, mean_iou
from .rows import MaskRows


def _names_masks(dataset: Dataset, _: Sequence[Table]) -> bool:
    labels = dataset.label_column()
    return labels.dtype == pl.String and all(cell and is_mask(cell.strip()) for cell in labels)


def _empty_masks(rows: Rows) -> Rows:
    assert isinstance(rows, MaskRows)
    return replace(rows, marked=np.zeros_like(rows.marked), hits=np.zeros_like(rows.hits))


def _read_for_init(path: Path, _: Sequence[str], label: str | None) -> Table | None:
    """Images that lie only in subfolders are taken for class folders. A `.npy` file may be a shard of a table."""
    first = min((file for file in path.glob("[!.]*") if is_mask(file.name)), default=None)
    if first is None or (first.suffix == ".npy" and not _can_read(first)):
        return None
    return read_folder_of_masks(path, str(path), "id", label or VALUE)


def _can_read(path: Path) -> bool:
    try:
        read_mask(path, path.name)
    except EvidenceError:
        return False
    return True


TASK = Task(Masks, (dice, mean_iou), recogniser=Recogniser("masks", dice, _names_masks, _empty_masks, _read_for_init))
