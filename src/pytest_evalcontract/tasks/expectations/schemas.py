"""The schema of `is-json`. Whatever in it would go unchecked is refused, and nothing is fetched."""

import json
import math
from collections.abc import Iterator
from fractions import Fraction
from functools import lru_cache
from pathlib import Path
from typing import Any

from jsonschema import Draft7Validator, SchemaError, ValidationError, validators
from referencing import Registry, Resource
from referencing.exceptions import Unresolvable
from referencing.jsonschema import DRAFT7

from pytest_evalcontract.contract.errors import ContractError
from pytest_evalcontract.contract.yaml.document import parse, plain_values
from pytest_evalcontract.text.wording import suggest_name

from .answers import NOT_JSON, Answer
from .checks import Mistake, Test, shown

# The keywords that check nothing by themselves.
_PASSIVE = {"$schema", "$id", "$comment", "$anchor", "$dynamicAnchor", "$defs", "definitions", "then", "else"}
_PASSIVE |= {"title", "description", "default", "examples", "deprecated", "readOnly", "writeOnly"}
_PASSIVE |= {"contentEncoding", "contentMediaType", "minContains", "maxContains"}


def test_of_schema(schema: Any) -> Test:
    return _test_of(json.dumps(_from_yaml(schema) if isinstance(schema, str) else schema))


def _from_yaml(text: str) -> Any:
    try:
        tree, faults = parse(text.encode(), Path("schema.json"))
    except ContractError as error:
        faults = error.faults
    if faults:
        raise Mistake(f"has a schema that cannot be read: {shown(faults[0].message)}")
    return plain_values(tree)


@lru_cache(maxsize=256)  # cases often share one
def _test_of(text: str) -> Test:
    schema = json.loads(text)
    if not isinstance(schema, dict):
        raise Mistake("needs a `value` that is a JSON schema, such as {type: object, required: [city]}, or none")
    if not isinstance(schema.get("$schema", ""), str):
        raise Mistake("has a `$schema` that is no text")
    draft = validators.validator_for(schema, default=Draft7Validator)
    try:
        draft.check_schema(schema)
    except SchemaError as error:
        raise Mistake(f"has an invalid schema at `{shown(error.json_path)}`: {shown(error.message)}") from None
    registry: Registry[Any] = Registry()  # without one, jsonschema fetches what `$ref` names
    root = DRAFT7.create_resource(schema) if draft is Draft7Validator else Resource.from_contents(schema)
    _refuse_unchecked(root, registry.resolver_with_root(root), draft)
    exact = validators.extend(draft, {"multipleOf": _multiple_of})  # type: ignore[no-untyped-call]
    validator = exact(schema, registry=registry, format_checker=draft.FORMAT_CHECKER)
    try:
        validator.is_valid(None)
    except RecursionError:
        raise Mistake("has a schema whose `$ref` leads back to itself") from None

    def test(answer: Answer) -> bool | None:
        try:
            return answer.as_json is not NOT_JSON and bool(validator.is_valid(answer.as_json))
        except RecursionError:
            return None

    return test


def _multiple_of(validator: Any, step: float, instance: Any, schema: Any) -> Iterator[ValidationError]:
    """In decimals, since in binary 19.99 is no multiple of 0.01."""
    if validator.is_type(instance, "number") and (
        abs(instance) == math.inf or Fraction(repr(instance)) % Fraction(repr(step))
    ):
        yield ValidationError(f"it is no multiple of {step}")


def _refuse_unchecked(part: Resource[Any], resolver: Any, draft: Any) -> None:
    if not isinstance(schema := part.contents, dict):
        return
    known = {*draft.VALIDATORS, *_PASSIVE}
    if unknown := [key for key in schema if key not in known]:
        raise Mistake(f"has a schema with the unknown keyword `{shown(unknown[0])}`{suggest_name(unknown[0], known)}")
    if "format" in schema and schema["format"] not in draft.FORMAT_CHECKER.checkers:
        raise Mistake(
            f"has a schema whose format `{shown(schema['format'])}` cannot be checked; "
            'if it is a standard one, run: pip install "jsonschema[format-nongpl]"'
        )
    resolver = resolver.in_subresource(part)
    if "$ref" in schema:
        try:
            resolver.lookup(schema["$ref"])
        except Unresolvable:
            raise Mistake(f"has a schema that lacks `{shown(schema['$ref'])}`; nothing is fetched") from None
        if draft is Draft7Validator and (ignored := sorted(schema.keys() - _PASSIVE - {"$ref"})):
            raise Mistake(f"has a schema whose `{ignored[0]}` is ignored beside `$ref`; put both under `allOf`")
    newer = schema.get("$defs", {}) if draft is Draft7Validator else {}  # as pydantic writes them
    for inner in (
        *part.subresources(),
        *map(DRAFT7.create_resource, newer.values() if isinstance(newer, dict) else ()),
    ):
        _refuse_unchecked(inner, resolver, draft)
