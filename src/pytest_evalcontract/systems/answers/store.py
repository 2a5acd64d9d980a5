"""Gives a system's answers to the rows, and asks it only for those that no run has kept."""

import shutil
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path

import numpy as np
import polars as pl

from pytest_evalcontract.contract.doubts import Assumption, Doubt
from pytest_evalcontract.contract.identity import digest
from pytest_evalcontract.host.errors import EvidenceError, NotMeasured, describe_error
from pytest_evalcontract.host.progress import progress
from pytest_evalcontract.host.run import Run
from pytest_evalcontract.tables.columns import Array
from pytest_evalcontract.verdict.records import AnswerCounts

from .fingerprint import Fingerprint, fingerprint_of, identity_of
from .journal import FILES, KEYS, MS, About, Journal, tidy
from .mentions import mentioned_places
from .named_files import keep_files, texts_of
from .reads import Reads
from .recorder import KeepFiles, Recorder
from .sound import usual_tables, without_failures
from .system import Account, Questions, Reply, System, one_after_another, with_stand_ins


@dataclass
class Answers:
    """A system's answers to some rows or to all, and where they came from."""

    account: Account = field(default_factory=Account)
    replies: list[Reply] = field(default_factory=list)
    journals: list[Journal] = field(default_factory=list)  # those that hold them, this process's own last
    predictions: Path | None = None
    asked: int = 0  # rows, in this run
    reused: int = 0


class AnswerStore:
    """The answers of one run of one candidate."""

    def __init__(self, system: System, data: Questions) -> None:
        self.system, self.data, self._files, self._run = system, data, system.files, system.files.run
        self._samples = range(system.files.contract.spec.samples)
        self._reads = Reads(system.files, self._mentioned)
        self._owner = digest([self._run.shown(system.files.contract.path), system.files.run_name])[:12]

    @cached_property
    def fingerprint(self) -> Fingerprint:
        return fingerprint_of(self._files)

    @cached_property
    def identity(self) -> str:
        kinds = {name: kind.name for name, kind in self.data.kinds_of_answers().items()}
        return identity_of(self._files, self.fingerprint, digest([kinds, self._files.contract.answer_columns]))

    def ensure(self, rows: Array | None) -> Answers:
        """For these rows, or for all. In its file of predictions, any other row has a neighbour's answer."""
        with self._alone("all"):
            samples = [self._kept_whole(n) or self._with_file(*self._gathered(rows, n), rows) for n in self._samples]
        finished = self._run.shared(_tidying).setdefault((self._run.cache / "answers", self._run.started_ns), {})
        if rows is None and self._is_kept:
            finished[self._owner] = self._chain
        return self._joined(samples)

    def ensure_shard(self, shard: int, shards: int) -> Answers:
        """For one share of the rows. They are only kept, for `ensure` to find."""
        with self._alone(f"{shard} of {shards}"):
            rows = np.arange(shard, self._need_keys().height, shards)
            return self._joined([self._kept_whole(n) or self._gathered(rows, n)[0] for n in self._samples])

    def counts(self, answers: Answers) -> AnswerCounts:
        earlier = [journal.about.created for journal in answers.journals if not self._is_of_this_run(journal)]
        ours = [own.about for own in answers.journals if own.owner == self._owner and self._is_of_this_run(own)]
        return AnswerCounts(
            asked=answers.asked,
            reused=answers.reused,
            calls=sum(about.calls for about in ours),
            retries=sum(about.retries for about in ours),
            oldest=datetime.fromtimestamp(min(earlier), UTC).isoformat(timespec="seconds") if earlier else None,
            origin=digest(sorted(journal.folder.name for journal in answers.journals))[:16],
        )

    def _joined(self, samples: Sequence[Answers]) -> Answers:
        """Each sample's rows are numbered on from those of the one before."""
        if len(samples) == 1:
            return samples[0]
        files, size = (
            [own.predictions for own in samples if own.predictions],
            0 if self._keys is None else len(self._keys),
        )
        stem, ids = self._run.temporary() / "output", self.data.spec.id_columns
        return Answers(
            samples[0].account,
            [replace(reply, rows=reply.rows + n * size) for n, own in enumerate(samples) for reply in own.replies],
            [journal for own in samples for journal in own.journals],
            one_after_another(files, ids, stem) if len(files) == len(samples) else None,
            sum(own.asked for own in samples),
            sum(own.reused for own in samples),
        )

    def _kept_whole(self, sample: int) -> Answers | None:
        for journal in self._reusable(sample):
            if file := journal.whole(self._question):
                answers = Answers(predictions=Path(shutil.copy(file, self._run.temporary())))
                self._take_over(answers, journal, len(self.data.public()) if self._keys is not None else 1)
                return answers
        return None

    def _gathered(self, rows: Array | None, sample: int) -> tuple[Answers, Recorder]:
        answers, keys = Answers(), self._keys if rows is None else self._need_keys()
        about = About(
            chain=self._chain, is_cached=bool(self._files.entry.cache), created=time.time(), job=self._run.job
        )
        folder = Journal.new_folder(_of_sample(self._own_shelf, sample), self._owner)
        recorder = Recorder(folder, about, answers.account, keys, self._reads, self._keep_files())
        wanted = np.arange(keys.height) if rows is None and keys is not None else rows
        lacking = None if keys is None or wanted is None else self._reuse(answers, keys, wanted, sample)
        if lacking is None or len(lacking):
            is_all = keys is None or lacking is None or len(lacking) == keys.height
            self._ask(answers, None if is_all else lacking, recorder, sample)
            answers.journals.append(Journal(folder, recorder.about.model_copy(update=recorder.counts())))
        if rows is not None and not all(reply.is_by_row for reply in answers.replies):
            raise EvidenceError("asked about some of the rows, it must give one answer for each of them")
        return answers, recorder

    def _with_file(self, answers: Answers, recorder: Recorder, rows: Array | None) -> Answers:
        replies = answers.replies if rows is None else [with_stand_ins(answers.replies, self.data.public())]
        if any(reply.table is not None or reply.file for reply in replies):
            answers.predictions = self.system.written(replies, self.data, answers.account)
            if not all(reply.is_by_row for reply in replies):
                recorder.add_whole(self._question, answers.predictions)
                answers.journals[-1] = Journal(recorder.folder, recorder.about)
        return answers

    def _need_keys(self) -> pl.DataFrame:
        if self._keys is None:
            raise EvidenceError("it cannot be asked about only some rows, as its input or its answer is one document")
        return self._keys

    def _reuse(self, answers: Answers, keys: pl.DataFrame, rows: Array, sample: int) -> Array:
        """Gives the rows that are still lacking. The oldest answer counts, so asking again never changes one."""
        journals = list(self._reusable(sample))
        for journal, stored in zip(journals, usual_tables(journals), strict=True):
            tables = [table for table in stored if MS in table or not self._files.entry.concurrency]
            if not (len(rows) and tables):
                continue
            with suppress(pl.exceptions.PolarsError):
                wanted = keys[rows].with_columns(pl.Series("\0row", rows))
                kept = pl.concat(tables, how="diagonal_relaxed").unique(KEYS, keep="first")
                kept = kept if self._is_of_this_run(journal) else without_failures(kept)
                found = wanted.join(kept, on=KEYS, maintain_order="left")
                if found.height:
                    places, ms = found["\0row"].to_numpy(), found[MS].to_numpy() if MS in found else None
                    table = found.select(name for name in found.columns if name not in (*KEYS, MS, "\0row"))
                    answers.replies.append(Reply(places, table, is_by_row=True, ms=ms))
                    self._take_over(answers, journal, len(places))
                    rows = rows[~np.isin(rows, places)]
        return rows

    def _take_over(self, answers: Answers, journal: Journal, rows: int) -> None:
        journal.mark_as_used()
        answers.journals.append(journal)
        answers.account.settings = dict(journal.about.settings)
        answers.account.doubts = [Doubt(Assumption[word.upper()], text) for text, word in journal.about.doubts.items()]
        if journal.owner == self._owner and self._is_of_this_run(journal):
            answers.asked += rows
        else:
            answers.reused += rows

    def _ask(self, answers: Answers, rows: Array | None, recorder: Recorder, sample: int) -> None:
        self.system.prepare()
        total = len(rows) if rows is not None else 1 if self._keys is None else self._keys.height
        title = f"{self._files.run_name}: predicting" + (f" sample {sample + 1}" if len(self._samples) > 1 else "")
        title += f" ({answers.reused:,} rows reused)" if answers.reused else ""
        try:
            with (
                progress(title, total) as advance,
                closing(self.system.ask(self.data, rows, answers.account)) as replies,
            ):
                for reply in replies:
                    recorder.add(reply)
                    answers.replies.append(reply)
                    advance(len(reply.rows))
        except NotMeasured:
            raise
        except Exception as error:
            recorder.flush()
            if not ((recorder.rows_kept or sample) and self._is_kept):
                raise
            how = "the next run" if self._files.entry.cache else "--eval-resume"
            earlier = f" of sample {sample + 1}, and the samples before it," if sample else ""
            kept = f"its answers to {recorder.rows_kept:,} rows{earlier} are kept, and {how} asks only for the rest"
            raise EvidenceError(f"{describe_error(error)}\n  {kept}") from None
        finally:
            recorder.flush()
        answers.asked += total

    def _reusable(self, sample: int) -> Iterator[Journal]:
        may_be_any = self._files.entry.cache and not self._files.entry.uses_fixture
        shelves = [self.shelf] if may_be_any and self._run.trial_rows else []  # it reads what it may not write
        found = [own for shelf in (*shelves, self._own_shelf) for own in Journal.all_on(_of_sample(shelf, sample))]
        for journal in [] if self.system.gives_raw_outputs else found:
            is_ours = journal.owner == self._owner and journal.about.chain == self._chain
            if (may_be_any or is_ours) and self._reads.are_unchanged(journal.about.reads) and journal.has_its_files():
                yield journal

    def _is_of_this_run(self, journal: Journal) -> bool:
        return journal.about.job == self._run.job

    @cached_property
    def _is_kept(self) -> bool:
        """A fixture has no fingerprint. A trial on some rows could be drawn again until it is green."""
        return not (self._files.entry.uses_fixture or self._run.trial_rows or self.system.gives_raw_outputs)

    @cached_property
    def _own_shelf(self) -> Path:
        """Where this run writes."""
        return self.shelf if self._is_kept else self._run.scratch / "answers" / self._owner

    @property
    def shelf(self) -> Path:
        """Where the journals of its fingerprint outlast the run."""
        return self._run.cache / "answers" / self.identity

    def _mentioned(self) -> Iterable[Path]:
        if not self._files.entry.cache:  # hashing them can take long
            return ()
        return mentioned_places(self._files, self.system.shown(self.data), self.data.input_path().parent)

    @cached_property
    def _chain(self) -> str:
        journals = Journal.all_on(self._own_shelf) if self._run.resume else []
        ours = [journal.about.chain for journal in journals if journal.owner == self._owner]
        return ours[-1] if ours else self._run.job

    @cached_property
    def _question(self) -> str:
        return digest([self.data.input_sha256(), self.data.spec.written()])[:32]

    @cached_property
    def _keys(self) -> pl.DataFrame | None:
        """For each row, a digest of all that the system is shown. Equal rows are told apart by their turn."""
        if (shown := self.system.shown(self.data)) is None:
            return None
        shown = self.data.public().with_contents_of_files(shown)
        seed = int(digest(repr(shown.schema))[:15], 16)
        rows = shown.to_struct()
        keys = pl.DataFrame({name: rows.hash(seed + place) for place, name in enumerate(KEYS)})
        if keys[KEYS[0]].n_unique() < keys.height:
            keys = keys.with_columns(pl.col(KEYS[1]) ^ pl.int_range(pl.len(), dtype=pl.UInt64).over(KEYS[0]))
        return keys

    def _keep_files(self) -> KeepFiles | None:
        """Only the user's own code opens the files that answers name.

        A path that the truth holds too is an answer in itself, as in a search for files, and is left alone.
        """
        if not self._files.has_code_that_reads_answers:
            return None
        tree = self._files.tree()
        return lambda texts, folder: keep_files(texts - self._true_texts, tree, self._run.started_ns, folder)

    @cached_property
    def _true_texts(self) -> set[str]:
        return texts_of(self.data.dataset().label_column()) if self.data.spec.label else set()

    @contextmanager
    def _alone(self, share: str) -> Iterator[None]:
        """Another arm or run with this fingerprint is waited for, since its answers will serve."""
        from filelock import FileLock  # slow to import, and a gate on files never needs it

        with ExitStack() as stack:
            if self._files.entry.cache:
                with suppress(OSError):
                    self._own_shelf.mkdir(parents=True, exist_ok=True)
                    stack.enter_context(FileLock(self._own_shelf / f".lock{digest(share)[:4]}"))
            yield


def _of_sample(shelf: Path, sample: int) -> Path:
    """The first sample's answers are those of a contract without `samples`, so raising it keeps them."""
    return shelf.with_name(f"{shelf.name}.{sample + 1}") if sample else shelf


def has_answers_of(run: Run) -> bool:
    shelves = (run.cache / "answers").glob("*")
    return any(journal.about.job == run.job for shelf in shelves for journal in Journal.all_on(shelf))


def copies_of(journals: Sequence[Journal]) -> dict[str, Path]:
    """Each path that the answers name, and the file that was kept for it."""
    return {text: own.folder / FILES / name for own in journals for text, name in own.about.files.items()}


@contextmanager
def _tidying() -> Iterator[dict[tuple[Path, int], dict[str, str]]]:
    """Collects the chain of each owner that has answered all rows, and tidies the store when the run ends."""
    stores: dict[tuple[Path, int], dict[str, str]] = {}
    yield stores
    for (answers, started_ns), finished in stores.items():
        tidy(answers, finished, started_ns / 1e9)
