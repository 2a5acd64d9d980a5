"""Score rows with a panel of model judges. A row counts only if every judge gave it a valid verdict."""

import asyncio
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import AsyncExitStack
from dataclasses import dataclass, replace
from fractions import Fraction
from itertools import combinations
from pathlib import Path
from statistics import mean, median

from pydantic import JsonValue

from pytest_evalcontract.contract.task.schema import Judge, Rubric
from pytest_evalcontract.host.errors import EvidenceError, require
from pytest_evalcontract.host.progress import progress

from .cache import entry_for, keep, recall
from .calls import Caller, Unusable, api_key, without_keys
from .replies import REASON_CHARACTERS, Assessment, NoVerdict, question, verdict_in

_CAUSES_SHOWN = 3
_ROWS_EXPLAINED = 10


@dataclass(frozen=True)
class Judged:
    """A score in [0, 1] for each row. `failure` is set exactly when some are None."""

    scores: list[float | None]
    failure: str | None
    details: dict[str, JsonValue]
    reasons: list[str]  # for each row, one line from each judge


@dataclass(frozen=True)
class _Call:
    member: int
    row: Mapping[str, JsonValue]
    entry: Path


def judge_rows(
    judge: Judge, rubric: Rubric, rows: Sequence[Mapping[str, JsonValue]], cache: Path, unanswered: Collection[int] = ()
) -> Judged:
    """`unanswered`: the rows that score 0 without a call, since a judge may find no fault with an empty answer."""
    if not rows:
        raise EvidenceError("there are no rows to judge")
    if len({(endpoint.base_url.rstrip("/"), endpoint.model) for endpoint in judge.panel}) < len(judge.panel):
        raise EvidenceError("the panel names one judge twice, and it would only agree with itself; remove one")
    collector = _VerdictCollector(judge, rubric)
    entries: list[list[Path]] = []
    calls: dict[Path, _Call] = {}  # rows with the same content share a call
    for number, row in enumerate(rows):
        if number in unanswered:
            entries.append([])
            continue
        asked = question(rubric, row)
        entries.append([entry_for(cache, rubric, endpoint, asked) for endpoint in judge.panel])
        calls |= {entry: _Call(member, row, entry) for member, entry in enumerate(entries[-1])}
    collector.collect(list(calls.values()))

    verdicts = {
        number: [collector.verdicts[entry] for entry in row]
        for number, row in enumerate(entries)
        if row and all(entry in collector.verdicts for entry in row)
    }
    votes = {number: [verdict.scaled(rubric) for verdict in row] for number, row in verdicts.items()}
    medians = {number: float(median(row)) for number, row in votes.items()}
    scores = dict.fromkeys(unanswered, 0.0) | medians
    details: dict[str, JsonValue] = {
        "rubric": {"id": rubric.id, "version": rubric.version},
        "panel": [endpoint.model for endpoint in judge.panel],
        "rows": len(rows),
        "scored": len(scores),
        **({"unanswered": len(unanswered)} if unanswered else {}),
        "agreement": _agreement(list(votes.values())),
        **{name: collector.counts[name] for name in ("calls", "cached", "input_tokens", "output_tokens")},
        "reasons": [
            {"row": number + 1, "model": endpoint.model, "scores": dict(verdict.scores), "reason": verdict.reason}
            for number in sorted(medians, key=medians.__getitem__)[:_ROWS_EXPLAINED]
            for endpoint, verdict in zip(judge.panel, verdicts[number], strict=True)
        ],
    }
    failure = collector.failure(entries, len(rows) - len(scores)) if len(scores) < len(rows) else None
    reasons = ["\n".join(verdict.reason for verdict in verdicts.get(number, ())) for number in range(len(rows))]
    return Judged([scores.get(number) for number in range(len(rows))], failure, details, reasons)


def _agreement(votes: list[list[Fraction]]) -> float | None:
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
        self.counts: Counter[str] = Counter()

    def collect(self, calls: list[_Call]) -> None:
        self.verdicts = {call.entry: verdict for call in calls if (verdict := recall(call.entry, self._rubric))}
        self.counts["cached"] = len(self.verdicts)
        if not (due := [call for call in calls if call.entry not in self.verdicts]):
            return
        callers = [Caller(self._judge, *member) for member in zip(self._judge.panel, self._keys, strict=True)]
        # A loop in a thread of its own: this one may already run a loop, and Ctrl-C here cancels the calls there.
        portal = require("anyio.from_thread", "judge").start_blocking_portal
        with progress(f"judging {self._rubric.id}", len(due)) as advance, portal() as loop:
            loop.call(self._call_all, callers, due, advance)
        self.counts = sum((caller.counts for caller in callers), self.counts)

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
                completion = await callers[call.member].complete(question(self._rubric, call.row))
                verdict = verdict_in(completion, self._rubric)
            except NoVerdict as error:
                cause = f"judge `{self._judge.panel[call.member].model}`: {self._redact(str(error))}"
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
