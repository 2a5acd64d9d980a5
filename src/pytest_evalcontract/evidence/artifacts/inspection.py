"""Inspecting an artifact: that it is there and whole, has the declared layout, and agrees with its reference."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from pytest_evalcontract.contract.validation.schema import Artifact
from pytest_evalcontract.host.errors import EvidenceError
from pytest_evalcontract.text.wording import suggest_name

from .comparison import compare_contents
from .findings import Findings, format_attribute, format_count
from .formats import FORMATS, Format, format_of, opened
from .formats.contents import Contents, reading

_NEED_A_FORMAT = ("expected_dimensions", "expected_attributes", "numerical_tolerances")


@dataclass(frozen=True)
class Inspection:
    """An artifact that passed: one line that says what was checked, and what may still be wrong with it."""

    summary: str
    warnings: tuple[str, ...]


def inspect_artifact(artifact: Artifact, path: Path, reference: Path | None) -> Inspection:
    """Checks all that the contract asks of the file at `path`. Raises `EvidenceError` with every fault."""
    findings = Findings()
    faults = findings.faults
    try:
        _inspect(artifact, path, reference, findings)
    except EvidenceError as error:
        faults.append(str(error))
    if artifact.numerical_tolerances and reference is None:
        faults.append("`numerical_tolerances` has nothing to compare with; add `reference: FILE` to this artifact")
    if reference is not None and not artifact.numerical_tolerances:
        faults.append("`reference` has no tolerance; add `numerical_tolerances` ({absolute: 0} asks for equality)")
    if faults:
        raise EvidenceError("\n".join(faults))
    warnings = tuple(f"{artifact.path}: {warning}" for warning in findings.warnings)
    return Inspection(f"{artifact.path}: {'; '.join(findings.checked)}", warnings)


def _inspect(artifact: Artifact, path: Path, reference: Path | None, findings: Findings) -> None:
    _require_content(path, artifact.path)
    if (kind := format_of(path, artifact.format)) is None:
        if asked := [key for key in _NEED_A_FORMAT if getattr(artifact, key)]:
            known = ", ".join(each.name for each in FORMATS)
            raise EvidenceError(
                f"`{'`, `'.join(asked)}` cannot be checked: {artifact.path} ({artifact.format or 'no `format`'}) "
                f"is in none of the formats that can be read ({known}); check it with a verifier instead"
            )
        findings.checked.append("exists and is not empty (its contents were not inspected)")
        return
    with opened(path, kind) as contents:
        findings.checked.append(f"a whole {kind.name} file")
        findings.faults += _dimension_faults(artifact.expected_dimensions, contents)
        findings.faults += _attribute_faults(artifact.expected_attributes, contents)
        for noun, expected in ("dimension", artifact.expected_dimensions), ("attribute", artifact.expected_attributes):
            if expected:
                findings.checked.append(f"{format_count(len(expected), noun)} as expected")
        if reference is not None and (tolerance := artifact.numerical_tolerances):
            label = f"the reference {artifact.reference or reference.name}"
            with opened(reference, _reference_format(reference, label, path, kind)) as expected_contents:
                compared = compare_contents(contents, expected_contents, tolerance, findings)
            findings.checked.append(f"{compared} of {label}")


def _require_content(path: Path, label: str) -> None:
    with reading(label):
        fault = _content_fault(path)
    if fault:
        raise EvidenceError(f"{label} {fault}")


def _content_fault(path: Path) -> str | None:
    if not path.exists():
        return "does not exist"
    if path.is_dir():
        filled = any(file.is_file() and file.stat().st_size for file in path.rglob("*"))
        return None if filled else "is an empty folder, or holds only empty files"
    if not path.is_file():
        return "is not a regular file"
    return None if path.stat().st_size else "is empty"


def _reference_format(reference: Path, label: str, path: Path, kind: Format) -> Format:
    _require_content(reference, label)
    if reference.samefile(path):
        raise EvidenceError(f"{label} is the artifact itself; point `reference` at a copy that is known to be good")
    try:
        return format_of(reference, kind.name) or kind
    except EvidenceError as error:
        raise EvidenceError(f"{label} must have the artifact's format: {error}") from None


def _describe_absence(noun: str, name: str, present: Mapping[str, object]) -> str:
    return f"{noun} `{name}` is missing{suggest_name(name, present) or f'; the file has no {noun}s'}"


def _dimension_faults(expected: Mapping[str, int], contents: Contents) -> Iterator[str]:
    for name, size in expected.items():
        if (sizes := contents.dimensions.get(name.removeprefix("/"))) is None:
            yield _describe_absence("dimension", name, contents.dimensions)
        elif sizes != {size}:
            yield f"dimension `{name}` is {' and '.join(map(str, sorted(sizes)))}, expected {size}"


def _attribute_faults(expected: Mapping[str, str], contents: Contents) -> Iterator[str]:
    for name, text in expected.items():
        if (read := contents.attributes.get(name.removeprefix("/"))) is None:
            yield _describe_absence("attribute", name, contents.attributes)
            continue
        with reading(f"attribute `{name}`"):
            value = read()
        if not _spells(text, value):
            yield f"attribute `{name}` is {format_attribute(value)[:200]!r}, expected {text!r}"


def _spells(text: str, value: Any) -> bool:
    """Text must be the same. A number may be spelt in any way that gives the stored value in the stored type."""
    stored = np.ravel(value)
    if stored.dtype.kind == "b":
        return text.lower() == format_attribute(value).lower()
    if stored.dtype.kind != "f":
        return text == format_attribute(value) or (
            stored.dtype.kind in "iu" and text.split(",") == format_attribute(value).split(", ")
        )
    try:
        with np.errstate(over="raise"):
            return np.array_equal(np.array([float(part) for part in text.split(",")], stored.dtype), stored, True)
    except (ValueError, FloatingPointError):
        return False
