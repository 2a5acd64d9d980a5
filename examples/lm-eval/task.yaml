metric: {id: accuracy, key: agreement/acc}
evaluation:
  constraints:
    - {component: accuracy, op: ">=", threshold: baseline, tolerance: {absolute: 0.05}, confidence: 0.95}
candidates:
  full: {metrics: out/full}
  bfloat16: {metrics: out/bfloat16}
  pruned: {metrics: out/pruned}
baseline: full
gate: [bfloat16]
