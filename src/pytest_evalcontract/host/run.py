"""What the contracts of one run share: its settings, its scratch folder, its hashes and its workers."""

import shutil
import tempfile
import time
from collections.abc import Callable, Mapping
from concurrent.futures import Future
from contextlib import AbstractContextManager, ExitStack
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal, TypeVar

from pytest_evalcontract.contract.common import BaseCandidate
from pytest_evalcontract.contract.errors import format_path
from pytest_evalcontract.contract.model import Contract

from .checkouts import Checkout, Tree, checkout_of
from .errors import EvidenceError
from .files import Digests
from .inventory import files_of_project
from .user_code import Fixtures, file_of, resolve

Shared = TypeVar("Shared")


def no_fixtures(name: str) -> Any:
    raise EvidenceError(f"the fixture `{name}` exists only while a test runs")


@dataclass
class Run:
    root: Path  # paths in reports start here
    report: Path
    scratch: Path
    job: str
    replay: Path | None = None
    other_cache: Path | None = None
    resume: bool = False
    trial_rows: int | Literal["failed"] | None = None  # it takes only these, and keeps no answers
    journals: list[Path] = field(default_factory=list)  # of shards' answers, until they are handed over
    protect: str | None = None  # the revision whose rules are guarded
    allow_noisy: bool = False
    wants_page: bool = False  # so comparisons that pass are explained too
    clock: Callable[[], float] = time.perf_counter
    no_timing: str | None = None  # why latency cannot be measured
    metrics: Mapping[str, Callable[..., Any]] = field(default_factory=dict)
    health_checks: Mapping[str, Callable[..., Any]] = field(default_factory=dict)
    fixtures: Fixtures = no_fixtures  # of the item that is running
    digests: Digests = field(default_factory=Digests)
    outputs: dict[str, str] = field(default_factory=dict)
    started_ns: int = field(default_factory=time.time_ns)
    _project_files: dict[Path, dict[Path, str]] = field(default_factory=dict)
    _shared: dict[object, Any] = field(default_factory=dict)
    _ending: ExitStack = field(default_factory=ExitStack)

    def with_hooks(self, metrics: Mapping[str, Any], health_checks: Mapping[str, Any]) -> "Run":
        """The same run, with the names that one contract's conftest.py files supply."""
        return replace(self, metrics=metrics, health_checks=health_checks)

    @property
    def cache(self) -> Path:
        """Where answers and judges' replies are kept."""
        return self.other_cache or self.report

    @property
    def judge_cache(self) -> Path:
        return self.cache / "judge-cache"

    def shown(self, path: Path) -> str:
        return format_path(path, self.root)

    def hashed(self, tree: Tree, name: str) -> tuple[Path, "Future[str]"]:
        """A file that must exist, and its digest to come."""
        path = tree.file(name)
        label = tree.label(format_path(path, tree.top)) if isinstance(tree, Checkout) else self.shown(path)
        return path, self.digests.add(label, path)

    def project_files(self, root: Path) -> dict[Path, str]:
        """As they were when the run began."""
        if root not in self._project_files:
            self._project_files[root] = files_of_project(root, self.started_ns)
        return self._project_files[root]

    def judging_code(self, reference: str, folder: Path) -> Any:
        """A metric, a check or an input. It comes from the working tree, whatever revision a candidate is of."""
        if name := file_of(reference):
            self.hashed(Tree(folder), name)
        return resolve(reference, folder, self.fixtures)

    def tree(self, arm: BaseCandidate, contract: Contract) -> Tree:
        if arm.git is None:
            return Tree(contract.root)
        checkout = checkout_of(arm, arm.git, contract.root, self.temporary(), contract.pass_env)
        # So that `merge` notices a branch that moved between two jobs.
        self.digests.known(f"revision {arm.git}", checkout.commit)
        return checkout

    def temporary(self) -> Path:
        self.scratch.mkdir(parents=True, exist_ok=True)
        return Path(tempfile.mkdtemp(dir=self.scratch))

    def shared(self, start: Callable[[], AbstractContextManager[Shared]]) -> Shared:
        """Something that is started at its first use, and ended with the run."""
        if start not in self._shared:
            self._shared[start] = self._ending.enter_context(start())
        started: Shared = self._shared[start]
        return started

    def close(self) -> None:
        self._ending.close()
        self.digests.close()
        shutil.rmtree(self.scratch, ignore_errors=True)
