"""Merging one document into another: it adds, and never overrides."""

from pathlib import Path
from typing import Any

from pytest_evalcontract.contract.errors import Fault

from .document import Map, Seq

# Lists that are one value: appending to them would change what the first file said.
_WHOLE = {"args", "classes", "command", "features", "input_shape", "setup", "validate"}
_IDENTIFIERS = ("id", "gate_id", "path")


def companion_of(path: Path) -> list[Path]:
    return [path.with_name(f"{path.stem}.pytest{suffix}") for suffix in (".yaml", ".yml")]


def is_companion(path: Path) -> bool:
    return path.name.endswith((".pytest.yaml", ".pytest.yml"))


def merged(base: Map, extra: Map, faults: list[Fault], shared: str | None = None) -> Map:
    """Both mappings as one. Neither is changed, as aliases share their parts."""
    result = base.clone()
    for key, value in extra.items():
        present = base.get(key)
        if present is None:
            result.put(key, value, extra.places[key])
        elif isinstance(present, Map) and isinstance(value, Map):
            result[key] = merged(present, value, faults)
        elif isinstance(present, Seq) and isinstance(value, Seq) and key not in _WHOLE:
            result[key] = _appended(present, value, faults)
        elif key != shared:
            first = base.places[key]
            message = f"`{key}` is already set in {first.file.name}:{first.line}; a value can be set only once"
            faults.append(Fault(extra.places[key], message))
    return result


def _identifier(entry: Any) -> tuple[str, str] | None:
    if not isinstance(entry, Map):
        return None
    return next(((key, repr(entry[key])) for key in _IDENTIFIERS if key in entry), None)


def _appended(base: Seq, extra: Seq, faults: list[Fault]) -> Seq:
    result = Seq(base.placed())
    positions = {_identifier(entry): index for index, entry in enumerate(base)}
    for entry, at in extra.placed():
        name = _identifier(entry)
        if name is not None and name in positions:
            result[positions[name]] = merged(result[positions[name]], entry, faults, shared=name[0])
        else:
            result.put(entry, at)
    return result
