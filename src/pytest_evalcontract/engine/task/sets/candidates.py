"""A candidate's values over several test sets."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from fractions import Fraction

from pytest_evalcontract.contract.model import Quantity, TaskContract
from pytest_evalcontract.engine.task.candidates import Candidates, Portion, in_sets
from pytest_evalcontract.engine.task.sources import Sources
from pytest_evalcontract.engine.task.values import Measured
from pytest_evalcontract.host.run import Run
from pytest_evalcontract.metrics.metric import MetricValue
from pytest_evalcontract.text.wording import format_count
from pytest_evalcontract.verdict.numbers import as_fraction
from pytest_evalcontract.verdict.records import Details


class CandidatesOverSets(Candidates):
    """A metric's value is the mean of its sets' values by share. A measurement is taken once, in the first set."""

    def __init__(self, contract: TaskContract, run: Run, of_set: Mapping[str, Candidates]) -> None:
        self.of_set, (self._first, first) = of_set, next(iter(of_set.items()))
        super().__init__(contract, run, first.data, first.require_valid, None, first.models)

    def runs(self, name: str) -> list[Sources]:
        return self.of_set[self._first].runs(name)

    def portions(self, name: str, quantity: Quantity) -> list[Portion]:
        shares = self._contract.shares_of(quantity) or {self._first: Fraction(1)}
        return [
            Portion(own, share, self.of_set[own].runs(name), self.of_set[own].measured(name, quantity))
            for own, share in shares.items()
        ]

    def measured(self, name: str, quantity: Quantity) -> Measured:
        portions = self.portions(name, quantity)
        if quantity.metric:
            return _mean(portions)
        measured = portions[0].measured
        if not (quantity.protocol and quantity.protocol.batch_size):
            return measured
        return replace(measured, note="; ".join(filter(None, (measured.note, f"on rows of the set `{self._first}`"))))


def _mean(portions: Sequence[Portion]) -> Measured:
    """A set without a value leaves the mean without one."""
    by_set = {str(portion.set_name): portion.measured for portion in portions}
    numbers = {name: measured.number for name, measured in by_set.items() if measured.number is not None}
    details = Details(sets={name: float(number) for name, number in numbers.items()})
    source = "; ".join(dict.fromkeys(measured.source for measured in by_set.values() if measured.source))
    remarks = in_sets({name: [*own.remarks, *own.privacy_notes] for name, own in by_set.items()})
    if lacking := next((name for name in by_set if name not in numbers), None):
        note = f"in the set `{lacking}`, {by_set[lacking].note or 'it is null'}"
        return Measured(None, source, note=note, details=details, remarks=tuple(remarks))
    shares, supports = [portion.share for portion in portions], [own.support for own in by_set.values()]
    support = None if None in supports else sum(filter(None, supports))
    seeds = max((own.details.seeds for own in by_set.values()), key=len)
    if seeds:
        values = ([own.details.seeds.get(seed, numbers[name]) for name, own in by_set.items()] for seed in seeds)
        details = details.adding(seeds={s: float(_by_share(own, shares)) for s, own in zip(seeds, values, strict=True)})
    own_details = {name: own.details.model_dump(exclude={"seeds", "tables"}) for name, own in by_set.items()}
    if any(own_details.values()):
        details = details.adding(by_set=own_details)
    if tables := _tables(by_set):
        details = details.adding(tables=tables)
    notes = [f"mean of {format_count(len(portions), 'set')}{' by share' * (len(set(shares)) > 1)}"]
    notes += [f"{len(seeds)} seeds"] if seeds else []
    return Measured(
        _by_share(list(numbers.values()), shares), source, support, ", ".join(notes), details, tuple(remarks)
    )


def _tables(by_set: Mapping[str, Measured]) -> list[object]:
    return [
        table.model_copy(update={"title": f"{table.title}, in {name}"})
        for name, measured in by_set.items()
        for table in measured.details.tables
    ]


def _by_share(values: Sequence[MetricValue], shares: Sequence[Fraction]) -> MetricValue:
    """Without a rounding error, so that equal values have that value as their mean."""
    mean = sum((share * as_fraction(value) for share, value in zip(shares, values, strict=True)), Fraction(0))
    return mean if all(isinstance(value, Fraction) for value in values) else float(mean)
