"""Other work for the machine, to measure under."""

import multiprocessing
import random
import time
from contextlib import contextmanager

import numpy as np


def stream(seed):
    """Streams through memory, and rests, for 0.2 to 2 seconds at a time."""
    rng, block = random.Random(seed), np.ones(2**24)
    while True:
        end = time.monotonic() + rng.uniform(0.2, 2)
        while time.monotonic() < end:
            block += 1
        time.sleep(rng.uniform(0.2, 2))


@contextmanager
def hog():
    processes = [multiprocessing.Process(target=stream, args=(seed,), daemon=True) for seed in range(2)]
    for process in processes:
        process.start()
    try:
        yield
    finally:
        for process in processes:
            process.kill()
