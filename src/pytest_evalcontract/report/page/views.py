"""What the parts of the page show: the candidates, the runs behind their values, and their comparisons."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from pytest_evalcontract.report import standing
from pytest_evalcontract.report.model import ContractReport
from pytest_evalcontract.report.summary import TextTable
from pytest_evalcontract.verdict.changes import Changes, ClassLoss, RowLoss, SliceLoss, format_fall
from pytest_evalcontract.verdict.decide import CandidateResult
from pytest_evalcontract.verdict.numbers import format_number
from pytest_evalcontract.verdict.records import Component

DRAWABLE = 1e100  # beyond this, an axis overflows


def featured(contract: ContractReport, most: int) -> list[CandidateResult]:
    return standing.in_order(contract, most)


def samples(results: Sequence[CandidateResult], component: Component) -> dict[str, list[float]]:
    """Each candidate's timed calls, or its trials in an experiment."""
    found = {}
    for result in results:
        for check in result.checks:
            taken = check.details.samples_ms or check.details.samples
            if check.component == component.id and taken and max(map(abs, taken)) < DRAWABLE:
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
            story = changes.model_dump_json(include={"rival", "score", "rows", "worse", "better", "worst"})
            card = cards.setdefault(
                (record.candidate, story), Card(record.candidate, changes, record.outcome == "passed")
            )
            if changes.metric not in card.metrics:
                card.metrics.append(changes.metric)
    return sorted(cards.values(), key=lambda card: card.candidate not in contract.rules.required)


def format_arrow(loss: SliceLoss | ClassLoss | RowLoss) -> str:
    return format_fall(loss).replace("->", "→")
