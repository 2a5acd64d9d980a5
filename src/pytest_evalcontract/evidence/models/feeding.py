"""The public rows, cut into the batches that a candidate's model or function is called with."""

from collections.abc import Iterator

from pytest_evalcontract.contract.common import Candidate
from pytest_evalcontract.evidence.data.public import PublicRows

from .batches import Batch


def batches_of(public: PublicRows, candidate: Candidate, size: int) -> Iterator[Batch]:
    starts = range(0, len(public), size)
    if candidate.predict is None:
        names, matrix = public.features
        return (Batch(features=matrix[start : start + size], feature_names=names) for start in starts)
    arguments = public.row_kwargs(candidate)
    return (
        Batch(
            public.frame.slice(start, size), {name: values[start : start + size] for name, values in arguments.items()}
        )
        for start in starts
    )
