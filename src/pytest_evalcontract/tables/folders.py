"""A folder whose files are the samples: each file is a row."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from pytest_evalcontract.host.errors import ID, LABEL, EvidenceError, quoted
from pytest_evalcontract.host.files import list_files

from .readers import is_table_format, must_be_a_table
from .tables import Table, reporting_damage

_LITTER = re.compile(r"(.*/)?(\.|__MACOSX/).*|(.*/)?(Thumbs\.db|desktop\.ini)|(README|LICENSE)(\.\w+)?", re.IGNORECASE)
_NOTES = (".txt", ".json", ".jsonl", ".csv", ".xml", ".xmp", ".yaml", ".yml")
_SUFFIX = re.compile(r"\.[^./]+(\.gz)?$", re.IGNORECASE)


@dataclass(frozen=True)
class FolderTable(Table):
    """The paths in its cells start beside the folder, as those of a table start beside the table."""

    samples: Sequence[str] = ()  # each row's file, within the folder

    def at(self, row: int) -> str:
        return _shown(self.name, self.samples[row])


def samples_in(folder: Path, name: str) -> list[str]:
    """The paths within it, without what is hidden or what a file manager leaves."""
    for link in (path for path in folder.rglob("*") if not path.exists()):
        if not _LITTER.fullmatch(sample := link.relative_to(folder).as_posix()):
            raise EvidenceError(f"{_shown(name, sample)} is a link to a file that does not exist; fetch the data")
    found = (file.relative_to(folder).as_posix() for file in list_files(folder))
    return [sample for sample in found if not _LITTER.fullmatch(sample)]


def stem(sample: str) -> str:
    return _SUFFIX.sub("", sample)


def table_of_samples(
    folder: Path, name: str, samples: Sequence[str], paths: str, others: Mapping[str, Sequence[str]]
) -> Table:
    """`paths` names the column of the files."""
    start = Path(os.path.normpath(folder.absolute())).name
    with reporting_damage(name):
        frame = pl.LazyFrame({**others, paths: [f"{start}/{sample}" for sample in samples]})
    columns = {column: column for column in (*others, paths)}
    return FolderTable(name, frame, columns, file_columns=(paths,), samples=samples)


def read_folder_of_samples(folder: Path, name: str) -> Table | None:
    """With the columns `id` and `file`, and for class folders `label`. None for a file, or for a folder of shards."""
    samples = _without_notes(samples_in(folder, name)) if folder.is_dir() else []
    if not samples or any(map(_is_shard, map(Path, samples))):
        return None
    loose = [sample for sample in samples if "/" not in sample]
    if len(loose) == len(samples):
        return table_of_samples(folder, name, samples, "file", {"id": list(map(stem, samples))})
    if loose:
        raise EvidenceError(f"{_shown(name, loose[0])} lies beside the class folders; move it into one, or away")
    labels = [sample.partition("/")[0] for sample in samples]
    for empty in sorted({path.name for path in folder.iterdir() if path.is_dir()} - set(labels)):
        if not _LITTER.fullmatch(f"{empty}/"):  # it would shift the index of each later class
            raise EvidenceError(f"{_shown(name, empty)} is empty; fill it, or remove it and list `data.classes`")
    return table_of_samples(folder, name, samples, "file", {"id": samples, "label": labels})


def _without_notes(samples: list[str]) -> list[str]:
    """Where most files are images or the like, a caption or a list of labels beside them is no sample."""
    notes = {sample for sample in samples if sample.lower().endswith(_NOTES)}
    others = [sample for sample in samples if sample not in notes]
    described = {*others, *map(stem, others)}
    unattached = [note for note in notes if stem(note) not in described]
    are_media = not any(is_table_format(Path(sample)) for sample in others)
    return others if are_media and len(others) > len(unattached) else samples


def _is_shard(sample: Path) -> bool:
    """In a class folder, a `.txt` or `.npy` file is one sample."""
    is_in_class_folder = any("=" not in part for part in sample.parent.parts)
    return must_be_a_table(sample) or (is_table_format(sample) and not is_in_class_folder)


def _shown(name: str, sample: str) -> str:
    return f"{name.rstrip('/')}/{quoted(sample, ID, LABEL)}"
