"""A file that maps names to numbers, at any depth, as any program can write it."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path
from typing import Any

from pytest_evalcontract.contract.doubts import Assumption, Doubt
from pytest_evalcontract.host.errors import EvidenceError

from .reported import SAMPLE_COUNT, Basis, Reported, ReportedValues, reported

_FINISHED = {
    *("ok", "success", "successful", "succeeded", "complete", "completed", "done", "finished", "pass", "passed"),
    *("converged", "completed_successfully", "finished_successfully", "0", "200"),
}
_UNFINISHED = {
    *("error", "errored", "fail", "failed", "failure", "crashed", "killed", "aborted", "interrupted", "invalid"),
    *("cancelled", "canceled", "timeout", "timed_out", "started", "running", "pending", "partial", "incomplete"),
}
_SPLITS = ("eval", "test", "predict")  # Transformers starts the names of a split's values and its count with these
_SAMPLE_COUNTS = ("n_samples", "num_samples", *(f"{split}_samples" for split in _SPLITS))
_LONGEST_STATUS = 30  # what follows may be an error's text
_MOST_LISTED, _DEEPEST_LISTED = 10_000, 5  # of the paths that a message offers


@dataclass(frozen=True)
class _NestedScores(ReportedValues):
    """A key that is no entry's name is followed as a path. Nothing is flattened, because a file may be large."""

    roots: tuple[dict[str, Any], ...] = field(default=(), repr=False)  # where a path may start, the metrics first

    def keys(self) -> list[str]:
        return list(islice(_paths(self.roots[0]), max(len(self.entries), _MOST_LISTED)))

    def get(self, key: str) -> Reported | None:
        if key in self.entries or "/" not in key:
            return self.entries.get(key)
        steps = next((steps for root in self.roots for steps in _follow(root, key)), None)
        if steps is None:
            return None
        parts = [part for part in steps[:-1] if isinstance(part, dict)]
        if failure := next(filter(None, map(_failure, parts)), None):
            return Reported(None, note=f"its part of the file is not of a finished run: {failure}")
        doubts = tuple(doubt for part in parts for doubt in _unknown_status("its part of the file", part))
        counts = {name: count for part in (*self.roots, *parts) for name, count in _counts(part).items()}
        return replace(reported(steps[-1]), basis=_basis(key, counts), remarks=doubts)


def _follow(node: Any, path: str) -> Iterator[list[Any]]:
    """The values along each way to read the path. A key may itself hold a slash, and the longest comes first."""
    parts = path.split("/")
    for length in range(len(parts), 0, -1):
        head = "/".join(parts[:length])
        if isinstance(node, dict) and head in node:
            child = node[head]
        elif isinstance(node, list) and head.isdecimal() and len(head) < 10 and int(head) < len(node):
            child = node[int(head)]
        else:
            continue
        if length == len(parts):
            yield [child]
        else:
            yield from ([child, *rest] for rest in _follow(child, "/".join(parts[length:])))


def _paths(tree: dict[str, Any], depth: int = 0) -> Iterator[str]:
    for key, value in tree.items():
        if isinstance(value, dict) and value and depth < _DEEPEST_LISTED:
            yield from (f"{key[:200]}/{below}" for below in _paths(value, depth + 1))
        else:
            yield key


def read_records(path: Path, records: Sequence[Mapping[str, Any]], language: str) -> ReportedValues:
    """A training log, or a result for each data loader. Of a name with several values, none is taken unasked."""
    logged = [(name, value) for record in records for name, value in record.items()]
    last = read_flat(path, dict(logged), language)
    entries = {**last.entries, **{f"{name}/last": value for name, value in last.entries.items()}}
    for name, count in Counter(name for name, _ in logged).items():
        if count > 1:
            remedy = f"set `key: {name}/last` for the last, or give the file as `scores` if its rows are samples"
            entries[name] = Reported(None, note=f"not one value but {count:,}; {remedy}")
    return replace(last, entries=entries)


def read_flat(path: Path, tree: dict[str, Any], language: str) -> ReportedValues:
    # SIDERIUS's baseline_result.json keeps the map under `metrics`.
    values = tree["metrics"] if isinstance(tree.get("metrics"), dict) else tree
    if values is not tree and (twice := [key for key in values if key in tree and tree[key] != values[key]]):
        raise EvidenceError(f"{path.name}: `{twice[0][:80]}` has one value under `metrics` and another beside it")
    fields = tree | values
    if failure := _failure(fields):
        raise EvidenceError(f"{path.name}: {failure}, so its numbers are not those of a finished run")
    counts = _counts(fields)
    entries = {key: replace(reported(value), basis=_basis(key, counts)) for key, value in values.items()}
    return _NestedScores(
        language, {}, entries=entries, remarks=_unknown_status(path.name, fields), roots=(values, tree)
    )


def _counts(fields: Mapping[str, Any]) -> dict[str, str]:
    counts = {key.lower(): value for key, value in fields.items() if key.lower() in _SAMPLE_COUNTS}
    return {key: f"{count:.0f}" for key, count in counts.items() if type(count) in (int, float)}


def _basis(key: str, counts: Mapping[str, str]) -> Basis:
    """A value has the count of its own split, or else all that the file gives."""
    own = [counts[name] for split in _SPLITS if key.startswith(split) and (name := f"{split}_samples") in counts]
    return Basis(context={SAMPLE_COUNT: " or ".join(sorted(set(own or counts.values())))} if counts else {})


def _failure(fields: Mapping[str, Any]) -> str | None:
    """What says that the run went wrong. An error's text is left in the file, because it may quote a secret."""
    for key, value in fields.items():
        name = key.lower()
        if name in ("status", "state") and isinstance(value, str) and _word(value) in _UNFINISHED:
            return f"its `{key}` is `{_word(value)}`"
        if name in ("status", "success", "ok", "completed", "finished") and value is False:
            return f"its `{key}` is false"
        if name in _SAMPLE_COUNTS and type(value) in (int, float) and value <= 0:
            return f"its `{key}` is {value}"
        if name in ("exit_code", "returncode") and type(value) is int and value != 0:
            return f"its `{key}` is {value}"
        # A number under `error` is a metric, also where it is written as text, such as "3%".
        if name in ("error", "exception", "traceback") and (value is True or _is_message(value)):
            return f"it reports a failure under `{key}`"
    return None


def _is_message(value: Any) -> bool:
    if isinstance(value, dict):
        return _is_message(value.get("message"))
    if not isinstance(value, str) or _word(value) in ("none", "null", "nan", "no", "false", "n/a"):
        return False
    return value.strip()[:1].isalpha()


def _word(status: str) -> str:
    """The status without its explanation, as in `Timed out: no reply`."""
    return status.partition(":")[0].strip().lower().replace(" ", "_").replace("-", "_")


def _unknown_status(place: str, fields: Mapping[str, Any]) -> list[Doubt]:
    """There are few words for success, and no end of them for failure."""
    statuses = {key: value for key, value in fields.items() if key.lower() in ("status", "state")}
    words = {key: _word(str(value))[:_LONGEST_STATUS] for key, value in statuses.items() if type(value) in (str, int)}
    return [
        Doubt(
            Assumption.STATUS_MEANS_SUCCESS,
            f"the `{key}` in {place} is `{word}`, which is no word for success; run the job again, or have it write "
            "`success`",
            word or "(empty)",
        )
        for key, word in words.items()
        if word not in _FINISHED
    ]
