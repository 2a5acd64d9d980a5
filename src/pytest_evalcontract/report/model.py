"""The report: what report.json holds, and what every other format is drawn from."""

from collections.abc import Iterable
from typing import Any, Literal

from pydantic import Field, SerializerFunctionWrapHandler, field_serializer

from pytest_evalcontract.verdict.decide import CandidateResult, Status, Verdict, decide, worst
from pytest_evalcontract.verdict.records import Frozen, Plan, Record

SCHEMA = "evalcontract.report/v1"


class ContractReport(Verdict):
    rules: Plan
    records: tuple[Record, ...]

    @field_serializer("records", mode="wrap")
    def _without_what_is_withheld(self, records: tuple[Record, ...], dump: SerializerFunctionWrapHandler) -> list[Any]:
        return [{key: value for key, value in record.items() if key != "withheld"} for record in dump(records)]

    def in_rank_order(self) -> list[CandidateResult]:
        return sorted(self.candidates, key=lambda c: (c.rank is None, c.rank or 0, c.name != self.winner))


class Provenance(Frozen):
    versions: dict[str, str] = {}
    git_commit: str | None = None
    git_dirty: bool | None = None
    git_edits: str | None = None  # a digest of the uncommitted changes to Python files
    hardware: dict[str, str] = {}
    scheduler: dict[str, str] = {}
    clock: str | None = None  # the one that --benchmark-timer chose, unless it is the default
    seeds: dict[str, int] = {}
    files: dict[str, str] = {}  # what was read, by SHA-256
    outputs: dict[str, str] = {}  # predictions that systems made in this run, likewise
    jobs: tuple[str, ...] = ()
    created: str = ""


class Report(Frozen):
    format: Literal["evalcontract.report/v1"] = Field(default="evalcontract.report/v1", alias="schema")
    status: Status
    contracts: tuple[ContractReport, ...]
    passed_over: tuple[str, ...] = ()  # other tools' files with a contract's name
    provenance: Provenance

    def worst_first(self) -> list[ContractReport]:
        return sorted(self.contracts, key=lambda contract: ("failed", "partial", "passed").index(contract.status))


def contract_report(rules: Plan, records: Iterable[Record]) -> ContractReport:
    kept = tuple(worst(records).values())
    return ContractReport(**dict(decide(rules, kept)), rules=rules, records=kept)


def report_of(contracts: Iterable[ContractReport], provenance: Provenance, passed_over: Iterable[str] = ()) -> Report:
    reports = tuple(sorted(contracts, key=lambda contract: contract.path))
    seen = {contract.status for contract in reports}
    status: Status = "failed" if "failed" in seen or not seen else "partial" if "partial" in seen else "passed"
    return Report(status=status, contracts=reports, passed_over=tuple(sorted(passed_over)), provenance=provenance)
