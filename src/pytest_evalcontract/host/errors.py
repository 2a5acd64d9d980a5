"""The two ways in which evidence can be lacking, and the parts of a message that must not be published.

Such a part is marked inside the text, so the mark survives a prefix, a pickle and a file. The engine takes the marks
out when it makes a record.
"""

import importlib
import re
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from pytest_evalcontract.text.wording import missing_extra

_PACKAGE = Path(__file__).parents[1]
_START, _END = "\ufdd0", "\ufdd1"  # Unicode keeps these noncharacters for a program's own use
_UNPUBLISHED = re.compile(f"{_START}[^{_END}]*{_END}?")  # a message that was cut may lack the end
_WITHHELD = "[see the log, or changes/index.html]"
_ON_ROWS = "_evalcontract_on_rows"


class EvidenceError(Exception):
    """The evidence is missing or broken. The message gives the cause and, where there is one, the remedy."""


class NotMeasured(Exception):
    """This run cannot take the evidence (no GPU, say). That is no fault of the candidate, and no pass either."""


def require(module: str, extra: str) -> Any:
    """Import a module that one of our extras installs."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise EvidenceError(f"this {missing_extra(extra, error)}") from None


def unpublished(text: str) -> str:
    """Marks a part of a message that may quote rows or answers. It reaches only the log and `changes/`."""
    return f"{_START}{in_full(text)}{_END}" if text else ""


def in_full(message: str) -> str:
    return message.replace(_START, "").replace(_END, "")


def published(message: str) -> str:
    return in_full(_UNPUBLISHED.sub(_WITHHELD, message))


@contextmanager
def on_rows() -> Iterator[None]:
    """Goes around others' code that answers or judges rows. `describe_error` marks the text of what it raises."""
    try:
        yield
    except BaseException as error:
        vars(error)[_ON_ROWS] = True
        raise


def describe_error(error: BaseException) -> str:
    """One of ours as it is; any other with its type, and the last line of the user's code that it came through."""
    if isinstance(error, EvidenceError):
        return str(error)
    frames = [
        frame
        for frame in traceback.extract_tb(error.__traceback__)
        if not Path(frame.filename).is_relative_to(_PACKAGE)
        and not any(part in frame.filename for part in ("site-packages", "<frozen", "/lib/python3"))
    ]
    place = f" ({Path(frames[-1].filename).name}:{frames[-1].lineno})" if frames else ""
    text = str(error)[:2000]
    return f"{type(error).__name__}: {unpublished(text) if _ON_ROWS in vars(error) else text}{place}"
