experiment: fewer-steps
outcome: The new solver takes half as many steps, and gives the same field.

objective: {check: bench, metric: steps, direction: lower, trials: 6}
thresholds: {minimum: 2x}

checks:
  - {id: bench, description: Solve once, command: [python, bench.py], cwd: ., timeoutMs: 60000}

artifacts:
  - {path: field.csv, reference: reference.csv, numerical_tolerances: {absolute: 0.01}}

candidates:
  old: {args: ["90", "4"]}
  new: {args: ["30", "4"]}
  wrong: {args: ["30", "5"]}
baseline: old
