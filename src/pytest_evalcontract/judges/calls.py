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

from .refusals import Dialect, Refusal, error_in, requested_wait
from .replies import NoVerdict
from .truncation import is_too_few, lengthen, may_fill_a_window, prompt_tokens
from .usage import tokens_in

_FAILURES_IN_A_ROW = 8
_LONGEST_WAIT_SECONDS = 120  # the longest `Retry-After` that the client waits for
_BAD_REQUEST = (400, 422)
_PROBE_REPLY_TOKENS = 16  # only the count of the prompt's tokens is read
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
        self._dialect = Dialect()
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
        """The server's answer to the whole question, parsed but not yet trusted."""
        try:
            completion = await self._ask(question, self._judge.max_tokens)
            self._failures, self._has_answered = 0, True
            await self._require_whole_prompt(question, completion)
        except (self._openai.APITimeoutError, TimeoutError):
            raise self._count_failure(f"no answer within {self._judge.timeout_seconds:g} s") from None
        except self._openai.APIConnectionError:
            cause = f"cannot reach {self._endpoint.base_url}"
            raise self._count_failure(cause, hopeless=not self._has_answered) from None
        except Refusal as refusal:
            raise self._explain(refusal) from None
        return completion

    async def _require_whole_prompt(self, question: dict[str, Any], completion: Any) -> None:
        count = prompt_tokens(completion)
        if count is None:
            return
        if is_too_few(count, question) or (may_fill_a_window(count) and await self._reads_no_more(question, count)):
            raise NoVerdict(
                f"the server cut the prompt to {count:,} tokens, so the judge did not see all of the row; "
                "give the model a longer context (in Ollama, OLLAMA_CONTEXT_LENGTH)"
            )

    async def _reads_no_more(self, question: dict[str, Any], count: int) -> bool:
        """Whether a longer prompt gets no larger count of tokens."""
        try:
            longer = prompt_tokens(await self._ask(lengthen(question), _PROBE_REPLY_TOKENS))
        except Refusal as refusal:
            if refusal.code in _BAD_REQUEST:
                return False  # this server refuses a prompt that is too long, rather than cutting it
            raise
        if longer is None or longer > count:
            return False
        # Some versions of Ollama add a model's thinking to the count, so only calls with equally short replies compare.
        return longer <= (prompt_tokens(await self._ask(question, _PROBE_REPLY_TOKENS)) or count)

    async def _ask(self, question: dict[str, Any], max_tokens: int) -> Any:
        """Asks in one dialect after another, while the server names a part that it refuses."""
        self.counts["calls"] += 1
        dialect = first = self._dialect
        while True:
            try:
                completion = await self._post(dialect.arguments(question, max_tokens))
                break
            except Refusal as refusal:
                simpler = dialect.after_refusal(str(refusal.body)) if refusal.code in _BAD_REQUEST else None
                if simpler is None:
                    raise
                dialect = simpler
        # Kept only once it has worked, so that an error which merely quotes a row changes nothing for other rows.
        if dialect != first:
            self._dialect = dialect
        self.counts.update(tokens_in(completion))
        return completion

    async def _post(self, arguments: dict[str, Any]) -> Any:
        create = self.client.chat.completions.with_raw_response.create
        # The client's timeout is for each read, so a server that trickles would hold it for ever.
        deadline = (self._judge.timeout_seconds + _LONGEST_WAIT_SECONDS) * (self._judge.retries + 1)
        try:
            async with asyncio.timeout(deadline):
                answer = await create(model=self._endpoint.model, **arguments)
        except self._openai.APIStatusError as error:
            retries = int(error.request.headers.get("x-stainless-retry-count", 0))
            wait_seconds = requested_wait(error.response.headers)
            raise Refusal(error.status_code, error.body, retries=retries, wait_seconds=wait_seconds) from None
        try:
            completion = parse_json(answer.text)
        except json.JSONDecodeError:
            cause = "the answer is not JSON; check `base_url`" if answer.text.strip() else "the answer is empty"
            raise self._count_failure(cause) from None
        if reported := error_in(completion):
            raise Refusal(200, reported)
        return completion

    def _explain(self, refusal: Refusal) -> NoVerdict:
        if refusal.code in (401, 403):
            variable = self._endpoint.api_key_env
            cause = f"the key in {variable} was refused" if variable else "it wants a key; set `api_key_env`"
            if refusal.code == 403:  # a good key may still be barred from a model or a region
                cause += "; the server says"
                return self._count_failure(f"{refusal.headline}: {cause}", refusal.message, hopeless=True)
            return self._count_failure(f"{refusal.headline}: {cause}", hopeless=True)
        if refusal.wait_seconds > _LONGEST_WAIT_SECONDS:
            cause = f"the server asks for a wait of {refusal.wait_seconds:,.0f} s, so run again after that"
            return self._count_failure(f"{refusal.headline}: {cause}", refusal.message, hopeless=True)
        return self._count_failure(refusal.headline, refusal.message, hopeless=refusal.code == 404)

    def _count_failure(self, cause: str, said: str = "", *, hopeless: bool = False) -> NoVerdict:
        self._failures += 1
        is_unusable = hopeless or self._failures >= _FAILURES_IN_A_ROW
        return Unusable(cause, said) if is_unusable else NoVerdict(cause, said)
