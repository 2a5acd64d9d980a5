# Gates a tagger of named entities on its predictions. Paths are relative to this file.
# Run it:      pytest --eval-contract
# Explain it:  evalcontract check

# An entity is found only if its type, its first token and its last token are all right.
metric: {id: entity_f1}

# The truth. A cell holds one tag for each token. Predictions are joined to it by id.
data: {path: data.csv, id: id, label: label}

# Every constraint must hold.
evaluation:
  constraints:
    - {component: entity_f1, op: ">=", threshold: 0.75}

# Each file holds the id and a `prediction` column. To run a function instead: {predict: "model.py:predict"}
candidates:
  model: {predictions: predictions.csv}
