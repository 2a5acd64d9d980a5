"""What both kinds of contract spell alike: tolerances, candidates and the gate."""

import posixpath
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Discriminator, Field, Tag, WithJsonSchema, model_validator

from .yaml.fields import (
    Argv,
    Count,
    Distinct,
    Flag,
    Index,
    Keywords,
    Node,
    NotNegative,
    Positive,
    Reference,
    Revision,
    Strict,
    Text,
    Variable,
    optional,
)

SOURCES = ("predictions", "metrics", "scores", "model", "predict", "command")
# These say how a system is called, and not what it answers.
SCHEDULING = {"isolate", "timeout_seconds", "concurrency", "cache", "retries", "shards"}
Device = Literal["auto", "cpu", "cuda"]


FlagOrPaths = Annotated[
    Annotated[Flag, Tag("flag")] | Annotated[list[Text], Field(min_length=1), Tag("paths")],
    Discriminator(lambda value: "paths" if isinstance(value, list) else "flag"),
]


class Tolerance(Strict):
    """How far a value may lie from its limit or reference. Bounds are never added together."""

    example = "{absolute: 0.01} or {relative: 0.05}"

    absolute: NotNegative | None = optional("The distance by which a value may miss its target.")
    relative: NotNegative | None = optional("The fraction of the target's magnitude by which it may miss.")
    ulp: Annotated[Index, Field(le=2**53 - 1)] | None = optional("The steps between floats by which it may miss.")
    combine: Literal["all", "any"] = optional("Whether `all` of the bounds must hold, or `any` one is enough.", "all")

    @model_validator(mode="after")
    def _has_a_bound(self) -> Self:
        if not self.bounds():
            raise ValueError("needs at least one of `absolute`, `relative` and `ulp`")
        return self

    def bounds(self) -> dict[str, float]:
        named = {"absolute": self.absolute, "relative": self.relative, "ulp": self.ulp}
        return {name: bound for name, bound in named.items() if bound is not None}

    def __str__(self) -> str:
        joiner = " and " if self.combine == "all" else " or "
        return joiner.join(f"{name} {bound}" for name, bound in self.bounds().items())


class Closeness(Tolerance):
    """A tolerance between a result and its reference."""

    non_finite: Literal["fail", "match"] = optional(
        "With `match`, NaN and infinity pass where both sides agree.", "fail", alias="nonFinite"
    )


def _with_plain_paths(entry: dict[str, Any]) -> dict[str, Any]:
    """`./m.py` is `m.py`."""
    return {key: posixpath.normpath(value) if isinstance(value, str) else value for key, value in entry.items()}


class BaseCandidate(Strict):
    """Where a candidate's code comes from, and what its commands are given."""

    git: Revision | None = optional("The revision that its code and files come from; by default the working tree.")
    setup: Argv | None = optional("A command to run first, in the checkout of `git`.")
    env: dict[Variable, Text] = optional("Environment variables to set for its programs and its worker.", {})
    timeout_seconds: Positive = optional("The time limit of `setup`.", 3600.0)

    def has_entry_of(self, other: Self) -> bool:
        """Whether both name one system, so that their results cannot differ but by chance."""
        ours, theirs = (entry.written(exclude=SCHEDULING | {"produced_by"}) for entry in (self, other))
        return _with_plain_paths(ours) == _with_plain_paths(theirs)

    @model_validator(mode="after")
    def _setup_has_a_checkout(self) -> Self:
        if self.setup and not self.git:
            raise ValueError("has `setup`, which runs in the checkout of a revision; add `git`")
        return self


class ValidationCandidate(BaseCandidate):
    """A candidate of a validation contract."""

    args: list[Text] = optional("Arguments to add to every check's command.", [])


class Candidate(BaseCandidate):
    """A candidate of a task contract."""

    example = "{predictions: predictions.csv}"

    predictions: Text | None = optional("A file of predictions.")
    metrics: Text | None = optional("A file of finished values, which another tool computed.")
    scores: Text | None = optional("A table of finished numbers for each row; `data` then needs no `path`.")
    model: Reference | None = optional("The builder: a function or class that returns the model.")
    checkpoint: Text | None = optional("The weights to load, or an ONNX file to run.")
    predict: Reference | None = optional("A function that makes the predictions, with or without a `model`.")
    command: Argv | None = optional("A program that writes predictions to `{output}`, or files to `{output_dir}`.")
    kwargs: Keywords = optional("Keyword arguments for the builder, or else for `predict`.", {})
    row_kwargs: list[Text] = optional("The per-sample arguments that it takes.", [])
    batch_size: Count | None = optional(
        "Rows in a call; by default 256, or 1 with `concurrency`, or all for a `predict` that is not asked in parts."
    )
    concurrency: Annotated[Count, Field(le=256)] | None = optional("Calls of `predict` in flight at once, up to 256.")
    device: Device = optional("Where the model runs.", "auto")
    produced_by: Text | None = optional("The language model that wrote the answers, which must not judge them.")
    timeout_seconds: Positive = optional("Limits `setup`, a `command` and, if written, a worker.", 3600.0)
    isolate: Flag = optional(
        "`false` keeps `model` or `predict` in pytest's process, as a mock or debugger needs.", True
    )
    cache: FlagOrPaths = optional(
        "`true` reuses answers until a file changes; a list names the files that count.", False
    )
    retries: Annotated[Index, Field(le=20)] = optional("Further attempts at a call that raised, with backoff.", 0)
    shards: Annotated[Count, Field(le=1024)] = optional("How many test items share the rows, for xdist to spread.", 1)

    @property
    def sources(self) -> list[str]:
        return [key for key in SOURCES if getattr(self, key)]

    @property
    def named_files(self) -> list[str]:
        """Its results and its weights."""
        return [name for name in (self.predictions, self.metrics, self.scores, self.checkpoint) if name]

    def writes_to(self, placeholder: str) -> bool:
        return any(f"{{{placeholder}}}" in part for part in self.command or ())

    @property
    def names_predictions(self) -> bool:
        return bool(self.predictions or self.predict or self.command)

    @property
    def is_onnx(self) -> bool:
        """Whether ONNX Runtime runs its checkpoint, which it does if nothing else gives results."""
        return not self.sources and (self.checkpoint or "").lower().endswith(".onnx")

    @property
    def has_model(self) -> bool:
        return bool(self.model) or self.is_onnx

    @property
    def is_runnable(self) -> bool:
        """Whether there is a model or a function to call."""
        return self.has_model or bool(self.predict)

    @property
    def uses_fixture(self) -> bool:
        return any(reference and reference.startswith("fixture:") for reference in (self.model, self.predict))

    @property
    def has_timeout(self) -> bool:
        """Whether `timeout_seconds` is written, and so limits building and all predictions together."""
        return "timeout_seconds" in self.model_fields_set

    @property
    def runs_in_worker(self) -> bool:
        """Whether its `model` or `predict` gets a process of its own."""
        return self.is_runnable and not self.uses_fixture and (self.isolate or bool(self.git))

    @model_validator(mode="after")
    def _can_be_isolated(self) -> Self:
        if "isolate" not in self.model_fields_set:
            return self
        if not self.is_runnable:
            raise ValueError("has `isolate`, which needs `model` or `predict`")
        if self.isolate and self.uses_fixture:
            raise ValueError("cannot combine `fixture:` with `isolate`: a fixture lives in pytest's own process")
        if not self.isolate and not self.uses_fixture and (self.git or self.has_timeout or self.env):
            cause = "git" if self.git else "timeout_seconds" if self.has_timeout else "env"
            raise ValueError(f"has `isolate: false`, but `{cause}` needs a worker process; remove one")
        return self

    @model_validator(mode="after")
    def _has_a_fingerprint(self) -> Self:
        if self.uses_fixture and (self.cache or self.shards > 1):
            raise ValueError(f"has `{'cache' if self.cache else 'shards'}`, but a `fixture:` has no fingerprint")
        if isinstance(self.cache, list) and (self.command or not self.runs_in_worker):
            raise ValueError("lists files under `cache`, but only what a worker reads can be seen; write `cache: true`")
        return self

    @model_validator(mode="after")
    def _has_calls_to_overlap(self) -> Self:
        if self.concurrency and not self.predict:
            raise ValueError("has `concurrency`, which needs `predict`")
        return self

    @model_validator(mode="after")
    def _sources_agree(self) -> Self:
        rivals = [key for key in self.sources if key in ("predictions", "predict", "command")]
        if not self.sources and not self.checkpoint:
            raise ValueError(f"needs one of `{'`, `'.join(SOURCES)}`")
        if len(rivals) > 1:
            raise ValueError(f"has two sources of predictions, `{rivals[0]}` and `{rivals[1]}`; keep one")
        if self.git and self.uses_fixture:
            raise ValueError("cannot combine `fixture:` with `git`: a fixture is today's code")
        if self.model and self.model.startswith("fixture:") and self.kwargs:
            raise ValueError("has `kwargs`, but a fixture gives a model that is already built")
        if self.kwargs and not (self.model or self.predict):
            raise ValueError("has `kwargs`, which need `model` or `predict`")
        if self.row_kwargs and not (self.predict or self.command):
            raise ValueError("has `row_kwargs`, which need `predict` or `command`")
        if twice := sorted(set(self.row_kwargs) & set(self.kwargs)):
            raise ValueError(f"gives `{twice[0]}` both per row and in `kwargs`; keep one")
        if self.command and not (self.writes_to("output") or self.writes_to("output_dir")):
            raise ValueError(
                'has a `command` without "{output}", the file to which it must write its predictions, '
                'or "{output_dir}", the folder for answers that are files'
            )
        if self.env and not (self.command or self.setup or self.runs_in_worker):
            raise ValueError("has `env`, which only `command`, `setup` and a worker receive")
        return self


def _gate(value: Any) -> Any:
    if value in ("all", "any"):
        return value
    if not isinstance(value, list):
        raise ValueError("must be `all`, `any` or a list of candidates")
    return [str(getattr(name, "text", name)) for name in value]


Gate = Annotated[
    Literal["all", "any"] | list[str],
    BeforeValidator(_gate),
    WithJsonSchema({"anyOf": [{"enum": ["all", "any"]}, {"type": "array"}]}),
]


def _reason(value: Any) -> Any:
    if not isinstance(value, str) or not value.strip():
        raise ValueError("needs your reason in words, which every report will show")
    return value


Reason = Annotated[str, BeforeValidator(_reason)]


class ContractFile(Node):
    """The top-level keys of both kinds of contract."""

    baseline: Text | None = optional("The candidate that the others are compared with.")
    gate: Gate = optional("Which candidates must pass: `all`, `any` or a list of names.", "all")
    pass_env: list[Variable] = optional("More environment variables for programs to inherit.", [])
    assume: dict[str, Reason] = optional("The doubts to lift, each with your reason.", {})
    protect: Annotated[list[Text], Distinct] = optional("More files or patterns for `--eval-protect` to guard.", [])
