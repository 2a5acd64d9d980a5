"""The file that lm-evaluation-harness writes for each task under `--log_samples`."""

import json
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pytest_evalcontract.host.errors import EvidenceError
from pytest_evalcontract.text.strict_json import parse_json

from .reported import Sample, digest, reported, scalars

LINE_BYTES = 2**26
_NEEDED = ("doc_id", "doc", "doc_hash", "prompt_hash", "target_hash")
_NOT_SCORES = {*_NEEDED, "target", "arguments", "resps", "filtered_resps", "filter", "metrics"}


@dataclass
class TaskSamples:
    """One task's documents. Their ids are `TASK/DOC_ID`, so that those of several tasks stay apart."""

    samples: dict[str, Sample] = field(default_factory=dict)
    fields: dict[str, dict[str, object]] = field(default_factory=dict)  # by id
    # By metric and filter, then by id. Old versions do not name a line's filter, which is then None.
    scores: dict[tuple[str, str | None], dict[str, float | None]] = field(default_factory=lambda: defaultdict(dict))


def read_samples(path: Path, task: str) -> TaskSamples:
    found = TaskSamples()
    seen = set()
    for place, line in _lines(path):
        name, filter_name = f"{task}/{line['doc_id']}", str(line["filter"]) if "filter" in line else None
        if filter_name is not None and (name, filter_name) in seen:
            raise EvidenceError(f"{place}: the document {str(line['doc_id'])[:80]} appears twice")
        seen.add((name, filter_name))
        found.samples[name] = Sample(digest([line["doc_hash"], line["target_hash"]]), digest(line["prompt_hash"]))
        found.fields[name] = {"task": task} | (scalars(line["doc"]) if isinstance(line["doc"], dict) else {})
        for metric in line.keys() - _NOT_SCORES:
            score = line[metric]
            found.scores[metric, filter_name][name] = float(score) if isinstance(score, bool) else reported(score).value
    return found


def _lines(path: Path) -> Iterator[tuple[str, dict[str, Any]]]:
    with path.open("rb") as file:
        for number, raw in enumerate(iter(lambda: file.readline(LINE_BYTES + 1), b""), start=1):
            place = f"{path.name}:{number}"
            if len(raw) > LINE_BYTES:
                raise EvidenceError(f"{place}: the line is over the limit of {LINE_BYTES:,} bytes")
            if raw.strip():
                yield place, _parse(raw, place)


def _parse(raw: bytes, place: str) -> dict[str, Any]:
    try:
        line = parse_json(raw.decode("utf-8-sig"))
    except UnicodeDecodeError:
        raise EvidenceError(f"{place}: this is not UTF-8 text") from None
    except json.JSONDecodeError as error:
        raise EvidenceError(f"{place}: invalid JSON: {error.msg}") from None
    if lacking := [key for key in _NEEDED if not isinstance(line, dict) or key not in line]:
        raise EvidenceError(f"{place}: this is no sample of lm-eval's: it lacks `{lacking[0]}`")
    return dict(line)
