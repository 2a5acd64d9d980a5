# Gates a classifier that gives each row any number of labels. Paths are relative to this file.
# Run it:      pytest --eval-contract
# Explain it:  evalcontract check

# The metric ranks the candidates. It counts every label of every row alike.
metric: {id: micro_f1}

# These are reported, and a constraint can name them. macro_f1 shows when rare labels are missed.
secondary_metrics:
  - {id: macro_f1}
  - {id: jaccard}

# The truth. A cell holds a list, or labels divided by `|`. Predictions are joined to it by id.
data: {path: data.csv, id: id, label: label}

# Every constraint must hold.
evaluation:
  constraints:
    - {component: micro_f1, op: ">=", threshold: 0.8}

# Each file holds the id and a `prediction` column. To run a function instead: {predict: "model.py:predict"}
candidates:
  model: {predictions: predictions.csv}
