"""Digests of what a contract says, whatever its layout."""

import hashlib
import json
from collections.abc import Mapping
from typing import Any

from .task.schema import EvaluationSection, MetricEntry, Rubric, RubricName
from .task.siderius import Declaration


def digest(value: Any, *, ensure_ascii: bool = True) -> str:
    text = json.dumps(value, sort_keys=True, separators=(",", ":"), ensure_ascii=ensure_ascii)
    return hashlib.sha256(text.encode(errors="backslashreplace")).hexdigest()


def rubric_digest(rubric: Rubric) -> str:
    return digest(rubric.model_dump(mode="json"), ensure_ascii=False)


def evaluation_identity(
    evaluation: EvaluationSection | None,
    metrics: Mapping[str, MetricEntry],
    declarations: Mapping[str, Declaration],
    rubrics: Mapping[tuple[str, str], Rubric],
) -> str:
    """SIDERIUS's recipe. A metric that no component names counts as a component under its own id."""

    def pinned(name: RubricName) -> dict[str, str]:
        return {"id": name.id, "version": name.version, "sha256": rubric_digest(rubrics[name.id, name.version])}

    def declared(name: str) -> dict[str, Any]:
        if name not in declarations:
            return {"metric": metrics[name].written()}
        written = declarations[name].written()
        if written["scoreability"] == {"contract_id": "deliverable_presence"}:
            written["scoreability"] = {}
        return {"metric": written}

    section = evaluation.written() if evaluation else {}
    kinds = section.pop("component_kinds", {})
    components = evaluation.components if evaluation else []
    resolved = {name: declared(name) for name in metrics if all(c.metric != name for c in components)}
    for component, written in zip(components, section.get("components", []), strict=True):
        if component.metric:
            resolved[component.id] = declared(component.metric)
        elif component.rubric:
            written["rubric"].pop("sha256", None)
            resolved[component.id] = {"rubric": pinned(component.rubric)}
        else:
            resolved[component.id] = {"measurement": component.measurement, "version": "1"}
    if evaluation and evaluation.selection and evaluation.selection.rubric:
        section["selection"]["rubric"] = pinned(evaluation.selection.rubric)
    return digest(
        {
            "declaration": section,
            "component_kinds": kinds,
            "components": {name: {"kind_version": "1", "resolved": value} for name, value in resolved.items()},
        }
    )
