"""What stands beside an experiment's verdict (deviations, dead ends), and its line in the ledger."""

import json
import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal

from filelock import FileLock
from pydantic import Field, JsonValue, ValidationError

from pytest_evalcontract.host import machine
from pytest_evalcontract.host.errors import EvidenceError
from pytest_evalcontract.host.git import Repository
from pytest_evalcontract.host.secrets import redact
from pytest_evalcontract.text.wording import join_names
from pytest_evalcontract.verdict.decide import CandidateResult, Verdict
from pytest_evalcontract.verdict.records import Frozen, Plan

from .evaluation import ValidationEvaluation

_SHOWN_DEAD_ENDS = 20


class _Entry(Frozen):
    """One line of the ledger, which is only ever appended to."""

    format: Literal["evalcontract.ledger/v1"] = Field(default="evalcontract.ledger/v1", alias="schema")
    at: str
    contract: str
    identity: str
    candidate: str
    verdict: str
    reasons: tuple[str, ...] = ()
    values: dict[str, float | None] = {}
    deviations: tuple[str, ...] = ()
    context: dict[str, JsonValue] = {}


def annotated(evaluation: ValidationEvaluation, rules: Plan) -> Plan:
    spec = evaluation.contract.spec
    earlier = [entry for entry in _read_ledger(evaluation.run.report) if entry.contract == rules.path]
    # A contract with a problem, such as rules that await a review, must not have its tools' commands run.
    pins = evaluation.broken_versions if rules.problems else evaluation.broken_pins
    deviations = [*pins, *_runtime(evaluation), *_uncommitted(evaluation)]
    if other := [entry for entry in earlier if entry.identity != rules.identity]:
        deviations.append(f"the rules differ from those of the ledger line of {other[-1].at}")
    refuted = {entry.candidate: entry for entry in earlier if entry.verdict == "refuted"}
    dead_ends = [idea if isinstance(idea, str) else json.dumps(idea, ensure_ascii=False) for idea in spec.dead_ends]
    for entry in list(refuted.values())[-_SHOWN_DEAD_ENDS:]:
        first_reason = entry.reasons[0].partition("\n")[0] if entry.reasons else ""
        dead_ends.append(f"{entry.candidate}, refuted on {entry.at[:10]}: {first_reason}")
    return rules.model_copy(update={"deviations": tuple(deviations), "dead_ends": tuple(redact(dead_ends))})


def record(evaluation: ValidationEvaluation, rules: Plan, verdict: Verdict, at: str, context: dict[str, Any]) -> None:
    entries = [
        _Entry(
            at=at,
            contract=rules.path,
            identity=rules.identity,
            candidate=result.name,
            verdict=result.verdict,
            reasons=result.reasons,
            values={name: value.value for name, value in result.values.items()},
            deviations=rules.deviations,
            context=context | _commit_and_tier(result),
        )
        for result in verdict.candidates
        if result.verdict and result.status != "incomplete"
    ]
    if entries:
        _append_to_ledger(evaluation.run.report, entries)


def _commit_and_tier(result: CandidateResult) -> dict[str, Any]:
    details = (check.details.model_dump() for check in result.checks)
    return {key: seen[key] for seen in details for key in ("commit", "tier") if key in seen}


def _runtime(evaluation: ValidationEvaluation) -> list[str]:
    runtime, actual = evaluation.contract.spec.runtime, machine.scheduler()
    if runtime is None:
        return []
    if (runtime.kind == "slurm" and "job_id" not in actual) or (runtime.kind == "mpi" and "ranks" not in actual):
        return [f"`runtime` asks for {runtime.kind}, but this run is outside it"]
    unstated = "an unknown number" if actual else "1"
    sizes = (
        ("nodes", runtime.nodes, actual.get("node_count", unstated)),
        ("ranks", runtime.ranks, actual.get("ranks", unstated)),
    )
    absent = [name for name in runtime.modules if not machine.has_module(name)]
    return [
        f"`runtime` asks for {wanted} {what}, but has {got}"
        for what, wanted, got in sizes
        if wanted and str(wanted) != got
    ] + ([f"`runtime` asks for modules that are not loaded: {join_names(absent)}"] if absent else [])


def _uncommitted(evaluation: ValidationEvaluation) -> list[str]:
    files = evaluation.contract.files
    with suppress(EvidenceError):
        repository = Repository(evaluation.contract.root)
        head = repository.commit("HEAD")
        changed, committed = repository.changed(head), repository.at(head)
        files = tuple(path for path in files if path in changed or not committed.is_file(path))
    return [f"the contract is not committed ({join_names(map(evaluation.run.shown, files))})"] if files else []


def _read_ledger(folder: Path) -> list[_Entry]:
    """A line that a killed run left unfinished is passed over."""
    path = folder / "ledger.jsonl"
    entries = []
    for line in path.read_bytes().splitlines() if path.is_file() else ():
        with suppress(ValidationError):
            entries.append(_Entry.model_validate_json(line))
    return entries


def _append_to_ledger(folder: Path, entries: Sequence[_Entry]) -> None:
    lines = "".join(entry.model_dump_json(by_alias=True) + "\n" for entry in entries).encode()
    with FileLock(folder / ".ledger.lock"), (folder / "ledger.jsonl").open("a+b") as file:
        unfinished = file.tell() and os.pread(file.fileno(), 1, file.tell() - 1) != b"\n"
        file.write(b"\n" + lines if unfinished else lines)
        file.flush()
        os.fsync(file.fileno())
