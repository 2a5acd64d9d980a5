"""The shape of validation.yaml and verifiers.yaml: CLIO Coder's formats, and our keys."""

import re
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import PurePosixPath
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, WithJsonSchema, model_validator

from pytest_evalcontract.contract.common import Closeness, ContractFile, Tolerance, ValidationCandidate
from pytest_evalcontract.contract.yaml.document import Map, Seq, as_tree
from pytest_evalcontract.contract.yaml.fields import (
    PROSE,
    Anything,
    Argv,
    Bound,
    Count,
    Direction,
    Distinct,
    Flag,
    Index,
    Integer,
    Matching,
    NotNegative,
    Positive,
    Strict,
    Text,
    Variable,
    at_most_bytes,
    optional,
    required,
)

CATALOG_TIMEOUT_MS = 900_000  # CLIO Coder refuses a verifiers.yaml with more
_DAY_MS = 86_400_000
_SHELLS = {"sh", "bash", "dash", "zsh", "ksh", "tcsh", "fish", "cmd", "command.com", "powershell", "pwsh"}
_NUMBER = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d{1,2})?"
_AMOUNT = rf"({_NUMBER}) ?([xX\u00d7%]?)"
_LIMIT = rf"(?!-)({_NUMBER})(?: ?(%))?(\s(?![\s%]*%).*)?"
_STARTS_PROSE = ("vs", "versus", "against", "from", "between", "across", "compared", "run-to-run")


def _inside(path: str) -> str:
    depth = 0
    for part in PurePosixPath(path).parts:
        depth += -1 if part == ".." else 1
        if depth < 0 or part == "/":
            raise ValueError("must be a relative path that stays inside the project")
    return path


def _no_shell(argv: list[str]) -> list[str]:
    if re.search(r"\s", argv[0]):
        raise ValueError("has whitespace in its program; give each argument as an entry of its own")
    if re.split(r"[/\\]", argv[0])[-1].lower().removesuffix(".exe") in _SHELLS:
        raise ValueError("must not start a shell; name the program or script itself")
    return argv


Line = Annotated[Text, at_most_bytes(4096)]
Key = Annotated[Text, at_most_bytes(256)]
InsidePath = Annotated[Text, at_most_bytes(512), AfterValidator(_inside)]
Program = Annotated[Argv, AfterValidator(_no_shell)]


class CheckTolerance(Closeness):
    keys: dict[str, Tolerance] = optional("Bounds and `combine` for single keys or variables.", {})

    def of(self, key: str) -> Closeness:
        """A key's own bounds and `combine` replace the general ones; `nonFinite` stays."""
        own = self.keys.get(key)
        return self if own is None else self.model_copy(update=dict(own))


class CheckConstraint(Strict):
    """A fixed limit on a number that a check prints."""

    example = '{component: order, op: ">=", threshold: 1.9}'

    component: Key = required("A key of the JSON object that the check prints.")
    op: Literal[">=", ">", "<=", "<"] = required("The comparison, in quotes.")
    threshold: Bound = required("The limit.")
    tolerance: Tolerance | None = optional("How far the limit is moved to the lenient side.")

    @property
    def item(self) -> str:
        """Its part of a test's name."""
        return f"{self.component}{self.op}{repr(self.threshold).removesuffix('.0')}"

    def __str__(self) -> str:
        return f"{self.component} {self.op} {repr(self.threshold).removesuffix('.0')}"


class Headroom(Strict):
    example = "{relative: 0.25}"
    relative: NotNegative = optional("The fraction by which the time may be exceeded.", 0.0)


class Budget(Strict):
    wall_ms: Positive = required("The time that one run may take.", alias="wallTimeMs")
    tolerance: Headroom | None = optional("Room above that time.")


class Seed(Strict):
    env: Variable = required("The environment variable to set.")
    value: Key = required("Its value.")


class Input(Strict):
    """A file, and the digest that it must have. Any other text there is a placeholder, which fails."""

    path: Text = required("The file.")
    sha256: Text | None = optional("The digest that it must have.")


def _path_alone(value: Any) -> Any:
    if not isinstance(value, Seq):
        return value
    return Seq((as_tree({"path": entry}, at) if isinstance(entry, str) else entry, at) for entry, at in value.placed())


class Against(Strict):
    example = "{reference: expected.json}, or the word `twice`"
    reference: InsidePath = required("The file to compare with.")


_ALWAYS = ("id", "description", "command", "cwd", "timeoutMs", "tags", "kind", "constraints")
_VERIFIER_KEYS = {
    "command": ((), ("runs", "proof")),
    "numeric-compare": (("reference", "tolerance"), ("runs", "inputs", "seed", "repeat", "provenance")),
    "perf-budget": ((), ("budget", "baseline", "tolerance")),
    "reproduce": (
        ("inputs", "compare", "tolerance"),
        ("environment", "seed", "units", "shapes", "repeat", "provenance"),
    ),
}


class Verifier(Strict):
    id: Annotated[
        Text, Matching(r"(?!frontend$)[a-z0-9][a-z0-9._:-]{0,63}", "up to 64 of a-z 0-9 . _ : - and not `frontend`")
    ] = required("The check's name.")
    description: Annotated[
        Text, at_most_bytes(512), Matching(r"(?!\s)[^\x00-\x1f\x7f]*(?<!\s)", "one trimmed line")
    ] = required("What it checks, in one line.")
    command: Program = required("The program and its arguments.")
    cwd: InsidePath = required("The folder that it runs in.")
    timeout_ms: Annotated[Count, Field(le=_DAY_MS)] = required("Its time limit.", alias="timeoutMs")
    tags: Annotated[
        list[Annotated[Text, Matching(r"[a-z0-9][a-z0-9._-]{0,31}", "up to 32 of a-z 0-9 . _ -")]],
        Field(max_length=16),
        Distinct,
    ] = optional("Not used here.", [])
    kind: Literal["command", "numeric-compare", "perf-budget", "reproduce"] = optional("How it is judged.", "command")
    runs: InsidePath | None = optional("A folder, each of whose subfolders is added to the command as one test.")
    proof: Anything = optional("Loads, but cannot be judged, so the run is `partial`.")
    reference: InsidePath | None = optional("A JSON file of the numbers that it must print.")
    tolerance: CheckTolerance | None = optional("How far the numbers may lie from their reference.")
    inputs: Annotated[
        list[Input], Field(max_length=256), BeforeValidator(_path_alone), WithJsonSchema({"type": "array"})
    ] = optional("Files that must not change.", [])
    seed: Seed | None = optional("An environment variable to set, as `{env, value}`.")
    repeat: Annotated[Count, Field(le=5)] = optional("Runs, up to 5, which must all pass.", 1)
    provenance: Annotated[list[Program], Field(min_length=1, max_length=8)] = optional(
        "Up to 8 commands whose output is recorded.", []
    )
    budget: Budget | None = optional("The time that one run may take, as `{wallTimeMs}`.")
    baseline: InsidePath | None = optional("A JSON file that holds `wallTimeMs`.")
    environment: Literal["worktree", "copy"] = optional("Where a `reproduce` check runs.", "worktree")
    compare: Annotated[
        Against | None,
        BeforeValidator(lambda value: None if value == "twice" else value),
        WithJsonSchema({"anyOf": [{"const": "twice"}, {"type": "object", "required": ["reference"]}]}),
    ] = optional("`twice` for a second run, or `{reference: FILE}`.")
    units: dict[str, Annotated[Text, at_most_bytes(64)]] = optional("The units that each metric must have.", {})
    shapes: dict[str, Annotated[list[Index], Field(max_length=16)]] = optional("Each metric's shape.", {})
    constraints: Annotated[list[CheckConstraint], Field(max_length=64)] = optional("Limits on what it prints.", [])

    @property
    def reference_file(self) -> str | None:
        return self.compare.reference if self.compare else self.reference

    @model_validator(mode="after")
    def _fits_its_kind(self) -> Self:
        needed, allowed = _VERIFIER_KEYS[self.kind]
        twice = self.kind == "reproduce" and "compare" in self.model_fields_set
        needed = tuple(key for key in needed if not (twice and key == "compare"))
        self.fit(f"kind `{self.kind}`", needed, (*_ALWAYS, *allowed, *(["compare"] if twice else [])))
        if self.proof is not None and self.runs:
            raise ValueError("takes `proof` or `runs`, not both")
        if self.kind == "perf-budget":
            if (self.budget is None) == (self.baseline is None):
                raise ValueError("needs exactly one of `budget` and `baseline`")
            if self.tolerance and self.budget:
                raise ValueError("takes `tolerance` only beside `baseline`; a `budget` holds its own")
            if self.tolerance:
                self.tolerance.fit("the `tolerance` of a time", ("relative",), ())
        if any((entry.sha256 is None) == (self.kind == "reproduce") for entry in self.inputs):
            raise ValueError("needs `inputs` as paths for numeric-compare, and as {path, sha256} for reproduce")
        for entry in self.inputs:
            _inside(entry.path)
        if self.environment == "copy" and not self.inputs:
            raise ValueError("has `environment: copy`, which needs at least one input")
        return self


class CatalogVerifier(Verifier):
    """A check in verifiers.yaml."""

    timeout_ms: Annotated[Count, Field(le=CATALOG_TIMEOUT_MS)] = required("Its time limit.", alias="timeoutMs")


class VerifiersFile(Strict):
    version: Annotated[Integer, Field(ge=1, le=2)] = required("1 allows only a check's first six keys.")
    checks: Annotated[list[CatalogVerifier], Field(max_length=128)] = required("The commands to run.")


class Runtime(Strict):
    kind: Literal["local", "slurm", "mpi", "other"] = required("Where the experiment is meant to run.")
    nodes: Count | None = optional("The number of nodes.")
    ranks: Count | None = optional("The number of ranks.")
    walltime: Line | None = optional("Not checked.")
    modules: Annotated[list[Line], Field(max_length=64)] = optional("The modules that should be loaded.", [])


class ValueRange(Strict):
    """The limits of a variable's values, both inclusive."""

    example = "{lower: 250, upper: 350}"

    lower: Bound | None = optional("The lowest value allowed.")
    upper: Bound | None = optional("The highest value allowed.")

    @model_validator(mode="after")
    def _is_a_range(self) -> Self:
        if self.lower is None and self.upper is None:
            raise ValueError("needs `lower`, `upper` or both")
        if self.lower is not None and self.upper is not None and self.lower > self.upper:
            raise ValueError("has `lower` above `upper`")
        return self

    def __str__(self) -> str:
        lower, upper = (repr(limit).removesuffix(".0") for limit in (self.lower, self.upper))
        if self.upper is None:
            return f"{lower} and above"
        return f"{upper} and below" if self.lower is None else f"{lower} to {upper}"


class Artifact(Strict):
    path: Line = required("The file or folder.")
    format: Line | None = optional("The format that its first bytes must match; by default its suffix's.")
    expected_dimensions: Annotated[dict[Key, Index], Field(max_length=256)] = optional(
        "Dimensions and their sizes.", {}
    )
    expected_attributes: Annotated[dict[Key, Line], Field(max_length=256)] = optional(
        "Attributes and their values.", {}
    )
    numerical_tolerances: Annotated[
        CheckTolerance | None,
        BeforeValidator(
            lambda value: None if value == {} else value, json_schema_input_type=CheckTolerance | dict[str, Any]
        ),
    ] = optional("How far values may lie from `reference`.")
    reference: Line | None = optional("The file to compare it with.")
    ignore: Annotated[list[Key], Field(max_length=256)] = optional("Patterns of variables that are not compared.", [])
    ranges: Annotated[dict[Key, ValueRange], Field(max_length=256)] = optional("The limits of variables' values.", {})
    preserve: Flag = optional("Not used here.", False)

    def ignores(self, variable: str) -> bool:
        return any(variable == pattern or fnmatchcase(variable, pattern) for pattern in self.ignore)


class Objective(Strict):
    example = "{check: bench, metric: step_ms, direction: lower}"

    check: Text = required("The id of the check that prints the number.")
    metric: Text = required("The number's name in that output.")
    direction: Direction = required("Which way is better.")
    trials: Annotated[Integer, Field(ge=6, le=10_000)] = optional("Pairs of runs before the first decision.", 10)
    max_trials: Annotated[Integer, Field(ge=6, le=100_000)] | None = optional(
        "The most pairs; by default 4 times `trials`."
    )

    @model_validator(mode="after")
    def _can_grow(self) -> Self:
        if self.max_trials is not None and self.max_trials < self.trials:
            raise ValueError("has `max_trials` below `trials`")
        return self


@dataclass(frozen=True)
class Threshold:
    """`1.2x` is a ratio, `20%` an improvement of 0.2, and a bare number a value of the objective."""

    kind: Literal["ratio", "improvement", "value"]
    amount: float
    text: str

    @classmethod
    def parse(cls, text: str) -> "Threshold":
        number, unit = re.findall(_AMOUNT, text)[0]
        if unit == "%":
            return cls("improvement", float(number) / 100, text)
        return cls("ratio" if unit else "value", float(number), text)


Amount = Annotated[Text, Matching(_AMOUNT, "a ratio (1.2x), an improvement (20%) or a value of the objective")]


class Thresholds(Strict):
    minimum: Amount = required("What a candidate must reach to be confirmed.")
    target: Amount | None = optional("A better result, which is only reported.")
    stretch: Amount | None = optional("A better one still.")

    def tiers(self) -> dict[str, Threshold]:
        return {tier: Threshold.parse(text) for tier, text in self.written().items()}


class MetricLimit(Strict):
    semantics: Literal["relative", "absolute"] = required("Whether `tolerance` is a fraction or a distance.")
    tolerance: Annotated[Text, Matching(_LIMIT, "a number such as 5% or 1e-12, which prose may follow")] = required(
        "A number or a percentage."
    )

    def as_tolerance(self) -> Closeness:
        number, percent, _ = re.findall(_LIMIT, self.tolerance)[0]
        return Closeness.model_validate({self.semantics: float(number) / (100 if percent else 1)})

    @model_validator(mode="after")
    def _number_means_what_it_says(self) -> Self:
        number, percent, prose = re.findall(_LIMIT, self.tolerance)[0]
        if self.semantics == "absolute" and percent:
            raise ValueError("has a percentage, which needs `semantics: relative`")
        word = next(iter(prose.lower().split()), "").strip("().,")
        if prose.strip() and not percent and word not in (*_STARTS_PROSE, self.semantics):
            raise ValueError(
                f"has `{prose.strip()[:40]}` after {number}, which may be a unit, and none is converted; write the "
                "plain number, and put any remark after `vs` or in a comment"
            )
        return self


class Tool(Strict):
    """A command, and text that its output must hold."""

    example = '{command: [gcc, --version], contains: ") 13.2."}'

    command: Argv = required("The command to run.")
    contains: Line = required("Text that it must print.")


class Environment(Strict):
    """Pins that must hold. Prose in their place is advice."""

    python: Text | None = optional('A version prefix such as `3.12`, or a specifier such as `">=3.12"`.')
    packages: dict[str, Text] = optional("A version prefix or a specifier for each package.", {})
    cpu: Text | None = optional("Part of the processor's name.")
    gpu: Text | None = optional("Part of the GPU's name, as torch gives it.")
    tools: Annotated[dict[Key, Tool], Field(max_length=64)] = optional("A `{command, contains}` for each tool.", {})
    notes: Text | None = optional("Advice.")


def _prose_as_notes(value: Any) -> Any:
    return {"notes": value} if isinstance(value, str) else value


def _labelled_inputs(value: Any) -> Any:
    """`{mesh: FILE, sha256: HEX}` or `{mesh: {path, sha256}, ...}` as a list of `{path, sha256}`."""
    if not isinstance(value, Map):
        return _path_alone(value)
    labels = [key for key in value if key != "sha256"]
    if "sha256" in value and len(labels) != 1:
        raise ValueError("has one `sha256` but not one file; write each as `label: {path: FILE, sha256: HEX}`")
    entries = Seq()
    for label in labels:
        entry, at = value[label], value.places[label]
        if not isinstance(entry, Map):
            entry = as_tree({"path": entry} | {key: value[key] for key in value if key == "sha256"}, at)
        entries.put(entry, at)
    return entries


def _blank_as_default(value: Any) -> Any:
    if not isinstance(value, Map):
        return value
    return {name: Map(value.places[name]) if entry is None else entry for name, entry in value.items()}


class ValidationFile(ContractFile, Strict):
    """validation.yaml in either dialect, or its companion merged into it."""

    without_rule = dict.fromkeys(("task", "validators", "notes", "outcome", "verdicts", "dead_ends"), PROSE)

    checks: Annotated[list[Verifier], Field(max_length=128)] = optional("The commands to run.", [])
    objective: Objective | None = optional("The number to improve.")
    thresholds: Thresholds | None = optional("How much the objective must improve.")
    metrics: Annotated[dict[Key, MetricLimit], Field(max_length=256)] = optional(
        "Tolerances for what the objective's check prints.", {}
    )
    candidates: Annotated[
        dict[Text, ValidationCandidate],
        BeforeValidator(_blank_as_default, json_schema_input_type=dict[str, ValidationCandidate | None]),
    ] = optional("What is compared, by name; by default the working tree alone.", {})
    scope: Annotated[list[InsidePath], Field(min_length=1)] | None = optional(
        "All the files that a candidate may change."
    )
    inputs: Annotated[list[Input], BeforeValidator(_labelled_inputs), WithJsonSchema({"type": ["object", "array"]})] = (
        optional("Files with checksums.", [])
    )
    artifacts: Annotated[list[Artifact], Field(max_length=256)] = optional("Result files to inspect.", [])
    environment: Annotated[
        Environment | None, BeforeValidator(_prose_as_notes, json_schema_input_type=str | Environment)
    ] = optional("Versions, tools and hardware that must be present.")
    runtime: Runtime | None = optional("Where the experiment is meant to run.")
    dead_ends: list[Anything] = optional("Ideas that were rejected, which are shown with the verdict.", [])
    version: Annotated[Integer, Field(ge=1, le=1)] | None = optional("The number 1.")
    experiment: Line | None = optional("A name.")
    task: Line | None = optional("Advice, in prose.")
    outcome: Line | None = optional("Advice, in prose.")
    validators: Annotated[list[Line], Field(max_length=128)] = optional("Advice, in prose.", [])
    verdicts: dict[Literal["confirmed", "refuted", "inconclusive"], Line] = optional("Advice, in prose.", {})
    notes: Annotated[Text, at_most_bytes(16_384)] | None = optional("Advice, in prose.")
