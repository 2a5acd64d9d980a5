# Which digit classifier ships? It must be healthy, accurate, small and fast; of those that are, the best score wins.
metric: {id: balanced_accuracy}
data: {path: data/validation.csv, id: sample_id, label: label}

task_health:
  roster:
    - {gate_id: not_collapsed, check: categorical_distinct_symbols, disposition: blocking}

evaluation:
  components:
    - {kind: measurement, id: parameters, measurement: total_parameter_count, direction: lower}
    - kind: measurement
      id: latency
      measurement: inference_latency_ms
      direction: lower
      protocol: {input_shape: [32, 64], device: cpu, threads: 1}
    # No rule needs this one, so without a GPU it is skipped and the verdict stands.
    - kind: measurement
      id: gpu_memory
      measurement: peak_memory_bytes
      direction: lower
      protocol: {input_shape: [32, 64], device: cuda}
  constraints:
    - {component: balanced_accuracy, op: ">=", threshold: 0.9}
    - {component: parameters, op: "<=", threshold: 10000}
    - {component: latency, op: "<=", threshold: 50}
  selection:
    kind: formula
    formula:
      family: weighted_sum
      params:
        terms:
          - {component: balanced_accuracy, weight: 0.8, lower: 0.9, upper: 1, out_of_range: clip}
          - {component: latency, weight: 0.2, lower: 0, upper: 1, out_of_range: clip}

candidates:
  tiny: {model: "models.py:Mlp", kwargs: {hidden: 7}, checkpoint: checkpoints/tiny.safetensors}
  small: {model: "models.py:Mlp", kwargs: {hidden: 48}, checkpoint: checkpoints/small.safetensors}
  large: {model: "models.py:Cnn", kwargs: {channels: 24}, checkpoint: checkpoints/large.safetensors}
  collapsed: {model: "models.py:Mlp", kwargs: {hidden: 48}, checkpoint: checkpoints/collapsed.safetensors}
gate: any # a sweep: one eligible candidate is enough
