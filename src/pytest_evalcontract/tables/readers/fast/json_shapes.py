"""The shape of some JSON values, as a regular expression that matches only valid JSON of that shape.

Its keys are literal and come from values that were parsed strictly, so a match has no repeated key. It leaves out
what two parsers might read differently: NaN, `-0`, very long numbers and lone surrogates.
"""

import json
from dataclasses import dataclass, field
from typing import Any

import polars as pl

from .blocks import Irregular

_DEEPEST = 20
_HEX = "[0-9a-fA-F]"
_UNICODE = rf"u(?:[0-9a-cA-CefEF]{_HEX}{{3}}|[dD][0-7]{_HEX}{{2}}|[dD][89abAB]{_HEX}{{2}}\\u[dD][c-fC-F]{_HEX}{{2}})"
_SCALARS = {
    type(None): "null",
    bool: "true|false",
    int: "0|-?[1-9][0-9]{0,17}",
    float: r"-?(?:0|[1-9][0-9]{0,17})(?:\.[0-9]+(?:[eE][-+]?[0-9]{1,2})?|[eE][-+]?[0-9]{1,2})",
    str: rf'"(?:[^"\\\x00-\x1f]|\\(?:["\\/bfnrt]|{_UNICODE}))*"',
}
_COMMA = " *, *"


@dataclass
class Shape:
    scalars: set[type] = field(default_factory=set)
    items: "Shape | None" = None  # of its lists
    records: "dict[tuple[str, ...], list[Shape]]" = field(default_factory=dict)  # for each order of keys

    def add(self, value: Any, depth: int = 0) -> None:
        if depth > _DEEPEST:
            raise Irregular
        if isinstance(value, dict):
            shapes = self.records.setdefault(tuple(value), [Shape() for _ in value])
            for shape, item in zip(shapes, value.values(), strict=True):
                shape.add(item, depth + 1)
        elif isinstance(value, list):
            self.items = self.items or Shape()
            for item in value:
                self.items.add(item, depth + 1)
        else:
            self.scalars.add(type(value))

    def pattern(self) -> str:
        choices = [pattern for kind, pattern in _SCALARS.items() if kind in self.scalars]
        if self.items is not None:
            item = self.items.pattern()
            choices.append(rf"\[ *(?:{item}(?:{_COMMA}{item})*)? *\]" if item else r"\[ *\]")
        for keys, shapes in self.records.items():
            pairs = (f"{_key_pattern(key)} *: *{shape.pattern()}" for key, shape in zip(keys, shapes, strict=True))
            choices.append(rf"\{{ *{_COMMA.join(pairs)} *\}}")
        return f"(?:{'|'.join(choices)})" if choices else ""

    def columns(self) -> dict[str, pl.DataType | None]:
        """The type of each key of its records, as `series_of` gives it. None where that takes more than parsing."""
        found: dict[str, list[Shape]] = {}
        for keys, shapes in self.records.items():
            for key, shape in zip(keys, shapes, strict=True):
                found.setdefault(key, []).append(shape)
        return {key: _plain_type(shapes) for key, shapes in found.items()}


def _key_pattern(key: str) -> str:
    spellings = dict.fromkeys([json.dumps(key), json.dumps(key, ensure_ascii=False)])
    return f"(?:{'|'.join(map(pl.escape_regex, spellings))})"


def _plain_type(shapes: list[Shape]) -> pl.DataType | None:
    kinds = frozenset(kind for shape in shapes for kind in shape.scalars) - {type(None)}
    items = [shape.items for shape in shapes if shape.items is not None]
    if any(shape.records for shape in shapes) or (items and kinds):
        return None
    if items:
        inner = _plain_type(items)
        return pl.List(inner) if inner in (pl.Int64(), pl.Float64(), pl.String()) and inner is not None else None
    if float in kinds and kinds <= {int, float}:
        return pl.Float64()
    types: dict[type, pl.DataType] = {int: pl.Int64(), str: pl.String(), bool: pl.Boolean()}
    return types[next(iter(kinds))] if len(kinds) == 1 else None
