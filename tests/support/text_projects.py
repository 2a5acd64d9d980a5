"""Small projects whose truth is truth.jsonl, and whose one candidate is pr.jsonl unless others are named."""

import json


def write_rows(project, name, **columns):
    rows = (dict(zip(columns, values, strict=True)) for values in zip(*columns.values(), strict=True))
    project.write(name, "".join(json.dumps({"id": number} | row) + "\n" for number, row in enumerate(rows)))


def write_contract(project, *metrics, data=None, **keys):
    """A metric is an id or a whole entry. A key of `data` that is None is left out."""
    first, *others = ({"id": metric} if isinstance(metric, str) else metric for metric in metrics)
    data = {"path": "truth.jsonl", "id": "id", "label": "label"} | (data or {})
    contract = {
        "metric": first,
        "secondary_metrics": others,
        "data": {key: value for key, value in data.items() if value is not None},
        "candidates": {"pr": {"predictions": "pr.jsonl"}},
    }
    project.write("task.yaml", json.dumps(contract | keys))
