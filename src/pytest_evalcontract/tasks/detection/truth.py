"""A COCO file of annotations, as a table whose rows are its images."""

import json
import mmap
import os
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from pytest_evalcontract.host.errors import ID, LABEL, EvidenceError, quoted
from pytest_evalcontract.tables.columns import Array, canonical_label, object_array
from pytest_evalcontract.tables.frames import frame_of
from pytest_evalcontract.tables.readers.reader import TableFile
from pytest_evalcontract.tables.tables import Table
from pytest_evalcontract.text.strict_json import parse_json
from pytest_evalcontract.text.wording import join_names

from .fields import Field, fields_of, positions_by_image

FILE_NAME = "file_name"
_PARTS = ("images", "annotations", "categories")
_PLAINLY_OUTSIDE = 0.25  # of the boxes; a sloppy annotator's overhang is rarer


@dataclass(frozen=True)
class Categories:
    """In the order of their ids. A class's code is its position."""

    ids: Sequence[Any]
    names: Sequence[str]

    @cached_property
    def codes(self) -> dict[str, int]:
        """By id, and by name where that is no id."""
        return {canonical_label(str(key)): code for keys in (self.names, self.ids) for code, key in enumerate(keys)}

    def read(self, field: Field, truth: str) -> Array:
        known = quoted(join_names(map(str, self.ids)), LABEL)
        return field.codes(self.codes, f"{truth} has no such category; give its ids ({known}) or names, not indexes")


@dataclass(frozen=True, eq=False)
class Image:
    """One image's truth."""

    id: Any
    rank: int  # among the ids, which is the order in which COCO takes equal scores
    size: tuple[float, float] | None  # width and height
    file: Path | None  # where it would be
    boxes: Array  # left, top, width and height
    categories: Array
    areas: Array
    are_crowds: Array
    segmentations: Array

    @property
    def name(self) -> str:
        return f"image {quoted(self.id, ID)}"


@dataclass(frozen=True, kw_only=True)
class CocoTable(Table):
    """Its label column stands for `images`. That holds records, by which nothing is sliced."""

    images: Array
    categories: Categories


def is_coco_file(path: Path) -> bool:
    if path.suffix.lower() != ".json" or not path.is_file() or not path.stat().st_size:
        return False
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        if any(content.find(f'"{part}"'.encode()) < 0 for part in _PARTS):  # spares other files the parsing
            return False
    try:
        return has_coco_parts(parse_json(TableFile(path, path.name).text()))
    except (EvidenceError, json.JSONDecodeError):
        return False


def read_coco(path: Path, label: str, has_files: bool, file: TableFile) -> CocoTable:
    """`path` is the file's own, even if it was unpacked. `has_files`: `data.files` names the images' column."""
    images, annotations, listed = _parts(file)
    categories = _categories(file.name, listed)
    folder = _folder_of_images(path, images[0].get(FILE_NAME))
    truths = _truths(file.name, images, annotations, categories, path.parent / folder)
    _refuse_other_convention(file.name, list(truths))
    frame = frame_of(images)
    if label.casefold() in map(str.casefold, frame.columns):
        raise EvidenceError(f"{file.name}: its images have a field `{label}`, so give `data.label` another name")
    if has_files and folder and FILE_NAME in frame:
        frame = frame.with_columns(pl.concat_str(pl.lit(f"{folder}/"), FILE_NAME).alias(FILE_NAME))
    table = Table.of(file.name, frame.with_columns(pl.struct(image=pl.int_range(pl.len())).alias(label)).lazy())
    return CocoTable(table.name, table.frame, table.columns, images=truths, categories=categories)


def has_coco_parts(content: Any) -> bool:
    return isinstance(content, dict) and all(isinstance(content.get(part), list) for part in _PARTS)


def _parts(file: TableFile) -> list[list[dict[str, Any]]]:
    not_coco = f"{file.name} is no COCO file: a JSON object with the lists `images`, `annotations` and `categories`"
    if file.path.suffix.lower() != ".json":
        raise EvidenceError(not_coco)
    try:
        content = parse_json(file.text())
    except json.JSONDecodeError as error:
        raise EvidenceError(f"{file.name}:{error.lineno}: invalid JSON: {error.msg}") from None
    if not has_coco_parts(content):
        raise EvidenceError(not_coco)
    for part in _PARTS:
        if not content[part] or not all(isinstance(entry, dict) for entry in content[part]):
            raise EvidenceError(f"{file.name}: `{part}` must be a list of one or more objects")
    return [content[part] for part in _PARTS]


def _ids(field: Field, column: str) -> tuple[dict[str, int], list[int]]:
    """Each id's position, and the positions in the order of the ids."""
    positions: dict[str, int] = {}
    for position, value in enumerate(field.values):
        if type(value) not in (int, float, str):
            field.refuse(position, "it must be a number or a text", column)
        if positions.setdefault(canonical_label(str(value)), position) != position:
            field.refuse(position, "an earlier one has that id too", column)
    has_texts = any(isinstance(value, str) for value in field.values)
    keys = list(map(str, field.values)) if has_texts else field.values
    return positions, sorted(range(len(keys)), key=keys.__getitem__)


def _categories(name: str, listed: Sequence[Mapping[str, Any]]) -> Categories:
    _, order = _ids(fields_of(listed, lambda n: f"{name}, category {n + 1:,}")("id"), LABEL)
    ids = [listed[position]["id"] for position in order]
    names = [str(listed[position].get("name") or listed[position]["id"]) for position in order]
    counts = Counter(names)
    return Categories(ids, [own if counts[own] == 1 else f"{own} ({key})" for key, own in zip(ids, names, strict=True)])


def _truths(
    name: str, images: list[dict[str, Any]], annotations: list[dict[str, Any]], categories: Categories, folder: Path
) -> Array:
    positions, order = _ids(fields_of(images, lambda n: f"{name}, entry {n + 1:,} of `images`")("id"), ID)
    field = fields_of(annotations, lambda n: f"{name}, annotation {n + 1:,}")
    owners = field("image_id").codes(positions, "`images` has no such id", ID)
    codes = field("category_id").codes(categories.codes, "`categories` has no such id")
    boxes = field("bbox").boxes()
    if (is_negative := (boxes[:, 2:] < 0).any(axis=1)).any():
        field("bbox").refuse(int(is_negative.argmax()), "its width and height must not be negative")
    areas, are_crowds = _numbers_or(field("area"), boxes[:, 2] * boxes[:, 3]), _numbers_or(field("iscrowd"), 0) != 0
    columns = boxes, codes, areas, are_crowds, object_array(field("segmentation").values)
    truths = []
    for image, rank, own in zip(images, np.argsort(order), positions_by_image(owners, len(images)), strict=True):
        file = folder / str(image[FILE_NAME]) if FILE_NAME in image else None
        truths.append(Image(image["id"], int(rank), _size(image), file, *(column[own] for column in columns)))
    return object_array(truths)


def _numbers_or(field: Field, defaults: Array | float) -> Array:
    numbers = Field(field.name, [0 if value is None else value for value in field.values], field.place).numbers()
    return np.where([value is None for value in field.values], defaults, numbers)


def _size(image: Mapping[str, Any]) -> tuple[float, float] | None:
    width, height = image.get("width", 0), image.get("height", 0)
    is_known = all(isinstance(side, int | float) and 1 <= side < 2**31 for side in (width, height))
    return (width, height) if is_known else None


def _folder_of_images(path: Path, first: Any) -> str:
    """Beside the file, or where COCO's own layout and the usual exports put them: the first that holds an image."""
    split = path.name.partition(".")[0].rpartition("_")[2]
    folders = ("", "images", "data", f"../{split}", f"../images/{split}", "../images")
    return next((folder for folder in folders if os.path.isfile(path.parent / folder / str(first))), "")  # noqa: PTH113 (never raises)


def _refuse_other_convention(name: str, images: Sequence[Image]) -> None:
    """Answers in the same wrong convention would get a value that looks right."""
    if not (sized := [image for image in images if image.size and len(image.boxes)]):
        return
    boxes = np.concatenate([image.boxes for image in sized])
    sizes = np.concatenate([np.tile(image.size or (), (len(image.boxes), 1)) for image in sized])
    starts, ends, limits = boxes[:, :2], boxes[:, 2:], sizes * 1.05
    if (boxes <= 1).all() and (sizes > 1).all():
        seems = "fractions of the image"
    elif ((starts <= ends) & (ends <= limits)).all() and (starts + ends > limits).any(axis=1).mean() > _PLAINLY_OUTSIDE:
        seems = "[left, top, right, bottom]"
    else:
        return
    raise EvidenceError(f"{name}: its boxes look like {seems}; `bbox` is [left, top, width, height] in pixels")
