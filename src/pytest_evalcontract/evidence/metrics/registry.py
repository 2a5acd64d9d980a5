"""The names that the contract loader is handed."""

from collections.abc import Mapping
from typing import Any

from pytest_evalcontract.contract.reading import Known, KnownMetric

from .built_in import BUILT_IN, RowMetric
from .health import HEALTH_CHECKS

_METRICS = {
    name: KnownMetric(
        metric.direction, "regression" if isinstance(metric, RowMetric) and not metric.classifies else "classification"
    )
    for name, metric in BUILT_IN.items()
}


def known_names(candidates: Mapping[str, Any] | None = None) -> Known:
    return Known(_METRICS, {name: check.parameter for name, check in HEALTH_CHECKS.items()}, candidates or {})
