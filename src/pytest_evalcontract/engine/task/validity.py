"""Whether a task's candidate is valid: its evidence is there, and it passes the health roster."""

from contextlib import suppress
from typing import Any

from pytest_evalcontract.contract.task.health_schema import HealthGate
from pytest_evalcontract.engine.evaluation import Finding
from pytest_evalcontract.evidence.metrics.health import HEALTH_CHECKS, run_function
from pytest_evalcontract.host.checkouts import Checkout
from pytest_evalcontract.host.errors import EvidenceError
from pytest_evalcontract.host.git import Repository
from pytest_evalcontract.text.wording import join_names, suggest_name
from pytest_evalcontract.verdict.records import Details

from .subject import Subject
from .values import user_code

_CONFUSION_LABELS = 30


def check_evidence(subject: Subject, baseline: Subject | None) -> Finding:
    details: dict[str, Any] = {}
    said, warnings = [], []
    if subject.has_rows():
        rows = subject.rows()
        said.append(f"{len(rows):,} predictions, matched by {'id' if subject.dataset.data.id else 'position'}")
        if rows.confusion is not None and len(rows.labels) <= _CONFUSION_LABELS:
            details["confusion"] = {"labels": rows.labels, "counts": rows.confusion.tolist()}
        if strays := rows.labels[rows.classes :]:
            warnings.append(
                f"it predicts labels that the data lacks, which are never right, and never positive: {join_names(strays)}"
            )
    if scores := subject.scores():
        said.append(f"finished values ({scores.format})")
        details["scores"] = scores.details
    # Last, so that a system's failure has replaced the predictions that an earlier run saved.
    if not subject.run.replay:
        subject.checkpoint()
        if isinstance(tree := subject.tree(), Checkout):
            details["commit"] = tree.commit
    if subject.candidate.model and not subject.settings and not subject.run.replay:
        subject.built()
        said.append("the model builds")
    if subject.run.replay:
        saved = subject.predicts() and not subject.candidate.predictions
        warnings.append(
            "replayed from saved predictions" if saved else "not replayed: its files are read as they are now"
        )
    warnings += _unused_arguments(subject) + _sameness(subject, baseline)
    details |= subject.settings | ({"warnings": warnings} if warnings else {})
    return Finding("passed", "; ".join(said) or "the checkpoint exists", details=Details.of(**details))


def _unused_arguments(subject: Subject) -> list[str]:
    if not (subject.candidate.predict or subject.candidate.command):
        return []
    taken = {key for entry in subject.contract.candidates.values() for key in entry.row_kwargs}
    with suppress(EvidenceError):  # public input need not be a table
        if unused := sorted(subject.dataset.public().argument_names - taken):
            return [f"no candidate takes the per-sample arguments {join_names(unused)}; list them in `row_kwargs`"]
    return []


def _sameness(subject: Subject, baseline: Subject | None) -> list[str]:
    if baseline is None or baseline is subject:
        return []
    entries = subject.candidate, baseline.candidate
    ours, theirs = ({k: v for k, v in entry.written().items() if k not in ("git", "setup")} for entry in entries)
    revisions = sorted(filter(None, (entry.git for entry in entries)))
    with suppress(EvidenceError):  # the baseline's own check reports a bad revision
        same = ours == theirs and not (revisions and Repository(subject.contract.root).differ(*revisions))
        if same and subject.digests() == baseline.digests():
            return [f"both arms are identical: it has the same entry and files as `{baseline.name}`"]
    return []


def check_gate(subject: Subject, gate: HealthGate) -> Finding:
    parameters = {key: value for key, value in gate.parameters.items() if key != "aggregation"}
    if gate.function:
        function = user_code(subject, gate.function, subject.contract.folder_of(gate.place("function")))
        held, message, details = run_function(function, subject.rows(), parameters)
    elif check := HEALTH_CHECKS.get(str(gate.check)):
        rows = subject.rows()
        cardinality = subject.contract.symbol_cardinality or len(subject.dataset.data.classes or ()) or None
        held, message, details = check.run(rows, parameters.get(check.parameter, check.default), cardinality)
        details["n_samples"] = len(rows)
    elif gate.check and gate.check in subject.run.health_checks:
        held, message, details = run_function(subject.run.health_checks[gate.check], subject.rows(), parameters)
    else:
        raise EvidenceError(
            f"the check `{gate.check}` cannot be run: give its gate `function: file.py:name`, or supply it from "
            f"the pytest_evalcontract_health_checks hook{suggest_name(str(gate.check), HEALTH_CHECKS)}"
        )
    reason = f"\n  reason     {gate.reason}" if gate.reason and not held else ""
    return Finding("passed" if held else "failed", f"{gate.gate_id}: {message}{reason}", details=Details.of(**details))
