metric: {id: accuracy}
data: {path: ../systems/data.csv, id: id, label: label}
seeds: [0, 1]

evaluation:
  components:
    - kind: measurement
      id: latency
      measurement: inference_latency_ms
      direction: lower
      protocol: {batch_size: 4, warmup: 1, repeats: 5, device: cpu}
  constraints:
    - {component: accuracy, op: ">=", threshold: 0.7}

candidates:
  trained: {predict: "trained.py:predict", kwargs: {seed: "{seed}"}}
