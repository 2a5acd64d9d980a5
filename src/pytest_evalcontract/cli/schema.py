"""`evalcontract schema`."""

import argparse
import json
from typing import Any

from pytest_evalcontract.contract.task.schema import TaskFile
from pytest_evalcontract.contract.validation.schema import ValidationFile, VerifiersFile
from pytest_evalcontract.contract.yaml.fields import Node
from pytest_evalcontract.tasks.registry import named_tasks

SCHEMAS: dict[str, type[Node]] = {"task": TaskFile, "validation": ValidationFile, "verifiers": VerifiersFile}
_BOUNDS = {"gt": "exclusiveMinimum", "ge": "minimum", "lt": "exclusiveMaximum", "le": "maximum"}
_PLAIN_THRESHOLD = {"properties": {"threshold": {"anyOf": [{"type": "number"}, {"const": "baseline"}]}}}
_NAMES_NEED_REFERENCES = {
    "if": {"not": {"anyOf": [{"required": ["references"]}, {"required": ["extends"]}]}},
    "then": {"properties": {"evaluation": {"properties": {"constraints": {"items": _PLAIN_THRESHOLD}}}}},
}
_CONSTRAINS_OUTPUTS = {
    "required": ["constraints"],
    "properties": {"constraints": {"contains": {"required": ["outputs"]}}},
}
_METRIC_UNLESS_OUTPUTS = {
    "anyOf": [
        {"required": ["metric"]},
        {"required": ["extends"]},
        {"required": ["evaluation"], "properties": {"evaluation": _CONSTRAINS_OUTPUTS}},
    ]
}


def schema(arguments: argparse.Namespace) -> int:
    schema = json.loads(json.dumps(SCHEMAS[arguments.kind].model_json_schema()), object_hook=_with_bounds)
    if arguments.kind == "task":
        schema |= _NAMES_NEED_REFERENCES | _METRIC_UNLESS_OUTPUTS
        for section in ("DataSection", "SetData"):
            schema["$defs"][section]["properties"]["task"]["enum"] = sorted(named_tasks())
    print(json.dumps({"$schema": "https://json-schema.org/draft/2020-12/schema", **schema}, indent=2))
    return 0


def _with_bounds(node: dict[str, Any]) -> dict[str, Any]:
    """Pydantic leaves a bound that follows a validator under its own name, which no editor knows."""
    return {_BOUNDS.get(key, key): value for key, value in node.items()}
