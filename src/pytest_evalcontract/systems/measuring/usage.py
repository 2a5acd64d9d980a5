"""What the operating system says that this process and this thread have used."""

import resource
import sys
import time
from typing import NamedTuple, Self

_THIS_THREAD = getattr(resource, "RUSAGE_THREAD", resource.RUSAGE_SELF)  # only Linux counts by thread
_LEAST_LOSS_SECONDS = 50e-6  # reading the clocks takes time too


class ThreadUsage(NamedTuple):
    wall_seconds: float
    cpu_seconds: float
    own_waits: int  # how often it gave up the processor by itself

    @classmethod
    def now(cls) -> Self:
        return cls(time.perf_counter(), time.thread_time(), resource.getrusage(_THIS_THREAD).ru_nvcsw)

    def share_lost_since(self, before: Self) -> float:
        """The share of the time in which the thread was ready to run, and the machine ran something else.

        A call that slept, or waited for a file, a server or a lock, counts as having lost none: it may be slow itself.
        """
        wall = self.wall_seconds - before.wall_seconds
        lost = wall - (self.cpu_seconds - before.cpu_seconds)
        return lost / wall if self.own_waits == before.own_waits and lost > _LEAST_LOSS_SECONDS else 0.0


def peak_resident_bytes() -> int:
    """A forked process starts this count anew, so a worker's owes nothing to pytest's."""
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak if sys.platform == "darwin" else peak * 1024
