# Has a language model score free-text answers under a rubric. It needs the `judge` extra.
# Run it:      pytest --eval-contract
# Explain it:  evalcontract check

metric:
  id: correctness
  direction: higher
  judge:
    rubric: {id: correctness, version: v1}
    # Fill in `base_url` and `model` of an OpenAI-compatible endpoint; the data and the answers are sent there.
    # If it needs a key, add the name of the variable that holds it: api_key_env: JUDGE_API_KEY
    # With several judges, their median counts.
    panel:
      - {base_url: "http://127.0.0.1:8080/v1", model: your-judge}

rubrics:
  - {config: correctness.yaml}

# The label is the reference answer, which only the judge sees.
data: {path: data.csv, id: id, label: answer}

# Scores are scaled to lie between 0 and 1.
evaluation:
  constraints:
    - {component: correctness, op: ">=", threshold: 0.7}

candidates:
  model: {predictions: predictions.csv}
