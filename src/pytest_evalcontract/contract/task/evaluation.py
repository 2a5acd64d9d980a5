"""The `evaluation` section checked against the rest of its contract: components, constraints and selection."""

import difflib
from collections.abc import Mapping
from itertools import product

from pytest_evalcontract.contract.errors import Location
from pytest_evalcontract.contract.identity import rubric_digest
from pytest_evalcontract.contract.model import Quantity
from pytest_evalcontract.contract.reading import Reading
from pytest_evalcontract.contract.yaml.fields import Direction
from pytest_evalcontract.text.wording import join_names, suggest_name

from .schema import (
    CALL_MS,
    COMPONENT_KINDS,
    NEEDS_PROTOCOL,
    PEAK_RSS,
    UNITS,
    Component,
    Constraint,
    DataSection,
    EvaluationSection,
    MetricEntry,
    Rubric,
    RubricName,
    TaskFile,
    Term,
)

Rubrics = Mapping[tuple[str, str], Rubric]


def check_rubric(name: RubricName, rubrics: Rubrics, reading: Reading) -> None:
    rubric = rubrics.get((name.id, name.version))
    if rubric is None:
        reading.fault(
            name.at, f"rubric `{name.id}` version `{name.version}` is not declared; list its file in `rubrics`"
        )
    elif name.sha256 not in (None, rubric_digest(rubric)):
        reading.fault(name.place("sha256"), f"rubric `{name.id}` has the digest {rubric_digest(rubric)}, not this one")


def quantities_of(
    evaluation: EvaluationSection | None, metrics: Mapping[str, MetricEntry], rubrics: Rubrics, reading: Reading
) -> dict[str, Quantity]:
    components = evaluation.components if evaluation else []
    custom = evaluation.component_kinds if evaluation else {}
    for kind, code in custom.items():
        if kind in COMPONENT_KINDS or code.module:
            reading.fault(code.at, "a custom kind needs a name that is not built in, and `file` in place of `module`")
    quantities = {
        name: Quantity(name, _direction(metric, reading), metric.at, metric=metric)
        for name, metric in metrics.items()
        if all(component.metric != name for component in components)
    }
    taken = set(quantities)
    for index, component in enumerate(components):
        if component.id in taken:
            reading.fault(component.place("id"), f"the id `{component.id}` is already taken by a metric or component")
        taken.add(component.id)
        if component.kind not in (*COMPONENT_KINDS, *custom):
            hint = suggest_name(component.kind, [*COMPONENT_KINDS, *custom])
            reading.fault(component.place("kind"), f"unknown kind `{component.kind}`{hint}")
        elif component.rubric:
            check_rubric(component.rubric, rubrics, reading)
        elif component.kind in COMPONENT_KINDS:
            if twin := next((other for other in components[:index] if _subject(other) == _subject(component)), None):
                reading.fault(component.at, f"`{component.id}` is the same {component.kind} as `{twin.id}`; keep one")
            quantities[component.id] = _quantity(component, metrics, reading)
    return quantities


def _subject(component: Component) -> object:
    return component.metric, component.measurement, component.protocol and component.protocol.written()


def _direction(metric: MetricEntry, reading: Reading) -> Direction:
    known = reading.known.built_in(metric)
    if metric.reduce == "gap":
        return "lower"
    if metric.direction is None and known is None and metric.judge is None:
        reading.fault(
            metric.at, f"`{metric.name}` is no built-in metric, so it needs `direction`{_hint(metric, reading)}"
        )
    return metric.direction or (known.direction if known else "higher")


def _hint(metric: MetricEntry, reading: Reading) -> str:
    """Only a near miss is taken for a typing error: `precision_by_site` is the user's own metric."""
    if metric.function or metric.key:
        return ""
    if near := difflib.get_close_matches(metric.name.casefold()[:200], reading.known.metrics, n=1, cutoff=0.85):
        return f"; did you mean `{near[0]}`?"
    built_in = join_names(reading.known.metrics, most=len(reading.known.metrics))
    return f", and a `function` unless a hook or finished values give it; the built-in ones are {built_in}"


def _quantity(component: Component, metrics: Mapping[str, MetricEntry], reading: Reading) -> Quantity:
    meaning, name, protocol = component.meaning or "", component.measurement, component.protocol
    if component.metric is not None:
        metric = metrics.get(component.metric)
        if metric is None:
            hint = suggest_name(component.metric, metrics)
            reading.fault(component.place("metric"), f"no metric `{component.metric}` is declared{hint}")
        direction = _direction(metric, reading) if metric else "higher"
        return Quantity(component.id, direction, component.at, meaning, component.units or "", metric=metric)
    if name not in UNITS:
        reading.fault(component.place("measurement"), f"unknown measurement `{name}`{suggest_name(str(name), UNITS)}")
    elif (protocol is None) == (name in NEEDS_PROTOCOL):
        reading.fault(component.at, f"`{name}` {'takes no' if protocol else 'needs a'} `protocol`")
    elif name == "peak_memory_bytes" and protocol and protocol.device == "cpu":
        reading.fault(protocol.place("device"), "`peak_memory_bytes` is measured on CUDA only")
    unit = UNITS.get(str(name), "")
    return Quantity(component.id, component.direction or "lower", component.at, meaning, unit, None, name, protocol)


def _named(
    name: str, at: Location, evaluation: EvaluationSection, quantities: Mapping[str, Quantity], reading: Reading
) -> Quantity | None:
    if name not in quantities:
        kind = next((component.kind for component in evaluation.components if component.id == name), None)
        unknown = f"unknown component `{name}`{suggest_name(name, quantities)}"
        reading.fault(at, f"`{name}` is of kind `{kind}`, which gives no number" if kind else unknown)
    return quantities.get(name)


def check_constraints(
    evaluation: EvaluationSection, quantities: Mapping[str, Quantity], data: DataSection | None, reading: Reading
) -> None:
    for constraint in evaluation.limits:
        quantity = _named(constraint.component, constraint.place("component"), evaluation, quantities, reading)
        if quantity is None:
            continue
        if constraint.is_paired:
            _check_baseline_rule(constraint, quantity, reading)
        elif constraint.confidence and quantity.measurement:
            message = f"`{quantity.id}` is a measurement, which meets a fixed threshold exactly; remove `confidence`"
            reading.fault(constraint.place("confidence"), message)
        if constraint.each and (fault := _slicing_fault(constraint, quantity, data)):
            reading.fault(constraint.place("each"), fault)
    fixed = [(rule, rule.threshold) for rule in evaluation.limits if not isinstance(rule.threshold, str)]
    for (floor, low), (ceiling, high) in product(fixed, repeat=2):
        if floor.component == ceiling.component and floor.is_floor and not ceiling.is_floor:
            inclusive = (floor.op, ceiling.op) == (">=", "<=")
            if low > high or (low == high and not inclusive):
                reading.fault(ceiling.at, f"no value can meet both `{floor}` and `{ceiling}`")


def _slicing_fault(constraint: Constraint, quantity: Quantity, data: DataSection | None) -> str | None:
    if quantity.metric is None:
        return f"`each` slices the rows of a metric, and `{quantity.id}` is a measurement"
    if data and data.test_sets:
        within, sets = constraint.within_a_set(), map(data.of_set, filter(quantity.metric.is_taken_in, data.test_sets))
        return next(filter(None, (_slicing_fault(within, quantity, own) for own in sets if within.each)), None)
    if quantity.metric.by:
        return f"`{quantity.id}` has `by`, which `each` cannot slice again; use the metric without it"
    if (
        constraint.confidence
        and data
        and data.cluster
        and data.cluster.casefold() in map(str.casefold, constraint.each)
    ):
        return f"each slice of `{data.cluster}` is one cluster, which gives no interval; remove `confidence`"
    return None


def check_references(file: TaskFile, reading: Reading) -> None:
    """Each threshold that is a name must name something, and each reference must be named by one."""
    constraints = file.evaluation.limits if file.evaluation else []
    for constraint in constraints:
        name = constraint.threshold
        if name == "baseline" and file.baseline is None:
            reading.fault(constraint.at, "`threshold: baseline` needs the top-level key `baseline`, naming a candidate")
        elif isinstance(name, str) and name not in ("baseline", *file.references):
            message = f"`threshold` must be a number or `baseline`, not the text `{name[:80]}`"
            reading.fault(constraint.place("threshold"), message + _hint_at_rival(name, file))
    compared = {parity.outputs for parity in file.evaluation.parities} if file.evaluation else set()
    for name in file.references:
        if name in ("baseline", file.baseline):
            reading.fault(file.place("references"), f"`{name}` stands for the baseline, so it cannot be a reference")
        elif name not in compared and all(constraint.threshold != name for constraint in constraints):
            reading.fault(
                file.place("references"), f"no constraint has `threshold: {name}`; remove it from `references`"
            )


def check_parities(file: TaskFile, reading: Reading) -> None:
    for parity in file.evaluation.parities if file.evaluation else []:
        name, at = parity.outputs, parity.place("outputs")
        if name == "baseline" and file.baseline is None:
            reading.fault(at, "`outputs: baseline` needs the top-level key `baseline`, naming a candidate")
        elif name not in ("baseline", *file.references):
            hint = "; write `outputs: baseline`" if name == file.baseline else _hint_at_rival(name, file)
            reading.fault(at, f"`outputs` must be `baseline` or one of the `references`, not `{name[:80]}`{hint}")
        if not (file.data and file.data.has_file):
            reading.fault(parity.at, "`outputs` compares the candidates on each row, so it needs `data.path`")


def _hint_at_rival(name: str, file: TaskFile) -> str:
    if name in file.candidates and name != file.baseline:
        return f"; to compare with that candidate, add `references: [{name}]`"
    return suggest_name(name, ["baseline", *file.references])


def _check_baseline_rule(constraint: Constraint, quantity: Quantity, reading: Reading) -> None:
    if quantity.timed:
        if constraint.tolerance is None:
            reading.fault(constraint.at, "a timing against `baseline` needs a `tolerance`, such as {relative: 0.05}")
    elif quantity.measurement == PEAK_RSS:
        if constraint.tolerance is None:
            message = f"`{PEAK_RSS}` differs from run to run, so it needs a `tolerance`, such as {{relative: 0.05}}"
            reading.fault(constraint.at, message)
        if constraint.confidence is not None:
            reading.fault(constraint.place("confidence"), f"`{quantity.id}` is measured once; remove `confidence`")
    elif constraint.confidence is not None and quantity.measurement:
        reading.fault(constraint.place("confidence"), f"`{quantity.id}` is counted exactly; remove `confidence`")


def check_two_arms(file: TaskFile, quantities: Mapping[str, Quantity], reading: Reading) -> None:
    """The metrics that set a candidate's rows beside another's."""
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


def terms_of(
    evaluation: EvaluationSection, quantities: Mapping[str, Quantity], rubrics: Rubrics, reading: Reading
) -> tuple[Term, ...]:
    selection = evaluation.selection
    if selection is None:
        return ()
    if selection.rubric:
        check_rubric(selection.rubric, rubrics, reading)
    formula = (selection.deterministic_ranking or selection).formula
    terms = formula.params.terms if formula else []
    seen = set()
    for term in terms:
        _named(term.component, term.place("component"), evaluation, quantities, reading)
        if term.component in seen:
            reading.fault(term.at, f"`{term.component}` has two terms; keep one")
        seen.add(term.component)
    return tuple(terms)
