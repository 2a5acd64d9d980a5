"""The two ways in which evidence can be lacking."""

import importlib
import traceback
from pathlib import Path
from typing import Any

from pytest_evalcontract.text.wording import missing_extra

_PACKAGE = Path(__file__).parents[1]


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
    return f"{type(error).__name__}: {str(error)[:2000]}{place}"
