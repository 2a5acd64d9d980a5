"""What the inspection of one artifact gathers, and the words that its parts share."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from pytest_evalcontract.contract.doubts import Remark
from pytest_evalcontract.text.wording import suggest_name
from pytest_evalcontract.verdict.records import DifferenceImage


@dataclass
class Findings:
    checked: list[str] = field(default_factory=list)
    faults: list[str] = field(default_factory=list)
    remarks: list[Remark] = field(default_factory=list)
    images: list[DifferenceImage] = field(default_factory=list)


def describe_absence(noun: str, name: str, present: Mapping[str, object]) -> str:
    return f"{noun} `{name}` is missing{suggest_name(name, present) or f'; the file has no {noun}s'}"


def format_count(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def format_attribute(value: Any) -> str:
    items = (item.decode(errors="replace") if isinstance(item, bytes) else str(item) for item in np.ravel(value))
    return ", ".join(items)
