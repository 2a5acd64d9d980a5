"""One component's value for one candidate."""

from dataclasses import dataclass, field

from pytest_evalcontract.contract.doubts import Note, Remark
from pytest_evalcontract.contract.model import Quantity
from pytest_evalcontract.metrics.metric import MetricValue
from pytest_evalcontract.metrics.scored import Scored
from pytest_evalcontract.tables.dataset import Dataset
from pytest_evalcontract.verdict.records import Details, Value


@dataclass(frozen=True)
class Measured:
    number: MetricValue | None
    source: str
    support: int | None = None
    note: str = ""  # said beside the value; or why there is none
    details: Details = field(default_factory=Details)
    remarks: tuple[Remark, ...] = ()
    # What intervals and slices are taken from.
    runs: tuple[Scored, ...] = ()  # one for each seed; none for a value without rows
    seed_values: tuple[MetricValue, ...] = ()
    dataset: Dataset | None = None  # where the rows' other columns are
    samples: tuple[str, ...] | None = None  # the rows' ids, where they are not the data's

    @property
    def value(self) -> Value:
        return Value(
            value=None if self.number is None else float(self.number), support=self.support, source=self.source
        )

    @property
    def broken_share(self) -> float:
        return max((remark.broken_share for remark in self.remarks if isinstance(remark, Note)), default=0.0)

    def remark(self, quantity: Quantity) -> str:
        """What a message says after the number."""
        unit = f" {quantity.unit}" if quantity.measurement else ""
        note = self.note or (f"support {self.support:,}" if self.support is not None else "")
        return unit + (f" ({note})" if note else "")

    def lack(self, quantity: Quantity) -> str:
        return f"{quantity.id} has no value: {self.note or 'it is null'}"
