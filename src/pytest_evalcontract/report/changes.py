"""The files under a report's `changes/`: its index, and what `merge` carries over."""

import hashlib
import json
import re
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Literal

from pydantic import ValidationError

from pytest_evalcontract.host.change_files import INDEX, write_pair
from pytest_evalcontract.verdict.changes import FOLDER, Examples, RowsFile
from pytest_evalcontract.verdict.records import Frozen, Record, Withheld

from .model import ContractReport, Report, contract_report
from .page import index

# A report may come from anywhere, and must not name a file outside its folder.
_PATH = re.compile(rf"{FOLDER}(/\w[\w.-]*)+\.csv")


class _Index(Frozen):
    """What `changes/index.json` holds, so that `merge` can show it again."""

    format: Literal["evalcontract.changes/v1"] = "evalcontract.changes/v1"
    withheld: dict[str, Withheld]


def write_index(report: Report, folder: Path) -> bool:
    """Whether it was written. The verdict stands without it, and the log has the errors."""
    records = [(contract, record) for contract in report.contracts for record in contract.records]
    withheld = {_key(c, record): record.withheld for c, record in records if record.withheld != Withheld()}
    if (page := index.render(report, partial(_read_examples, folder))) is None:
        return False
    try:
        write_pair(folder / INDEX, page, _Index(withheld=withheld).model_dump_json())
    except OSError:
        return False
    return True


def _key(contract: ContractReport, record: Record) -> str:
    return json.dumps([record.job, contract.path, record.candidate, record.check])


def _read_withheld(folder: Path) -> dict[str, Withheld]:
    with suppress(OSError, ValidationError):
        return _Index.model_validate_json((folder / INDEX).with_suffix(".json").read_bytes()).withheld
    return {}


def _read_examples(folder: Path, file: RowsFile) -> Examples | None:
    """None if the file is missing, or is not the one that the record was made with."""
    with suppress(ValidationError):
        return Examples.model_validate_json(_examples_text(folder, file) or "")
    return None


def with_files_copied(report: Report, sources: Sequence[Path], output: Path) -> Report:
    """Copies the files that a merged report names from its jobs' folders, and makes it name the copies."""
    contracts, withheld = [], {key: texts for source in sources for key, texts in _read_withheld(source).items()}
    for contract in report.contracts:
        whole = (
            r.model_copy(update={"withheld": withheld.get(_key(contract, r), Withheld())}) for r in contract.records
        )
        # Two jobs can have written one name. The rows behind a failure then matter most.
        by_need = sorted(whole, key=lambda record: record.outcome == "passed")
        moved = {(record.candidate, record.check): _moved(record, sources, output) for record in by_need}
        contracts.append(contract_report(contract.rules, (moved[r.candidate, r.check] for r in contract.records)))
    return report.model_copy(update={"contracts": tuple(contracts)})


def _moved(record: Record, sources: Sequence[Path], output: Path) -> Record:
    listed = record.details.changes
    if listed is None or (file := listed.file) is None:
        return record
    for source in sources:
        if (examples := _examples_text(source, file)) and not (output / file.path).exists():
            with suppress(OSError, UnicodeError):
                write_pair(output / file.path, (source / file.path).read_bytes().decode(), examples)
    if _examples_text(output, file) is None:
        return record
    copy = file.model_copy(update={"folder": output.as_posix()})
    details = record.details.adding(changes=listed.model_copy(update={"file": copy}))
    return record.model_copy(update={"message": record.message.replace(file.shown, copy.shown), "details": details})


def _examples_text(folder: Path, file: RowsFile) -> str | None:
    with suppress(OSError, UnicodeError):
        if _PATH.fullmatch(file.path):
            content = (folder / file.path).with_suffix(".json").read_bytes()
            return content.decode() if hashlib.sha256(content).hexdigest() == file.examples_sha256 else None
    return None
