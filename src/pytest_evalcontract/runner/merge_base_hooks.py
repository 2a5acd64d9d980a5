"""Which candidates the hooks supplied at an earlier commit.

A hook may look at any file, so the only way to know is to call it there. This module starts a pytest in a checkout of
the commit, and is also the plugin that asks the question in that pytest.
"""

import json
import os
import sys
from pathlib import Path
from typing import Any

import pytest

from pytest_evalcontract.host import commands
from pytest_evalcontract.host.checkouts import Checkout

_CONTRACT = "EVALCONTRACT_ASKED_CONTRACT"
_ANSWER = "EVALCONTRACT_ANSWER_FILE"
_SECONDS = 300


def candidates_at(config: pytest.Config, checkout: Checkout, contract: Path) -> dict[str, Any]:
    """Raises EvidenceError. The hook gets today's options and environment, by which it may choose as well."""
    answer = checkout.top.with_name("candidates.json")
    origin, top = str(checkout.origin), str(checkout.top)
    arguments = [_moved(str(word), checkout) for word in config.invocation_params.args]
    argv = [sys.executable, "-m", "pytest", "-p", __name__, *arguments, str(checkout.place(contract))]
    env = checkout.env(os.environ, {}) | {_CONTRACT: str(checkout.place(contract)), _ANSWER: str(answer)}
    answer.unlink(missing_ok=True)
    commands.run(argv, checkout.place(config.invocation_params.dir), env, _SECONDS)
    text = answer.read_text("utf-8")
    for spelling in (str(checkout.top.resolve()), top):
        text = text.replace(json.dumps(spelling)[1:-1], json.dumps(origin)[1:-1])
    return dict(json.loads(text))


def _moved(argument: str, checkout: Checkout) -> str:
    """The argument, with the checkout's counterpart of a path in the working tree."""
    option, equals, value = argument.partition("=") if argument.startswith("-") else ("", "", argument)
    if not value.startswith(os.sep):
        return argument
    return f"{option}{equals}{checkout.place(Path(value))}"


@pytest.hookimpl(tryfirst=True)
def pytest_sessionstart(session: pytest.Session) -> None:
    """Answers, and ends the session before it collects or writes anything."""
    contract = Path(os.environ[_CONTRACT])
    supplied: dict[str, Any] = {}
    for result in session.gethookproxy(contract).pytest_evalcontract_candidates(config=session.config, path=contract):
        supplied |= {name: dict(entry) for name, entry in result.items()}
    Path(os.environ[_ANSWER]).write_text(json.dumps(supplied, default=os.fspath), "utf-8")
    pytest.exit("the hooks have answered", returncode=0)
