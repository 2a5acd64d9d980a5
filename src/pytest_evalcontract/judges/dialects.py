"""The forms of a request that servers differ on, and which form to try after a refusal.

Only what is sent changes. The question that keys the cache stays the same, and so does the check of every reply.
"""

import re
from dataclasses import dataclass, replace
from typing import Any, Literal, Self

_LIMIT_KEYWORDS = ("minimum", "maximum", "maxLength")
_REFUSES_MAX_TOKENS = re.compile(
    r"max_completion_tokens|max_tokens.{0,80}(not supported|not permitted)|unsupported.{0,80}max_tokens", re.IGNORECASE
)
_REFUSES_SCHEMA = re.compile(r"schema|response_format|\bminimum\b|maxLength", re.IGNORECASE)


@dataclass(frozen=True)
class Dialect:
    """How one server wants to be asked. The defaults are tried first."""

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
