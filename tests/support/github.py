"""Stand-ins for GitHub: its comments API on the loopback interface, and a runner for action.yml."""

import json
import os
import re
import subprocess
import sys
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

import yaml

from support import ROOT

TOKEN = "the-workflows-token"
ISSUES = "/repos/team/project/issues"
BOT = {"login": "github-actions[bot]", "type": "Bot"}
ACTION = yaml.safe_load((ROOT / "action.yml").read_text())


def job_environment():
    outside = {name: value for name, value in os.environ.items() if not name.startswith(("GITHUB_", "PYTEST_"))}
    return outside | {
        "PYTHONDONTWRITEBYTECODE": "",  # each job has a new clone, so the plugin need not be compiled again
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",  # the development tools' plugins are slow to load
        "PYTEST_PLUGINS": "pytest_evalcontract.plugin,pytest_benchmark.plugin",
    }


def uploaded_by_default(report):
    """The files of a report folder that the action uploads. It has the page written there, as report.html."""
    (step,) = (step for step in ACTION["runs"]["steps"] if step["id"] == "upload")
    outputs = {"report": str(report), "rows": ""}
    return _files_at(
        re.sub(r"\$\{\{ steps.gate.outputs.(\w+) \}\}", lambda name: outputs[name[1]], step["with"]["path"])
    )


def _files_at(patterns):
    """As actions/upload-artifact reads its `path`: one pattern a line, and a folder stands for all that it holds."""
    places = [place for line in patterns.splitlines() if line for place in Path(line).parent.glob(Path(line).name)]
    return sorted(path for place in places for path in (place, *place.rglob("*")) if path.is_file())


class Api(HTTPServer):
    """Holds the comments of pull request 7."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.comments = []
        self.user = BOT  # whose token it is
        self.refusal = None  # the status of every write

    def add(self, body, user):
        self.comments.append({"id": len(self.comments), "body": body, "user": user})
        return self.comments[-1]

    def answer(self, method, url, content):
        if method != "GET" and self.refusal:
            return self.refusal, {}
        if (method, url.path) == ("GET", "/user"):
            return (403, {}) if self.user == BOT else (200, self.user)
        if (method, url.path) == ("GET", f"{ISSUES}/7/comments"):
            size, page = (int(parse_qs(url.query)[key][0]) for key in ("per_page", "page"))
            return 200, self.comments[size * (page - 1) : size * page]
        if (method, url.path) == ("POST", f"{ISSUES}/7/comments"):
            return 201, self.add(content["body"], self.user)
        if method == "PATCH" and (found := re.fullmatch(rf"{ISSUES}/comments/(\d+)", url.path)):
            self.comments[int(found[1])].update(content)
            return 200, self.comments[int(found[1])]
        return 404, {}


@contextmanager
def serving_api():
    with Api() as server:
        thread = threading.Thread(target=server.serve_forever, args=(0.01,))
        thread.start()
        try:
            yield server
        finally:
            server.shutdown()
            thread.join()


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        content = json.loads(self.rfile.read(int(self.headers["Content-Length"] or 0)) or "null")
        status, answer = 401, {}
        if self.headers["Authorization"] == f"Bearer {TOKEN}":
            status, answer = self.server.answer(self.command, urlsplit(self.path), content)
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(answer).encode())

    do_POST = do_PATCH = do_GET

    def log_message(self, *_):
        pass


class Job:
    """One use of the action. Its scripts are run, and of an upload the files are noted."""

    def __init__(self, workspace, temporary, api, event_name, event, sha, inputs):
        temporary.mkdir()
        self.workspace, self.temporary = workspace, temporary
        self.log, self.failed, self.uploaded = "", False, []
        self.cache_steps = []
        self.context = {"github.token": TOKEN, "runner.temp": str(temporary)}
        assert inputs.keys() <= ACTION["inputs"].keys()
        for name, declared in ACTION["inputs"].items():
            self.context[f"inputs.{name}"] = inputs.get(name, self._filled(declared["default"]))
        (temporary / "event.json").write_text(json.dumps(event))
        self.environment = job_environment() | {
            "no_proxy": "127.0.0.1",
            "RUNNER_TEMP": str(temporary),
            "GITHUB_ACTIONS": "true",
            "GITHUB_ACTION_PATH": str(ROOT),
            "GITHUB_API_URL": f"http://127.0.0.1:{api.server_port}",
            "GITHUB_EVENT_NAME": event_name,
            "GITHUB_EVENT_PATH": str(temporary / "event.json"),
            "GITHUB_OUTPUT": str(temporary / "output"),
            "GITHUB_REPOSITORY": "team/project",
            "GITHUB_RUN_ID": "1",
            "GITHUB_SERVER_URL": "https://github.invalid",
            "GITHUB_SHA": sha,
            "GITHUB_STEP_SUMMARY": str(temporary / "summary"),
            "GITHUB_WORKSPACE": str(workspace),
        }

    @property
    def summary(self):
        return (self.temporary / "summary").read_text()

    def output(self, name):
        return self._filled(ACTION["outputs"][name]["value"])

    def run(self, only=None):
        for step in ACTION["runs"]["steps"]:
            if only not in (None, step["id"]) or not self._is_due(step):
                continue
            if "run" in step:
                self._script(step)
            elif step["uses"].startswith("actions/cache/"):
                self.cache_steps.append((step["id"], self._filled(step["with"]["path"])))
            else:
                report = Path(self.context["steps.gate.outputs.report"])
                files = _files_at(self._filled(step["with"]["path"]))
                self.uploaded += [path.relative_to(report).as_posix() for path in files]
        return self

    def _filled(self, text):
        return re.sub(r"\$\{\{ (\S+) \}\}", lambda found: self.context[found[1]], text)

    def _is_due(self, step):
        if "if" not in step:
            return not self.failed
        terms = step["if"].removeprefix("${{ ").removesuffix(" }}").split(" && ")
        if terms[0] in ("!cancelled()", "always()"):
            del terms[0]
        elif self.failed:
            return False
        return all(
            (self.context.get(name, "") == text.strip("'")) == (operator == "==")
            for name, operator, text in map(str.split, terms)
        )

    def _script(self, step):
        outputs = self.temporary / "output"
        outputs.write_text("")
        result = subprocess.run(
            ["bash", "--noprofile", "--norc", "-eo", "pipefail", "-c", step["run"]],
            cwd=self.workspace / self._filled(step.get("working-directory", ".")),
            env=self.environment | {name: self._filled(text) for name, text in step["env"].items()},
            capture_output=True,
            text=True,
        )
        self.log += result.stdout + result.stderr
        self.failed |= result.returncode != 0
        for line in outputs.read_text().splitlines():
            name, _, value = line.partition("=")
            self.context[f"steps.{step['id']}.outputs.{name}"] = value
