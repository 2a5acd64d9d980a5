"""Score rows with a panel of model judges. A row counts only if every judge gave it a valid verdict."""

import asyncio
import hashlib
import json
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import AsyncExitStack
from dataclasses import asdict, dataclass, field, replace
from fractions import Fraction
from functools import cached_property
from itertools import chain, combinations
from pathlib import Path
from statistics import mean, median
from typing import Any

from pydantic import JsonValue

from pytest_evalcontract.contract.task.schema import Judge, Rubric
from pytest_evalcontract.host.errors import LABEL, EvidenceError, quoted, require, unpublished
from pytest_evalcontract.host.files import write_whole
from pytest_evalcontract.host.progress import progress
from pytest_evalcontract.verdict.records import Table

from .calls import Caller, Unusable, api_key, without_keys
from .replies import REASON_CHARACTERS, Assessment, NoVerdict, Question, parse_assessment, question, verdict_in
from .usage import Usage

_CAUSES_SHOWN = 3
_ROWS_EXPLAINED = 10


@dataclass(frozen=True)
class Judged:
    """A score in [0, 1] for each row. They count only if there is no `failure`, and then none is None."""

    scores: list[float | None]
    failure: str | None
    details: dict[str, JsonValue]
    usage: Usage = field(default_factory=Usage)
    tables: tuple[Table, ...] = ()
    reasons: Sequence[str] = ()  # for each row, one line from each judge


@dataclass(frozen=True)
class Verdicts:
    judge: Judge
    rubric: Rubric
    rows: int
    by_row: dict[int, list[list[Assessment]]]  # for each of its questions and each judge; a row has all or is absent
    failure: str | None
    usage: Usage

    @cached_property
    def votes(self) -> dict[int, list[list[Fraction]]]:
        return {
            number: [[verdict.scaled(self.rubric) for verdict in asked] for asked in row]
            for number, row in self.by_row.items()
        }

    def scored(self, scores: Mapping[int, float], own_details: Mapping[str, JsonValue]) -> Judged:
        """A row's reasons are what each judge said to its first question. The details hold those of the lowest rows."""
        first = {number: row[0] for number, row in self.by_row.items() if row}
        pairs = (pair for row in self.votes.values() for asked in row for pair in combinations(asked, 2))
        distances = [abs(one - other) for one, other in pairs]
        details: dict[str, JsonValue] = {
            "rubric": {"id": self.rubric.id, "version": self.rubric.version},
            "panel": [endpoint.model for endpoint in self.judge.panel],
            "rows": self.rows,
            "scored": len(self.by_row),
            **self.usage.totals(),
            **own_details,
            "agreement": float(1 - mean(distances)) if distances else None,
            "reasons": [
                {"row": number + 1, "model": endpoint.model, "scores": dict(verdict.scores), "reason": verdict.reason}
                for number in sorted(first, key=scores.__getitem__)[:_ROWS_EXPLAINED]
                for endpoint, verdict in zip(self.judge.panel, first[number], strict=True)
            ],
        }
        reasons = ["\n".join(verdict.reason for verdict in first.get(number, ())) for number in range(self.rows)]
        return Judged(list(map(scores.get, range(self.rows))), self.failure, details, self.usage, reasons=reasons)


@dataclass(frozen=True)
class _Call:
    """One question to one judge. Rows with the same content make equal calls."""

    member: int
    question: dict[str, Any] = field(compare=False)
    entry: Path  # the cache's file for its valid verdict, so that a rerun makes no call and an interrupted run resumes

    def recall(self, rubric: Rubric) -> Assessment | None:
        try:
            return parse_assessment(self.entry.read_text("utf-8"), rubric)
        except (OSError, UnicodeDecodeError, NoVerdict):
            return None

    def keep(self, verdict: Assessment) -> None:
        try:
            write_whole({self.entry: json.dumps(asdict(verdict))})
        except OSError as error:
            folder = self.entry.parents[1]
            raise EvidenceError(f"cannot write the judge's cache in {folder}: {error.strerror}") from None


def _calls_for(judge: Judge, rubric: Rubric, asked: Question, cache: Path) -> Iterator[_Call]:
    for member, endpoint in enumerate(judge.panel):
        # The question holds the row and our own wording, so a change to either is asked afresh.
        identity = json.dumps(
            [rubric.written(), endpoint.base_url.rstrip("/"), endpoint.model, asked.identity], sort_keys=True
        )
        digest = hashlib.sha256(identity.encode()).hexdigest()
        yield _Call(member, asked.request, cache / digest[:2] / f"{digest[2:]}.json")


def judge_rows(
    judge: Judge, rubric: Rubric, rows: Sequence[Mapping[str, JsonValue]], cache: Path, unanswered: Collection[int] = ()
) -> Judged:
    """`unanswered`: the rows that score 0 without a call, since a judge may find no fault with an empty answer."""
    questions = [[] if number in unanswered else [question(rubric, row)] for number, row in enumerate(rows)]
    verdicts = ask_panel(judge, rubric, questions, cache)
    scores = {number: float(median(row[0])) if row else 0.0 for number, row in verdicts.votes.items()}
    return verdicts.scored(scores, {"unanswered": len(unanswered)} if unanswered else {})


def ask_panel(judge: Judge, rubric: Rubric, rows: Sequence[Sequence[Question]], cache: Path) -> Verdicts:
    """Puts each of each row's questions to every judge, unless the cache has its verdict."""
    if not rows:
        raise EvidenceError("there are no rows to judge")
    if len({(endpoint.base_url.rstrip("/"), endpoint.model) for endpoint in judge.panel}) < len(judge.panel):
        raise EvidenceError("the panel names one judge twice, and it would only agree with itself; remove one")
    collector = _VerdictCollector(judge, rubric)
    calls = [[list(_calls_for(judge, rubric, asked, cache)) for asked in questions] for questions in rows]
    needed = [list(chain(*row)) for row in calls]
    usage = collector.collect(list(dict.fromkeys(chain(*needed))))
    by_row = {
        number: [[collector.verdicts[call] for call in asked] for asked in row]
        for number, row in enumerate(calls)
        if all(call in collector.verdicts for call in needed[number])
    }
    failure = collector.failure(needed, len(rows) - len(by_row)) if len(by_row) < len(rows) else None
    return Verdicts(judge, rubric, len(rows), by_row, failure, usage)


class _VerdictCollector:
    """Gathers a verdict, or the cause of its absence, for each call."""

    def __init__(self, judge: Judge, rubric: Rubric) -> None:
        self._judge, self._rubric = judge, rubric
        self._keys = [api_key(endpoint) for endpoint in judge.panel]
        self._causes: dict[_Call, str] = {}
        self._stopped_by: str | None = None
        self.verdicts: dict[_Call, Assessment] = {}

    def collect(self, calls: list[_Call]) -> Usage:
        self.verdicts = {call: verdict for call in calls if (verdict := call.recall(self._rubric))}
        counts = Counter((call.member, "cached") for call in self.verdicts)
        if not (due := [call for call in calls if call not in self.verdicts]):
            return Usage(counts)
        callers = [Caller(self._judge, *member) for member in zip(self._judge.panel, self._keys, strict=True)]
        # A loop in a thread of its own: this one may already run a loop, and Ctrl-C here cancels the calls there.
        portal = require("anyio.from_thread", "judge").start_blocking_portal
        with progress(f"judging {self._rubric.id}", len(due)) as advance, portal() as loop:
            loop.call(self._call_all, callers, due, advance)
        for member, caller in enumerate(callers):
            counts.update({(member, name): count for name, count in caller.counts.items()})
        return Usage(counts)

    def failure(self, calls: list[list[_Call]], missing: int) -> str:
        rows: dict[str, list[int]] = {}
        for number, row in enumerate(calls, 1):
            for cause in dict.fromkeys(self._causes[call] for call in row if call in self._causes):
                rows.setdefault(cause, []).append(number)
        parts = [f"{missing:,} of {len(calls):,} rows have no valid verdict"]
        if self._stopped_by:
            parts.append(f"stopped early at {self._stopped_by}")
        for cause, numbers in [item for item in rows.items() if item[0] != self._stopped_by][:_CAUSES_SHOWN]:
            others = f" and {len(numbers) - 1:,} more" if len(numbers) > 1 else ""
            parts.append(f"row {numbers[0]}{others}, {cause}")
        return "\n".join(parts)

    async def _call_all(self, callers: list[Caller], due: list[_Call], advance: Callable[[int], None]) -> None:
        queue = iter(due)
        try:
            async with AsyncExitStack() as clients:
                for caller in callers:
                    await clients.enter_async_context(caller.client)
                async with asyncio.TaskGroup() as workers:
                    for _ in range(min(self._judge.concurrency, len(due))):
                        workers.create_task(self._work(callers, queue, advance))
        except ExceptionGroup as group:
            if others := [error for error in group.exceptions if not isinstance(error, Unusable)]:
                raise others[0] from None

    async def _work(self, callers: list[Caller], queue: Iterator[_Call], advance: Callable[[int], None]) -> None:
        for call in queue:
            try:
                completion = await callers[call.member].complete(call.question)
                verdict = verdict_in(completion, self._rubric)
            except NoVerdict as error:
                cause = f"judge `{self._judge.panel[call.member].model}`: {self._redact(str(error))}"
                if error.said:
                    cause += f": {unpublished(quoted(self._redact(error.said), LABEL))}"
                self._causes[call] = cause
                if isinstance(error, Unusable):
                    self._stopped_by = self._stopped_by or cause
                    raise
            else:
                self.verdicts[call] = replace(verdict, reason=self._redact(verdict.reason))
                call.keep(self.verdicts[call])
            advance(1)

    def _redact(self, text: str) -> str:
        return without_keys(text[: 10 * REASON_CHARACTERS], filter(None, self._keys))[:REASON_CHARACTERS]
