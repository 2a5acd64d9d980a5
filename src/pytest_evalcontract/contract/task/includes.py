"""The files that a task contract names (declarations, the health file), read into its tree."""

from pathlib import Path
from typing import Any

from pytest_evalcontract.contract.reading import Reading, resolve_path
from pytest_evalcontract.contract.yaml.companion import merged
from pytest_evalcontract.contract.yaml.document import Map, Seq, Spelled, as_tree

from .schema import COMPONENT_KINDS
from .siderius import Declaration

_BUILT_IN_SCOREABILITY = ("deliverable_presence", "evaluation_inputs/v1")
TEMPLATE_KEYS = {"id": "id_column", "label": "label_column", "classes": "classes", "features": "feature_columns"}


def with_includes(tree: Map, root: Path, reading: Reading, declarations: dict[str, Declaration]) -> Map:
    """The tree with what its files say spliced in. Anything misshapen is left for the schema to report."""
    tree = tree.clone()
    if "metric" in tree:
        tree["metric"] = _declared(tree["metric"], root, reading, declarations)
    if isinstance(secondary := tree.get("secondary_metrics"), Seq):
        tree["secondary_metrics"] = Seq(
            (_declared(metric, root, reading, declarations), at) for metric, at in secondary.placed()
        )
    health = tree.get("task_health")
    if isinstance(health, Map) and (name := file_name(health.get("config"))):
        content = reading.document(resolve_path(root, name), health.places["config"])
        if content is not None:
            tree["task_health"] = merged(health, content, reading.faults)
    return tree


def file_name(value: Any) -> str | None:
    """Whatever the schema takes as text, so that no file that it accepts goes unread."""
    name = value.text if isinstance(value, Spelled) else value
    return name if isinstance(name, str) and name.strip() and "\0" not in name else None


def _declared(metric: Any, root: Path, reading: Reading, declarations: dict[str, Declaration]) -> Any:
    if not isinstance(metric, Map) or not (name := file_name(metric.get("declaration"))):
        return metric
    at = metric.places["declaration"]
    declaration = reading.node(Declaration, reading.document(resolve_path(root, name), at))
    if declaration is None:
        return metric
    declarations[declaration.id] = declaration
    needed, supplied = declaration.scoreability.contract_id, metric.get("scoreability_contracts")
    if needed not in _BUILT_IN_SCOREABILITY and not (isinstance(supplied, Map) and needed in supplied):
        reading.fault(
            at, f"the declaration needs the scoreability contract `{needed}`; add it to `scoreability_contracts`"
        )
    names = Map(at)
    for key in ("id", "direction"):
        names.put(key, getattr(declaration, key), declaration.place(key))
    return merged(metric, names, reading.faults)


def with_template_defaults(tree: Map) -> Map:
    """`data` takes its columns and classes from the CSV template's configuration, unless it names its own or null."""
    data, template = tree.get("data"), tree.get("task_data_path")
    config = template.get("config") if isinstance(template, Map) else None
    if not isinstance(data, Map) or not isinstance(config, Map):
        return tree
    tree = tree.clone()
    tree["data"] = data = data.clone()
    for ours, theirs in TEMPLATE_KEYS.items():
        if config.get(theirs) is None:
            continue
        if ours not in data:
            data.put(ours, config[theirs], config.places[theirs])
        elif data[ours] is None:
            del data[ours]
    return tree


def without_custom_fields(tree: Map) -> Map:
    """A custom component's own fields are defined by Python that is never imported, so they cannot be checked."""
    evaluation = tree.get("evaluation")
    if not isinstance(evaluation, Map) or not isinstance(components := evaluation.get("components"), Seq):
        return tree
    tree = tree.clone()
    tree["evaluation"] = evaluation.clone()
    tree["evaluation"]["components"] = kept = Seq()
    for entry, at in components.placed():
        if isinstance(entry, Map) and "kind" in entry and entry["kind"] not in COMPONENT_KINDS:
            entry = as_tree({key: entry[key] for key in ("kind", "id", "meaning") if key in entry}, at)
        kept.put(entry, at)
    return tree
