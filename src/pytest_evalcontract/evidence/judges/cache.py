"""Valid verdicts, one file each, so that a rerun makes no call and an interrupted run resumes."""

import hashlib
import json
import uuid
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

from pytest_evalcontract.contract.task.schema import Endpoint, Rubric
from pytest_evalcontract.host.errors import EvidenceError

from .replies import NoVerdict, Verdict, checked


def entry_for(cache: Path, rubric: Rubric, endpoint: Endpoint, question: Mapping[str, Any]) -> Path:
    # The question holds the row and our own wording, so a change to either is asked afresh.
    identity = json.dumps([rubric.written(), endpoint.base_url.rstrip("/"), endpoint.model, question], sort_keys=True)
    digest = hashlib.sha256(identity.encode()).hexdigest()
    return cache / digest[:2] / f"{digest[2:]}.json"


def recall(entry: Path, rubric: Rubric) -> Verdict | None:
    try:
        return checked(entry.read_text("utf-8"), rubric)
    except (OSError, UnicodeDecodeError, NoVerdict):
        return None


def keep(entry: Path, verdict: Verdict) -> None:
    """Written beside its place and renamed, so that another process sees all of it or nothing."""
    draft = entry.with_suffix(f".{uuid.uuid4().hex}.tmp")
    try:
        entry.parent.mkdir(parents=True, exist_ok=True)
        draft.write_text(json.dumps(asdict(verdict)), "utf-8")
        draft.replace(entry)
    except OSError as error:
        raise EvidenceError(f"cannot write the judge's cache in {entry.parents[1]}: {error.strerror}") from None
