"""A run without pytest's session. Loading, checks, verdict and reports are the product's own; only the loop is here."""

import importlib
import io
import os
import re
import sys
import warnings
from contextlib import ExitStack, redirect_stderr, redirect_stdout
from functools import cache
from types import SimpleNamespace

import pytest

from pytest_evalcontract import plugin
from pytest_evalcontract.host import children
from pytest_evalcontract.report import store
from pytest_evalcontract.report.text import printable
from pytest_evalcontract.runner import settings
from pytest_evalcontract.runner.catalog import Catalog
from pytest_evalcontract.runner.conclusion import Conclusion, provenance_of
from pytest_evalcontract.runner.nodes import gate_message

_FOR_PYTEST = re.compile(r"conftest\.py|test_.*\.py|.*_test\.py|.*\.ini|pyproject\.toml|\.?pytest\.toml|setup\.cfg")
_libraries = {}  # the modules that are known to be no project's


class Log(list):
    """Stands in for pytest's terminal reporter."""

    def write_line(self, line, **markup):
        self.append(line)

    def write_sep(self, character, title):
        self.append(f"{character * 3} {title} {character * 3}")


def suffices(root, args):
    """Whether neither the project nor the arguments hold anything that only pytest reads."""
    are_ours = all(str(word).startswith("--eval-") and "=" in str(word) for word in args)
    return are_ours and not any(_FOR_PYTEST.fullmatch(path.name) for path in root.rglob("*"))


def evaluate(root, args):
    """Gives the exit code and the log of the contracts under `root`. As pytest's does, it has prints and warnings."""
    assert not any(root.rglob("conftest.py")), "a project with hooks or fixtures needs pytest: use `run`"
    importlib.invalidate_caches()
    printed = io.StringIO()
    with redirect_stdout(printed), redirect_stderr(printed), warnings.catch_warnings(record=True) as warned:
        code, log = _evaluate(root, args)
    warned = [f"{warning.category.__name__}: {warning.message}" for warning in warned]
    return code, "\n".join([*printed.getvalue().splitlines(), *warned, *log])


def _evaluate(root, args):
    config, log = _config(root, args), Log()
    run, page = settings.run_of(config), settings.path_option(config, "eval_html")
    run.no_timing = None  # the clock is there, although pytest-benchmark's table is not
    with ExitStack() as undo:
        undo.callback(_forget_project, root, list(sys.path))
        undo.callback(children.close)
        undo.callback(run.close)
        undo.enter_context(store.reserved(run.report, page))
        catalog = Catalog(config, run)
        for path in _contracts(catalog):
            catalog.entry(path, config.hook)
        is_broken = any(entry.evaluation is None for entry in catalog.entries.values())
        catalog.add_deleted()
        assert catalog.entries, "the project has no contract"
        if not is_broken:  # pytest runs nothing after an error in collection
            for entry in catalog.entries.values():
                _carry_out(entry, log)
        conclusion = Conclusion(catalog, provenance_of(run, run.digests.take(), run.outputs, None), page)
        conclusion.publish()
    log += [gate_message(contract) for contract in conclusion.report.contracts if contract.status != "passed"]
    conclusion.summarize(log)
    return pytest.ExitCode.INTERRUPTED if is_broken else pytest.ExitCode(not conclusion.is_green), log


def _contracts(catalog):
    for place in catalog.places:
        paths = sorted(place.rglob("*")) if place.is_dir() else [place]
        for path in paths:
            hidden = any(part.startswith(".") and part != ".clio-coder" for part in path.relative_to(place).parts)
            if path.is_file() and not hidden and not path.is_relative_to(catalog.run.report) and catalog.wants(path):
                yield path


def _carry_out(entry, log):
    rules, evaluation = entry.rules, entry.evaluation
    log += map(printable, rules.problems)
    if rules.problems:
        return
    try:
        for name in rules.candidates:
            for check in (check for check in rules.checks if check.candidate == name):
                records = evaluation.records(name, check.id)
                entry.records += records
                if records[0].outcome not in ("passed", "skipped"):
                    log.append(printable(f"{check.file}:{check.line}: {name}: {records[0].message}"))
            if name not in evaluation.contract.yardsticks:
                evaluation.release(name)
    finally:
        for name in rules.candidates:
            evaluation.release(name)


def _config(root, args):
    """What the runner reads of pytest's Config."""
    parser, manager = _plugins()
    option = parser.parse(["--eval-contract", *map(str, args)])
    named = option.file_or_dir
    return SimpleNamespace(
        option=option,
        args=named or [str(root)],
        args_source=pytest.Config.ArgsSource.ARGS if named else pytest.Config.ArgsSource.INVOCATION_DIR,
        invocation_params=SimpleNamespace(dir=root, args=args),
        rootpath=root,
        inipath=None,
        getini=lambda name: [],
        pluginmanager=manager,
        hook=manager.hook,
    )


@cache
def _plugins():
    parser, manager = pytest.Parser(_ispytest=True), pytest.PytestPluginManager()
    plugin.pytest_addoption(parser)
    plugin.pytest_addhooks(manager)
    return parser, manager


def _forget_project(root, import_path):
    os.chdir(root)
    sys.path[:] = import_path
    forget_modules_under(root.parent)


def forget_modules_under(projects):
    for name, module in [entry for entry in list(sys.modules.items()) if _libraries.get(entry[0]) is not entry[1]]:
        if str(getattr(module, "__dict__", {}).get("__file__")).startswith(str(projects)):
            del sys.modules[name]
        else:
            _libraries[name] = module
