"""One candidate of a task: its files, its system, and the predictions and scores that come of them."""

import os
import pickle
import shutil
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pytest_evalcontract.contract.model import TaskContract
from pytest_evalcontract.engine.cache import cached_outcome
from pytest_evalcontract.engine.run import Run
from pytest_evalcontract.evidence.data.predictions import read_predictions
from pytest_evalcontract.evidence.data.rows import Rows
from pytest_evalcontract.evidence.metrics.built_in import BUILT_IN
from pytest_evalcontract.evidence.models.outputs import suffix_by_content, write_outputs
from pytest_evalcontract.evidence.models.systems import System
from pytest_evalcontract.host import commands
from pytest_evalcontract.host.checkouts import Tree
from pytest_evalcontract.host.errors import EvidenceError, NotMeasured
from pytest_evalcontract.host.files import watch
from pytest_evalcontract.host.progress import progress
from pytest_evalcontract.host.secrets import redact
from pytest_evalcontract.host.user_code import file_of, fixture_of

from .dataset import Dataset

if TYPE_CHECKING:
    from pytest_evalcontract.evidence.models.workers import Worker
    from pytest_evalcontract.evidence.scores.reported import Scores

    from .replay import Made

_MODEL_BATCH = 256


class Subject:
    def __init__(self, name: str, contract: TaskContract, dataset: Dataset, run: Run) -> None:
        self.name, self.contract, self.dataset, self.run = name, contract, dataset, run
        self.candidate = contract.candidates[name]
        self.settings: dict[str, Any] = {}
        self._worker: Worker | None = None
        self._local: System | None = None

    def release(self) -> None:
        if self._worker:
            self._worker.end()
        vars(self).pop("_once", None)
        if self._local:
            self._local.release()

    @cached_outcome
    def tree(self) -> Tree:
        return self.run.tree(self.candidate, self.contract)

    def file(self, name: str) -> Path:
        return self.run.hashed(self.tree(), name)[0]

    def digests(self) -> list[str]:
        """Of the results and weights that it names, which git need not track."""
        names = self.candidate.predictions, self.candidate.metrics, self.candidate.checkpoint
        return [self.run.hashed(self.tree(), name)[1].result() for name in names if name]

    def checkpoint(self) -> Path | None:
        return self.file(self.candidate.checkpoint) if self.candidate.checkpoint else None

    @cached_outcome
    def system(self) -> System:
        if self.candidate.git:
            self._worker = self.fork()
            return self._worker.as_system()
        run = self.run  # whose fixtures are those of the item that first needs them
        self._local = System(
            self.candidate, self.contract.root, self._ready(), lambda name: run.fixtures(name), run.clock
        )
        return self._local

    @cached_outcome
    def built(self) -> System:
        self.system().build()
        return self.system()

    def fork(self, cpu: int | None = None) -> "Worker":
        from pytest_evalcontract.evidence.models.workers import Job

        tree, checkpoint = self.tree(), self._ready()
        cwd = next(folder for folder in (tree.place(Path.cwd()), tree.root) if folder.is_dir())
        env = tree.redirected(os.environ)
        job = Job(
            self.candidate, tree.root, checkpoint, tree.import_path(), cwd, env, tree.guard(), self._pickled_fixtures()
        )
        return self.run.server().fork(job, cpu)

    def _ready(self) -> Path | None:
        """Makes sure of the code and the checkpoint, and gives the latter."""
        if self.run.replay:
            raise NotMeasured("not measured: --eval-replay runs no system")
        for name in filter(None, map(file_of, (self.candidate.model, self.candidate.predict))):
            self.file(name)
        return self.checkpoint()

    @cached_outcome
    def _pickled_fixtures(self) -> bytes:
        names = filter(None, map(fixture_of, (self.candidate.model, self.candidate.predict)))
        values = {name: self.run.fixtures(name) for name in names}
        try:
            return pickle.dumps(values)
        except (pickle.PicklingError, TypeError, AttributeError) as error:
            raise EvidenceError(
                f"beside a `git` candidate it is timed in a worker, but its fixture cannot be pickled ({error}); "
                "use `file.py:name`"
            ) from None

    @property
    def names_predictions(self) -> bool:
        return bool(self.candidate.predictions or self.candidate.predict or self.candidate.command)

    def predicts(self) -> bool:
        """A model is run on the features, unless a `metrics` file gives all that they would."""
        if self.names_predictions or not (self.candidate.model and self.contract.data):
            return self.names_predictions
        scores = self.scores() if self.candidate.metrics else None
        metrics = self.contract.metrics
        return (
            scores is None
            or bool(self.contract.roster)
            or any(not m.key and not scores.get(str(m.id)) for m in metrics)
        )

    def has_rows(self) -> bool:
        """An evaluator's predictions may be any document: they are read as a table only if a rule needs rows."""
        contract = self.contract
        if contract.evaluator is None or not self.predicts():
            return self.predicts()
        labelled = bool(contract.data and contract.data.label)
        metrics = contract.metrics
        local = BUILT_IN.keys() | self.run.metrics.keys()
        return bool(contract.roster) or any(
            m.judge or m.function or (labelled and not m.key and m.name in local) for m in metrics
        )

    @cached_outcome
    def predictions(self) -> tuple[Path, str]:
        """The file, and what messages call it."""
        if name := self.candidate.predictions:
            return self.file(name), self.tree().label(name)
        from . import replay

        place = self.run.shown(self.contract.path), self.name
        digest = self.dataset.input_sha256()
        if self.run.replay:
            path, manifest = replay.replay(replay.folder_for(self.run.replay, *place), digest)
        else:
            blank = replay.Manifest(candidate=self.name, job=self.run.job, input_sha256=digest)
            make = self._run_command if self.candidate.command else self._run_system
            folder = replay.folder_for(self.run.report, *place)
            path, manifest = replay.produce(folder, blank, make, lambda value: redact(value, self.candidate.env))
        self.settings = dict(manifest.settings) | (
            {"row_kwargs": list(manifest.row_kwargs)} if manifest.row_kwargs else {}
        )
        self.run.outputs["::".join(place)] = str(manifest.sha256)
        return path, f"its {path.name}"

    @cached_outcome
    def rows(self) -> Rows:
        if not self.has_rows():
            raise EvidenceError("it needs predictions, and the candidate has no `predictions`, `predict` or `command`")
        return read_predictions(*self.predictions(), self.dataset.truth())

    @cached_outcome
    def scores(self) -> "Scores | None":
        if not (self.candidate.metrics or self.contract.evaluator):
            return None
        from pytest_evalcontract.evidence.scores.files import read_scores

        scores = read_scores(self.file(self.candidate.metrics) if self.candidate.metrics else self._evaluated())
        if scores.input_sha256 and self.contract.data and scores.input_sha256 != self.dataset.input_sha256():
            raise EvidenceError(
                f"the scores are of other input: their `public` checksum is {scores.input_sha256}, but that of "
                f"{self.dataset.input_name} is {self.dataset.input_sha256()}; evaluate with the input's seed and size"
            )
        return scores

    def _evaluated(self) -> Path:
        evaluator, root = self.contract.evaluator, self.contract.root
        assert evaluator is not None
        paths = {"predictions": self.predictions()[0]} | (
            {"input": self.dataset.input_path()} if self.contract.data else {}
        )
        env, has_changed = commands.environment(self.contract.pass_env), watch(paths["predictions"])
        for key, argv in (("validate", evaluator.validate_command), ("command", evaluator.command)):
            try:
                if argv:
                    printed = commands.run(
                        commands.fill_paths(argv, **paths), root, env, evaluator.timeout_seconds
                    ).stdout
            except EvidenceError as error:
                raise EvidenceError(f"`evaluator.{key}` failed: {error}") from None
            if has_changed():
                raise EvidenceError(
                    f"`evaluator.{key}` changed the predictions after they were hashed; it may only read"
                )
        (path := self.run.temporary() / "the evaluator's output").write_text(printed)
        return path

    def _run_command(self) -> "Made":
        candidate, folder, tree = self.candidate, self.run.temporary(), self.tree()
        source = self.dataset.input_path()
        if self.dataset.is_ready_made() and not candidate.row_kwargs:
            given, arguments = Path(shutil.copy(source, folder / f"input{source.suffix}")), {}
        else:
            public = self.dataset.public()
            given, arguments = public.write(candidate, folder, source.suffix.lower()), public.row_kwargs(candidate)
        output = folder / f"output{given.suffix}"
        argv = commands.fill_paths(candidate.command or (), input=given, output=output)
        finished = commands.run(
            argv, tree.root, tree.env(self.contract.pass_env, candidate.env), candidate.timeout_seconds
        )
        if not output.is_file():
            raise EvidenceError(f"its command exited with 0 but wrote nothing to {{output}}{finished.tail}")
        return output.rename(output.with_suffix(suffix_by_content(output))), {}, arguments

    def _run_system(self) -> "Made":
        candidate, public, system = self.candidate, self.dataset.public(), self.built()
        size = candidate.batch_size or (len(public) if candidate.predict else _MODEL_BATCH)
        sizes = [min(size, len(public) - start) for start in range(0, len(public), size)]
        batches = public.batches(candidate, size)
        outputs = []
        try:
            device, _ = system.open(candidate.device)
            with progress(f"{self.name}: predicting", len(public)) as advance:
                for batch, rows in zip(batches, sizes, strict=True):
                    outputs.append(system.predict(batch))
                    advance(rows)
        finally:
            system.close()
        path = write_outputs(
            outputs, sizes, public.ids, self.run.temporary() / "output", free=bool(self.contract.evaluator)
        )
        return path, {"batch_size": size, "device": device}, public.row_kwargs(candidate) if candidate.predict else {}
