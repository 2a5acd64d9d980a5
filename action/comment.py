"""The action's last step: keeps one comment on the pull request up to date. It never decides the job's result."""

import json
import os
from collections.abc import Iterator
from http.client import HTTPException
from itertools import count
from pathlib import Path
from typing import Any
from urllib.error import HTTPError
from urllib.parse import quote
from urllib.request import Request, urlopen

PAGE = 100  # comments; the most that the API gives at once
TIMEOUT_SECONDS = 30


def main() -> None:
    pull_request = json.loads(Path(os.environ["GITHUB_EVENT_PATH"]).read_bytes()).get("pull_request")
    if not pull_request:
        return
    try:
        publish(pull_request["number"])
    except (OSError, HTTPException, ValueError) as error:
        if isinstance(error, HTTPError) and error.code in (403, 404):
            print("::notice::No comment was written. It needs `pull-requests: write`, which a fork's token lacks.")
        else:  # the error's own text may quote the token
            cause = f"status {error.code}" if isinstance(error, HTTPError) else type(error).__name__
            print(f"::warning::The comment could not be written ({cause}), so it may be out of date.")


def publish(number: int) -> None:
    repository = os.environ["GITHUB_REPOSITORY"]
    marker = f"<!-- evalcontract: {quote(os.environ['COMMENT_NAME'], safe='')} -->\n"
    summary = Path(os.environ["COMMENT_FILE"]).read_text(encoding="utf-8")
    run = f"{os.environ['GITHUB_SERVER_URL']}/{repository}/actions/runs/{os.environ['GITHUB_RUN_ID']}"
    content = {"body": f"{marker}{summary}\n\n[The run and its artifacts]({run})"}
    issues = f"/repos/{repository}/issues"
    for comment in comments(f"{issues}/{number}/comments"):
        if (comment.get("body") or "").startswith(marker) and is_ours(comment.get("user") or {}):
            call("PATCH", f"{issues}/comments/{comment['id']}", content)
            return
    call("POST", f"{issues}/{number}/comments", content)


def comments(path: str) -> Iterator[dict[str, Any]]:
    for page in count(1):
        found = call("GET", f"{path}?per_page={PAGE}&page={page}")
        yield from found
        if len(found) < PAGE:
            return


def is_ours(author: dict[str, Any]) -> bool:
    """Anyone can copy the marker, and could then edit a verdict that was written into their comment."""
    if author.get("type") == "Bot":
        return True
    try:
        return bool(author.get("login") == call("GET", "/user")["login"])
    except HTTPError:  # a workflow's own token is no user
        return False


def call(method: str, path: str, content: dict[str, str] | None = None) -> Any:
    headers = {"Accept": "application/vnd.github+json", "Content-Type": "application/json"}
    body = json.dumps(content).encode() if content else None
    request = Request(os.environ["GITHUB_API_URL"] + path, body, headers, method=method)
    request.add_unredirected_header("Authorization", f"Bearer {os.environ['COMMENT_TOKEN']}")
    with urlopen(request, timeout=TIMEOUT_SECONDS) as response:
        return json.load(response)


if __name__ == "__main__":
    main()
