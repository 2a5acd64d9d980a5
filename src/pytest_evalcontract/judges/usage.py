"""What a panel's calls used, and what they cost."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from pytest_evalcontract.contract.doubts import Note
from pytest_evalcontract.contract.task.schema import Endpoint
from pytest_evalcontract.verdict.records import Table

COUNTED = ("calls", "cached", "input_tokens", "output_tokens")
_MILLION = 1_000_000


@dataclass(frozen=True)
class Usage:
    """Counts for each judge, by its place in the panel."""

    counts: dict[int, Counter[str]] = field(default_factory=dict)

    def __add__(self, other: "Usage") -> "Usage":
        return Usage({member: self._of(member) + other._of(member) for member in {*self.counts, *other.counts}})

    def totals(self) -> dict[str, int]:
        return {name: sum(counts[name] for counts in self.counts.values()) for name in COUNTED}

    def costs(self, panel: Sequence[Endpoint]) -> dict[str, Any]:
        """What the report says if the panel states prices. A reply that counts no tokens makes the cost unknown."""
        if not any(endpoint.price_per_million_tokens for endpoint in panel):
            return {}
        costs = [_cost(endpoint, self._of(member)) for member, endpoint in enumerate(panel)]
        rows = tuple(
            (endpoint.model, *(self._of(member)[name] for name in COUNTED), costs[member])
            for member, endpoint in enumerate(panel)
        )
        columns = ("judge", "calls", "cached", "input tokens", "output tokens", "cost")
        return {
            "cost": None if None in costs else sum(filter(None, costs), 0.0),
            "tables": [Table(title="cost of judging", columns=columns, rows=rows)],
        }

    def notes(self, panel: Sequence[Endpoint]) -> list[Note]:
        return [
            Note(f"`{endpoint.model}` does not count every call's tokens, which hides their cost and any cut prompt")
            for member, endpoint in enumerate(panel)
            if self._of(member)["uncounted"]
        ]

    def _of(self, member: int) -> Counter[str]:
        return self.counts.get(member, Counter())


def tokens_in(completion: Any) -> dict[str, int]:
    """A model's thinking is paid for as output, and Gemini counts it only in the total."""
    match completion:
        case {"usage": {"prompt_tokens": int(read), "total_tokens": int(total)}} if total > read:
            return {"input_tokens": read, "output_tokens": total - read}
        case {"usage": {"prompt_tokens": int(read), "completion_tokens": int(written)}}:
            return {"input_tokens": read, "output_tokens": written}
    return {"uncounted": 1}


def _cost(endpoint: Endpoint, counts: Counter[str]) -> float | None:
    price = endpoint.price_per_million_tokens
    if price is None or (counts["uncounted"] and (price.input or price.output)):
        return None
    return (counts["input_tokens"] * price.input + counts["output_tokens"] * price.output) / _MILLION
