"""The templates and examples of commit fb07d73, copied to projects/, still give what that commit gave for them.

Messages, remarks, bounds and timings are free to change, and are left out. To add a project, record it with the source
whose behaviour is to be kept. Recording never overwrites a result:

    EVALCONTRACT_RECORD=1 PYTHONPATH=path/to/that/checkout/src pytest tests/released -k NAME
"""

import json
import os
import shutil
import socket
from pathlib import Path

import pytest

from support.judge_server import JudgeServer

HERE = Path(__file__).parent
PROJECTS = sorted(folder.name for folder in (HERE / "projects").iterdir())
OF_THE_MACHINE = {"latency", "gpu_memory"}
NEEDS = {"example-digits": "torch", "template-judge": "openai"}


def observed(run):
    items = dict.fromkeys(report.nodeid for report in run.result.reprec.getreports("pytest_runtest_logreport"))
    facts = {"exit": int(run.code), "items": list(items)}
    facts |= {key: run.contract[key] for key in ("status", "winner", "identity")}
    for candidate in run.contract["candidates"]:
        name = candidate["name"]
        facts |= {f"{name}: {key}": candidate[key] for key in ("status", "rank", "verdict")}
        for component, value in candidate["values"].items():
            if component not in OF_THE_MACHINE:
                facts[f"{name}: value of {component}"] = value["value"]
        for check in candidate["checks"]:
            if check["id"] != "measure:gpu_memory":
                facts[f"{name}: outcome of {check['id']}"] = check["outcome"]
    return facts


@pytest.fixture(autouse=True)
def _mock_judge(monkeypatch):
    """Takes the calls for the template's address. That is part of the contract's identity, so it cannot be edited."""
    connect = socket.socket.connect
    with JudgeServer() as judge:
        mock = {("127.0.0.1", 8080): judge.server_address}
        monkeypatch.setattr(socket.socket, "connect", lambda self, address: connect(self, mock.get(address, address)))
        yield


@pytest.mark.parametrize("name", PROJECTS)
def test_a_released_project_gives_the_same_results(project, name):
    if name in NEEDS:
        pytest.importorskip(NEEDS[name])
    shutil.copytree(HERE / "projects" / name, project.path, dirs_exist_ok=True)
    run = project.run()
    assert run.report, run.text

    results = HERE / "results" / f"{name}.json"
    if os.environ.get("EVALCONTRACT_RECORD") == "1" and not results.exists():
        results.write_text(json.dumps(observed(run), indent=1) + "\n")
    released = json.loads(results.read_text(), parse_float=lambda text: pytest.approx(float(text), rel=1e-9))
    assert observed(run) == released, run.text
