"""Small contracts, and the doubts that their runs raise."""

import yaml

DATA = {"path": "data.csv", "id": "id", "label": "label"}
ARMS = {"candidates": {arm: {"predictions": f"{arm}.csv"} for arm in ("main", "pr")}, "baseline": "main"}


def rule(component, op, threshold, **keys):
    return {"component": component, "op": op, "threshold": threshold, **keys}


def gate(project, metric, *rules, args=(), **keys):
    """Writes the contract and runs it. A key that is None is left out."""
    contract = {
        "metric": {"id": metric} if isinstance(metric, str) else metric,
        "data": DATA,
        "evaluation": {"constraints": list(rules)},
        "candidates": {"pr": {"predictions": "pr.csv"}},
    }
    written = {key: value for key, value in (contract | keys).items() if value is not None}
    project.write("task.yaml", yaml.safe_dump(written, sort_keys=False))
    return project.evaluate(*args)


def open_doubts(run):
    """The assumptions that would lift them. Any of them must have failed the run."""
    assert run.contract["candidates"], run.text
    checks = [check for candidate in run.contract["candidates"] for check in candidate["checks"]]
    doubts = [doubt for check in checks for doubt in check["details"].get("doubts", ())]
    keys = {doubt["assumption"] for doubt in doubts if doubt["reason"] is None}
    assert run.code == 1 or not keys, run.text
    return keys


def lifted(project, run, *args):
    """Runs again, with the lines that the run's messages gave."""
    lines = dict.fromkeys(line.strip() for line in run.text.splitlines() if line.endswith(": YOUR REASON"))
    assert lines, run.text
    with (project.path / "task.yaml").open("a") as contract:
        contract.write("assume:\n" + "".join(f"  {line}\n" for line in lines))
    return project.evaluate(*args)
