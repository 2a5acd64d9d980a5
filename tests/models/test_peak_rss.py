"""The measurement `peak_rss_bytes`. How exact it is, benchmarks/peak_rss.py shows."""

import pytest

CONTRACT = """
metric: {{id: quality, direction: higher}}
evaluation:
  components:
    - {{kind: measurement, id: memory, measurement: peak_rss_bytes, direction: lower, protocol: {{{protocol}}}}}
  constraints:
    - {{component: memory, op: "<=", threshold: baseline, {keys}}}
candidates:
  main: {{model: "models.py:build", metrics: m.json}}
  pr: {{model: "models.py:build", kwargs: {{size: 100000000}}, metrics: m.json}}
baseline: main
"""


def gate(project, keys="tolerance: {relative: 0.1}", protocol="input_shape: [1]"):
    project.write("m.json", '{"quality": 1}')
    project.write("models.py", "def build(size=1):\n    return lambda batch: len(b'x' * size)\n")
    project.write("task.yaml", CONTRACT.format(keys=keys, protocol=protocol))
    return project.run()


def test_memory_that_a_call_takes_and_frees_counts_and_pytests_own_does_not(project):
    ballast = b"x" * 300_000_000
    run = gate(project)
    assert "pr: memory <= baseline does not hold" in run.text
    assert run.value("main", "memory") < len(ballast)
    assert run.value("pr", "memory") - run.value("main", "memory") == pytest.approx(100e6, rel=0.1)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"keys": "factor: 2"}, "task.yaml:6: `peak_rss_bytes` differs from run to run, so it needs a `tolerance`"),
        ({"keys": "tolerance: {absolute: 1}, confidence: 0.9"}, "`memory` is measured once; remove `confidence`"),
        ({"protocol": "input_shape: [1], repeats: 5"}, "task.yaml:4: `repeats` has no effect here"),
    ],
)
def test_a_missing_or_idle_key_is_refused(project, settings, message):
    assert message in gate(project, **settings).text
