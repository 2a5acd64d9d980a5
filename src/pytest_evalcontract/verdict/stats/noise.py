"""How uncertain a paired difference is, from its rows or clusters and from its seeds.

This is Obuchowski and Rockette's design, with Hillis's degrees of freedom and one adverse row.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import NormalDist
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pytest_evalcontract.verdict.limits import Interval

# Losses are skewed: hard clusters lose most. A few clusters understate that, so this much is always assumed of one.
_LEAST_SKEW = 1.5
_LIKE_NORMAL = 5000  # degrees of freedom, from which Student's t is the normal distribution to three digits


class Runs(NamedTuple):
    """One arm: a metric's value for each seed, and how it moves when each unit of rows is left out."""

    values: NDArray[np.float64]
    deviations: NDArray[np.float64]  # seeds x units, scaled so that a row's squares add up to its variance

    def times(self, factor: float) -> "Runs":
        return Runs(self.values * factor, self.deviations * factor)


class SeedTerm(NamedTuple):
    variance: float  # of the mean over seeds
    seeds: int


@dataclass(frozen=True)
class Noise:
    rows: float  # the variance from rows or clusters, less what the seeds' terms hold already
    step: float = 0.0  # the effect of one adverse row
    units: float = math.inf  # how many equal clusters the rows are worth
    seeds: tuple[SeedTerm, ...] = ()  # of each arm that has seeds
    skew: float = 0.0  # the size of the skewness that clusters give the estimate
    lean: float = 0.0  # of independent rows and the adverse one: the size of their third moment, over their second
    adverse: int = 1  # how many adverse rows are added

    @classmethod
    def between(
        cls, ours: Runs, theirs: Runs, step: float, units: float, *, of_clusters: bool = False, adverse: int = 1
    ) -> "Noise":
        deviations = ours.deviations.mean(axis=0) - theirs.deviations.mean(axis=0)
        of_rows = float(np.square(deviations).sum())
        terms, in_both = [], 0.0
        for arm in (ours, theirs):
            if (count := len(arm.values)) > 1:
                terms.append(SeedTerm(float(arm.values.var(ddof=1)) / count, count))
                in_both += float(np.square(arm.deviations - arm.deviations.mean(axis=0)).sum()) / (count * (count - 1))
        # The total is never less than what the rows alone show.
        remaining = max(of_rows - in_both, of_rows - sum(term.variance for term in terms), 0.0)
        if not math.isfinite(of_rows):
            return cls(math.inf)
        third, skew, lean = abs(float((deviations**3).sum())), 0.0, 0.0
        if of_clusters and of_rows:
            skew = max(third / of_rows**1.5, _LEAST_SKEW / math.sqrt(len(deviations)))
        elif not of_clusters and (second := of_rows + adverse * step**2):
            lean = (third + adverse * step**3) / second
        return cls(remaining, step, units, tuple(terms), skew, lean, adverse)

    @property
    def of_seeds(self) -> float:
        return sum(term.variance for term in self.seeds)

    @property
    def variance(self) -> float:
        return self.rows + self.of_seeds

    @property
    def is_known(self) -> bool:
        return math.isfinite(self.variance + self.step) and self.units > 1

    def half_width(self, confidence: float) -> float:
        if not self.is_known:
            return math.inf
        # The first term of the Cornish-Fisher expansion. A sample that misses the few bad clusters also varies less.
        normal = NormalDist().inv_cdf(confidence)
        of_rows = self.rows * (1 + self.skew * (2 * normal**2 + 1) / 6 / max(normal, 1)) ** 2
        of_rows += self.adverse * self.step**2
        # The same term of a gamma distribution. For a count of lost rows, it makes the bound all but the exact one.
        shift = self.adverse * self.step + self.lean * max(normal**2 - 1, 0) / 3
        if len(self.seeds) != 1:
            return shift + _t(confidence, self._freedom) * math.sqrt(self.of_seeds + of_rows)
        # Against a fixed system, a few seeds that agree by chance would give far too many degrees of freedom.
        of_seeds = _t(confidence, self.seeds[0].seeds - 1) ** 2 * self.of_seeds
        return shift + math.sqrt(of_seeds + _t(confidence, self.units - 1) ** 2 * of_rows)

    def interval(self, estimate: float, confidence: float) -> Interval:
        reach = self.half_width(confidence)
        return Interval(estimate, estimate - reach, estimate + reach)

    def chance_of_shortfall(self, shortfall: float) -> float:
        """The p-value of an estimate that lies this far outside the allowance, with one row in its favour."""
        from scipy.special import stdtr

        spread = math.sqrt(self.variance + self.step**2) if self.is_known else math.inf
        if not spread:
            return float(shortfall <= 0)
        return float(stdtr(self._freedom, (self.step - shortfall) / spread)) if self.is_known else 1.0

    def grown(self, rows: float, seeds: float) -> "Noise":
        """What it would be with this many times the rows, and the seeds."""
        terms = tuple(SeedTerm(term.variance / seeds, round(term.seeds * seeds)) for term in self.seeds)
        skew = self.skew / math.sqrt(rows)
        return Noise(self.rows / rows, self.step / rows, self.units * rows, terms, skew, self.lean / rows)

    @property
    def _freedom(self) -> float:
        parts = sum(term.variance**2 / (term.seeds - 1) for term in self.seeds) + self.rows**2 / (self.units - 1)
        return min(self.variance**2 / parts, self.units - 1) if parts else self.units - 1


class Jackknife(NamedTuple):
    """Both arms, with the same units of rows left out in turn. Against a fixed threshold, `theirs` is 0 throughout."""

    ours: Runs
    theirs: Runs
    step: float  # the effect of one adverse row
    worth: float  # how many equal clusters the rows are worth
    of_clusters: bool = False
    least_skew: float = 0.0
    adverse: int = 1

    @classmethod
    def of_seeds(cls, ours: NDArray[np.float64], theirs: NDArray[np.float64]) -> "Jackknife":
        """For values without rows."""
        return cls(Runs(ours, np.zeros((len(ours), 1))), Runs(theirs, np.zeros((len(theirs), 1))), 0.0, math.inf)

    @classmethod
    def of_parts(cls, ours: Runs, theirs: Runs, step: float, parts: Sequence["Jackknife"]) -> "Jackknife":
        """For a sum. Each part lends it Student's quantile and its skewness, by its share of the variance.

        Welch's degrees of freedom would be far more, and a small part often shows no variance at all.
        """
        noises = [part.noise() for part in parts]
        if not all(noise.is_known for noise in noises):
            return cls(ours, theirs, math.inf, math.inf)
        sizes = np.array([noise.variance + noise.step**2 for noise in noises])
        shares = sizes / sizes.sum() if sizes.any() else np.full(len(parts), 1 / len(parts))
        worth = 1 + 1 / float(shares @ [1 / (noise.units - 1) for noise in noises])
        skew = float(shares**1.5 @ [noise.skew for noise in noises])
        return cls(ours, theirs, step, worth, all(part.of_clusters for part in parts), skew)

    def times(self, factor: float) -> "Jackknife":
        ours, theirs = self.ours.times(factor), self.theirs.times(factor)
        return self._replace(ours=ours, theirs=theirs, step=self.step * abs(factor))

    def noise(self) -> Noise:
        noise = Noise.between(
            self.ours, self.theirs, self.step, self.worth, of_clusters=self.of_clusters, adverse=self.adverse
        )
        return replace(noise, skew=max(noise.skew, self.least_skew))


def _t(confidence: float, freedom: float) -> float:
    if freedom > _LIKE_NORMAL:
        return NormalDist().inv_cdf(confidence)
    from scipy.special import stdtrit  # slow to import, and most gates never need it

    return float(stdtrit(freedom, confidence))


def holm(chances: Sequence[float], error: float) -> list[bool]:
    """Which p-values are small enough that the chance of any false finding among them all is `error` at most."""
    found = [False] * len(chances)
    for rank, index in enumerate(sorted(range(len(chances)), key=chances.__getitem__)):
        if chances[index] > error / (len(chances) - rank):
            break
        found[index] = True
    return found
