metric: {id: accuracy}
data: {path: data.csv, id: id, label: label}

task_health:
  roster:
    - {gate_id: not_collapsed, check: categorical_distinct_symbols, disposition: blocking}

evaluation:
  constraints:
    - {component: accuracy, op: ">=", threshold: baseline, tolerance: {absolute: 0.1}, confidence: 0.95}
    - {component: accuracy, op: ">=", threshold: baseline, tolerance: {absolute: 0.1}, each: [site]}

candidates:
  main: {predict: "system.py:predict", kwargs: {cut: 50}}
  command: {command: [python, system.py, "{input}", "{output}"]}
  concurrent: {predict: "system.py:predict", kwargs: {cut: 80}, concurrency: 4}
  unloaded: {model: "system.py:build", predict: "system.py:predict_with", checkpoint: weights.txt}
baseline: main
