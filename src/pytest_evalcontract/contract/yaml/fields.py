"""The building blocks of the file schemas, and pydantic's errors as faults with a line."""

import difflib
import re
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar, Literal, Self, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Discriminator,
    Field,
    GetCoreSchemaHandler,
    GetJsonSchemaHandler,
    ModelWrapValidatorHandler,
    PlainValidator,
    PrivateAttr,
    Tag,
    ValidationError,
    ValidationInfo,
    WithJsonSchema,
    model_validator,
)
from pydantic_core import CoreSchema, core_schema

from pytest_evalcontract.contract.errors import Fault, Location
from pytest_evalcontract.text.wording import join_names, suggest_name

from .document import Map, Seq, Spelled, plain_values


def _described(value: Any) -> str:
    if isinstance(value, dict | list):
        return "a mapping" if isinstance(value, dict) else "a list"
    if value is None:
        return "an empty value"
    return f"`{value.text[:80]}`" if isinstance(value, Spelled) else f"the text `{str(value)[:80]}`"


def _text(value: Any) -> str:
    text = value.text if isinstance(value, Spelled) else value
    if not isinstance(text, str):
        hint = "; quote text that holds { } or a colon" if isinstance(value, dict) else ""
        raise ValueError(f"must be text, not {_described(value)}{hint}")
    if not text.strip() or "\0" in text:
        raise ValueError("must not be blank or hold a NUL character")
    return text


def _number(value: Any) -> float:
    number = plain_values(value)
    if isinstance(number, bool) or not isinstance(number, int | float):
        raise ValueError(f"must be a number such as 0.05, not {_described(value)}")
    if not abs(number) <= sys.float_info.max:
        raise ValueError(f"must be a finite number, not {_described(value)}")
    return number


def _bound(value: Any) -> float:
    """An integer beyond those that doubles hold keeps all of its digits."""
    number = _number(value)
    return number if abs(number) > 2**53 else float(number)


def _integer(value: Any) -> int:
    number = _number(value)
    if number != int(number):
        raise ValueError(f"must be a whole number, not {_described(value)}")
    return int(number)


def _flag(value: Any) -> bool:
    if not isinstance(flag := plain_values(value), bool):
        raise ValueError(f"must be true or false, not {_described(value)}")
    return flag


@dataclass(frozen=True)
class Matching:
    """Text of a pattern: explained in words to the user, and given as it is to an editor."""

    pattern: str
    expected: str
    echo: bool = True  # not where the mistake may be a pasted key

    def __get_pydantic_core_schema__(self, source: Any, handler: GetCoreSchemaHandler) -> CoreSchema:
        return core_schema.no_info_after_validator_function(self._check, handler(source))

    def __get_pydantic_json_schema__(self, schema: CoreSchema, handler: GetJsonSchemaHandler) -> dict[str, Any]:
        return handler(schema) | {"pattern": f"^(?:{self.pattern})$"}

    def _check(self, text: str) -> str:
        if not re.fullmatch(self.pattern, text):
            given = f", not `{text[:80]}`" if self.echo else ""
            raise ValueError(f"must be {self.expected}{given}")
        return text


def at_most_bytes(most: int) -> AfterValidator:
    def check(text: str) -> str:
        if len(text.encode()) > most:
            raise ValueError(f"is over the limit of {most:,} bytes")
        return text

    return AfterValidator(check)


def number_or_name(value: Any) -> float | str:
    """Text that starts as a number does is a number that was mistyped, such as `90%`."""
    if isinstance(value, str) and not re.match(r"\s*([-+.]*\d|$)", value):
        return value
    if not isinstance(value, Spelled | int | float):
        raise ValueError(f"must be a number or `baseline`, not {_described(value)}")
    return _number(value)


def _argv(value: Any) -> Any:
    if isinstance(value, str):
        raise ValueError("must be a list such as [python, run.py]; no shell is used")
    return value


def _distinct(values: list[Any]) -> list[Any]:
    if len(set(values)) < len(values):
        raise ValueError("must not repeat an entry")
    return values


Text = Annotated[str, BeforeValidator(_text), WithJsonSchema({"type": ["string", "number", "boolean"]})]
Number = Annotated[float, BeforeValidator(_number)]
Bound = Annotated[int | float, PlainValidator(_bound, json_schema_input_type=float)]
Integer = Annotated[int, BeforeValidator(_integer)]
Positive = Annotated[float, Field(gt=0), BeforeValidator(_number)]
NotNegative = Annotated[float, Field(ge=0), BeforeValidator(_number)]
Count = Annotated[int, Field(ge=1), BeforeValidator(_integer)]
Index = Annotated[int, Field(ge=0), BeforeValidator(_integer)]
Flag = Annotated[bool, BeforeValidator(_flag)]
Anything = Annotated[Any, BeforeValidator(plain_values)]
Keywords = dict[str, Anything]
Direction = Literal["higher", "lower"]
Distinct = AfterValidator(_distinct)
TextOrList = Annotated[
    Annotated[Text, Tag("one")] | Annotated[list[Text], Field(min_length=1), Distinct, Tag("several")],
    Discriminator(lambda value: "several" if isinstance(value, list) else "one"),
]
Marker = Annotated[
    str,
    BeforeValidator(lambda value: value if value == "" else _text(value)),
    WithJsonSchema({"type": ["string", "number", "boolean"]}),
]
OneOrMore = Annotated[
    list[Text],
    Field(min_length=1),
    Distinct,
    BeforeValidator(
        lambda value: value if isinstance(value, list) else [value], json_schema_input_type=Text | list[Text]
    ),
]
Name = Annotated[Text, Matching(r"[a-zA-Z][a-zA-Z0-9_-]{0,99}", "a letter, then up to 99 letters, digits, _ or -")]
MetricId = Annotated[Text, Matching(r"\S(.*\S)?", "text without outer whitespace")]
Variable = Annotated[Text, Matching(r"[A-Za-z_][A-Za-z0-9_]*", "the name of an environment variable", echo=False)]
Sha256 = Annotated[Text, Matching(r"[0-9a-f]{64}", "64 lowercase hexadecimal digits")]
Revision = Annotated[Text, Matching(r"[^-\s][^\n]*", "a git revision such as origin/main")]
Argv = Annotated[list[Annotated[Text, at_most_bytes(4096)]], Field(min_length=1, max_length=64), BeforeValidator(_argv)]
Reference = Annotated[
    Text, Matching(r"(.+\.py|\w+(\.\w+)*):\w+(\.\w+)*", "`file.py:name`, `package.module:name` or `fixture:name`")
]


def required(description: str, *, alias: str | None = None) -> Any:
    """A key that must be written. Editors and the reference's tables show its description."""
    return Field(description=description, alias=alias)


def optional(description: str, default: Any = None, *, alias: str | None = None) -> Any:
    return Field(default, description=description, alias=alias)


# Why a key that is accepted states no rule.
PROSE = "is prose that is never checked"
SIDERIUS_ONLY = "is accepted for SIDERIUS's sake and states no rule"


class Node(BaseModel):
    """A mapping in a contract file. It knows where it and each of its keys were written."""

    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True, protected_namespaces=())

    refuses_null: ClassVar[bool] = False
    example: ClassVar[str] = ""
    without_rule: ClassVar[Mapping[str, str]] = {}  # keys that are never offered as a choice, each with the reason
    _at: Location = PrivateAttr()
    _places: dict[str, Location] = PrivateAttr()

    @property
    def at(self) -> Location:
        return self._at

    def place(self, key: str) -> Location:
        return self._places.get(key, self._at)

    def written(self, exclude: set[str] | None = None) -> dict[str, Any]:
        """What it says, without layout or defaults."""
        return self.model_dump(mode="json", by_alias=True, exclude=exclude, exclude_defaults=True, warnings=False)

    def fit(self, kind: str, needed: tuple[str, ...], allowed: tuple[str, ...]) -> None:
        """For a mapping whose keys depend on its kind: a key that would have no effect is an error."""
        fields = type(self).model_fields
        given = {fields[name].alias or name for name in self.model_fields_set if getattr(self, name) is not None}
        if missing := [key for key in needed if key not in given]:
            raise ValueError(f"has {kind}, which needs `{'`, `'.join(missing)}`")
        if stray := sorted(given - {*needed, *allowed}):
            raise ValueError(f"has {kind}, which takes no `{'`, `'.join(stray)}`")

    @classmethod
    def _advice_on(cls, unknown: str, legal: list[str]) -> str:
        """The end of a message about an unknown key. It never leads to a key that checks nothing without saying so."""
        choices = [key for key in legal if key not in cls.without_rule]
        word = unknown.casefold()[:200]
        nearest = next(iter(difflib.get_close_matches(word, legal, n=1)), None)
        if nearest is None or nearest not in cls.without_rule:
            return suggest_name(unknown, choices)
        is_typo = difflib.SequenceMatcher(a=word, b=nearest).ratio() >= 0.9
        subject = f"did you mean `{nearest}`? It" if is_typo else f"the similar `{nearest}`"
        return f"; {subject} {cls.without_rule[nearest]}; the other keys are {join_names(choices, 30)}"

    @model_validator(mode="wrap")
    @classmethod
    def _locate(cls, data: Any, handler: ModelWrapValidatorHandler[Self], info: ValidationInfo) -> Self:
        if not isinstance(data, dict | cls):
            raise ValueError(f"must be a mapping{cls.example and ' such as ' + cls.example}, not {_described(data)}")
        if not isinstance(data, Map) or info.context is None:
            return handler(data)
        legal = [field.alias or name for name, field in cls.model_fields.items()]
        known = {}
        for key, value in data.items():
            if key not in legal and cls.model_config["extra"] == "forbid":
                info.context.append(Fault(data.places[key], f"unknown key `{key[:80]}`{cls._advice_on(key, legal)}"))
            elif value is None and cls.refuses_null:
                info.context.append(Fault(data.places[key], f"`{key}` is empty; give it a value or remove it"))
            else:
                known[key] = value
        node = handler(known)
        node._at, node._places = data.at, data.places
        return node


class Strict(Node):
    """A mapping in which a key left blank, such as `git:`, would quietly check less."""

    refuses_null = True


N = TypeVar("N", bound=Node)


def validated(schema: type[N], tree: Map, faults: list[Fault]) -> N | None:
    try:
        return schema.model_validate(tree, context=faults)
    except ValidationError as error:
        faults += [_fault(tree, dict(detail)) for detail in error.errors(include_url=False)]
        return None


def _fault(tree: Map, error: dict[str, Any]) -> Fault:
    node: Any = tree
    at, name = tree.at, "the file"
    for step in error["loc"]:
        if isinstance(node, Map) and step in node:
            at, name, node = node.places[step], f"`{step}`", node[step]
        elif isinstance(node, Seq) and isinstance(step, int):
            at, name, node = node.places[step], f"entry {step + 1} of {name}", node[step]
    context = error.get("ctx", {})
    match error["type"]:
        case "missing":
            return Fault(at, f"{name} needs the key `{error['loc'][-1]}`")
        case "value_error":
            return Fault(at, f"{name} {context['error']}")
        case "literal_error":
            return Fault(at, f"{name} must be {context['expected']}, not {_described(error['input'])}")
        case "list_type" | "dict_type":
            shape = "a list" if error["type"] == "list_type" else "a mapping"
            return Fault(at, f"{name} must be {shape}, not {_described(error['input'])}")
        case "too_short":
            return Fault(at, f"{name} is too short: it needs at least {context['min_length']}")
        case "too_long":
            return Fault(at, f"{name} is over the limit of {context['max_length']:,}")
    return Fault(at, f"{name} {re.sub(r'^(Input|String|Value) should', 'must', error['msg'])}")
