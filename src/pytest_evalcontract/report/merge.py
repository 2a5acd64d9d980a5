"""The reports of several CI jobs, joined into the verdict of one full run."""

from collections import Counter
from collections.abc import Mapping

from pytest_evalcontract.verdict.records import Plan, Record

from .model import ContractReport, Provenance, Report, contract_report, report_of
from .places import ReportError

# The jobs' plans must be equal, except in what each job finds for itself, and in prose.
_JOINED = ("problems", "doubts", "warnings", "deviations", "dead_ends")
_FREE = {*_JOINED, "definitions", "identity", "advice"}


def merged(reports: Mapping[str, Report]) -> Report:
    """`reports`: each by the name that messages give it."""
    parts: dict[str, dict[str, ContractReport]] = {}
    for name, report in reports.items():
        for contract in report.contracts:
            parts.setdefault(contract.path, {})[name] = contract
    contracts = [contract_report(_rules(path, jobs), _records(jobs)) for path, jobs in parts.items()]
    passed_over = {path for report in reports.values() for path in report.passed_over}
    return report_of(contracts, _provenance({name: report.provenance for name, report in reports.items()}), passed_over)


def _rules(path: str, jobs: Mapping[str, ContractReport]) -> Plan:
    (first_name, first), *others = jobs.items()
    for name, other in others:
        if other.rules.model_dump(exclude=_FREE) != first.rules.model_dump(exclude=_FREE):
            raise ReportError(f"{first_name} and {name} ran different rules or candidates for {path}")
    joined = {
        key: tuple(dict.fromkeys(text for job in jobs.values() for text in getattr(job.rules, key))) for key in _JOINED
    }
    definitions = next((job.rules.definitions for job in jobs.values() if job.rules.definitions), None)
    return first.rules.model_copy(update={**joined, "definitions": definitions})


def _records(jobs: Mapping[str, ContractReport]) -> list[Record]:
    """Of equal outcomes the first is kept.

    So first comes the job in which a candidate fared worst, whose values explain that; and then the job that took a
    check for most candidates, whose timings can be ranked.
    """
    records = [record for job in jobs.values() for record in job.records]
    taken = Counter((record.job, record.check) for record in records if record.outcome != "skipped")
    needed = {(check.candidate, check.id) for job in jobs.values() for check in job.rules.checks if check.needed}
    out = {
        (r.job, r.candidate) for r in records if r.outcome in ("failed", "error") and (r.candidate, r.check) in needed
    }
    return sorted(records, key=lambda r: ((r.job, r.candidate) not in out, -taken[r.job, r.check], r.job))


def _provenance(jobs: Mapping[str, Provenance]) -> Provenance:
    seen: dict[str, tuple[str, str]] = {}
    for name, job in jobs.items():
        git = (
            {"the git commit": job.git_commit, "uncommitted Python code": job.git_edits or "none"}
            if job.git_commit
            else {}
        )
        for file, digest in (job.files | git).items():
            other, theirs = seen.setdefault(file, (name, digest))
            if theirs != digest:
                raise ReportError(f"{file} differs: it is {theirs[:12]} in {other} and {digest[:12]} in {name}")

    def union(key: str) -> dict[str, str]:
        values: dict[str, list[str]] = {}
        for job in jobs.values():
            for name, value in getattr(job, key).items():
                values.setdefault(name, []).append(value)
        return {name: "; ".join(dict.fromkeys(found)) for name, found in values.items()}

    every = list(jobs.values())
    return Provenance(
        versions=union("versions"),
        git_commit=next((job.git_commit for job in every if job.git_commit), None),
        git_dirty=any(job.git_dirty for job in every),
        git_edits=next((job.git_edits for job in every if job.git_edits), None),
        hardware=union("hardware"),
        scheduler=union("scheduler"),
        clock="; ".join(dict.fromkeys(job.clock for job in every if job.clock)) or None,
        seeds={name: seed for job in every for name, seed in job.seeds.items()},
        files=union("files"),
        outputs=union("outputs"),
        jobs=tuple(dict.fromkeys(name for job in every for name in job.jobs)),
        created=max(job.created for job in every),
    )
