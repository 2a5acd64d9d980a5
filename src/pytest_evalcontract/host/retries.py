"""Further attempts at work that may fail for a passing reason, such as a busy server."""

import random
import time
from collections.abc import Callable
from typing import TypeVar

Result = TypeVar("Result")
_FIRST_SECONDS, _MOST_SECONDS = 0.5, 60.0


def with_retries(work: Callable[[], Result], retries: int, may_pass: Callable[[Exception], bool]) -> tuple[Result, int]:
    """Also gives how many retries it took. The waits double, and are spread so that callers return apart."""
    for used in range(retries):
        try:
            return work(), used
        except Exception as error:
            if not may_pass(error):
                raise
        time.sleep(min(_FIRST_SECONDS * 2**used, _MOST_SECONDS) * random.SystemRandom().uniform(0.5, 1))
    return work(), retries
