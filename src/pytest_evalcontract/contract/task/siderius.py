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
    optional,
    required,
)

Ignored = Annotated[Anything, Field(description="Steers SIDERIUS's training or prompts, and is ignored here.")]


class Code(Node):
    """SIDERIUS's reference to its own Python, which is never imported here."""

    symbol: Text = required("The name in the file or module.")
    file: Text | None = optional("A Python file.")
    module: Text | None = optional("A Python module.")

    @model_validator(mode="after")
    def _one_home(self) -> Self:
        if (self.file is None) == (self.module is None):
            raise ValueError("needs exactly one of `file` and `module`")
        return self


class DataPath(Code):
    id: Text | None = optional("Not used here.")
    config: Keywords = optional("Gives `data` its default `id`, `label`, `classes` and `features`.", {})


class ConfigFile(Node):
    example = "{config: path}"
    config: Text = required("The file's path.")


class Deliverable(Node):
    prefix: Text = required("The start of a file's name.")
    extension: Annotated[Text, Matching(r"\..+", "an extension with its leading dot")] = required("Its end.")
    index_width: Count = optional("The digits of its number.", 4)


class Scoreability(Node):
    model_config = ConfigDict(extra="allow")
    contract_id: Text = required("SIDERIUS's check that a result can be scored.")

    @model_validator(mode="before")
    @classmethod
    def _plain_extras(cls, data: Any) -> Any:
        return {key: getattr(value, "value", value) for key, value in data.items()} if isinstance(data, dict) else data


class Declaration(Node):
    id: MetricId = required("The metric's name.")
    direction: Direction = required("Which way is better.")
    aggregation: Text = required("Not used here.")
    scoreability: Scoreability = required("Names a `contract_id`, which is never run.")
    transform: Text | None = optional("Not used here.")
    transform_params: dict[str, Number] = optional("Not used here.", {})
    references: list[Text] = optional("Not used here.", [])


class SideriusKeys(Node):
    """The top-level keys of a SIDERIUS package that state no rule."""

    task_data_path: DataPath | None = optional("SIDERIUS's reader of the data.")
    dataset_profile: ConfigFile | None = optional("Not used here.")
    task_config: ConfigFile | None = optional("Gives a protocol its default `dtype`.")
    deliverable: Deliverable | None = optional("Not used here.")
    proposal_blocks: Ignored = None
    implementor_blocks: Ignored = None
    interpretation_blocks: Ignored = None
    judge_blocks: Ignored = None
    model_plugins: Ignored = None
    loss_plugins: Ignored = None
    objective: Ignored = None
    parameter_rules: Ignored = None
    dynamic_observables: Ignored = None
    static_observables: Ignored = None
    code_package: Ignored = None
    data_analysis: Ignored = None
    inference_preflight: Ignored = None
    preflight_estimator: Ignored = None
    prompt_renderer: Ignored = None
