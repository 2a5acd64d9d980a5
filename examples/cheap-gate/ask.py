"""Stands in for a paid model: it routes a ticket by the keywords of its prompt."""

import json
from pathlib import Path

PROMPT = json.loads((Path(__file__).parent / "prompts/route.json").read_text())


def ask(rows):
    text = rows["text"].item()
    return [next((queue for queue, words in PROMPT.items() if any(word in text for word in words)), "other")]
