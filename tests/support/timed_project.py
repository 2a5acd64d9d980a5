"""A project whose models advance a fake clock, so that no test depends on real time."""

CLOCK = ("-o", "pythonpath=.", "--benchmark-timer=fake.now")

FAKE = """
import os

seconds = 0.0
drift = 0.0  # by how much each call slows all later ones
pace = 1.0

def now():
    return seconds

def spend(ms):
    global seconds, pace
    seconds += ms * pace / 1000
    pace += drift

def predict(rows, ms=1.0, wrong=0, name=None, crash=False):
    if crash:
        os._exit(1)
    if name and len(rows) > 4:
        with open("evaluated.log", "a") as log:
            log.write(f"{name} {os.environ.get('PYTEST_XDIST_WORKER')}\\n")
    spend(ms)
    return [1 - x if i < wrong else x for i, x in enumerate(rows["x"])]
"""

CONTRACT = """
metric: {{id: accuracy}}
data: {{path: data.csv, id: id, label: label}}
evaluation:
  components:
    - {{kind: measurement, id: latency, measurement: inference_latency_ms, direction: lower,
       protocol: {{batch_size: 4}}}}
  constraints:
    - {constraint}
{extra}
candidates:
{candidates}
"""
LIMIT = '{component: latency, op: "<=", threshold: 5}'


def write(project, constraint=LIMIT, extra="", **candidates):
    project.write("fake.py", FAKE)
    project.csv("data.csv", id=range(20), x=[0, 1] * 10, label=[0, 1] * 10)
    entries = "\n".join(
        f'  {name}: {{predict: "fake.py:predict", kwargs: {kwargs}}}' for name, kwargs in candidates.items()
    )
    project.write("task.yaml", CONTRACT.format(constraint=constraint, extra=extra, candidates=entries))
