"""Two candidates that were scored on the same rows, and the noise in their difference."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property

import numpy as np

from pytest_evalcontract.metrics.metric import MetricValue
from pytest_evalcontract.metrics.scored import Scored, Units
from pytest_evalcontract.tables.columns import Array
from pytest_evalcontract.verdict.stats.advice import Size
from pytest_evalcontract.verdict.stats.noise import Noise, Runs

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
    theirs: Sequence[Scored]
    clusters: Array | None = None  # of these rows
    factor: float = 1.0  # by which the baseline's value is scaled
    # At an early look: the most that one of the data's rows or clusters weighs, counted in the heaviest row seen.
    heaviest_unit: float | None = None

    def take(self, rows: Array) -> "Arms":
        ours, theirs = ([run.take(rows) for run in arm] for arm in (self.ours, self.theirs))
        return replace(self, ours=ours, theirs=theirs, clusters=None if self.clusters is None else self.clusters[rows])

    @property
    def both(self) -> tuple[Sequence[Scored], Sequence[Scored]]:
        return self.ours, self.theirs

    @property
    def weights(self) -> Array | None:
        return self.ours[0].rows.weights

    @property
    def is_plain(self) -> bool:
        """Whether the rows are independent and alike, and each arm ran once."""
        return self.clusters is None and self.weights is None and len(self.ours) == len(self.theirs) == 1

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
        candidate, baseline, step, worth = self._jackknife
        candidate, baseline = candidate.times(ours), baseline.times(theirs * self.factor)
        # A short part can miss the few rows or clusters that hold all the loss.
        step, adverse = (step, 1) if self.heaviest_unit is None else (step * self.heaviest_unit, 2)
        return Noise.between(candidate, baseline, step, worth, of_clusters=self.clusters is not None, adverse=adverse)

    @cached_property
    def _jackknife(self) -> tuple[Runs, Runs, float, float]:
        units = self.units.folded(min(run.most_units for run in (*self.ours, *self.theirs)))
        candidate, baseline = (
            Runs(np.array([float(run.value) for run in arm]), np.array([run.deviations(units) for run in arm]))
            for arm in (self.ours, self.theirs)
        )
        return candidate, baseline, self.ours[0].one_row_effect(self.theirs[0]), units.worth(self.weights)
