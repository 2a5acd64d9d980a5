# Run export.py first. An export must give the original's logits, and be as accurate, as small, as fast and as light.
metric: {id: accuracy}
data: {path: ../../example_project/data/validation.csv, id: sample_id, label: label}

evaluation:
  components:
    - {kind: measurement, id: size, measurement: model_bytes, direction: lower}
    - kind: measurement
      id: p95
      measurement: inference_latency_ms
      direction: lower
      protocol: {batch_size: 1, statistic: p95, threads: 1, device: cpu}
    - kind: measurement
      id: memory
      measurement: peak_rss_bytes
      direction: lower
      protocol: {batch_size: 32, threads: 1, device: cpu}
  constraints:
    - {outputs: baseline, tolerance: {absolute: 1e-4, relative: 1e-3, combine: any}}
    - {component: accuracy, op: ">=", threshold: baseline}
    - {component: size, op: "<=", threshold: baseline, factor: 1.5} # an ONNX file also holds the graph
    - {component: p95, op: "<=", threshold: baseline, tolerance: {relative: 0.1}}
    - {component: memory, op: "<=", threshold: baseline, tolerance: {relative: 0.1}}

candidates:
  original: {model: "models.py:Mlp", checkpoint: ../../example_project/checkpoints/small.safetensors, device: cpu}
  export: {checkpoint: built/export.onnx}
  tripled: {checkpoint: built/tripled.onnx}
baseline: original
gate: [export] # `tripled` is only here to show a failure
