"""Which keys of a task contract a change may edit without a review. Every other key is protected.

A key that is added to a schema needs no entry here: it is protected as it is written.
"""

from collections.abc import Iterator, Mapping
from typing import Any

from .common import SOURCES, Candidate
from .task.health_schema import Facts, Health, HealthGate
from .task.schema import Component, EvaluationSection, Formula, FormulaParams, MetricEntry, Ranking, Selection, TaskFile
from .task.siderius import SideriusKeys
from .yaml.fields import Node

FREE: Mapping[type[Node], set[str]] = {
    # Prose, and what SIDERIUS reads but no verdict does.
    TaskFile: set(SideriusKeys.model_fields),
    MetricEntry: {"declaration", "implementation"},
    EvaluationSection: {"schema_version", "component_kinds"},
    Component: {"meaning", "units", "range", "rubric"},
    Selection: {"guidance", "rubric"},
    Health: {"value_scale", "health_peek_files", "plugins", "providers"},
    Facts: {"encoding_family", "file_group_size", "sampling_frequency_hz"},
    HealthGate: {"reason"},
    # How a required candidate is run. The baseline's entry is protected whole.
    Candidate: {"checkpoint", "kwargs", "row_kwargs", "batch_size", "device", "produced_by"}
    | {"setup", "env", "timeout_seconds", "isolate", "concurrency"},
}

# These are protected through what they resolve to, so that moving a rule to another file or spelling is no change.
RESOLVED: Mapping[type[Node], set[str]] = {
    TaskFile: {"metric", "secondary_metrics", "data", "task_health", "evaluation", "rubrics", "evaluator"}
    | {"candidates", "baseline", "gate", "pass_env"},
    EvaluationSection: {"components", "constraints", "selection"},
    Component: {"kind", "id", "metric", "measurement", "direction", "protocol"},
    Selection: {"kind", "formula", "deterministic_ranking"},
    Ranking: {"kind", "formula"},
    Formula: {"family", "params"},
    FormulaParams: {"terms"},
    Health: {"config", "none", "facts", "roster"},
    Facts: {"symbol_cardinality"},
    Candidate: {*SOURCES, "git"},
}


def without_free_keys(node: Node) -> dict[str, Any]:
    return {key: value for key, value in node.written().items() if key not in FREE.get(type(node), ())}


def further_keys(node: Node) -> dict[str, Any]:
    """What the node, and those within it, say under keys that are neither free nor resolved."""
    resolved = RESOLVED[type(node)]
    said = node.written(exclude=resolved | FREE.get(type(node), set()))
    for key in sorted(resolved):
        said |= {label: further_keys(part) for label, part in _parts(key, getattr(node, key))}
    return said


def _parts(key: str, value: Any) -> Iterator[tuple[str, Node]]:
    """The nodes under a key that are protected piece by piece. Any other is protected whole."""
    if type(value) in RESOLVED:
        yield key, value
    elif isinstance(value, list):
        yield from ((f"{key} {entry.id}", entry) for entry in value if type(entry) in RESOLVED)
