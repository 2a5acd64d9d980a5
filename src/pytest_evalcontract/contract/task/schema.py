"""The shape of task.yaml and of the files that it names: SIDERIUS's format, and our keys."""

from collections.abc import Iterable
from pathlib import PurePath
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Discriminator, Field, PrivateAttr, Tag, field_validator, model_validator

from pytest_evalcontract.contract.common import Candidate, Closeness, ContractFile, Device, Tolerance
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
    Strict,
    Text,
    TextOrList,
    Variable,
    number_or_name,
    optional,
    required,
)

from .health import Health
from .siderius import Code, ConfigFile, SideriusKeys

Prose = Annotated[Text, Field(max_length=1000)]
Version = Annotated[Text, Matching(r"[A-Za-z0-9][A-Za-z0-9._-]{0,39}", "up to 40 letters, digits, dots, _ or -")]
Confidence = Annotated[Number, Field(gt=0.5, le=0.999)]
SetName = Annotated[Text, Matching(r"[A-Za-z0-9][A-Za-z0-9._-]{0,59}", "up to 60 letters, digits, dots, _ or -")]
EACH_SET = "set"  # as a column of `each`
LATENCY = "inference_latency_ms"
CALL_MS = "call_ms"
PEAK_RSS = "peak_rss_bytes"
QUANTILES = {"median": 0.5, "p95": 0.95, "p99": 0.99}  # by the `statistic` that names each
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
    name: Name = required("Its name in a judge's reply.")
    description: Prose = required("What the judge is to look for.")
    weight: Annotated[Positive, Field(le=100)] = required("Its weight in a row's score, up to 100.")


class Rubric(Node):
    schema_version: Literal["siderius.rubric/v1"] = required("The format of the file.")
    id: Name = required("The rubric's name.")
    version: Version = required("Its version; a contract may declare each id and version only once.")
    scale_min: Integer = required("The lowest score, an integer.")
    scale_max: Integer = required("The highest score, 1 to 100 above the lowest.")
    criteria: Annotated[list[Criterion], Field(min_length=1, max_length=32)] = required("1 to 32 things to score.")

    @model_validator(mode="after")
    def _is_usable(self) -> Self:
        if not 1 <= self.scale_max - self.scale_min <= 100:
            raise ValueError("needs a `scale_max` that is 1 to 100 above `scale_min`")
        if len({criterion.name for criterion in self.criteria}) < len(self.criteria):
            raise ValueError("repeats the name of a criterion")
        return self


class RubricName(Node):
    example = "{id: helpfulness, version: v1}"
    id: Name = required("The `id` in a file that `rubrics` lists.")
    version: Version = required("The `version` in that file.")
    sha256: Sha256 | None = optional("The digest that the rubric must have.")


class Prices(Node):
    example = "{input: 0.15, output: 0.6}"

    input: Annotated[Number, Field(ge=0, le=1e9)] = required("The price of the prompt's tokens.")
    output: Annotated[Number, Field(ge=0, le=1e9)] = required("The price of the reply's tokens.")


class Endpoint(Node):
    """One judge of a panel. The key is named by its environment variable, never written in the contract."""

    base_url: Annotated[
        Text, Matching(r"https?://[^\s@?#]+", "an http(s) address without credentials or a query", echo=False)
    ] = required("The address of an OpenAI-compatible API.")
    model: Text = required("The model to ask there.")
    api_key_env: Variable | None = optional("The environment variable that holds the API key.")
    price_per_million_tokens: Prices | None = optional("Its `input` and `output` prices, in any one currency.")


class JudgeCheck(Node):
    """Responses with known verdicts. A judge that always says the same has a kappa of 0, which must not pass."""

    example = "{path: known.csv, min_kappa: 0.6}"

    path: Text = required("A file of responses with known verdicts.")
    min_kappa: Annotated[Number, Field(gt=0, le=1)] = required("The least Cohen's kappa with those verdicts.")


class Judge(Node):
    rubric: RubricName = required("The `id` and `version` of a file that `rubrics` lists.")
    panel: Annotated[list[Endpoint], Field(min_length=1, max_length=16)] = required("1 to 16 distinct judges.")
    concurrency: Annotated[Count, Field(le=256)] = optional("Calls in flight, over the whole panel.", 16)
    retries: Annotated[Index, Field(le=10)] = optional("Retries after a 429, a 5xx, a timeout or a lost connection.", 3)
    timeout_seconds: Positive = optional("The time limit for each attempt.", 120.0)
    max_tokens: Count = optional("The limit for each reply; a reasoning model needs more.", 1024)
    pairwise: Flag = optional("Compare each answer with the baseline's, in place of scoring it.", False)
    check: JudgeCheck | None = optional("Responses with known verdicts, which the panel must agree with.")
    context: Annotated[list[Text], Distinct] = optional("More columns of the answer to show, such as its sources.", [])

    @model_validator(mode="after")
    def _is_complete(self) -> Self:
        if "check" in self.model_fields_set and self.check is None:
            raise ValueError("has an empty `check`; give it `path` and `min_kappa`, or remove it")
        if self.context and self.pairwise:
            raise ValueError("has `context`, which a `pairwise` judge is not shown; score each arm, and compare those")
        if len({endpoint.price_per_million_tokens is None for endpoint in self.panel}) > 1:
            raise ValueError("has `price_per_million_tokens` for only some judges; give a free one the prices 0")
        return self


class MetricEntry(Strict):
    example = "{id: accuracy}"

    id: MetricId | None = optional("The name of a built-in metric, or one of your own.")
    direction: Direction | None = optional("Which way is better; a built-in metric needs none.")
    of: Text | None = optional("The built-in metric to compute, when `id` is a name of your own.")
    function: Reference | None = optional("Your own function, called as `function(y_true, y_pred, **kwargs)`.")
    prediction: Text | None = optional("The column of the answers that it reads, if not `prediction`.")
    label: Text | None = optional("The column of the data that is its truth, if not `data.label`.")
    kwargs: Keywords = optional("The parameters of a built-in metric, or of `function`.", {})
    input: Literal["labels", "probabilities", "positive_probability"] = optional("What `y_pred` holds.", "labels")
    columns: Annotated[list[Text], Distinct] = optional("Columns of the data for `function`.", [])
    per_row: Flag = optional("Whether `function` returns one number for each row.", False)
    finish: Reference | None = optional(
        "Gives the value as `finish(totals)`, from the sums of the statistics that `function` returns for each row."
    )
    statistic: Literal["mean", "sum", "median", "p95", "p99"] = optional(
        "How numbers for each row give one value.", "mean"
    )
    pass_at: Count | None = optional("With `samples`: the chance that any of so many answers to a row is right.")
    pass_all: Count | None = optional("With `samples`: the chance that all of so many answers to a row are right.")
    key: Text | None = optional("Its name among finished values, scores or the predictions' columns, if not `id`.")
    judge: Judge | None = optional("The language models that score each row.")
    where: dict[str, Text] = optional("Score only the rows that match every `COLUMN: VALUE`.", {})
    by: Text | None = optional("A column whose values divide the rows into groups, each with a value.")
    reduce: Literal["worst", "mean", "gap"] = optional("How the groups of `by` give one value.", "worst")
    test_sets: OneOrMore = optional("The test sets that it is taken in; by default all.", [])
    declaration: Text | None = optional("A SIDERIUS file that gives `id` and `direction`.")
    implementation: Code | None = optional("SIDERIUS's code for the metric, which is never imported.")
    scoreability_contracts: dict[str, Code] = optional("SIDERIUS's checks, which are never imported.", {})

    @property
    def name(self) -> str:
        """The built-in, or the hook's metric, that computes it."""
        return self.of or str(self.id)

    @property
    def finished_key(self) -> str:
        """Its entry among finished values."""
        return self.key or str(self.id)

    def is_taken_in(self, test_set: str) -> bool:
        return not self.test_sets or test_set in self.test_sets

    @property
    def draws(self) -> int | None:
        """The k of `pass_at` or `pass_all`."""
        return self.pass_at or self.pass_all

    @property
    def code(self) -> list[str]:
        """The references to the user's code that computes it."""
        return [reference for reference in (self.function, self.finish) if reference]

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
        if idle := sorted(given & {"columns", "per_row", "finish"}) if not self.function else None:
            raise ValueError(f"has `{idle[0]}`, which needs `function`")
        if idle := sorted(given & {"per_row", "statistic"}) if self.finish else None:
            raise ValueError(f"has `{idle[0]}`, but `finish` already makes the value of the rows' numbers; keep one")
        if "reduce" in given and not self.by:
            raise ValueError("has `reduce`, which needs `by`")
        if self.reduce == "gap" and self.direction == "higher":
            raise ValueError("has `reduce: gap`, of which lower is better; remove `direction`")
        if "statistic" in given and self.function and not self.per_row:
            raise ValueError("has `statistic`, which needs a number for each row; set `per_row: true`")
        if twice := sorted(self.kwargs.keys() & set(self.columns)):
            raise ValueError(f"gives `{twice[0]}` both in `columns` and in `kwargs`; keep one")
        if self.key and (idle := sorted(given & {"prediction", "label"})):
            raise ValueError(f"has `{idle[0]}`, but `key` names a number that is already computed; keep one")
        if self.pass_at and self.pass_all:
            raise ValueError("has both `pass_at` and `pass_all`; give each a metric of its own")
        return self


class Data(Strict):
    example = "{path: validation.csv, id: sample_id, label: label}"

    path: Text | None = optional("The file that holds the truth, or a folder of shards, of class folders or of masks.")
    sha256: Sha256 | None = optional("The digest that the file or folder at `path` must have.")
    public: Text | None = optional(
        "A file, or a folder of files named by id, to give to a system in place of the data."
    )
    id: TextOrList | None = optional("The column or columns that join predictions to the truth; by default, position.")
    label: Text | None = optional("The column of true values.")
    files: Annotated[list[Text], Distinct] = optional(
        "Columns of paths, which start at the folder that holds the data. A system gets them as absolute paths.", []
    )
    features: Annotated[list[Text], Field(min_length=1), Distinct] | None = optional(
        "The columns that a model is run on; by default all but the id and hidden ones."
    )
    classes: Annotated[list[Text], Field(min_length=2), Distinct] | None = optional(
        "All labels, in the order of indexes and score arrays; by default the data's, sorted."
    )
    positive: Text | None = optional("The class of `precision`, `recall` and `f1`; by default `1` or `true`.")
    task: Text | None = optional("How labels and answers are read; by default, as the metrics imply.")
    weight: Text | None = optional("A column of weights, which are finite and not negative.")
    cluster: Text | None = optional("A column that says which rows belong together, for `confidence`.")
    ignore: list[Marker] = optional("Labels that mark a row, token or pixel as unlabelled, such as `[-100]`.", [])
    private: list[Text] = optional("Columns to hide from systems and to keep out of the report.", [])
    runtime_kwargs: Text = optional("The column of per-sample arguments.", "runtime_kwargs")
    _other_labels: tuple[str, ...] = PrivateAttr(default=())

    @property
    def labels(self) -> list[str]:
        """Every column of true values, also those that metrics name."""
        return [name for name in dict.fromkeys((self.label, *self._other_labels)) if name]

    def with_labels(self, others: Iterable[str]) -> Self:
        data = self.model_copy()
        data._other_labels = tuple(others)
        return data

    def is_own_label(self, label: str | None) -> bool:
        """Whether a metric's `label` leaves it with this truth."""
        return label is None or label.casefold() == (self.label or "").casefold()

    @property
    def id_columns(self) -> list[str]:
        return [self.id] if isinstance(self.id, str) else self.id or []

    @property
    def has_file(self) -> bool:
        """Without one, the rows are those of the candidates' own tables or logs."""
        return bool(self.path or self.public)

    def with_columns_of_folder(self) -> Self:
        """A `path` without a suffix and without `label` is a folder of samples, which has `id` and `label`."""
        if self.labels or not self.path or PurePath(self.path).suffix:
            return self
        return self.model_copy(update={"id": self.id or "id", "label": "label"})


class SetData(Data):
    example = "{path: night.csv, share: 2}"

    share: Positive = optional("Its weight in a metric's mean over the sets.", 1.0)


class DataSection(Data):
    test_sets: Annotated[dict[SetName, SetData], Field(min_length=1, max_length=500)] = optional(
        "Named test sets, each of which overrides the other keys of `data`.", {}
    )

    def of_set(self, name: str) -> "DataSection":
        """As a contract with this set alone would have it."""
        own = self.test_sets[name]
        keys = own.model_fields_set - {"share"}
        merged = self.model_copy(update={key: getattr(own, key) for key in keys} | {"test_sets": {}})
        merged.model_fields_set.discard("test_sets")
        merged._at, merged._places = own.at, self._places | {key: own.place(key) for key in keys}
        return merged


class Evaluator(Strict):
    validate_command: Argv | None = optional("A command that first checks `{predictions}`.", alias="validate")
    command: Argv = required("The command that scores `{predictions}`, and prints finished values.")
    timeout_seconds: Positive = optional("The time limit for each of the two commands.", 3600.0)

    @model_validator(mode="after")
    def _is_given_the_predictions(self) -> Self:
        for key, argv, verb in ("command", self.command, "score"), ("validate", self.validate_command, "check"):
            if argv and not any("{predictions}" in part for part in argv):
                raise ValueError(f'has a `{key}` without "{{predictions}}", the file that it must {verb}')
        return self


class Protocol(Strict):
    """How a model is run for a measurement."""

    input_shape: Annotated[list[Count], Field(min_length=1, max_length=8)] | None = optional(
        "The shape of one input tensor, including the batch."
    )
    inputs: Reference | None = optional("A reference to the input, or to a function that returns it.")
    batch_size: Count | None = optional("Rows of the data in each call, which is made as for predictions.")
    warmup: Annotated[Index, Field(le=1000)] = optional("First calls that are left out.", 10)
    repeats: Annotated[Count, Field(le=1_000_000)] = optional("Timed calls; more where a tail is compared.", 50)
    timeout_seconds: Annotated[Positive, Field(le=3600)] = optional("The limit for all calls together.", 300.0)
    device: Device = optional("Where the model runs; `auto` follows the candidate's `device`.", "auto")
    dtype: Literal["float16", "bfloat16", "float32", "float64", "int32", "int64"] | None = optional(
        "The type of the `input_shape` tensor; by default `float32`."
    )
    threads: Count | None = optional("Threads of torch, ONNX Runtime, BLAS or OpenMP; by default unchanged.")
    statistic: Literal["median", "p95", "p99"] = optional("How the calls' times give one value.", "median")
    rows: Literal["first", "all"] | None = optional("The batches to time; by default `all`.")

    @property
    def is_tail(self) -> bool:
        return self.statistic != "median"

    @property
    def chosen_repeats(self) -> int | None:
        """`repeats` if it is written. The comparison of a tail has a default of its own."""
        return self.repeats if "repeats" in self.model_fields_set else None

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
    lower: Number = required("The lower end of the range.")
    upper: Number = required("The upper end of the range.")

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
    kind: Text = required("`metric`, `measurement` or `rubric`.")
    id: Name = required("The name that constraints and ranking terms use.")
    meaning: Prose | None = optional("What it is, in prose.")
    metric: MetricId | None = optional("The id of a declared metric.")
    units: Annotated[Text, Field(max_length=128)] | None = optional("A metric's units, for the report.")
    range: Range | None = optional("Its `lower` and `upper` ends, which describe it and are never enforced.")
    measurement: Text | None = optional("What is measured, such as `model_bytes`.")
    direction: Direction | None = optional("Which way a measurement is better.")
    protocol: Protocol | None = optional("How the model is called for a measurement.")
    rubric: RubricName | None = optional("A rubric's `id` and `version`, and perhaps its `sha256`.")

    @model_validator(mode="after")
    def _fits_its_kind(self) -> Self:
        if self.kind in _COMPONENT_KEYS:
            needed, allowed = _COMPONENT_KEYS[self.kind]
            self.fit(f"kind `{self.kind}`", needed, ("kind", "id", "meaning", *allowed))
        return self


class Constraint(Strict):
    example = '{component: accuracy, op: ">=", threshold: 0.9}'

    component: Text = required("What is limited: a metric's id, or a component's.")
    op: Literal[">=", ">", "<=", "<"] = required("The comparison, in quotes.")
    threshold: Annotated[float | str, BeforeValidator(number_or_name)] = required(
        "A number, `baseline`, or the name of a reference."
    )
    tolerance: Tolerance | None = optional("How far the limit is moved to the lenient side.")
    factor: Positive = optional("Scales the other candidate's value: 0.5 means half of it.", 1.0)
    confidence: Confidence | None = optional(
        "Decide on an interval for the value, or for the paired difference, at this level."
    )
    on_inconclusive: Literal["fail", "warn"] = optional("What an undecided rule does.", "fail")
    each: OneOrMore = optional(
        "Columns in each of whose slices the rule must hold; `set` for test sets, `category` for boxes and masks.",
        [],
    )
    min_rows: Count | None = optional("Slices with fewer rows are pooled; by default 1, or 20 under `confidence`.")
    _is_early: bool = PrivateAttr(default=False)

    @property
    def is_early(self) -> bool:
        """Whether it is judged on a part of the rows, and more can follow."""
        return self._is_early

    def at_early_look(self, confidence: float) -> Self:
        rule = self.model_copy(update={"confidence": confidence})
        rule._is_early = True
        return rule

    @property
    def is_paired(self) -> bool:
        return isinstance(self.threshold, str)

    @property
    def is_floor(self) -> bool:
        return self.op.startswith(">")

    @property
    def subject(self) -> str:
        """What stays the same while its limit is edited."""
        return f"{self.component} {self.op}" + (f" {self.threshold}" if self.is_paired else "")

    @property
    def limit_text(self) -> str:
        if not isinstance(self.threshold, str):
            return repr(self.threshold).removesuffix(".0")
        return self.threshold if self.factor == 1 else f"{self.factor!r}*{self.threshold}"

    def within_a_set(self) -> Self:
        return self.model_copy(update={"each": [column for column in self.each if column != EACH_SET]})

    def __str__(self) -> str:
        slices = f" in each {' and '.join(self.each)}" if self.each else ""
        return f"{self.component} {self.op} {self.limit_text}{slices}"

    @model_validator(mode="after")
    def _has_no_idle_key(self) -> Self:
        if self.min_rows and not self.each:
            raise ValueError("has `min_rows`, which needs `each`")
        if not self.is_paired:
            self.fit("a fixed threshold", (), tuple(type(self).model_fields.keys() - {"factor"}))
        return self


class Parity(Strict):
    """The constraint that a candidate's outputs are those of the baseline or of a reference."""

    example = "{outputs: baseline, tolerance: {absolute: 1e-4}}"

    outputs: Text = required("`baseline`, or the name of a reference.")
    tolerance: Closeness | None = optional("How far each number may lie from the other's; by default not at all.")

    def __str__(self) -> str:
        return f"outputs == {self.outputs}"


def _sort_of_constraint(value: Any) -> str:
    is_parity = isinstance(value, Parity) or (isinstance(value, dict) and "outputs" in value)
    return "Parity" if is_parity else "Constraint"


AnyConstraint = Annotated[
    Annotated[Constraint, Tag("Constraint")] | Annotated[Parity, Tag("Parity")], Discriminator(_sort_of_constraint)
]


class Term(Range):
    component: Text = required("A metric's id, or a component's.")
    weight: Positive = required("Its weight in the mean of the terms.")
    out_of_range: Literal["clip", "refuse"] = required("`clip` takes the nearest end; `refuse` gives no score.")


class FormulaParams(Node):
    terms: Annotated[list[Term], Field(min_length=1)] = required("The ranking terms.")


class Formula(Node):
    family: Literal["weighted_sum"] = required("The form of the formula.")
    params: FormulaParams = required("Holds its `terms`.")


class Ranking(Node):
    example = "{kind: primary}"

    kind: Literal["primary", "formula"] = required("Rank by the primary metric, or by `formula`.")
    formula: Formula | None = optional("A weighted sum of components.")

    @model_validator(mode="after")
    def _fits_its_kind(self) -> Self:
        keys = {
            "primary": (),
            "formula": ("formula",),
            "rubric_balance": ("rubric", "guidance", "deterministic_ranking"),
        }
        self.fit(f"kind `{self.kind}`", keys[self.kind], ("kind", "confidence"))
        return self


class Selection(Ranking):
    kind: Literal["primary", "formula", "rubric_balance"] = required("What ranks.")  # type: ignore[assignment]
    rubric: RubricName | None = optional("For `rubric_balance`: a rubric, as advice.")
    guidance: Prose | None = optional("For `rubric_balance`: advice in prose.")
    deterministic_ranking: Ranking | None = optional("For `rubric_balance`: a `primary` or `formula` selection.")
    confidence: Confidence | None = optional("Say which candidates are shown to be behind the winner, at this level.")


class EvaluationSection(Strict):
    schema_version: Literal["siderius.evaluation/v1"] = optional("SIDERIUS's format.", "siderius.evaluation/v1")
    components: Annotated[list[Component], Field(min_length=1, max_length=32)] = optional(
        "Measurements, rubrics and renamed metrics.", []
    )
    constraints: Annotated[list[AnyConstraint], Field(max_length=64)] = optional("The limits to meet.", [])
    selection: Selection | None = optional("How eligible candidates are ranked.")
    component_kinds: dict[str, Code] = optional("SIDERIUS's custom kinds, which load as advice.", {})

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


class TaskFile(ContractFile, SideriusKeys):
    """task.yaml, or its companion merged into it."""

    without_rule = dict.fromkeys(SideriusKeys.model_fields, SIDERIUS_ONLY)

    extends: OneOrMore = optional("A file, or a list of files, to inherit keys from; this file wins.", [])
    metric: MetricEntry | None = optional("The primary metric.")
    secondary_metrics: list[MetricEntry] | None = optional(
        "More metrics, which block only if a rule or a term names them."
    )
    data: DataSection | None = optional("The right answers.")
    task_health: Health | None = optional("Checks that the predictions are valid.")
    evaluation: EvaluationSection | None = optional("At least one of `components`, `constraints` and `selection`.")
    rubrics: list[ConfigFile] | None = optional("A `{config: FILE}` for each rubric file.")
    evaluator: Evaluator | None = optional("An outside program that scores the predictions.")
    candidates: dict[Text, Candidate] = optional("What is evaluated, by name.", {})
    references: Annotated[list[Text], Distinct] = optional("More candidates to compare with, such as a release.", [])
    seeds: Annotated[list[Index], Field(min_length=1, max_length=1000), Distinct] = optional(
        "What replaces `{seed}` in candidates.", []
    )
    samples: Annotated[Count, Field(le=1000)] = optional("How many times each row is answered, up to 1,000.", 1)
    stop_early: Flag = optional("Whether to stop asking for answers once the verdict is decided.", False)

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
