"""A server's refusal of a call, read from the many shapes that servers give it."""

import json
import time
from collections.abc import Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import Any


class Refusal(Exception):
    """An error from the server, whether its HTTP status says so or only its body."""

    def __init__(self, status: int, body: Any, *, retries: int = 0, wait_seconds: float = 0) -> None:
        self.status, self.body = status, body
        self.retries = retries  # as many as were made, which may be fewer than were allowed
        self.wait_seconds = wait_seconds

    @property
    def code(self) -> int:
        """The status that it stands for. A gateway that has already sent 200 puts the true one in the body."""
        match self.body:
            case {"code": int(code)} if self.status == 200:
                return code
        return self.status

    @property
    def headline(self) -> str:
        text = f"HTTP {self.status}"
        if self.status == 200:
            text += " with an error" if self.code == 200 else f" with error {self.code}"
        if self.retries:
            text += f" after {self.retries} {'retry' if self.retries == 1 else 'retries'}"
        return text

    @property
    def message(self) -> str:
        return _message_in(self.body) or "no message"


def _message_in(body: Any) -> str:
    match body:
        case {"message": inner} | {"error": inner} | {"detail": inner} | [inner] if inner:
            return _message_in(inner)
        case str():
            return body
    return json.dumps(body) if body else ""


def error_in(answer: Any) -> Any:
    """The error that an answer with status 200 holds in place of a completion, if it holds one."""
    match answer:
        case {"error": error} if error:
            return error
        case {"choices": [{"finish_reason": "error", "error": error}]}:
            return error
        case {"object": "error"}:
            return answer
    return None


def requested_wait(headers: Mapping[str, str]) -> float:
    """The seconds that `Retry-After` asks for, as a number or as a date; 0 if it says neither."""
    text = headers.get("retry-after", "")
    with suppress(ValueError):
        return float(text)
    with suppress(ValueError, OverflowError):
        return parsedate_to_datetime(text).timestamp() - time.time()
    return 0
