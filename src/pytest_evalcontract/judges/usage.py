"""What a panel's calls used, and what they cost."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from pytest_evalcontract.contract.doubts import Note
from pytest_evalcontract.contract.task.schema import Endpoint
from pytest_evalcontract.verdict.records import Table

COUNTED = ("calls", "cached", "input_tokens", "output_tokens")


@dataclass(frozen=True)
class Usage:
    """What was counted, by a judge's place in the panel and the count's name."""

    counts: Counter[tuple[int, str]] = field(default_factory=Counter)

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(self.counts + other.counts)

    def after(self, earlier: "Usage") -> "Usage":
        """With what an earlier look at fewer rows paid for, which the cache has just given again."""
        seen_again: Counter[tuple[int, str]] = Counter()
        for (member, what), count in earlier.counts.items():
            seen_again[member, "cached"] += count if what in ("calls", "cached") else 0
        return Usage(self.counts - seen_again + earlier.counts)

    def totals(self) -> dict[str, int]:
        return {name: sum(count for (_, what), count in self.counts.items() if what == name) for name in COUNTED}

    def costs(self, panel: Sequence[Endpoint]) -> dict[str, Any]:
        """What the report says if the panel states prices. A reply that counts no tokens makes the cost unknown."""
        if not any(endpoint.price_per_million_tokens for endpoint in panel):
            return {}
        costs = [self._cost(member, endpoint) for member, endpoint in enumerate(panel)]
        rows = tuple(
            (endpoint.model, *(self.counts[member, name] for name in COUNTED), costs[member])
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
            if self.counts[member, "uncounted"]
        ]

    def _cost(self, member: int, endpoint: Endpoint) -> float | None:
        price, counts = endpoint.price_per_million_tokens, self.counts
        if price is None or (counts[member, "uncounted"] and (price.input or price.output)):
            return None
        return (counts[member, "input_tokens"] * price.input + counts[member, "output_tokens"] * price.output) / 1e6


def tokens_in(completion: Any) -> dict[str, int]:
    """A model's thinking is paid for as output, and Gemini counts it only in the total."""
    match completion:
        case {"usage": {"prompt_tokens": int(read), "total_tokens": int(total)}} if total > read:
            return {"input_tokens": read, "output_tokens": total - read}
        case {"usage": {"prompt_tokens": int(read), "completion_tokens": int(written)}}:
            return {"input_tokens": read, "output_tokens": written}
    return {"uncounted": 1}
