"""Valid verdicts, one file each, so that a rerun makes no call and an interrupted run resumes."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

from pytest_evalcontract.contract.task.schema import Endpoint, Rubric
from pytest_evalcontract.host.errors import EvidenceError
from pytest_evalcontract.host.files import write_whole

from .replies import Assessment, NoVerdict, parse_assessment


def entry_for(cache: Path, rubric: Rubric, endpoint: Endpoint, question: Mapping[str, Any]) -> Path:
    # The question holds the row and our own wording, so a change to either is asked afresh.
    identity = json.dumps([rubric.written(), endpoint.base_url.rstrip("/"), endpoint.model, question], sort_keys=True)
    digest = hashlib.sha256(identity.encode()).hexdigest()
    return cache / digest[:2] / f"{digest[2:]}.json"


def recall(entry: Path, rubric: Rubric) -> Assessment | None:
    try:
        return parse_assessment(entry.read_text("utf-8"), rubric)
    except (OSError, UnicodeDecodeError, NoVerdict):
        return None


def keep(entry: Path, verdict: Assessment) -> None:
    try:
        write_whole({entry: json.dumps(asdict(verdict))})
    except OSError as error:
        raise EvidenceError(f"cannot write the judge's cache in {entry.parents[1]}: {error.strerror}") from None
