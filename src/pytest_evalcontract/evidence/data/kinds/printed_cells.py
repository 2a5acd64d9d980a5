"""Lists and mappings that JSON, Python, NumPy or R printed into the cells of a text file."""

import ast
import json
import re
from typing import Any

from pytest_evalcontract.text.strict_json import RepeatedKey, parse_json

_OPENING = re.compile(r"[\[{(]|(array|tensor|c|set|character)\(")
_TOKEN = re.compile(r"""\s*(?:('(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")|([\w.]*\(|[\[\]{}),:])|([^\s\[\]{}(),:'"]+))""")
_CLOSING = {"[": "]", "{": "}", "(": ")"}
_NUMBER = re.compile(r"[-+]?(0|[1-9]\d*)(\.\d*)?(e[-+]?\d+)?|[-+]?(nan|inf)", re.IGNORECASE)
_WORDS = {"None": None, "null": None, "NA": None, "True": True, "False": False, "true": True, "false": False}
_UNREADABLE = 'it is not a whole list or mapping; write it as JSON, such as ["a", "b"]'


def is_printed(text: str) -> bool:
    """Whether it starts as a list or a mapping does."""
    return _OPENING.match(text) is not None


def parse_printed(text: str) -> Any:
    """Raises ValueError with what is wrong. Python's own parser would join NumPy's `['a' 'b']` into one id."""
    try:
        return parse_json(text)
    except RepeatedKey as error:
        raise ValueError(error.msg) from None
    except json.JSONDecodeError:
        pass
    if text in ("set()", "character(0)"):
        return []
    tokens = _tokens(text)[::-1]
    try:
        value = _value(tokens)
    except (IndexError, SyntaxError, TypeError, RecursionError):
        raise ValueError(_UNREADABLE) from None
    if tokens:
        raise ValueError(_UNREADABLE)
    return value


def _tokens(text: str) -> list[str]:
    tokens, position = [], 0
    while position < len(text):
        if not (found := _TOKEN.match(text, position)):
            raise ValueError(_UNREADABLE)
        tokens.append(found[0].strip())
        position = found.end()
    return tokens


def _value(tokens: list[str]) -> Any:
    """Takes one value off the end of `tokens`."""
    token = tokens.pop()
    if token[0] in "'\"":
        return ast.literal_eval(token) if "\\" in token else token[1:-1]
    if token in ("[", "{", "(", "c("):
        return _collection(tokens, token[-1])
    if token.startswith(("np.", "array(", "tensor(")) and token.endswith("("):
        wrapped = _value(tokens)
        while tokens.pop() != ")":  # such as `dtype=object`
            pass
        return wrapped
    if token == "...":
        raise ValueError("NumPy has left out a part of it; save `array.tolist()`")
    if token[-1] in "()]},:":
        raise ValueError(_UNREADABLE)
    if _NUMBER.fullmatch(token):
        return int(token) if token.lstrip("+-").isdecimal() else float(token)
    return _WORDS.get(token, token)


def _collection(tokens: list[str], opening: str) -> Any:
    items, values, commas = [], [], 0
    while tokens[-1] != _CLOSING[opening]:
        items.append(_value(tokens))
        if opening == "{" and tokens[-1] == ":":
            tokens.pop()
            values.append(_value(tokens))
        if tokens[-1] == ",":
            tokens.pop()
            commas += 1
    tokens.pop()
    if 0 < commas < len(items) - 1:  # as in `[New York, Oslo]`
        raise ValueError(_UNREADABLE)
    if not values:
        return set(items) if opening == "{" else items
    if not len(items) == len(values) == len(set(items)):
        raise ValueError("each id needs one number, and must stand once")
    return dict(zip(items, values, strict=True))
