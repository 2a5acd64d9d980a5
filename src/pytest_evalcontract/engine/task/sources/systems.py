"""Predictions that a system makes in this run, or made in the run that is replayed."""

import shutil
from abc import abstractmethod
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import polars as pl

from pytest_evalcontract.contract.doubts import Assumption, Doubt, Note, Remark
from pytest_evalcontract.contract.identity import digest
from pytest_evalcontract.contract.task.data import is_ranking
from pytest_evalcontract.engine.task.data import TaskData
from pytest_evalcontract.host import commands
from pytest_evalcontract.host.errors import EvidenceError
from pytest_evalcontract.host.progress import progress
from pytest_evalcontract.host.secrets import redact
from pytest_evalcontract.systems.checkpoints import doubts_about_command
from pytest_evalcontract.systems.feeding import batches_of
from pytest_evalcontract.systems.outputs import write_outputs
from pytest_evalcontract.systems.raw_outputs import kept_whole
from pytest_evalcontract.systems.results import Output
from pytest_evalcontract.tables.readers import read_table, suffix_by_content, writer_like
from pytest_evalcontract.tables.tables import KEY, VALUE
from pytest_evalcontract.tasks.raw.values import Raw
from pytest_evalcontract.text.wording import join_names

from . import saved
from .answer_files import keep_files, texts_of, with_kept_files
from .calls import call_concurrently, write_call_times
from .files import CandidateFiles
from .fingerprint import Fingerprint, fingerprint_of
from .model import CandidateModel
from .source import Delivery, Source

_MODEL_BATCH = 256
_DIGEST_DIGITS = 12


class _SavedSource(Source):
    @property
    def _place(self) -> tuple[str, str]:
        return self.files.run.shown(self.files.contract.path), self.files.run_name

    def _delivered(self, path: Path, manifest: saved.Manifest, *remarks: Remark) -> Delivery:
        run = self.files.run
        run.outputs["::".join(self._place)] = str(manifest.sha256)
        settings = dict(manifest.settings)
        if manifest.row_kwargs:
            settings["row_kwargs"] = list(manifest.row_kwargs)
        call_times = path.with_name(saved.CALL_TIMES) if manifest.call_times_sha256 else None
        if manifest.files:
            copies = {text: str(path.parent.absolute() / saved.FILES / name) for text, name in manifest.files.items()}
            path = with_kept_files(path, copies, run.temporary())
        remarks += tuple(Doubt(Assumption[word.upper()], message) for message, word in manifest.doubts.items())
        return Delivery(path, f"its {path.name}", settings, remarks, run.replay is not None, call_times)


class Replay(_SavedSource):
    def deliver(self) -> Delivery:
        assert self.files.run.replay is not None
        folder = saved.folder_for(self.files.run.replay, *self._place)
        path, manifest = saved.replay(folder, self.data.input_sha256())
        return self._delivered(path, manifest, *self._changes_since(manifest.fingerprint))

    def _changes_since(self, earlier: Fingerprint | None) -> Iterator[Remark]:
        if earlier is None:
            yield Note("the saved answers have no fingerprint, so nothing shows which code gave them")
            return
        root = None if self.files.entry.git else self.files.contract.root
        if changes := fingerprint_of(self.files).changes_since(earlier, root):
            message = f"since it gave the saved answers, there are changes to {join_names(sorted(changes))}"
            remedy = "run it again without --eval-replay"
            yield Doubt(Assumption.REPLAY_IS_CURRENT, f"{message}; {remedy}", digest(changes)[:_DIGEST_DIGITS])


class _System(_SavedSource):
    def deliver(self) -> Delivery:
        run, entry = self.files.run, self.files.entry
        blank = saved.Manifest(candidate=self.files.run_name, job=run.job, input_sha256=self.data.input_sha256())
        folder = saved.folder_for(run.report, *self._place)
        hide = partial(redact, also=entry.env)
        return self._delivered(*saved.produce(folder, blank, self.make, self._described, hide))

    def _described(self, answers: Path) -> dict[str, Any]:
        contract, run = self.files.contract, self.files.run
        functions = [metric.function for metric in contract.metrics] + [gate.function for gate in contract.roster]
        files = {}
        if any(functions) or contract.evaluator or run.metrics or run.health_checks:  # only such code opens files
            truth = texts_of(self.data.dataset().label_column()) if contract.data and contract.data.label else set()
            files = keep_files(answers, self.files.tree(), run.started_ns, truth, answers.parent / saved.FILES)
        return {"fingerprint": fingerprint_of(self.files), "files": files}

    @abstractmethod
    def make(self) -> saved.Made: ...


class Command(_System):
    def make(self) -> saved.Made:
        entry, folder, tree = self.files.entry, self.files.run.temporary(), self.files.tree()
        source = self.data.input_path()
        if self.data.is_ready_made() and not entry.row_kwargs:
            given, arguments = Path(shutil.copy(source, folder / f"input{source.suffix}")), {}
        else:
            public = self.data.public()
            given, arguments = public.write(entry, folder, writer_like(source)), public.row_kwargs(entry)
        output = folder / f"output{given.suffix}"
        argv = commands.fill_paths(entry.command or (), input=given, output=output)
        env = tree.env(self.files.contract.pass_env, entry.env)
        finished = commands.run(argv, tree.root, env, entry.timeout_seconds)
        if not output.is_file():
            raise EvidenceError(f"its command exited with 0 but wrote nothing to {{output}}{finished.tail}")
        path = output.rename(output.with_suffix(suffix_by_content(output)))
        if not (self.files.contract.evaluator or self.data.is_ready_made()) and self.data.public().hides_ids:
            path = self._with_ids(path)
        return saved.Made(path, {}, arguments, doubts=doubts_about_command(entry))

    def _with_ids(self, path: Path) -> Path:
        """A command that is not told the ids answers in the order of its input."""
        public, table = self.data.public(), read_table(path, f"its {path.name}", [VALUE])
        if KEY in table.columns or any(table.find(column.name) for column in public.id_columns):
            return path
        answers = table.read(list(table.columns)).rename(dict(table.columns))
        if answers.height != len(public):
            raise EvidenceError(
                f"it gave {answers.height:,} predictions for {len(public):,} rows; "
                "as the id is private, it must answer each row in the order of {input}"
            )
        if table.separator:
            pl.DataFrame([*public.id_columns, *answers]).write_csv(path, separator=table.separator)
        else:
            pl.DataFrame([*public.id_columns, *answers]).write_parquet(path := path.with_suffix(".parquet"))
        return path


class ModelRun(_System):
    """Its `predict` function or, without one, its model on the data's features."""

    def __init__(self, files: CandidateFiles, data: TaskData, model: CandidateModel) -> None:
        super().__init__(files, data)
        self._model = model

    def make(self) -> saved.Made:
        entry, public, host = self.files.entry, self.data.public(), self._model.built()
        usual_size = len(public) if entry.predict else _MODEL_BATCH
        size = entry.batch_size or (1 if entry.concurrency else usual_size)
        sizes = [min(size, len(public) - start) for start in range(0, len(public), size)]
        batches = batches_of(public, entry, size)
        outputs: list[Output] = []
        times: list[float] = []
        try:
            device = host.open(entry.device).device
            with progress(f"{self.files.run_name}: predicting", len(public)) as advance:
                if entry.concurrency:
                    outputs, times = call_concurrently(host, list(batches), public, advance)
                else:
                    for batch, rows in zip(batches, sizes, strict=True):
                        outputs.append(host.predict(batch))
                        advance(rows)
        finally:
            host.close()
        is_free, ranks = bool(self.files.contract.evaluator), is_ranking(self.data.spec)
        if (ranks or self.data.spec.task == Raw.name) and not is_free:
            outputs = [kept_whole(output, public, ranks=ranks) for output in outputs]
        stem = self.files.run.temporary() / "output"
        path = write_outputs(outputs, sizes, public, stem, free=is_free)
        arguments = public.row_kwargs(entry) if entry.predict else {}
        settings: dict[str, Any] = {"batch_size": size, "device": device}
        settings |= {"concurrency": entry.concurrency} if entry.concurrency else {}
        call_times = write_call_times(times, sizes, public, stem.parent) if times else None
        return saved.Made(path, settings, arguments, call_times, host.build().doubts)
