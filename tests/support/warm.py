"""What one test process keeps from one inner run to the next, because making it anew costs more than the run."""

import os
import platform
from functools import cache
from importlib.metadata import PathDistribution

from pytest_benchmark import utils as benchmark_utils

from pytest_evalcontract.host import children
from pytest_evalcontract.systems import workers

_OF_ONE_TEST = ("PYTEST_", "HOME", "USERPROFILE")


def remember_the_machine(patch):
    """Each pytest would parse the metadata of every installed package, and pytest-benchmark start three programs."""
    patch.setattr(platform, "architecture", cache(platform.architecture))
    patch.setattr(benchmark_utils, "get_project_name", cache(benchmark_utils.get_project_name))
    for name in ("entry_points", "files", "metadata", "version"):
        patch.setattr(PathDistribution, name, _by_folder(getattr(PathDistribution, name).fget))


def _by_folder(read):
    remembered = cache(lambda folder: read(PathDistribution(folder)))
    return property(lambda distribution: remembered(distribution._path))


def end_children_and_keep_the_warden():
    """Stands in for `children.close`. The tests of the warden itself start pytest in a process of its own."""
    for leader in list(children._link.groups) if children._link else ():
        children.end(leader)


class SharedServers:
    """Stands in for the class of fork servers, and starts each kind once.

    A server runs none of a project's code, and a worker gets its folder, variables and import path from its job. Only
    the variables that a server starts with can matter, so a test that sets any gets a server of its own.
    """

    def __init__(self):
        self._start, self._running, self._usual = workers._Forker, {}, None

    def expect_todays_variables(self):
        self._usual = _variables()

    def __call__(self, env, *, with_torch):
        if env or _variables() != self._usual:
            return self._start(env, with_torch=with_torch)
        if with_torch not in self._running or self._running[with_torch]._process.poll() is not None:
            self._running[with_torch] = self._start(env, with_torch=with_torch)
        return _Lent(self._running[with_torch])

    def end(self):
        for server in self._running.values():
            server.end()


class _Lent:
    def __init__(self, server):
        self.fork = server.fork

    def end(self):
        """Its owner ends it."""


def _variables():
    return {name: value for name, value in os.environ.items() if not name.startswith(_OF_ONE_TEST)}
