# Gates a classifier on its predictions. Paths are relative to this file.
# Run it:      pytest --eval-contract
# Explain it:  evalcontract check

# The metric ranks the candidates. Also built in: accuracy, precision, recall, f1, mcc, roc_auc, log_loss.
metric: {id: balanced_accuracy}

# These are reported, and a constraint can name them.
secondary_metrics:
  - {id: macro_f1}
  - {id: worst_class_error}

# The truth. Predictions are joined to it by id, and a missing, repeated or extra id fails.
data: {path: data.csv, id: id, label: label}

# Every constraint must hold.
evaluation:
  constraints:
    - {component: balanced_accuracy, op: ">=", threshold: 0.85}

# Each file holds the id and a `prediction` column. To run a function instead: {predict: "model.py:predict"}
candidates:
  model: {predictions: predictions.csv}
