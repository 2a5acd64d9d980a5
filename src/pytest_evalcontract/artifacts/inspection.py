"""Inspecting an artifact: that it is there and whole, has the declared layout, and agrees with its reference."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from pytest_evalcontract.contract.doubts import Assumption, Doubt
from pytest_evalcontract.contract.validation.schema import Artifact
from pytest_evalcontract.host.errors import EvidenceError, require
from pytest_evalcontract.text.wording import format_count
from pytest_evalcontract.verdict.records import DifferenceImage

from .comparison import Findings, compare_contents
from .formats import FORMATS, ZARR, Format, format_of, opened
from .formats.contents import Contents, describe_absence, format_attribute, reading
from .ranges import range_faults

_NEED_A_FORMAT = ("expected_dimensions", "expected_attributes", "numerical_tolerances", "ranges")


class ArtifactFaults(EvidenceError):
    """Every fault of an artifact, and pictures of where it differs from its reference."""

    def __init__(self, findings: Findings) -> None:
        super().__init__("\n".join(findings.faults))
        self.images: tuple[DifferenceImage, ...] = tuple(findings.images)


def inspect_artifact(artifact: Artifact, path: Path, reference: Path | None) -> Findings:
    """Checks all that the contract asks of the file at `path`. Raises `ArtifactFaults`."""
    findings = Findings(artifact)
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
        raise ArtifactFaults(findings)
    return findings


def require_fit_as_reference(artifact: Artifact, path: Path) -> Format:
    """It must keep its own rules. And if it fails against itself, as one with NaN does, no run can pass against it."""
    _require_content(path, artifact.path)
    kind, findings = _readable_format(artifact, path, ["reference"]), Findings(artifact)
    with opened(path, kind) as contents:
        _check_own_rules(artifact, contents, findings)
        findings.faults += [f"it cannot be compared in full: {cause}" for cause in contents.unreadable]
        if findings.faults:
            raise ArtifactFaults(findings)
        if artifact.numerical_tolerances:
            compare_contents(contents, contents, artifact.numerical_tolerances, findings)
    if findings.faults:
        raise EvidenceError("\n".join(["it would fail even against a copy of itself:", *findings.faults]))
    return kind


def _inspect(artifact: Artifact, path: Path, reference: Path | None, findings: Findings) -> None:
    _require_content(path, artifact.path)
    asked = [key for key in _NEED_A_FORMAT if getattr(artifact, key)]
    kind = _readable_format(artifact, path, asked) if asked else _format_of_bare_entry(artifact, path, findings)
    if kind is None:
        findings.checked.append("exists and is not empty (its contents were not inspected)")
        return
    with opened(path, kind) as contents:
        findings.checked.append("a Zarr store" if kind is ZARR else f"a whole {kind.name} file")
        _check_own_rules(artifact, contents, findings)
        if reference is not None and (tolerance := artifact.numerical_tolerances):
            label = f"the reference {artifact.reference or reference.name}"
            with opened(reference, reference_format(reference, label, path, kind)) as expected:
                findings.checked.append(f"{compare_contents(contents, expected, tolerance, findings)} of {label}")
        else:  # a comparison says more about the same values
            findings.add_remarks(*contents.remarks)


def _readable_format(artifact: Artifact, path: Path, asked: list[str]) -> Format:
    if (kind := format_of(path, artifact.format)) is None:
        known = ", ".join(each.name for each in FORMATS)
        raise EvidenceError(
            f"`{'`, `'.join(asked)}` cannot be checked: {artifact.path} ({artifact.format or 'no `format`'}) "
            f"is in none of the formats that can be read ({known}); check it with a verifier instead"
        )
    return kind


def _format_of_bare_entry(artifact: Artifact, path: Path, findings: Findings) -> Format | None:
    """The format in which to open a file of whose contents nothing is asked, if it is to be opened at all."""
    kind = format_of(path, artifact.format, for_contents=False)
    if kind is ZARR:
        try:
            require("zarr", "zarr")
        except EvidenceError as error:
            findings.add_remarks(Doubt(Assumption.EXISTENCE_IS_ENOUGH, f"its contents were not inspected: {error}"))
            return None
    return kind


def _check_own_rules(artifact: Artifact, contents: Contents, findings: Findings) -> None:
    findings.faults += _dimension_faults(artifact.expected_dimensions, contents)
    findings.faults += _attribute_faults(artifact.expected_attributes, contents)
    findings.faults += range_faults(artifact, contents)
    counts = {
        "dimension": len(artifact.expected_dimensions),
        "attribute": len(artifact.expected_attributes),
        "range": len(artifact.ranges),
    }
    findings.checked += [f"{format_count(count, noun)} as expected" for noun, count in counts.items() if count]


def _require_content(path: Path, label: str) -> None:
    with reading(label):
        if path.is_dir():
            filled = any(file.is_file() and file.stat().st_size for file in path.rglob("*"))
            fault = None if filled else "is an empty folder, or holds only empty files"
        elif path.is_file():
            fault = None if path.stat().st_size else "is empty"
        else:
            fault = "is not a regular file" if path.exists() else "does not exist"
    if fault:
        raise EvidenceError(f"{label} {fault}")


def reference_format(reference: Path, label: str, path: Path, kind: Format) -> Format:
    _require_content(reference, label)
    if reference.samefile(path):
        raise EvidenceError(f"{label} is the artifact itself; point `reference` at a copy that is known to be good")
    try:
        return format_of(reference, kind.name) or kind
    except EvidenceError as error:
        raise EvidenceError(f"{label} must have the artifact's format: {error}") from None


def _dimension_faults(expected: Mapping[str, int], contents: Contents) -> Iterator[str]:
    for name, size in expected.items():
        if (sizes := contents.dimensions.get(name.removeprefix("/"))) is None:
            yield describe_absence("dimension", name, contents.dimensions)
        elif sizes != {size}:
            yield f"dimension `{name}` is {' and '.join(map(str, sorted(sizes)))}, expected {size}"


def _attribute_faults(expected: Mapping[str, str], contents: Contents) -> Iterator[str]:
    for name, text in expected.items():
        if (read := contents.attributes.get(name.removeprefix("/"))) is None:
            yield describe_absence("attribute", name, contents.attributes)
            continue
        with reading(f"attribute `{name}`"):
            value = read()
        if not _spells(text, value):
            yield f"attribute `{name}` is {format_attribute(value)[:200]!r}, expected {text!r}"


def _spells(text: str, value: Any) -> bool:
    """Text must be the same. A number may be spelt in any way that gives the stored value in the stored type."""
    stored, shown = np.ravel(value), format_attribute(value)
    if stored.dtype.kind == "b":
        return text.lower() == shown.lower()
    if stored.dtype.kind != "f":
        return text == shown or (stored.dtype.kind in "iu" and text.split(",") == shown.split(", "))
    try:
        written = np.array([float(part) for part in text.split(",")])
        with np.errstate(over="raise"):
            rounded = written.astype(stored.dtype)
    except (ValueError, FloatingPointError):
        return False
    return np.array_equal(rounded, stored, True) and np.array_equal(written == 0, stored == 0)
