"""The comparisons behind "What changed"."""

from dataclasses import dataclass, field

from pytest_evalcontract.report.model import ContractReport
from pytest_evalcontract.verdict.changes import Changes, ClassLoss, RowLoss, SliceLoss, format_fall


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
