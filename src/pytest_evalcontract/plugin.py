"""The entry point. Every pytest run imports this, so it imports the rest only when asked to."""

import gc
import os
import platform
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import pytest

from . import hookspec

_NEED_THE_SWITCH = (
    "--eval-report",
    "--eval-html",
    "--eval-allow-",
    "--eval-baseline",
    "--eval-protect",
    "--eval-replay",
    "--eval-resume",
    "--eval-cache",
    "--eval-rows",
)
_ONLY_LOOKING = (
    "collectonly",
    "setuponly",
    "setupplan",
    "showfixtures",
    "show_fixtures_per_test",
    "cacheshow",
    "help",
    "markers",
)
_MARKERS = (
    "evalcontract: an item of an evaluation contract",
    "eval_health: a health check of a contract",
    "eval_constraint: a constraint or check of a contract",
    "eval_measurement: a metric or measurement of a contract",
    "cuda: needs a CUDA GPU",
)


def pytest_addhooks(pluginmanager: pytest.PytestPluginManager) -> None:
    pluginmanager.add_hookspecs(hookspec)


def pytest_addoption(parser: pytest.Parser) -> None:
    add = parser.getgroup("evalcontract", "evaluation contracts").addoption
    add("--eval-contract", action="store_true", help="Run task.yaml and validation.yaml contracts as tests.")
    add("--eval-report", metavar="DIR", help="Folder for the reports. Default: evalcontract-report under the rootdir.")
    add("--eval-html", metavar="FILE", help="Also write the report as one HTML page (needs the `html` extra).")
    add("--eval-allow-incomplete", action="store_true", help="Exit with 0 if checks were not run, but none failed.")
    add("--eval-allow-noisy", action="store_true", help="Judge an experiment although its baseline is noisy.")
    add("--eval-baseline", metavar="REV", help="Take each contract's baseline from this git revision.")
    add("--eval-protect", metavar="REV", help="Fail a contract whose rules differ from those at the merge base of REV.")
    add(
        "--eval-accept-rules",
        metavar="DIGEST",
        action="append",
        default=[],
        help="Let one reviewed change past --eval-protect. May be repeated.",
    )
    add("--eval-replay", metavar="DIR", help="Score the predictions saved in this report folder; run no system.")
    add("--eval-resume", action="store_true", help="Continue each system's latest run, and ask only for the rest.")
    add("--eval-cache", metavar="DIR", help="Where kept answers and judges' replies go. Default: the report folder.")
    add(
        "--eval-rows", metavar="ROWS", help="Try only so many rows, or with `failed` those last listed. It cannot pass."
    )
    parser.addini("evalcontract_paths", type="paths", default=[], help="Folders of contracts that are always required.")


@pytest.hookimpl(tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config) -> None:
    """A broken conftest.py or a mistyped flag ends the run before it starts. No older report may outlive that."""
    options = early_config.known_args_namespace
    if options.eval_contract and not _is_nested() and _gives_verdict(options):
        from .report.places import remove_if_free

        folder = Path(options.eval_report or early_config.rootpath / "evalcontract-report")
        remove_if_free(folder, Path(options.eval_html) if options.eval_html else None)


def pytest_configure(config: pytest.Config) -> None:
    for marker in _MARKERS:
        config.addinivalue_line("markers", marker)
    if not config.option.eval_contract:
        # Options in an ini file wait for the switch; typed without it, they would give a green that checked nothing.
        for word in map(str, config.invocation_params.args):
            if word.startswith(_NEED_THE_SWITCH):
                raise pytest.UsageError(f"{word.partition('=')[0]} has no effect without --eval-contract")
    elif platform.system() == "Windows":
        raise pytest.UsageError("--eval-contract does not support Windows; run it under WSL, Linux or macOS")
    elif not _is_nested():
        with _garbage_collection_paused(), _assertion_rewriting_paused(config):
            from .runner.session import ContractSession
        config.pluginmanager.register(ContractSession(config, _gives_verdict(config.option)), "evalcontract-session")


@contextmanager
def _garbage_collection_paused() -> Iterator[None]:
    """Importing makes many objects and no garbage, so searching them meanwhile would only cost time."""
    was_enabled, is_first_import = gc.isenabled(), f"{__package__}.runner.session" not in sys.modules
    gc.disable()
    try:
        yield
    finally:
        if is_first_import and _is_pytests_own_process():
            # Modules live as long as the process. Searching them again, and at its exit, takes a third of a small gate.
            gc.freeze()
        if was_enabled:
            gc.enable()


def _is_pytests_own_process() -> bool:
    """A program that calls `pytest.main` goes on afterwards, and keeps its garbage collector as it was."""
    return "pytest" in Path(sys.argv[0]).parts[-2:]


@contextmanager
def _assertion_rewriting_paused(config: pytest.Config) -> Iterator[None]:
    """To rewrite a plugin's asserts, pytest compiles it anew in each fresh environment: a quarter of a small gate."""
    hook: object = config.pluginmanager.rewrite_hook
    lifted = [(place, finder) for place, finder in enumerate(sys.meta_path) if finder is hook]
    for _, finder in lifted:
        sys.meta_path.remove(finder)
    try:
        yield
    finally:
        for place, finder in lifted:
            sys.meta_path.insert(place, finder)


def pytest_report_header(config: pytest.Config) -> str | None:
    if config.option.eval_contract and _is_nested():
        return (
            "evalcontract: no contract is run, because EVALCONTRACT_NESTED=1 says that a contract started this pytest"
        )
    return None


def _gives_verdict(options: object) -> bool:
    return not any(getattr(options, name, None) for name in _ONLY_LOOKING)


def _is_nested() -> bool:
    return os.environ.get("EVALCONTRACT_NESTED") == "1"


@pytest.fixture
def eval_latency(request: pytest.FixtureRequest) -> Callable[..., float]:
    """`eval_latency(fn, *, baseline=None, max_ms=None, tolerance=None)` times `fn()` and asserts on it."""
    from .runner.latency import LatencyFixture

    return LatencyFixture(request)
