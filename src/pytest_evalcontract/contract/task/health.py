"""The health roster checked against the checks that are known."""

import math
from collections.abc import Iterable

from pytest_evalcontract.contract.errors import Location
from pytest_evalcontract.contract.reading import Reading
from pytest_evalcontract.text.wording import suggest_name

from .health_schema import Health, HealthGate

_AGGREGATIONS = ("any_pass", "all_pass", "max", "min", "mean", "median")
_FORBIDDEN = {
    "gate_role",
    "on_pass",
    "on_fail",
    "short_circuit",
    "severity",
    "after_round",
    "peek_file_indices",
    "symbol_cardinality",
    "value_scale_unit",
    "value_scale_units_per_sample",
}


def check_health(health: Health, reading: Reading) -> None:
    _once("gate", ((gate.gate_id, gate.at) for gate in health.roster), reading)
    _once("plugin", ((plugin.ref, plugin.at) for plugin in health.plugins), reading)
    _once("provider", ((provider.provider_id, provider.at) for provider in health.providers), reading)
    for gate in health.roster:
        if gate.uses_health_peek_files and not health.health_peek_files:
            reading.fault(gate.at, "`uses_health_peek_files` needs `health_peek_files`")
        _check_parameters(gate, reading)


def _once(what: str, entries: Iterable[tuple[str, Location]], reading: Reading) -> None:
    seen = set()
    for name, at in entries:
        if name in seen:
            reading.fault(at, f"the {what} `{name}` is listed twice")
        seen.add(name)


def _check_parameters(gate: HealthGate, reading: Reading) -> None:
    at = gate.place("parameters")
    own = None if gate.function else reading.known.health_checks.get(str(gate.check))
    for name, value in gate.parameters.items():
        if name in _FORBIDDEN:
            reading.fault(at, f"`{name}` cannot be set in `parameters`")
        elif name == "aggregation":
            if value not in _AGGREGATIONS:
                reading.fault(at, f"unknown aggregation `{value}`{suggest_name(str(value), _AGGREGATIONS)}")
        elif own is not None and name != own:
            reading.fault(at, f"`{gate.check}` has no parameter `{name}`; did you mean `{own}`?")
        elif own is not None and (type(value) not in (int, float) or not math.isfinite(value) or value < 0):
            reading.fault(at, f"`{name}` must be a finite number of 0 or more, not `{value}`")
        elif name == own == "max_dominant_fraction" and value > 1:
            reading.fault(at, f"`{name}` is a fraction between 0 and 1, not {value}")
