"""Whether a task's candidate is valid: its evidence is there, and it passes the health roster."""

import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from pytest_evalcontract.contract.doubts import Assumption, Doubt, Note, Remark
from pytest_evalcontract.contract.task.health import HealthGate
from pytest_evalcontract.engine.evaluation import Finding
from pytest_evalcontract.host.checkouts import Checkout
from pytest_evalcontract.host.errors import EvidenceError
from pytest_evalcontract.host.files import sha256
from pytest_evalcontract.host.git import Repository
from pytest_evalcontract.metrics.health import HEALTH_CHECKS, HealthResult, run_function
from pytest_evalcontract.systems.candidate_files import CandidateFiles
from pytest_evalcontract.tables.rows import Rows
from pytest_evalcontract.tables.score_tables import ScoreTable
from pytest_evalcontract.text.wording import join_names
from pytest_evalcontract.verdict.records import Details

from .data import TaskData
from .routing import Route
from .sources import Sources
from .sources.readiness import unknown_health_check
from .sources.source import Answered
from .values import rows_for

_CHECKED_OUT = re.compile(r"(HEAD|@)([~^]0|\^\{\w*\}|@\{0\})?")
_COUNTED = {
    "unlabelled": "unlabelled rows are not scored",
    "clusters": "clusters",
}


def check_evidence(sources: Sources, baseline: CandidateFiles | None) -> Finding:
    files, run = sources.files, sources.run
    details: dict[str, Any] = {}
    said: list[str] = []
    remarks: list[Remark] = []
    if readings := _needed_rows_of_any_age(sources):
        said.append(f"{len(readings[0]):,} predictions, matched by {'id' if sources.data.spec.id else 'position'}")
        remarks += _equal_samples(readings, sources.samples)
    if table := sources.score_table():
        said.append(_check_scores(sources, table))
    if readings or table:
        counts = _row_counts(sources.data, readings)
        said += [f"{count:,} {_counted(name)}" for name, count in counts.items()]
        details |= counts
    for rows in readings:
        remarks += [remark for remark in rows.remarks if isinstance(remark, Note)]  # doubts go with each value
        if not sources.data.dataset().has_private_label:
            details |= rows.summary()
    if scores := sources.scores():
        said.append(f"finished values ({scores.format})")
        details["scores"] = scores.details
        remarks += scores.remarks
    is_used = (
        readings or sources.contract.evaluator or (files.entry.names_predictions and not _is_only_compared(sources))
    )
    delivery = sources.predictions.delivery() if sources.predictions and is_used else None
    has_answers = delivery or _is_only_compared(sources)
    stored = sources.predictions.stored() if isinstance(sources.predictions, Answered) and has_answers else None
    if stored:
        remarks += stored.remarks
        details |= stored.manifest.settings | ({} if run.replay else {"answers": stored.manifest.counts})
        details |= {"row_kwargs": list(stored.manifest.row_kwargs)} if stored.manifest.row_kwargs else {}
    if run.replay:
        details["replayed"] = stored is not None
        how = "replayed from saved predictions" if stored else "not replayed: its files are read as they are now"
        remarks.append(Note(how))
    else:  # last, so that a system's failure has replaced the predictions that an earlier run saved
        files.checkpoint()
        if isinstance(tree := files.tree(), Checkout):
            details["commit"] = tree.commit
        if files.entry.has_model and not (stored and not files.entry.command):
            remarks += sources.model.built().build().doubts
            said.append("the model builds")
    remarks += [*_unused_arguments(sources), *_sameness(files, baseline)]
    return Finding(
        "passed",
        "; ".join(said) or f"the {'predictions exist' if has_answers else 'checkpoint exists'}",
        details=Details.of(**details),
        remarks=tuple(remarks),
    )


def _needed_rows_of_any_age(sources: Sources) -> list[Rows]:
    """If stored answers are invalid, running again would not help, so the message says what does."""
    try:
        return _needed_rows(sources)
    except EvidenceError as error:
        if not (isinstance(sources.predictions, Answered) and sources.predictions.has_older_answers()):
            raise
        store = sources.run.shown(sources.predictions.store.shelf)
        raise EvidenceError(f"{error}\n  some answers are from an earlier run; delete {store} to ask again") from None


def check_seeds_differ(runs: Sequence[Sources]) -> Finding:
    """Each seed's evidence has passed by now."""
    finding = Finding("passed", f"{len(runs)} seeds")
    outputs = {tuple(sha256(path) for path in _results(sources)) for sources in runs}
    if len(runs) > 1 and len(outputs) == 1 and outputs != {()}:
        return finding.with_remarks(Note("every seed gave the same outputs; is `{seed}` used?"))
    return finding


def _results(sources: Sources) -> list[Path]:
    files, entry = sources.files, sources.files.entry
    paths = [files.file(name) for name in (entry.metrics, entry.scores) if name]
    if sources.predictions and (entry.names_predictions or not paths) and not _is_only_compared(sources):
        paths.append(sources.predictions.delivery().path)
    return paths


def _is_only_compared(sources: Sources) -> bool:
    is_model = isinstance(sources.predictions, Answered) and not sources.files.entry.command
    return is_model and sources.needs_only_outputs()


def _check_scores(sources: Sources, table: ScoreTable) -> str:
    """A table with a repeated id, a missing row or a missing value is never averaged over what is left."""
    contract = sources.contract
    table.require_same(contract.slicing_columns)
    for metric in contract.metrics:
        if table.has(metric.finished_key):
            table.rows(metric.finished_key)
    return f"scores for {sources.data.dataset().size:,} rows, matched by {'id' if sources.data.spec.id else 'position'}"


def _row_counts(data: TaskData, readings: Sequence[Rows]) -> dict[str, int]:
    dataset = data.dataset()
    counts = {name: count for rows in readings for name, count in rows.ignored.items()}
    unlabelled = 0 if dataset.labelled is None else dataset.size - len(dataset.labelled)
    if unlabelled or (dataset.spec.ignore and not counts):  # `data.ignore` may be about parts of rows
        counts = {"unlabelled": unlabelled} | counts
    if dataset.clusters is not None:
        counts["clusters"] = int(dataset.clusters.max()) + 1
    return counts


def _needed_rows(sources: Sources) -> list[Rows]:
    """The predictions, in each kind that something reads them as.

    A model is not run if a `metrics` file gives all that it would. An evaluator's predictions may be any document, so
    they are read as a table only if a rule needs rows.
    """
    if sources.predictions is None or sources.needs_only_outputs():
        return []
    contract, entry = sources.contract, sources.files.entry
    has_finished = bool(sources.finished or entry.scores)
    always = not has_finished or (entry.names_predictions and not contract.evaluator)
    if always:
        sources.predictions.delivery()  # a system's own failure is the first thing to report
    readings = [sources.default_rows()] if contract.roster else []
    for metric in contract.metrics:
        try:
            route = sources.route(metric)
        except EvidenceError:
            continue  # reported for the finished values as a whole, or for this metric
        if route.is_computed:
            readings.append(rows_for(sources, metric, route))
        always |= route is Route.TWO_SOURCES
    return list(dict.fromkeys(readings)) or ([sources.default_rows()] if always else [])


def _equal_samples(readings: Sequence[Rows], samples: int) -> list[Note]:
    first_answers = (rows.with_predictions_from(np.arange(len(rows)) // samples * samples) for rows in readings)
    if samples == 1 or not all(map(Rows.has_predictions_of, readings, first_answers)):
        return []
    return [Note(f"all {samples:,} samples of each row are the same; does the system draw at random?")]


def _counted(name: str) -> str:
    return _COUNTED.get(name) or f"{name.replace('_', ' ')} are not scored"


def _unused_arguments(sources: Sources) -> list[Doubt]:
    if not (sources.files.entry.predict or sources.files.entry.command):
        return []
    taken = {key for entry in sources.contract.candidates.values() for key in entry.row_kwargs}
    with suppress(EvidenceError):  # public input need not be a table
        if unused := sorted(sources.data.public().argument_names - taken):
            message = f"no candidate takes the per-sample arguments {join_names(unused)}; list them in `row_kwargs`"
            return [Doubt(Assumption.ARGUMENTS_ARE_OPTIONAL, message)]
    return []


def _sameness(files: CandidateFiles, baseline: CandidateFiles | None) -> list[Remark]:
    """About a baseline that comes from git. Without git, the entries alone show whether the arms are the same."""
    if baseline is None or baseline.name == files.name or not (files.entry.git or baseline.entry.git):
        return []
    ours, theirs = (arm.entry.written(exclude={"git", "setup"}) for arm in (files, baseline))
    revisions = sorted(filter(None, (files.entry.git, baseline.entry.git)))
    with suppress(EvidenceError):  # the baseline's own check reports a bad revision
        repository = Repository(files.contract.root)
        if ours != theirs or repository.differ(*revisions) or files.digests() != baseline.digests():
            return []
        revision = baseline.entry.git
        if revision and (base := _base_that_lacks(revision, repository, files.run.protect)):
            message = f"`{baseline.name}` is at {revision}, which holds the change itself"
            return [Doubt(Assumption.ARMS_DIFFER, f"{message}; give it `git: {base}`")]
        return [Note(f"both arms are identical: it has the same entry and files as `{baseline.name}`")]
    return []


def _base_that_lacks(revision: str, repository: Repository, protected: str | None) -> str | None:
    """The protected branch, if the revision has changes that it lacks. For `HEAD`, the main branch stands in."""
    if not (protected or _CHECKED_OUT.fullmatch(revision)):
        return None
    if (base := protected or repository.main_branch()) is None:  # as in a shallow clone of a pull request
        return "origin/main"
    return base if repository.differ(repository.merge_base(base, revision), revision) else None


def check_gate(runs: Sequence[Sources], gate: HealthGate) -> Finding:
    """It must hold for every seed."""
    for sources in runs:
        held, message, details = _run_gate(sources, gate)
        if not held:
            message = message if sources.files.seed is None else f"for seed {sources.files.seed}, {message}"
            break
    reason = f"\n  reason     {gate.reason}" if gate.reason and not held else ""
    return Finding("passed" if held else "failed", f"{gate.gate_id}: {message}{reason}", details=Details.of(**details))


def _run_gate(sources: Sources, gate: HealthGate) -> HealthResult:
    contract, run = sources.contract, sources.run
    parameters = {key: value for key, value in gate.parameters.items() if key != "aggregation"}
    if gate.function:
        function = run.judging_code(gate.function, contract.folder_of(gate.place("function")))
        return run_function(function, sources.default_rows(), parameters)
    if check := HEALTH_CHECKS.get(str(gate.check)):
        rows = sources.default_rows()
        cardinality = contract.symbol_cardinality or len(sources.data.spec.classes or ()) or None
        result = check.run(rows, parameters.get(check.parameter, check.default), cardinality)
        return result._replace(details=result.details | {"n_samples": len(rows)})
    if gate.check and gate.check in run.health_checks:
        return run_function(run.health_checks[gate.check], sources.default_rows(), parameters)
    raise unknown_health_check(str(gate.check))
