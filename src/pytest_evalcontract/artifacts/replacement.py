"""Making an artifact the new reference, whole or not at all."""

import shutil
import tempfile
from dataclasses import dataclass
from pathlib import Path

from pytest_evalcontract.contract.validation.schema import Artifact
from pytest_evalcontract.host.errors import EvidenceError
from pytest_evalcontract.host.files import list_files
from pytest_evalcontract.text.wording import join_names

from .changes import Changes, changes_between
from .formats import ZARR, Format, format_of
from .formats.zarr import is_node
from .inspection import require_fit_as_reference


@dataclass(frozen=True)
class Replacement:
    """An artifact, its reference, and what taking the one for the other would change."""

    artifact: Artifact
    source: Path
    target: Path  # past any link, which then still leads to the reference
    changes: tuple[str, ...]
    refusal: str | None  # why the artifact must not become the reference


def plan_replacement(artifact: Artifact, path: Path, reference: Path) -> Replacement:
    source, target = path.resolve(), reference.resolve()
    changes, refusal = Changes(), None
    try:
        if source.is_relative_to(target) or target.is_relative_to(source):
            raise EvidenceError("the artifact and its reference are the same, or one holds the other")
        kind = format_of(path, artifact.format) if path.exists() else None
        changes = _changes(artifact, path, kind, target) if kind else changes
        kind = require_fit_as_reference(artifact, path)
        # A mistaken `reference` may name a folder of other things, which replacing it would delete.
        if target.is_dir() and any(target.iterdir()) and not (kind is ZARR and is_node(target)):
            raise EvidenceError(f"the reference is a folder that is not in {kind.name} format, so it is not replaced")
        if changes.lost:
            raise EvidenceError(
                f"values of {join_names(changes.lost)} would be lost, as after a run that broke off; "
                f"if that is meant, delete {artifact.reference} first"
            )
    except EvidenceError as error:
        refusal = str(error)
    return Replacement(artifact, path, target, tuple(changes.lines), refusal)


def _changes(artifact: Artifact, path: Path, kind: Format, target: Path) -> Changes:
    if not any(file.exists() and file.stat().st_size for file in list_files(target)):
        return Changes(["there is no reference yet"])
    try:
        return changes_between(artifact, path, kind, target)
    except EvidenceError as error:  # it may be a file of other things, which `reference` names by mistake
        return Changes([f"the two cannot be compared: {error}"], lost=["the old reference"])


def replace_references(replacements: list[Replacement]) -> None:
    """Copies each artifact beside its reference and checks the copy. Only then are all renamed into place."""
    drafts: list[tuple[Path, Path]] = []
    try:
        for replacement in replacements:
            target = replacement.target
            target.parent.mkdir(parents=True, exist_ok=True)
            folder = Path(tempfile.mkdtemp(prefix=f".{target.name}.", dir=target.parent))
            drafts.append((folder / "new", target))
            _copy_checked(replacement, folder / "new")
        _swap_in(drafts)
    finally:
        for draft, target in drafts:
            if target.exists() or not draft.with_name("old").exists():  # never delete the only copy
                shutil.rmtree(draft.parent, ignore_errors=True)


def _copy_checked(replacement: Replacement, draft: Path) -> None:
    """The artifact may be rewritten meanwhile, or may lean on files beside it, as an HDF5 link does."""
    artifact, source = replacement.artifact, replacement.source
    if source.is_dir():
        shutil.copytree(source, draft)
    else:
        shutil.copyfile(source, draft)
    try:
        differences = changes_between(artifact, source, require_fit_as_reference(artifact, source), draft).lines
    except EvidenceError as error:
        differences = [str(error)]
    if differences:
        raise EvidenceError(f"a copy of {artifact.path} is not the same, so nothing was replaced: {differences[0]}")


def _swap_in(drafts: list[tuple[Path, Path]]) -> None:
    """One rename cannot replace a folder, so each old reference is set aside first, and comes back on any failure."""
    started = []
    try:
        for draft, target in drafts:
            started.append((draft, target))
            if target.exists():
                target.rename(draft.with_name("old"))
            draft.rename(target)
    except BaseException:
        for draft, target in started:
            if not draft.exists():
                target.rename(draft)
            if draft.with_name("old").exists():
                draft.with_name("old").rename(target)
        raise
