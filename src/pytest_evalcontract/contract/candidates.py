"""The field of candidates: starred entries expanded, `{seed}` and `{set}` filled in, and who must be eligible."""

import re
from collections.abc import Collection, Mapping
from functools import partial
from pathlib import Path
from typing import Any

from pytest_evalcontract.text.strict_json import map_scalars
from pytest_evalcontract.text.wording import join_names, suggest_name

from .common import BaseCandidate, Candidate, ContractFile
from .errors import Location
from .reading import N, Reading
from .task.schema import TaskFile

MOST = 10_000
SET = "{set}"
RESULTS = ("predictions", "metrics", "scores")
BESIDE_THE_MODEL = (*RESULTS, "command")
_SEED = "{seed}"
_LEAST_SEEDS_FOR_CONFIDENCE = 3
_STARRED = (*RESULTS, "checkpoint")


def expand_stars(file: TaskFile, root: Path, reading: Reading) -> tuple[dict[str, Candidate], dict[str, list[str]]]:
    """The candidates, and the names to which each entry expanded."""
    candidates: dict[str, Candidate] = {}
    names: dict[str, list[str]] = {}
    for entry, candidate in file.candidates.items():
        found = _matches(entry, candidate, root, reading, file)
        for name in found.keys() & candidates.keys():
            reading.fault(candidate.at, f"two candidates are called `{name}`; rename an entry")
        candidates |= found
        names[entry] = list(found)
        if len(candidates) > MOST:
            break
    return candidates, names


def _matches(entry: str, candidate: Candidate, root: Path, reading: Reading, file: TaskFile) -> dict[str, Candidate]:
    patterns = {key: path for key in _STARRED if "*" in (path := getattr(candidate, key) or "")}
    if not patterns:
        return {entry: candidate}
    matched: dict[str, set[str]] = {}
    for key, pattern in patterns.items():
        at = candidate.place(key)
        if candidate.git or pattern.count("*") > 1:
            reading.fault(at, f"`{key}` takes one `*` at most, and none beside `git`")
            return {}
        # A candidate that lacks one seed's or one set's file is invalid, and must not simply be left out.
        spellings = {pattern.replace(_SEED, str(seed)) for seed in file.seeds} or {pattern}
        if file.data and file.data.test_sets:
            spellings = {spelling.replace(SET, name) for spelling in spellings for name in file.data.test_sets}
        matched[key] = set().union(*(_starred_parts(spelling, root, reading) for spelling in spellings))
        if not matched[key]:
            reading.fault(at, f"`{pattern}` matches no file")
    texts = set.union(*matched.values())
    for key, own in matched.items():
        if own and own != texts:
            reading.fault(candidate.place(key), f"`{patterns[key]}` has no match for {join_names(sorted(texts - own))}")
    return {
        f"{entry}-{text}" if text else entry: candidate.model_copy(
            update={key: path.replace("*", text) for key, path in patterns.items()}
        )
        for text in sorted(texts)
    }


def _starred_parts(pattern: str, root: Path, reading: Reading) -> set[str]:
    before, after = pattern.split("*")
    shape = re.compile(f"{re.escape(before)}(.*){re.escape(after)}", re.DOTALL)
    return {found[1] for path in reading.files.glob(root, pattern) if (found := shape.fullmatch(path))}


def required_names(
    file: ContractFile,
    candidates: Mapping[str, BaseCandidate],
    entries: Mapping[str, list[str]],
    reading: Reading,
) -> tuple[str, ...]:
    if len(candidates) > MOST:
        reading.fault(file.place("candidates"), f"`candidates` is over the limit of {MOST:,}")
    for name, candidate in candidates.items():
        if "::" in name or len(name) > 200:
            reading.fault(candidate.at, "a candidate's name must not hold `::` or be over 200 characters")
    if file.baseline is not None:
        _must_exist(file.baseline, candidates, file.place("baseline"), reading)
    references = file.references if isinstance(file, TaskFile) else []
    for name in references:
        _must_exist(name, candidates, file.place("references"), reading)
    names = list(candidates)
    if isinstance(file.gate, list):
        for name in file.gate:
            _must_exist(name, entries.keys() | candidates.keys(), file.place("gate"), reading)
        if never := [name for name in file.gate if name in references]:
            reading.fault(file.place("gate"), f"`{never[0]}` is one of the `references`, which are never required")
        names = [name for entry in file.gate for name in entries.get(entry, [entry])]
    return tuple(name for name in dict.fromkeys(names) if name != file.baseline and name not in references)


def _must_exist(name: str, names: Collection[str], at: Location, reading: Reading) -> None:
    if name not in names:
        reading.fault(at, f"`{name}` is not a candidate{suggest_name(name, sorted(names))}")


def keys_with_seed(entry: Candidate) -> list[str]:
    return _changed_keys(entry, with_seed(entry, 0))


def keys_with_set(entry: Candidate) -> list[str]:
    return _changed_keys(entry, with_set(entry, ""))


def keys_with_a_model_by_set(entry: Candidate) -> list[str]:
    return [key for key in keys_with_set(entry) if key not in BESIDE_THE_MODEL]


def _changed_keys(entry: Candidate, filled: Candidate) -> list[str]:
    return sorted(key for key, value in entry if getattr(filled, key) != value)


def with_seed(entry: Candidate, seed: int) -> Candidate:
    return _with(entry, _SEED, seed)


def with_set(entry: N, name: str) -> N:
    return _with(entry, SET, name)


def _with(entry: N, blank: str, filling: int | str) -> N:
    filled = {
        key: map_scalars(
            getattr(entry, key), partial(_filled, blank=blank, filling=filling, keeps_type=key == "kwargs")
        )
        for key in entry.model_fields_set
    }
    return entry.model_copy(update=filled)


def _filled(value: Any, blank: str, filling: int | str, *, keeps_type: bool) -> Any:
    if not isinstance(value, str):
        return value
    return filling if keeps_type and value == blank else value.replace(blank, str(filling))


def check_seeds(file: TaskFile, reading: Reading) -> None:
    if not file.seeds:
        return
    if file.candidates and not any(map(keys_with_seed, file.candidates.values())):
        reading.fault(file.place("seeds"), f'`seeds` has no effect: no candidate\'s entry holds "{_SEED}"')
    for rule in (*file.evaluation.limits, file.evaluation.selection) if file.evaluation else ():
        if rule and rule.confidence and len(file.seeds) < _LEAST_SEEDS_FOR_CONFIDENCE:
            message = f"`confidence` needs {_LEAST_SEEDS_FOR_CONFIDENCE} `seeds` at least, to tell how much they differ"
            reading.fault(rule.place("confidence"), message)
