metric: {id: average_precision}
secondary_metrics:
  - {id: brier}
  - {id: recall_gap, of: recall, by: channel, reduce: gap}
data: {path: payments.csv, id: id, label: fraud, weight: amount}

evaluation:
  constraints:
    - {component: average_precision, op: ">=", threshold: baseline, tolerance: {absolute: 0.05}, confidence: 0.95}
    - {component: brier, op: "<=", threshold: baseline, tolerance: {absolute: 0.005}, confidence: 0.95}
    - {component: recall_gap, op: "<=", threshold: 0.15}

candidates:
  main: {predictions: main.csv}
  retrained: {predictions: retrained.csv}
  web_heavy: {predictions: web_heavy.csv}
baseline: main
gate: [retrained]
