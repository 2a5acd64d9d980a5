# Gates free-text answers. Paths are relative to this file.
# Run it:      pytest --eval-contract
# Explain it:  evalcontract check

# The metric ranks the candidates. This one is the overlap of words with the right answer, from 0 to 1.
# With the `text` extra, these are built in too: bleu, chrf, rouge_l, wer, cer.
metric: {id: token_f1}

# These are reported, and a constraint can name them.
secondary_metrics:
  - {id: exact_match}

# The truth of a row is one text, or a list of right answers. An empty answer is a wrong answer.
data: {path: data.jsonl, id: id, label: answers}

evaluation:
  constraints:
    - {component: token_f1, op: ">=", threshold: 0.7}

# Each file holds the id and a `prediction` column. To run a function instead: {predict: "model.py:predict"}
candidates:
  model: {predictions: predictions.jsonl}
