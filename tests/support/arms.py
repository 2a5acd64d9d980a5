"""A contract of two arms, `main` and `pr`, whose predictions are files."""

import json


def compare(project, truth, main, pr, rule=None, metric=None, data=None, columns=None, args=(), **keys):
    """`rule` adds to `>= baseline` on the metric, which is accuracy unless it is given."""
    metric = metric or {"id": "accuracy"}
    project.csv("truth.csv", id=range(len(truth)), label=truth, **(columns or {}))
    for name, predicted in (("main", main), ("pr", pr)):
        project.csv(f"{name}.csv", id=range(len(truth)), prediction=predicted)
    contract = {
        "metric": metric,
        "data": {"path": "truth.csv", "id": "id", "label": "label"} | (data or {}),
        "evaluation": {
            "constraints": [{"component": metric["id"], "op": ">=", "threshold": "baseline"} | (rule or {})]
        },
        "candidates": {name: {"predictions": f"{name}.csv"} for name in ("main", "pr")},
        "baseline": "main",
    }
    write_contract(project, **contract | keys)
    return project.run(*args)


def write_contract(project, **keys):
    project.write("task.yaml", "".join(f"{key}: {json.dumps(value)}\n" for key, value in keys.items()))


def rule_of(run, name="pr"):
    """The candidate's last check, which is that of the contract's last constraint."""
    return run.candidate(name)["checks"][-1]


def with_mistakes(truth, rows):
    wrong = set(rows)
    return [1 - label if row in wrong else label for row, label in enumerate(truth)]
