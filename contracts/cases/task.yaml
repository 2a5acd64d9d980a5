# Gates cases that each have their own expectations. Paths are relative to this file.
# Run it:      pytest --eval-contract
# Explain it:  evalcontract check

# The share of the cases whose expectations all hold.
metric: {id: expectations}

secondary_metrics:
  - {id: critical, of: expectations, where: {critical: true}}

# The expectations are in the column `assert`. A file of promptfoo's tests can stand here as it is.
data: {path: cases.yaml, id: id}

evaluation:
  constraints:
    - {component: expectations, op: ">=", threshold: 0.8}
    - {component: critical, op: ">=", threshold: 1}  # these cases may never fail

# Each file holds the id and a `prediction` column. To ask your system instead: {predict: "app.py:answer", concurrency: 8}
# It is then given one row at a time, as a polars frame: def answer(rows): return [ask(rows["question"].item())]
# If it answers at random, add `samples: 5`, and give a metric `pass_all: 3` or `pass_at: 3`.
candidates:
  app: {predictions: answers.jsonl}
