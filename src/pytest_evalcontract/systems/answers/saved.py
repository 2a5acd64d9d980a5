"""A run's whole answers in its report folder: written and hashed before they are scored, and there to be replayed."""

import hashlib
import re
import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
import polars as pl
from pydantic import Field, JsonValue, ValidationError, model_validator

from pytest_evalcontract.contract.doubts import Assumption, Doubt, Note, Remark
from pytest_evalcontract.contract.identity import digest
from pytest_evalcontract.contract.task.schema import CALL_MS
from pytest_evalcontract.host.errors import EvidenceError, NotMeasured, describe_error, published, unpublished
from pytest_evalcontract.host.files import sha256, write_whole
from pytest_evalcontract.host.secrets import redact
from pytest_evalcontract.tables.columns import Array
from pytest_evalcontract.text.wording import join_names
from pytest_evalcontract.verdict.records import AnswerCounts, Frozen

from .fingerprint import Fingerprint, fingerprint_of
from .journal import FILES, KeptFiles, is_sound
from .named_files import copied
from .store import Answers, AnswerStore, copies_of
from .system import Questions, System

CALL_TIMES, OUTPUTS = "calls.parquet", "outputs.npy"
_MANIFEST = "manifest.json"
_DIGEST_DIGITS = 12


class Manifest(Frozen):
    format: Literal["evalcontract.predictions/v1"] = Field(default="evalcontract.predictions/v1", alias="schema")
    candidate: str
    job: str
    input_sha256: str
    shown_sha256: str | None = None  # of the part of the input that a system may see
    file: Annotated[str, Field(pattern=r"^predictions\.\w+$")] | None = None
    sha256: str | None = None
    failure: str | None = None
    settings: dict[str, JsonValue] = {}
    row_kwargs: dict[str, list[JsonValue]] = {}  # what the system received, one value a row
    call_times_sha256: str | None = None
    outputs_sha256: str | None = None
    why_no_outputs: str | None = None
    doubts: dict[str, str] = {}  # each message, and its assumption
    fingerprint: Fingerprint | None = None
    files: KeptFiles = {}
    counts: AnswerCounts | None = None

    @model_validator(mode="before")
    @classmethod
    def _with_doubts_apart(cls, saved: Any) -> Any:
        """Version 0.1 kept its doubts, all of which were about the checkpoint, among the settings."""
        if isinstance(saved, dict) and isinstance(settings := saved.get("settings"), dict) and "warnings" in settings:
            saved["doubts"] = dict.fromkeys(settings.pop("warnings"), Assumption.CHECKPOINT_IS_USED.word)
        return saved

    @property
    def digests(self) -> dict[str, str]:
        named = {self.file: self.sha256, CALL_TIMES: self.call_times_sha256, OUTPUTS: self.outputs_sha256}
        return {name: digest for name, digest in named.items() if name and digest}


@dataclass(frozen=True)
class Stored:
    folder: Path
    manifest: Manifest
    remarks: tuple[Remark, ...]


def saved_answers(store: AnswerStore, rows: Array | None) -> Stored:
    """Those of this run, which the store is asked for once; or those of the run that is replayed.

    The answers to only some `rows` never replace a whole set.
    """
    system, data, files, run = store.system, store.data, store.system.files, store.system.files.run
    folder = (run.replay or run.report) / "predictions" / slug(run.shown(files.contract.path)) / slug(files.run_name)
    folder = folder if rows is None else run.temporary()
    manifest = _replayed(folder, data) if run.replay else _saved_once(folder, store, rows)
    if manifest.failure:
        raise EvidenceError(manifest.failure)
    for name, expected in manifest.digests.items():
        if not (folder / name).is_file() or sha256(folder / name) != expected:
            raise EvidenceError(f"the saved {name} is missing, or has changed since it was hashed")
    for name in (name for name in manifest.files.values() if run.replay and not is_sound(folder / FILES / name)):
        raise EvidenceError(f"the saved {FILES}/{name} is missing, or has changed since it was hashed")
    changes = _changes_since(manifest.fingerprint, system) if run.replay else []
    doubts = [Doubt(Assumption[word.upper()], message) for message, word in manifest.doubts.items()]
    return Stored(folder, manifest, (*changes, *doubts))


def slug(name: str) -> str:
    """A file name for any text, distinct even where letter case is ignored."""
    plain = re.sub(r"[^a-z0-9_.-]+", "_", name.lower()).lstrip(".")[:80]
    return name if plain == name else f"{plain}-{hashlib.sha256(name.encode()).hexdigest()[:8]}"


def _read(folder: Path) -> Manifest | None:
    try:
        return Manifest.model_validate_json((folder / _MANIFEST).read_bytes())
    except (OSError, ValidationError):
        return None


def _replayed(folder: Path, data: Questions) -> Manifest:
    manifest = _read(folder)
    if manifest is None:
        raise EvidenceError(f"--eval-replay found no saved predictions in {folder}")
    is_shown_the_same = manifest.shown_sha256 and manifest.shown_sha256 == _shown_sha256(data)
    if manifest.input_sha256 != data.input_sha256() and not is_shown_the_same:
        raise EvidenceError("the saved predictions were made from other input data; run the system again")
    if manifest.failure and published(manifest.failure) == manifest.failure:  # version 0.1 marked no row's text
        return manifest.model_copy(update={"failure": f"the saved run failed: {unpublished(manifest.failure)}"})
    return manifest


def _shown_sha256(data: Questions) -> str | None:
    """A corrected label leaves it as it is. `data.public` may be any document, so there the whole file counts."""
    return None if data.spec.public else data.public().sha256


def _changes_since(earlier: Fingerprint | None, system: System) -> list[Remark]:
    if earlier is None:
        return [Note("the saved answers have no fingerprint, so nothing shows which code gave them")]
    root = None if system.entry.git else system.files.contract.root
    changes = fingerprint_of(system.files).changes_since(earlier, root)
    message = (
        f"since it gave the saved answers, there are changes to {join_names(sorted(changes))}; "
        "run it again without --eval-replay"
    )
    return [Doubt(Assumption.REPLAY_IS_CURRENT, message, digest(changes)[:_DIGEST_DIGITS])] if changes else []


def _saved_once(folder: Path, store: AnswerStore, rows: Array | None) -> Manifest:
    """Another process of this run may have saved them already: a baseline is needed on every worker."""
    from filelock import FileLock  # slow to import, and a gate on files never needs it

    system, data = store.system, store.data
    folder.mkdir(parents=True, exist_ok=True)
    this_run = {"candidate": system.files.run_name, "job": system.files.run.job, "input_sha256": data.input_sha256()}
    with FileLock(folder / ".lock"):
        manifest = _read(folder)
        if manifest is None or manifest.model_dump(include=set(this_run)) != this_run:
            try:
                saved = _save(folder, store, rows)
            except NotMeasured:
                raise
            except (Exception, SystemExit) as error:  # noqa: BLE001 (the system's failure is its result)
                saved = {"failure": redact(describe_error(error), system.entry.env)}
            manifest = Manifest.model_validate(this_run | saved)
            write_whole({folder / _MANIFEST: manifest.model_dump_json(by_alias=True)})
        return manifest


def _save(folder: Path, store: AnswerStore, rows: Array | None) -> dict[str, Any]:
    """The manifest's fields. Earlier files are removed only once there is a whole set to replace them."""
    system, data = store.system, store.data
    with system.files.leaving_rivals_alone():
        answers = store.ensure(rows)
    for old in [folder / _MANIFEST, folder / CALL_TIMES, folder / OUTPUTS, *folder.glob("predictions.*")]:
        old.unlink(missing_ok=True)
    shutil.rmtree(folder / FILES, ignore_errors=True)

    def saved_as(path: Path | None, name: str) -> str | None:
        return None if path is None else sha256(Path(shutil.move(path, folder / name)))

    account, file = answers.account, answers.predictions and f"predictions{answers.predictions.suffix}"
    named = copies_of(answers.journals) | account.files
    reads = {name: content for journal in answers.journals for name, content in journal.about.reads.items()}
    return {
        "shown_sha256": _shown_sha256(data),
        "file": file,
        "sha256": saved_as(answers.predictions, str(file)),
        "files": {text: copied(copy, folder / FILES) for text, copy in named.items()},
        "call_times_sha256": saved_as(_call_times(answers, system, data), CALL_TIMES),
        "outputs_sha256": saved_as(account.outputs, OUTPUTS),
        "why_no_outputs": account.why_no_outputs,
        "settings": account.settings,
        "row_kwargs": redact(data.public().row_kwargs(system.entry), system.entry.env)
        if system.entry.row_kwargs
        else {},
        "doubts": {doubt.message: doubt.assumption.word for doubt in account.doubts},
        "fingerprint": store.fingerprint.model_copy(update={"reads": reads}),
        "counts": store.counts(answers),
    }


def _call_times(answers: Answers, system: System, data: Questions) -> Path | None:
    """They stand apart from the predictions, whose columns and digest must not depend on `concurrency`."""
    if not (system.entry.concurrency and answers.replies):
        return None
    public, path = data.public(), system.files.run.temporary() / CALL_TIMES
    samples = system.files.contract.spec.samples
    times = np.zeros(samples * len(public))
    for reply in answers.replies:
        times[reply.rows] = reply.ms
    pl.DataFrame([*(pl.concat([ids] * samples) for ids in public.id_columns), pl.Series(CALL_MS, times)]).write_parquet(
        path
    )
    return path
