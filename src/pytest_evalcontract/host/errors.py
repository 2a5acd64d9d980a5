"""The two ways in which evidence can be lacking, and the parts of a message that not everyone may read.

Such a part is marked inside the text, so the mark survives a prefix, a pickle and a file.

    mark           the report       the log          changes/
    quoted         unless private   unless private   unless private
    unpublished    no               yes              yes
    unlogged       no               no               yes
"""

import importlib
import re
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from pytest_evalcontract.text.wording import missing_extra

_PACKAGE = Path(__file__).parents[1]
_SHORT_CELL = 20
_ON_ROWS = "_evalcontract_on_rows"

# What a cell is of, where the column's name is not at hand. An answer counts as a label, since a right one is.
LABEL, ID, ANY_COLUMN = "\0label", "\0id", "\0any"

# Unicode keeps these noncharacters for a program's own use. A message that was cut may lack a closing one.
MARKS = "\ufdd0\ufdd1\ufdd2\ufdd3\ufdd4\ufdd5\ufdd6"
_ERROR, _ERROR_END, _ANSWER, _ANSWER_END, _CELL, _AFTER_COLUMN, _CELL_END = list(MARKS)
_UNPUBLISHED = re.compile(f"{_ERROR}(\n?)[^{_ERROR_END}]*{_ERROR_END}?")
_UNLOGGED = re.compile(f"{_ANSWER}[^{_ANSWER_END}]*{_ANSWER_END}?")
_QUOTED = re.compile(f"{_CELL}([^{_CELL_END}]*){_CELL_END}?")


class EvidenceError(Exception):
    """The evidence is missing or broken. The message gives the cause and, where there is one, the remedy."""

    def __str__(self) -> str:
        """With its cells as they are. To make it part of another message, use an f-string or `describe_error`."""
        return masked(format(self), lambda column: False)

    def __format__(self, spec: str) -> str:
        return format(super().__str__(), spec)


class NotMeasured(Exception):
    """This run cannot take the evidence (no GPU, say). That is no fault of the candidate, and no pass either."""


def require(module: str, extra: str) -> Any:
    """Import a module that one of our extras installs."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise EvidenceError(f"this {missing_extra(extra, error)}") from None


def quoted(value: object, *columns: str) -> str:
    """Marks what a message takes from these columns, so that it is masked if one of them is in `data.private`."""
    return _CELL + _AFTER_COLUMN.join([*columns, in_full(str(value))]) + _CELL_END


def quoted_cell(value: object, column: str) -> str:
    """The cell that a refusal is about. Only a word or a few numbers are published: more may be anyone's text."""
    text = str(value)
    is_phrase = len(text.split()) > 1 and any(map(str.isalpha, text))
    shown = quoted(text[:80], column)
    return unpublished(shown) if is_phrase or len(text) > _SHORT_CELL else shown


def unpublished(text: str) -> str:
    """Marks the text of an error that may quote rows or answers."""
    return _ERROR + _without(_ERROR + _ERROR_END, text) + _ERROR_END if text else ""


def unlogged(answers: str) -> str:
    """Marks answers, or a judge's reasons for them."""
    return _ANSWER + quoted(answers, LABEL) + _ANSWER_END


def masked(message: str, is_private: Callable[[str], bool]) -> str:
    def shown(found: re.Match[str]) -> str:
        *columns, value = found[1].split(_AFTER_COLUMN)
        return "(private)" if any(map(is_private, columns)) else value

    return _QUOTED.sub(shown, message)


def in_full(message: str) -> str:
    return _without(MARKS, masked(message, lambda column: False))


def logged(message: str) -> str:
    return in_full(_UNLOGGED.sub("[see changes/index.html]", message))


def published(message: str) -> str:
    return logged(_UNPUBLISHED.sub(lambda found: " " * len(found[1]) + "[see the log, or changes/index.html]", message))


def _without(marks: str, text: str) -> str:
    return re.sub(f"[{marks}]", "", text)


@contextmanager
def on_rows(*private_columns: str) -> Iterator[None]:
    """Goes around others' code that answers or judges rows. `describe_error` marks the text of what it raises.

    `private_columns`: those that the code is given even if they are private.
    """
    try:
        yield
    except BaseException as error:
        vars(error)[_ON_ROWS] = private_columns
        if hasattr(error, "pytrace"):  # of `pytest.fail` or `pytest.skip`, which pytest would report with its text
            raise EvidenceError(describe_error(error)) from None
        raise


def describe_error(error: BaseException) -> str:
    """One of ours as it is; any other with its type, and the last line of the user's code that it came through."""
    if isinstance(error, EvidenceError):
        return format(error)
    frames = [
        frame
        for frame in traceback.extract_tb(error.__traceback__)
        if not Path(frame.filename).is_relative_to(_PACKAGE)
        and not any(part in frame.filename for part in ("site-packages", "<frozen", "/lib/python3"))
    ]
    place = f" ({Path(frames[-1].filename).name}:{frames[-1].lineno})" if frames else ""
    text = str(error)[:2000]
    if text and (columns := vars(error).get(_ON_ROWS)) is not None:
        text = unpublished(quoted(text, *columns) if columns else text)
    return f"{type(error).__name__}: {text}{place}"
