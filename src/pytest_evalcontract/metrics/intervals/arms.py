"""Two candidates that were scored on the same rows, and the noise in their difference."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property

import numpy as np

from pytest_evalcontract.metrics.metric import MetricValue
from pytest_evalcontract.metrics.scored import Scored, Units
from pytest_evalcontract.tables.columns import Array
from pytest_evalcontract.verdict.stats.advice import Size
from pytest_evalcontract.verdict.stats.noise import Jackknife, Noise, Runs

LEAST_CLUSTERS = 10


def mean_over_seeds(values: Sequence[MetricValue]) -> MetricValue:
    """Without a rounding error, so that equal values have that value as their mean."""
    if len(values) == 1:
        return values[0]
    mean = sum((Fraction(value) for value in values), Fraction(0)) / len(values)
    return mean if all(isinstance(value, Fraction) for value in values) else float(mean)


@dataclass(frozen=True)
class Arms:
    ours: Sequence[Scored]  # one for each seed
    theirs: Sequence[Scored]  # none against a fixed threshold
    clusters: Array | None = None  # of these rows
    factor: float = 1.0  # by which the baseline's value is scaled
    # At an early look: the most that one of the data's rows or clusters weighs, counted in the heaviest row seen.
    heaviest_unit: float | None = None

    def take(self, rows: Array) -> "Arms":
        ours, theirs = ([run.take(rows) for run in arm] for arm in (self.ours, self.theirs))
        return replace(self, ours=ours, theirs=theirs, clusters=None if self.clusters is None else self.clusters[rows])

    def within(self, categories: Collection[str]) -> "Arms":
        ours, theirs = ([run.within(categories) for run in arm] for arm in self.both)
        return replace(self, ours=ours, theirs=theirs)

    @property
    def both(self) -> tuple[Sequence[Scored], Sequence[Scored]]:
        return self.ours, self.theirs

    @property
    def weights(self) -> Array | None:
        return self.ours[0].rows.weights

    @property
    def is_plain(self) -> bool:
        """Whether the rows are independent and alike, and each arm ran once."""
        return self.clusters is None and self.weights is None and len(self.ours) == 1 >= len(self.theirs)

    @cached_property
    def units(self) -> Units:
        return Units.of_rows(len(self.ours[0].rows)) if self.clusters is None else Units.of_clusters(self.clusters)

    @property
    def size(self) -> Size:
        return Size(self.units.count, "rows" if self.clusters is None else "clusters")

    @property
    def has_too_few_clusters(self) -> bool:
        return self.clusters is not None and self.units.count < LEAST_CLUSTERS

    def noise(self, *, ours: float = 1.0, theirs: float = 1.0, of_few_clusters: bool = False) -> Noise:
        """Of the difference. An arm whose share is 0 is left out, which gives the noise of the other alone."""
        if (self.has_too_few_clusters and not of_few_clusters) or self.units.count < 2:
            return Noise(np.inf)
        whole = self._jackknife
        if self.heaviest_unit is not None:  # a short part can miss the few rows or clusters that hold all the loss
            whole = whole._replace(step=whole.step * self.heaviest_unit, adverse=2)
        return whole._replace(ours=whole.ours.times(ours), theirs=whole.theirs.times(theirs)).noise()

    @cached_property
    def _jackknife(self) -> Jackknife:
        return self.jackknife(self.units.folded(min(run.most_units for run in (*self.ours, *self.theirs))))

    def jackknife(self, units: Units) -> Jackknife:
        candidate, baseline = (
            Runs(np.array([float(run.value) for run in arm]), np.array([run.deviations(units) for run in arm]))
            if arm
            else Runs(np.zeros(1), np.zeros((1, units.count)))
            for arm in self.both
        )
        step = self.ours[0].one_row_effect((self.theirs or self.ours)[0])
        if not self.theirs and units.count == len(units.codes):
            # No baseline shows how far apart two answers can be, so the adverse row is like the most extreme one.
            step = max(step, float(abs(candidate.deviations).max()))
        worth = units.worth(self.weights)
        return Jackknife(candidate, baseline.times(self.factor), step, worth, of_clusters=self.clusters is not None)
