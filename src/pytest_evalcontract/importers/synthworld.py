"""The report that `synthworld evaluate` prints."""

from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, Field, NonNegativeInt, ValidationError

from pytest_evalcontract.host.errors import EvidenceError

from .reported import Basis, ReportedValues, digest, reported

_Label = Annotated[str, Field(max_length=1000)]
_SETTINGS = ("task", "seed", "persona_count", "scoring_version", "benchmark_version")
# The agentic tasks publish a folder, whose digest equals no file's.
_FOLDER_SCHEMES = ("sha256-artifact-set-", "sha256-generated-enterprise-agentic-")


class _Metric(BaseModel):
    name: _Label
    value: Any
    support: NonNegativeInt


class _Slice(BaseModel):
    dimension: _Label
    value: _Label
    outcome: _Label
    count: NonNegativeInt
    support: NonNegativeInt


class _Report(BaseModel):
    task: _Label
    seed: int
    persona_count: int | None = None
    schema_version: _Label
    scoring_version: _Label
    benchmark_version: _Label
    checksum_scheme: _Label
    artifact_checksums: list[Annotated[list[_Label], Field(min_length=2, max_length=2)]]
    metrics: list[_Metric]
    slices: list[_Slice] = []


def read_synthworld_report(path: Path, tree: dict[str, Any]) -> ReportedValues:
    try:
        report = _Report.model_validate(tree, strict=True)
    except ValidationError as error:
        faults = "; ".join(f"`{'.'.join(map(str, fault['loc']))}`: {fault['msg']}" for fault in error.errors()[:3])
        raise EvidenceError(f"{path.name}: has a list of `metrics`, but is no SynthWorld report: {faults}") from None
    names = [("metric", metric.name) for metric in report.metrics]
    names += [("checksum", name) for name, _ in report.artifact_checksums]
    for (kind, name), count in Counter(names).items():
        if count > 1:
            raise EvidenceError(f"{path.name}: the {kind} `{name[:80]}` appears twice")
    checksums = {pair[0]: pair[1] for pair in report.artifact_checksums}
    details: dict[str, Any] = {**report.model_dump(exclude={"metrics", "artifact_checksums"}), "checksums": checksums}
    scoring: dict[str, str | bytes] = {f"`{name}`": str(details[name]) for name in _SETTINGS}
    basis = Basis(scoring=scoring | {f"the checksum `{name[:80]}`": digest(value) for name, value in checksums.items()})
    entries = {metric.name: replace(reported(metric.value, metric.support), basis=basis) for metric in report.metrics}
    public = None if report.checksum_scheme.startswith(_FOLDER_SCHEMES) else checksums.get("public")
    return ReportedValues("synthworld", details, public, entries)
