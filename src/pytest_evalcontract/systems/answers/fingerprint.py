"""What a system's answers depend on, so that saved ones can be told from those of another system."""

import os
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from pytest_evalcontract.contract.common import SCHEDULING, Candidate
from pytest_evalcontract.contract.discovery import SUFFIXES, claim, main_file
from pytest_evalcontract.contract.errors import format_path
from pytest_evalcontract.contract.identity import digest
from pytest_evalcontract.contract.model import TaskContract
from pytest_evalcontract.contract.reading import resolve_path
from pytest_evalcontract.host.errors import EvidenceError
from pytest_evalcontract.host.files import WorkingTree
from pytest_evalcontract.host.inventory import (
    ABSENT,
    UNKNOWN,
    content_of,
    files_of_project,
    files_of_revision,
    files_under,
    installed_packages,
)
from pytest_evalcontract.host.user_code import file_of
from pytest_evalcontract.systems.candidate_files import CandidateFiles
from pytest_evalcontract.verdict.records import Frozen

_DIGITS = 16
_OURS = "pytest_evalcontract"
_NOT_OF_THE_ANSWERS = SCHEDULING | {"git", "produced_by", "metrics", "scores"}


class Fingerprint(Frozen):
    entry: dict[str, str]  # a digest for each key
    files: dict[str, str]  # those of the project, by their paths from the contract's folder
    named: dict[str, str]  # the files that the entry names, which git may ignore
    variables: dict[str, str]
    packages: dict[str, str]
    reads: dict[str, str] = {}  # the files that a worker was seen to read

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
        # What is absent here, or was then, may be a file of the other machine.
        reads = {name: content_of(root / name) for name in earlier.reads if root and (root / name).is_file()}
        shared = (
            ("{}", {name: then for name, then in earlier.reads.items() if then not in (ABSENT, UNKNOWN)}, reads),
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
        files=_files_in_list(files, entry.cache) if isinstance(entry.cache, list) else _without_judges(files),
        named={} if entry.git and files.run.replay else dict(_named_files(files)),
        variables={name: _short(os.environ[name]) for name in contract.pass_env if name in os.environ},
        packages={name: version for name, version in installed_packages().items() if name != _OURS},
    )


def identity_of(files: CandidateFiles, fingerprint: Fingerprint, task: str) -> str:
    """What answers are kept under. It is stricter than a replay, since a difference costs only calls.

    What a command reads cannot be seen, nor what code in pytest's process does. Any file may then matter.
    """
    contract, entry = files.contract, files.entry
    unseen = _layout(files) if entry.runs_in_worker else listed_files(files, with_newest=True)
    circumstances = [format_path(Path.cwd(), contract.root), sys.version, installed_packages().get(_OURS)]
    how_it_is_saved = [task, bool(contract.evaluator), files.has_code_that_reads_answers, files.seed]
    return digest([fingerprint.model_dump(), unseen, circumstances, how_it_is_saved])[:32]


def _layout(files: CandidateFiles) -> dict[str, str]:
    """Which files there are, and where links lead: code can ask for either without reading a file."""
    if not isinstance(files.entry.cache, list):  # the fingerprint has all files
        return {}
    paths = {name: files.tree().root / name for name in _without_judges(files)}
    return {name: str(path.readlink()) if path.is_symlink() else "" for name, path in paths.items()}


def _short(value: object) -> str:
    return digest(value)[:_DIGITS]


def _named_files(files: CandidateFiles) -> Iterator[tuple[str, str]]:
    """Of folders, only a checkpoint counts: a system may write to any other that it is given."""
    entry, tree = files.entry, files.tree()
    names = [name for name in _names_in(entry) if os.path.isfile(resolve_path(tree.root, name))]  # noqa: PTH113 (never raises)
    for name in filter(None, (entry.checkpoint, *names)):
        with suppress(EvidenceError):
            yield name, files.run.hashed(tree, name)[1].result()[:_DIGITS]


def _names_in(entry: Candidate) -> list[str]:
    """The words of an entry that may be paths."""
    arguments = (word.rpartition("=")[2] for word in entry.command or ())
    words = (file_of(entry.model), file_of(entry.predict), *arguments, *entry.kwargs.values())
    return [word for word in words if isinstance(word, str) and word and "\0" not in word]


def listed_files(files: CandidateFiles, *, with_newest: bool = False) -> dict[str, str]:
    """The project's files, less contracts, data, reports and candidates' results. `with_newest`: also this run's."""
    contract, entry, run = files.contract.whole or files.contract, files.entry, files.run
    root = contract.root
    if entry.git:
        listed = files_of_revision(root, entry.git)
    else:
        listed = files_of_project(root, sys.maxsize) if with_newest else run.project_files(root)
    names = [name for other in contract.candidates for each in contract.entries_of(other) for name in each.named_files]
    names += [name for part in contract.parts if part.data for name in (part.data.path, part.data.public) if name]
    reports = {
        run.report,
        run.cache,
        run.replay or run.report,
        *(path.parent for path in listed if _marks_a_report(path)),
    }
    places = {*contract.files, *reports, *(resolve_path(root, name) for name in names)} - {root, *root.parents}
    left_out, inside = tuple(f"{place}/" for place in places), f"{root}/"
    samples = files.samples.all_files()
    return {
        str(path).removeprefix(inside) if str(path).startswith(inside) else format_path(path, root): content
        for path, content in listed.items()
        if not (f"{path}/".startswith(left_out) or path in samples or _is_contract(path))
    }


def files_that_differ(one: CandidateFiles, other: CandidateFiles) -> list[str]:
    return sorted({name for name, _ in listed_files(one).items() ^ listed_files(other).items()})


def _files_in_list(files: CandidateFiles, names: list[str]) -> dict[str, str]:
    """A revision may lack a file that the change adds."""
    root = files.tree().root
    found: dict[str, str] = {}
    for name in names:
        if not (files.entry.git or resolve_path(root, name).exists()):
            raise EvidenceError(f"`cache` lists {name}, which does not exist")
        found |= {format_path(path, root): content for path, content in files_under(resolve_path(root, name)).items()}
    return found


def _without_judges(files: CandidateFiles) -> dict[str, str]:
    root = files.contract.root
    own = {resolve_path(root, name) for name in _names_in(files.entry)}
    judges = {format_path(path, root) for path in _judging_files(files.contract.whole or files.contract) - own}
    return {name: content for name, content in listed_files(files).items() if name not in judges}


def _marks_a_report(path: Path) -> bool:
    """The folder of a run that has not ended yet has only its `.gitignore`."""
    if path.name == ".gitignore" and path.is_file():
        return path.read_bytes() == b"*\n"
    return path.name == "report.json"


def _is_contract(path: Path) -> bool:
    return path.suffix in SUFFIXES and claim(main_file(path, WorkingTree()), WorkingTree()) == "ours"


def _judging_files(contract: TaskContract) -> set[Path]:
    root, evaluator = contract.root, contract.evaluator
    names = list(filter(None, (file_of(reference) for metric in contract.metrics for reference in metric.code)))
    names += [metric.judge.check.path for metric in contract.metrics if metric.judge and metric.judge.check]
    names += [*evaluator.command, *(evaluator.validate_command or ())] if evaluator else []
    found = {resolve_path(root, name) for name in names}
    for gate in contract.roster:
        if name := file_of(gate.function):
            found.add(resolve_path(contract.folder_of(gate.place("function")), name))
    if not any(entry.uses_fixture for entry in contract.candidates.values()):
        found |= {folder / "conftest.py" for folder in (root, *root.parents)}
    return found
