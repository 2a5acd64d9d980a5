"""Saved reports, put in order and taken apart into one series of values for each candidate and component."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

from pytest_evalcontract.report.model import Report
from pytest_evalcontract.verdict.decide import CheckResult
from pytest_evalcontract.verdict.records import Component

from .steps import Reading, SavedRun, Step, step_between

_LOSSES = 3


@dataclass(frozen=True)
class Series:
    readings: Sequence[Reading]

    @property
    def component(self) -> Component:
        return self.readings[-1].component

    @cached_property
    def steps(self) -> list[Step]:
        return [step_between(before, after) for before, after in pairwise(self.readings)]

    @property
    def largest_losses(self) -> list[Step]:
        """The steps between comparable values that lost most."""
        losses = [step for step in self.steps if not step.changes and step.loss > 0]
        return sorted(losses, key=lambda step: -step.loss)[:_LOSSES]

    @property
    def drift(self) -> Step | None:
        """From the first value after the last change of what is measured, to the latest value."""
        start = max((place + 1 for place, step in enumerate(self.steps) if step.changes), default=0)
        if not (stretch := self.steps[start:]):
            return None
        doubt = next((step.doubt for step in stretch if step.doubt), None)
        return Step(stretch[0].before, stretch[-1].after, doubt=doubt)


@dataclass(frozen=True)
class Use:
    """How often one test set was used, by any contract."""

    file: str
    sha256: str
    runs: int
    commits: int
    not_passed: int


@dataclass(frozen=True)
class History:
    """What the reports say of one contract."""

    path: str
    runs: Sequence[SavedRun]
    candidates: dict[str, list[Series]]
    uses: Sequence[Use]  # the latest test set comes first


def histories(reports: Sequence[Report]) -> list[History]:
    ordered = _in_order(_distinct(reports))
    runs: dict[str, list[SavedRun]] = defaultdict(list)
    for report in ordered:
        for contract in report.contracts:
            runs[contract.path].append(SavedRun(len(runs[contract.path]), contract, report.provenance))
    return [History(path, own, _series(own), _uses(own, ordered)) for path, own in sorted(runs.items())]


def _distinct(reports: Sequence[Report]) -> list[Report]:
    """A run counts once, even if its report was saved twice, or beside the merged report that holds it."""
    seen: set[str] = set()
    kept = []
    for report in sorted(reports, key=lambda report: -len(report.provenance.jobs)):
        jobs = set(report.provenance.jobs)
        if not jobs or not jobs <= seen:
            kept.append(report)
        seen |= jobs
    return kept


def _in_order(reports: Sequence[Report]) -> list[Report]:
    """By time, except that a later run of a commit stands with its first run."""
    commits: dict[str | int, list[Report]] = defaultdict(list)
    for place, report in enumerate(sorted(reports, key=lambda report: report.provenance.created)):
        commits[report.provenance.git_commit or place].append(report)
    return [report for own in commits.values() for report in own]


def _series(runs: Sequence[SavedRun]) -> dict[str, list[Series]]:
    readings: dict[str, dict[str, list[Reading]]] = defaultdict(lambda: defaultdict(list))
    for run in runs:
        for candidate in run.contract.candidates:
            if any(map(_is_replayed, candidate.checks)):
                continue  # its values are those of the code that was run earlier, and not of this commit
            for component in run.contract.rules.components:
                found = candidate.values.get(component.id)
                if found and found.value is not None:
                    reading = Reading(run, component, found.value, found.support, found.source)
                    readings[candidate.name][component.id].append(reading)
    return {name: [Series(own) for own in components.values()] for name, components in readings.items()}


def _is_replayed(check: CheckResult) -> bool:
    """The first reports said so only in a warning."""
    return check.details.replayed or "replayed from saved predictions" in check.details.warnings


def _uses(runs: Sequence[SavedRun], reports: Sequence[Report]) -> list[Use]:
    """A test set is known by its content, so older reports count too, and a new name is no fresh start."""
    names: dict[str, str] = {}
    for run in reversed(runs):
        if run.test_set:
            names.setdefault(run.test_set, run.definitions.data_files[0])
    uses = []
    for sha256, name in names.items():
        users = [report for report in reports if sha256 in report.provenance.files.values()]
        commits = {report.provenance.git_commit for report in users} - {None}
        uses.append(Use(name, sha256, len(users), len(commits), sum(_failed_on(sha256, report) for report in users)))
    return uses


def _failed_on(test_set: str, report: Report) -> bool:
    """Whether a contract that used it did not pass. One that does not say what its data is may have used it."""
    runs = (SavedRun(0, contract, report.provenance) for contract in report.contracts if contract.status != "passed")
    return any(run.test_set == test_set or not run.definitions.components for run in runs)
