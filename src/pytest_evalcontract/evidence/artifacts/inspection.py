"""Inspecting an artifact: that it is there and whole, has the declared layout, and agrees with its reference."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from pytest_evalcontract.contract.validation.schema import Artifact, Closeness
from pytest_evalcontract.host.errors import EvidenceError
from pytest_evalcontract.text.wording import suggest_name
from pytest_evalcontract.verdict.closeness import Array, ArrayComparison, shape_fault

from .formats import FORMATS, Format, format_of, opened
from .formats.contents import Contents, Variable, boxes, reading

_NEED_A_FORMAT = ("expected_dimensions", "expected_attributes", "numerical_tolerances")


def inspect_artifact(artifact: Artifact, path: Path, reference: Path | None) -> str:
    """One line that says what was checked. Raises `EvidenceError` with every fault."""
    faults: list[str] = []
    checked: list[str] = []
    try:
        _inspect(artifact, path, reference, faults, checked)
    except EvidenceError as error:
        faults.append(str(error))
    if artifact.numerical_tolerances and reference is None:
        faults.append("`numerical_tolerances` has nothing to compare with; add `reference: FILE` to this artifact")
    if reference is not None and not artifact.numerical_tolerances:
        faults.append("`reference` has no tolerance; add `numerical_tolerances` ({absolute: 0} asks for equality)")
    if faults:
        raise EvidenceError("\n".join(faults))
    return f"{artifact.path}: {'; '.join(checked)}"


def _inspect(artifact: Artifact, path: Path, reference: Path | None, faults: list[str], checked: list[str]) -> None:
    _require_content(path, artifact.path)
    if (kind := format_of(path, artifact.format)) is None:
        if asked := [key for key in _NEED_A_FORMAT if getattr(artifact, key)]:
            known = ", ".join(each.name for each in FORMATS)
            raise EvidenceError(
                f"`{'`, `'.join(asked)}` cannot be checked: {artifact.path} ({artifact.format or 'no `format`'}) "
                f"is in none of the formats that can be read ({known}); check it with a verifier instead"
            )
        checked.append("exists and is not empty (its contents were not inspected)")
        return
    with opened(path, kind) as contents:
        checked.append(f"a whole {kind.name} file")
        faults += _dimension_faults(artifact.expected_dimensions, contents)
        faults += _attribute_faults(artifact.expected_attributes, contents)
        for noun, expected in ("dimension", artifact.expected_dimensions), ("attribute", artifact.expected_attributes):
            if expected:
                checked.append(f"{_counted(len(expected), noun)} as expected")
        if reference is not None and (tolerance := artifact.numerical_tolerances):
            label = f"the reference {artifact.reference or reference.name}"
            with opened(reference, _reference_format(reference, label, path, kind)) as expected_contents:
                checked.append(f"{_compare(contents, expected_contents, tolerance, faults)} of {label}")


def _require_content(path: Path, label: str) -> None:
    with reading(label):
        if not path.exists():
            fault = "does not exist"
        elif path.is_dir():
            filled = any(file.is_file() and file.stat().st_size for file in path.rglob("*"))
            fault = "" if filled else "is an empty folder, or holds only empty files"
        else:
            fault = "is not a regular file" if not path.is_file() else "" if path.stat().st_size else "is empty"
    if fault:
        raise EvidenceError(f"{label} {fault}")


def _reference_format(reference: Path, label: str, path: Path, kind: Format) -> Format:
    _require_content(reference, label)
    if reference.samefile(path):
        raise EvidenceError(f"{label} is the artifact itself; point `reference` at a copy that is known to be good")
    try:
        return format_of(reference, kind.name) or kind
    except EvidenceError as error:
        raise EvidenceError(f"{label} must have the artifact's format: {error}") from None


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def _absent(noun: str, name: str, present: Mapping[str, object]) -> str:
    return f"{noun} `{name}` is missing{suggest_name(name, present) or f'; the file has no {noun}s'}"


def _dimension_faults(expected: Mapping[str, int], contents: Contents) -> Iterator[str]:
    for name, size in expected.items():
        if (sizes := contents.dimensions.get(name.removeprefix("/"))) is None:
            yield _absent("dimension", name, contents.dimensions)
        elif sizes != {size}:
            yield f"dimension `{name}` is {' and '.join(map(str, sorted(sizes)))}, expected {size}"


def _attribute_faults(expected: Mapping[str, str], contents: Contents) -> Iterator[str]:
    for name, text in expected.items():
        if (read := contents.attributes.get(name.removeprefix("/"))) is None:
            yield _absent("attribute", name, contents.attributes)
            continue
        with reading(f"attribute `{name}`"):
            value = read()
        if not _spells(text, value):
            yield f"attribute `{name}` is {_text(value)[:200]!r}, expected {text!r}"


def _text(value: Any) -> str:
    return ", ".join(
        item.decode(errors="replace") if isinstance(item, bytes) else str(item) for item in np.ravel(value)
    )


def _spells(text: str, value: Any) -> bool:
    """Text must be the same. A number may be spelt in any way that gives the stored value in the stored type."""
    stored = np.ravel(value)
    if stored.dtype.kind == "b":
        return text.lower() == _text(value).lower()
    if stored.dtype.kind != "f":
        return text == _text(value) or (stored.dtype.kind in "iu" and text.split(",") == _text(value).split(", "))
    try:
        with np.errstate(over="raise"):
            return np.array_equal(np.array([float(part) for part in text.split(",")], stored.dtype), stored, True)
    except (ValueError, FloatingPointError):
        return False


def _compare(ours: Contents, theirs: Contents, tolerance: Closeness, faults: list[str]) -> str:
    for side, contents in ("artifact", ours), ("reference", theirs):
        faults += [f"the {side} cannot be compared in full: {cause}" for cause in contents.unreadable]
    comparisons: list[ArrayComparison] = []
    for name in {**theirs.variables, **ours.variables}:
        if name not in ours.variables:
            faults.append(f"{name}: missing-actual: the reference has this variable, but the artifact does not")
        elif name not in theirs.variables:
            faults.append(f"{name}: missing-reference: the artifact has this variable, but the reference does not")
        else:
            try:
                found = _compare_variable(name or "array", ours.variables[name], theirs.variables[name], tolerance)
            except EvidenceError as error:
                faults.append(str(error))
                continue
            faults += filter(None, (comparison.fault() for comparison in found))
            comparisons += found
    blank = sum(comparison.blank for comparison in comparisons)
    count = sum(comparison.count for comparison in comparisons) - blank
    if not count and not faults:
        faults.append("unjudgeable: neither the artifact nor the reference holds a value, so nothing was compared")
    besides = f" (and {blank:,} missing or non-finite on both sides)" if blank else ""
    return f"{_counted(count, 'element')}{besides} in {_counted(len(ours.variables), 'variable')} within {tolerance}"


def _compare_variable(name: str, ours: Variable, theirs: Variable, tolerance: Closeness) -> list[ArrayComparison]:
    if fault := shape_fault(name, ours.shape, theirs.shape):
        raise EvidenceError(fault)
    for key in {**ours.meaning, **theirs.meaning}:
        found, expected = (repr(_text(side.meaning[key])) if key in side.meaning else "none" for side in (ours, theirs))
        if found != expected:
            raise EvidenceError(f"{name}: {key}: {found}, but the reference has {expected}")
    comparisons: dict[str, ArrayComparison] = {}
    for box in boxes(ours, theirs):
        with reading(f"the artifact's `{name}`"):
            actual = dict(_fields(name, ours.read(box)))
        with reading(f"the reference's `{name}`"):
            reference = dict(_fields(name, theirs.read(box)))
        if (layout := _layout(actual)) != (wanted := _layout(reference)):
            raise EvidenceError(f"{name}: shape-mismatch: its fields are {layout}, but the reference's are {wanted}")
        for field, block in actual.items():
            if field not in comparisons:
                comparisons[field] = ArrayComparison(field, tolerance)
            origin = [part.start for part in box] + [0] * (block.ndim - len(box))
            comparisons[field].add(block, reference[field], origin)
    return list(comparisons.values())


def _fields(name: str, block: Array) -> Iterator[tuple[str, Array]]:
    """A compound type is compared field by field."""
    if block.dtype.names is None:
        yield name, block
    for field in block.dtype.names or ():
        yield from _fields(f"{name}.{field}", block[field])


def _layout(fields: dict[str, Array]) -> dict[str, list[int]]:
    return {name: list(block.shape) for name, block in fields.items()}
