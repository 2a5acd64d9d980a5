"""The types of expectation. All but `tool-call` have promptfoo's spelling and meaning."""

import csv
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from pytest_evalcontract.host.errors import LABEL, quoted
from pytest_evalcontract.text.wording import suggest_name

from .answers import NOT_JSON, Answer, spelling_of

# Gives None where the answer cannot be read as the type needs. It then meets neither the type nor its opposite.
Test = Callable[[Answer], bool | None]
CellOf = Callable[[str], Any]  # the case's value in a column

_NOT = "not-"
_VARIABLE = re.compile(r"\{\{\s*(\w+)\s*\}\}")
_TEMPLATE = re.compile(r"\{[{%]")
_BLOCK = re.compile(r".*\S\n", re.DOTALL)
_WITH_FLAGS = re.compile(r"/.+/[gim]{1,3}")
_OF_PYTHON = re.compile(r"(?<!\\)(?:\\\\)*(\\[AZz]|\\[pP]\{)")  # JavaScript takes these for plain letters


class Mistake(Exception):
    """What is wrong with an expectation as it is written."""


@dataclass(frozen=True)
class Expectation:
    written: dict[str, Any]
    test: Test

    def holds(self, answer: Answer) -> bool:
        return self.test(answer) is (not self.written["type"].startswith(_NOT))


def expectation_of(written: Any, cell_of: CellOf) -> Expectation:
    """Raises Mistake."""
    if not (isinstance(written, dict) and isinstance(kind := written.get("type"), str)):
        raise Mistake("an expectation is a record with a `type`, such as {type: contains, value: Paris}")
    if kind.removeprefix(_NOT) not in TYPES:
        hint = suggest_name(kind, [f"{_NOT * kind.startswith(_NOT)}{name}" for name in TYPES])
        raise Mistake(f"unknown type `{shown(kind)}`{hint}")
    value = written.get("value")
    value = [_filled(item, cell_of) for item in value] if isinstance(value, list) else _filled(value, cell_of)
    try:
        _refuse_other_keys(written | {"metric": None}, ("type", "value"))  # promptfoo's `metric` is only a caption
        if kind.startswith(_NOT) and kind != "not-is-json" and isinstance(value, str) and _BLOCK.fullmatch(value):
            raise Mistake("has a value that ends in a line break, which few answers would match; write `|-` for `|`")
        if kind.removeprefix(_NOT) == "tool-call":
            value = _filled_record(value, cell_of)
        test = TYPES[kind.removeprefix(_NOT)](value)
    except Mistake as mistake:
        raise Mistake(f"`{kind}` {mistake}") from None
    return Expectation({"type": kind} if value is None else {"type": kind, "value": value}, test)


def shown(text: object) -> str:
    return quoted(str(text)[:120], LABEL)


def _refuse_other_keys(written: dict[str, Any], keys: tuple[str, str]) -> None:
    """Parquet gives each record the keys of all, with nulls."""
    if others := [key for key, value in written.items() if key not in keys and value is not None]:
        raise Mistake(f"takes `{keys[0]}` and `{keys[1]}`, but no `{shown(others[0])}`")


def _filled(value: Any, cell_of: CellOf) -> Any:
    """With the case's own values in place of `{{name}}`. Taken as text, other templates would meet any `not-`."""
    if not isinstance(value, str):
        return value
    if value.startswith("file://"):
        raise Mistake("a value is not read from a `file://`; write it here")
    if _TEMPLATE.search(_VARIABLE.sub("", value)):
        raise Mistake(r"of templates, only {{COLUMN}} is filled in; to match such braces, use `regex` with \{\{")

    def cell(found: re.Match[str]) -> str:
        if (own := cell_of(found[1])) is None:
            raise Mistake(f"this case has no `{shown(found[1])}` to fill in")
        return spelling_of(own.to_list() if hasattr(own, "to_list") else own)

    return _VARIABLE.sub(cell, value)


def _filled_record(value: Any, cell_of: CellOf) -> Any:
    """A text that is only `{{name}}` becomes the cell itself, so that a number stays one."""
    if isinstance(value, dict):
        return {key: _filled_record(item, cell_of) for key, item in value.items()}
    if isinstance(value, list):
        return [_filled_record(item, cell_of) for item in value]
    whole = _VARIABLE.fullmatch(value) if isinstance(value, str) else None
    if whole and isinstance(cell := cell_of(whole[1]), int | float):
        return cell
    return _filled(value, cell_of) if isinstance(value, str) and _VARIABLE.search(value) else value


def _text(value: Any) -> str:
    if value in (None, "") or isinstance(value, list | dict | bool):
        hint = "; for a list, use `contains-any` or `contains-all`" if isinstance(value, list) else ""
        raise Mistake(f"needs a `value` that is a text or a number{hint}")
    return spelling_of(value)


def _texts(value: Any) -> list[str]:
    if isinstance(value, str):
        fields = next(csv.reader([value.replace("\n", " ")], skipinitialspace=True), [])
        value = [field.strip() for field in fields if field.strip()]
    if not (isinstance(value, list) and value) or any(isinstance(item, list | dict) for item in value):
        raise Mistake("needs a `value` that lists texts")
    if None in value or "" in value:
        raise Mistake("has an empty item, which every answer contains")
    return list(map(spelling_of, value))


def _is_same(one: Any, other: Any) -> bool:
    """As values of JSON: 1 is 1.0, but not true."""
    if isinstance(one, dict) and isinstance(other, dict):
        return one.keys() == other.keys() and all(_is_same(item, other[key]) for key, item in one.items())
    if isinstance(one, list) and isinstance(other, list):
        return len(one) == len(other) and all(map(_is_same, one, other))
    return bool(one == other) and isinstance(one, bool) == isinstance(other, bool)


def _equals(value: Any) -> Test:
    if value is None:
        raise Mistake("needs a `value`")
    if isinstance(value, list | dict):
        return lambda answer: None if answer.as_json is NOT_JSON else _is_same(value, answer.as_json)
    return lambda answer: answer.text == spelling_of(value)


def _contains(value: Any) -> Test:
    text = _text(value)
    return lambda answer: text in answer.text


def _icontains(value: Any) -> Test:
    text = _text(value).lower()
    return lambda answer: text in answer.text.lower()


def _contains_any(value: Any) -> Test:
    texts = _texts(value)
    return lambda answer: any(text in answer.text for text in texts)


def _contains_all(value: Any) -> Test:
    texts = _texts(value)
    return lambda answer: all(text in answer.text for text in texts)


def _starts_with(value: Any) -> Test:
    text = _text(value)
    return lambda answer: answer.text.startswith(text)


def _regex(value: Any) -> Test:
    import regress

    if not (isinstance(value, str) and value):
        raise Mistake("needs a `value` that is a pattern; quote it")
    if "\b" in value:
        raise Mistake(r"has a backspace, which is what `\b` means in double quotes; use single quotes")
    if _WITH_FLAGS.fullmatch(value):
        raise Mistake("takes a pattern without slashes and flags; to ignore case, write (?i:...)")
    if found := _OF_PYTHON.search(value):
        raise Mistake(f"takes JavaScript's patterns, in which `{found[1]}` is only a letter; use ^, $ or a [class]")
    try:
        pattern = regress.Regex(value)
    except regress.RegressError as error:
        hint = "; to ignore case, write (?i:...)" if value.startswith("(?i)") else ""
        raise Mistake(f"has a pattern that JavaScript would refuse: {error}{hint}") from None
    return lambda answer: pattern.find(answer.text.encode(errors="replace").decode()) is not None


def _is_json(value: Any) -> Test:
    if value in (None, ""):
        return lambda answer: answer.as_json is not NOT_JSON
    from .schemas import test_of_schema  # slow to import

    return test_of_schema(value)


def _tool_call(value: Any) -> Test:
    if not (isinstance(value, dict) and isinstance(name := value.get("name"), str) and name):
        raise Mistake("needs a `value` such as {name: search, arguments: {city: Oslo}}")
    _refuse_other_keys(value, ("name", "arguments"))
    if not isinstance(wanted := {} if value.get("arguments") is None else value["arguments"], dict):
        raise Mistake("needs `arguments` that are a record, such as {city: Oslo}")

    def has_wanted(given: Any) -> bool:
        return not wanted or (
            isinstance(given, dict) and all(_is_same(item, given.get(key)) for key, item in wanted.items())
        )

    def test(answer: Answer) -> bool | None:
        given = [call.arguments for call in answer.calls if call.name == name]
        if any(has_wanted(own) for own in given if own is not NOT_JSON):
            return True
        return None if any(own is NOT_JSON for own in given) else False

    return test


TYPES: dict[str, Callable[[Any], Test]] = {
    "equals": _equals,
    "contains": _contains,
    "icontains": _icontains,
    "contains-any": _contains_any,
    "contains-all": _contains_all,
    "starts-with": _starts_with,
    "regex": _regex,
    "is-json": _is_json,
    "tool-call": _tool_call,
}
