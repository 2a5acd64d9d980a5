"""Whether a component's values in two runs can be compared."""

from dataclasses import dataclass

from pytest_evalcontract.report.model import ContractReport, Provenance
from pytest_evalcontract.text.wording import join_names
from pytest_evalcontract.verdict.numbers import as_fraction, nearest_float
from pytest_evalcontract.verdict.records import Component, Definition, Definitions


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
    changes = []
    if (before.uses_data or after.uses_data) and _data_differs(before.run, after.run):
        changes.append("the data changed")
    elif doubt and not after.component.timed and before.support != after.support:
        changes.append("the number of rows changed")
    if _definition_differs(before, after):
        changes.append(f"the definition of {after.component.id} changed")
    if after.component.timed and _machine(before.run) != _machine(after.run):
        changes.append("the machine or its clock changed")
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
