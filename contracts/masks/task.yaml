# Gates a segmenter on its masks. It needs the `vision` extra. Paths are relative to this file.
# Run it:      pytest --eval-contract
# Explain it:  evalcontract check

# Each mask's mean Dice over its classes other than 0, and then the mean over masks.
metric: {id: dice}

# The truth: PNG, .npy or NIfTI files, in a folder or in a column of paths. A pixel holds the number of its class.
data: {path: truth, id: id, label: label}

# Every constraint must hold. With `each: category`, it must hold for each class.
evaluation:
  constraints:
    - {component: dice, op: ">=", threshold: 0.8}

# Each folder holds a mask for each id. To run a function instead: {predict: "model.py:predict"}
candidates:
  model: {predictions: predictions}
