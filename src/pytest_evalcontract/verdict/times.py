"""Numbers that count time from an origin. The origin is arbitrary, so their size is no scale for a tolerance."""

import math
import re
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from .distances import Array

TIME_ATTRIBUTES = ("units", "standard_name", "axis")
# UDUNITS has four words for an origin, and CDO writes dates as numbers with the units "day as %Y%m%d.%f".
_UNITS_WITH_ORIGIN = re.compile(r"\s*\w+\s+(since\s|(after|from|ref)\s+\d|as\s+%Y)", re.IGNORECASE)


def is_time(attributes: Mapping[str, Any]) -> bool:
    """Whether a variable's attributes, by the CF conventions, say that it holds points in time."""
    units, standard_name, axis = (_text(attributes.get(key)) for key in TIME_ATTRIBUTES)
    return bool(_UNITS_WITH_ORIGIN.match(units)) or standard_name == "time" or axis == "T"


def _text(value: Any) -> str:
    if isinstance(value, np.ndarray) and value.size == 1:
        value = value.item()
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    return value if isinstance(value, str) else ""


def mean_step(blocks: Iterable[Array]) -> float:
    """The mean distance between neighbouring times, in whatever order they come. A single time has a step of 0."""
    count, earliest, latest = 0, math.inf, -math.inf
    for block in blocks:
        if block.dtype.kind not in "iuf":
            continue
        times = np.ma.masked_array(block).compressed()
        times = times[np.isfinite(times)]
        if times.size:
            count += times.size
            earliest = min(earliest, times.min().item())
            latest = max(latest, times.max().item())
    return float((latest - earliest) / (count - 1)) if count > 1 else 0.0
