"""Score rows with a panel of model judges. A row counts only if every judge gave it a valid verdict."""

import asyncio
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import AsyncExitStack
from dataclasses import dataclass, field, replace
from fractions import Fraction
from itertools import combinations
from pathlib import Path
from statistics import mean, median
from typing import Any

from pydantic import JsonValue

from pytest_evalcontract.contract.task.schema import Judge, Rubric
from pytest_evalcontract.host.errors import LABEL, EvidenceError, quoted, require, unpublished
from pytest_evalcontract.host.progress import progress
from pytest_evalcontract.verdict.records import Table

from .cache import entry_for, keep, recall
from .calls import Caller, Unusable, api_key, without_keys
from .replies import REASON_CHARACTERS, Assessment, NoVerdict, question, verdict_in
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
    by_row: dict[int, list[list[Assessment]]]  # for each of its questions and each judge; a row has all or is absent
    failure: str | None
    details: dict[str, JsonValue]
    usage: Usage

    def votes(self, rubric: Rubric) -> dict[int, list[list[Fraction]]]:
        return {
            number: [[verdict.scaled(rubric) for verdict in asked] for asked in row]
            for number, row in self.by_row.items()
        }

    def reasons_by_row(self, rows: int) -> list[str]:
        """What each judge said to each row's first question."""
        first = {number: row[0] for number, row in self.by_row.items() if row}
        return ["\n".join(verdict.reason for verdict in first.get(number, ())) for number in range(rows)]

    def reasons(self, judge: Judge, scores: Mapping[int, float]) -> list[JsonValue]:
        """What each judge said to the first question about each of the lowest rows."""
        asked = [number for number in scores if self.by_row[number]]
        return [
            {"row": number + 1, "model": endpoint.model, "scores": dict(verdict.scores), "reason": verdict.reason}
            for number in sorted(asked, key=scores.__getitem__)[:_ROWS_EXPLAINED]
            for endpoint, verdict in zip(judge.panel, self.by_row[number][0], strict=True)
        ]


@dataclass(frozen=True)
class _Call:
    member: int
    question: dict[str, Any]
    entry: Path


def judge_rows(
    judge: Judge, rubric: Rubric, rows: Sequence[Mapping[str, JsonValue]], cache: Path, unanswered: Collection[int] = ()
) -> Judged:
    """`unanswered`: the rows that score 0 without a call, since a judge may find no fault with an empty answer."""
    questions = [[] if number in unanswered else [question(rubric, row)] for number, row in enumerate(rows)]
    verdicts = ask_panel(judge, rubric, questions, cache)
    votes = {number: row[0] for number, row in verdicts.votes(rubric).items() if row}
    medians = {number: float(median(row)) for number, row in votes.items()}
    scores = dict.fromkeys(unanswered, 0.0) | medians
    details: dict[str, JsonValue] = {
        **verdicts.details,
        **({"unanswered": len(unanswered)} if unanswered else {}),
        "agreement": panel_agreement(list(votes.values())),
        "reasons": verdicts.reasons(judge, medians),
    }
    in_order = [scores.get(number) for number in range(len(rows))]
    return Judged(in_order, verdicts.failure, details, verdicts.usage, reasons=verdicts.reasons_by_row(len(rows)))


def ask_panel(judge: Judge, rubric: Rubric, rows: Sequence[Sequence[dict[str, Any]]], cache: Path) -> Verdicts:
    """Puts each of each row's questions to every judge, unless the cache has its verdict."""
    if not rows:
        raise EvidenceError("there are no rows to judge")
    if len({(endpoint.base_url.rstrip("/"), endpoint.model) for endpoint in judge.panel}) < len(judge.panel):
        raise EvidenceError("the panel names one judge twice, and it would only agree with itself; remove one")
    collector = _VerdictCollector(judge, rubric)
    entries: list[list[list[Path]]] = []
    calls: dict[Path, _Call] = {}  # rows with the same content share a call
    for questions in rows:
        entries.append([[entry_for(cache, rubric, endpoint, asked) for endpoint in judge.panel] for asked in questions])
        for asked, own in zip(questions, entries[-1], strict=True):
            calls |= {entry: _Call(member, asked, entry) for member, entry in enumerate(own)}
    usage = collector.collect(list(calls.values()))

    needed = [[entry for own in row for entry in own] for row in entries]
    by_row = {
        number: [[collector.verdicts[entry] for entry in own] for own in row]
        for number, row in enumerate(entries)
        if all(entry in collector.verdicts for entry in needed[number])
    }
    details: dict[str, JsonValue] = {
        "rubric": {"id": rubric.id, "version": rubric.version},
        "panel": [endpoint.model for endpoint in judge.panel],
        "rows": len(rows),
        "scored": len(by_row),
        **usage.totals(),
    }
    failure = collector.failure(needed, len(rows) - len(by_row)) if len(by_row) < len(rows) else None
    return Verdicts(by_row, failure, details, usage)


def panel_agreement(votes: list[list[Fraction]]) -> float | None:
    """1 less the mean distance between two judges on one row."""
    distances = [abs(one - other) for row in votes for one, other in combinations(row, 2)]
    return float(1 - mean(distances)) if distances else None


class _VerdictCollector:
    """Gathers a verdict, or the cause of its absence, for each cache entry."""

    def __init__(self, judge: Judge, rubric: Rubric) -> None:
        self._judge, self._rubric = judge, rubric
        self._keys = [api_key(endpoint) for endpoint in judge.panel]
        self._causes: dict[Path, str] = {}
        self._stopped_by: str | None = None
        self.verdicts: dict[Path, Assessment] = {}

    def collect(self, calls: list[_Call]) -> Usage:
        self.verdicts = {call.entry: verdict for call in calls if (verdict := recall(call.entry, self._rubric))}
        recalled = Counter(call.member for call in calls if call.entry in self.verdicts)
        usage = Usage({member: Counter(cached=count) for member, count in recalled.items()})
        if not (due := [call for call in calls if call.entry not in self.verdicts]):
            return usage
        callers = [Caller(self._judge, *member) for member in zip(self._judge.panel, self._keys, strict=True)]
        # A loop in a thread of its own: this one may already run a loop, and Ctrl-C here cancels the calls there.
        portal = require("anyio.from_thread", "judge").start_blocking_portal
        with progress(f"judging {self._rubric.id}", len(due)) as advance, portal() as loop:
            loop.call(self._call_all, callers, due, advance)
        return usage + Usage({member: caller.counts for member, caller in enumerate(callers)})

    def failure(self, entries: list[list[Path]], missing: int) -> str:
        rows: dict[str, list[int]] = {}
        for number, row in enumerate(entries, 1):
            for cause in dict.fromkeys(self._causes[entry] for entry in row if entry in self._causes):
                rows.setdefault(cause, []).append(number)
        parts = [f"{missing:,} of {len(entries):,} rows have no valid verdict"]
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
                self._causes[call.entry] = cause
                if isinstance(error, Unusable):
                    self._stopped_by = self._stopped_by or cause
                    raise
            else:
                self.verdicts[call.entry] = replace(verdict, reason=self._redact(verdict.reason))
                keep(call.entry, self.verdicts[call.entry])
            advance(1)

    def _redact(self, text: str) -> str:
        return without_keys(text[: 10 * REASON_CHARACTERS], filter(None, self._keys))[:REASON_CHARACTERS]
