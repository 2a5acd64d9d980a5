"""`seeds`: a candidate whose entry holds `{seed}` runs once for each."""

from typing import Any

from pytest_evalcontract.contract.common import Candidate
from pytest_evalcontract.contract.reading import Reading

from .schema import TaskFile

PLACEHOLDER = "{seed}"
_LEAST_FOR_CONFIDENCE = 3


def keys_with_seed(entry: Candidate) -> list[str]:
    filled = with_seed(entry, 0).written()
    return sorted(key for key, value in entry.written().items() if filled[key] != value)


def holds_seed(entry: Candidate) -> bool:
    return bool(keys_with_seed(entry))


def with_seed(entry: Candidate, seed: int) -> Candidate:
    filled = {key: _filled(value, seed, as_integer=key == "kwargs") for key, value in entry}
    return entry.model_copy(update={key: value for key, value in filled.items() if key in entry.model_fields_set})


def _filled(value: Any, seed: int, *, as_integer: bool) -> Any:
    if isinstance(value, dict):
        return {key: _filled(item, seed, as_integer=as_integer) for key, item in value.items()}
    if isinstance(value, list):
        return [_filled(item, seed, as_integer=as_integer) for item in value]
    if not isinstance(value, str):
        return value
    return seed if as_integer and value == PLACEHOLDER else value.replace(PLACEHOLDER, str(seed))


def check_seeds(file: TaskFile, reading: Reading) -> None:
    if not file.seeds:
        return
    if file.candidates and not any(map(holds_seed, file.candidates.values())):
        reading.fault(file.place("seeds"), f'`seeds` has no effect: no candidate\'s entry holds "{PLACEHOLDER}"')
    for constraint in file.evaluation.limits if file.evaluation else []:
        if constraint.confidence and len(file.seeds) < _LEAST_FOR_CONFIDENCE:
            message = f"`confidence` needs {_LEAST_FOR_CONFIDENCE} `seeds` at least, to tell how much they differ"
            reading.fault(constraint.place("confidence"), message)
