"""--eval-protect: has a change moved the goalposts?"""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from pytest_evalcontract.contract.discovery import SUFFIXES, claim
from pytest_evalcontract.contract.doubts import Note, Remark
from pytest_evalcontract.contract.errors import ContractError, format_path
from pytest_evalcontract.contract.identity import digest
from pytest_evalcontract.contract.load import load
from pytest_evalcontract.contract.meaning import changes, differences, fingerprint
from pytest_evalcontract.contract.model import Contract, TaskContract
from pytest_evalcontract.contract.reading import Known
from pytest_evalcontract.engine.run import Run
from pytest_evalcontract.host.checkouts import Checkout
from pytest_evalcontract.host.errors import EvidenceError
from pytest_evalcontract.host.files import WorkingTree
from pytest_evalcontract.host.git import Repository, Revision
from pytest_evalcontract.host.secrets import redact
from pytest_evalcontract.text.wording import join_names

from .file_changes import DIGEST_DIGITS, FileChanges
from .judging_files import CANDIDATES_HOOK, CLOCK_OPTION, HOOKS, clock_files, judging_files, may_be_loaded
from .outputs import possible_outputs
from .pytest_settings import Group, settings_for
from .references import describe_change, user_of

# Calls the hooks in a checkout, and gives the candidates that they supply there for the contract at the path.
AskHooks = Callable[[Checkout, Path], Mapping[str, Any]]


@dataclass
class _Findings:
    moved: list[str] = field(default_factory=list)  # each needs a review; their wording is part of its digest
    unseen: list[str] = field(default_factory=list)  # what the comparison could not cover
    notes: dict[str, list[str]] = field(default_factory=dict)  # shown under a line of `moved`, and in no digest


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
        problems, accepted = self._rule_on(contract.path, findings.moved, findings.notes)
        return problems, [Note(text) for text in (*accepted, *findings.unseen, *_unguarded_rows(contract))]

    def deleted(self, folders: Collection[Path]) -> dict[Path, list[str]]:
        """The merge base's contracts under these folders that the change takes out of the run. Call it last."""
        try:
            base = self._base
        except EvidenceError:
            return {}  # each contract's own review reports it
        found = {}
        for path in sorted(path for path in base.paths - self._reviewed if path.suffix in SUFFIXES):
            if any(map(path.is_relative_to, folders)) and claim(path, base) == "ours" and (why := self._absence(path)):
                found[path], _ = self._rule_on(path, [*why, *self._setting_changes(path, "ours")])
        return {path: problems for path, problems in found.items() if problems}

    def _compare(self, contract: Contract, known: Known) -> _Findings:
        findings = _Findings(moved=self._setting_changes(contract.path, "ours"))
        if _is_timed(contract):
            findings.moved += self._setting_changes(contract.path, "clock")
        self._check_submodules(contract, findings)
        if isinstance(contract, TaskContract) and contract.rubrics:
            findings.moved += self._committed_verdicts(contract)
        if not self._base.is_file(contract.path):
            findings.unseen.append(
                f"--eval-protect has nothing to compare it with: the merge base of {self._revision} lacks it"
            )
            return findings
        versions = [contract]
        try:
            old = load(contract.path, self._base, self._known_at_base(contract, known, findings))
            versions.append(old)
            findings.moved += changes(old, contract)
        except ContractError as error:
            now = fingerprint(contract)[:DIGEST_DIGITS]
            findings.moved.append(f"the old contract cannot be read ({error.faults[0].message}); the new one is {now}")
        self._compare_files(versions, findings)
        return findings

    def _check_submodules(self, contract: Contract, findings: _Findings) -> None:
        """A changed submodule whose old commit is not at hand may have held any rules."""
        for submodule in sorted(self._base.unread_submodules.intersection(self._files.paths)):
            name, commit = self._run.shown(submodule), self._base.id_of(submodule)
            lack = f"this clone lacks commit {commit} of the submodule {name}"
            if any(submodule in file.parents for file in contract.files):
                raise EvidenceError(f"{lack}; run `git -C {name} fetch origin {commit}`")
            findings.unseen.append(f"--eval-protect cannot see whether a contract was deleted: {lack}")

    def _committed_verdicts(self, contract: Contract) -> list[str]:
        """A judge's cache is trusted, so a change must not bring its own. What a run leaves there is in no commit."""
        cache = self._run.judge_cache
        committed = self._repository.changed(self._base.commit, "HEAD")
        if not any(path.is_relative_to(cache) or cache.is_relative_to(path) for path in committed):
            return []
        content = self._files.digest_of(cache, contract.path)
        return [f"{self._run.shown(cache)} is changed by a commit (a judge's verdicts; content {content})"]

    def _known_at_base(self, contract: Contract, known: Known, findings: _Findings) -> Known:
        """Adds the candidates that hooks supplied at the merge base.

        Today's stay, because a hook may find them among files that are in no commit.
        """
        if not (isinstance(contract, TaskContract) and self._files.paths):
            return known
        top = self._repository.root
        if not known.candidates and not any(may_be_loaded(path, contract, top) for path in self._candidate_hooks):
            return known
        try:
            return replace(known, candidates={**known.candidates, **self._ask_hooks(self._checkout, contract.path)})
        except (EvidenceError, OSError) as error:
            findings.unseen.append(
                f"--eval-protect cannot tell if a hook has dropped a candidate, because at the merge base {error}"
            )
            return known

    def _compare_files(self, versions: list[Contract], findings: _Findings) -> None:
        """`versions` starts with today's. A change that is free, such as a new candidate, must not release a file."""
        top, contract = self._repository.root, versions[0]
        judges: dict[Path, str] = {}
        outputs: set[Path] = set()
        for version in versions:
            if isinstance(version, TaskContract) and _is_timed(version):
                module = getattr(self._run.clock, "__module__", None)
                judges = clock_files(version, top, self._base.paths, module, self._clock_setters) | judges
            judges |= judging_files(version, top, self._base.paths, self._hooks)
            outputs |= {path for path in possible_outputs(version) if path.is_relative_to(top)}
        for path, part in sorted(judges.items()):
            name = self._run.shown(path)
            if content := self._files.digest_of(path, contract.path):
                state = "changed" if path.exists() else "deleted"
                findings.moved.append(f"{name} is {state} ({part}; content {content})")
                findings.notes[findings.moved[-1]] = self._describe_reference(path, contract)
            elif path not in outputs and not self._files.is_in_git(path):
                findings.unseen.append(f"--eval-protect cannot see changes to {name}: it is not in git")

    def _describe_reference(self, path: Path, contract: Contract) -> list[str]:
        if (user := user_of(path, contract)) is None or not path.exists():
            return []
        try:
            old = self._checkout.top / format_path(path, self._repository.root)
        except (EvidenceError, OSError) as error:
            return [f"the old version cannot be read: {error}"]
        return describe_change(user, path, old) if old.exists() else ["it is new"]

    def _absence(self, contract: Path) -> list[str]:
        """What the change did to a contract that was not collected. Nothing, if it never was: a template, say."""
        if not (contract.is_file() and claim(contract, WorkingTree()) == "ours"):
            return ["the contract is deleted"]
        hiding = self._setting_changes(contract, "collecting")
        for file in self._files.paths:
            if _may_hide(file, contract) and (content := self._files.digest_of(file, contract)):
                hiding.append(f"{self._run.shown(file)} is changed (content {content})")
        return [f"the contract is not collected, perhaps because of this: {join_names(hiding)}"] if hiding else []

    def _rule_on(
        self, contract: Path, moved: list[str], notes: Mapping[str, list[str]] | None = None
    ) -> tuple[list[str], list[str]]:
        """The changes as a problem, or as a note once their digest is accepted."""
        if not moved:
            return [], []
        token = digest([format_path(contract, self._repository.root), moved])[:DIGEST_DIGITS]
        described = ["\n    ".join([change, *(notes or {}).get(change, ())]) for change in moved]
        lines = "".join(f"\n  {change}" for change in redact(described))
        if token in self._accepted:
            return [], [f"accepted as {token}, the rules differ from {self._revision}'s:{lines}"]
        return [
            f"the rules differ from {self._revision}'s, so nothing was measured:{lines}\n"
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
    def _checkout(self) -> Checkout:
        origin = self._repository.root
        top = self._run.temporary() / origin.name
        self._base.export(top)
        return Checkout(top / format_path(self._run.root, origin), top, origin, self._revision, self._base.commit)

    @cached_property
    def _hooks(self) -> list[Path]:
        return self._base.holding(HOOKS)

    @cached_property
    def _candidate_hooks(self) -> list[Path]:
        return self._base.holding(CANDIDATES_HOOK) if self._hooks else []

    @cached_property
    def _clock_setters(self) -> list[Path]:
        return self._base.holding(CLOCK_OPTION)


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


def _unguarded_rows(contract: Contract) -> list[str]:
    """Without the data or a baseline's table to say which rows there are, a change can leave out the hard ones."""
    if not isinstance(contract, TaskContract) or contract.has_data_file:
        return []
    with_scores = [name for name, entry in contract.candidates.items() if entry.scores]
    if not with_scores or set(contract.yardsticks) & set(with_scores):
        return []
    return ["--eval-protect cannot guard which rows `scores` holds; add `data.path`, or a baseline with `scores`"]
