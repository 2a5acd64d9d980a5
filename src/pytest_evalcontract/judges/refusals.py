"""A server's refusal of a call, in the many shapes that servers give it, and the form of request to try after one."""

import json
import re
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from email.utils import parsedate_to_datetime
from typing import Any, Literal, Self

_LIMIT_KEYWORDS = ("minimum", "maximum", "maxLength")
_REFUSES_MAX_TOKENS = re.compile(
    r"max_completion_tokens|max_tokens.{0,80}(not supported|not permitted)|unsupported.{0,80}max_tokens", re.IGNORECASE
)
_REFUSES_SCHEMA = re.compile(r"schema|response_format|\bminimum\b|maxLength", re.IGNORECASE)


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


@dataclass(frozen=True)
class Dialect:
    """How one server wants to be asked. The defaults are tried first. The cache's key does not depend on it."""

    # The older name comes first: a server that lacks it says so, while some ignore the newer one in silence.
    token_limit: Literal["max_tokens", "max_completion_tokens"] = "max_tokens"
    takes_temperature: bool = True
    reply_format: Literal["schema", "schema without limits", "any object"] = "schema"

    def arguments(self, question: dict[str, Any], max_tokens: int) -> dict[str, Any]:
        """The arguments of the chat completion that asks `question`."""
        arguments = question | {self.token_limit: max_tokens}
        if self.takes_temperature:
            arguments["temperature"] = 0
        if self.reply_format == "schema without limits":
            wrapper = question["response_format"]["json_schema"]
            plain = wrapper | {"schema": _without_limits(wrapper["schema"])}
            arguments["response_format"] = {"type": "json_schema", "json_schema": plain}
        elif self.reply_format == "any object":
            arguments["response_format"] = {"type": "json_object"}
        return arguments

    def after_refusal(self, error: str) -> Self | None:
        """The dialect without the part that the server's error names, or None if it names none.

        Servers share no field for this, so the whole text of the error is searched.
        """
        if self.token_limit == "max_tokens" and _REFUSES_MAX_TOKENS.search(error):
            return replace(self, token_limit="max_completion_tokens")
        if self.takes_temperature and "temperature" in error.lower():
            return replace(self, takes_temperature=False)
        if self.reply_format != "any object" and _REFUSES_SCHEMA.search(error):
            return replace(
                self, reply_format="schema without limits" if self.reply_format == "schema" else "any object"
            )
        return None


def _without_limits(schema: dict[str, Any]) -> dict[str, Any]:
    plain = {keyword: value for keyword, value in schema.items() if keyword not in _LIMIT_KEYWORDS}
    if "properties" in schema:
        plain["properties"] = {name: _without_limits(inner) for name, inner in schema["properties"].items()}
    return plain
