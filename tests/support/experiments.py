"""Contracts and scripts for the tests of validation.yaml. Timings are made up, so no test depends on the clock."""

import json

PYTHON = ["python", "-S"]  # starts in half the time
OBJECTIVE = {"check": "bench", "metric": "ms", "direction": "lower", "trials": 6, "max_trials": 6}


def check(name, *argv, **keys):
    """An entry of `checks`, which runs NAME.py unless it is given a command."""
    command = list(argv) or [*PYTHON, f"{name}.py"]
    return {"id": name, "description": name, "command": command, "cwd": ".", "timeoutMs": 60_000} | keys


def contract(project, file="validation.yaml", **keys):
    project.write(file, "".join(f"{key}: {json.dumps(value)}\n" for key, value in keys.items()))


def prints(**payload):
    """A candidate for `echoed`."""
    return {"args": [json.dumps(payload)]}


def echoed(project, old, new, **keys):
    """An experiment whose benchmark prints its arguments."""
    arms = {"candidates": {"old": old, "new": new}, "baseline": "old"}
    contract(project, **{"objective": OBJECTIVE, "checks": [check("bench", "echo")]} | arms | keys)


def series(project, old, new, **keys):
    """An experiment whose arms print these values in turn. The first goes to the check, the others to the trials."""
    project.write(
        "bench.py",
        """
        import sys
        with open("order", "a+") as log:
            log.seek(0)
            turn = log.read().count(sys.argv[1])
            log.write(sys.argv[1])
        values = sys.argv[2:]
        print('{"ms": %s}' % values[turn % len(values)])
        """,
    )
    arms = {"args": ["o", *map(str, old)]}, {"args": ["n", *map(str, new)]}
    echoed(project, *arms, checks=[check("bench")], **keys)


def verdicts(run):
    return {entry["name"]: entry["verdict"] for entry in run.contract["candidates"] if entry["verdict"]}


def ledger(project):
    return [json.loads(line) for line in (project.path / "evalcontract-report/ledger.jsonl").read_text().splitlines()]
