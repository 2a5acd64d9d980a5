"""The doubts that a task contract raises as it is written, before anything runs."""

import os
from collections.abc import Iterator
from pathlib import Path

from pytest_evalcontract.contract.common import Candidate
from pytest_evalcontract.contract.doubts import Assumption, Doubt
from pytest_evalcontract.contract.model import Quantity, TaskContract
from pytest_evalcontract.contract.task.schema import Constraint
from pytest_evalcontract.tasks.registry import built_in_of

from .rules.rule import AnyRule

_TURNED = {">=": "<=", ">": "<", "<=": ">=", "<": ">"}


def doubts_about_quantity(quantity: Quantity) -> Iterator[Doubt]:
    metric = quantity.metric
    if metric is None or metric.reduce == "gap":
        return
    built_in = built_in_of(metric)
    if built_in and not built_in.suits_either_direction and quantity.direction != built_in.direction:
        message = f"for `{metric.name}`, {built_in.direction} is better, but `direction` says {quantity.direction}"
        yield Doubt(Assumption.DIRECTION_IS_MEANT, f"{message}; remove `direction`")


def doubts_about_rule(contract: TaskContract, rule: AnyRule, candidate: str) -> Iterator[Doubt]:
    if isinstance(rule.constraint, Constraint) and rule.quantity:
        yield from _opposed(contract, rule.constraint, rule.quantity)
    if rule.rival is None:
        return
    ours, theirs = contract.candidates[candidate], contract.candidates[rule.rival]
    if _by_real_paths(ours, contract.root).has_entry_of(_by_real_paths(theirs, contract.root)):
        message = (
            f"both arms are identical: it has the same entry as `{rule.rival}`, so no change can fail the rule; "
            f"give `{rule.rival}` a revision, such as `git: origin/main`, or files of its own"
        )
        yield Doubt(Assumption.ARMS_DIFFER, message)
    is_call_time = rule.quantity and rule.quantity.metric and rule.quantity.metric.is_call_time
    if is_call_time and ours.concurrency and theirs.concurrency and ours.concurrency != theirs.concurrency:
        message = f"it has another `concurrency` than `{rule.rival}`, so their calls are timed under other loads"
        yield Doubt(Assumption.SAME_LOAD, f"{message}; give both the same")


def _by_real_paths(entry: Candidate, root: Path) -> Candidate:
    """With one spelling for each file, whether it is named through a link or as a module."""
    spelled: dict[str, str] = {}
    for key in ("predictions", "metrics", "scores", "checkpoint"):
        if name := getattr(entry, key):
            spelled[key] = _real_path(root, name)
    for key in ("model", "predict"):
        home, _, name = (getattr(entry, key) or "").rpartition(":")
        stem = home.replace(".", "/")
        files = (file for file in (home, f"{stem}.py", f"{stem}/__init__.py") if file.endswith(".py"))
        if home != "fixture" and (file := next((file for file in files if (root / file).is_file()), None)):
            spelled[key] = f"{_real_path(root, file)}:{name}"
    return entry.model_copy(update=spelled)


def _real_path(root: Path, name: str) -> str:
    """A link into a hidden folder is not followed: DVC and git-annex keep any two equal files there as one."""
    real = os.path.relpath(os.path.realpath(root / name), root.resolve())
    return name if any(part.startswith(".") and part != ".." for part in Path(real).parts) else real


def _opposed(contract: TaskContract, constraint: Constraint, quantity: Quantity) -> Iterator[Doubt]:
    """A bound on the good side is meant if another closes the range. Only a comparison can close a comparison's."""
    wants_floor = quantity.direction == "higher"
    metric = quantity.metric
    built_in = built_in_of(metric) if metric and metric.direction is None and metric.reduce != "gap" else None
    if constraint.is_floor == wants_floor or (built_in and built_in.suits_either_direction):
        return
    closing = [rule for rule in contract.constraints if rule.component == quantity.id and rule.is_floor == wants_floor]
    if not any(rule.is_paired or not constraint.is_paired for rule in closing):
        message = (
            f"`{constraint}` opposes the direction of `{quantity.id}`, where {quantity.direction} is better, so any "
            f"worse value passes; write `{_TURNED[constraint.op]}`, or add such a rule to make a range"
        )
        yield Doubt(Assumption.DIRECTION_IS_MEANT, message)
