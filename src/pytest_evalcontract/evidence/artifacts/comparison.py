"""Comparing every variable of an artifact with its reference's."""

from collections.abc import Iterator

from pytest_evalcontract.contract.validation.schema import Closeness
from pytest_evalcontract.host.errors import EvidenceError
from pytest_evalcontract.text.wording import join_names
from pytest_evalcontract.verdict.closeness import ArrayComparison, shape_fault
from pytest_evalcontract.verdict.distances import Array
from pytest_evalcontract.verdict.times import mean_step

from .findings import Findings, format_attribute, format_count
from .formats.contents import Contents, Variable, boxes, reading


def compare_contents(ours: Contents, theirs: Contents, tolerance: Closeness, findings: Findings) -> str:
    """Adds faults and warnings to `findings`, and returns a phrase that says how much was compared."""
    faults = findings.faults
    for side, contents in ("artifact", ours), ("reference", theirs):
        faults += [f"the {side} cannot be compared in full: {cause}" for cause in contents.unreadable]
    comparisons: list[ArrayComparison] = []
    without_values: list[str] = []
    for name in {**theirs.variables, **ours.variables}:
        try:
            fields = _compare_variable(name, ours, theirs, tolerance)
        except EvidenceError as error:
            faults.append(str(error))
            continue
        comparisons += fields
        faults += [fault for field in fields if (fault := field.fault())]
        if not theirs.variables[name].is_placeholder:
            without_values += [field.name for field in fields if 0 < field.count == field.blank]

    blank = sum(comparison.blank for comparison in comparisons)
    count = sum(comparison.count for comparison in comparisons) - blank
    if not count and not faults:
        faults.append("unjudgeable: neither the artifact nor the reference holds a value, so nothing was compared")
    if without_values:
        findings.warnings.append(
            f"no value of {join_names(f'`{name}`' for name in without_values)} was compared: every element is missing "
            "or not finite, in the reference too; check that the reference came from a good run"
        )
    besides = f" (and {blank:,} missing or non-finite on both sides)" if blank else ""
    variables = format_count(len(ours.variables), "variable")
    return f"{format_count(count, 'element')}{besides} in {variables} within {tolerance}"


def _compare_variable(name: str, ours: Contents, theirs: Contents, tolerance: Closeness) -> list[ArrayComparison]:
    if name not in ours.variables:
        raise EvidenceError(f"{name}: missing-actual: the reference has this variable, but the artifact does not")
    if name not in theirs.variables:
        raise EvidenceError(f"{name}: missing-reference: the artifact has this variable, but the reference does not")
    actual, reference = ours.variables[name], theirs.variables[name]
    label = name or "array"
    _require_same_meaning(label, actual, reference)
    return _compare_values(label, actual, reference, tolerance)


def _require_same_meaning(name: str, ours: Variable, theirs: Variable) -> None:
    if fault := shape_fault(name, ours.shape, theirs.shape):
        raise EvidenceError(fault)
    pairs = {key: (ours.meaning.get(key), theirs.meaning.get(key)) for key in {**ours.meaning, **theirs.meaning}}
    if len(ours.axes) > 1 and theirs.axes:  # on a square grid, the shape does not show a transposed field
        pairs["dimensions"] = ours.axes, theirs.axes
    for key, pair in pairs.items():
        found, expected = ("none" if value is None else repr(format_attribute(value)) for value in pair)
        if found != expected:
            raise EvidenceError(f"{name}: {key}: {found}, but the reference has {expected}")


def _compare_values(name: str, ours: Variable, theirs: Variable, tolerance: Closeness) -> list[ArrayComparison]:
    """One comparison for a plain variable, and one for each field of a compound one."""
    time_step = None
    if ours.holds_times or theirs.holds_times:
        with reading(f"the reference's `{name}`"):
            time_step = mean_step(theirs.read(box) for box in boxes(theirs, theirs))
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
                comparisons[field] = ArrayComparison(field, tolerance, time_step=time_step)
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
