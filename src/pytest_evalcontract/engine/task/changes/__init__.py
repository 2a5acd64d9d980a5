"""Adds what changed to a comparison's finding. It is advice: whatever goes wrong here, the outcome stays."""

from dataclasses import replace

from polars.exceptions import PanicException

from pytest_evalcontract.contract.doubts import Note
from pytest_evalcontract.engine.evaluation import Finding
from pytest_evalcontract.engine.task.rules.comparison import PairedValues
from pytest_evalcontract.engine.task.rules.each import EachSlice
from pytest_evalcontract.engine.task.rules.rule import Rule
from pytest_evalcontract.host.run import Run
from pytest_evalcontract.verdict.changes import Changes, describe_changes
from pytest_evalcontract.verdict.numbers import format_block


class Explainer:
    """Rules that compare the same two values share one explanation."""

    def __init__(self, run: Run) -> None:
        self._run = run
        self._known: dict[tuple[str, str, str], Changes | None] = {}

    def explained(self, finding: Finding, rule: Rule, candidate: str) -> Finding:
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
