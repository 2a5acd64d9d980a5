"""--eval-protect: has a change moved the goalposts?"""

from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from pytest_evalcontract.contract.discovery import SUFFIXES, claim
from pytest_evalcontract.contract.doubts import Assumption, Doubt, Note, Remark
from pytest_evalcontract.contract.errors import ContractError, format_path
from pytest_evalcontract.contract.identity import digest
from pytest_evalcontract.contract.load import load
from pytest_evalcontract.contract.meaning import changes, differences, fingerprint
from pytest_evalcontract.contract.model import Contract, TaskContract
from pytest_evalcontract.contract.reading import Known, resolve_path
from pytest_evalcontract.engine.task.data import TaskData
from pytest_evalcontract.host.checkouts import Checkout
from pytest_evalcontract.host.errors import EvidenceError
from pytest_evalcontract.host.files import WorkingTree
from pytest_evalcontract.host.git import Repository, Revision
from pytest_evalcontract.host.run import Run
from pytest_evalcontract.host.secrets import redact
from pytest_evalcontract.text.wording import join_names

from . import pins
from .data_changes import describe_rows, task_of
from .file_changes import DIGEST_DIGITS, FileChanges, describe_change, user_of
from .judging_files import (
    CANDIDATES_HOOK,
    CLOCK_OPTION,
    HOOKS,
    TaskFiles,
    judging_files,
    may_be_loaded,
    possible_outputs,
)
from .pytest_settings import Group, settings_for
from .rows import files_in_cells, row_changes, scored_rows

# Calls the hooks in a checkout, and gives the candidates that they supply there for the contract at the path.
AskHooks = Callable[[Checkout, Path], Mapping[str, Any]]


@dataclass
class _Findings:
    moved: list[str] = field(default_factory=list)  # each needs a review; their wording is part of its digest
    details: dict[str, list[str]] = field(default_factory=dict)  # shown under a line of `moved`, and in no digest
    remarks: list[Remark] = field(default_factory=list)
    # What edits to inherited files have moved, and those files. Every contract that extends them has one digest.
    shared: list[str] = field(default_factory=list)
    shared_files: set[Path] = field(default_factory=set)


@dataclass(frozen=True)
class _WithTodays:
    """A revision, but for some files of the working tree."""

    revision: Revision
    todays: Collection[Path]

    def read(self, path: Path, most: int) -> bytes:
        return (WorkingTree() if path in self.todays else self.revision).read(path, most)

    def is_file(self, path: Path) -> bool:
        return (WorkingTree() if path in self.todays else self.revision).is_file(path)

    def glob(self, folder: Path, pattern: str) -> list[str]:
        return self.revision.glob(folder, pattern)


@dataclass(frozen=True)
class _Guarded:
    """Files and folders that are reviewed as one."""

    name: str
    part: str  # in the verdict
    places: list[Path]
    is_todays: bool = True  # or else only the merge base's contract uses it
    may_be_output: bool = False


class Protection:
    def __init__(self, revision: str, accepted: Collection[str], run: Run, started_in: Path, ask: AskHooks) -> None:
        self._revision, self._accepted, self._run = revision, accepted, run
        self._started_in, self._ask_hooks = started_in, ask
        self._reviewed: set[Path] = set()

    def review(self, contract: Contract, known: Known) -> tuple[list[str], list[Remark]]:
        """The problems that fail the contract unmeasured, and remarks."""
        self._reviewed.add(contract.path)
        try:
            findings = self._compare(contract, known)
        except (EvidenceError, OSError) as error:
            return [f"--eval-protect cannot compare the rules: {error}"], []
        problems, accepted = self._rule_on(contract.path, findings.moved, findings.details)
        if findings.shared:
            files = sorted(findings.shared_files)
            token, where = self._files.digest_of(files), f" through {join_names(map(self._run.shown, files))}"
            refused, noted = self._accepted_or_not(token, findings.shared, findings.details, where)
            problems, accepted = refused + problems, noted + accepted
        return problems, [*map(Note, accepted), *findings.remarks]

    def absent(self, folders: Collection[Path]) -> dict[Path, list[str]]:
        """The protected revision's contracts under these folders that the run lacks, and why. Call it last."""
        try:
            base = self._base
        except EvidenceError:
            return {}  # each contract's own review reports it

        def contracts(paths: set[Path], revision: Revision) -> list[Path]:
            named = (path for path in paths - self._reviewed if path.suffix in SUFFIXES)
            return sorted(p for p in named if any(map(p.is_relative_to, folders)) and claim(p, revision) == "ours")

        found = {}
        for path in contracts(base.paths, base):
            if why := self._absence(path):
                found[path], _ = self._rule_on(path, [*why, *self._setting_changes(path, "ours")])
        for path in contracts(self._tip.paths - base.paths, self._tip):
            if not path.exists():
                added = f"{self._revision} has added this contract since this branch left it"
                found[path] = [f"{added}; merge {self._revision} into the branch"]
        return {path: problems for path, problems in found.items() if problems}

    def _compare(self, contract: Contract, known: Known) -> _Findings:
        findings = _Findings(moved=self._setting_changes(contract.path, "ours"))
        if _is_timed(contract):
            findings.moved += self._setting_changes(contract.path, "clock")
        findings.remarks += self._unread_submodules(contract)
        if isinstance(contract, TaskContract):
            findings.moved += self._committed_caches(contract)
        is_new, old, edits = not self._base.is_file(contract.path), None, []
        if is_new:
            lack = f"the merge base of {self._revision} lacks it"
            findings.remarks.append(Note(f"--eval-protect has nothing to compare it with: {lack}"))
        else:
            try:
                old = load(contract.path, self._base, known_then := self._known_at_base(contract, known, findings))
                edits = changes(old, contract)
                findings.moved += self._own_edits(old, contract, known_then, findings) if edits else []
            except ContractError as error:
                now = fingerprint(contract)[:DIGEST_DIGITS]
                edits = [f"the old contract cannot be read ({error.faults[0].message}); the new one is {now}"]
                findings.moved += edits
        # A change that is free, such as a new candidate, must not release a file. One that is reviewed may.
        guarded = self._guarded([contract, old] if old else [contract])
        if not is_new:
            self._compare_files(guarded, contract, findings)
        findings.remarks += self._outside_git([g for g in guarded if g.is_todays or not edits], contract)
        if isinstance(contract, TaskContract):
            earlier = {part.set_name: part for part in old.parts} if isinstance(old, TaskContract) else {}
            for part in contract.parts:
                self._compare_rows(earlier.get(part.set_name), part, findings)
        if old:
            findings.remarks += self._later_changes(old, contract, guarded, known)
        return findings

    def _own_edits(self, old: Contract, new: Contract, known: Known, findings: _Findings) -> list[str]:
        """Those that edits to inherited files do not explain. The others go into `findings.shared`."""
        inherited = {*old.inherited, *new.inherited}
        if edited := self._files.within(inherited, new.path):
            with suppress(ContractError):  # then the edits depend on each other, and are reviewed as one
                between = load(new.path, _WithTodays(self._base, inherited), known)
                if moved := changes(old, between):
                    findings.shared += moved
                    findings.shared_files.update(edited)
                    return changes(between, new)
        return changes(old, new)

    def _unread_submodules(self, contract: Contract) -> Iterator[Remark]:
        """A changed submodule whose old commit is not at hand may have held any rules."""
        for submodule in sorted(self._base.unread_submodules.intersection(self._files.paths)):
            name, commit = self._run.shown(submodule), self._base.id_of(submodule)
            lack = f"this clone lacks commit {commit} of the submodule {name}"
            fetch = f"run `git -C {name} fetch origin {commit}`"
            if any(submodule in file.parents for file in contract.files):
                raise EvidenceError(f"{lack}; {fetch}")
            unseen = f"--eval-protect cannot see whether a contract was deleted: {lack}"
            if submodule.is_dir() and not any(submodule.iterdir()):  # this job runs none of its contracts anyway
                yield Note(unseen)
            else:
                subject = format_path(submodule, contract.root)
                yield Doubt(Assumption.SUBMODULE_KEEPS_ITS_CONTRACTS, f"{unseen}; {fetch}", subject)

    def _committed_caches(self, contract: TaskContract) -> Iterator[str]:
        """What is kept there is trusted, so a change must not bring its own. What a run leaves is in no commit."""
        caches = {self._run.judge_cache: "a judge's verdicts"} if contract.rubrics else {}
        if any(entry.cache for entry in contract.candidates.values()) or self._run.resume:
            caches[self._run.cache / "answers"] = "a system's answers"
        committed = self._repository.changed(self._base.commit, "HEAD") if caches else []
        for cache, holds in caches.items():
            if any(path.is_relative_to(cache) or cache.is_relative_to(path) for path in committed):
                content = self._files.digest_of(self._files.within([cache], contract.path))
                yield f"{self._run.shown(cache)} is changed by a commit ({holds}; content {content})"

    def _known_at_base(self, contract: Contract, known: Known, findings: _Findings) -> Known:
        """Adds the candidates that hooks supplied at the merge base.

        Today's stay, because a hook may find them among files that are in no commit.
        """
        if not (isinstance(contract, TaskContract) and self._files.paths):
            return known
        top = self._repository.root
        hooks = self._base.holding(CANDIDATES_HOOK) if self._base.holding(HOOKS) else []
        if not known.candidates and not any(may_be_loaded(path, contract, top) for path in hooks):
            return known
        try:
            return replace(known, candidates={**known.candidates, **self._ask_hooks(self._checkout, contract.path)})
        except (EvidenceError, OSError) as error:
            cause = f"--eval-protect cannot tell if a hook has dropped a candidate, because at the merge base {error}"
            remedy = "list the candidates in the contract, or have the hook use only committed files"
            findings.remarks.append(Doubt(Assumption.HOOKS_DROP_NO_CANDIDATE, f"{cause}\n  {remedy}"))
            return known

    def _guarded(self, versions: list[Contract]) -> list[_Guarded]:
        """`versions` starts with today's."""
        top, contract = self._repository.root, versions[0]
        judges = [self._judges(version) for version in versions]
        parts = {path: part for found in judges for path, part in found.items()}
        outputs = {path for version in versions for path in possible_outputs(version) if path.is_relative_to(top)}
        guarded = [
            _Guarded(self._run.shown(path), part, [path], is_todays=path in judges[0], may_be_output=path in outputs)
            for path, part in sorted(parts.items())
        ]
        for pattern in contract.spec.protect:
            places = pins.on_disk(pattern, contract.root) + pins.among(self._files.deleted, pattern, contract.root)
            guarded.append(_Guarded(pattern, "`protect` lists it", places))
        if isinstance(contract, TaskContract) and (with_files := [p for p in contract.parts if p.has_data_file]):
            tested = [TaskFiles(version, top).under_test for version in versions if isinstance(version, TaskContract)]
            free = set.intersection(*tested).union(contract.files)
            apart = free.union(parts, *(path.parents for path in free))
            in_cells = {path for own in with_files for path in files_in_cells(own, self._run.root, self._files.deleted)}
            named = sorted(in_cells - apart)
            guarded.append(_Guarded("what the data names", "a cell holds its path", named))
        return guarded

    def _judges(self, contract: Contract) -> dict[Path, str]:
        top = self._repository.root
        judges = judging_files(contract, top, self._base.paths, self._base.holding(HOOKS))
        if isinstance(contract, TaskContract) and _is_timed(contract):
            module = getattr(self._run.clock, "__module__", None)
            return TaskFiles(contract, top, self._base.paths).clock(module, self._base.holding(CLOCK_OPTION)) | judges
        return judges

    def _compare_files(self, guarded: list[_Guarded], contract: Contract, findings: _Findings) -> None:
        for each in guarded:
            if changed := self._files.within(each.places, contract.path):
                state = "changed" if any(map(Path.exists, each.places)) else "deleted"
                line = f"{each.name} is {state} ({each.part}; content {self._files.digest_of(changed)})"
                if all(_is_shared(path, contract) for path in changed):
                    findings.shared.append(line)
                    findings.shared_files.update(changed)
                else:
                    findings.moved.append(line)
                names = join_names(map(self._run.shown, changed))
                details = self._describe(each.places[0], contract)
                findings.details[line] = details or ([names] if names != each.name else [])

    def _outside_git(self, guarded: list[_Guarded], contract: Contract) -> Iterator[Doubt]:
        groups = [self._files.outside_git(each.places) for each in guarded if not each.may_be_output]
        loose = set(pins.unpinned([file for group in groups for file in group], contract))
        for group in groups:
            if files := [file for file in group if file in loose]:
                loose.difference_update(files)
                yield pins.doubt_about(files, contract)

    def _compare_rows(self, old: TaskContract | None, contract: TaskContract, findings: _Findings) -> None:
        """Without the data or a baseline's table to say which rows there are, a change can leave out the hard ones."""
        names = _unguarded_scores(contract)
        if not names:
            return
        earlier = _unguarded_scores(old) if old else []
        paths = [resolve_path(contract.root, name) for name in earlier]
        kept = [path for path in paths if self._base.is_file(path) or path in self._base.folders]
        if not kept:
            if self._files.outside_git(resolve_path(contract.root, name) for name in names):
                cause = f"--eval-protect cannot guard which rows {join_names(names)} holds, as git lacks it"
                remedy = "add `data.path` with the ids, or a baseline with `scores`"
                findings.remarks.append(Doubt(Assumption.ROWS_ARE_COMPLETE, f"{cause}; {remedy}"))
        elif names != earlier or self._files.within(kept, contract.path):
            before = scored_rows(contract, self._checkout.place(contract.root), earlier)
            after = scored_rows(contract, contract.root, names)
            findings.moved += row_changes(before, after)

    def _later_changes(self, old: Contract, new: Contract, guarded: list[_Guarded], known: Known) -> Iterator[Doubt]:
        """Unless the merge commit is tested, a branch would pass by rules that no longer hold."""
        if self._tip.commit == self._base.commit:
            return
        lacking = []
        with suppress(ContractError):  # a contract that is gone there, or broken, asks nothing more
            latest = load(new.path, self._tip, known)
            if changes(old, latest):
                lacking += changes(new, latest)
        differing = self._files_at_tip.within([place for each in guarded for place in each.places], new.path)
        moved = self._repository.changed(self._base.commit, self._tip.commit)
        lacking += [self._run.shown(path) for path in differing if not moved.keys().isdisjoint((path, *path.parents))]
        if lacking:
            cause = f"{self._revision} has changed the rules since this branch left it ({join_names(redact(lacking))})"
            yield Doubt(Assumption.RULES_ARE_CURRENT, f"{cause}; merge {self._revision} into the branch")

    def _describe(self, path: Path, contract: Contract) -> list[str]:
        """How a reference or the data differs from the merge base's."""
        user, task = user_of(path, contract), task_of(path, contract)
        if not ((user or task) and path.exists()):
            return []
        try:
            old = self._checkout.top / format_path(path, self._repository.root)
        except (EvidenceError, OSError) as error:
            return [f"the old version cannot be read: {error}"]
        if not old.exists():
            return ["it is new"]
        if task:
            return describe_rows(TaskData(task, self._run), path, old)
        return describe_change(user, path, old) if user else []

    def _absence(self, contract: Path) -> list[str]:
        """What the change did to a contract that was not collected. Nothing, if it never was: a template, say."""
        if not (contract.is_file() and claim(contract, WorkingTree()) == "ours"):
            return ["the contract is deleted"]
        hiding = self._setting_changes(contract, "collecting")
        for file in self._files.paths:
            if _may_hide(file, contract) and (changed := self._files.within([file], contract)):
                hiding.append(f"{self._run.shown(file)} is changed (content {self._files.digest_of(changed)})")
        return [f"the contract is not collected, perhaps because of this: {join_names(hiding)}"] if hiding else []

    def _rule_on(
        self, contract: Path, moved: list[str], details: Mapping[str, list[str]] | None = None
    ) -> tuple[list[str], list[str]]:
        """The changes as a problem, or as a note once their digest is accepted."""
        if not moved:
            return [], []
        token = digest([format_path(contract, self._repository.root), moved])[:DIGEST_DIGITS]
        return self._accepted_or_not(token, moved, details or {})

    def _accepted_or_not(
        self, token: str, moved: list[str], details: Mapping[str, list[str]], where: str = ""
    ) -> tuple[list[str], list[str]]:
        described = ["\n    ".join([change, *details.get(change, ())]) for change in moved]
        lines = "".join(f"\n  {change}" for change in redact(described))
        if token in self._accepted:
            return [], [f"accepted as {token}, the rules differ from {self._revision}'s{where}:{lines}"]
        return [
            f"the rules differ from {self._revision}'s{where}, so nothing was measured:{lines}\n"
            f"  once a reviewer agrees, pass --eval-accept-rules={token}"
        ], []

    def _setting_changes(self, contract: Path, group: Group) -> list[str]:
        """The changes to one group of pytest's settings, wherever pytest may be started."""
        lines: list[str] = []
        for folder in dict.fromkeys([self._run.root, contract.parent]):
            old = settings_for(folder, self._repository.root, self._base)
            new = settings_for(folder, self._repository.root, WorkingTree())
            lines += [f"ini: {change}" for change in differences(old[group], new[group])]
        return list(dict.fromkeys(lines))

    @cached_property
    def _repository(self) -> Repository:
        """The revision is one of the repository in which pytest was started, even if its rootdir is in a submodule."""
        repository = Repository(self._run.root)
        while not self._started_in.is_relative_to(repository.root) and (outer := repository.superproject()):
            repository = outer
        return repository

    @cached_property
    def _base(self) -> Revision:
        return self._repository.at(self._repository.merge_base(self._revision))

    @cached_property
    def _files(self) -> FileChanges:
        return FileChanges(self._base, self._run.root)

    @cached_property
    def _tip(self) -> Revision:
        commit = self._repository.commit(self._revision)
        return self._base if commit == self._base.commit else self._repository.at(commit)

    @cached_property
    def _files_at_tip(self) -> FileChanges:
        return FileChanges(self._tip, self._run.root)

    @cached_property
    def _checkout(self) -> Checkout:
        origin = self._repository.root
        top = self._run.temporary() / origin.name
        self._base.export(top)
        return Checkout(top / format_path(self._run.root, origin), top, origin, self._revision, self._base.commit)


def _is_shared(path: Path, contract: Contract) -> bool:
    """Whether it lies with an inherited file, and not with the contract."""
    folders = {file.parent for file in contract.inherited} - {contract.root}
    nearest = next((folder for folder in path.parents if folder == contract.root or folder in folders), None)
    return nearest in folders


def _is_timed(contract: Contract) -> bool:
    return isinstance(contract, TaskContract) and any(quantity.timed for quantity in contract.quantities.values())


def _may_hide(file: Path, contract: Path) -> bool:
    """Whether the file could keep pytest from the contract: by steering collection, or by marking an environment."""
    if file.parent.name == "conda-meta":
        return file.parent.parent in contract.parents
    if file.parent not in contract.parents:
        return False
    if file.name == "conftest.py":
        return file.is_file() and b"collect" in file.read_bytes()
    return file.name == "pyvenv.cfg"


def _unguarded_scores(contract: TaskContract) -> list[str]:
    """The `scores` tables, if nothing else says which rows there are."""
    entries = {name: contract.entries_of(name)[0] for name, entry in contract.candidates.items() if entry.scores}
    if contract.has_data_file or entries.keys() & contract.yardsticks:
        return []
    return [str(entry.scores) for entry in entries.values() if not entry.git]
