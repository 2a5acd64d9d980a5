"""JSON from other programs. A repeated key is refused, because the standard parser would quietly keep the last."""

import json
import re
from collections.abc import Callable
from typing import Any

_TOKEN = re.compile(r'("(?:[^"\\]++|\\.)*+")\s*(:)?|[{}]')
_TWO_LINES = re.compile(r"\s*[{\[].*[}\]][ \t\r]*\n\s*[{\[]")


class RepeatedKey(json.JSONDecodeError):
    def __init__(self, key: str, text: str, position: int) -> None:
        super().__init__(f"the key `{key[:80]}` appears twice", text, position)
        self.key = key


class TooLarge(json.JSONDecodeError):
    """The text may be JSON, but it is nested too deeply or holds a number that is too long."""


class JsonLines(json.JSONDecodeError):
    """The text is not one document, but one value on each line."""


def parse_json(text: str, **hooks: Any) -> Any:
    """Every fault is a `JSONDecodeError`. NaN and Infinity are read, since Python programs write them.

    `hooks` are those of `json.loads`, such as `parse_int`.
    """

    def mapping(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        if len(result := dict(pairs)) < len(pairs):
            raise _first_repeat(text)
        return result

    try:
        return json.loads(text, object_pairs_hook=mapping, **hooks)
    except json.JSONDecodeError as error:
        if error.msg == "Extra data" and _TWO_LINES.match(text):
            raise JsonLines(
                "this is JSON Lines, with one value a line, and not one document", text, error.pos
            ) from None
        raise
    except RecursionError:
        raise TooLarge("it is nested too deeply", text, 0) from None
    except ValueError:
        raise TooLarge("a number has too many digits", text, 0) from None


def _first_repeat(text: str) -> json.JSONDecodeError:
    """The parser's hook is given no position, so look for it."""
    seen: list[set[str]] = []
    for token in _TOKEN.finditer(text):
        if token[0] == "{":
            seen.append(set())
        elif token[0] == "}":
            seen.pop()
        elif token[2]:
            if (key := json.loads(token[1])) in seen[-1]:
                return RepeatedKey(key, text, token.start())
            seen[-1].add(key)
    raise AssertionError("the parser saw a repeated key")


def map_scalars(value: Any, change: Callable[[Any], Any]) -> Any:
    """Plain mappings and lists of the same shape, with each of the other values changed."""
    if isinstance(value, dict):
        return {key: map_scalars(item, change) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [map_scalars(item, change) for item in value]
    return change(value)
