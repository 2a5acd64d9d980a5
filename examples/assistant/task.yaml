samples: 3
metric: {id: expectations, prediction: reply}
secondary_metrics:
  - {id: every_time, of: expectations, prediction: reply, pass_all: 3}
  - {id: critical, of: expectations, prediction: reply, where: {kind: critical}}
  - {id: ndcg, kwargs: {k: 2}, prediction: documents, label: relevant, where: {kind: lookup}}
  - id: faithfulness
    prediction: reply
    where: {kind: lookup}
    judge:
      rubric: {id: faithfulness, version: v2}
      context: [passages]
      panel: [{base_url: "http://127.0.0.1:8080/v1", model: local-judge, api_key_env: LLM_API_KEY}]
rubrics: [{config: faithfulness.yaml}]
data: {path: cases.yaml, id: id}
evaluation:
  constraints:
    - {component: critical, op: ">=", threshold: 1}
    - {component: expectations, op: ">=", threshold: baseline, tolerance: {absolute: 0.05}}
    - {component: every_time, op: ">=", threshold: baseline, tolerance: {absolute: 0.1}}
    - {component: ndcg, op: ">=", threshold: baseline}
    - {component: faithfulness, op: ">=", threshold: baseline, tolerance: {absolute: 0.05}}
candidates:
  main: {predict: "assistant.py:answer", kwargs: {prompt: prompts/main.txt}, concurrency: 4}
  pr: {predict: "assistant.py:answer", kwargs: {prompt: prompts/pr.txt}, concurrency: 4}
baseline: main
