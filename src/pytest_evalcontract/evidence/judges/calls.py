"""Calls to one OpenAI-compatible endpoint, and the care of its key."""

import asyncio
import json
import os
import re
from collections import Counter
from collections.abc import Iterable
from typing import Any

from pytest_evalcontract.contract.task.schema import Endpoint, Judge
from pytest_evalcontract.host.errors import EvidenceError, require
from pytest_evalcontract.text.strict_json import parse_json

from .replies import NoVerdict

_FAILURES_IN_A_ROW = 8
_LONGEST_BACKOFF_SECONDS = 60
_KEY_PIECE = 8  # servers also echo a key's start or end


class Unusable(NoVerdict):
    """Further calls to this endpoint would fail too."""


def api_key(endpoint: Endpoint) -> str | None:
    if endpoint.api_key_env is None:
        return None
    key = os.environ.get(endpoint.api_key_env, "").strip()
    if not key:
        raise EvidenceError(f"the judge `{endpoint.model}` needs its key in {endpoint.api_key_env}, which is not set")
    if not re.fullmatch(r"[!-~]+", key):
        raise EvidenceError(f"{endpoint.api_key_env} cannot be a key: it holds a space, a line break or non-ASCII text")
    return key


def without_keys(text: str, keys: Iterable[str]) -> str:
    """A server's text as one line that can be encoded, less every word that holds a part of a key."""
    pieces = {key[start : start + _KEY_PIECE] for key in keys for start in range(max(1, len(key) - _KEY_PIECE + 1))}
    words = ("[key]" if any(piece in word for piece in pieces) else word for word in text.split())
    return " ".join(words).encode(errors="replace").decode()


class Caller:
    """The client retries and times out; this counts its calls, and tells when to give the endpoint up."""

    def __init__(self, judge: Judge, endpoint: Endpoint, key: str | None) -> None:
        self._openai = openai = require("openai", "judge")
        self._judge, self._endpoint = judge, endpoint
        self._sampling = {"temperature": 0}
        self._failures, self._has_answered = 0, False
        self.counts: Counter[str] = Counter()
        # The client would add these from OPENAI_* variables, which were not set for this endpoint.
        custom = [line.partition(":")[0].strip() for line in os.environ.get("OPENAI_CUSTOM_HEADERS", "").split("\n")]
        ambient = [name for name in ("OpenAI-Organization", "OpenAI-Project", *custom) if name]
        key = key or "no-key"
        headers = {name: openai.Omit() for name in ambient if name.lower() != "authorization"}
        self.client = openai.AsyncOpenAI(
            base_url=endpoint.base_url,
            api_key=key,
            default_headers=headers | {"Authorization": f"Bearer {key}"},
            max_retries=judge.retries,
            timeout=judge.timeout_seconds,
        )

    async def complete(self, question: dict[str, Any]) -> Any:
        """The server's answer, parsed but not yet trusted."""
        self.counts["calls"] += 1
        try:
            text = await self._post(question)
        except (self._openai.APITimeoutError, TimeoutError):
            raise self._failed(f"no answer within {self._judge.timeout_seconds:g} s") from None
        except self._openai.APIConnectionError:
            raise self._failed(f"cannot reach {self._endpoint.base_url}", hopeless=not self._has_answered) from None
        except self._openai.APIStatusError as error:
            raise self._refused(error.status_code, error.body) from None
        try:
            completion = parse_json(text)
        except json.JSONDecodeError:
            raise self._failed("the answer is not JSON; check `base_url`") from None
        self._failures, self._has_answered = 0, True
        match completion:
            case {"usage": {"prompt_tokens": int(read), "completion_tokens": int(written)}}:
                self.counts.update(input_tokens=read, output_tokens=written)
        return completion

    async def _post(self, question: dict[str, Any]) -> str:
        create, sampling = self.client.chat.completions.with_raw_response.create, self._sampling
        # The client's timeout is for each read, so a server that trickles would hold it for ever.
        deadline = (self._judge.timeout_seconds + _LONGEST_BACKOFF_SECONDS) * (self._judge.retries + 1)
        try:
            async with asyncio.timeout(deadline):
                answer = await create(
                    model=self._endpoint.model, max_completion_tokens=self._judge.max_tokens, **sampling, **question
                )
        except self._openai.BadRequestError as error:
            if not sampling or error.param != "temperature":
                raise
            self._sampling = {}  # reasoning models take none
            return await self._post(question)
        return str(answer.text)

    def _refused(self, status: int, body: Any) -> NoVerdict:
        if status in (401, 403):
            variable = self._endpoint.api_key_env
            cause = f"the key in {variable} was refused" if variable else "it wants a key; set `api_key_env`"
            return self._failed(f"HTTP {status}: {cause}", hopeless=True)
        retried = f" after {self._judge.retries} retries" if status == 429 or status >= 500 else ""
        said = body.get("message") if isinstance(body, dict) else body
        return self._failed(f"HTTP {status}{retried}: {said or 'no message'}", hopeless=status == 404)

    def _failed(self, cause: str, *, hopeless: bool = False) -> NoVerdict:
        self._failures += 1
        return Unusable(cause) if hopeless or self._failures >= _FAILURES_IN_A_ROW else NoVerdict(cause)
