# Gates a regression model on its predictions. Paths are relative to this file.
# Run it:      pytest --eval-contract
# Explain it:  evalcontract check

# The metric ranks the candidates. Also built in: mse, r2.
metric: {id: mae}

# These are reported, and a constraint can name them.
secondary_metrics:
  - {id: rmse}

# The truth. Predictions are joined to it by id, and a missing, repeated or extra id fails.
data: {path: data.csv, id: id, label: label}

# Every constraint must hold. This one is in the label's own unit.
evaluation:
  constraints:
    - {component: mae, op: "<=", threshold: 1.0}

# Each file holds the id and a `prediction` column. To run a function instead: {predict: "model.py:predict"}
candidates:
  model: {predictions: predictions.csv}
