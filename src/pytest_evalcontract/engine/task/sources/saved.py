"""Predictions that systems made, kept in the report folder: written and hashed before they are scored."""

import hashlib
import re
import shutil
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import Field, JsonValue, ValidationError, model_validator

from pytest_evalcontract.contract.doubts import Assumption, Doubt
from pytest_evalcontract.host.errors import EvidenceError, NotMeasured, describe_error
from pytest_evalcontract.host.files import sha256, write_whole
from pytest_evalcontract.verdict.records import Frozen

from .fingerprint import Fingerprint

CALL_TIMES = "calls.parquet"
FILES = "files"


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


class Made(NamedTuple):
    path: Path
    settings: dict[str, JsonValue]
    row_kwargs: dict[str, list[JsonValue]]
    call_times: Path | None = None
    doubts: Sequence[Doubt] = ()


def slug(name: str) -> str:
    """A file name for any text, distinct even where letter case is ignored."""
    plain = re.sub(r"[^a-z0-9_.-]+", "_", name.lower()).lstrip(".")[:80]
    return name if plain == name else f"{plain}-{hashlib.sha256(name.encode()).hexdigest()[:8]}"


def folder_for(report: Path, contract: str, candidate: str) -> Path:
    return report / "predictions" / slug(contract) / slug(candidate)


def produce(
    folder: Path,
    blank: Manifest,
    make: Callable[[], Made],
    describe: Callable[[Path], dict[str, Any]],
    redact: Callable[[object], object],
) -> tuple[Path, Manifest]:
    """Runs the system, unless another process of this run has: a baseline is needed on every worker.

    `describe` gives further fields of the manifest, from the saved file.
    """
    from filelock import FileLock  # slow to import, and a gate on files never needs it

    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(folder / ".lock"):
        manifest = _read(folder)
        if manifest is None or manifest.job != blank.job:
            for old in [folder / "manifest.json", folder / CALL_TIMES, *folder.glob("predictions.*")]:
                old.unlink(missing_ok=True)
            shutil.rmtree(folder / FILES, ignore_errors=True)
            try:
                made, settings, row_kwargs, call_times, doubts = make()
                path = Path(shutil.move(made, folder / f"predictions{made.suffix}"))
                update = {
                    "file": path.name,
                    "sha256": sha256(path),
                    "settings": settings,
                    "row_kwargs": redact(row_kwargs),
                    "doubts": {doubt.message: doubt.assumption.word for doubt in doubts},
                    **describe(path),
                }
                if call_times:
                    update["call_times_sha256"] = sha256(Path(shutil.move(call_times, folder / CALL_TIMES)))
            except NotMeasured:
                raise
            except (Exception, SystemExit) as error:  # noqa: BLE001 (the system's failure is its result)
                update = {"failure": redact(describe_error(error))}
            manifest = blank.model_copy(update=update)
            write_whole({folder / "manifest.json": manifest.model_dump_json(by_alias=True)})
        return _verified(folder, manifest)


def replay(folder: Path, input_sha256: str) -> tuple[Path, Manifest]:
    manifest = _read(folder)
    if manifest is None:
        raise EvidenceError(f"--eval-replay found no saved predictions in {folder}")
    if manifest.input_sha256 != input_sha256:
        raise EvidenceError("the saved predictions were made from other input data; run the system again")
    return _verified(folder, manifest)


def _read(folder: Path) -> Manifest | None:
    try:
        return Manifest.model_validate_json((folder / "manifest.json").read_bytes())
    except (OSError, ValidationError):
        return None


def _verified(folder: Path, manifest: Manifest) -> tuple[Path, Manifest]:
    if manifest.failure or manifest.file is None:
        raise EvidenceError(manifest.failure or "no predictions were saved")
    _require_unchanged(folder / manifest.file, manifest.sha256)
    if manifest.call_times_sha256:
        _require_unchanged(folder / CALL_TIMES, manifest.call_times_sha256)
    return folder / manifest.file, manifest


def _require_unchanged(path: Path, digest: str | None) -> None:
    if not path.is_file() or sha256(path) != digest:
        raise EvidenceError(f"the saved {path.name} is missing, or has changed since it was hashed")
