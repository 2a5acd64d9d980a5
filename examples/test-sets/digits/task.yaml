extends: ../shared/rules.yaml
data:
  test_sets:
    clean: {path: made/clean.csv, share: 2}
    noisy: {path: made/noisy.csv, share: 2}
    rare: {path: made/rare.csv}
candidates:
  svm: {model: "models.py:load", checkpoint: made/svm.joblib}
  neighbours: {model: "models.py:load", checkpoint: made/neighbours.joblib}
  logistic: {model: "models.py:load", checkpoint: made/logistic.joblib}
