"""What a change did to a reference, in words for its reviewer."""

from pathlib import Path

from pytest_evalcontract.artifacts.changes import changes_between, changes_of_contents
from pytest_evalcontract.artifacts.formats import format_of
from pytest_evalcontract.artifacts.formats.contents import Contents, Variable
from pytest_evalcontract.contract.model import Contract, ValidationContract
from pytest_evalcontract.contract.reading import resolve_path
from pytest_evalcontract.contract.validation.schema import Artifact, Verifier
from pytest_evalcontract.host.errors import EvidenceError
from pytest_evalcontract.host.files import read_text
from pytest_evalcontract.verdict.payload import PayloadError, parse_payload

_SHOWN_VARIABLES = 20


def user_of(reference: Path, contract: Contract) -> Artifact | Verifier | None:
    """The artifact or check that is compared with this file, if any is."""
    if not isinstance(contract, ValidationContract):
        return None
    users: list[tuple[Artifact | Verifier, str | None]] = [(each, each.reference) for each in contract.spec.artifacts]
    users += [(check, check.reference_file) for check in contract.spec.checks]
    return next((user for user, name in users if name and resolve_path(contract.root, name) == reference), None)


def describe_change(user: Artifact | Verifier, new: Path, old: Path) -> list[str]:
    """One line for each variable that differs. A file that cannot be read needs its review all the same."""
    try:
        if isinstance(user, Verifier):
            lines = changes_of_contents(_payload(new), _payload(old), user.tolerance, lambda key: False).lines
        elif kind := format_of(new, user.format) or format_of(new, Path(user.path).suffix):
            lines = changes_between(user, new, kind, old).lines
        else:
            return []
    except (EvidenceError, PayloadError, OSError) as error:
        return [f"the two versions cannot be compared: {error}"]
    if len(lines) > _SHOWN_VARIABLES:
        return [*lines[:_SHOWN_VARIABLES], f"and {len(lines) - _SHOWN_VARIABLES:,} more variables"]
    return lines or ["no variable differs"]


def _payload(path: Path) -> Contents:
    contents = Contents()
    for key, printed in parse_payload(read_text(path, path.name), logs=False, nested=True).items():
        values, meaning = printed.value, {"units": printed.units} if printed.units else {}
        contents.add(key, Variable(values.shape, values.itemsize, values.__getitem__, meaning=meaning))
    return contents
