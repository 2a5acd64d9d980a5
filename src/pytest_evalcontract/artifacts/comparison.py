"""Comparing every variable of an artifact with its reference's."""

from dataclasses import dataclass, field, replace

from pytest_evalcontract.contract.common import Closeness
from pytest_evalcontract.contract.doubts import Assumption, Doubt, Note, Remark
from pytest_evalcontract.contract.validation.schema import Artifact, CheckTolerance
from pytest_evalcontract.host.errors import EvidenceError
from pytest_evalcontract.text.wording import format_count, join_names
from pytest_evalcontract.verdict.closeness import ArrayComparison
from pytest_evalcontract.verdict.records import DifferenceImage

from .formats.contents import Contents, Variable, describe_absence
from .images import draw_difference
from .pairs import Pair
from .places import axes_of, is_coordinate, may_be_coordinate, place_rows

_MOST_IMAGES = 4


@dataclass
class Findings:
    """What the inspection of one artifact gathers."""

    artifact: Artifact
    checked: list[str] = field(default_factory=list)
    faults: list[str] = field(default_factory=list)
    remarks: tuple[Remark, ...] = ()
    images: list[DifferenceImage] = field(default_factory=list)

    @property
    def summary(self) -> str:
        return f"{self.artifact.path}: {'; '.join(self.checked)}"

    def add_remarks(self, *remarks: Remark) -> None:
        for remark in remarks:
            named = replace(remark, message=f"{self.artifact.path}: {remark.message}")
            self.remarks += (replace(named, subject=self.artifact.path) if isinstance(named, Doubt) else named,)


def compare_contents(ours: Contents, theirs: Contents, tolerance: CheckTolerance, findings: Findings) -> str:
    """Adds faults, remarks and images to `findings`, and returns a phrase that says how much was compared."""
    artifact, faults = findings.artifact, findings.faults
    for side, contents in ("artifact", ours), ("reference", theirs):
        faults += [f"the {side} cannot be compared in full: {cause}" for cause in contents.unreadable]
    every_name = {**theirs.variables, **ours.variables}
    unknown = [name for name in tolerance.keys if name not in every_name]
    faults += [f"`keys`: {describe_absence('variable', name, every_name)}" for name in unknown]
    ignored = [name for name in every_name if artifact.ignores(name)]
    compared: dict[str, list[ArrayComparison]] = {}
    for name in (name for name in every_name if not artifact.ignores(name)):
        try:
            compared[name] = _compare_variable(name, ours, theirs, tolerance.of(name), findings)
        except EvidenceError as error:
            faults.append(str(error))

    without_values = [
        part.name
        for name, fields in compared.items()
        for part in fields
        if 0 < part.count == part.blank and not theirs.variables[name].is_placeholder
    ]
    if without_values:
        message = (
            f"no value of {join_names(f'`{name}`' for name in without_values)} was compared: every element is missing "
            "or not finite, in the reference too; check that the reference came from a good run"
        )
        findings.add_remarks(Doubt(Assumption.VALUES_MAY_BE_MISSING, message))
    with_values = [name for name, fields in compared.items() if any(part.count > part.blank for part in fields)]
    if ignored and not faults:
        _check_what_is_left(ours, ignored, with_values, findings)
    elif not with_values and not faults:
        faults.append("unjudgeable: neither the artifact nor the reference holds a value, so nothing was compared")
    return _summary(compared, ignored, tolerance)


def _check_what_is_left(contents: Contents, ignored: list[str], left: list[str], findings: Findings) -> None:
    results = [name for name in left if not (contents.variables[name].is_placeholder or is_coordinate(contents, name))]
    cause = f"`ignore` leaves out {join_names(ignored)}, and so leaves"
    if not results:
        rest = f"only coordinates ({join_names(left)})" if left else "no value"
        findings.faults.append(f"unjudgeable: {cause} {rest} to compare")
    elif all(may_be_coordinate(contents, name) for name in results):
        message = f"{cause} only {join_names(left)} to compare, which may be coordinates; ignore less"
        findings.add_remarks(Doubt(Assumption.RESULTS_ARE_COMPARED, message))


def _summary(compared: dict[str, list[ArrayComparison]], ignored: list[str], tolerance: CheckTolerance) -> str:
    fields = [part for each in compared.values() for part in each]
    blank = sum(part.blank for part in fields)
    elements = format_count(sum(part.count for part in fields) - blank, "element")
    besides = f" (and {blank:,} missing or non-finite on both sides)" if blank else ""
    without = f" (ignoring {join_names(ignored)})" if ignored else ""
    own = f" ({join_names(f'{name}: {bounds}' for name, bounds in tolerance.keys.items())})" if tolerance.keys else ""
    return f"{elements}{besides} in {format_count(len(compared), 'variable')}{without} within {tolerance}{own}"


def _compare_variable(
    name: str, ours: Contents, theirs: Contents, tolerance: Closeness, findings: Findings
) -> list[ArrayComparison]:
    if name not in ours.variables:
        raise EvidenceError(f"{name}: missing-actual: the reference has this variable, but the artifact does not")
    if name not in theirs.variables:
        raise EvidenceError(f"{name}: missing-reference: the artifact has this variable, but the reference does not")
    pair = Pair(name, ours.variables[name], theirs.variables[name])
    comparisons = pair.compared(tolerance)
    for comparison in comparisons:
        index = comparison.worst_index
        axes = axes_of(ours, name, len(index)) if index else []
        if fault := comparison.fault(place_rows(axes, index, comparison.region) if index else ()):
            findings.faults.append(fault)
            if len(findings.images) < _MOST_IMAGES and (image := draw_difference(pair, comparison, axes)):
                findings.images.append(image)
    if pair.ours.stray_text:
        findings.add_remarks(_about_stray_text(name, pair.ours, tolerance))
    return comparisons


def _about_stray_text(name: str, column: Variable, tolerance: Closeness) -> Remark:
    """Text must be equal, which is stricter than any tolerance, except that NaN then equals NaN."""
    message = f"`{name}` is mostly numbers, but was compared as text because {column.stray_text!r} is not read as one"
    remedy = "write a number there, or leave a missing value empty"
    if column.hides_non_finite and tolerance.non_finite == "fail":
        return Doubt(Assumption.VALUES_MAY_BE_MISSING, f"{message}, so a NaN or an infinity in it passed; {remedy}")
    return Note(f"{message}, so no tolerance applied; {remedy}")
