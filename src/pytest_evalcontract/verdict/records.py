"""The plain, JSON-ready values from which a verdict is taken: the planned checks, and the records of those that ran."""

from typing import Annotated, Any, Literal, Self

from pydantic import ConfigDict, Field, JsonValue, NonNegativeInt, SerializerFunctionWrapHandler, model_serializer

from .changes import Changes
from .doubts import StatedDoubt
from .frozen import Frozen as Frozen

Stage = Literal["health", "constraint", "measurement", "check"]
Outcome = Literal["passed", "failed", "inconclusive", "error", "skipped"]
Count = Annotated[int, Field(ge=0, lt=2**63)]
SEVERITY: tuple[Outcome, ...] = ("skipped", "passed", "inconclusive", "failed", "error")


class Check(Frozen):
    """One planned check of one candidate."""

    candidate: str
    id: str
    stage: Stage
    file: str
    line: int
    needed: bool = True  # eligibility or the ranking depends on it
    component: str | None = None
    timed: bool = False  # it needs the machine to itself
    cuda: bool = False
    waived: bool = False  # `on_inconclusive: warn`
    seed: int | None = None  # the one run of the candidate that it is of
    shard: int | None = None  # the one share of the rows that it is of
    joins_seeds: bool = False  # it gathers other items' work, so under xdist it waits for the workers


class Component(Frozen):
    id: str
    direction: Literal["higher", "lower"]
    unit: str = ""
    meaning: str = ""
    timed: bool = False


class Term(Frozen):
    component: str
    weight: float
    lower: float
    upper: float
    out_of_range: Literal["clip", "refuse"]


class Definition(Frozen):
    """How a component is measured."""

    digest: str  # of its settings and of the project's code that computes it
    uses_data: bool


class Definitions(Frozen):
    """What the values depend on besides the candidate. Values are comparable only while this stays the same."""

    data_files: tuple[str, ...] = ()  # as the provenance names them; the one with the truth comes first
    data_settings: str = ""  # a digest of how they are read
    components: dict[str, Definition] = {}


class Plan(Frozen):
    """All that `decide` needs to know of a contract."""

    path: str
    kind: Literal["task", "validation"] = "task"
    identity: str = ""
    digest: str = ""  # of every rule and candidate entry: runs with equal digests can be merged
    candidates: tuple[str, ...] = ()
    baseline: str | None = None
    references: tuple[str, ...] = ()
    gate: Literal["all", "any"] = "all"
    required: tuple[str, ...] = ()
    components: tuple[Component, ...] = ()
    primary: str | None = None
    terms: tuple[Term, ...] = ()
    confidence: float | None = None  # with which a candidate is said to be behind the winner
    shares: dict[str, float] = {}  # of the test sets
    checks: tuple[Check, ...] = ()
    problems: tuple[str, ...] = ()  # each fails the contract, whatever the records say
    doubts: tuple[StatedDoubt, ...] = ()  # about the contract as a whole; an open one fails it
    is_trial: bool = False  # only some rows are taken, so it cannot pass
    warnings: tuple[str, ...] = ()  # the notes
    advice: tuple[str, ...] = ()  # prose: never run, never passed
    deviations: tuple[str, ...] = ()
    dead_ends: tuple[str, ...] = ()
    definitions: Definitions | None = None  # older reports lack it

    def is_lower_better(self, name: str | None) -> bool:
        return any(component.id == name and component.direction == "lower" for component in self.components)


class Value(Frozen):
    """A component's value. One that is missing or not finite is None, never zero."""

    value: float | None = None
    support: Count | None = None
    source: str = ""


class Comparison(Frozen):
    """The figures behind a constraint's outcome. A bound that the evidence cannot give is None."""

    op: str
    value: float
    limit: float  # before the tolerance
    allowed: float  # after it
    margin: float | None  # negative when the value lies outside
    baseline: float | None = None
    difference: float | None = None  # value - limit, for a baseline rule or an interval
    low: float | None = None
    high: float | None = None
    confidence: float | None = None
    method: str = "exact"
    support: Count | None = None


class Table(Frozen):
    """Figures behind a check, which every format of the report draws in its own way."""

    title: str
    columns: tuple[str, ...]
    rows: tuple[tuple[str | int | float | None, ...], ...]


class Spread(Frozen):
    """How a candidate's score would vary with other rows and seeds. Two of these give a paired interval."""

    why_unbounded: str = ""
    seeds: tuple[float, ...] = ()  # the score for each, but for a constant
    folds: tuple[tuple[float, ...], ...] = ()  # for each seed, how it moves without each fold of the rows
    rows: str = ""  # a digest of which rows the folds hold
    step: float = 0.0  # the effect of one adverse row
    units: float | None = None  # how many equal clusters the folds are worth
    of_clusters: bool = False
    least_skew: float = 0.0
    apart: int = 0  # the quantiles and worst groups in it, which have bounds of their own
    below: float = 0.0  # how far those reach, together
    above: float = 0.0


class Confusion(Frozen):
    """Rows of the truth by columns of predictions."""

    labels: list[str]
    counts: list[list[NonNegativeInt]]


class DifferenceImage(Frozen):
    """Where one 2-D slice of a variable differs from its reference, in a few thousand cells at most.

    A character stands for a cell: `.` is within the tolerance, `a` to `i` are ninths of `largest` above the reference,
    `A` to `I` are ninths below it, and `?` differs by no number, as where one side is missing.
    """

    variable: str
    slice: str  # the place on the other axes
    down: str  # the axis along which the rows follow each other, with its extent
    across: str
    largest: float
    units: str = ""
    rows: tuple[Annotated[str, Field(pattern=r"^[.?a-iA-I]+$")], ...] = Field(min_length=1)


class AnswerCounts(Frozen):
    """Where a system's answers came from, in rows. An input that is no table counts as one."""

    asked: int
    reused: int
    calls: int
    retries: int
    oldest: str | None = None  # when the oldest answer of an earlier run was given
    origin: str  # two arms with one origin have the very same answers


class RowsUsed(Frozen):
    """Under `stop_early`."""

    used: int
    of: int
    why: str = ""  # all were needed


class Details(Frozen):
    """What else a check saw.

    Besides these fields, it stores what a task, a health check or a judge names itself, and what another version wrote.
    """

    model_config = ConfigDict(extra="allow")

    doubts: tuple[StatedDoubt, ...] = ()
    warnings: tuple[str, ...] = ()  # the notes
    tables: tuple[Table, ...] = ()
    confusion: Confusion | None = None
    differences: tuple[DifferenceImage, ...] = ()
    changes: Changes | None = None
    samples_ms: tuple[float, ...] = ()  # the timed calls
    iqr: float | None = None  # of those calls
    threads: int | None = None
    samples: tuple[float, ...] = ()  # the trials of an experiment
    device: str | None = None
    tier: str | None = None  # the highest threshold that an experiment reached
    commit: str | None = None
    answers: AnswerCounts | None = None
    rows_used: RowsUsed | None = None
    replayed: bool = False  # the predictions are an earlier run's
    seeds: dict[str, float] = {}  # the values of which the mean was taken
    sets: dict[str, float] = {}  # likewise, by test set
    spread: Spread | None = None
    settings: dict[str, JsonValue] = {}  # of a built-in metric
    worst_rows: tuple[str, ...] = ()  # of outputs that differ
    provenance: tuple[str, ...] = ()  # what a check's commands of that name printed
    reasons: tuple[dict[str, JsonValue], ...] = ()  # what judges said of the lowest rows
    too_many_labels: int | None = None  # how many there are, where that leaves out `confusion`

    @classmethod
    def of(cls, **fields: Any) -> Self:
        return cls.model_validate(fields)

    def adding(self, **fields: Any) -> Self:
        return self.model_validate(self.model_dump() | fields)

    @model_serializer(mode="wrap")
    def _only_what_was_seen(self, dump: SerializerFunctionWrapHandler) -> dict[str, Any]:
        given = self.model_fields_set | set(self.model_extra or ())
        return {name: value for name, value in dump(self).items() if name in given}


class Withheld(Frozen):
    """The texts of a record that have a part which must not be published, whole and with that part marked."""

    message: str | None = None
    details: tuple[str, ...] = ()


class Record(Frozen):
    """The outcome of one check."""

    candidate: str
    check: str
    outcome: Outcome
    message: str = ""
    value: Value | None = None
    comparison: Comparison | None = None
    details: Details = Field(default_factory=Details)
    job: str = ""  # the run that took it
    withheld: Withheld = Field(default_factory=Withheld)  # no report holds it
