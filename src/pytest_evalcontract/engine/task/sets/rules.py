"""A constraint over several test sets: on their mean, or in each of them."""

import math
from abc import abstractmethod
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial

from pytest_evalcontract.contract.doubts import Remark
from pytest_evalcontract.contract.task.schema import EACH_SET
from pytest_evalcontract.engine.evaluation import Finding
from pytest_evalcontract.engine.task.candidates import in_sets
from pytest_evalcontract.engine.task.ranking import sum_of
from pytest_evalcontract.engine.task.rules import rule_for
from pytest_evalcontract.engine.task.rules.parity import SameOutputs
from pytest_evalcontract.engine.task.rules.rule import Rule
from pytest_evalcontract.host.errors import EvidenceError, NotMeasured, describe_error
from pytest_evalcontract.metrics.intervals.paired import Paired
from pytest_evalcontract.text.wording import format_count, join_names
from pytest_evalcontract.verdict.limits import Limit
from pytest_evalcontract.verdict.numbers import format_block, format_number
from pytest_evalcontract.verdict.records import SEVERITY, Details, Table

from .candidates import CandidatesOverSets

_MOST_CONFIDENCE = 0.9999  # a bootstrap's draws grow with it
_WORDS = {"passed": "passed", "failed": "failed", "inconclusive": "undecided", "error": "without a value"}
_HEADLINES = {"passed": "holds", "inconclusive": "is inconclusive"}


@contextmanager
def about_set(name: str) -> Iterator[None]:
    try:
        yield
    except NotMeasured:
        raise
    except (Exception, SystemExit) as error:  # noqa: BLE001 (the user's code may raise anything)
        raise EvidenceError(f"in the set `{name}`, {describe_error(error)}") from None


@dataclass(frozen=True)
class RuleOverSets(Rule):
    candidates: CandidatesOverSets

    def judge(self, candidate: str) -> Finding:
        return self.judge_and_blame(candidate)[0]

    @abstractmethod
    def judge_and_blame(self, candidate: str) -> tuple[Finding, Rule | None]:
        """And the rule of the set that fared worst, whose rows explain the finding."""

    def in_each_set(self, each: list[str]) -> dict[str, Rule]:
        constraint = self.constraint.model_copy(update={"each": each})
        return {
            name: rule_for(constraint, part, self.candidates.of_set[name])
            for part in self.contract.parts
            if self.quantity.id in part.quantities and (name := str(part.set_name))
        }


class MeanOverSets(RuleOverSets):
    def fits(self) -> bool:
        return self.quantity.metric is not None and not self.constraint.each

    def explain(self) -> str:
        return f"{super().explain()}; of the mean over {join_names(self.contract.shares_of(self.quantity))}"

    def judge_and_blame(self, candidate: str) -> tuple[Finding, Rule | None]:
        ours = self.candidates.measured(candidate, self.quantity)
        if ours.number is None:
            return self.without_value(ours), None
        rules = self.in_each_set([])
        values = {name: rule.candidates.measured(candidate, self.quantity) for name, rule in rules.items()}
        if self.rival:
            self.candidates.require_valid(self.rival)
        remarks: dict[str, list[Remark]] = {}
        rivals = {}
        for name, rule in rules.items():
            with about_set(name):
                if self.rival:
                    rivals[name], remarks[name] = rule.rivals_value(candidate, values[name])
                else:
                    remarks[name] = rule.own_doubts(candidate, values[name])
        theirs = self.candidates.measured(self.rival, self.quantity) if self.rival else None
        limit = Limit(self.constraint, theirs.number if theirs else None)
        ruling = self.ruling(limit, ours, partial(self._interval, candidate, limit))
        for name, rival in rivals.items() if ruling.outcome != "failed" else ():
            remarks[name] += rules[name].doubts_about_rival(values[name], rival, ruling.comparison)
        finding = Finding.of(ruling).with_remarks(*in_sets(remarks))
        if ruling.outcome == "passed" and not theirs:
            return finding, None
        worst, line = self._worst(ours.details.sets, theirs.details.sets if theirs else None)
        message = finding.message if ruling.outcome == "passed" else format_block(finding.message, ("worst set", line))
        return replace(finding, message=message), rules[worst]

    def _worst(self, ours: Mapping[str, float], theirs: Mapping[str, float] | None) -> tuple[str, str]:
        """The set that pulls the mean furthest from the limit."""
        constraint, shares = self.constraint, self.contract.shares_of(self.quantity)
        limits = {name: constraint.factor * theirs[name] if theirs else float(constraint.threshold) for name in ours}
        pulls = {name: float(shares[name]) * (ours[name] - limits[name]) for name in ours}
        worst = (min if constraint.is_floor else max)(pulls, key=pulls.__getitem__)
        against = f" against {format_number(theirs[worst], ours[worst])}" if theirs else ""
        value = format_number(ours[worst], limits[worst])
        return worst, f"{worst}: {value}{against}, with {float(shares[worst]):.1%} of the mean"

    def _interval(self, candidate: str, limit: Limit, estimate: float, confidence: float) -> tuple[Paired, int]:
        portions = self.candidates.portions(candidate, self.quantity)
        rivals = self.candidates.portions(self.rival, self.quantity) if self.rival else None
        total = sum_of(portions, rivals, self.constraint)
        support = sum(len(addend.arms.ours[0].rows) for addend in total.addends) or max(map(len, total.rest))
        return total.interval(limit, estimate, confidence), support


class InEachSet(RuleOverSets):
    """`set` stands for each whole set. The slices of any other column are taken within each set."""

    def fits(self) -> bool:
        return bool(self.constraint.each)

    @property
    def name(self) -> str:
        return f"{super().name}[each={','.join(self.constraint.each)}]"

    def explain(self) -> str:
        return super().explain() + ("" if self.constraint.each == [EACH_SET] else "; slices are taken within each set")

    def judge_and_blame(self, candidate: str) -> tuple[Finding, Rule | None]:
        if self.rival:
            self.candidates.require_valid(self.rival)
        if EACH_SET in self.constraint.each:
            self._refuse_a_column_named_set(candidate)
        columns = [column for column in self.constraint.each if column != EACH_SET]
        slicings: list[list[str]] = [[]] * (EACH_SET in self.constraint.each) + [columns] * bool(columns)
        rules = [rule for each in slicings for rule in self.in_each_set(each).values()]
        judged = [(_judged(rule, candidate, len(rules)), rule) for rule in rules]
        judged.sort(key=lambda entry: (-SEVERITY.index(entry[0].outcome), _margin(entry[0])))
        worst, rule = judged[0]
        remarks: dict[str, list[Remark]] = {}
        for finding, own in judged:
            remarks.setdefault(str(own.contract.set_name), []).extend(finding.remarks)
        # Of such a rule, the leaderboard says all that a table could.
        is_plain = worst.outcome == "passed" and not (columns or self.constraint.confidence)
        details = Details() if is_plain else Details(tables=(self._table(judged), *_tables_of_slices(worst, rule)))
        return replace(worst, message=self._message(judged), details=details, remarks=tuple(in_sets(remarks))), rule

    def _refuse_a_column_named_set(self, candidate: str) -> None:
        """Its slices would go unchecked. A column with one value in each set means the same as the sets do."""
        for rule in self.in_each_set([]).values():
            dataset = rule.candidates.measured(candidate, self.quantity).dataset
            if dataset and dataset.table.find(EACH_SET) and len(dataset.groups(EACH_SET, may_be_empty=True)[1]) > 1:
                raise EvidenceError(
                    f"`each: {EACH_SET}` means the test sets, but {dataset.table.name} also has a column of that "
                    "name; rename the column"
                )

    def _message(self, judged: list[tuple[Finding, Rule]]) -> str:
        (worst, rule), outcomes = judged[0], {str(own.contract.set_name): f.outcome for f, own in reversed(judged)}
        found = list(outcomes.values())
        counts = ", ".join(f"{found.count(each):,} {_WORDS[each]}" for each in reversed(SEVERITY) if each in found)
        headline, *lines = worst.message.split("\n")
        name, outcome = f"{EACH_SET} = {rule.contract.set_name}", _HEADLINES.get(worst.outcome, "does not hold")
        if worst.outcome == "error":
            cause = headline.removeprefix(f"{rule.constraint} does not hold: ")
            return format_block(f"{self.constraint} does not hold: in {name}, {cause}", ("sets", counts))
        for line in [line for line in lines if line.split()[0] == "worst"]:
            name += f", {line.split(maxsplit=1)[1]}"
            lines.remove(line)
        where = "" if worst.outcome == "passed" else f" (worst in {name})"
        return "\n".join(
            [format_block(f"{self.constraint} {outcome}{where}", ("sets", counts), ("worst", name)), *lines]
        )

    def _table(self, judged: list[tuple[Finding, Rule]]) -> Table:
        fields = {"rows": "support", "value": "value"}
        fields |= {str(self.constraint.threshold): "baseline"} if self.rival else {}
        fields |= {"low": "low", "high": "high"} if self.constraint.confidence else {}
        rows = tuple(
            (
                f"{rule.contract.set_name}{', its worst slice' * bool(rule.constraint.each)}",
                *(getattr(finding.comparison, field) if finding.comparison else None for field in fields.values()),
                _WORDS[finding.outcome],
            )
            for finding, rule in judged
        )
        return Table(title=str(self.constraint), columns=(EACH_SET, *fields, "outcome"), rows=rows)


@dataclass(frozen=True)
class SameOutputsInEachSet(SameOutputs):
    candidates: CandidatesOverSets

    def judge(self, candidate: str) -> Finding:
        self.candidates.require_valid(self.rival)
        for part in self.contract.parts:
            name = str(part.set_name)
            with about_set(name):
                rule = SameOutputs(self.constraint, part, self.candidates.of_set[name])
                finding = rule.judge(candidate)
            headline, _, figures = finding.message.partition("\n")
            if finding.outcome != "passed":
                return replace(finding, message=f"{headline} in the set `{name}`\n{figures}")
        compared = "compared", f"every row of {format_count(len(self.contract.parts), 'set')}"
        return Finding("passed", format_block(f"{self.constraint} holds", compared, ("allowed", self._allowed)))


def _judged(rule: Rule, candidate: str, tried: int) -> Finding:
    """To pass, each set must hold by itself. To fail, one must be worse than any of so many could be by chance."""
    try:
        finding = rule.judge(candidate)
        if finding.outcome != "failed" or rule.constraint.confidence is None or tried == 1:
            return finding
        stricter = min(1 - (1 - rule.constraint.confidence) / tried, _MOST_CONFIDENCE)
        if rule.at_confidence(stricter).judge(candidate).outcome == "failed":
            return finding
    except EvidenceError as error:
        return Finding("error", describe_error(error))
    chance = f"alone it would fail, but one of {tried} sets may look this bad by chance; add rows"
    return replace(finding, outcome="inconclusive", message=format_block(finding.message, ("to decide", chance)))


def _margin(finding: Finding) -> float:
    comparison = finding.comparison
    return -math.inf if comparison is None or comparison.margin is None else comparison.margin


def _tables_of_slices(finding: Finding, rule: Rule) -> Iterator[Table]:
    for table in finding.details.tables:
        yield table.model_copy(update={"title": f"{table.title}, in {rule.contract.set_name}"})
