metric: {id: accuracy}
data: {path: prompts.jsonl, id: id, label: answer}
evaluation:
  constraints:
    - {component: accuracy, op: ">", threshold: baseline}
candidates:
  plain: {predict: "arms.py:reply"}
  repeated: {predict: "arms.py:reply", row_kwargs: [times]}
  both: {predict: "arms.py:reply", row_kwargs: [times, suffix]}
baseline: plain
