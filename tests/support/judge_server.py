"""A scripted OpenAI-compatible server on loopback.

with JudgeServer(lambda request: scored(request, 4)) as server:
    ...  # base_url: server.url
"""

import json
import re
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, Self


@dataclass(frozen=True)
class Request:
    body: dict[str, Any]
    headers: dict[str, str]  # names in lower case

    @property
    def model(self) -> str:
        return self.body["model"]

    @property
    def row(self) -> dict[str, Any]:
        return json.loads(self.body["messages"][-1]["content"])

    @property
    def criteria(self) -> list[str]:
        if self.body["response_format"]["type"] == "json_object":
            return re.findall(r'"([^"]+)": NUMBER', self.body["messages"][0]["content"])
        return self.body["response_format"]["json_schema"]["schema"]["properties"]["scores"]["required"]


@dataclass(frozen=True)
class Answer:
    body: Any  # text is sent as it is, anything else as JSON
    status: int = 200
    retry_after: str | None = None  # without it, the client is told to retry at once


def said(content: Any, *, finish_reason: str = "stop", refusal: str | None = None, prompt_tokens: int = 10) -> Answer:
    text = content if content is None or isinstance(content, str) else json.dumps(content)
    message = {"role": "assistant", "content": text, "refusal": refusal}
    usage = {"prompt_tokens": prompt_tokens, "completion_tokens": 3, "total_tokens": prompt_tokens + 3}
    return Answer({"choices": [{"index": 0, "finish_reason": finish_reason, "message": message}], "usage": usage})


def scored(request: Request, score: Any, reason: str = "Scripted.", **how: Any) -> Answer:
    return said({"reason": reason, "scores": dict.fromkeys(request.criteria, score)}, **how)


def failed(status: int, message: str = "scripted failure", **fields: Any) -> Answer:
    return Answer({"error": {"message": message, **fields}}, status)


def by_reference(request: Request) -> Answer:
    """5 for a response that holds the reference, otherwise 1."""
    return scored(request, 5 if str(request.row["reference"]) in request.row["response"] else 1)


class JudgeServer(ThreadingHTTPServer):
    request_queue_size = 256

    def __init__(self, script: Callable[[Request], Answer] = by_reference) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.script = script
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.requests: list[Request] = []
        self.closing = threading.Event()  # a script that waits for this is a server that hangs

    def __enter__(self) -> Self:
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self.closing.set()
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    server: JudgeServer
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self) -> None:
        with suppress(ConnectionError, json.JSONDecodeError):  # a client that stops early hangs up mid-request
            super().handle()

    def do_POST(self) -> None:
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        request = Request(body, {name.lower(): value for name, value in self.headers.items()})
        self.server.requests.append(request)
        answer = self.server.script(request) if self.path == "/v1/chat/completions" else failed(404, "no such path")
        content = (answer.body if isinstance(answer.body, str) else json.dumps(answer.body)).encode()
        self.send_response(answer.status)
        self.send_header("content-type", "application/json")
        self.send_header("content-length", str(len(content)))
        if answer.retry_after:
            self.send_header("retry-after", answer.retry_after)
        else:
            self.send_header("retry-after-ms", "1")
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *_: Any) -> None:
        pass
