"""An interval for a weighted sum of metrics, such as the mean over test sets or a ranking's score.

Rows with one id or cluster are left out of all addends together, so copies of a set count as no more evidence.
"""

import hashlib
import math
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl

from pytest_evalcontract.metrics.groups import ByGroup
from pytest_evalcontract.metrics.scored import Units
from pytest_evalcontract.tables.columns import Array, as_comparable_text
from pytest_evalcontract.tables.dataset import Dataset
from pytest_evalcontract.text.wording import format_count
from pytest_evalcontract.verdict.limits import Interval, Limit
from pytest_evalcontract.verdict.records import Spread
from pytest_evalcontract.verdict.stats.advice import Size, what_would_decide
from pytest_evalcontract.verdict.stats.noise import Jackknife, Runs

from .arms import LEAST_CLUSTERS, Arms, mean_over_seeds
from .paired import Paired, check_resampling, interval_of, why_unbounded

_FOLDS_KEPT = 100  # in a report, of each candidate
_DIGITS_KEPT = 4


@dataclass(frozen=True)
class Addend:
    name: str  # what messages call it
    weight: float
    arms: Arms
    dataset: Dataset

    @property
    def can_be_pooled(self) -> bool:
        """The jackknife is wrong for a quantile, and for the lowest or highest of several groups."""
        first = self.arms.ours[0]
        return first.metric.can_leave_rows_out and not (isinstance(first, ByGroup) and first.grouping.reduce != "mean")

    def own_part(self, column: pl.Series) -> pl.Series:
        positions = self.arms.ours[0].rows.positions
        return column if positions is None else column.gather(positions)

    @property
    def ids(self) -> pl.Series:
        """Without ids, a row's position stands for one."""
        index = self.dataset.index
        return self.own_part(index.ids if index else pl.int_range(self.dataset.size, eager=True))

    @property
    def cluster_names(self) -> pl.Series | None:
        column = self.dataset.spec.cluster
        return self.own_part(self.dataset.column(column)) if column else None

    def reach(self, confidence: float) -> tuple[float, float]:
        """How far below and above its share of the estimate its own bounds lie."""
        arms = self.arms
        ours, theirs = (float(mean_over_seeds([run.value for run in arm])) if arm else 0.0 for arm in arms.both)
        interval = interval_of(arms, ours - arms.factor * theirs, confidence).interval
        below, above = interval.estimate - interval.low, interval.high - interval.estimate
        if self.weight < 0:
            below, above = above, below
        return abs(self.weight) * below, abs(self.weight) * above


@dataclass(frozen=True)
class Sum:
    addends: Sequence[Addend]
    # What values without rows add, for each seed. The baseline's is scaled by its factor already.
    rest: tuple[Array, Array]

    def interval(self, limit: Limit, estimate: float, confidence: float) -> Paired:
        """What cannot be pooled has an interval of its own, and they all share the error."""
        with warnings.catch_warnings(action="ignore"):  # those of the user's function, on samples that lack a class
            pool = self._pool(None)
            each = 1 - (1 - confidence) / (len(self._apart) + bool(pool.addends or self._has_seeds))
            noise = pool.jackknife.noise()
            below, above = self._reach_apart(each)
        width = noise.half_width(each)
        interval = Interval(estimate, estimate - width - below, estimate + width + above)

        def remedy() -> str:
            if not interval.is_bounded:
                return pool.why_unbounded() or "a group or a quantile has too few rows for any bound; add rows"
            if self._apart:
                return "more rows would, unless the estimate is at the limit"
            return what_would_decide(limit, estimate, noise, confidence, pool.size)

        return Paired(interval, self._method(pool), remedy)

    def spread(self, error: float) -> Spread:
        """Of one candidate, in a form that can be set against another's without the rows of either."""
        with warnings.catch_warnings(action="ignore"):
            pool = self._pool(_FOLDS_KEPT)
            jackknife = pool.jackknife
            below, above = self._reach_apart(1 - error / (2 * len(self._apart) + 1))
        if not (jackknife.noise().is_known and math.isfinite(below + above)):
            return Spread(why_unbounded=pool.why_unbounded() or "a group or a quantile has too few rows")
        return Spread(
            seeds=tuple(jackknife.ours.values),
            folds=tuple(tuple(float(f"{n:.{_DIGITS_KEPT}g}") for n in run) for run in jackknife.ours.deviations),
            rows=pool.digest,
            step=jackknife.step,
            units=jackknife.worth if math.isfinite(jackknife.worth) else None,
            of_clusters=jackknife.of_clusters,
            least_skew=jackknife.least_skew,
            apart=len(self._apart),
            below=below,
            above=above,
        )

    @cached_property
    def _apart(self) -> list[Addend]:
        return [addend for addend in self.addends if not addend.can_be_pooled]

    @property
    def _has_seeds(self) -> bool:
        return any(len(values) > 1 for values in self.rest)

    def _pool(self, most_units: int | None) -> "_Pool":
        pooled = [addend for addend in self.addends if addend.can_be_pooled]
        for addend in pooled:
            check_resampling(addend.arms)
        return _Pool(pooled, self.rest, most_units)

    def _reach_apart(self, confidence: float) -> tuple[float, float]:
        reaches = [addend.reach(confidence) for addend in self._apart]
        return sum(below for below, _ in reaches), sum(above for _, above in reaches)

    def _method(self, pool: "_Pool") -> str:
        if not self.addends:
            return "t interval over seeds; the noise of the rows is not covered"
        apart = [f"{format_count(len(self._apart), 'set')} bounded apart, sharing the error"] if self._apart else []
        if not (size := pool.size):
            return apart[0]
        paired = "paired " if self.addends[0].arms.theirs else ""
        seeds = max(len(arm) for arm in self.addends[0].arms.both)
        over = f"{size.count:,} {size.noun} of {format_count(len(pool.addends), 'set')}" + (
            f" and {seeds} seeds" if seeds > 1 else ""
        )
        return "; ".join([f"{paired}jackknife over {over}, with one adverse row", *apart])


@dataclass(frozen=True)
class _Pool:
    """Addends that are jackknifed together."""

    addends: Sequence[Addend]
    rest: tuple[Array, Array]
    most_units: int | None

    @cached_property
    def jackknife(self) -> Jackknife:
        if any(arms.has_too_few_clusters or arms.units.count < 2 for arms in self._linked):
            return Jackknife.of_seeds(*self.rest)._replace(step=math.inf)
        if not self.addends:
            return Jackknife.of_seeds(*self.rest)
        folds = self._folds
        ours, theirs = (Runs(values, np.zeros((len(values), folds.count))) for values in self.rest)
        parts, steps = [], np.zeros(self._ids.max() + 1)
        for addend, arms, codes, ids in zip(
            self.addends, self._linked, self._split(folds.codes), self._split(self._ids), strict=True
        ):
            own = arms.jackknife(Units.of_clusters(codes)).times(addend.weight)
            present = np.unique(codes)
            ours, theirs = _added(ours, own.ours, present), _added(theirs, own.theirs, present)
            steps[ids] += own.step  # a row that several sets share can be adverse in them all
            parts.append(own)
        return Jackknife.of_parts(ours, theirs, float(steps.max()), parts)

    @property
    def size(self) -> Size | None:
        has_clusters = any(arms.clusters is not None for arms in self._linked)
        return Size(self._units.count, "clusters" if has_clusters else "rows") if self.addends else None

    @property
    def digest(self) -> str:
        """Equal for two candidates whose folds hold the same rows."""
        ids = pl.concat([as_comparable_text(addend.ids) for addend in self.addends] or [pl.Series([""])])
        folds = self._folds.codes.astype("<i8").tobytes() if self.addends else b""
        return hashlib.sha256(ids.str.join("\0").item().encode() + folds).hexdigest()[:16]

    def why_unbounded(self) -> str | None:
        for addend, arms in zip(self.addends, self._linked, strict=True):
            if arms.has_too_few_clusters and arms.units.count < addend.arms.units.count:
                return (
                    f"the ids that {addend.name} shares with other sets join its rows into {arms.units.count} "
                    f"clusters, and {LEAST_CLUSTERS} at least are needed; give unrelated rows distinct ids"
                )
            if not arms.noise().is_known:
                return f"in {addend.name}, {why_unbounded(arms)}"
        return None

    @cached_property
    def _ids(self) -> Array:
        return _codes([addend.ids for addend in self.addends])

    @cached_property
    def _units(self) -> Units:
        """Of all addends' rows, one after another."""
        clustered = [addend for addend in self.addends if addend.arms.clusters is not None]
        if not clustered:
            return Units(self._ids, int(self._ids.max()) + 1)
        links = [
            (ids, own)
            for addend, ids in zip(self.addends, self._split(self._ids), strict=True)
            if (own := addend.arms.clusters) is not None
        ]
        named = [
            (ids, names)
            for addend, ids in zip(self.addends, self._split(self._ids), strict=True)
            if (names := addend.cluster_names) is not None
        ]
        if named:
            links.append((np.concatenate([ids for ids, _ in named]), _codes([names for _, names in named])))
        return Units.of_clusters(_components(int(self._ids.max()) + 1, links)[self._ids])

    @cached_property
    def _folds(self) -> Units:
        affordable = min(run.most_units for addend in self.addends for arm in addend.arms.both for run in arm)
        return self._units.folded(min(affordable, self.most_units or affordable))

    @cached_property
    def _linked(self) -> list[Arms]:
        """Each addend's arms, with the clusters that the other addends add."""
        return [
            addend.arms
            if addend.arms.clusters is None and len(np.unique(codes)) == len(codes)
            else replace(addend.arms, clusters=codes)
            for addend, codes in zip(self.addends, self._split(self._units.codes) if self.addends else [], strict=True)
        ]

    def _split(self, rows: Array) -> list[Array]:
        return np.split(rows, np.cumsum([len(addend.arms.ours[0].rows) for addend in self.addends])[:-1])


def _added(total: Runs, part: Runs, units: Array) -> Runs:
    """A value without seeds is the same for each."""
    values = total.values + part.values
    deviations = np.broadcast_to(total.deviations, (len(values), total.deviations.shape[1])).copy()
    deviations[:, units] += part.deviations
    return Runs(values, deviations)


def _codes(columns: Sequence[pl.Series]) -> Array:
    """For the cells of these columns, one after another, a number that equal cells share."""
    are_integers = all(column.dtype.is_signed_integer() for column in columns)
    cells = pl.concat([column.cast(pl.Int64) if are_integers else as_comparable_text(column) for column in columns])
    return cells.rank("dense").to_numpy().astype(np.intp) - 1


def _components(count: int, links: Sequence[tuple[Array, Array]]) -> Array:
    """For each of so many ids, a number that it shares with those that a chain of clusters joins it to."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    starts = np.cumsum([count, *(int(clusters.max()) + 1 for _, clusters in links)])
    ids = np.concatenate([ids for ids, _ in links])
    clusters = np.concatenate([start + clusters for start, (_, clusters) in zip(starts, links, strict=False)])
    graph = coo_array((np.ones(len(ids), bool), (ids, clusters)), shape=(starts[-1], starts[-1]))
    return np.asarray(connected_components(graph, directed=False)[1][:count])
