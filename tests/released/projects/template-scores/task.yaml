# Gates the scores that another tool gave to each sample. Paths are relative to this file.
# Run it:      pytest --eval-contract
# Explain it:  evalcontract check

# A metric's id or `key` names its column. Its value is the column's mean, unless it has a `statistic`.
metric: {id: correct, direction: higher}
secondary_metrics:
  - {id: long_answers, key: tokens, statistic: p95, direction: lower}

# The baseline's table says which rows there are. A missing, repeated or extra id fails, and so does a missing value.
data: {id: id}

evaluation:
  constraints:
    # With enough rows, add `confidence: 0.95` to allow for their noise, or `each: topic` to protect every topic.
    - {component: correct, op: ">=", threshold: baseline, tolerance: {absolute: 0.01}}
    - {component: long_answers, op: "<=", threshold: 400}

candidates:
  main: {scores: main.csv}
  pr: {scores: pr.csv}

# The baseline is only compared with: it need not pass.
baseline: main
