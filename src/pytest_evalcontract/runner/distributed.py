"""pytest-xdist: a candidate's items share a worker, and timings and gates run afterwards on the controller."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pytest

from pytest_evalcontract.contract.identity import digest
from pytest_evalcontract.verdict.records import Check, Record

CRASHED = "a pytest-xdist worker crashed while it evaluated this candidate; look for a crash, or a lack of memory"
SHARED = pytest.StashKey[Path]()  # a folder that every process of a distributed run can see


def is_worker(config: pytest.Config) -> bool:
    return hasattr(config, "workerinput")


def is_controller(config: pytest.Config) -> bool:
    return config.pluginmanager.has_plugin("dsession")


def handed_over(config: pytest.Config) -> dict[str, Any]:
    """What the controller gave to this worker."""
    return dict(getattr(config, "workerinput", {}).get("evalcontract", {}))


def keep_groups_together(config: pytest.Config) -> bool:
    """`loadgroup` spreads the tests that have no group as `load` does. The other modes are the user's choice."""
    if config.option.dist == "load":
        config.option.dist = "loadgroup"
    return bool(config.option.dist == "loadgroup")


def group_of(path: str, check: Check) -> str:
    """A candidate's checks share a worker, but each of its seeds and shards is a unit of work."""
    return digest([path, check.candidate, check.seed, check.shard])[:12]


def crash_record(check: Check) -> Record:
    return Record(candidate=check.candidate, check=check.id, outcome="error", message=CRASHED)


@contextmanager
def crash_guard(config: pytest.Config, path: str, check: Check) -> Iterator[Record | None]:
    """Gives an error record if a process died on this candidate: its other items would kill the next one too."""
    folder = config.stash.get(SHARED, None)
    if folder is None:
        yield None
        return
    from filelock import FileLock

    running = folder / group_of(path, check)
    with FileLock(running.with_suffix(".lock")):
        if running.exists():
            yield crash_record(check)
            return
        running.touch()
        try:
            yield None
        finally:
            running.unlink()


def collect_quietly(session: pytest.Session) -> list[pytest.Item]:
    """The controller collects nothing by itself. The workers' count of tests is the one to show."""
    option = session.config.option
    verbose, option.verbose = option.verbose, -1
    try:
        session.perform_collect()
    finally:
        option.verbose = verbose
    return list(session.items)


def run_items(session: pytest.Session, items: list[pytest.Item]) -> None:
    session.testscollected += len(items)
    for item, following in zip(items, [*items[1:], None], strict=False):
        if session.shouldfail or session.shouldstop:
            break
        session.config.hook.pytest_runtest_protocol(item=item, nextitem=following)
