"""The parts of SIDERIUS's format that are read for compatibility, and have little or no say in a verdict."""

from typing import Annotated, Any, Self

from pydantic import ConfigDict, Field, model_validator

from pytest_evalcontract.contract.yaml.fields import (
    Anything,
    Count,
    Direction,
    Keywords,
    Matching,
    MetricId,
    Node,
    Number,
    Text,
)


class Code(Node):
    """SIDERIUS's reference to its own Python, which is never imported here."""

    symbol: Text
    file: Text | None = None
    module: Text | None = None

    @model_validator(mode="after")
    def _one_home(self) -> Self:
        if (self.file is None) == (self.module is None):
            raise ValueError("needs exactly one of `file` and `module`")
        return self


class DataPath(Code):
    id: Text | None = None
    config: Keywords = Field(default={})


class ConfigFile(Node):
    example = "{config: path}"
    config: Text


class Deliverable(Node):
    prefix: Text
    extension: Annotated[Text, Matching(r"\..+", "an extension with its leading dot")]
    index_width: Count = 4


class Scoreability(Node):
    model_config = ConfigDict(extra="allow")
    contract_id: Text

    @model_validator(mode="before")
    @classmethod
    def _plain_extras(cls, data: Any) -> Any:
        return {key: getattr(value, "value", value) for key, value in data.items()} if isinstance(data, dict) else data


class Declaration(Node):
    id: MetricId
    direction: Direction
    aggregation: Text
    scoreability: Scoreability
    transform: Text | None = None
    transform_params: dict[str, Number] = Field(default={})
    references: list[Text] = Field(default=[])


class SideriusKeys(Node):
    """The top-level keys of a SIDERIUS package that state no rule."""

    task_data_path: DataPath | None = None
    dataset_profile: ConfigFile | None = None
    task_config: ConfigFile | None = None
    deliverable: Deliverable | None = None
    # These steer SIDERIUS's training and prompts, and have no say in a verdict.
    proposal_blocks: Anything = None
    implementor_blocks: Anything = None
    interpretation_blocks: Anything = None
    judge_blocks: Anything = None
    model_plugins: Anything = None
    loss_plugins: Anything = None
    objective: Anything = None
    parameter_rules: Anything = None
    dynamic_observables: Anything = None
    static_observables: Anything = None
    code_package: Anything = None
    data_analysis: Anything = None
    inference_preflight: Anything = None
    preflight_estimator: Anything = None
    prompt_renderer: Anything = None
