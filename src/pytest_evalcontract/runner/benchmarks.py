"""pytest-benchmark: its switches, its clock, and its table.

A timing can stop early, span two models or come from another process, and the fixture's own loop can do none of that.
So calls are timed by one clock in `systems`, and the samples are then passed through the real fixture.
"""

import time
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import pytest


def _session(config: pytest.Config) -> Any:
    return config.pluginmanager.get_plugin("pytest-benchmark")


def is_present(config: pytest.Config) -> bool:
    return _session(config) is not None


def why_off(config: pytest.Config) -> str | None:
    if not is_present(config):
        return "not measured: pytest-benchmark is switched off; remove `-p no:benchmark`"
    if _session(config).skip:
        return "not measured: benchmarks are skipped; remove --benchmark-skip"
    if config.option.benchmark_disable and not config.option.benchmark_enable:
        return "not measured: benchmarks are disabled; remove --benchmark-disable, or add --benchmark-enable"
    return None


def clock(config: pytest.Config) -> Callable[[], float]:
    return _session(config).options["timer"].target if is_present(config) else time.perf_counter


def name_of_other_clock(config: pytest.Config) -> str | None:
    """The clock's name, unless it is the default one."""
    return None if clock(config) is time.perf_counter else str(_session(config).options["timer"])


def run_alone(config: pytest.Config) -> None:
    """On xdist's controller, timings run after the workers have finished: its warning would be untrue."""
    if is_present(config):
        _session(config).xdist_warning = False


class Replay:
    """A timer that plays back samples."""

    def __init__(self) -> None:
        self._ticks: Iterator[float] = iter(())

    def marker(self, group: str | None) -> pytest.MarkDecorator:
        return pytest.mark.benchmark(timer=self.timer, group=group, cprofile=False)

    def timer(self) -> float:
        return next(self._ticks)

    def publish(self, benchmark: Any, samples_ms: Sequence[float], **extra_info: object) -> None:
        self._ticks = iter([tick for sample in samples_ms for tick in (0.0, sample / 1000)])
        benchmark.disabled = False  # xdist disables the fixture; a switch of the user's has been heeded before this
        benchmark.extra_info.update(extra_info)
        benchmark.pedantic(lambda: None, rounds=len(samples_ms))
