metric: {id: accuracy}
data: {id: id, label: label}
evaluation:
  constraints:
    - {component: accuracy, op: ">=", threshold: 0.7, each: set}
    - {component: accuracy, op: ">=", threshold: 0.8, confidence: 0.95}
  selection: {kind: primary, confidence: 0.95}
gate: any
