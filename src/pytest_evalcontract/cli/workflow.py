"""The CI workflow that `evalcontract init --ci` writes."""

import json
import os
import re
from importlib import metadata
from pathlib import Path

from pytest_evalcontract.host.errors import EvidenceError
from pytest_evalcontract.host.files import write_whole

PLACES = {"github": ".github/workflows/evaluation.yml", "gitlab": ".gitlab-ci.yml"}
_TEMPLATES = Path(__file__).with_name("workflows")
_PLACEHOLDER = "OWNER/pytest-evalcontract@COMMIT"
_ON_GITHUB = re.compile(r"\w+://(?:[^/@]+@)?github\.com/([\w.-]+/[\w.-]+?)(?:\.git)?/?")
_LAST_STEPS = {
    "github": "Protect your main branch, and make `gate` a required status check.",
    "gitlab": 'Turn on "Pipelines must succeed".',
}


def write_workflow(folder: Path, service: str) -> str:
    """Returns what to tell the user."""
    _require_the_top(folder)
    path, template = folder / PLACES[service], _TEMPLATES / f"{service}.yml"
    if os.path.lexists(path):
        raise EvidenceError(f"nothing was written, as it would overwrite {path}; copy all of {template} into it")
    text = template.read_text("utf-8").replace(_PLACEHOLDER, _installed_from() or _PLACEHOLDER)
    write_whole({path: text})
    steps = ["List your dependencies and pytest-evalcontract[html], by its git URL, in requirements.txt."]
    if _PLACEHOLDER in text:
        steps.append("In the workflow, replace OWNER and COMMIT with where on GitHub you take the plugin from.")
    return "\n".join([f"wrote {path}", "", *steps, _LAST_STEPS[service]])


def _require_the_top(folder: Path) -> None:
    """A service ignores a workflow in any other folder, so nothing would be gated."""
    here = folder.resolve()
    top = next((place for place in (here, *here.parents) if (place / ".git").exists()), here)
    if top != here:
        raise EvidenceError(f"a workflow belongs in the repository's root; run this in {top}")


def _installed_from() -> str | None:
    """The repository on GitHub and the commit that pip installed the plugin from, as a workflow names an action."""
    try:
        origin = json.loads(metadata.distribution("pytest-evalcontract").read_text("direct_url.json") or "{}")
    except metadata.PackageNotFoundError:
        return None
    repository, commit = _ON_GITHUB.fullmatch(origin.get("url", "")), origin.get("vcs_info", {}).get("commit_id")
    return f"{repository[1]}@{commit}" if repository and commit else None
