# This gate is red on purpose. No rule mentions the two columns in which the fault lies.
metric: {id: accuracy}
data: {path: tickets.csv, id: id, label: label}
evaluation:
  constraints:
    - {component: accuracy, op: ">=", threshold: baseline, tolerance: {absolute: 0.005}}
candidates:
  main: {predictions: main.csv}
  pr: {predictions: pr.csv}
baseline: main
