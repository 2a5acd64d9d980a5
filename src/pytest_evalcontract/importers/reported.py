"""Finished metrics, and what each was measured on, in one shape whichever tool wrote them."""

import hashlib
import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, NamedTuple

from pytest_evalcontract.contract.doubts import Remark
from pytest_evalcontract.host.errors import EvidenceError

if TYPE_CHECKING:
    from pydantic import JsonValue

Columns = Mapping[str, Mapping[str, object]]  # by name, then by sample id; a sample may lack a column

_KINDS = {bool: "true or false", str: "text", list: "a list", dict: "a mapping"}
SAMPLE_COUNT = "the number of samples"  # in `Basis.context`


def digest(value: object) -> bytes:
    """Stands for content that is compared but never shown, because it may be large or hold a secret."""
    return hashlib.sha256(json.dumps(value, sort_keys=True, default=str).encode()).digest()


class Sample(NamedTuple):
    """The digests of one sample."""

    target: bytes  # what decides whether an answer is right
    input: bytes  # how it was asked


@dataclass(frozen=True)
class Basis:
    """What a value was measured on, and how, as far as its file says.

    The keys of `scoring` and `context` are phrases for a message. Their values are text to show, or digests.
    """

    samples: Mapping[str, Sample] | None = None  # by id
    scoring: Mapping[str, str | bytes] = field(default_factory=dict)  # a difference makes two values incomparable
    context: Mapping[str, str | bytes] = field(default_factory=dict)  # a difference is a doubt
    # What stands in for `samples` where a file does not list them, from the surest to the least sure.
    count: int | None = None
    fingerprint: bytes | None = None  # of all samples with their targets and inputs; only a match proves anything
    origin: Mapping[str, str | bytes] = field(default_factory=dict)  # where they were loaded from
    how_to_list: str = ""  # empty if the tool never lists them


@dataclass(frozen=True)
class Reported:
    """One value. Without a finite number `value` is None, and `note` says what stood there."""

    value: float | None
    support: int | None = None
    rows: Mapping[str, float] | None = None  # by sample id, and only if `value` is their plain mean
    note: str = ""
    remarks: tuple[Remark, ...] = ()  # about its part of the file
    basis: Basis = field(default_factory=Basis, compare=False, repr=False)


def reported(value: object, support: int | None = None) -> Reported:
    if value is None:
        return Reported(None, support, note="null")
    if isinstance(value, bool) or not isinstance(value, int | float):
        return Reported(None, support, note=f"{_KINDS.get(type(value), type(value).__name__)}, not a number")
    try:
        number = float(value)
    except OverflowError:
        return Reported(None, support, note="too large to be a finite number")
    if not math.isfinite(number):
        return Reported(None, support, note="NaN" if math.isnan(number) else f"{number:+}, not a finite number")
    return Reported(number, support)


def with_rows(found: Reported, numbers: Mapping[str, float | None]) -> Reported:
    """Adds the samples' numbers, if each has one and the value is their plain mean."""
    rows = {sample: number for sample, number in numbers.items() if number is not None}
    if found.value is None or not rows or len(rows) < len(numbers):
        return found
    mean = math.fsum(number / len(rows) for number in rows.values())
    return replace(found, rows=rows) if math.isclose(mean, found.value, rel_tol=1e-9, abs_tol=1e-12) else found


def scalars(fields: Mapping[str, object]) -> dict[str, object]:
    return {name: value for name, value in fields.items() if value is None or isinstance(value, str | int | float)}


def columns_of(fields_by_sample: Mapping[str, Mapping[str, object]]) -> Columns:
    columns: dict[str, dict[str, object]] = {}
    for sample, fields in fields_by_sample.items():
        for name, value in fields.items():
            columns.setdefault(name, {})[sample] = value
    return columns


@dataclass(frozen=True)
class ReportedValues:
    """All values of one file. `details` is strict JSON without secrets, ready for the report."""

    format: str
    details: "dict[str, JsonValue]"
    input_sha256: str | None = None
    entries: Mapping[str, Reported] = field(default_factory=dict)
    short_keys: Mapping[str, Sequence[str]] = field(default_factory=dict)  # to the entries that each could mean
    remarks: Sequence[Remark] = ()
    # The samples' own fields, under the ids of `Reported.rows`. They may be private, so they stay out of `details`.
    columns: Columns = field(default_factory=dict, repr=False)
    clusters: Sequence[str] = ()  # the columns by which the tool itself says that samples belong together

    @property
    def cluster(self) -> str | None:
        return self.clusters[0] if len(self.clusters) == 1 else None

    @property
    def is_flat(self) -> bool:
        """Whether it is a plain file of numbers, which says nothing of how they were made."""
        return self.format in ("json", "yaml", "csv")

    def keys(self) -> list[str]:
        return list(self.entries)

    def get(self, key: str) -> Reported | None:
        meant = [key] if key in self.entries else self.short_keys.get(key, ())
        if len(meant) > 1:
            raise EvidenceError(f"`{key}` is ambiguous; set the metric's `key` to one of `{'`, `'.join(meant)}`")
        return self.entries[meant[0]] if meant else None
