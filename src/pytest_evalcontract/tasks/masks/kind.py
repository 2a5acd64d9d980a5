"""A mask for each row, in the truth and in the predictions. Both are files, and one pair is read at a time."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from pytest_evalcontract.contract.doubts import Note
from pytest_evalcontract.contract.task.schema import Data
from pytest_evalcontract.host.errors import ID, LABEL, EvidenceError, quoted
from pytest_evalcontract.host.progress import progress
from pytest_evalcontract.tables.columns import Array, canonical_label, is_integer
from pytest_evalcontract.tables.dataset import Dataset
from pytest_evalcontract.tables.folders import FolderTable, samples_in, stem, table_of_samples
from pytest_evalcontract.tables.kind import Kind, Predicted
from pytest_evalcontract.tables.readers import is_table_format
from pytest_evalcontract.tables.sample_files import absolute_paths
from pytest_evalcontract.tables.tables import VALUE, Table

from .files import Mask, as_classes, is_mask, read_mask, require_same_grid, write_mask
from .overlap import Overlap, overlap_of
from .rows import MaskRows

MOST_CLASSES = 1000
_MOST_SHADES = 64  # in one grey PNG; more are taken for probabilities or blurred edges
_WHITE = 255
_OTHER_IMAGES = (".tif", ".tiff", ".jpg", ".jpeg", ".bmp", ".gif", ".webp", ".nrrd", ".mha", ".mhd", ".dcm")


class _Pair(NamedTuple):
    answer: str  # what messages call its file
    digest: str
    overlap: Overlap


class Masks(Kind):
    name = "masks"
    takes_classes = True
    takes_positive = False
    answers_are_files = True

    def __init__(self, dataset: Dataset) -> None:
        super().__init__(dataset)
        self._cells = dataset.label_column()
        self._files = dataset.files.paths(self._cells.name)
        self._names = dataset.spec.classes or ()
        self._markers = _markers_of(dataset.spec)

    @classmethod
    def with_defaults(cls, spec: Data) -> Data:
        """The label's cells are paths."""
        spec = spec.with_columns_of_folder()
        is_listed = str(spec.label).casefold() in map(str.casefold, spec.files)
        return spec.model_copy(update={"files": [*spec.files, spec.label]}) if spec.label and not is_listed else spec

    @classmethod
    def read_truth(cls, path: Path, name: str, spec: Data) -> Table:
        folder = read_folder_of_masks(path, name, next(iter(spec.id_columns), "id"), spec.label or "label")
        if folder:
            _refuse_masks_in_other_formats(path, name)
        return folder or super().read_truth(path, name, spec)

    @classmethod
    def answer_as_file(cls, answer: object, name: str, stem: Path, spec: Data) -> Path:
        try:
            values = np.asarray(answer)
        except ValueError:
            raise EvidenceError(f"{name} has rows of unequal length, so it is no mask") from None
        return write_mask(as_classes(values, name, _markers_of(spec)), stem)

    def read_predictions(self, path: Path, name: str) -> tuple[Table, tuple[Note, ...]]:
        ids, index = self.dataset.spec.id_columns, self.dataset.index
        folder = read_folder_of_masks(path, name, next(iter(ids), "id"), VALUE)
        if folder is None:
            if path.is_file() and is_mask(path.name):
                raise EvidenceError(f"{name} is one mask; name a folder with a mask for each row, or a table of paths")
            return super().read_predictions(path, name)
        if len(ids) != 1 or index is None:
            raise EvidenceError(f"{name} is a folder of masks, so `data.id` must be the one column that names them")
        self._require_all(folder, index.ids.cast(pl.String))
        return folder, ()

    def rows(self, predicted: Predicted) -> MaskRows:
        cells, size = predicted.need_values(), self.dataset.size
        files = absolute_paths(predicted.table, cells, predicted.path)
        places = np.arange(size) if predicted.order is None else predicted.order
        scored = self.dataset.scored_rows if self.dataset.chosen is None else self.dataset.chosen
        pairs = [_Pair("", "", Overlap())] * size
        with progress(f"{predicted.table.name}: reading masks", len(scored)) as advance:
            for row, place in zip(scored.tolist(), places[scored].tolist(), strict=True):
                pairs[row] = self._pair(row, files[place], _named(predicted.table, cells, place))
                advance(1)
        true, strays = self._classes(pairs)
        classes = (*true, *strays)
        overlaps, in_file_order = [pair.overlap for pair in pairs], places.argsort()
        return MaskRows(
            truth=self._files.to_numpy(),
            answer_files=files.to_numpy(),
            predicted=np.array([pairs[row].digest for row in in_file_order]),
            actual=_by_class([own.actual for own in overlaps], classes),
            marked=_by_class([overlaps[row].marked for row in in_file_order], classes),
            hits=_by_class([overlaps[row].hits for row in in_file_order], classes),
            classes=classes,
            of_data=len(true),
            names=self._names,
            markers=self._markers,
            ignored={"ignored_pixels": sum(own.ignored for own in overlaps)} if self._markers else {},
            remarks=tuple(self._notes(true, overlaps)),
        )

    def _require_all(self, folder: Table, ids: pl.Series) -> None:
        """Where masks are both missing and left over, the join says so, and looks for other spellings."""
        assert isinstance(folder, FolderTable)
        present = set(map(stem, folder.samples))
        if len(missing := ids.filter(~ids.is_in(list(present)))) and len(present) + len(missing) == len(ids):
            suffix = folder.samples[0].removeprefix(stem(folder.samples[0]))
            others = f" (and {len(missing) - 1:,} more)" if len(missing) > 1 else ""
            raise EvidenceError(
                f"{folder.name.rstrip('/')}/{quoted(missing[0], ID)}{suffix} is missing{others}; "
                "every row needs a mask, even an empty one"
            )

    def _pair(self, row: int, answer_file: str, answer_name: str) -> _Pair:
        if answer_file == self._files[row]:
            raise EvidenceError(f"{answer_name} is the true mask itself, not a prediction")
        truth = read_mask(Path(self._files[row]), _named(self.dataset.table, self._cells, row), self._markers)
        answer = read_mask(Path(answer_file), answer_name, self._markers)
        require_same_grid(truth, answer)
        overlap = overlap_of(truth.flat, answer.flat, self._markers)
        self._require_classes(truth, overlap.actual.keys())
        self._require_classes(answer, overlap.marked.keys() - self._markers)
        return _Pair(answer_name, answer.digest, overlap)

    def _require_classes(self, mask: Mask, numbers: Collection[int]) -> None:
        if len(self._names) == 2 and set(numbers) - {0} == {_WHITE}:
            raise EvidenceError(
                f"{mask.name} holds {_WHITE}, but `data.classes` names only 0 and 1; remove `data.classes` if {_WHITE} "
                "marks the objects, or list it in `data.ignore` if it marks unscored pixels"
            )
        if self._names and (highest := max(numbers, default=0)) >= len(self._names):
            raise EvidenceError(
                f"{mask.name} holds {quoted(highest, LABEL)}, but `data.classes` names only 0 to "
                f"{len(self._names) - 1}; name it too, or list it in `data.ignore` if it marks unscored pixels"
            )
        if not self._names and len(numbers) > (_MOST_SHADES if mask.is_grey else MOST_CLASSES):
            raise EvidenceError(
                f"{mask.name} holds {len(numbers):,} values, which look like probabilities or shades; "
                "apply a threshold, or name them in `data.classes` if each is a class"
            )

    def _classes(self, pairs: Sequence[_Pair]) -> tuple[list[int], list[int]]:
        """Those of the true masks, and those that are only predicted. An answer's ignored value is of no class."""
        true = {number for pair in pairs for number in pair.overlap.actual}
        marked = {number for pair in pairs for number in pair.overlap.marked}
        strays = marked - true - self._markers
        if not true:
            raise EvidenceError(f"{self.dataset.table.name}: `data.ignore` leaves no pixel to score")
        if true == {0} and any(pair.overlap.ignored for pair in pairs):
            raise EvidenceError(
                f"{self.dataset.table.name}: `data.ignore` leaves only background, so an empty mask would be perfect; "
                "remove the value that marks the objects from it"
            )
        # A mask of one class is written as 0 and 1, or as black and white. Unlike spellings would overlap nowhere.
        if true - {0} == {_WHITE} and strays - {0}:
            _refuse_first(pairs, strays - {0}, f"the true masks hold only 0 and {_WHITE}; give it those two values")
        if true - {0} == {1} and marked - {0} == {_WHITE}:
            _refuse_first(pairs, {_WHITE}, "the true masks mark their class with 1; give it the values 0 and 1")
        if len(true) + len(strays) > MOST_CLASSES:
            raise EvidenceError(
                f"the masks hold {len(true) + len(strays):,} classes, over the limit of {MOST_CLASSES:,}; "
                "give each pixel the number of its class, and not of its object"
            )
        return sorted(true), sorted(strays)

    def _notes(self, true: Sequence[int], overlaps: Sequence[Overlap]) -> Iterator[Note]:
        if _WHITE in true and len(true) > 2 and not self._names and not any(_WHITE in own.marked for own in overlaps):
            yield Note(f"{_WHITE} is scored as a class and never predicted; if it is void, set `data.ignore: [255]`")


def read_folder_of_masks(folder: Path, name: str, id_column: str, column: str) -> Table | None:
    """The stems are the ids. Beside masks, other files are passed over. None for a file, or for a folder of shards."""
    samples = samples_in(folder, name) if folder.is_dir() else []
    masks = list(filter(is_mask, samples))
    if not masks and any(map(is_table_format, map(Path, samples))):
        return None
    if folder.is_dir() and not samples:
        raise EvidenceError(f"{name} is a folder with no mask in it")
    samples = masks or samples  # their reader says what is wrong with them
    return table_of_samples(folder, name, samples, column, {id_column: list(map(stem, samples))}) if samples else None


def _refuse_masks_in_other_formats(folder: Path, name: str) -> None:
    """An image may lie beside its mask. One without a mask would be a row that goes unscored."""
    samples = samples_in(folder, name)
    with_mask = set(map(stem, filter(is_mask, samples)))
    for sample in samples:
        if with_mask and stem(sample) not in with_mask and sample.lower().endswith(_OTHER_IMAGES):
            raise EvidenceError(
                f"{name.rstrip('/')}/{quoted(sample, ID)} is no PNG, .npy or NIfTI file, and has none of its name "
                "beside it; convert it if it is a mask, or move it away"
            )


def _markers_of(spec: Data) -> set[int]:
    return {int(marker) for marker in map(canonical_label, spec.ignore) if is_integer(marker)}


def _named(table: Table, cells: pl.Series, row: int) -> str:
    if isinstance(table, FolderTable):
        return table.at(row)
    cell = Path(cells[row].strip())
    return f"{quoted(cell.name if cell.is_absolute() else cell, table.columns[cells.name], ID)} ({table.at(row)})"


def _by_class(counts: Sequence[Mapping[int, int]], classes: Sequence[int]) -> Array:
    places = {number: place for place, number in enumerate(classes)}
    table = np.zeros((len(counts), len(classes)), np.uint32)
    for row, own in enumerate(counts):
        for number in own.keys() & places.keys():
            table[row, places[number]] = own[number]
    return table


def _refuse_first(pairs: Sequence[_Pair], numbers: set[int], problem: str) -> None:
    for pair in pairs:
        if found := numbers & pair.overlap.marked.keys():
            raise EvidenceError(f"{pair.answer} holds {quoted(min(found), LABEL)}, but {problem}")
