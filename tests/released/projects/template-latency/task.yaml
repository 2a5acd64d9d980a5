# Gates a model on quality and speed. Paths are relative to this file.
# Run it:      pytest --eval-contract
# Explain it:  evalcontract check

metric: {id: accuracy}

# `predict` is given these rows without the label.
data: {path: data.csv, id: id, label: label}

evaluation:
  components:
    - kind: measurement
      id: latency
      measurement: inference_latency_ms
      direction: lower
      # One call is `predict` on 16 rows. `statistic: p95` gates the slow calls in place of the median.
      protocol: {batch_size: 16, warmup: 5, repeats: 50, device: cpu}
  constraints:
    - {component: accuracy, op: ">=", threshold: 0.9}
    # In milliseconds. A fixed limit depends on the machine, so leave room. With a `baseline` candidate,
    # `threshold: baseline, tolerance: {relative: 0.1}` times both side by side, which suits shared CI runners.
    - {component: latency, op: "<=", threshold: 100}

candidates:
  model: {predict: "model.py:predict"}
