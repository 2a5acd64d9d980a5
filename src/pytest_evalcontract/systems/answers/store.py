"""Systems' answers, kept in a report folder: written and hashed before they are scored."""

import hashlib
import re
import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field, JsonValue, ValidationError, model_validator

from pytest_evalcontract.contract.doubts import Assumption, Doubt, Note, Remark
from pytest_evalcontract.contract.identity import digest
from pytest_evalcontract.host.errors import EvidenceError, NotMeasured, describe_error, published, unpublished
from pytest_evalcontract.host.files import sha256, write_whole
from pytest_evalcontract.host.secrets import redact
from pytest_evalcontract.text.wording import join_names
from pytest_evalcontract.verdict.records import Frozen

from .fingerprint import Fingerprint, fingerprint_of
from .named_files import keep_files, texts_of
from .system import Questions, System

CALL_TIMES, OUTPUTS, FILES = "calls.parquet", "outputs.npy", "files"
_MANIFEST = "manifest.json"
_DIGEST_DIGITS = 12


class Manifest(Frozen):
    format: Literal["evalcontract.predictions/v1"] = Field(default="evalcontract.predictions/v1", alias="schema")
    candidate: str
    job: str
    input_sha256: str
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
    files: dict[str, Annotated[str, Field(pattern=r"^\d+/[^/]+$")]] = {}  # paths in the answers, and their copies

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


@dataclass(frozen=True)
class AnswerStore:
    """One contract's part of a report folder."""

    report: Path
    contract: str
    job: str | None  # the run that may ask systems; a replay may not

    def ensure(self, system: System, data: Questions) -> Stored:
        """The system's answers to the data. It is asked only if the store lacks them."""
        folder = self.report / "predictions" / slug(self.contract) / slug(system.files.run_name)
        remarks: list[Remark] = []
        manifest = _replayed(folder, data) if self.job is None else _asked_once(folder, system, data, self.job)
        if manifest.failure:
            raise EvidenceError(manifest.failure)
        for name, expected in manifest.digests.items():
            if not (folder / name).is_file() or sha256(folder / name) != expected:
                raise EvidenceError(f"the saved {name} is missing, or has changed since it was hashed")
        if self.job is None:
            remarks += _changes_since(manifest.fingerprint, system)
        remarks += [Doubt(Assumption[word.upper()], message) for message, word in manifest.doubts.items()]
        return Stored(folder, manifest, tuple(remarks))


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
    if manifest.input_sha256 != data.input_sha256():
        raise EvidenceError("the saved predictions were made from other input data; run the system again")
    if manifest.failure and published(manifest.failure) == manifest.failure:  # version 0.1 marked no row's text
        return manifest.model_copy(update={"failure": f"the saved run failed: {unpublished(manifest.failure)}"})
    return manifest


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


def _asked_once(folder: Path, system: System, data: Questions, job: str) -> Manifest:
    """Another process of this run may have asked already: a baseline is needed on every worker."""
    from filelock import FileLock  # slow to import, and a gate on files never needs it

    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(folder / ".lock"):
        manifest = _read(folder)
        if manifest is None or manifest.job != job:
            try:
                saved = _ask(folder, system, data)
            except NotMeasured:
                raise
            except (Exception, SystemExit) as error:  # noqa: BLE001 (the system's failure is its result)
                saved = {"failure": redact(describe_error(error), system.entry.env)}
            manifest = Manifest(candidate=system.files.run_name, job=job, input_sha256=data.input_sha256(), **saved)
            write_whole({folder / _MANIFEST: manifest.model_dump_json(by_alias=True)})
        return manifest


def _ask(folder: Path, system: System, data: Questions) -> dict[str, Any]:
    """The manifest's fields. Earlier answers are removed only once there is a whole set to replace them."""
    answers = system.answer(data, system.files.run.temporary())
    for old in [folder / _MANIFEST, folder / CALL_TIMES, folder / OUTPUTS, *folder.glob("predictions.*")]:
        old.unlink(missing_ok=True)
    shutil.rmtree(folder / FILES, ignore_errors=True)

    def saved_as(path: Path | None, name: str) -> str | None:
        return None if path is None else sha256(Path(shutil.move(path, folder / name)))

    file = f"predictions{answers.predictions.suffix}" if answers.predictions else None
    return {
        "file": file,
        "sha256": saved_as(answers.predictions, str(file)),
        "files": _kept_files(folder / file, system, data) if file else {},
        "call_times_sha256": saved_as(answers.call_times, CALL_TIMES),
        "outputs_sha256": saved_as(answers.outputs, OUTPUTS),
        "why_no_outputs": answers.why_no_outputs,
        "settings": answers.settings,
        "row_kwargs": redact(answers.row_kwargs, system.entry.env),
        "doubts": {doubt.message: doubt.assumption.word for doubt in answers.doubts},
        "fingerprint": fingerprint_of(system.files),
    }


def _kept_files(predictions: Path, system: System, data: Questions) -> dict[str, str]:
    """Only the user's own code opens the files that answers name."""
    contract, run = system.files.contract, system.files.run
    functions = [metric.function for metric in contract.metrics] + [gate.function for gate in contract.roster]
    if not (any(functions) or contract.evaluator or run.metrics or run.health_checks):
        return {}
    truth = texts_of(data.dataset().label_column()) if data.spec.label else set()
    return keep_files(predictions, system.files.tree(), run.started_ns, truth, predictions.parent / FILES)
