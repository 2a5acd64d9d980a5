metric: {id: recall, direction: higher}
secondary_metrics:
  - {id: precision, direction: higher}
data: {public: pages.txt}
evaluator:
  validate: [python, score.py, --check, "{predictions}"]
  command: [python, score.py, "{predictions}"]
evaluation:
  constraints:
    - {component: precision, op: ">=", threshold: 0.9}
candidates:
  strict: {command: [python, extract.py, '\w+@\w+\.example', "{input}", "{output}"]}
  greedy: {command: [python, extract.py, '\S*@\S*\w', "{input}", "{output}"], timeout_seconds: 60}
gate: any
