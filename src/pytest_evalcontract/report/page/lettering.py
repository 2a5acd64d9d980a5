"""Users' names in any script: how wide they are, which way they run, and labels that tell them apart."""

import re
import textwrap
from collections import Counter
from collections.abc import Collection, Iterator
from itertools import groupby
from unicodedata import east_asian_width

from pytest_evalcontract.report.text import one_line

_LEFTWARD = r"\u0590-\u08ff\u200f\ufb1d-\ufdff\ufe70-\ufefc\U00010800-\U00010fff\U0001e800-\U0001efff"
_LEFTWARD_WORDS = re.compile(rf"([{_LEFTWARD}](?:[ _\u200c\u200d-]*[{_LEFTWARD}])*)")
# A name's parts: words with their separators, or else numbers and what lies between them.
_WORDS, _NUMBERS = re.compile(r"[^-_/ ,]+[-_/ ,]*|[-_/ ,]+"), re.compile(r"\d+|\D+")


def by_direction(text: str) -> Iterator[tuple[str, bool]]:
    """Its pieces, and whether each runs from right to left. Such a piece would swap places with a number after it."""
    return ((piece, place % 2 == 1) for place, piece in enumerate(_LEFTWARD_WORDS.split(text)))


def width_of(text: str) -> int:
    """In Latin letters."""
    return sum(2 if east_asian_width(character) in "WF" else 1 for character in text)


def shortened(text: str, most: int) -> str:
    text = one_line(text)
    return text if len(text) <= most else f"{text[: most // 2]}…{text[1 - most // 2 :]}"


def distinct_labels(names: Collection[str], most: int) -> dict[str, str]:
    """In lines of at most `most` letters. A longer name loses the parts that all long names have, and no others."""
    labels = {name: one_line(name) for name in names}
    if len(set(labels.values())) < len(labels):
        labels = {name: one_line(name.replace("\\", "\\\\")) for name in names}
    for part in _WORDS, _NUMBERS:
        parts = {name: part.findall(label) for name, label in labels.items() if width_of(label) > most}
        holders = Counter(each for own in parts.values() for each in set(own))
        shared = {each for each, count in holders.items() if count == len(parts) > 1}
        short = labels | {name: _without(own, shared) for name, own in parts.items()}
        fits = all(label != "…" and width_of(label) <= most for label in short.values())
        if fits and len(set(short.values())) == len(short):
            return short
    return {name: _wrapped(label, most) for name, label in labels.items()}


def _without(parts: list[str], shared: set[str]) -> str:
    return "".join("…" if is_shared else "".join(run) for is_shared, run in groupby(parts, shared.__contains__))


def _wrapped(label: str, most: int) -> str:
    if width_of(label) <= most:
        return label
    return textwrap.fill(label, most * len(label) // width_of(label))
