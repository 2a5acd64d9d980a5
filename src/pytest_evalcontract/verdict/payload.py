"""The JSON object of metrics that a verifier prints: reading it, and judging it against its reference."""

import json
import math
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NoReturn

import numpy as np
from numpy.typing import NDArray

from pytest_evalcontract.contract.validation.schema import CheckTolerance
from pytest_evalcontract.text.strict_json import RepeatedKey, TooLarge, parse_json
from pytest_evalcontract.text.wording import suggest_name

from .closeness import mismatch, shape_text

MOST_KEYS = 4096
MOST_NUMBERS = 1_000_000
MOST_DIMENSIONS = 16
_JSON_NAMES = {str: "text", bool: "a boolean", type(None): "null", dict: "an object", list: "an array"}


class PayloadError(Exception):
    """The text is not a payload. The message says why, and leaves it to the caller to say whose text it is."""


@dataclass(frozen=True, eq=False)
class Printed:
    value: NDArray[Any]  # doubles, or 64-bit integers where doubles would round them
    units: str | None = None


Payload = Mapping[str, Printed]


def json_object(text: str, *, logs: bool, **hooks: Any) -> dict[str, Any]:
    """The one JSON object in `text`, whatever its values (NaN too). With `logs`, brace-free lines may surround it."""
    text = text.removeprefix("\ufeff").strip()
    if not text:
        raise PayloadError("expected one JSON object, but the text is empty")
    try:
        found = _among_logs(text, hooks) if logs else parse_json(text, **hooks)
    except RepeatedKey as error:
        raise PayloadError(f"the key `{error.key[:80]}` appears more than once") from None
    except TooLarge:
        raise PayloadError("the JSON is nested too deeply, or holds an integer that is too long") from None
    except json.JSONDecodeError as error:
        near = error.doc[max(error.pos - 30, 0) : error.pos + 30]
        hint = "; print one object, and keep braces out of log lines" if logs else ""
        raise PayloadError(f"expected one JSON object ({error.msg}, near {near!r}){hint}") from None
    if not isinstance(found, dict):
        raise PayloadError(f"expected one JSON object, not {_named(found)}")
    return found


def parse_payload(text: str, *, logs: bool, nested: bool = False) -> dict[str, Printed]:
    """Numbers and flat arrays by key; with `nested`, also rectangular arrays and `{value, units}`."""
    entries = json_object(text, logs=logs, parse_int=_integer, parse_constant=_no_constant)
    if len(entries) > MOST_KEYS:
        raise PayloadError(f"{len(entries):,} keys are over the limit of {MOST_KEYS:,}")
    payload = {key: _quantity(f"`{key[:80]}`", entry, nested) for key, entry in entries.items()}
    if (count := sum(quantity.value.size for quantity in payload.values())) > MOST_NUMBERS:
        raise PayloadError(f"{count:,} numbers are over the limit of {MOST_NUMBERS:,}")
    return payload


def compare_payloads(actual: Payload, reference: Payload, tolerance: CheckTolerance) -> list[str]:
    """Every way in which `actual` departs from `reference`."""
    faults = [
        f"{key}: missing-reference: `tolerance.keys` names it, but the reference has no such key"
        for key in tolerance.keys
        if key not in reference
    ]
    for key, expected in reference.items():
        if (found := actual.get(key)) is None:
            faults.append(f"{key}: missing-actual: the reference has this key, but the result does not")
        elif found.units != expected.units:
            faults.append(f"{key}: units: {_units(found.units)}, but the reference has {_units(expected.units)}")
        elif fault := mismatch(key, found.value, expected.value, tolerance.of(key)):
            faults.append(fault)
    faults += [
        f"{key}: missing-reference: the result has this key, but the reference does not"
        for key in actual
        if key not in reference
    ]
    if not faults and not any(quantity.value.size for quantity in reference.values()):
        return ["unjudgeable: neither the result nor the reference holds a number, so nothing was compared"]
    return faults


def declared_faults(payload: Payload, units: Mapping[str, str], shapes: Mapping[str, Sequence[int]]) -> list[str]:
    """Every way in which a payload departs from a check's `units` and `shapes`."""
    faults = []
    for key in {**units, **shapes}:
        if (found := payload.get(key)) is None:
            faults.append(
                f"{key}: missing-actual: `{'units' if key in units else 'shapes'}` names it, but it is absent"
            )
            continue
        if key in units and found.units != units[key]:
            faults.append(f"{key}: units: {_units(found.units)}, but the check declares `{units[key]}`")
        if key in shapes and found.value.shape != tuple(shapes[key]):
            shape, declared = shape_text(found.value.shape), shape_text(shapes[key])
            faults.append(f"{key}: shape-mismatch: {shape}, but the check declares {declared}")
    return faults


def keys_without_values(payload: Payload) -> list[str]:
    """The keys whose every number is not finite. Under `nonFinite: match` they agree without showing anything."""
    return [key for key, printed in payload.items() if printed.value.size and not np.isfinite(printed.value).any()]


def finite_number(entries: Mapping[str, Any], key: str) -> float | int:
    """The number that a printed object has under this key, alone or as `{value, units}`."""
    if key not in entries:
        raise PayloadError(f"`{key}` is not printed{suggest_name(key, entries)}")
    entry = entries[key]
    number = entry.get("value", entry) if isinstance(entry, dict) else entry
    if isinstance(number, bool) or not isinstance(number, int | float):
        raise PayloadError(f"`{key}` must be one number, but is {_named(number)}")
    if not abs(number) <= sys.float_info.max:
        raise PayloadError(f"`{key}` is not finite: it is {str(number)[:80]}")
    return number


def _units(units: str | None) -> str:
    return "no units" if units is None else f"`{units[:80]}`"


def _among_logs(text: str, hooks: dict[str, Any]) -> Any:
    try:
        return parse_json(text, **hooks)
    except TooLarge:
        raise
    except (json.JSONDecodeError, PayloadError):  # a log line may start with `NaN`
        start, end = text.find("{"), text.rfind("}")
        if not 0 <= start < end:
            raise
        return parse_json(text[start : end + 1], **hooks)


def _integer(token: str) -> float | int:
    rounded = float(token)
    return int(token) if math.isfinite(rounded) and rounded != int(token) else rounded


def _no_constant(token: str) -> NoReturn:
    raise PayloadError(f"`{token}` is not a JSON number")


def _named(value: Any) -> str:
    return _JSON_NAMES.get(type(value), "a number")


def _quantity(name: str, entry: Any, nested: bool) -> Printed:
    units = None
    if nested and isinstance(entry, dict):
        units = entry.get("units")
        if set(entry) - {"units"} != {"value"} or ("units" in entry and not isinstance(units, str)):
            raise PayloadError(f"{name} is an object, so it must hold `value`, and besides that only `units` as text")
        entry = entry["value"]
    level, shape = [entry], list[int]()
    while level and all(type(item) is list for item in level) and (nested or not shape):
        if len(shape) == MOST_DIMENSIONS:
            raise PayloadError(f"{name} is over the limit of {MOST_DIMENSIONS} dimensions")
        if len({len(row) for row in level}) > 1:
            raise PayloadError(f"{name} is not rectangular: its rows differ in length")
        shape.append(len(level[0]))
        level = [item for row in level for item in row]
    for item in level:
        if type(item) not in (float, int):
            array = "a rectangular" if nested else "a flat"
            raise PayloadError(f"{name} must be a number or {array} array of numbers, but holds {_named(item)}")
    return Printed(_exactly(name, level).reshape(shape), units)


def _exactly(name: str, numbers: list[Any]) -> NDArray[Any]:
    """Two checksums or seeds that round to one double must not agree."""
    if all(type(number) is float for number in numbers):
        return np.array(numbers, dtype=np.float64)
    whole = all(number % 1 == 0 for number in numbers)
    for kind in (np.int64, np.uint64) if whole else ():
        if np.iinfo(kind).min <= min(numbers) and max(numbers) <= np.iinfo(kind).max:
            return np.array([int(number) for number in numbers], dtype=kind)
    raise PayloadError(f"{name} holds an integer that would be rounded; print it as a float, or as 64-bit integers")
