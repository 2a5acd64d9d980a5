metric: {id: accuracy}
data: {path: photos}

evaluation:
  constraints:
    - {component: accuracy, op: ">=", threshold: baseline, tolerance: {absolute: 0.05}}
    - {component: accuracy, op: ">=", threshold: 0.8, each: label}

candidates:
  published: {model: "classifier.py:build", predict: "classifier.py:predict", batch_size: 16}
  smaller: {model: "classifier.py:build", predict: "classifier.py:predict_smaller", batch_size: 16}
  unscaled: {model: "classifier.py:build", predict: "classifier.py:predict_unscaled", batch_size: 16}
baseline: published
gate: [smaller]
