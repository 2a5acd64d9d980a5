"""The sets of rows that a jackknife leaves out in turn: clusters, single rows, or folds of either."""

from dataclasses import dataclass

import numpy as np

from pytest_evalcontract.tables.columns import Array
from pytest_evalcontract.verdict.stats.bootstrap import SEED


@dataclass(frozen=True)
class Units:
    codes: Array  # each row's unit
    count: int

    @classmethod
    def of_rows(cls, rows: int) -> "Units":
        return cls(np.arange(rows), rows)

    @classmethod
    def of_clusters(cls, clusters: Array) -> "Units":
        present, codes = np.unique(clusters, return_inverse=True)
        return cls(codes, len(present))

    def folded(self, most: int) -> "Units":
        """Whole units, dealt at random into this many at most."""
        if self.count <= most:
            return self
        return Units((np.random.default_rng(SEED).permutation(self.count) % most)[self.codes], most)

    def worth(self, weights: Array | None) -> float:
        """How many units of equal size would tell as much about the variance, to which each adds its squared size.

        This is the effective number of clusters of Carter, Schnepel and Steigerwald.
        """
        sizes = np.bincount(self.codes, weights).astype(float)
        shares = np.square(sizes / sizes.max()) if sizes.any() else sizes
        return float(shares.sum() ** 2 / np.square(shares).sum()) if sizes.any() else 0.0
