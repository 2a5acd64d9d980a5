# Gates a search engine or a recommender on its rankings. Paths are relative to this file.
# Run it:      pytest --eval-contract
# Explain it:  evalcontract check

# The metric ranks the candidates. To score only the first ten of each ranking, add `kwargs: {k: 10}`.
metric: {id: ndcg}

# These are reported, and a constraint can name them. Also built in: map, precision_at_k.
secondary_metrics:
  - {id: mrr}
  - {id: recall_at_k, kwargs: {k: 10}}

# The truth of a query lists its relevant ids, or maps each id to a grade. For TREC's format: {path: test.qrels}
data: {path: data.jsonl, id: id, label: relevant}

# Every constraint must hold.
evaluation:
  constraints:
    - {component: ndcg, op: ">=", threshold: 0.7}

# Each `prediction` lists ids with the best first, or maps each id to a score. A TREC run can stand here too.
candidates:
  model: {predictions: predictions.jsonl}
