"""The figures behind the page's "What changed"."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from difflib import SequenceMatcher
from pathlib import Path

from pytest_evalcontract.report.changes import read_examples
from pytest_evalcontract.report.model import ContractReport
from pytest_evalcontract.verdict.changes import Changes, Example, describe_answers, describe_counts, format_fall

_CARDS = 12  # of a contract
_BUDGET = 250_000  # characters of rows on the whole page; escaped and marked up, they stay under 4 MB
_MARKUP = 50  # what a cell costs besides its text
# Words, but single characters in scripts that put no spaces between words.
_TOKEN = re.compile(r"[^\W\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff]+|\s+|.", re.DOTALL)

Pieces = list[tuple[str, bool]]  # text, and whether the other answer lacks it


@dataclass
class Card:
    candidate: str
    changes: Changes
    has_passed: bool
    metrics: list[str] = field(default_factory=list)  # those that tell the same story, such as accuracy and F1
    examples: list[Example] = field(default_factory=list)


class ChangesView:
    """One for a page, whose size it keeps in bounds."""

    counts, answers = staticmethod(describe_counts), staticmethod(describe_answers)

    def __init__(self, folder: Path | None) -> None:
        self._folder, self._left = folder, _BUDGET

    def cards(self, contract: ContractReport) -> tuple[list[Card], int]:
        """Required candidates and failures come first. Also gives how many are left out."""
        cards: dict[tuple[str, str], Card] = {}
        for record in sorted(contract.records, key=lambda record: record.outcome == "passed"):
            if changes := record.details.changes:
                story = changes.model_dump_json(include={"rival", "score", "rows", "worse", "better", "worst"})
                card = cards.setdefault(
                    (record.candidate, story), Card(record.candidate, changes, record.outcome == "passed")
                )
                if changes.metric not in card.metrics:
                    card.metrics.append(changes.metric)
        ordered = sorted(cards.values(), key=lambda card: card.candidate not in contract.rules.required)
        for card in ordered[:_CARDS]:
            card.examples = list(self._examples(card.changes))
        return ordered[:_CARDS], len(ordered[_CARDS:])

    @staticmethod
    def fall(loss: Example) -> str:
        return format_fall(loss).replace("->", "→")

    @staticmethod
    def marked(example: Example) -> tuple[Pieces, Pieces]:
        """The baseline's answer and the candidate's, each cut where they start or cease to differ."""
        before, after = (_TOKEN.findall(text or "") for text in (example.baseline_answer, example.answer))
        theirs: Pieces = []
        ours: Pieces = []
        for kind, start, end, our_start, our_end in SequenceMatcher(None, before, after).get_opcodes():
            for pieces, tokens in (theirs, before[start:end]), (ours, after[our_start:our_end]):
                if tokens:
                    pieces.append(("".join(tokens), kind != "equal"))
        return theirs, ours

    def _examples(self, changes: Changes) -> Iterator[Example]:
        """Without their file, rows are shown by id and score alone."""
        stored = read_examples(self._folder, changes.file) if self._folder and changes.file else ()
        for example in stored or (Example(**dict(row)) for row in changes.worst):
            self._left -= len(example.model_dump_json()) + _MARKUP * len(example.columns)
            if self._left > 0:
                yield example
