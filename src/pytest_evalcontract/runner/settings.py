"""Pytest's options as the settings of a run."""

import tempfile
import uuid
from pathlib import Path
from typing import Literal

import pytest

from pytest_evalcontract.contract.reading import resolve_path
from pytest_evalcontract.host.files import INI_FILES
from pytest_evalcontract.host.run import Run

from . import benchmarks
from .distributed import handed_over

_PATH_OPTIONS = ("--eval-report", "--eval-html", "--eval-replay", "--eval-cache")


def path_option(config: pytest.Config, name: str) -> Path | None:
    value = getattr(config.option, name)
    return None if value is None else resolve_path(config.invocation_params.dir, value)


def run_of(config: pytest.Config) -> Run:
    given = handed_over(config)
    root = Path(given["root"]) if given else _root(config)
    job = given.get("job") or uuid.uuid4().hex[:12]
    scratch = Path(tempfile.gettempdir(), f"evalcontract-{job}")
    return Run(
        root=root,
        report=Path(given["report"]) if given else path_option(config, "eval_report") or root / "evalcontract-report",
        scratch=scratch / uuid.uuid4().hex[:8] if given else scratch,
        job=job,
        replay=path_option(config, "eval_replay"),
        other_cache=path_option(config, "eval_cache"),
        resume=config.option.eval_resume,
        trial_rows=_trial_rows(config.option.eval_rows),
        protect=config.option.eval_protect,
        allow_noisy=config.option.eval_allow_noisy,
        wants_page=config.option.eval_html is not None,
        clock=benchmarks.clock(config),
        no_timing=benchmarks.why_off(config),
    )


def _trial_rows(word: str | None) -> int | Literal["failed"] | None:
    if word is None:
        return None
    if word == "failed":
        return "failed"
    if not (word.isdecimal() and int(word)):
        raise pytest.UsageError(f"--eval-rows takes a number above 0, or `failed`, not {word!r}")
    return int(word)


def _root(config: pytest.Config) -> Path:
    """Pytest picks its rootdir before it knows our options, and takes a path that follows one for a test path."""
    here, words = config.invocation_params.dir, [str(word) for word in config.invocation_params.args]
    for flag, value in zip(words, words[1:], strict=False):  # noqa: RUF007
        outside = (
            flag in _PATH_OPTIONS
            and not resolve_path(here, value).is_relative_to(here)
            and resolve_path(here, value).exists()
        )
        if outside and not (config.inipath and here.is_relative_to(config.inipath.parent)):
            if any((folder / name).is_file() for folder in (here, *here.parents) for name in INI_FILES):
                raise pytest.UsageError(
                    f"write {flag}={value}: pytest took that path for the project, and missed its settings"
                )
            return here
    return config.rootpath
