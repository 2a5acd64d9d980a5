import gc
import os
from pathlib import Path

import pytest
from hypothesis import settings

from pytest_evalcontract.host import children

from support import warm
from support.engine import forget_modules_under
from support.project import Project

# Idle threads of NumPy and torch would spin, on the core that the other test process needs.
os.environ.update(OPENBLAS_THREAD_TIMEOUT="4", OMP_WAIT_POLICY="PASSIVE")
settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")
# Plugins that come with the test tools. Loading them would add up to a second to every inner run.
UNUSED_PLUGINS = ("anyio", "hypothesispytest", "platformdirs", "zarr")
# These folders test values and rules, to which an inner pytest adds nothing but three quarters of the time.
ABOUT_THE_ENGINE = ("data", "experiments", "metrics", "rules")


@pytest.fixture
def project(request, pytester, monkeypatch, servers):
    for name in ("GITHUB_ACTIONS", "EVALCONTRACT_NESTED", "PYTEST_XDIST_WORKER"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("PYTEST_ADDOPTS", " ".join(f"-p no:{name}" for name in UNUSED_PLUGINS))
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")
    monkeypatch.setattr("sys.dont_write_bytecode", True)  # tests rewrite modules within one second
    gc.freeze()  # each inner pytest ends with a full collection, which would search torch and every earlier test
    monkeypatch.setattr("pytest_evalcontract.systems.workers._Forker", servers)
    servers.expect_todays_variables()
    monkeypatch.setattr("pytest_evalcontract.host.children.close", warm.end_children_and_keep_the_warden)
    return Project(pytester, prefers_engine=request.path.parent.name in ABOUT_THE_ENGINE)


@pytest.fixture(scope="session")
def servers():
    shared = warm.SharedServers()
    yield shared
    shared.end()
    children.close()


@pytest.fixture(autouse=True, scope="session")
def _libraries_stay_loaded(tmp_path_factory):
    """Pytester forgets every module that a run imported. Only a project's own may go: torch cannot load twice."""
    projects = tmp_path_factory.getbasetemp()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("_pytest.pytester.SysModulesSnapshot.restore", lambda snapshot: forget_modules_under(projects))
        warm.remember_the_machine(patch)
        yield


@pytest.fixture
def samples():
    if not os.environ.get("EVALCONTRACT_SAMPLES"):
        pytest.skip("EVALCONTRACT_SAMPLES is not set")
    return Path(os.environ["EVALCONTRACT_SAMPLES"])
