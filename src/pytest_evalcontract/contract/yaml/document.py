"""YAML text to a tree that remembers lines and spellings.

The tree is built from parser events, so no tag can run, the limits hold before anything grows, and PyYAML's own
loaders stay as other code expects them.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path, PurePath
from typing import Any

import yaml

from pytest_evalcontract.contract.errors import ContractError, Fault, Location
from pytest_evalcontract.text.strict_json import map_scalars
from pytest_evalcontract.text.utf8 import NotUtf8, decode

# Input past these limits is refused.
FILE_BYTES = 2**20
NESTING = 64
VALUES = 200_000  # after aliases are expanded
TEXT_BYTES = 16 * FILE_BYTES  # likewise


@dataclass(frozen=True)
class Limits:
    file_bytes: int = FILE_BYTES
    values: int = VALUES
    text: int = TEXT_BYTES


_NUMBERS: Mapping[re.Pattern[str], Callable[[str], float]] = {
    re.compile(r"[-+]?[0-9]{1,300}"): int,
    re.compile(r"0o[0-7]{1,200}|0x[0-9a-fA-F]{1,200}"): lambda text: int(text, 0),
    re.compile(r"[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]+)?"): float,
    re.compile(r"[-+]?\.(inf|Inf|INF)|\.(nan|NaN|NAN)"): lambda text: float(text.replace(".", "")),
}
_FLAGS = {"true": True, "True": True, "TRUE": True, "false": False, "False": False, "FALSE": False}
_NULLS = {"", "~", "null", "Null", "NULL"}
_STRING_TAG = "tag:yaml.org,2002:str"
_TOO_DEEP = f"nested deeper than the limit of {NESTING} levels"
_HINTS = {
    r"^ *\t": "indent with spaces, not tabs",
    r"(^ *|:)\u00a0": "replace its no-break spaces with ordinary ones",
    r"^```": "remove the ``` lines",
    r"\bop: *>": 'quote the operator, as in op: ">="',
}


@dataclass(frozen=True)
class Spelled:
    """A number or a flag with its spelling. The field that receives it decides which of the two it needs."""

    text: str
    value: bool | int | float


class Map(dict[str, Any]):
    def __init__(self, at: Location) -> None:
        super().__init__()
        self.at = at
        self.places: dict[str, Location] = {}

    def put(self, key: str, value: Any, at: Location) -> None:
        self[key] = value
        self.places[key] = at

    def clone(self) -> "Map":
        copy = Map(self.at)
        copy.update(self)
        copy.places.update(self.places)
        return copy


class Seq(list[Any]):
    def __init__(self, entries: Iterable[tuple[Any, Location]] = ()) -> None:
        super().__init__()
        self.places: list[Location] = []
        for value, at in entries:
            self.put(value, at)

    def placed(self) -> Iterator[tuple[Any, Location]]:
        return zip(self, self.places, strict=True)

    def put(self, value: Any, at: Location) -> None:
        self.append(value)
        self.places.append(at)


def parse(content: bytes, file: Path) -> tuple[Map, list[Fault]]:
    """The file's one mapping, and the faults that did not stop the parser. An empty file is an empty mapping."""
    root, faults = parse_value(content, file, Limits())
    if root is not None and not isinstance(root, Map):
        raise ContractError(Fault(Location(file), "the file must be a mapping of `key: value` lines"))
    return Map(Location(file)) if root is None else root, faults


def parse_value(content: bytes, file: Path, limits: Limits) -> tuple[Any, list[Fault]]:
    """The file's one value, of any type."""
    if len(content) > limits.file_bytes:
        raise ContractError(Fault(Location(file), f"the file is over the size limit of {limits.file_bytes:,} bytes"))
    try:
        text = decode(content)
    except NotUtf8 as error:
        raise ContractError(Fault(Location(file, error.line), str(error))) from None
    if file.suffix == ".json":
        text = text.replace("\t", " ")  # JSON may be indented with tabs; YAML may not
    builder = _Builder(yaml.parse(text, Loader=yaml.CBaseLoader), file, limits)
    try:
        return builder.document(), builder.faults
    except yaml.MarkedYAMLError as error:
        at = Location(file, error.problem_mark.line + 1 if error.problem_mark else 1)
        if "nesting depth" in str(error.problem):  # libyaml reads ahead, and may meet its own limit first
            raise ContractError(Fault(at, _TOO_DEEP)) from None
        hint = next((f"; {remedy}" for cause, remedy in _HINTS.items() if re.search(cause, text, re.MULTILINE)), "")
        context = f" {error.context} from line {error.context_mark.line + 1}" if error.context_mark else ""
        raise ContractError(Fault(at, f"invalid YAML: {error.problem}{context}{hint}")) from None
    except yaml.reader.ReaderError as error:
        at = Location(file, content.count(b"\n", 0, error.position) + 1)
        raise ContractError(Fault(at, "invalid YAML: a control character; save the file as UTF-8 text")) from None


def plain_values(value: Any) -> Any:
    """Ordinary Python values, for the parts of a contract that go to the user's code."""
    return map_scalars(value, lambda item: item.value if isinstance(item, Spelled) else item)


def as_tree(value: Any, at: Location) -> Any:
    """Python values as a tree, as if they had been written at one line."""
    if isinstance(value, Mapping):
        mapping = Map(at)
        for key, item in value.items():
            mapping.put(str(key), as_tree(item, at), at)
        return mapping
    if isinstance(value, list | tuple):
        return Seq((as_tree(item, at), at) for item in value)
    if isinstance(value, int | float):
        return Spelled(str(value), value)
    return str(value) if isinstance(value, PurePath) else value


def _resolve(text: str) -> Any:
    """YAML 1.2's core schema."""
    if text in _NULLS:
        return None
    if text in _FLAGS:
        return Spelled(text, _FLAGS[text])
    return next((Spelled(text, read(text)) for form, read in _NUMBERS.items() if form.fullmatch(text)), text)


@dataclass(frozen=True)
class _Anchored:
    value: Any
    values: int
    text: int
    height: int


class _Builder:
    def __init__(self, events: Iterator[Any], file: Path, limits: Limits) -> None:
        self.limits = limits
        self.events = events
        self.file = file
        self.faults: list[Fault] = []
        self.anchors: dict[str, _Anchored] = {}
        self.values = 0
        self.text = 0
        self.deepest = 0

    def document(self) -> Any:
        root = None
        for event in self.events:
            if isinstance(event, yaml.DocumentStartEvent):
                value = self._node(next(self.events), 0)
                if value is not None and root is not None:
                    raise ContractError(Fault(self._at(event), "a second YAML document starts here; keep one a file"))
                root = root if value is None else value
        return root

    def _at(self, event: Any) -> Location:
        return Location(self.file, event.start_mark.line + 1)

    def _grow(self, at: Location, depth: int, values: int, text: int) -> None:
        self.values += values
        self.text += text
        self.deepest = max(self.deepest, depth)
        if depth > NESTING:
            raise ContractError(Fault(at, _TOO_DEEP))
        if self.values > self.limits.values or self.text > self.limits.text:
            limit = f"{self.limits.values:,} values or {self.limits.text:,} characters"
            raise ContractError(Fault(at, f"with its aliases expanded, the file is over the limit of {limit}"))

    def _node(self, event: Any, depth: int) -> Any:
        at = self._at(event)
        if isinstance(event, yaml.AliasEvent):
            known = self.anchors.get(str(event.anchor))
            if known is None:
                raise ContractError(
                    Fault(at, f"`*{event.anchor}` names no earlier anchor; quote text that starts with *")
                )
            self._grow(at, depth + known.height, known.values, known.text)
            return known.value
        values, text, deepest, self.deepest = self.values, self.text, self.deepest, 0
        self._grow(at, depth, 1, len(getattr(event, "value", "")))
        if event.tag not in (None, _STRING_TAG):
            self.faults.append(Fault(at, f"YAML tags such as `{event.tag}` are not allowed"))
        if isinstance(event, yaml.ScalarEvent):
            value = event.value if event.style or event.tag else _resolve(event.value)
        elif isinstance(event, yaml.SequenceStartEvent):
            value = Seq()
            while not isinstance(item := next(self.events), yaml.SequenceEndEvent):
                value.put(self._node(item, depth + 1), self._at(item))
        else:
            value = self._mapping(at, depth)
        if event.anchor:
            self.anchors[event.anchor] = _Anchored(value, self.values - values, self.text - text, self.deepest - depth)
        self.deepest = max(self.deepest, deepest)
        return value

    def _mapping(self, start: Location, depth: int) -> Map:
        mapping = Map(start)
        inherited: list[Any] = []
        while not isinstance(event := next(self.events), yaml.MappingEndEvent):
            at = self._at(event)
            self._node(event, depth + 1)
            value = self._node(next(self.events), depth + 1)
            if not isinstance(event, yaml.ScalarEvent):
                self.faults.append(Fault(at, "a key must be plain text; quote a value that holds { } or [ ]"))
            elif event.value == "<<" and not event.style:
                inherited += value if isinstance(value, Seq) else [value]
            elif event.value in mapping:
                first = mapping.places[event.value].line
                self.faults.append(Fault(at, f"duplicate key `{event.value}`, first set on line {first}"))
            else:
                mapping.put(event.value, value, at)
        for source in inherited:
            if not isinstance(source, Map):
                self.faults.append(Fault(start, "`<<` takes a mapping or a list of mappings"))
                continue
            for key in source:
                if key not in mapping:
                    mapping.put(key, source[key], source.places[key])
        return mapping
