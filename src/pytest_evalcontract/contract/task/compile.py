"""task.yaml to a contract."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from pytest_evalcontract.contract.candidates import check_seeds, expand_stars, required_names
from pytest_evalcontract.contract.common import Candidate
from pytest_evalcontract.contract.discovery import root_of
from pytest_evalcontract.contract.doubts import assumption_faults
from pytest_evalcontract.contract.identity import evaluation_identity
from pytest_evalcontract.contract.idle import idle_in_task
from pytest_evalcontract.contract.model import Quantity, TaskContract, WeightedSet
from pytest_evalcontract.contract.reading import Reading, resolve_path
from pytest_evalcontract.contract.yaml.document import Map, as_tree

from .answers import check_answers
from .data import checked_data
from .evaluation import (
    check_constraints,
    check_parities,
    check_references,
    check_rubric,
    check_two_arms,
    quantities_of,
    terms_of,
)
from .extends import Inheritance
from .health import health_faults
from .includes import with_template_defaults, without_custom_fields
from .schema import Data, MetricEntry, Rubric, TaskFile
from .sets import check_sets, files_by_set

_UPSTREAM_DTYPES = ("float32", "int32", "int64")


def compile_task(path: Path, trees: list[Map], reading: Reading) -> TaskContract:
    root = root_of(path)
    inheritance = Inheritance(root, reading)
    tree = inheritance.resolved(trees, [path])
    if reading.known.candidates:
        tree = reading.merged(tree, as_tree({"candidates": reading.known.candidates}, tree.at))
    file = reading.required(TaskFile, without_custom_fields(with_template_defaults(tree)))
    if any(metric.id is None for metric in file.metric_entries):
        reading.stop_on_faults()  # a declaration was unreadable, so every mention of its id would be a false fault

    rubrics = _rubrics(file, root, reading)
    metrics = _metrics(file, rubrics, reading)
    quantities = _with_dtypes(quantities_of(file.evaluation, metrics, rubrics, reading), file, root, reading)
    if file.task_health:
        reading.faults += health_faults(file.task_health, reading.known.health_checks)
    if file.evaluation:
        check_constraints(file.evaluation, quantities, file.data, reading)
    terms = terms_of(file.evaluation, quantities, rubrics, reading) if file.evaluation else ()
    candidates, entries = expand_stars(file, root, reading)
    required = required_names(file, candidates, entries, reading)
    test_sets = _test_sets(file, metrics, quantities, reading)
    data = None if test_sets else _data_of(file, metrics, quantities, reading)
    check_sets(file, quantities, reading)
    check_references(file, reading)
    check_seeds(file, reading)
    check_two_arms(file, quantities, reading)
    # Candidates are left out, as a hook or a `*` may find other ones in the next run.
    reading.faults += assumption_faults(tree, "task", {"COMPONENT": quantities})
    reading.stop_on_faults()

    health = file.task_health
    return TaskContract(
        path=path,
        root=root,
        files=tuple(dict.fromkeys(reading.paths)),
        identity=evaluation_identity(file.evaluation, metrics, inheritance.declarations, rubrics),
        candidates=candidates,
        baseline=file.baseline,
        gate=file.gate,
        required=required,
        pass_env=tuple(file.pass_env),
        advice=_advice(file),
        assume=file.assume,
        references=tuple(file.references),
        spec=file,
        data=data,
        evaluator=file.evaluator,
        roster=tuple(health.roster) if health else (),
        symbol_cardinality=health.facts.symbol_cardinality if health and health.facts else None,
        quantities=quantities,
        primary=next((name for name, q in quantities.items() if q.metric and q.metric is file.metric), None),
        constraints=tuple(file.evaluation.limits) if file.evaluation else (),
        parities=tuple(file.evaluation.parities) if file.evaluation else (),
        terms=terms,
        rubrics=rubrics,
        stop_early=file.stop_early,
        test_sets=test_sets,
        inherited=tuple(dict.fromkeys(inheritance.files)),
        replaced=tuple(dict.fromkeys(inheritance.replaced)),
    )


def _test_sets(
    file: TaskFile, metrics: Mapping[str, MetricEntry], quantities: Mapping[str, Quantity], reading: Reading
) -> dict[str, WeightedSet]:
    test_sets = {}
    for name, own in files_by_set(file).items():
        taken = {key: metric for key, metric in metrics.items() if metric.is_taken_in(name)}
        data = _data_of(own, taken, quantities, reading)
        assert file.data is not None
        assert data is not None
        test_sets[name] = WeightedSet(file.data.test_sets[name].share, own, data)
    return {
        name: own._replace(data=_hiding_all_labels(own.data, test_sets.values())) for name, own in test_sets.items()
    }


def _hiding_all_labels(data: Data, test_sets: Iterable[WeightedSet]) -> Data:
    """Where sets share a file, one set's truth must not be an input of another."""
    alike = [own.data for own in test_sets if data.path and own.data.path == data.path]
    return data.with_labels(label for other in (data, *alike) for label in other.labels)


def _data_of(
    file: TaskFile, metrics: Mapping[str, MetricEntry], quantities: Mapping[str, Quantity], reading: Reading
) -> Data | None:
    """Of a file with one test set. All that depends on its `data` is checked here."""
    _check_sources(file, reading)
    check_answers(file, reading)
    check_parities(file, reading)
    reading.faults += idle_in_task(file, quantities)
    return checked_data(file, metrics, reading)


def _rubrics(file: TaskFile, root: Path, reading: Reading) -> dict[tuple[str, str], Rubric]:
    rubrics = {}
    for entry in file.rubrics or []:
        if rubric := reading.node(Rubric, reading.document(resolve_path(root, entry.config), entry.at)):
            if (rubric.id, rubric.version) in rubrics:
                reading.fault(entry.at, f"rubric `{rubric.id}` version `{rubric.version}` is declared twice")
            rubrics[rubric.id, rubric.version] = rubric
    return rubrics


def _metrics(file: TaskFile, rubrics: Mapping[tuple[str, str], Rubric], reading: Reading) -> dict[str, MetricEntry]:
    metrics: dict[str, MetricEntry] = {}
    for metric in file.metric_entries:
        if metrics.setdefault(str(metric.id), metric) is not metric:
            reading.fault(metric.at, f"the metric `{metric.id}` is declared twice")
        if metric.judge:
            check_rubric(metric.judge.rubric, rubrics, reading)
        _check_arguments(metric, reading)
    return metrics


def _check_arguments(metric: MetricEntry, reading: Reading) -> None:
    built_in = reading.known.built_in(metric)
    if not (built_in or metric.judge or metric.key):
        return
    takes_kwargs = built_in and not metric.key
    if metric.input != "labels" or (metric.kwargs and not takes_kwargs):
        reading.fault(metric.at, "`kwargs` and `input` are for a `function`, or a metric that a hook supplies")
    elif built_in and takes_kwargs and (fault := built_in.kwargs_fault(metric.kwargs)):
        reading.fault(metric.place("kwargs"), f"`{metric.name}`: {fault}")


def _check_sources(file: TaskFile, reading: Reading) -> None:
    for name, candidate in file.candidates.items():
        if fault := _source_fault(candidate, file):
            reading.fault(candidate.at, f"`{name}` {fault}")


def _source_fault(candidate: Candidate, file: TaskFile) -> str | None:
    if candidate.predictions and not file.evaluator and not (file.data and file.data.path):
        return "has `predictions`, but there is no `data` to score them against"
    if (candidate.predict or candidate.command) and not (file.data and file.data.has_file):
        return "makes predictions, but there is no `data` to give it"
    if file.evaluator and candidate.metrics:
        return "has `metrics`, and the `evaluator` gives the same values; keep one source"
    return None


def _with_dtypes(quantities: dict[str, Quantity], file: TaskFile, root: Path, reading: Reading) -> dict[str, Quantity]:
    """A SIDERIUS package states its models' input type in its task configuration."""
    untyped = {
        name: q.protocol
        for name, q in quantities.items()
        if q.protocol and q.protocol.input_shape and not q.protocol.dtype
    }
    if not untyped or file.task_config is None:
        return quantities
    admissible: Any = reading.document(resolve_path(root, file.task_config.config), file.task_config.at)
    for key in ("forward_contract", "model_io", "input", "dtype", "admissible"):
        admissible = admissible.get(key) if isinstance(admissible, Map) else None
    if not isinstance(admissible, list):
        return quantities
    dtype = next((name for name in admissible if name in _UPSTREAM_DTYPES), None)
    if dtype is None:
        reading.fault(
            file.task_config.at, f"no admissible input type is one of {_UPSTREAM_DTYPES}; set `protocol.dtype`"
        )
    return quantities | {
        name: replace(quantities[name], protocol=protocol.model_copy(update={"dtype": dtype}))
        for name, protocol in untyped.items()
    }


def _advice(file: TaskFile) -> tuple[str, ...]:
    if file.evaluation is None:
        return ()
    selection = file.evaluation.selection
    guidance = [f"guidance: {selection.guidance}"] if selection and selection.guidance else []
    unscored = [c for c in file.evaluation.components if c.kind not in ("metric", "measurement")]
    return (*guidance, *(f"{c.kind} `{c.id}`" + (f": {c.meaning}" if c.meaning else "") for c in unscored))
