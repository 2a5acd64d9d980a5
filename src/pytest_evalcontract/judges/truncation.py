"""Telling from a server's count of prompt tokens that it dropped part of a prompt, as Ollama does in silence."""

import re
from typing import Any

_SHORTEST_CUT_PROMPT = 256  # tokens; no context window is smaller, and some servers report a placeholder count
_BYTES_IN_A_LONG_TOKEN = 16
_TOKENS_PER_WORD = 0.9  # below 1, for the few tokens that span two words
_WINDOW_UNIT = 512  # context windows are multiples of this
_WINDOW_SLACK = 8  # servers keep or reserve a few tokens
_PADDING = " 0" * 64


def prompt_tokens(completion: Any) -> int | None:
    """How many tokens the server says that it read. Some say 0 for a prompt that they had cached."""
    match completion:
        case {"usage": {"prompt_tokens": int(count)}} if count > 0:
            return count
    return None


def is_too_few(count: int, question: dict[str, Any]) -> bool:
    """Whether no tokenizer would fit the row into so few tokens. The instructions are left out, as a margin."""
    words = re.split(r"\s|\\[nrt]", question["messages"][-1]["content"])  # the row is JSON, with line breaks escaped
    sizes = (len("".join(filter(str.isalnum, word)).encode()) for word in words)
    fewest = _TOKENS_PER_WORD * sum(max(1, size // _BYTES_IN_A_LONG_TOKEN) for size in sizes if size)
    return fewest >= _SHORTEST_CUT_PROMPT and count < fewest


def may_fill_a_window(count: int) -> bool:
    """Whether the count is about the size of a context window, as that of a cut prompt is, and others by chance."""
    nearest = round(count / _WINDOW_UNIT) * _WINDOW_UNIT
    return nearest > 0 and abs(count - nearest) <= _WINDOW_SLACK


def lengthen(question: dict[str, Any]) -> dict[str, Any]:
    """The question with more tokens in it. A server that counts no more of these has reached its limit."""
    *earlier, last = question["messages"]
    return question | {"messages": [*earlier, last | {"content": last["content"] + _PADDING}]}
