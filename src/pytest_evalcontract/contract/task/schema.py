"""The shape of task.yaml and of the files that it names: SIDERIUS's format, and our keys."""

from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Discriminator, Field, Tag, field_validator, model_validator

from pytest_evalcontract.contract.common import Assumptions, Candidate, Closeness, Device, Gate, Tolerance
from pytest_evalcontract.contract.yaml.fields import (
    SIDERIUS_ONLY,
    Argv,
    Count,
    Direction,
    Distinct,
    Flag,
    Index,
    Integer,
    Keywords,
    Marker,
    Matching,
    MetricId,
    Name,
    Node,
    Number,
    OneOrMore,
    Positive,
    Reference,
    Sha256,
    Text,
    TextOrList,
    Variable,
    number_or_name,
)

from .health_schema import Health
from .siderius import Code, ConfigFile, SideriusKeys

Prose = Annotated[Text, Field(max_length=1000)]
Version = Annotated[Text, Matching(r"[A-Za-z0-9][A-Za-z0-9._-]{0,39}", "up to 40 letters, digits, dots, _ or -")]
LATENCY = "inference_latency_ms"
CALL_MS = "call_ms"
PEAK_RSS = "peak_rss_bytes"
UNITS = {
    "total_parameter_count": "parameters",
    "trainable_parameter_count": "parameters",
    "model_bytes": "bytes",
    LATENCY: "ms",
    "forward_flops": "FLOPs",
    "peak_memory_bytes": "bytes",
    PEAK_RSS: "bytes",
}
NEEDS_PROTOCOL = (LATENCY, "forward_flops", "peak_memory_bytes", PEAK_RSS)


class Criterion(Node):
    name: Name
    description: Prose
    weight: Annotated[Positive, Field(le=100)]


class Rubric(Node):
    schema_version: Literal["siderius.rubric/v1"]
    id: Name
    version: Version
    scale_min: Integer
    scale_max: Integer
    criteria: Annotated[list[Criterion], Field(min_length=1, max_length=32)]

    @model_validator(mode="after")
    def _is_usable(self) -> Self:
        if not 1 <= self.scale_max - self.scale_min <= 100:
            raise ValueError("needs a `scale_max` that is 1 to 100 above `scale_min`")
        if len({criterion.name for criterion in self.criteria}) < len(self.criteria):
            raise ValueError("repeats the name of a criterion")
        return self


class RubricName(Node):
    example = "{id: helpfulness, version: v1}"
    id: Name
    version: Version
    sha256: Sha256 | None = None


class Prices(Node):
    example = "{input: 0.15, output: 0.6}"

    input: Annotated[Number, Field(ge=0, le=1e9)]
    output: Annotated[Number, Field(ge=0, le=1e9)]


class Endpoint(Node):
    """One judge of a panel. The key is named by its environment variable, never written in the contract."""

    base_url: Annotated[
        Text, Matching(r"https?://[^\s@?#]+", "an http(s) address without credentials or a query", echo=False)
    ]
    model: Text
    api_key_env: Variable | None = None
    price_per_million_tokens: Prices | None = None


class JudgeCheck(Node):
    """Responses with known verdicts. A judge that always says the same has a kappa of 0, which must not pass."""

    example = "{path: known.csv, min_kappa: 0.6}"

    path: Text
    min_kappa: Annotated[Number, Field(gt=0, le=1)]


class Judge(Node):
    rubric: RubricName
    panel: Annotated[list[Endpoint], Field(min_length=1, max_length=16)]
    concurrency: Annotated[Count, Field(le=256)] = 16
    retries: Annotated[Index, Field(le=10)] = 3
    timeout_seconds: Positive = 120.0
    max_tokens: Count = 1024
    pairwise: Flag = False
    check: JudgeCheck | None = None

    @model_validator(mode="after")
    def _is_complete(self) -> Self:
        if "check" in self.model_fields_set and self.check is None:
            raise ValueError("has an empty `check`; give it `path` and `min_kappa`, or remove it")
        if len({endpoint.price_per_million_tokens is None for endpoint in self.panel}) > 1:
            raise ValueError("has `price_per_million_tokens` for only some judges; give a free one the prices 0")
        return self


class MetricEntry(Node):
    refuses_null = True
    example = "{id: accuracy}"

    id: MetricId | None = None
    direction: Direction | None = None
    of: Text | None = None
    function: Reference | None = None
    kwargs: Keywords = Field(default={})
    input: Literal["labels", "probabilities", "positive_probability"] = "labels"
    columns: Annotated[list[Text], Distinct] = Field(default=[])
    per_row: Flag = False
    statistic: Literal["mean", "sum", "median", "p95", "p99"] = "mean"
    key: Text | None = None
    judge: Judge | None = None
    where: dict[str, Text] = Field(default={})
    by: Text | None = None
    reduce: Literal["worst", "mean", "gap"] = "worst"
    declaration: Text | None = None
    implementation: Code | None = None
    scoreability_contracts: dict[str, Code] = Field(default={})

    @property
    def name(self) -> str:
        """The built-in, or the hook's metric, that computes it."""
        return self.of or str(self.id)

    @property
    def finished_key(self) -> str:
        """Its entry among finished values."""
        return self.key or str(self.id)

    @property
    def is_call_time(self) -> bool:
        return self.key is not None and self.key.casefold() == CALL_MS

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if self.id is None and self.declaration is None:
            raise ValueError("needs `id`, or a `declaration` file")
        sources = [key for key in ("of", "function", "judge", "key") if getattr(self, key)]
        if len(sources) > 1:
            raise ValueError(f"has two sources for its value, `{sources[0]}` and `{sources[1]}`; keep one")
        return self

    @model_validator(mode="after")
    def _has_no_idle_key(self) -> Self:
        given = self.model_fields_set
        if idle := sorted(given & {"columns", "per_row"}) if not self.function else None:
            raise ValueError(f"has `{idle[0]}`, which needs `function`")
        if "reduce" in given and not self.by:
            raise ValueError("has `reduce`, which needs `by`")
        if self.reduce == "gap" and self.direction == "higher":
            raise ValueError("has `reduce: gap`, of which lower is better; remove `direction`")
        if "statistic" in given and self.function and not self.per_row:
            raise ValueError("has `statistic`, which needs a number for each row; set `per_row: true`")
        if twice := sorted(self.kwargs.keys() & set(self.columns)):
            raise ValueError(f"gives `{twice[0]}` both in `columns` and in `kwargs`; keep one")
        return self


class Data(Node):
    refuses_null = True
    example = "{path: validation.csv, id: sample_id, label: label}"

    path: Text | None = None
    sha256: Sha256 | None = None
    public: Text | None = None
    id: TextOrList | None = None
    label: Text | None = None
    features: Annotated[list[Text], Field(min_length=1), Distinct] | None = None
    classes: Annotated[list[Text], Field(min_length=2), Distinct] | None = None
    positive: Text | None = None
    task: Literal["classification", "regression", "text", "raw"] | None = None
    weight: Text | None = None
    cluster: Text | None = None
    ignore: list[Marker] = Field(default=[])
    private: list[Text] = Field(default=[])
    runtime_kwargs: Text = "runtime_kwargs"

    @property
    def id_columns(self) -> list[str]:
        return [self.id] if isinstance(self.id, str) else self.id or []

    @property
    def has_file(self) -> bool:
        """Without one, the rows are those of the candidates' own tables or logs."""
        return bool(self.path or self.public)


class Evaluator(Node):
    refuses_null = True

    validate_command: Argv | None = Field(default=None, alias="validate")
    command: Argv
    timeout_seconds: Positive = 3600.0

    @model_validator(mode="after")
    def _is_given_the_predictions(self) -> Self:
        for key, argv, verb in ("command", self.command, "score"), ("validate", self.validate_command, "check"):
            if argv and not any("{predictions}" in part for part in argv):
                raise ValueError(f'has a `{key}` without "{{predictions}}", the file that it must {verb}')
        return self


class Protocol(Node):
    """How a model is run for a measurement."""

    refuses_null = True

    input_shape: Annotated[list[Count], Field(min_length=1, max_length=8)] | None = None
    inputs: Reference | None = None
    batch_size: Count | None = None
    warmup: Annotated[Index, Field(le=1000)] = 10
    repeats: Annotated[Count, Field(le=1_000_000)] = 50
    timeout_seconds: Annotated[Positive, Field(le=3600)] = 300.0
    device: Device = "auto"
    dtype: Literal["float16", "bfloat16", "float32", "float64", "int32", "int64"] | None = None
    threads: Count | None = None
    statistic: Literal["median", "p95", "p99"] = "median"
    rows: Literal["first", "all"] | None = None

    @property
    def is_tail(self) -> bool:
        return self.statistic != "median"

    @property
    def chosen_repeats(self) -> int | None:
        """`repeats` if it is written. The comparison of a tail has a default of its own."""
        return self.repeats if "repeats" in self.model_fields_set else None

    @property
    def walks_all_rows(self) -> bool:
        """By default only a tail does, since it is made of the slow rows."""
        return self.rows == "all" if self.rows else self.is_tail

    @model_validator(mode="after")
    def _one_input(self) -> Self:
        if sum(source is not None for source in (self.input_shape, self.inputs, self.batch_size)) != 1:
            raise ValueError("needs exactly one of `input_shape`, `inputs` and `batch_size`")
        if self.dtype and not self.input_shape:
            raise ValueError("has `dtype`, which is the type of the tensor that `input_shape` makes")
        if self.rows and not self.batch_size:
            raise ValueError("has `rows`, which says from where in the data `batch_size` takes its rows")
        return self


class Range(Node):
    lower: Number
    upper: Number

    @model_validator(mode="after")
    def _is_not_empty(self) -> Self:
        if not self.lower < self.upper:
            raise ValueError("needs `lower` below `upper`")
        return self


_COMPONENT_KEYS = {
    "metric": (("metric",), ("units", "range")),
    "measurement": (("measurement", "direction"), ("range", "protocol")),
    "rubric": (("rubric",), ()),
}
COMPONENT_KINDS = tuple(_COMPONENT_KEYS)


class Component(Node):
    kind: Text
    id: Name
    meaning: Prose | None = None
    metric: MetricId | None = None
    units: Annotated[Text, Field(max_length=128)] | None = None
    range: Range | None = None
    measurement: Text | None = None
    direction: Direction | None = None
    protocol: Protocol | None = None
    rubric: RubricName | None = None

    @model_validator(mode="after")
    def _fits_its_kind(self) -> Self:
        if self.kind in _COMPONENT_KEYS:
            required, optional = _COMPONENT_KEYS[self.kind]
            self.fit(f"kind `{self.kind}`", required, ("kind", "id", "meaning", *optional))
        return self


class Constraint(Node):
    refuses_null = True
    example = '{component: accuracy, op: ">=", threshold: 0.9}'

    component: Text
    op: Literal[">=", ">", "<=", "<"]
    threshold: Annotated[float | str, BeforeValidator(number_or_name)]  # `baseline`, or one of the `references`
    tolerance: Tolerance | None = None
    factor: Positive = 1.0
    confidence: Annotated[Number, Field(gt=0.5, le=0.999)] | None = None
    on_inconclusive: Literal["fail", "warn"] = "fail"
    each: OneOrMore = Field(default=[])
    min_rows: Count | None = None

    @property
    def is_paired(self) -> bool:
        return isinstance(self.threshold, str)

    @property
    def is_floor(self) -> bool:
        return self.op.startswith(">")

    @property
    def limit_text(self) -> str:
        if not isinstance(self.threshold, str):
            return repr(self.threshold).removesuffix(".0")
        return self.threshold if self.factor == 1 else f"{self.factor!r}*{self.threshold}"

    def __str__(self) -> str:
        slices = f" in each {' and '.join(self.each)}" if self.each else ""
        return f"{self.component} {self.op} {self.limit_text}{slices}"

    @model_validator(mode="after")
    def _has_no_idle_key(self) -> Self:
        if self.min_rows and not self.each:
            raise ValueError("has `min_rows`, which needs `each`")
        if not self.is_paired:
            undecidable = ("on_inconclusive",) if self.min_rows else ()  # a pool of slices may still be too small
            self.fit(
                "a fixed threshold", (), ("component", "op", "threshold", "tolerance", "each", "min_rows", *undecidable)
            )
        return self


class Parity(Node):
    """The constraint that a candidate's outputs are those of the baseline or of a reference."""

    refuses_null = True
    example = "{outputs: baseline, tolerance: {absolute: 1e-4}}"

    outputs: Text
    tolerance: Closeness | None = None

    def __str__(self) -> str:
        return f"outputs == {self.outputs}"


def _sort_of_constraint(value: Any) -> str:
    is_parity = isinstance(value, Parity) or (isinstance(value, dict) and "outputs" in value)
    return "Parity" if is_parity else "Constraint"


AnyConstraint = Annotated[
    Annotated[Constraint, Tag("Constraint")] | Annotated[Parity, Tag("Parity")], Discriminator(_sort_of_constraint)
]


class Term(Range):
    component: Text
    weight: Positive
    out_of_range: Literal["clip", "refuse"]


class FormulaParams(Node):
    terms: Annotated[list[Term], Field(min_length=1)]


class Formula(Node):
    family: Literal["weighted_sum"]
    params: FormulaParams


class Ranking(Node):
    example = "{kind: primary}"

    kind: Literal["primary", "formula"]
    formula: Formula | None = None

    @model_validator(mode="after")
    def _fits_its_kind(self) -> Self:
        keys = {
            "primary": (),
            "formula": ("formula",),
            "rubric_balance": ("rubric", "guidance", "deterministic_ranking"),
        }
        self.fit(f"kind `{self.kind}`", keys[self.kind], ("kind",))
        return self


class Selection(Ranking):
    kind: Literal["primary", "formula", "rubric_balance"]  # type: ignore[assignment]
    rubric: RubricName | None = None
    guidance: Prose | None = None
    deterministic_ranking: Ranking | None = None


class EvaluationSection(Node):
    refuses_null = True

    schema_version: Literal["siderius.evaluation/v1"] = "siderius.evaluation/v1"
    components: Annotated[list[Component], Field(min_length=1, max_length=32)] = Field(default=[])
    constraints: Annotated[list[AnyConstraint], Field(max_length=64)] = Field(default=[])
    selection: Selection | None = None
    component_kinds: dict[str, Code] = Field(default={})

    @property
    def limits(self) -> list[Constraint]:
        """The constraints on a component's value."""
        return [constraint for constraint in self.constraints if isinstance(constraint, Constraint)]

    @property
    def parities(self) -> list[Parity]:
        return [constraint for constraint in self.constraints if isinstance(constraint, Parity)]

    @model_validator(mode="after")
    def _says_something(self) -> Self:
        if not (self.components or self.constraints or self.selection):
            raise ValueError("is empty; add `constraints`, `components` or `selection`, or remove it")
        return self


class TaskFile(SideriusKeys):
    """task.yaml, or its companion merged into it."""

    without_rule = dict.fromkeys(SideriusKeys.model_fields, SIDERIUS_ONLY)

    metric: MetricEntry | None = None
    secondary_metrics: list[MetricEntry] | None = None
    data: Data | None = None
    task_health: Health | None = None
    evaluation: EvaluationSection | None = None
    rubrics: list[ConfigFile] | None = None
    evaluator: Evaluator | None = None
    candidates: dict[Text, Candidate] = Field(default={})
    baseline: Text | None = None
    references: Annotated[list[Text], Distinct] = Field(default=[])
    seeds: Annotated[list[Index], Field(min_length=1, max_length=1000), Distinct] = Field(default=[])
    gate: Gate = "all"
    pass_env: list[Variable] = Field(default=[])
    assume: Assumptions = Field(default={})
    protect: Annotated[list[Text], Distinct] = Field(default=[])

    @property
    def metric_entries(self) -> list[MetricEntry]:
        return [self.metric, *(self.secondary_metrics or [])] if self.metric else []

    @model_validator(mode="after")
    def _has_a_metric(self) -> Self:
        """Only a contract that compares outputs and ranks nothing can do without: its data may have no labels."""
        section = self.evaluation
        can_do_without = section and section.parities and not (section.selection or self.secondary_metrics)
        if self.metric is None and not can_do_without:
            raise ValueError("needs the key `metric`")
        return self

    @field_validator("evaluation", "task_health", mode="before")
    @classmethod
    def _is_not_left_blank(cls, value: Any) -> Any:
        if value is None or value == {}:
            raise ValueError("is empty; fill it in (are its lines indented?) or remove it")
        return value
