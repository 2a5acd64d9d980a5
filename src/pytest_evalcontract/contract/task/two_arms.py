"""Metrics that set a candidate's rows beside another's, checked against the rest of their contract."""

from collections.abc import Mapping

from pytest_evalcontract.contract.model import Quantity
from pytest_evalcontract.contract.reading import Reading

from .schema import CALL_MS, Constraint, MetricEntry, TaskFile


def check_two_arms(file: TaskFile, quantities: Mapping[str, Quantity], reading: Reading) -> None:
    constraints = file.evaluation.limits if file.evaluation else []
    for quantity in quantities.values():
        if quantity.metric is None:
            continue
        rules = [rule for rule in constraints if rule.component == quantity.id and rule.is_paired]
        if reading.known.needs_baseline(quantity.metric):
            _check_baseline(quantity.metric, rules, file, reading)
        if quantity.metric.is_call_time and any(entry.predict for entry in file.candidates.values()):
            for rule in rules:
                _check_call_times(rule, reading)


def _check_baseline(metric: MetricEntry, rules: list[Constraint], file: TaskFile, reading: Reading) -> None:
    lead = f"`{metric.id}` compares each answer with the baseline's"
    if file.baseline is None:
        reading.fault(metric.at, f"{lead}, so it needs the top-level key `baseline`, naming a candidate")
    for rule in rules:
        if rule.threshold in file.references:
            reading.fault(rule.place("threshold"), f"{lead}, so its `threshold` is a number or `baseline`")


def _check_call_times(rule: Constraint, reading: Reading) -> None:
    if rule.confidence:
        reading.fault(
            rule.place("confidence"),
            f"`{CALL_MS}` takes no `confidence`, since the arms do not take turns and the load may change between "
            "them; give it a `tolerance` alone",
        )
