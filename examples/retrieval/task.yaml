# May a keyword search replace MiniLM? Only if it is shown to lose no more than 0.05 of nDCG.
metric: {id: ndcg, kwargs: {k: 10}}
secondary_metrics:
  - {id: mrr}
  - {id: recall_at_k, kwargs: {k: 3}}
data: {path: test.qrels, public: queries.csv}
evaluation:
  constraints:
    - {component: ndcg, op: ">=", threshold: 0.8}
    - {component: ndcg, op: ">=", threshold: baseline, tolerance: {absolute: 0.05}, confidence: 0.95}
candidates:
  minilm: {predict: "rankers.py:minilm"}
  keywords: {predict: "rankers.py:keywords"}
baseline: minilm
