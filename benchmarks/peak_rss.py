"""Whether a model that holds 200 MB more measures 200 MB more, while pytest's own process holds a gigabyte."""

import json
import subprocess
import sys

from harness import ENV, OURS, folder, report

EXTRA = 200_000_000
MODELS = """
import numpy as np

def array(size):
    held = np.ones(size, np.uint8)
    return lambda batch: batch + held[:1]

def scratch(size):
    return lambda batch: batch + np.ones(size + 1, np.uint8)[0]

def buffer(size):
    import torch

    model = torch.nn.Linear(2, 2)
    model.register_buffer("table", torch.ones(size, dtype=torch.uint8))
    return model
"""
CONTRACT = """
metric: {id: quality, direction: higher}
evaluation:
  components:
    - {kind: measurement, id: memory, measurement: peak_rss_bytes, direction: lower,
       protocol: {input_shape: [1, 2], device: cpu}}
candidates:
"""
BALLAST = "import numpy\n\nballast = numpy.ones(10**9, numpy.uint8)\n"
KINDS = {"array": "a NumPy array", "scratch": "an array freed after each call", "buffer": "a torch buffer"}


def main():
    entries = "".join(
        f'  {kind}{size}: {{model: "models.py:{kind}", kwargs: {{size: {size + 1}}}, metrics: m.json}}\n'
        for kind in KINDS
        for size in (0, EXTRA)
    )
    with folder(task_yaml=CONTRACT + entries, models_py=MODELS, conftest_py=BALLAST, m_json='{"quality": 1}') as here:
        subprocess.run(OURS, cwd=here, env=ENV, capture_output=True, check=True)
        (contract,) = json.loads((here / "evalcontract-report/report.json").read_text())["contracts"]
    peaks = {candidate["name"]: candidate["values"]["memory"]["value"] for candidate in contract["candidates"]}
    held = True
    for kind, words in KINDS.items():
        plain, more = peaks[f"{kind}0"], peaks[f"{kind}{EXTRA}"] - peaks[f"{kind}0"]
        line = f"{words}: {more / 1e6:.1f} MB more than {plain / 1e6:.1f} MB"
        held &= report(line, abs(more - EXTRA) <= 0.1 * EXTRA and plain < 10**9)
    return held


if __name__ == "__main__":
    sys.exit(not main())
