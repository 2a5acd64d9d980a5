"""The files by which a candidate is judged, and what it may change."""

import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from pytest_evalcontract.contract.doubts import Assumption, Doubt, Note, Remark
from pytest_evalcontract.contract.errors import format_path
from pytest_evalcontract.contract.model import ValidationContract
from pytest_evalcontract.contract.reading import resolve_path
from pytest_evalcontract.engine.evaluation import Finding
from pytest_evalcontract.host.errors import EvidenceError
from pytest_evalcontract.host.files import stamp, watch
from pytest_evalcontract.host.git import Repository
from pytest_evalcontract.host.run import Run
from pytest_evalcontract.text.wording import join_names

_LITTER = {"__pycache__", ".pytest_cache", ".benchmarks"}


def covered(contract: ValidationContract, path: Path) -> bool:
    """`*` stays within a folder and `**` crosses folders; a folder covers what it holds."""
    name = format_path(path, contract.root)
    wildcards = {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]"}
    for pattern in contract.spec.scope or ():
        parts = re.split(r"(\*\*/|\*\*|\*|\?)", Path(pattern).as_posix().replace(".", "**", pattern == "."))
        inside = "" if parts[-2:] == ["*", ""] else "(?:/.*)?"
        if not name.startswith("../") and re.fullmatch(
            "".join(wildcards.get(p, re.escape(p)) for p in parts) + inside, name
        ):
            return True
    return False


def references(contract: ValidationContract) -> list[Path]:
    """What results are compared with."""
    spec = contract.spec
    names = [artifact.reference for artifact in spec.artifacts]
    names += [name for check in spec.checks for name in (check.reference_file, check.baseline)]
    return [resolve_path(contract.root, name) for name in names if name]


class References:
    """Watches the references from before the first command."""

    def __init__(self, contract: ValidationContract) -> None:
        self._root = contract.root
        self._stamps = {path: stamp(path) for path in references(contract)}
        self.existing = {path: watch(path) for path, was_there in self._stamps.items() if was_there}

    def changed(self) -> list[Path]:
        """Those that were there, and now have other bytes."""
        return [path for path, has_changed in self.existing.items() if has_changed()]

    def doubts_about(self, *names: str | None) -> Iterator[Doubt]:
        """One that is written again with the same bytes may be what the last run wrote."""
        for name in filter(None, names):
            path = resolve_path(self._root, name)
            if stamp(path) != self._stamps[path] and not self._is_committed(path):
                message = (
                    f"the reference {name} was written during this run, so the code may be compared with itself; "
                    "commit a reference that you trust, and keep the checks from writing it"
                )
                yield Doubt(Assumption.REFERENCE_IS_INDEPENDENT, message, name)

    def _is_committed(self, path: Path) -> bool:
        try:
            return Repository(self._root).holds(path)
        except EvidenceError:
            return False


def named_files(contract: ValidationContract) -> list[Path]:
    """The files and folders that its commands name, and what those link to. Artifacts are not among them."""
    root, spec = contract.root, contract.spec
    named = references(contract)
    for check in spec.checks:
        named += _arguments(check.command, resolve_path(root, check.cwd), root)
        named += [resolve_path(root, entry.path) for entry in check.inputs]
    for tool in spec.environment.tools.values() if spec.environment else ():
        named += _arguments(tool.command, root, root)
    targets = [Path(os.path.realpath(path)) for path in named]
    named += [root / path.relative_to(root.resolve()) for path in targets if path.is_relative_to(root.resolve())]
    return [path for path in dict.fromkeys(named) if path not in _artifacts(contract)]


def _artifacts(contract: ValidationContract) -> list[Path]:
    return [resolve_path(contract.root, artifact.path) for artifact in contract.spec.artifacts]


def _arguments(command: Sequence[str], cwd: Path, root: Path) -> Iterator[Path]:
    words = [word.rpartition("=")[2] if word.startswith("-") else word.partition("::")[0] for word in command]
    modules = [word.replace(".", "/") for flag, word in zip(words, command[1:], strict=False) if flag == "-m"]
    words += [f"{top}{name}{end}" for name in modules for top in ("", "src/") for end in (".py", "/__main__.py")]
    for word in words:
        path = resolve_path(cwd, word)
        ours = path.is_relative_to(root) or not Path(word).is_absolute()
        if ours and os.path.exists(path) and not cwd.is_relative_to(path):  # noqa: PTH110 (a word may be too long)
            yield path


def todays_files(contract: ValidationContract) -> list[Path]:
    """What every arm gets from the working tree: the protected files, and the inputs."""
    repository, spec = Repository(contract.root), contract.spec
    inside = [path for path in named_files(contract) if path.is_relative_to(repository.root)]
    # What git ignores is built from a candidate's code, as a rule: today's binary would stand in for every arm's.
    files = [file for path in inside for file in repository.tracked(path) if not covered(contract, file)]
    files = [file for file in files if not any(map(file.is_relative_to, _artifacts(contract)))]
    for entry in (*spec.inputs, *(entry for check in spec.checks for entry in check.inputs)):
        path = resolve_path(contract.root, entry.path)
        if entry.sha256 or not covered(contract, path):
            files.append(path)
    return [path for path in dict.fromkeys(files) if path.exists() and path.is_relative_to(repository.root)]


def uncommitted(contract: ValidationContract, report: Path) -> list[Path]:
    """The edits that a checkout of HEAD lacks, apart from those to the rules, the references and the results."""
    repository, todays = Repository(contract.root), {*contract.files, *references(contract)}
    changed = _changed(contract, repository, report, "HEAD", None)
    return [path for path in repository.edited() if path in changed and todays.isdisjoint((path, *path.parents))]


def sameness(contract: ValidationContract, name: str, protected: str | None) -> list[Remark]:
    """About arms whose revisions hold the same files. That is right where the change touches none."""
    ours, theirs = contract.candidates[name], contract.candidates.get(contract.baseline or "")
    if not (theirs and theirs.git) or ours.written({"git", "setup"}) != theirs.written({"git", "setup"}):
        return []
    repository = Repository(contract.root)
    if repository.differ(theirs.git, ours.git):
        return []
    if protected and repository.differ(repository.merge_base(protected, theirs.git), theirs.git):
        message = f"`{contract.baseline}` is at {theirs.git}, which holds the change itself; give it `git: {protected}`"
        return [Doubt(Assumption.ARMS_DIFFER, message)]
    return [Note(f"both arms are identical: it has the same entry and files as `{contract.baseline}`")]


def is_guarded(contract: ValidationContract, name: str) -> bool:
    baseline = contract.candidates.get(contract.baseline or "")
    return name != contract.baseline and bool(
        contract.spec.scope or contract.candidates[name].git or (baseline and baseline.git)
    )


def check_changes(contract: ValidationContract, name: str, run: Run) -> Finding:
    """A candidate's changes are those since it parted from the baseline's revision, the protected one, or HEAD."""
    repository, revision = Repository(contract.root), contract.candidates[name].git
    baseline = contract.candidates.get(contract.baseline or "")
    theirs = baseline.git if baseline else None
    base = repository.merge_base(theirs or run.protect or "HEAD", revision or "HEAD")
    catalogs = [path for path in contract.files if path.name.startswith("verifiers.")]
    protected = [*named_files(contract), *catalogs]
    changed = _changed(contract, repository, run.report, base, revision and repository.commit(revision))
    # Registering an experiment adds its contract and its judge, which every arm then runs.
    registered = {*filter(changed.get, protected), *(path for path in contract.files if path not in catalogs)}
    own = [path for path in changed if path not in registered]
    outside = [path for path in own if not covered(contract, path)]
    if judges := [path for path in outside if any(path.is_relative_to(place) for place in protected)]:
        raise EvidenceError(
            f"discarded unmeasured: it changes {names_of(judges, contract)}, by which it is judged; "
            "undo that, or add it to `scope` if it is the code under test"
        )
    if outside and contract.spec.scope:
        raise EvidenceError(
            f"discarded unmeasured: it changes {names_of(outside, contract)}, "
            f"outside `scope` ({join_names(contract.spec.scope)})"
        )
    remarks: list[Remark] = []
    if theirs and contract.spec.objective:
        remarks += _behind(contract, repository, run, base, theirs)
    if not (theirs or run.protect or revision):
        remarks.append(_about_commits(contract, repository, run))
    return Finding("passed", f"it changes {names_of(own, contract) or 'no file'}", remarks=tuple(remarks))


def _about_commits(contract: ValidationContract, repository: Repository, run: Run) -> Remark:
    """Without a revision to measure from, the main branch shows whether it matters that commits went unseen."""
    message = "`scope` saw only uncommitted changes; give the baseline `git`, or run with --eval-protect"
    if (main := repository.main_branch()) is None:
        return Doubt(Assumption.SCOPE_IS_KEPT, f"no main branch shows what the commits change, and {message}")
    changed = _changed(contract, repository, run.report, repository.merge_base(main), repository.commit("HEAD"))
    registered = {*contract.files, *(path for path in named_files(contract) if changed.get(path))}
    if outside := [path for path in changed if path not in registered and not covered(contract, path)]:
        cause = f"the commits since {main} change {names_of(outside, contract)}, outside `scope`"
        return Doubt(Assumption.SCOPE_IS_KEPT, f"{cause}, and {message}")
    return Note(message)


def _behind(contract: ValidationContract, repository: Repository, run: Run, base: str, revision: str) -> list[Doubt]:
    """What the baseline has changed since, and the candidate lacks, would count as the candidate's gain or loss."""
    if not (moved := _changed(contract, repository, run.report, base, repository.commit(revision))):
        return []
    shared = {*contract.files, *todays_files(contract)}
    lacking = [path for path in moved if shared.isdisjoint((path, *path.parents))]
    outside = [path for path in lacking if not covered(contract, path)]
    if outside and contract.spec.scope:
        raise EvidenceError(
            f"discarded unmeasured: {revision} has since changed {names_of(outside, contract)}, so the arms differ "
            f"outside `scope`; merge {revision} into it, or set the baseline's `git` to {base[:12]}"
        )
    message = f"it lacks {revision}'s later changes to {names_of(lacking, contract)}; merge {revision} into it"
    return [Doubt(Assumption.LATER_CHANGES_DO_NOT_MATTER, message)] if lacking else []


def _changed(
    contract: ValidationContract, repository: Repository, report: Path, base: str, commit: str | None
) -> dict[Path, bool]:
    results = [report, *_artifacts(contract)]
    return {
        path: is_new
        for path, is_new in repository.changed(base, commit).items()
        if not _LITTER & set(path.relative_to(repository.root).parts) and not any(map(path.is_relative_to, results))
    }


def names_of(paths: list[Path], contract: ValidationContract) -> str:
    return join_names(format_path(path, contract.root) for path in sorted(paths))
