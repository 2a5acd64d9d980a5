"""Committed results that are older than what they were made from. Only git can show it: a clone resets file times."""

import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import polars as pl

from pytest_evalcontract.contract.doubts import Assumption, Doubt
from pytest_evalcontract.contract.errors import format_path
from pytest_evalcontract.contract.identity import digest as digest_of
from pytest_evalcontract.contract.model import TaskContract
from pytest_evalcontract.contract.reading import resolve_path
from pytest_evalcontract.host.checkouts import Tree
from pytest_evalcontract.host.errors import EvidenceError
from pytest_evalcontract.host.git import Repository
from pytest_evalcontract.host.once import cached_outcome
from pytest_evalcontract.host.run import Run
from pytest_evalcontract.systems.candidate_files import CandidateFiles
from pytest_evalcontract.tables.dataset import read_data
from pytest_evalcontract.tables.join import find_id_columns, read_row_ids
from pytest_evalcontract.tables.public import PublicRows
from pytest_evalcontract.tables.readers import read_table
from pytest_evalcontract.tables.readers.shards import list_shards
from pytest_evalcontract.text.wording import join_names

from .data import TaskData

_DIGEST_DIGITS = 12


class Staleness:
    def __init__(self, contract: TaskContract, data: TaskData, run: Run) -> None:
        self._contract, self._data, self._run = contract, data, run

    def doubts_about(self, files: CandidateFiles) -> Iterator[Doubt]:
        entry = files.entry
        for name in filter(None, (entry.predictions, entry.metrics, entry.scores)):
            doubts: dict[str, Doubt] = {}
            for part, shard in self._parts(files, name).items():
                if commit := self._written_in(part, entry.git):
                    has_seen_labels = name != entry.predictions
                    changed = self._changed_data(commit, shard, has_seen_labels=has_seen_labels)
                    if entry.checkpoint and not entry.git and self._has_changed(entry.checkpoint, commit):
                        changed.append(entry.checkpoint)
                    doubts = {source: self._doubt(part, [source], commit) for source in changed} | doubts
                    if not changed and (samples := self._changed_samples(commit, has_seen_labels=has_seen_labels)):
                        doubts.setdefault(samples[0], self._doubt(part, samples, commit))
            yield from doubts.values()

    def _parts(self, files: CandidateFiles, name: str) -> dict[str, Path | None]:
        """Each shard of a table has an age of its own."""
        if name != files.entry.metrics:
            with suppress(EvidenceError):  # an evaluator's predictions may be any folder
                if (path := files.file(name)).is_dir():
                    return {str(name / shard.relative_to(path)): shard for shard in list_shards(path, name)}
        return {name: None}

    def _doubt(self, name: str, sources: list[str], commit: str) -> Doubt:
        digests = [self._run.hashed(Tree(self._contract.root), source)[1].result() for source in sources]
        digest = digests[0] if len(digests) == 1 else digest_of(digests)
        changed = join_names(sources, 3)
        message = f"{changed} changed after {name} did (commit {commit[:12]}), so those results may be of the old one"
        return Doubt(Assumption.RESULTS_ARE_CURRENT, f"{message}; make them again", digest[:_DIGEST_DIGITS])

    def _written_in(self, name: str, revision: str | None) -> str | None:
        """The commit that last changed the file, unless it has been written since or git does not know it."""
        path = resolve_path(self._contract.root, name)
        try:
            commit = self._repository().last_edit(path, revision or "HEAD")
            moved = self._repository().last_change(path, revision or "HEAD")
        except EvidenceError:
            return None
        return None if not commit or (not revision and _any_under(path, list(self._changes(moved)))) else commit

    def _changed_data(self, commit: str, shard: Path | None, *, has_seen_labels: bool) -> list[str]:
        """Values depend on all of the data, and predictions only on what a system is shown."""
        spec = self._data.spec
        if has_seen_labels:
            names = dict.fromkeys(filter(None, (spec.path, spec.public)))
            return [name for name in names if self._has_changed(name, commit)]
        name = self._data.input_name
        has_changed = spec.has_file and self._has_changed(name, commit)
        return [name] if has_changed and self._inputs_differ(commit, shard) else []

    def _changed_samples(self, commit: str, *, has_seen_labels: bool) -> list[str]:
        """Of the files that the data's cells name, or that its folder holds."""
        if not self._changed_content(commit):
            return []
        try:
            samples = self._data.all_files() if has_seen_labels else self._data.given_files()
        except EvidenceError:  # the evidence's own check says so
            return []
        changed = (path for path in self._changed_content(commit) if path in samples)
        return sorted(format_path(path, self._contract.root) for path in changed if path.exists())

    def _has_changed(self, name: str, commit: str) -> bool:
        return _any_under(resolve_path(self._contract.root, name), self._changed_content(commit))

    @cached_outcome
    def _inputs_differ(self, commit: str, shard: Path | None) -> bool:
        try:
            now, then = self._data.public(), self._inputs_at(commit)
            if shard and now.ids is not None:
                now, then = (_with_ids(rows, self._ids_in(shard)) for rows in (now, then))
            return not now.shows_as_much_as(then)
        except EvidenceError:  # the old file is no table of this contract's
            return self._has_inputs()

    @cached_outcome
    def _inputs_at(self, commit: str) -> PublicRows:
        name, spec = self._data.input_name, self._data.spec
        path = self._as_it_was(name, commit)
        return PublicRows(read_data(path, name, spec) if spec.public else self._data.read_truth(path, name), spec)

    @cached_outcome
    def _ids_in(self, shard: Path) -> pl.Series:
        table = read_table(shard, shard.name, self._data.spec.id_columns)
        return read_row_ids(table, [table.column(key) for key in find_id_columns(table, self._data.spec.id_columns)])

    def _has_inputs(self) -> bool:
        """A file of labels alone shows a system nothing that could have changed."""
        table, label = self._data.dataset().table, self._data.spec.label
        return bool(self._data.spec.public) or len(table.columns) > 1 or not (label and table.find(label))

    def _as_it_was(self, name: str, commit: str) -> Path:
        then, place = self._repository().at(commit), resolve_path(self._contract.root, name)
        copy = self._run.temporary() / place.name
        for path in (path for path in then.paths if path.is_relative_to(place)):
            target = copy / path.relative_to(place)
            target.parent.mkdir(parents=True, exist_ok=True)
            target.write_bytes(then.read(path, sys.maxsize))
        if not copy.exists():
            raise EvidenceError(f"{name} is not in {commit}")
        return copy

    @cached_outcome
    def _repository(self) -> Repository:
        return Repository(self._contract.root)

    @cached_outcome
    def _changes(self, commit: str) -> dict[Path, bool]:
        return self._repository().changed(commit)

    @cached_outcome
    def _changed_content(self, commit: str) -> list[Path]:
        """The files that differ from the commit's, without those that were only moved or that git does not track."""
        repository = self._repository()
        then, now = repository.at(commit), repository.at(repository.commit("HEAD"))
        known = {None, *map(then.id_of, then.paths)}
        edited = set(repository.edited())
        return [
            path
            for path, is_new in self._changes(commit).items()
            if not is_new or path in edited or now.id_of(path) not in known
        ]


def _with_ids(rows: PublicRows, ids: pl.Series) -> PublicRows:
    assert rows.ids is not None
    return rows.take(rows.ids.cast(pl.String).is_in(ids.cast(pl.String).implode()).arg_true().to_numpy())


def _any_under(place: Path, paths: list[Path]) -> bool:
    return any(path.is_relative_to(spelling) for spelling in {place, place.resolve()} for path in paths)
