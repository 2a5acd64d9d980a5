"""Adds what changed to a comparison's finding. It is advice: whatever goes wrong here, the outcome stays."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from polars.exceptions import PanicException

from pytest_evalcontract.contract.doubts import Note
from pytest_evalcontract.contract.model import Quantity
from pytest_evalcontract.engine.evaluation import Finding
from pytest_evalcontract.engine.task.candidates import Candidates
from pytest_evalcontract.engine.task.rules.comparison import PairedValues
from pytest_evalcontract.engine.task.rules.each import EachSlice
from pytest_evalcontract.engine.task.rules.rule import Rule
from pytest_evalcontract.host.run import Run
from pytest_evalcontract.verdict.changes import Changes, describe_changes, describe_misses
from pytest_evalcontract.verdict.numbers import format_block

if TYPE_CHECKING:
    from .misses import Tally


class Explainer:
    """Rules that compare the same two values share one explanation."""

    def __init__(self, run: Run) -> None:
        self._run = run
        self._known: dict[tuple[str, str, str], Changes | None] = {}
        self._tallies: dict[tuple[str, str], Tally] = {}

    def explained(self, finding: Finding, rule: Rule, candidate: str) -> Finding:
        finding = self._with_changes(finding, rule, candidate)
        if finding.outcome not in ("failed", "inconclusive"):
            return finding
        return _advised(finding, rule.quantity, partial(self._with_failed_cases, finding, rule, candidate))

    def with_misses(self, finding: Finding, candidates: Candidates, name: str, quantity: Quantity) -> Finding:
        """For the check of a value."""

        def advise() -> Finding:
            if (tally := self._tally(candidates, name, quantity)) is None:
                return finding
            misses = tally.misses
            message = finding.message + (f"; see {misses.file.shown}" if misses.file else "")
            return replace(finding, message=message, details=finding.details.adding(misses=misses))

        return _advised(finding, quantity, advise)

    def release(self, name: str) -> None:
        self._tallies = {key: tally for key, tally in self._tallies.items() if key[0] != name}

    def _with_failed_cases(self, finding: Finding, rule: Rule, candidate: str) -> Finding:
        """Against another candidate, those that it does better in."""
        if (tally := self._tally(rule.candidates, candidate, rule.quantity)) is None or not tally.has_cases:
            return finding
        misses, rival = tally.misses, rule.rival and self._tally(rule.candidates, rule.rival, rule.quantity)
        rows, count = tally.worse_than(rival) if rival else (misses.worst, misses.listed)
        return replace(finding, message=format_block(finding.message, *describe_misses(misses, rows, count)))

    def _tally(self, candidates: Candidates, name: str, quantity: Quantity) -> "Tally | None":
        if not (quantity.metric and candidates.measured(name, quantity).graded):
            return None
        from .misses import Tally

        tally = self._tallies.setdefault((name, quantity.id), Tally(candidates, name, quantity))
        return tally if tally.is_telling else None

    def _with_changes(self, finding: Finding, rule: Rule, candidate: str) -> Finding:
        has_passed = finding.outcome == "passed"
        if not isinstance(rule, PairedValues | EachSlice) or rule.rival is None or finding.comparison is None:
            return finding
        if has_passed and not self._run.wants_page:
            return finding
        try:
            changes = self._changes(rule, candidate, rule.rival)
        except (Exception, SystemExit, PanicException) as error:  # noqa: BLE001 (advice must not change a verdict)
            # The error's text could quote a private value.
            return finding.with_remarks(
                Note(f"what changed in `{rule.quantity.id}` is unknown ({type(error).__name__})")
            )
        if changes is None:
            return finding
        message = finding.message if has_passed else format_block(finding.message, *describe_changes(changes))
        return replace(finding, message=message, details=finding.details.adding(changes=changes))

    def _changes(self, rule: Rule, candidate: str, rival: str) -> Changes | None:
        from .gathering import gather_changes

        key = candidate, rival, rule.quantity.id
        if key not in self._known:
            self._known[key] = gather_changes(rule, candidate, rival, self._run)
        return self._known[key]


def _advised(finding: Finding, quantity: Quantity, advise: Callable[[], Finding]) -> Finding:
    try:
        return advise()
    except (Exception, PanicException) as error:  # noqa: BLE001 (advice must not change a verdict)
        return finding.with_remarks(Note(f"the rows that `{quantity.id}` missed are unknown ({type(error).__name__})"))
