"""Adds the rows at fault to a finding. It is advice: whatever goes wrong here, the outcome stays."""

from collections.abc import Callable
from dataclasses import replace

from polars.exceptions import PanicException

from pytest_evalcontract.contract.doubts import Note
from pytest_evalcontract.contract.model import Quantity, TaskContract
from pytest_evalcontract.engine.evaluation import Finding
from pytest_evalcontract.engine.task.candidates import Candidates
from pytest_evalcontract.engine.task.rules.rule import Rule
from pytest_evalcontract.host.run import Run
from pytest_evalcontract.verdict.changes import Changes, describe_changes
from pytest_evalcontract.verdict.numbers import format_block

from .question import Question, question_of_rule, question_of_value


class Explainer:
    """Checks that ask the same question share one answer."""

    def __init__(self, contract: TaskContract, run: Run) -> None:
        self._contract, self._run = contract, run
        self._known: dict[tuple[str, ...], Changes | None] = {}

    def of_rule(self, finding: Finding, rule: Rule, candidate: str) -> Finding:
        has_passed = finding.outcome == "passed"
        if not rule.quantity.metric or finding.comparison is None:
            return finding
        if has_passed and not (rule.rival and self._run.wants_page):
            return finding
        finding = self._answered(finding, rule.quantity, lambda: question_of_rule(rule, candidate, finding))
        if has_passed or (changes := finding.details.changes) is None:
            return finding
        return replace(finding, message=format_block(finding.message, *describe_changes(changes)))

    def of_value(self, finding: Finding, candidates: Candidates, name: str, quantity: Quantity) -> Finding:
        """Cases that fail and samples that disagree are listed even where no rule fails."""
        finding = self._answered(finding, quantity, lambda: question_of_value(candidates, name, quantity))
        if (changes := finding.details.changes) and changes.file:
            return replace(finding, message=f"{finding.message}; see {changes.file.shown}")
        return finding

    def _answered(self, finding: Finding, quantity: Quantity, ask: Callable[[], Question | None]) -> Finding:
        try:
            changes = self._changes(question) if (question := ask()) else None
        except (Exception, SystemExit, PanicException) as error:  # noqa: BLE001 (advice must not change a verdict)
            # The error's text could quote a private value.
            return finding.with_remarks(Note(f"the rows behind `{quantity.id}` are unknown ({type(error).__name__})"))
        return replace(finding, details=finding.details.adding(changes=changes)) if changes else finding

    def _changes(self, question: Question) -> Changes | None:
        from .gathering import gather_changes  # slow to import

        if question.key not in self._known:
            self._known[question.key] = gather_changes(question, self._contract, self._run)
        return self._known[question.key]
