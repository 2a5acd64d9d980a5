"""The files under a report's `changes/`: read for the page, and carried over by `merge`."""

import hashlib
import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from pydantic import ValidationError

from pytest_evalcontract.host.change_files import write_pair
from pytest_evalcontract.verdict.changes import FOLDER, Example, Examples, RowsFile
from pytest_evalcontract.verdict.records import Record

from .model import Report, contract_report

# A report may come from anywhere, and must not name a file outside its folder.
_PATH = re.compile(rf"{FOLDER}(/\w[\w.-]*)+\.csv")


def read_examples(folder: Path, file: RowsFile) -> tuple[Example, ...]:
    """None of them if the file is missing, or is not the one that the record was made with."""
    with suppress(ValidationError):
        return Examples.model_validate_json(_examples_text(folder, file) or "").rows
    return ()


def with_files_copied(report: Report, sources: Sequence[Path], output: Path) -> Report:
    """Copies the files that a merged report names from its jobs' folders, and makes it name the copies."""
    contracts = []
    for contract in report.contracts:
        # Two jobs can have written one name. The rows behind a failure then matter most.
        by_need = sorted(contract.records, key=lambda record: record.outcome == "passed")
        moved = {(record.candidate, record.check): _moved(record, sources, output) for record in by_need}
        contracts.append(contract_report(contract.rules, (moved[r.candidate, r.check] for r in contract.records)))
    return report.model_copy(update={"contracts": tuple(contracts)})


def _moved(record: Record, sources: Sequence[Path], output: Path) -> Record:
    changes = record.details.changes
    if changes is None or (file := changes.file) is None:
        return record
    for source in sources:
        if (examples := _examples_text(source, file)) and not (output / file.path).exists():
            with suppress(OSError, UnicodeError):
                write_pair(output / file.path, (source / file.path).read_bytes().decode(), examples)
    if _examples_text(output, file) is None:
        return record
    copy = file.model_copy(update={"folder": output.as_posix()})
    details = record.details.adding(changes=changes.model_copy(update={"file": copy}))
    return record.model_copy(update={"message": record.message.replace(file.shown, copy.shown), "details": details})


def _examples_text(folder: Path, file: RowsFile) -> str | None:
    with suppress(OSError, UnicodeError):
        if _PATH.fullmatch(file.path):
            content = (folder / file.path).with_suffix(".json").read_bytes()
            return content.decode() if hashlib.sha256(content).hexdigest() == file.examples_sha256 else None
    return None
