"""`outputs` constraints checked against the rest of their contract."""

from pytest_evalcontract.contract.reading import Reading
from pytest_evalcontract.text.wording import suggest_name

from .schema import TaskFile


def check_parities(file: TaskFile, reading: Reading) -> None:
    for parity in file.evaluation.parities if file.evaluation else []:
        if fault := _fault_in_name(parity.outputs, file):
            reading.fault(parity.place("outputs"), fault)
        if not (file.data and file.data.has_file):
            reading.fault(parity.at, "`outputs` compares the candidates on each row, so it needs `data.path`")


def _fault_in_name(name: str, file: TaskFile) -> str | None:
    if name == "baseline":
        return None if file.baseline else "`outputs: baseline` needs the top-level key `baseline`, naming a candidate"
    if name in file.references:
        return None
    hint = suggest_name(name, ["baseline", *file.references])
    if name == file.baseline:
        hint = "; write `outputs: baseline`"
    elif name in file.candidates:
        hint = f"; to compare with that candidate, add `references: [{name}]`"
    return f"`outputs` must be `baseline` or one of the `references`, not `{name[:80]}`{hint}"
