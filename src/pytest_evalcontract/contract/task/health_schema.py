"""The shape of `task_health`, inline or in a file of its own."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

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
)


class Facts(Node):
    without_rule = dict.fromkeys(("encoding_family", "file_group_size", "sampling_frequency_hz"), SIDERIUS_ONLY)

    encoding_family: Text | None = None
    symbol_cardinality: Annotated[Integer, Field(gt=1)] | None = None
    file_group_size: Count | None = None
    sampling_frequency_hz: Positive | None = None

    @model_validator(mode="after")
    def _symbols_have_a_family(self) -> Self:
        if self.symbol_cardinality and not self.encoding_family:
            raise ValueError("has `symbol_cardinality`, which needs `encoding_family`")
        return self


class ValueScale(Node):
    unit: Text
    units_per_sample: Positive


class HealthPlugin(Node):
    kind: Literal["file", "directory"]
    ref: Annotated[Text, Matching(r"[^/~].*", "a path relative to the health file")]


class Provider(Node):
    provider_id: Text
    config: Keywords | None = None


class HealthGate(Node):
    gate_id: Text
    check: Text | None = None
    function: Reference | None = None
    disposition: Literal["blocking", "recording"]
    parameters: Keywords = Field(default={})
    reason: Text | None = None
    uses_health_peek_files: Flag = False

    @model_validator(mode="after")
    def _says_what_to_run(self) -> Self:
        if not (self.check or self.function):
            raise ValueError("needs `check` or `function`")
        return self


class Health(Node):
    without_rule = dict.fromkeys(("value_scale", "health_peek_files", "plugins", "providers"), SIDERIUS_ONLY)

    example = "{roster: [...]}, {config: path} or {none: true}"

    config: Text | None = None
    none: Flag = False
    facts: Facts | None = None
    value_scale: ValueScale | None = None
    health_peek_files: Annotated[list[Index], Distinct] = Field(default=[])
    plugins: list[HealthPlugin] = Field(default=[])
    providers: list[Provider] = Field(default=[])
    roster: list[HealthGate] = Field(default=[])

    @model_validator(mode="after")
    def _config_or_none(self) -> Self:
        if self.config and self.none:
            raise ValueError("takes `config` or `none`, not both")
        if not self.none and self.config is None and "roster" not in self.model_fields_set:
            raise ValueError("needs `roster`, `config` or `none: true`")
        return self
