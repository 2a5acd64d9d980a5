"""The phrases that messages share."""

import difflib
from collections import Counter
from collections.abc import Iterable

_NEAR = 0.8


def suggest_name(word: str, legal: Iterable[str]) -> str:
    """The end of a message about an unknown name: the nearest legal one, or else the choice."""
    names = {name.casefold(): name for name in legal}
    if near := difflib.get_close_matches(word.casefold()[:200], names, n=1):
        return f"; did you mean `{names[near[0]]}`?"
    return f"; choose from {join_names(names.values(), 30)}" if names else ""


def is_near(word: str, name: str) -> bool:
    """Whether they differ only by case, by the order of letters, or by one letter more or less."""
    ours, theirs = (Counter(text.casefold()) for text in (word, name))
    odd = "".join(((ours - theirs) + (theirs - ours)).elements())
    is_alike = difflib.SequenceMatcher(None, word.casefold()[:200], name.casefold()[:200]).ratio() >= _NEAR
    return is_alike and len(odd) <= 1 and not odd.isdigit()


def missing_extra(extra: str, cause: object = None) -> str:
    """The end of a message about something that an extra installs."""
    why = f" ({cause})" if cause else ""
    return f'needs the `{extra}` extra{why}; in a clone of pytest-evalcontract, run: pip install ".[{extra}]"'


def join_names(names: Iterable[object], most: int = 8) -> str:
    texts = [str(name) for name in names]
    more = f" and {len(texts) - most:,} more" if len(texts) > most else ""
    return ", ".join(text if len(text) <= 100 else text[:97] + "..." for text in texts[:most]) + more


def format_count(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
