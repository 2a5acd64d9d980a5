metric: {id: accuracy}
data: {path: photos}

evaluation:
  constraints:
    - {component: accuracy, op: ">=", threshold: baseline, tolerance: {absolute: 0.05}}
    - {component: accuracy, op: ">=", threshold: 0.8, each: label}

candidates:
  published: {model: "classifier.py:build", predict: "classifier.py:predict", batch_size: 16}
  smaller: {model: "classifier.py:build", predict: "classifier.py:predict", batch_size: 16, kwargs: {side: 160}}
  unscaled: {model: "classifier.py:build", predict: "classifier.py:predict", batch_size: 16, kwargs: {brightest: 1}}
baseline: published
gate: [smaller]
