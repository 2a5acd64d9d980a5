"""Read a file of finished metrics, telling its format by its content."""

import json
from pathlib import Path
from typing import Any, Literal

from pytest_evalcontract.host.errors import EvidenceError, require
from pytest_evalcontract.host.files import WorkingTree, read_text
from pytest_evalcontract.text.strict_json import JsonLines, parse_json

from .flat import read_flat, read_records
from .reported import ReportedValues

JSON_BYTES = 2**29  # an Inspect log in JSON holds every transcript
_ZIP = b"PK\x03\x04"


def read_scores(path: Path) -> ReportedValues:
    try:
        if path.is_dir():
            from .lm_eval import find_results

            path = find_results(path)
        return _read_file(path)
    except OSError as error:
        raise EvidenceError(f"{error.filename or path}: cannot be read: {error.strerror}") from None


def _read_file(path: Path) -> ReportedValues:
    if path.exists() and not path.is_file():
        raise EvidenceError(f"{path.name}: this is not a file; name one file of metrics")
    with path.open("rb") as file:
        is_zip = file.read(len(_ZIP)) == _ZIP
    if is_zip:
        return _inspect_log(path, "eval")
    try:
        tree = _json(path)
    except EvidenceError:
        if path.suffix.lower() in (".csv", ".tsv"):
            return read_records(path, _csv(path), "csv")
        if path.suffix.lower() not in (".yaml", ".yml"):
            raise
        return read_flat(path, _yaml(path), "yaml")
    if isinstance(tree, list) and tree and all(isinstance(record, dict) for record in tree):
        return read_records(path, tree, "json")
    if not isinstance(tree, dict):
        raise EvidenceError(f'{path.name}:1: must hold a JSON object such as {{"accuracy": 0.9}}')
    if isinstance(tree.get("eval"), dict) and ("status" in tree or "task" in tree["eval"]):
        return _inspect_log(path, "json")
    if isinstance(tree.get("metrics"), list):
        from .synthworld import read_synthworld_report

        return read_synthworld_report(path, tree)
    if all(isinstance(tree.get(key), dict) for key in ("results", "configs", "versions")):
        from .lm_eval import read_lm_eval

        return read_lm_eval(path, tree)
    return read_flat(path, tree, "json")


def _inspect_log(path: Path, container: Literal["eval", "json"]) -> ReportedValues:
    require("inspect_ai.log", "inspect")
    from .inspect_logs import read_inspect_log

    return read_inspect_log(path, container)


def _yaml(path: Path) -> dict[str, Any]:
    """By the contracts' own parser, which runs no tag and refuses a repeated key."""
    from pytest_evalcontract.contract.errors import ContractError
    from pytest_evalcontract.contract.yaml import document

    try:
        tree, faults = document.parse(WorkingTree().read(path, document.FILE_BYTES + 1), Path(path.name))
        if faults:
            raise ContractError(*faults)
    except ContractError as error:
        raise EvidenceError(str(error)) from None
    if not tree:
        raise EvidenceError(f"{path.name}: is empty, so it holds no metrics")
    return dict(document.plain_values(tree))


def _csv(path: Path) -> list[dict[str, Any]]:
    """A logger leaves a cell empty in the steps that did not give its value."""
    from pytest_evalcontract.tables.columns import infer_type
    from pytest_evalcontract.tables.readers import read_table

    table = read_table(path, path.name)
    keys = [table.need(name) for name in table.columns.values()]
    columns = [infer_type(table, column) for column in table.read(keys)]
    rows = (zip(table.columns.values(), row, strict=True) for row in zip(*columns, strict=True))
    return [{name: cell for name, cell in row if cell not in (None, "")} for row in rows]


def _json(path: Path) -> Any:
    if path.stat().st_size > JSON_BYTES:
        raise EvidenceError(
            f"{path.name}: is over the limit of {JSON_BYTES:,} bytes; for Inspect, use the .eval format"
        )
    text = read_text(path, path.name)
    if not text.strip():
        raise EvidenceError(f"{path.name}: is empty, so it holds no metrics")
    try:
        return parse_json(text)
    except JsonLines as error:
        raise EvidenceError(f"{path.name}:{error.lineno}: {error.msg}; save the metrics as one JSON object") from None
    except json.JSONDecodeError as error:
        raise EvidenceError(f"{path.name}:{error.lineno}: invalid JSON: {error.msg}") from None
