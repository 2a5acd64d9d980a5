"""What is kept of each pair of masks: its files, and its pixels counted by class."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import ClassVar, Self

import numpy as np

from pytest_evalcontract.tables.columns import Array
from pytest_evalcontract.tables.rows import TruthRows
from pytest_evalcontract.tables.sketch import Sketch

from .drawing import sketch_of
from .files import read_mask

_CLASSES_SHOWN = 10


@dataclass(frozen=True, eq=False, kw_only=True)
class MaskRows(TruthRows):
    """`truth` holds paths. `predicted` holds digests of pixels, so that equal masks are equal answers."""

    answer_files: Array
    # Pixels, as rows x classes: in the truth, in the answer, and in both.
    actual: Array
    marked: Array
    hits: Array
    classes: tuple[int, ...]  # those of the data's masks, and then any other that was predicted
    of_data: int
    names: Sequence[str] = ()  # `data.classes`
    markers: Collection[int] = ()  # `data.ignore`

    PREDICTED: ClassVar[tuple[str, ...]] = ("predicted", "answer_files", "marked", "hits")
    GIVEN: ClassVar[tuple[str, ...]] = (*TruthRows.GIVEN, "actual")

    def name_of(self, number: int) -> str:
        return self.names[number] if self.names else str(number)

    def for_user(self) -> tuple[Array, Array]:
        return self.truth.copy(), self.answer_files.copy()

    def as_shown(self) -> tuple[Array, Array]:
        sides = (self.truth, self.actual), (self.answer_files, self.marked)
        truth, answers = (np.array(list(map(self._in_words, *side)), object) for side in sides)
        return truth, answers

    def aligned_with(self, other: Self) -> tuple[Self, Self]:
        """Each may have predicted classes of its own."""
        classes = tuple(dict.fromkeys((*self.classes, *other.classes)))
        return self._with_classes(classes), other._with_classes(classes)

    def _with_classes(self, classes: tuple[int, ...]) -> Self:
        def widened(pixels: Array) -> Array:
            table = np.zeros((len(self), len(classes)), pixels.dtype)
            table[:, list(map(classes.index, self.classes))] = pixels
            return table

        if classes == self.classes:
            return self
        actual, marked, hits = map(widened, (self.actual, self.marked, self.hits))
        return replace(self, classes=classes, actual=actual, marked=marked, hits=hits)

    def has_predictions_of(self, other: Self) -> bool:
        return np.array_equal(self.predicted, other.predicted)

    def copies_the_truth(self) -> bool:
        return np.array_equal(self.hits, self.actual)

    def sketch(self, row: int, baseline: Self, files: Sequence[Path]) -> Sketch:
        paths = map(Path, (self.truth[row], baseline.answer_files[row], self.answer_files[row]))
        truth, theirs, ours = (read_mask(path, path.name, self.markers) for path in paths)
        return sketch_of(truth, theirs, ours, next(iter(files), None), self.name_of, self.markers)

    def _in_words(self, file: str, pixels: Array) -> str:
        places = [place for place in pixels.argsort()[::-1] if pixels[place] and self.classes[place]]
        parts = [f"{pixels[place]:,} pixels of class {self.name_of(self.classes[place])}" for place in places]
        parts = parts if len(parts) <= _CLASSES_SHOWN else [*parts[:_CLASSES_SHOWN], "..."]
        return f"{Path(file).name}: {'; '.join(parts) or 'background only'}"
