"""Lists and records that JSON, Python, NumPy, R, Spark or PostgreSQL printed into a cell.

Whether a cell is meant as a list at all is for the caller to say.
"""

import ast
import json
import re
import warnings
from contextlib import suppress
from enum import Enum, auto
from typing import Any

from .strict_json import RepeatedKey, parse_json

_QUOTED = re.compile(r"""[ub]?(?:'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+")""")
_EMPTY = re.compile(r"(?:frozen)?set\(\)|(?:character|integer)\(0\)")
_CALL = re.compile(r"(?:np\.\w+|array|tensor|frozenset|list)\(")
_END_OF_CALL = re.compile(r"(?:,\s*\w+=(?:\([^()]*\)|[^,()]*))*\)")  # with keywords, such as `dtype=object`
_OPENING = re.compile(r"[\[{(]|c\(")
_CLOSING = {"[": "]", "{": "}", "(": ")", "c(": ")"}
_SPACE = re.compile(r"\s*")

_WORD = re.compile(r"""[^\s\[\]{}(),:'"]+""")
_PHRASE = re.compile(r"""(?!\(?['"])[^,\[\]{}]+""")
_PHRASE_IN_PARENTHESES = re.compile(r"""(?!\(?['"])(?:[^,\[\]{}()]|\([^,()]*\))+""")
_SPACED_NUMBERS = re.compile(r"c?[\[({](?:[-+\d.e\s]|True|False)*[\])}]")
_NUMBER = re.compile(r"[-+]?((0|[1-9]\d*)(\.\d*)?|\.\d+)(e[-+]?\d+)?|[-+]?(nan|inf)", re.IGNORECASE)
_NUMPY_FLAGS = {"np.True_": "True", "np.False_": "False"}
_PYTHON_WORDS = {"None": None, "True": True, "False": False}
_KNOWN_WORDS = _PYTHON_WORDS | {"null": None, "NA": None, "true": True, "false": False}
_MISSING = {"None", "null", "nan", "NaN", "NA", "NULL", "<NA>"}
_UNREADABLE = 'it is not a whole list or mapping; write it as JSON, such as ["a", "b"]'


class Unquoted(Enum):
    """What an item without quotes can be."""

    LITERAL = auto()  # a number, a flag or None; so `[sic]` is no list
    WORD = auto()  # any other word is text; so `[a b]` has two items
    PHRASE = auto()  # text as it was written, up to the next comma; so `[sci fi]` has one item


def parse_printed(text: str, unquoted: Unquoted) -> Any:
    """Raises ValueError with what is wrong. Python's own parser would join NumPy's `['a' 'b']` into one item."""
    hooks = {"parse_int": str, "parse_float": str, "parse_constant": _phrase} if unquoted is Unquoted.PHRASE else {}
    try:
        return parse_json(text, **hooks)
    except RepeatedKey as error:
        raise ValueError(error.msg) from None
    except json.JSONDecodeError:
        pass
    try:
        return _Parser(text.strip(), unquoted).whole()
    except (TypeError, RecursionError):  # a list as a key, or brackets without end
        raise ValueError(_UNREADABLE) from None


class _Parser:
    def __init__(self, text: str, unquoted: Unquoted) -> None:
        self._text, self._unquoted, self._position = text, unquoted, 0
        # NumPy puts only spaces between numbers.
        self._has_phrases = unquoted is Unquoted.PHRASE and not _SPACED_NUMBERS.fullmatch(text)

    def whole(self) -> Any:
        value = self._value(closing=None)
        if self._position < len(self._text):
            raise ValueError(_UNREADABLE)
        return value

    def _value(self, closing: str | None) -> Any:
        """`closing`: the bracket that ends the list in which it stands."""
        self._take(_SPACE)
        if quoted := self._take(_QUOTED):
            return _without_quotes(quoted)
        if self._take(_EMPTY):
            return []
        if self._take(_CALL):
            wrapped = self._value(closing=None)
            self._need(_END_OF_CALL)
            return wrapped
        if self._has_phrases and closing:  # parentheses may be a part of one, as in `(no genre)`
            return self._item(self._need(_PHRASE_IN_PARENTHESES if closing == ")" else _PHRASE).strip())
        if opening := self._take(_OPENING):
            return self._collection(opening)
        return self._item(self._need(_WORD))

    def _collection(self, opening: str) -> Any:
        closing, commas = _CLOSING[opening], 0
        items: list[Any] = []
        values: list[Any] = []
        while not self._skip(closing):
            if items and not (self._text[self._position - 1].isspace() or self._text[self._position - 1] == ","):
                raise ValueError(_UNREADABLE)
            items.append(self._value(closing))
            if opening == "{" and self._skip(":"):
                values.append(self._value(closing))
            commas += self._skip(",")
        if 0 < commas < len(items) - 1:  # as in `[New York, Oslo]`, read word by word
            raise ValueError(_UNREADABLE)
        if values:
            if not len(items) == len(values) == len(set(items)):
                raise ValueError("each key needs one value, and must stand once")
            return dict(zip(items, values, strict=True))
        if opening == "{" and self._unquoted is not Unquoted.PHRASE:  # PostgreSQL's `{a,b}` has an order
            return set(items)
        return tuple(items) if opening == "(" else items

    def _item(self, text: str) -> Any:
        if "..." in text.split():
            raise ValueError("NumPy has left out a part of it; save `array.tolist()`")
        text = _NUMPY_FLAGS.get(text, text)
        if self._unquoted is Unquoted.PHRASE:
            return _phrase(text)
        if _NUMBER.fullmatch(text):
            return int(text) if text.lstrip("+-").isdecimal() else float(text)
        if self._unquoted is Unquoted.LITERAL and text not in _PYTHON_WORDS:
            raise ValueError(_UNREADABLE)
        return _KNOWN_WORDS.get(text, text)

    def _take(self, pattern: re.Pattern[str]) -> str:
        """What the pattern matches here, if anything."""
        if not (found := pattern.match(self._text, self._position)):
            return ""
        self._position = found.end()
        return found[0]

    def _need(self, pattern: re.Pattern[str]) -> str:
        if not (found := self._take(pattern)):
            raise ValueError(_UNREADABLE)
        return found

    def _skip(self, mark: str) -> bool:
        """Steps over spaces, and then over the mark if it is next."""
        self._take(_SPACE)
        is_next = self._text.startswith(mark, self._position)
        self._position += is_next
        return is_next


def _phrase(text: str) -> str | None:
    return None if text in _MISSING else text


def _without_quotes(text: str) -> Any:
    if "\\" not in text and text[0] in "'\"":
        return text[1:-1]
    # JSON comes first, since only it joins the two halves of an escaped emoji.
    for parse in (parse_json, ast.literal_eval):
        with suppress(ValueError, SyntaxError), warnings.catch_warnings(action="ignore"):
            return parse(text)
    return text.lstrip("ub")[1:-1]
