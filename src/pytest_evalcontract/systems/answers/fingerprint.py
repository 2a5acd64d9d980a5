"""What a system's answers depend on, so that saved ones can be told from those of another system."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from pytest_evalcontract.contract.common import SCHEDULING, Candidate
from pytest_evalcontract.contract.discovery import SUFFIXES, claim, main_file
from pytest_evalcontract.contract.errors import format_path
from pytest_evalcontract.contract.identity import digest
from pytest_evalcontract.contract.model import TaskContract
from pytest_evalcontract.contract.reading import resolve_path
from pytest_evalcontract.host.checkouts import Tree
from pytest_evalcontract.host.errors import EvidenceError
from pytest_evalcontract.host.files import WorkingTree
from pytest_evalcontract.host.inventory import files_of_revision, installed_packages
from pytest_evalcontract.host.user_code import file_of
from pytest_evalcontract.systems.candidate_files import CandidateFiles
from pytest_evalcontract.verdict.records import Frozen

_DIGITS = 16
_NOT_OF_THE_ANSWERS = SCHEDULING | {"git", "produced_by", "metrics", "scores"}


class Fingerprint(Frozen):
    entry: dict[str, str]  # a digest for each key
    files: dict[str, str]  # those of the project, by their paths from the contract's folder
    named: dict[str, str]  # the files that the entry names, which git may ignore
    variables: dict[str, str]
    packages: dict[str, str]

    def changes_since(self, earlier: "Fingerprint", root: Path | None) -> dict[str, str | None]:
        """What has changed, in words, and what it is now. `root`: the contract's folder, unless a revision is meant.

        Answers are often scored on another machine, so it is no change if weights, a key or a package are absent.
        """
        changes = {
            f"`{key}`": self.entry.get(key)
            for key in sorted(self.entry.keys() | earlier.entry.keys())
            if self.entry.get(key) != earlier.entry.get(key)
        }
        for name in earlier.files.keys() - self.files.keys():
            if root is None or not os.path.lexists(root / name):
                changes[name] = None
        shared = (
            ("{}", earlier.files, self.files),
            ("{}", earlier.named, self.named),
            ("the variable {}", earlier.variables, self.variables),
            ("the package {}", earlier.packages, self.packages),
        )
        for words, then, now in shared:
            changes |= {words.format(name): now[name] for name in then if now.get(name, then[name]) != then[name]}
        return changes


def fingerprint_of(files: CandidateFiles) -> Fingerprint:
    contract, entry = files.contract, files.entry
    return Fingerprint(
        entry={key: _short(value) for key, value in entry.written(exclude=_NOT_OF_THE_ANSWERS).items()},
        files=_project_files(files),
        named={} if entry.git else dict(_named_files(files)),
        variables={name: _short(os.environ[name]) for name in contract.pass_env if name in os.environ},
        packages={name: version for name, version in installed_packages().items() if name != "pytest_evalcontract"},
    )


def _short(value: object) -> str:
    return digest(value)[:_DIGITS]


def _named_files(files: CandidateFiles) -> Iterator[tuple[str, str]]:
    """Of folders, only a checkpoint counts: a system may write to any other that it is given."""
    entry, tree = files.entry, Tree(files.contract.root)
    names = [name for name in _names_in(entry) if os.path.isfile(resolve_path(tree.root, name))]  # noqa: PTH113 (never raises)
    for name in filter(None, (entry.checkpoint, *names)):
        with suppress(EvidenceError):
            yield name, files.run.hashed(tree, name)[1].result()[:_DIGITS]


def _names_in(entry: Candidate) -> list[str]:
    """The words of an entry that may be paths."""
    arguments = (word.rpartition("=")[2] for word in entry.command or ())
    words = (file_of(entry.model), file_of(entry.predict), *arguments, *entry.kwargs.values())
    return [word for word in words if isinstance(word, str) and word and "\0" not in word]


def _project_files(files: CandidateFiles) -> dict[str, str]:
    contract, entry, run = files.contract, files.entry, files.run
    listed = files_of_revision(contract.root, entry.git) if entry.git else run.project_files(contract.root)
    own = {resolve_path(contract.root, name) for name in (*_names_in(entry), entry.checkpoint or ".")}
    reports = {run.report, run.replay, *(path.parent for path in listed if path.name == "report.json")}
    places = (_judging_files(contract) - own) | reports
    left_out = places - {contract.root, *contract.root.parents}
    return {
        format_path(path, contract.root): content
        for path, content in listed.items()
        if left_out.isdisjoint((path, *path.parents)) and not _is_contract(path)
    }


def _is_contract(path: Path) -> bool:
    return path.suffix in SUFFIXES and claim(main_file(path, WorkingTree()), WorkingTree()) == "ours"


def _judging_files(contract: TaskContract) -> set[Path]:
    """The contract, its data, its judging code and its candidates' results and weights."""
    root, data, evaluator = contract.root, contract.data, contract.evaluator
    entries = [entry for name in contract.candidates for entry in contract.entries_of(name)]
    names = [name for entry in entries for name in entry.named_files]
    names += filter(None, (data.path, data.public) if data else ())
    names += filter(None, (file_of(metric.function) for metric in contract.metrics))
    names += [metric.judge.check.path for metric in contract.metrics if metric.judge and metric.judge.check]
    names += [*evaluator.command, *(evaluator.validate_command or ())] if evaluator else []
    found = {*contract.files, *(resolve_path(root, name) for name in names)}
    for gate in contract.roster:
        if name := file_of(gate.function):
            found.add(resolve_path(contract.folder_of(gate.place("function")), name))
    if not any(entry.uses_fixture for entry in entries):
        found |= {folder / "conftest.py" for folder in (root, *root.parents)}
    return found
