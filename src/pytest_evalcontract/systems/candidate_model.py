"""A candidate's model or function, built once in the host that suits it."""

import os
import pickle
from collections.abc import Container, Iterator
from contextlib import contextmanager
from pathlib import Path

from pytest_evalcontract.contract.candidates import BESIDE_THE_MODEL
from pytest_evalcontract.contract.identity import digest
from pytest_evalcontract.contract.reading import resolve_path
from pytest_evalcontract.host.errors import EvidenceError, NotMeasured
from pytest_evalcontract.host.once import cached_outcome
from pytest_evalcontract.host.user_code import file_of, fixture_of

from .candidate_files import CandidateFiles
from .local import LocalHost
from .model_host import ModelHost


class CandidateModel:
    def __init__(self, files: CandidateFiles, kept: Container[str] = ()) -> None:
        """`kept`: the candidates whose models another test set is about to need."""
        self._files, self._entry, self._run = files, files.entry, files.run
        self._host: ModelHost | None = None
        self._releases = 0
        self._kept = kept

    def built(self) -> ModelHost:
        return self._built(self._releases)

    @cached_outcome
    def _built(self, releases: int) -> ModelHost:
        self._host = self.new_worker() if self._entry.runs_in_worker else self._in_this_process()
        self._host.build()
        return self._host

    def release(self) -> None:
        """It is built again if it is needed again."""
        if self._files.name in self._kept:
            return
        self._releases += 1
        if self._host:
            self._host.release()
            self._host = None

    def new_worker(self, cpu: int | None = None, *, is_bare: bool = False) -> ModelHost:
        """The caller releases it."""
        from .workers import Job, Server

        self._files.watch_rivals()
        tree, checkpoint = self._files.tree(), self._checked_files()
        own_path = filter(None, self._entry.env.get("PYTHONPATH", "").split(os.pathsep))
        job = Job(
            candidate=self._entry,
            root=tree.root,
            checkpoint=checkpoint,
            import_path=[*(str(tree.place(resolve_path(tree.root, entry))) for entry in own_path), *tree.import_path()],
            cwd=next(folder for folder in (tree.place(Path.cwd()), tree.root) if folder.is_dir()),
            env={**os.environ, **tree.redirected(os.environ), **self._entry.env},
            guard=tree.guard(),
            fixtures=self._pickled_fixtures(),
            clock=pickle.dumps(self._run.clock),
        )
        return self._run.shared(Server).fork(job, cpu, is_bare=is_bare)

    def _in_this_process(self) -> ModelHost:
        self._files.watch_rivals()
        run, root = self._run, self._files.contract.root
        # Looked up late: the fixtures are those of the item that first needs them.
        return LocalHost(self._entry, root, self._checked_files(), lambda name: run.fixtures(name), run.clock)

    def _checked_files(self) -> Path | None:
        """Makes sure of the code and the checkpoint, and gives the latter."""
        if self._run.replay:
            raise NotMeasured("not measured: --eval-replay runs no system")
        for name in filter(None, map(file_of, (self._entry.model, self._entry.predict))):
            self._files.file(name)
        if self._entry.is_onnx:
            self._files.checkpoint_parts()  # so that the digests of its weights are in the report
        return self._files.checkpoint()

    @cached_outcome
    def _pickled_fixtures(self) -> bytes:
        names = filter(None, map(fixture_of, (self._entry.model, self._entry.predict)))
        values = {name: self._run.fixtures(name) for name in names}
        try:
            return pickle.dumps(values)
        except (pickle.PicklingError, TypeError, AttributeError) as error:
            raise EvidenceError(
                "for `peak_rss_bytes`, and against a candidate that has a worker, it is measured in a worker, but its "
                f"fixture cannot be pickled ({error}); use `file.py:name`, or give the other one `isolate: false`"
            ) from None


class SharedModels:
    """One model for all the test sets in which a candidate's entry is the same."""

    def __init__(self) -> None:
        self._models: dict[str, dict[str, CandidateModel]] = {}
        self._kept: set[str] = set()

    def of(self, files: CandidateFiles) -> CandidateModel:
        key = digest([files.seed, files.entry.written(exclude={*BESIDE_THE_MODEL})])
        return self._models.setdefault(files.name, {}).setdefault(key, CandidateModel(files, self._kept))

    def forget(self, name: str) -> None:
        self._models.pop(name, None)

    @contextmanager
    def kept(self, name: str) -> Iterator[None]:
        """Meanwhile, none of the candidate's models is released."""
        self._kept.add(name)
        try:
            yield
        finally:
            self._kept.remove(name)
