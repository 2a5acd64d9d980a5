"""A candidate's `timeout_seconds`, which building and all its predictions share."""

import math
import time
from collections.abc import Iterator
from contextlib import contextmanager

from pytest_evalcontract.contract.common import Candidate
from pytest_evalcontract.host.errors import EvidenceError


class TimeLimit:
    """It counts only the time that the candidate's own code takes, and only if the contract writes the key."""

    def __init__(self, candidate: Candidate) -> None:
        self._seconds = candidate.timeout_seconds if candidate.has_timeout else math.inf
        self._spent = 0.0

    @property
    def seconds_left(self) -> float:
        return self._seconds - self._spent

    @property
    def complaint(self) -> str:
        return f"timed out after {self._seconds:g} s; `timeout_seconds` limits building and all predictions together"

    @contextmanager
    def counting(self) -> Iterator[None]:
        """Raises afterwards, if the work took more than was left."""
        start = time.monotonic()
        yield
        self._spent += time.monotonic() - start
        if self.seconds_left < 0:
            raise EvidenceError(self.complaint)
