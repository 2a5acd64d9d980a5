metric: {id: accuracy}
data: {path: tickets.csv, id: id, label: queue}
evaluation:
  constraints:
    - {component: accuracy, op: ">=", threshold: baseline, tolerance: {absolute: 0.03}, confidence: 0.95}
stop_early: true
candidates:
  main: {predict: "ask.py:ask", git: main, cache: [ask.py, prompts/], concurrency: 16, retries: 3}
  pr: {predict: "ask.py:ask", cache: [ask.py, prompts/], concurrency: 16, retries: 3}
baseline: main
