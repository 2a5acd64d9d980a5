"""A random order of the data's rows, in which each row's turn depends on its own id alone."""

from hashlib import blake2b

import numpy as np

from .columns import Array, as_comparable_text
from .dataset import Dataset


class RandomOrder:
    """Clusters stay whole. Adding rows to the data moves no other row, so kept answers still serve."""

    def __init__(self, dataset: Dataset, seed: str) -> None:
        self._scored = dataset.scored_rows
        names = _names_of_units(dataset)
        digests = b"".join(blake2b(f"{seed}\0{names[row]}".encode(), digest_size=8).digest() for row in self._scored)
        self._turns = np.unique(np.frombuffer(digests, ">u8"), return_inverse=True)[1]
        self.units = int(self._turns.max()) + 1

    def first_units(self, count: int) -> Array:
        """Their rows, in the data's order."""
        return np.asarray(self._scored[self._turns < count])

    def first_rows(self, count: int) -> Array:
        return np.sort(self._scored[self._turns.argsort(kind="stable")[:count]])


def _names_of_units(dataset: Dataset) -> list[str] | range:
    if (clusters := dataset.clusters) is not None:
        texts = as_comparable_text(dataset.column(str(dataset.spec.cluster)))
        first_rows = np.unique(clusters, return_index=True)[1]
        return texts.gather(first_rows[clusters]).to_list()  # one spelling for each
    return range(dataset.size) if dataset.index is None else dataset.index.ids.to_list()
