"""Where in an array some elements lie, gathered block by block."""

from collections.abc import Sequence

import numpy as np

from .distances import Array


class Region:
    """The smallest box that holds every flagged element: its first and last index on each axis."""

    def __init__(self) -> None:
        self.spans: list[tuple[int, int]] = []

    def add(self, flags: Array, origin: Sequence[int]) -> None:
        """Takes a block in which at least one flag is set. `origin` is the index of its first element."""
        spans = []
        for axis, start in enumerate(origin):
            others = tuple(other for other in range(flags.ndim) if other != axis)
            along = np.flatnonzero(flags.any(axis=others))
            spans.append((start + int(along[0]), start + int(along[-1])))
        self.spans = [
            (min(first, old_first), max(last, old_last))
            for (first, last), (old_first, old_last) in zip(spans, self.spans or spans, strict=True)
        ]
