"""`task_health`, inline or in a file of its own: its shape, and its faults beside the checks that are known."""

import math
from collections.abc import Iterator, Mapping
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from pytest_evalcontract.contract.errors import Fault, repeats
from pytest_evalcontract.contract.yaml.fields import (
    SIDERIUS_ONLY,
    Count,
    Distinct,
    Flag,
    Index,
    Integer,
    Keywords,
    Matching,
    Node,
    Positive,
    Reference,
    Text,
    optional,
    required,
)
from pytest_evalcontract.text.wording import suggest_name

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


class Facts(Node):
    without_rule = dict.fromkeys(("encoding_family", "file_group_size", "sampling_frequency_hz"), SIDERIUS_ONLY)

    encoding_family: Text | None = optional("SIDERIUS's name for the kind of output.")
    symbol_cardinality: Annotated[Integer, Field(gt=1)] | None = optional("The number of classes.")
    file_group_size: Count | None = optional("Not used here.")
    sampling_frequency_hz: Positive | None = optional("Not used here.")

    @model_validator(mode="after")
    def _symbols_have_a_family(self) -> Self:
        if self.symbol_cardinality and not self.encoding_family:
            raise ValueError("has `symbol_cardinality`, which needs `encoding_family`")
        return self


class ValueScale(Node):
    unit: Text = required("Not used here.")
    units_per_sample: Positive = required("Not used here.")


class HealthPlugin(Node):
    kind: Literal["file", "directory"] = required("Whether `ref` is a file or a folder.")
    ref: Annotated[Text, Matching(r"[^/~].*", "a path relative to the health file")] = required("Its path.")


class Provider(Node):
    provider_id: Text = required("Its name.")
    config: Keywords | None = optional("Its settings.")


class HealthGate(Node):
    gate_id: Text = required("The name of this entry in tests and reports.")
    check: Text | None = optional("The built-in check, or the hook's, to run.")
    function: Reference | None = optional("Your own check, as `file.py:name`.")
    disposition: Literal["blocking", "recording"] = required(
        "A `blocking` failure makes a candidate invalid; a `recording` one never does."
    )
    parameters: Keywords = optional("The check's parameters.", {})
    reason: Text | None = optional("Why the check is there, in prose.")
    uses_health_peek_files: Flag = optional("Not used here.", False)

    @model_validator(mode="after")
    def _says_what_to_run(self) -> Self:
        if not (self.check or self.function):
            raise ValueError("needs `check` or `function`")
        return self


class Health(Node):
    without_rule = dict.fromkeys(("value_scale", "health_peek_files", "plugins", "providers"), SIDERIUS_ONLY)

    example = "{roster: [...]}, {config: path} or {none: true}"

    config: Text | None = optional("A file that holds the roster.")
    none: Flag = optional("Says that there are no health checks.", False)
    facts: Facts | None = optional("What the checks may assume of the predictions.")
    value_scale: ValueScale | None = optional("Not used here.")
    health_peek_files: Annotated[list[Index], Distinct] = optional("Not used here.", [])
    plugins: list[HealthPlugin] = optional("SIDERIUS's plugins, which are never imported.", [])
    providers: list[Provider] = optional("Not used here.", [])
    roster: list[HealthGate] = optional("The checks to run.", [])

    @model_validator(mode="after")
    def _config_or_none(self) -> Self:
        if self.config and self.none:
            raise ValueError("takes `config` or `none`, not both")
        if not self.none and self.config is None and "roster" not in self.model_fields_set:
            raise ValueError("needs `roster`, `config` or `none: true`")
        return self


def health_faults(health: Health, known: Mapping[str, str]) -> Iterator[Fault]:
    """`known`: the parameter of each built-in check."""
    yield from repeats("gate", ((gate.gate_id, gate.at) for gate in health.roster))
    yield from repeats("plugin", ((plugin.ref, plugin.at) for plugin in health.plugins))
    yield from repeats("provider", ((provider.provider_id, provider.at) for provider in health.providers))
    for gate in health.roster:
        if gate.uses_health_peek_files and not health.health_peek_files:
            yield Fault(gate.at, "`uses_health_peek_files` needs `health_peek_files`")
        own = None if gate.function else known.get(str(gate.check))
        yield from (Fault(gate.place("parameters"), fault) for fault in _parameter_faults(gate, own))


def _parameter_faults(gate: HealthGate, own: str | None) -> Iterator[str]:
    for name, value in gate.parameters.items():
        if name in _FORBIDDEN:
            yield f"`{name}` cannot be set in `parameters`"
        elif name == "aggregation":
            if value not in _AGGREGATIONS:
                yield f"unknown aggregation `{value}`{suggest_name(str(value), _AGGREGATIONS)}"
        elif own is not None and name != own:
            yield f"`{gate.check}` has no parameter `{name}`; did you mean `{own}`?"
        elif own is not None and (type(value) not in (int, float) or not math.isfinite(value) or value < 0):
            yield f"`{name}` must be a finite number of 0 or more, not `{value}`"
        elif name == own == "max_dominant_fraction" and value > 1:
            yield f"`{name}` is a fraction between 0 and 1, not {value}"
