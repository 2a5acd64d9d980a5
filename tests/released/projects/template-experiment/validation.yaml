# An experiment whose rules are fixed before it runs. Paths are relative to this file.
# Run it:      pytest --eval-contract
# Explain it:  evalcontract check

experiment: bisection
outcome: Bisection finds a key in fewer steps than a scan, and finds the same keys.

# What to measure: a key of the JSON that the check prints. Candidate and baseline run in pairs, in random order.
objective: {check: bench, metric: steps, direction: lower, trials: 6}

# A candidate is confirmed when its whole interval reaches `minimum`: a ratio (2x), a gain (20%) or a value.
thresholds: {minimum: 2x, target: 10x}

# Other keys of that JSON must agree with the baseline's.
metrics:
  checksum: {semantics: absolute, tolerance: "0"}

checks:
  - id: bench
    description: Look up 100 keys
    command: [python, bench.py]
    cwd: .
    timeoutMs: 60000

# `args` are added to each check's command. To compare revisions instead: old: {git: origin/main} and new: {}
candidates:
  old: {args: [scan]}
  new: {args: [bisect]}
baseline: old
