"""Scoring many files of predictions in one run."""

import json

import pytest

TRUTH = "id,label,site\na,cat,n\nb,dog,n\nc,cat,s\nd,dog,s\n"


def scored(project, files, truth=TRUTH, data="id: id", metric="accuracy", name="truth.csv"):
    """Each file's value or, if it makes its candidate invalid, the message. A file of None is written already."""
    project.write(name, truth)
    for file, content in files.items():
        if content is not None:
            project.write(file, content)
    candidates = json.dumps({file: {"predictions": file} for file in files})
    contract = f"metric: {{id: {metric}}}\ndata: {{path: {name}, label: label, {data}}}\ncandidates: {candidates}"
    project.write("task.yaml", contract)
    run = project.run()
    assert "Traceback" not in run.text
    invalid = [file for file in files if run.statuses[file] == "invalid"]
    assert run.code == bool(invalid)
    assert all(run.ranks[file] is None for file in invalid)
    return {
        file: run.check(file, "evidence")["message"] if file in invalid else run.value(file, metric) for file in files
    }


def expect(project, cases, **contract):
    """`cases`: a file's name, to its content and its value or the words of its refusal."""
    results = scored(project, {file: content for file, (content, _) in cases.items()}, **contract)
    for file, (_, wanted) in cases.items():
        if isinstance(wanted, str):
            assert wanted in str(results[file]), file
        else:
            assert results[file] == pytest.approx(wanted, abs=1e-12), file
