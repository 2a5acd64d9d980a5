"""Saved reports as one series of values for each candidate and component, and which steps can be compared."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

from pytest_evalcontract.text.wording import join_names
from pytest_evalcontract.verdict.decide import CheckResult
from pytest_evalcontract.verdict.numbers import as_fraction, nearest_float
from pytest_evalcontract.verdict.records import Component, Definition, Definitions

from .model import ContractReport, Provenance, Report

_ROLES = ("required", "", "reference", "baseline")


@dataclass(frozen=True)
class SavedRun:
    """One contract in one saved report."""

    index: int  # its place among the contract's runs
    contract: ContractReport
    provenance: Provenance

    @property
    def commit(self) -> str:
        commit = self.provenance.git_commit
        if commit is None:
            return f"run {self.index + 1}"
        return commit[:8] + ("+" if self.provenance.git_dirty else "")

    @property
    def definitions(self) -> Definitions:
        return self.contract.rules.definitions or Definitions()

    @property
    def test_set(self) -> str | None:
        """The digest of the file that holds the truth, if the report says which one that is."""
        names = self.definitions.data_files
        return self.provenance.files.get(names[0]) if names else None


@dataclass(frozen=True)
class Reading:
    """One candidate's value of one component in one run."""

    run: SavedRun
    component: Component
    value: float
    support: int | None
    source: str
    has_stopped_early: bool = False

    @property
    def definition(self) -> Definition | None:
        return self.run.definitions.components.get(self.component.id)

    @property
    def uses_data(self) -> bool:
        return self.definition is None or self.definition.uses_data


@dataclass(frozen=True)
class Step:
    before: Reading
    after: Reading
    changes: tuple[str, ...] = ()  # each makes the two values incomparable
    doubt: str | None = None  # why a change could have gone unseen

    @property
    def difference(self) -> float:
        return nearest_float(as_fraction(self.after.value) - as_fraction(self.before.value))

    @property
    def loss(self) -> float:
        return -self.difference if self.after.component.direction == "higher" else self.difference


def step_between(before: Reading, after: Reading) -> Step:
    doubt = _doubt(before, after)
    stopped = before.has_stopped_early or after.has_stopped_early
    changes = []
    if (before.uses_data or after.uses_data) and _data_differs(before.run, after.run):
        changes.append("the data changed")
    elif doubt and not stopped and not after.component.timed and before.support != after.support:
        changes.append("the number of rows changed")
    if _definition_differs(before, after):
        changes.append(f"the definition of {after.component.id} changed")
    if after.component.timed and _machine(before.run) != _machine(after.run):
        changes.append("the machine or its clock changed")
    if stopped and after.uses_data:
        doubt = "a run stopped early, so its value is of fewer rows and leans towards its verdict"
    return Step(before, after, tuple(changes), None if changes else doubt)


def _data_differs(before: SavedRun, after: SavedRun) -> bool:
    settings = before.definitions.data_settings, after.definitions.data_settings
    if all(settings) and settings[0] != settings[1]:
        return True
    # An older report names no data files, so it is searched for those that the other one names.
    old_names = before.definitions.data_files or after.definitions.data_files
    new_names = after.definitions.data_files or old_names
    pairs = [
        (before.provenance.files.get(old), after.provenance.files.get(new))
        for old, new in zip(old_names, new_names, strict=False)
    ]
    return len(old_names) != len(new_names) or any(old and new and old != new for old, new in pairs)


def _definition_differs(before: Reading, after: Reading) -> bool:
    if before.component.direction != after.component.direction:
        return True
    if before.definition and after.definition and before.definition != after.definition:
        return True
    return before.source != after.source


def _machine(run: SavedRun) -> list[str | None]:
    return [run.provenance.clock, *map(run.provenance.hardware.get, ("cpu", "cpus", "gpu"))]


def _doubt(before: Reading, after: Reading) -> str | None:
    if before.run.contract.rules.definitions is None or after.run.contract.rules.definitions is None:
        old, new = before.run.provenance.files, after.run.provenance.files
        differing = sorted(name for name in old.keys() | new.keys() if old.get(name) != new.get(name))
        files = f"; these files differ: {join_names(differing, 4)}" if differing else ""
        return f"an older report does not say what its data and metrics are{files}"
    if before.definition is None or after.definition is None:
        return "without `scope`, a change to the benchmark cannot be told from one to the code"
    if after.uses_data and not (before.run.test_set and after.run.test_set):
        return "no data file was read, so a change of the data cannot be seen"
    return None


@dataclass(frozen=True)
class Series:
    readings: Sequence[Reading]

    @property
    def component(self) -> Component:
        return self.readings[-1].component

    @cached_property
    def steps(self) -> list[Step]:
        return [step_between(before, after) for before, after in pairwise(self.readings)]

    @cached_property
    def losses(self) -> list[Step]:
        """The steps between comparable values that lost, the largest first."""
        losses = [step for step in self.steps if not step.changes and step.loss > 0]
        return sorted(losses, key=lambda step: -step.loss)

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
    candidates: dict[str, list[Series]]  # the required ones come first, and what they are compared with last
    uses: Sequence[Use]  # the latest test set comes first
    unplaced: int  # how many of its commits git does not know

    def title_of(self, candidate: str) -> str:
        role = _roles(self.runs)[candidate]
        return f"{candidate} ({role})" if role else candidate


def histories(reports: Sequence[Report], known_commits: Sequence[str] = ()) -> list[History]:
    """`known_commits` are those that git knows, the oldest first."""
    ordered = _in_order(_distinct(reports), known_commits)
    runs: dict[str, list[SavedRun]] = defaultdict(list)
    for report in ordered:
        for contract in report.contracts:
            if not contract.rules.is_trial:
                runs[contract.path].append(SavedRun(len(runs[contract.path]), contract, report.provenance))
    found = []
    for path, own in sorted(runs.items()):
        unplaced = {run.provenance.git_commit for run in own} - {None, *known_commits}
        found.append(History(path, own, _series(own), _uses(own, ordered), len(unplaced)))
    return found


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


def _in_order(reports: Sequence[Report], known_commits: Sequence[str]) -> list[Report]:
    """A commit that git does not know follows all that ran before it. A rerun stands with its commit's first run."""
    commits: dict[str | int, list[Report]] = defaultdict(list)
    for place, report in enumerate(sorted(reports, key=lambda report: report.provenance.created)):
        commits[report.provenance.git_commit or place].append(report)
    places: dict[str | int, int] = {commit: place for place, commit in enumerate(known_commits)}
    latest = -1
    for commit in commits:
        latest = max(latest, places.setdefault(commit, latest))
    return [report for commit in sorted(commits, key=places.__getitem__) for report in commits[commit]]


def _roles(runs: Sequence[SavedRun]) -> dict[str, str]:
    """As of each candidate's latest run. Where all are required, saying so would tell nothing."""
    roles: dict[str, str] = {}
    for rules in (run.contract.rules for run in runs):
        required = rules.required if set(rules.required) != set(rules.candidates) else ()
        roles |= dict.fromkeys(rules.candidates, "") | dict.fromkeys(required, "required")
        roles |= dict.fromkeys(rules.references, "reference") | ({rules.baseline: "baseline"} if rules.baseline else {})
    return roles


def _series(runs: Sequence[SavedRun]) -> dict[str, list[Series]]:
    readings: dict[str, dict[str, list[Reading]]] = defaultdict(lambda: defaultdict(list))
    for run in runs:
        for candidate in run.contract.candidates:
            if any(map(_is_replayed, candidate.checks)):
                continue  # its values are those of the code that was run earlier, and not of this commit
            used = [check.details.rows_used for check in candidate.checks if check.details.rows_used]
            has_stopped = any(rows.used < rows.of for rows in used)
            for component in run.contract.rules.components:
                found = candidate.values.get(component.id)
                if found and found.value is not None:
                    reading = Reading(run, component, found.value, found.support, found.source, has_stopped)
                    readings[candidate.name][component.id].append(reading)
    roles = _roles(runs)
    names = sorted(readings, key=lambda name: _ROLES.index(roles[name]))
    return {name: [Series(own) for own in readings[name].values()] for name in names}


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
