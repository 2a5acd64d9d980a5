"""Keeps the environment's secrets out of what is reported."""

import os
import re
from collections.abc import Mapping
from typing import Any

from .errors import MARKS

_SECRET_NAME = re.compile(r"KEY|TOKEN|SECRET|PASSW|CREDENTIAL|(^|_)(AUTH|PAT|DSN)($|_)", re.IGNORECASE)
_URL_PASSWORD = re.compile(rf"(?<=://)[^/\s:@{MARKS}]*:[^/\s@{MARKS}]+(?=@)")
_SECRET_FLAG = re.compile(
    rf"(--?[\w-]{{0,40}}(?:api[-_]?key|token|secret|password)[= ])[^\s`{MARKS}]{{8,}}", re.IGNORECASE
)
_SHORTEST = 8  # shorter values are switches and numbers, and would blank out ordinary words
_MASK = "[redacted]"


def redact(value: Any, also: Mapping[str, str] | None = None) -> Any:
    """Text, or JSON-like values, without the value of any variable whose name marks it as a secret."""
    variables = [*os.environ.items(), *(also or {}).items()]
    secrets = {text for name, text in variables if len(text) >= _SHORTEST and _SECRET_NAME.search(name)}
    return _without(value, sorted(secrets, key=len, reverse=True))


def _without(value: Any, secrets: list[str]) -> Any:
    if isinstance(value, dict):
        return {key: _without(item, secrets) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_without(item, secrets) for item in value]
    if isinstance(value, str):
        for secret in secrets:
            value = value.replace(secret, _MASK)
        value = _SECRET_FLAG.sub(rf"\1{_MASK}", value)
        return _URL_PASSWORD.sub(_MASK, value).encode(errors="backslashreplace").decode()
    return value
