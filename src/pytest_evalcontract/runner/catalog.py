"""The contracts of a run: which files they are, and what was loaded from each."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from fnmatch import fnmatch
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

from pytest_evalcontract.contract.discovery import CLIO_FOLDER, SUFFIXES, claim, main_file
from pytest_evalcontract.contract.doubts import Note
from pytest_evalcontract.contract.errors import ContractError, Fault, Location
from pytest_evalcontract.contract.load import load, with_baseline_at
from pytest_evalcontract.contract.reading import resolve_path
from pytest_evalcontract.engine.evaluation import Evaluation
from pytest_evalcontract.engine.start import evaluation_of
from pytest_evalcontract.host.files import WorkingTree, own_files
from pytest_evalcontract.host.run import Run
from pytest_evalcontract.protect import pins
from pytest_evalcontract.protect.definitions import definitions_of
from pytest_evalcontract.protect.finding import UNENTERED, tracked_contracts
from pytest_evalcontract.tasks.registry import known_names
from pytest_evalcontract.verdict.doubts import weigh
from pytest_evalcontract.verdict.records import Plan, Record

if TYPE_CHECKING:
    from pytest_evalcontract.protect.review import Protection


@dataclass
class Entry:
    rules: Plan
    evaluation: Evaluation | None = None  # None: it is broken or deleted
    records: list[Record] = field(default_factory=list)
    has_failed_item: bool = False


class Catalog:
    def __init__(self, config: pytest.Config, run: Run) -> None:
        self.config, self.run = config, run
        self.entries: dict[str, Entry] = {}
        self.passed_over: set[str] = set()
        self.skipped: dict[Path, str] = {}  # folders, each with pytest's reason
        self._files = WorkingTree()
        self._named_by_user = config.args_source == pytest.Config.ArgsSource.ARGS
        arguments = [
            resolve_path(config.invocation_params.dir, argument.partition("::")[0]) for argument in config.args
        ]
        self._named = {main_file(path, self._files) for path in arguments if path.suffix in SUFFIXES and path.is_file()}
        # Naming a contract asks for that one alone.
        folders = [] if self._named and self._named_by_user else config.getini("evalcontract_paths")
        self._required = [resolve_path(config.rootpath, str(folder)) for folder in folders]
        if missing := [folder for folder in self._required if not folder.exists()]:
            raise pytest.UsageError(f"evalcontract_paths names {missing[0]}, which does not exist")
        self.places = [*arguments, *self._required]
        # `hides` takes over pytest's default patterns. Every other way to leave a folder out still holds.
        patterns = config.getini("norecursedirs")
        self._unentered = tuple(pattern for pattern in patterns if pattern in UNENTERED)
        patterns[:] = [pattern for pattern in patterns if pattern not in UNENTERED]
        self._entered: set[Path] = set()

    def arguments(self) -> list[str]:
        """What pytest is to collect: a companion stands for its contract, and the required folders are added."""
        given = []
        for argument, path in zip(self.config.args, self.places, strict=False):
            main = main_file(path, self._files) if path.suffix in SUFFIXES else path
            given.append(argument if main == path else "".join([str(main), *argument.partition("::")[1:]]))
        searched = self.places[: len(given)]
        return given + [str(folder) for folder in self._required if not any(map(folder.is_relative_to, searched))]

    def hides(self, path: Path) -> bool:
        """A folder such as `build/` is entered for the contracts that git tracks there, and for nothing else."""
        is_unentered = any(fnmatch(path.name, pattern) for pattern in self._unentered) and path.is_dir()
        if not is_unentered and path.parent not in self._entered:
            return False
        if not any(contract.is_relative_to(path) for contract in self._tracked):
            return True
        self._entered.add(path)
        return False

    @cached_property
    def _tracked(self) -> list[Path]:
        return tracked_contracts(self.run.root)

    def wants(self, path: Path) -> bool:
        """Pytest also offers the neighbours of a file that it was given."""
        if path.suffix not in SUFFIXES:
            return False
        if path in self._named:
            return True
        owner = claim(path, self._files) if any(map(path.is_relative_to, self.places)) else None
        if owner == "foreign":
            self.passed_over.add(self.run.shown(path))
        return owner == "ours"

    def overlooked(self) -> Iterator[Path]:
        """The required contracts that pytest did not come to, because something told it to ignore or skip them."""
        root, here = self.config.rootpath, self.config.invocation_params.dir
        # `testpaths` would hide the project's own hidden folder.
        beside = [root / CLIO_FOLDER] if root.is_relative_to(here) and not self._named_by_user else []
        self.places += beside
        for place in (*self._required, *beside, *self.skipped):
            paths = own_files(place) if place.is_dir() else [place]
            yield from (path for path in paths if self.run.shown(path) not in self.entries and self.wants(path))

    def entry(self, path: Path, hooks: Any) -> Entry:
        name = self.run.shown(path)
        if name not in self.entries:
            try:
                self.entries[name] = self._loaded(path, hooks)
            except ContractError as error:
                self.entries[name] = Entry(
                    Plan(path=name, problems=tuple(f.shown(self.run.root) for f in error.faults))
                )
        return self.entries[name]

    def add_deleted(self) -> None:
        if self._protection is None:
            return
        folders = self.places if self._named_by_user else [self.run.root]
        for path, problems in self._protection.absent(folders).items():
            name = self.run.shown(path)
            self.entries.setdefault(name, Entry(Plan(path=name, problems=tuple(problems))))

    @cached_property
    def _protection(self) -> "Protection | None":
        revision = self.run.protect
        if revision is None:
            return None
        from pytest_evalcontract.protect.review import Protection

        from .merge_base_hooks import candidates_at

        accepted = {
            token for value in self.config.option.eval_accept_rules for token in value.replace(",", " ").split()
        }
        started_in = self.config.invocation_params.dir
        return Protection(revision, accepted, self.run, started_in, partial(candidates_at, self.config))

    def _loaded(self, path: Path, hooks: Any) -> Entry:
        for folder, reason in self.skipped.items():
            if path.is_relative_to(folder):  # without its conftest.py, it may lack candidates or checks
                message = f"not checked, because pytest skipped the folder {self.run.shown(folder)}: {reason}"
                raise ContractError(Fault(Location(path), f"{message}. To leave it out on purpose, use --ignore"))
        supplied = _joined(hooks.pytest_evalcontract_candidates(config=self.config, path=path), path)
        metrics = _joined(hooks.pytest_evalcontract_metrics(config=self.config), path)
        names = known_names(supplied)
        contract = load(path, self._files, names)
        pins.require_matches(contract)
        problems, remarks = self._protection.review(contract, names) if self._protection else ([], [])
        problems += pins.data_problems(contract, self.run)
        if (revision := self.config.option.eval_baseline) is not None:
            contract = with_baseline_at(contract, revision)
            if contract.baseline is None:
                remarks.append(Note("--eval-baseline has no effect: the contract names no `baseline`"))
        health_checks = _joined(hooks.pytest_evalcontract_health_checks(config=self.config), path)
        if taken := sorted(
            (metrics.keys() & names.metrics.keys()) | (health_checks.keys() & names.health_checks.keys())
        ):
            raise ContractError(Fault(Location(path), f"a hook supplies `{taken[0]}`, which is built in; rename it"))
        for file in contract.files:
            self.run.digests.add(self.run.shown(file), file)
        evaluation = evaluation_of(contract, self.run.with_hooks(metrics, health_checks))
        rules = evaluation.plan.model_copy(update={"definitions": definitions_of(contract, self.run, metrics)})
        notes, doubts = weigh(remarks, contract.assume)
        found = {"problems": tuple(problems), "doubts": doubts, "warnings": (*rules.warnings, *notes)}
        return Entry(rules.model_copy(update=found), evaluation)


def _joined(results: list[Any], path: Path) -> dict[str, Any]:
    merged: dict[str, Any] = {}
    for result in results:
        if not hasattr(result, "items"):
            raise ContractError(
                Fault(Location(path), f"a hook gave {type(result).__name__}; it must give a mapping by name")
            )
        if twice := sorted(merged.keys() & result.keys()):
            raise ContractError(Fault(Location(path), f"two hooks supply `{twice[0]}`"))
        merged |= result
    return merged
