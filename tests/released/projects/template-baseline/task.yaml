# Lets a change through if it is no worse than main. Paths are relative to this file.
# Run it:      pytest --eval-contract
# Explain it:  evalcontract check

metric: {id: balanced_accuracy}

data: {path: data.csv, id: id, label: label}

evaluation:
  constraints:
    # Both are scored in the same run, on the same rows. The change may lose 0.01 at most.
    - {component: balanced_accuracy, op: ">=", threshold: baseline, tolerance: {absolute: 0.01}}
    # A floor keeps small losses from adding up over many merges.
    - {component: balanced_accuracy, op: ">=", threshold: 0.8}

candidates:
  # Once pr.csv is on your main branch, take main's own copy of it. Replace the next line with:
  #   main: {predictions: pr.csv, git: origin/main}
  main: {predictions: main.csv}
  pr: {predictions: pr.csv}

# The baseline is only compared with: it need not pass.
baseline: main
