"""What the inspection of one artifact gathers, and the words that its parts share."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np


@dataclass
class Findings:
    checked: list[str] = field(default_factory=list)
    faults: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


def format_count(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def format_attribute(value: Any) -> str:
    items = (item.decode(errors="replace") if isinstance(item, bytes) else str(item) for item in np.ravel(value))
    return ", ".join(items)
