"""A detector's answers: COCO's results, with a record for each box, or torchvision's, with one for each image."""

import hashlib
import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from pytest_evalcontract.host.errors import ID, EvidenceError, unlogged
from pytest_evalcontract.tables.columns import Array, canonical_label, object_array
from pytest_evalcontract.tables.dataset import Dataset
from pytest_evalcontract.tables.printed_values import as_text, python_values, read_back
from pytest_evalcontract.tables.readers import read_table
from pytest_evalcontract.tables.readers.reader import TableFile
from pytest_evalcontract.tables.tables import KEY, VALUE, Table
from pytest_evalcontract.text.strict_json import parse_json

from .fields import Field, fields_of, positions_by_image
from .segments import encoded, hotcoco, runs_of
from .truth import CocoTable, Image, has_coco_parts

_IMAGE_ID = "image_id"
_OF_RESULTS = (_IMAGE_ID, "category_id", "bbox", "score")
_OF_ONE_BOX = ("category_id", "bbox")  # by which results are told
_OF_TORCHVISION = ("boxes", "scores", "labels")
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

    def take(self, own: Array) -> "Detections":
        return Detections(
            self.boxes[own], self.categories[own], self.scores[own], self.areas[own], self.segmentations[own]
        )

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


def read_by_image(file: TableFile, dataset: Dataset, truth: CocoTable) -> Table:
    """A file of either layout, with a row for each image and its answer in one cell."""
    if (records := _records_of_results(file)) is not None:  # as a table, they would take three times as long
        return _results(file.name, fields_of(records, lambda row: f"{file.name}, row {row + 1:,}"), dataset, truth)
    table = read_table(file.path, file.name, [*file.expected, *_OF_RESULTS, *_OF_TORCHVISION])

    def column(name: str) -> Field:
        is_optional = name in ("bbox", _SEGMENTATION) and not table.find(name)
        values = [None] * table.height() if is_optional else python_values(table, table.column(table.need(name)))
        return Field(name, values, table.at)

    if any(map(table.find, _OF_ONE_BOX)):
        return _results(table.name, column, dataset, truth)
    if table.find(VALUE):
        cells = table.column(table.need(VALUE)).alias(VALUE)
    else:
        names = (*_OF_TORCHVISION, _SEGMENTATION)
        rows = zip(*(column(name).values for name in names), strict=True)
        cells = pl.Series(VALUE, [dict(zip(names, row, strict=True)) for row in rows], pl.Object)
    (id_column,) = dataset.spec.id_columns
    key = table.find(id_column) or table.find(_IMAGE_ID) or (KEY if KEY in table.columns else table.need(id_column))
    frame = pl.LazyFrame([table.column(key).alias(id_column), cells])
    return Table(table.name, frame, {id_column: id_column, VALUE: VALUE}, table.lines, table.separator)


def _records_of_results(file: TableFile) -> list[dict[str, Any]] | None:
    """None unless it is COCO's own JSON list."""
    if file.path.suffix.lower() != ".json" or file.path.is_dir():
        return None
    try:
        content = parse_json(file.text())
    except json.JSONDecodeError:
        return None  # the reader of tables says where
    if has_coco_parts(content):
        raise EvidenceError(
            f"{file.name} is a COCO file of annotations; give a results file: a list of records with "
            "`image_id`, `category_id`, `bbox` and `score`"
        )
    are_records = isinstance(content, list) and all(isinstance(record, dict) for record in content)
    return content if are_records and (not content or any(key in content[0] for key in _OF_ONE_BOX)) else None


def _results(name: str, column: Callable[[str], Field], dataset: Dataset, truth: CocoTable) -> Table:
    """An image that no record names has no detections."""
    assert dataset.index is not None
    rows = {canonical_label(str(key)): row for row, key in enumerate(dataset.index.ids)}
    owners = column(_IMAGE_ID).codes(rows, f"{truth.name} has no such image", ID)
    every = _from_records(column, truth, lambda position: truth.images[owners[position]])
    answers = [every.take(own) for own in positions_by_image(owners, dataset.size)]
    ids = dataset.index.ids.alias(dataset.spec.id_columns[0])
    return Table.of(name, pl.LazyFrame([ids, pl.Series(VALUE, answers, pl.Object)]))


def grouped_by_image(written: pl.DataFrame, ids: pl.Series) -> pl.DataFrame:
    """COCO's records, as a list for each of these images. If one is of another image, they are left to be refused."""
    if written.height and not any(name in written for name in _OF_ONE_BOX):
        return written.rename({_IMAGE_ID: ids.name}) if _IMAGE_ID in written and ids.name not in written else written
    answers: dict[str, list[Any]] = {canonical_label(str(key)): [] for key in ids}
    for record in written.iter_rows(named=True):
        if (own := answers.get(canonical_label(str(record.pop(_IMAGE_ID, None))))) is None:
            return written
        cells = {name: cell for name, cell in record.items() if cell is not None}
        own.append(
            {n: read_back(cell, may_be_python=True) if isinstance(cell, str) else cell for n, cell in cells.items()}
        )
    return pl.DataFrame([ids, pl.Series(VALUE, map(as_text, answers.values()), pl.String)])


def with_masks_encoded(returned: Any) -> Any:
    """torchvision's `masks`, wherever they stand in what a function returned, as `segmentation`."""
    if isinstance(returned, list) and returned and isinstance(returned[0], Mapping):
        return list(map(with_masks_encoded, returned))
    if not isinstance(returned, Mapping):
        return returned
    if "boxes" not in returned:
        return {key: with_masks_encoded(value) for key, value in returned.items()}
    answer = {key: value for key, value in returned.items() if key != "masks"}
    return answer | {_SEGMENTATION: list(map(runs_of, returned["masks"]))} if "masks" in returned else answer


def _from_records(column: Callable[[str], Field], truth: CocoTable, image_of: Callable[[int], Image]) -> Detections:
    """From COCO's records. An outline without a box gives its own box and area."""
    written, outlines = column("bbox"), column(_SEGMENTATION).values
    boxes, areas = list(written.values), {}
    for position in (position for position, box in enumerate(boxes) if not box and outlines[position]):
        runs = encoded(outlines[position], image_of(position), f"{written.place(position)},")
        boxes[position], areas[position] = hotcoco().mask.to_bbox(runs), hotcoco().mask.area(runs)
    checked = Field(written.name, boxes, written.place).boxes()
    sizes = checked[:, 2] * checked[:, 3]
    sizes[list(areas)] = list(areas.values())
    categories = truth.categories.read(column("category_id"), truth.name)
    return Detections(checked, categories, column("score").numbers(), sizes, object_array(outlines))


def read_answer(cell: Any, where: str, truth: CocoTable, image: Image) -> Detections:
    """One image's: torchvision's record of lists, or a list of COCO's records."""

    def place(position: int) -> str:
        return f"{where}, box {position + 1:,}"

    if isinstance(cell, Detections):
        return cell
    if isinstance(cell, list) and all(isinstance(record, Mapping) for record in cell):
        return _from_records(fields_of(cell, place), truth, lambda _: image)
    lists: list[Any] = [cell.get(name) for name in _OF_TORCHVISION] if isinstance(cell, Mapping) else [None]
    if not all(isinstance(each, list) for each in lists):
        raise EvidenceError(
            f"{where}: an image's answer needs the lists `boxes`, `scores` and `labels`, which are empty if nothing "
            f"was found; it is {unlogged(str(cell)[:80])}"
        )
    outlines: Sequence[Any] = cell.get(_SEGMENTATION) or [None] * len(lists[0])
    if not isinstance(outlines, list) or len(set(map(len, [*lists, outlines]))) > 1:
        raise EvidenceError(f"{where}: `boxes`, `scores`, `labels` and any `{_SEGMENTATION}` must be equally long")
    corners, scores, labels = (Field(name, each, place) for name, each in zip(_OF_TORCHVISION, lists, strict=True))
    boxes, categories = from_corners(corners.boxes()), truth.categories.read(labels, truth.name)
    return Detections(boxes, categories, scores.numbers(), boxes[:, 2] * boxes[:, 3], object_array(outlines), True)
