"""For each image, the objects in it and those that a candidate detected."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any, Self

import numpy as np
import polars as pl

from pytest_evalcontract.contract.doubts import Note
from pytest_evalcontract.contract.task.schema import Data
from pytest_evalcontract.host.errors import EvidenceError
from pytest_evalcontract.tables.columns import Array, object_array
from pytest_evalcontract.tables.dataset import Dataset, read_data
from pytest_evalcontract.tables.kind import Kind, Predicted
from pytest_evalcontract.tables.printed_values import python_values
from pytest_evalcontract.tables.readers.reader import TableFile
from pytest_evalcontract.tables.rows import TruthRows
from pytest_evalcontract.tables.sketch import Box, Marks, Sketch
from pytest_evalcontract.tables.tables import Table

from .answers import Detections, corners_of, grouped_by_image, read_answer, read_by_image, with_masks_encoded
from .conventions import refuse_other_convention
from .curves import Curves
from .matching import Criteria, matches_of
from .truth import FILE_NAME, Categories, CocoTable, Image, is_coco_file, read_coco

_SURE = 0.3  # of the best score in an image; less sure boxes would hide the picture
_SPARE_BOXES = 10  # that are shown beyond the number of objects


@dataclass(frozen=True, eq=False, kw_only=True)
class DetectionRows(TruthRows):
    """Each truth is an `Image`, and each prediction its `Detections`."""

    categories: Categories
    shows_files: bool = True  # false where their names are private

    @cached_property
    def _curves(self) -> dict[Criteria, Curves]:
        return {}

    def curves(self, criteria: Criteria) -> Curves:
        if criteria not in self._curves:
            matches = matches_of(list(self.truth), list(self.predicted), criteria)
            self._curves[criteria] = Curves(matches, np.array([image.rank for image in self.truth]), self.weights)
        return self._curves[criteria]

    def for_user(self) -> tuple[Array, Array]:
        """As torchvision spells them."""
        ids = np.array(self.categories.ids)

        def record(own: Image | Detections, **others: Array) -> dict[str, Any]:
            copies = {name: values.copy() for name, values in others.items()}
            return {"boxes": corners_of(own.boxes), "labels": ids[own.categories]} | copies

        truth = (record(image, area=image.areas, iscrowd=image.are_crowds) for image in self.truth)
        return object_array(truth), object_array(record(answer, scores=answer.scores) for answer in self.predicted)

    def as_shown(self) -> tuple[Array, Array]:
        def counted(codes: Array) -> str:
            counts = Counter(codes.tolist()).most_common()
            return ", ".join(f"{count} {self.categories.names[code]}" for code, count in counts) or "nothing"

        pairs = zip(self.truth, self.predicted, strict=True)
        answers = (counted(answer.categories[_shown(image, answer)]) for image, answer in pairs)
        return object_array(counted(image.categories) for image in self.truth), object_array(answers)

    def sketch(self, row: int, baseline: Self, files: Sequence[Path]) -> Sketch:
        image, names = self.truth[row], self.categories.names

        def marks(answer: Detections) -> Marks:
            shown = _shown(image, answer)
            columns = (column[shown].tolist() for column in (answer.categories, answer.boxes, answer.scores))
            return Marks([Box(names[code], *box, score) for code, box, score in zip(*columns, strict=True)])  # type: ignore[call-arg]

        truth = Marks(
            [Box(names[code], *box) for code, box in zip(image.categories, image.boxes.tolist(), strict=True)]
        )
        every = np.vstack([image.boxes, baseline.predicted[row].boxes, self.predicted[row].boxes])
        width, height = image.size or corners_of(every)[:, 2:].max(axis=0, initial=1).tolist()
        file = files[0] if files else image.file if self.shows_files else None
        return Sketch(
            width, height, truth, marks(baseline.predicted[row]), marks(self.predicted[row]), image.size and file
        )


def _shown(image: Image, answer: Detections) -> Array:
    """The surest detections, with the surest first."""
    surest = (-answer.scores).argsort(kind="stable")[: len(image.boxes) + _SPARE_BOXES]
    return np.asarray(
        surest[answer.scores[surest] >= _SURE * best] if (best := answer.scores.max(initial=0)) else surest
    )


class Images(Kind):
    name = "detection"
    keeps_outputs_whole = True

    def __init__(self, dataset: Dataset) -> None:
        super().__init__(dataset)
        if not isinstance(dataset.table, CocoTable):
            raise EvidenceError(f"{dataset.table.name} is no COCO file, which boxes need as their truth")
        self._table = dataset.table
        self.truth = self._table.images

    @classmethod
    def with_defaults(cls, spec: Data) -> Data:
        return spec.model_copy(update={"id": spec.id or "id", "label": spec.label or "annotations"})

    @classmethod
    def own_format_of(cls, path: Path) -> str | None:
        return "a COCO file" if is_coco_file(path) else None

    @classmethod
    def read_truth(cls, path: Path, name: str, spec: Data) -> Table:
        if idle := next((key for key in ("ignore", "classes", "positive") if getattr(spec, key)), None):
            raise EvidenceError(f"`data.{idle}` has no effect on boxes: {name} has its own `categories` and `iscrowd`")
        if len(spec.id_columns) > 1:
            raise EvidenceError(f"`data.id` must name one field of the images in {name}")
        if path.is_dir():
            raise EvidenceError(f"{name} is a folder; name the COCO file of annotations")
        has_files = FILE_NAME in map(str.casefold, spec.files)
        return read_data(path, name, spec, partial(read_coco, path, str(spec.label), has_files))

    @classmethod
    def answers_to_keep(cls, returned: Any) -> Any:
        is_of_one_image = isinstance(returned, dict) and "boxes" in returned
        return with_masks_encoded([returned] if is_of_one_image else returned)

    @classmethod
    def one_answer_a_row(cls, written: pl.DataFrame, ids: Sequence[pl.Series]) -> pl.DataFrame:
        return grouped_by_image(written, ids[0])

    def read_predictions(self, path: Path, name: str) -> tuple[Table, tuple[Note, ...]]:
        return read_by_image(TableFile(path, name, self.expected_columns), self.dataset, self._table), ()

    def rows(self, predicted: Predicted) -> DetectionRows:
        table, cells = predicted.table, python_values(predicted.table, predicted.need_values())
        # A row that a system was not asked about holds its neighbour's answer.
        asked = np.arange(len(cells)) if self.dataset.chosen is None else self.dataset.chosen
        places, images = asked if predicted.order is None else predicted.order[asked], list(self.truth[asked])
        answers = [
            read_answer(cells[place], f"{table.at(place)} ({image.name})", self._table, image)
            for place, image in zip(places.tolist(), images, strict=True)
        ]
        refuse_other_convention(table.name, images, answers)
        every = np.full(len(cells), Detections.none(), object)
        every[places] = object_array(answers)
        return DetectionRows(
            truth=self.truth,
            predicted=every,
            categories=self._table.categories,
            shows_files=not self.dataset.is_private(FILE_NAME),
            remarks=_mostly_unanswered(table.name, images, answers),
        )


def _mostly_unanswered(name: str, images: Sequence[Image], answers: Sequence[Detections]) -> tuple[Note, ...]:
    """An image without detections is normal. If most are so, the run was probably cut short."""
    are_empty = [not len(answer.scores) for image, answer in zip(images, answers, strict=True) if len(image.boxes)]
    if 2 * sum(are_empty) <= len(are_empty):
        return ()
    message = f"{name} has no detection in {sum(are_empty):,} of the {len(are_empty):,} images that have objects"
    return (Note(message, sum(are_empty) / len(are_empty)),)
