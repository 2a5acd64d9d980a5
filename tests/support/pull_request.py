"""A change to a project whose rules are protected."""

import re

LABELS = ["a", "b"] * 5
TASK = """\
metric: {id: accuracy}
secondary_metrics:
  - {id: score, direction: higher, function: "judge/metric.py:score", kwargs: {scale: 1}}
data: {path: data/truth.csv, id: id, label: label}
task_health:
  roster:
    - {gate_id: varied, check: categorical_distinct_symbols, disposition: blocking}
evaluation:
  constraints:
    - {component: accuracy, op: ">=", threshold: 0.9}
    - {component: accuracy, op: ">=", threshold: baseline}
candidates:
  main: {predictions: p.csv, git: main}
  pr: {predictions: p.csv}
  other: {predictions: p.csv}
baseline: main
gate: [pr, other]
"""
SMALL = "metric: {id: accuracy}\ndata: {path: data/truth.csv, id: id, label: label}\n"
ONE = SMALL + "candidates:\n  pr: {predictions: p.csv}\n"
METRIC = "from .parts import ONE\ndef score(y_true, y_pred, **kwargs):\n    return ONE\n"


class Change:
    """A pull request."""

    def __init__(self, project):
        self.project, self.path, self.write = project, project.path, project.write
        project.csv("data/truth.csv", id=range(10), label=LABELS)
        project.csv("p.csv", id=range(10), prediction=LABELS)

    def branch(self, files=None):
        """Commits main, with these files, and leaves it."""
        defaults = {"task.yaml": TASK, "judge/metric.py": METRIC, "judge/parts.py": "ONE = 1", "judge/__init__.py": ""}
        for name, text in (defaults | (files or {})).items():
            if text is not None:
                self.write(name, text)
        self.project.commit()
        self.project.git("checkout", "-qb", "feature")

    def edit(self, old, new, name="task.yaml"):
        text = (self.path / name).read_text()
        assert old in text
        self.write(name, text.replace(old, new, 1))

    def run(self, *args):
        return self.project.run("--eval-protect=main", *args)

    def is_free(self, *args):
        run = self.run(*args)
        assert run.code == 0, run.text
        return run

    def is_in_doubt(self, *assumptions):
        """It is measured, and fails for these doubts alone."""
        run = self.run()
        rules = [contract["rules"] for contract in run.report["contracts"]]
        found = {doubt["assumption"] for each in rules for doubt in each["doubts"]}
        assert (run.code, found) == (1, set(assumptions)), run.text
        assert not any(each["problems"] for each in rules), run.text
        return run

    def is_refused(self, *phrases, args=()):
        """Gives the digest."""
        run = self.run(*args)
        assert (run.code, run.report["status"]) == (1, "failed"), run.text
        for phrase in ("so nothing was measured", *phrases):
            assert phrase in run.text, run.text
        refused = [entry for entry in run.report["contracts"] if entry["rules"]["problems"]]
        values = [value for entry in refused for arm in entry["candidates"] for value in arm["values"].values()]
        assert all(value["value"] is None for value in values)
        return re.search(r"--eval-accept-rules=(\w+)\n", run.text)[1]
