"""A detector's answers: COCO's results, with a record for each box, or torchvision's, with one for each image."""

import hashlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from pytest_evalcontract.host.errors import ID, EvidenceError, unlogged
from pytest_evalcontract.tables.columns import Array, canonical_label
from pytest_evalcontract.tables.dataset import Dataset
from pytest_evalcontract.tables.printed_values import python_values
from pytest_evalcontract.tables.tables import KEY, VALUE, Table

from .fields import Field, fields_of, objects_of, positions_by_image
from .segments import encoded, hotcoco
from .truth import CocoTable, Image

IMAGE_ID = "image_id"
OF_RESULTS = (IMAGE_ID, "category_id", "bbox", "score")
OF_TORCHVISION = ("boxes", "scores", "labels")
_SEGMENTATION = "segmentation"


@dataclass(frozen=True, eq=False)
class Detections:
    """One image's, in the order in which they were given."""

    boxes: Array  # left, top, width and height
    categories: Array
    scores: Array
    areas: Array
    segmentations: Array
    were_corners: bool = False  # whether the boxes were written as left, top, right and bottom
    matches: dict[Any, Any] = field(
        default_factory=dict, repr=False
    )  # kept here, so that any part of the rows has them

    @classmethod
    def none(cls) -> "Detections":
        return cls(np.zeros((0, 4)), np.zeros(0, np.int32), np.zeros(0), np.zeros(0), np.zeros(0, object))

    @cached_property
    def _digest(self) -> str:
        outlines = repr(self.segmentations.tolist()).encode()
        return hashlib.sha256(
            self.boxes.tobytes() + self.categories.tobytes() + self.scores.tobytes() + outlines
        ).hexdigest()

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Detections) and self._digest == other._digest

    def __hash__(self) -> int:
        return hash(self._digest)

    def __str__(self) -> str:
        return f"{len(self.scores):,} boxes ({self._digest[:12]})"


def corners_of(boxes: Array) -> Array:
    return np.hstack([boxes[:, :2], boxes[:, :2] + boxes[:, 2:]])


def from_corners(corners: Array) -> Array:
    return np.hstack([corners[:, :2], corners[:, 2:] - corners[:, :2]])


def by_image(table: Table, dataset: Dataset, truth: CocoTable, images: Array) -> Table:
    """A file of either layout, with a row for each image and its answer in one cell. `images` are the data's."""
    assert dataset.index is not None
    (id_column,) = dataset.spec.id_columns
    is_empty_list = list(table.columns) == [VALUE] and not table.height()
    if is_empty_list or table.find("category_id") or table.find("bbox"):
        answers = [Detections.none() for _ in images] if is_empty_list else _results(table, dataset, truth, images)
        cells = pl.Series(VALUE, answers, pl.Object)
        return Table.of(table.name, pl.LazyFrame([dataset.index.ids.alias(id_column), cells]))
    if table.find(VALUE):
        cells = table.read([table.need(VALUE)]).to_series().alias(VALUE)
    else:
        names = (*OF_TORCHVISION, *([_SEGMENTATION] if table.find(_SEGMENTATION) else []))
        records = [dict(zip(names, row, strict=True)) for row in zip(*(_values(table, n) for n in names), strict=True)]
        cells = pl.Series(VALUE, records, pl.Object)
    key = table.find(id_column) or table.find(IMAGE_ID) or (KEY if KEY in table.columns else table.need(id_column))
    frame = pl.LazyFrame([table.read([key])[key].alias(id_column), cells])
    return Table(table.name, frame, {id_column: id_column, VALUE: VALUE}, table.lines, table.separator)


def _values(table: Table, name: str) -> list[Any]:
    return python_values(table, table.read([table.need(name)]).to_series())


def _results(table: Table, dataset: Dataset, truth: CocoTable, images: Array) -> list[Detections]:
    """For each of the data's rows. An image that no record names has no detections."""

    def column(name: str) -> Field:
        is_optional = name in ("bbox", _SEGMENTATION) and not table.find(name)
        return Field(name, [None] * table.height() if is_optional else _values(table, name), table.at)

    assert dataset.index is not None
    rows = {canonical_label(str(key)): row for row, key in enumerate(dataset.index.ids)}
    owners = column(IMAGE_ID).codes(rows, f"{truth.name} has no such image", ID)
    columns = _columns(column, truth, lambda position: images[owners[position]])
    return [Detections(*(each[own] for each in columns)) for own in positions_by_image(owners, dataset.size)]


def _columns(column: Callable[[str], Field], truth: CocoTable, image_of: Callable[[int], Image]) -> tuple[Array, ...]:
    """The fields of `Detections`, from COCO's records. An outline without a box gives its own box and area."""
    written, outlines = column("bbox"), column(_SEGMENTATION).values
    boxes, areas = list(written.values), {}
    for position in (position for position, box in enumerate(boxes) if not box and outlines[position]):
        runs = encoded(outlines[position], image_of(position), f"{written.place(position)},")
        boxes[position], areas[position] = hotcoco().mask.to_bbox(runs), hotcoco().mask.area(runs)
    checked = Field(written.name, boxes, written.place).boxes()
    sizes = checked[:, 2] * checked[:, 3]
    sizes[list(areas)] = list(areas.values())
    categories = truth.categories.read(column("category_id"), truth.name)
    return checked, categories, column("score").numbers(), sizes, objects_of(outlines)


def read_answer(cell: Any, where: str, truth: CocoTable, image: Image) -> Detections:
    """One image's: torchvision's record of lists, or a list of COCO's records."""

    def place(position: int) -> str:
        return f"{where}, box {position + 1:,}"

    if isinstance(cell, Detections):
        return cell
    if isinstance(cell, list) and all(isinstance(record, Mapping) for record in cell):
        return Detections(*_columns(fields_of(cell, place), truth, lambda _: image))
    lists: list[Any] = [cell.get(name) for name in OF_TORCHVISION] if isinstance(cell, Mapping) else [None]
    if not all(isinstance(each, list) for each in lists):
        raise EvidenceError(
            f"{where}: an image's answer needs the lists `boxes`, `scores` and `labels`, which are empty if nothing "
            f"was found; it is {unlogged(str(cell)[:80])}"
        )
    outlines: Sequence[Any] = cell.get(_SEGMENTATION) or [None] * len(lists[0])
    if not isinstance(outlines, list) or len(set(map(len, [*lists, outlines]))) > 1:
        raise EvidenceError(f"{where}: `boxes`, `scores`, `labels` and any `{_SEGMENTATION}` must be equally long")
    corners, scores, labels = (Field(name, each, place) for name, each in zip(OF_TORCHVISION, lists, strict=True))
    boxes, categories = from_corners(corners.boxes()), truth.categories.read(labels, truth.name)
    return Detections(boxes, categories, scores.numbers(), boxes[:, 2] * boxes[:, 3], objects_of(outlines), True)
