"""The text and the tool calls in an answer, which may be a reply as the SDKs of OpenAI and Anthropic return it."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import polars as pl

from pytest_evalcontract.tables.printed_values import as_text, python_values
from pytest_evalcontract.tables.tables import Table

NOT_JSON = object()


class ToolCall(NamedTuple):
    name: str
    arguments: Any  # NOT_JSON if the model's text for them cannot be read


@dataclass(frozen=True)
class Answer:
    written: str
    value: Any = field(compare=False)  # the list or record that it spells, or else the text; None if there is none

    @cached_property
    def calls(self) -> list[ToolCall]:
        return list(_calls_in(self.value))

    @cached_property
    def text(self) -> str:
        """Of a reply, what it says; or its calls, if it says nothing. Any other answer is its own text."""
        said = _said_in(self.value)
        if said == "" and self.calls:
            calls = [{"name": name, "arguments": None if own is NOT_JSON else own} for name, own in self.calls]
            return as_text(calls)
        return self.written if said is None else said

    @cached_property
    def as_json(self) -> Any:
        return parse_standard_json(self.text)

    @property
    def is_missing(self) -> bool:
        """Also a reply that has neither a text nor a call."""
        return self.value is None or (not isinstance(self.value, str) and self.text == "")

    @property
    def is_empty(self) -> bool:
        return not self.text.strip()


def answers_in(table: Table, column: pl.Series) -> list[Answer]:
    cells, values = column.to_list(), python_values(table, column)
    return [Answer("" if cell is None else spelling_of(cell), value) for cell, value in zip(cells, values, strict=True)]


def spelling_of(value: Any) -> str:
    """As in JavaScript, a whole number has no decimal point."""
    return as_text(int(value) if isinstance(value, float) and value.is_integer() else value)


def parse_standard_json(text: str) -> Any:
    """NOT_JSON where JavaScript's parser would refuse it. That takes a repeated key, but no NaN."""

    def refuse(constant: str) -> None:
        raise ValueError(constant)

    try:
        return json.loads(text, parse_constant=refuse)
    except (ValueError, RecursionError):
        return NOT_JSON


def _said_in(value: Any) -> str | None:
    """None if it is no reply. Of a conversation, what its last reply says."""
    match value:
        case {"choices": [{"message": dict(message)}, *_]} | {"message": {"role": "assistant"} as message}:
            return _said_in(message)
        case {"object": "response", "output": list(items)}:
            return "".join(_said_in(item) or "" for item in items)
        case {"role": "assistant", "content": str(text)}:
            return text
        case {"role": "assistant", "content": list(blocks)}:
            return "".join(map(_text_of, blocks))
        case {"role": "assistant"} if "content" in value or "tool_calls" in value:
            return str(value.get("refusal") or "")
        case [{"type": "text" | "tool_use" | "thinking"}, *_] if all(map(_is_block, value)):
            return "".join(map(_text_of, value))
        case [*_, {"role": "assistant"} as last]:
            return _said_in(last)
    return None


def _is_block(value: Any) -> bool:
    return isinstance(value, dict) and any(key in value for key in ("text", "input", "thinking", "data"))


def _text_of(block: Any) -> str:
    match block:
        case {"type": "text" | "output_text", "text": str(text)} | {"type": "refusal", "refusal": str(text)}:
            return text
    return ""


def _calls_in(value: Any) -> Iterator[ToolCall]:
    match value:
        case list(items) | {"output": list(items)}:
            for item in items:
                yield from _calls_in(item)
        case {"choices": [{"message": dict(message)}, *_]}:
            yield from _calls_in(message)
        case {"function": {"name": str(name), "arguments": given}} | {"custom": {"name": str(name), "input": given}}:
            yield _call(name, given)
        case {"type": "tool_use" | "server_tool_use" | "mcp_tool_use" | "custom_tool_call", "name": str(name)}:
            yield _call(name, value.get("input"))
        case {"name": str(name), "arguments": given} if given is not None:
            yield _call(name, given)
        case {"name": str(name), "args": dict(given)}:  # as LangChain and Gemini write it
            yield _call(name, given)
        case dict():  # anywhere in it, since a call that is overlooked would meet `not-tool-call`
            yield from _calls_in(list(value.values()))


def _call(name: str, given: Any) -> ToolCall:
    """OpenAI gives the arguments as JSON text, which some servers leave empty for a tool that takes none."""
    return ToolCall(name, parse_standard_json(given or "{}") if isinstance(given, str) else given or {})
