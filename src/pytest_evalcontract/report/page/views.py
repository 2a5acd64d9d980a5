"""What the parts of the page show, worked out from a contract's report. The templates and `plots` draw it."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from pytest_evalcontract.report import standing
from pytest_evalcontract.report.figures import is_gain
from pytest_evalcontract.report.model import ContractReport
from pytest_evalcontract.report.summary import TextTable
from pytest_evalcontract.verdict.changes import Changes, ClassLoss, RowLoss, SliceLoss, format_fall
from pytest_evalcontract.verdict.decide import CandidateResult, CheckResult
from pytest_evalcontract.verdict.numbers import format_number
from pytest_evalcontract.verdict.records import Comparison, Component, Confusion, DifferenceImage

from .lettering import width_of

_DRAWABLE = 1e100  # beyond this, an axis overflows
_LONGEST_HEADING = 8  # of a matrix's column
_LEVELS = "abcdefghi"
_WITHOUT_NUMBER = "?"
_WRAPS_AT = 14  # characters; longer text takes several lines, which a number never does


def samples(results: Sequence[CandidateResult], component: Component) -> dict[str, list[float]]:
    """Each candidate's timed calls, or its trials in an experiment."""
    found = {}
    for result in results:
        for check in result.checks:
            taken = check.details.samples_ms or check.details.samples
            if check.component == component.id and taken and max(map(abs, taken)) < _DRAWABLE:
                found[result.name] = list(taken)
    return found


def seeds(results: Sequence[CandidateResult]) -> TextTable | None:
    """The values of which each mean over seeds was taken."""
    found = [(result.name, check) for result in results for check in result.checks if check.details.seeds]
    names = list(dict.fromkeys(seed for _, check in found for seed in check.details.seeds))
    rows = [
        [name, check.component or check.id, *(format_number(check.details.seeds.get(seed)) for seed in names)]
        for name, check in found
        if check.stage == "measurement"
    ]
    header = ["candidate", "component", *(f"seed {seed}" for seed in names)]
    return TextTable("Values by seed", header, rows, set(range(2, len(header))), 0) if rows else None


@dataclass
class Card:
    candidate: str
    changes: Changes
    has_passed: bool
    metrics: list[str] = field(default_factory=list)  # those that tell the same story, such as accuracy and F1


def cards_of(contract: ContractReport) -> list[Card]:
    """Required candidates and failures come first."""
    cards: dict[tuple[str, str], Card] = {}
    for record in sorted(contract.records, key=lambda record: record.outcome == "passed"):
        if changes := record.details.changes:
            story = changes.model_dump_json(include={"rival", "score", "within", "rows", "worse", "better", "worst"})
            card = cards.setdefault(
                (record.candidate, story), Card(record.candidate, changes, record.outcome == "passed")
            )
            if changes.metric not in card.metrics:
                card.metrics.append(changes.metric)
    return sorted(cards.values(), key=lambda card: card.candidate not in contract.rules.required)


def format_arrow(loss: SliceLoss | ClassLoss | RowLoss) -> str:
    return format_fall(loss).replace("->", "→")


@dataclass(frozen=True)
class Margin:
    """Places are percentages along a gauge: the limit is at 50, and the allowed side is on the right."""

    candidate: str
    check: CheckResult
    at: float | None
    bounds: Sequence[float]


def margins(results: Sequence[CandidateResult]) -> dict[str, list[Margin]]:
    """For each constraint that has figures, its candidates on one scale."""
    constraints: dict[str, dict[str, CheckResult]] = {}
    for result in results:
        for check in result.checks:
            if check.stage == "constraint" or check.comparison:
                constraints.setdefault(check.id, {})[result.name] = check
    return {
        name: list(_gauged(checks))
        for name, checks in constraints.items()
        if any(check.comparison for check in checks.values())
    }


def _gauged(checks: dict[str, CheckResult]) -> Iterator[Margin]:
    leads = {name: _leads(check.comparison) for name, check in checks.items() if check.comparison}
    reach = max((abs(lead) for own in leads.values() for lead in own if abs(lead) < _DRAWABLE), default=0) or 1
    for name, check in checks.items():
        places = [round(50 + max(-50, min(50, lead / reach * 45)), 1) for lead in leads.get(name, ())]
        yield Margin(name, check, next(iter(places), None), sorted(places[1:]))


def _leads(comparison: Comparison) -> list[float]:
    """How far the value, then each bound, lies on the allowed side."""
    low = float("-inf") if comparison.low is None else comparison.low
    high = float("inf") if comparison.high is None else comparison.high
    bounds = [comparison.limit + low, comparison.limit + high] if comparison.confidence else []
    sign = 1 if comparison.op.startswith(">") else -1
    return [sign * (number - comparison.allowed) for number in (comparison.value, *bounds)]


@dataclass(frozen=True)
class Point:
    name: str
    x: float
    y: float
    eligible: bool
    winner: bool
    not_run: bool = False
    required: bool = False


def limits(contract: ContractReport) -> dict[str, list[float]]:
    """Each component's limits, where they are the same for all candidates."""
    seen: dict[tuple[str, str], set[float]] = {}
    for result in contract.candidates:
        for check in result.checks:
            if check.comparison is None or is_gain(check.comparison):
                continue
            if check.component and abs(check.comparison.allowed) < _DRAWABLE:
                seen.setdefault((check.component, check.id), set()).add(check.comparison.allowed)
    common: dict[str, list[float]] = {}
    for (component, _), allowed in seen.items():
        common.setdefault(component, []).extend(allowed if len(allowed) == 1 else ())
    return common


def trade_offs(contract: ContractReport) -> list[tuple[list[Point], Component, Component]]:
    """The primary metric against the score's terms and then the costs, or failing those against the other metrics."""
    rules = contract.rules
    if not standing.is_ranking(contract):
        return []
    y = next((component for component in rules.components if component.id == rules.primary), None)
    terms = {term.component for term in rules.terms}
    costs = {check.component for check in rules.checks if check.id.startswith("measure:")}
    plots = []
    for x in sorted(rules.components, key=lambda component: (component.id not in terms, component.id not in costs)):
        if y and x != y and len(points := list(_points(contract, x, y))) > 1:
            plots.append((points, x, y))
    return [plot for plot in plots if plot[1].id in terms | costs] or plots


def _points(contract: ContractReport, x: Component, y: Component) -> Iterator[Point]:
    named = standing.singled_out(contract)
    for result in standing.in_order(contract):
        across, up = result.values[x.id].value, result.values[y.id].value
        if across is not None and up is not None and max(abs(across), abs(up)) < _DRAWABLE:
            yield Point(
                result.name,
                across,
                up,
                eligible=result.status == "eligible",
                winner=result.name == contract.winner,
                not_run=result.status == "incomplete",
                required=result.name in named,
            )


def pareto_front(points: Sequence[Point], x: Component, y: Component) -> list[Point]:
    """The eligible points that no other beats on one axis and matches on the other, from the best `x` on."""

    def costs(point: Point) -> tuple[float, float]:
        return point.x if x.direction == "lower" else -point.x, point.y if y.direction == "lower" else -point.y

    front: list[Point] = []
    for point in sorted((point for point in points if point.eligible), key=costs):
        if not front or costs(point)[1] < costs(front[-1])[1] or costs(point) == costs(front[-1]):
            front.append(point)
    return front


@dataclass(frozen=True)
class Matrix:
    caption: str
    confusion: Confusion

    @property
    def is_numbered(self) -> bool:
        """Whether the classes' names are too long to head the columns."""
        most = _LONGEST_HEADING if len(self.confusion.labels) <= _LONGEST_HEADING else _LONGEST_HEADING // 2
        return any(width_of(label) > most for label in self.confusion.labels)

    @property
    def headings(self) -> list[str]:
        return [f"#{n}" if self.is_numbered else label for n, label in enumerate(self.confusion.labels, 1)]

    def width(self, longest_name: int = _WRAPS_AT) -> float:
        """In rem, a little more than it takes if longer names wrap."""
        columns = zip(self.headings, zip(*self.confusion.counts, strict=True), strict=True)
        sizes = (max(len(f"{max(counts):,}"), width_of(heading)) for heading, counts in columns)
        name = min(max(map(width_of, self.confusion.labels), default=0), longest_name)
        return max(10, 1 + 2 * self.is_numbered + 0.5 * name + sum(max(1.8, 0.6 + 0.5 * size) for size in sizes))

    def mistakes(self) -> list[tuple[str, str, int]]:
        """The truth, the prediction and the count of each, the most frequent first."""
        labels = self.confusion.labels
        cells = [
            (labels[row], labels[column], count)
            for row, counts in enumerate(self.confusion.counts)
            for column, count in enumerate(counts)
            if count and row != column
        ]
        return sorted(cells, key=lambda cell: -cell[2])


def matrices(results: Sequence[CandidateResult]) -> list[Matrix]:
    """One for each candidate. With seeds it is the first run's, and its caption says so."""
    found: dict[str, Matrix] = {}
    for result in results:
        for check in result.checks:
            matrix = check.details.confusion
            if matrix and {len(matrix.counts), *map(len, matrix.counts)} == {len(matrix.labels)}:
                found.setdefault(result.name, Matrix(result.name + check.id.removeprefix("evidence"), matrix))
    return list(found.values())


def without_matrix(results: Sequence[CandidateResult]) -> dict[str, int]:
    """The candidates that have too many labels for a matrix, and how many."""
    counts = ((result.name, check.details.too_many_labels) for result in results for check in result.checks)
    return {name: count for name, count in counts if count}


@dataclass(frozen=True)
class Shade:
    """All the cells of one colour, as an SVG path in which a cell is a unit square."""

    tone: str  # one of the page's colours
    opacity: float
    path: str


@dataclass(frozen=True)
class Picture:
    candidate: str
    check: str
    image: DifferenceImage

    @property
    def width(self) -> int:
        return max(map(len, self.image.rows))

    @property
    def height(self) -> int:
        return len(self.image.rows)

    @property
    def tones(self) -> set[str]:
        return {shade.tone for shade in self.shades()}

    def shades(self) -> Iterator[Shade]:
        paths: dict[str, str] = {}
        for y, row in enumerate(self.image.rows):
            for run in re.finditer(r"([^.])\1*", row):
                length = len(run[0])
                paths[run[1]] = paths.get(run[1], "") + f"M{run.start()} {y}h{length}v1h-{length}z"
        for character, path in sorted(paths.items()):
            if character == _WITHOUT_NUMBER:
                yield Shade("text", 1.0, path)
            else:
                level = _LEVELS.index(character.lower()) + 1
                yield Shade("failed" if character.islower() else "accent", (level + 1) / (len(_LEVELS) + 1), path)


def pictures(contract: ContractReport) -> list[Picture]:
    return [
        Picture(result.name, check.id, image)
        for result in standing.in_order(contract)
        for check in result.checks
        for image in check.details.differences
    ]


def table_width(table: TextTable, whole: int = 0) -> float:
    """In rem, what the table needs to keep its columns side by side. With less, the style sheet stacks each row.

    Numbers never wrap, and neither do the first `whole` columns.
    """
    width = 0.0
    for column, name in enumerate(table.header):
        longest = max((width_of(cell) for row in table.rows for cell in row[column : column + 1]), default=0)
        cells = longest if column in table.numeric or column < whole else min(longest, _WRAPS_AT)
        width += 1.2 + 0.56 * max(cells, min(width_of(name), _WRAPS_AT))
    return width
