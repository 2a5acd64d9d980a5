metric: {id: exact_match}
secondary_metrics:
  - {id: tokens, key: tokens, direction: lower}
  - {id: p95_ms, key: call_ms, statistic: p95, direction: lower}
data: {path: questions.csv, id: id, label: answer}
evaluation:
  constraints:
    - {component: exact_match, op: ">=", threshold: baseline}
    - {component: tokens, op: "<=", threshold: baseline, tolerance: {relative: 0.1}}
    - {component: p95_ms, op: "<=", threshold: baseline, tolerance: {relative: 0.5, absolute: 500, combine: any}}
candidates:
  main: {predict: "ask.py:ask", kwargs: {prompt: prompts/main.json}, concurrency: 4}
  pr: {predict: "ask.py:ask", kwargs: {prompt: prompts/pr.json}, concurrency: 4}
baseline: main
