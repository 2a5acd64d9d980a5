# May a changed tagger replace the published one? Only if it finds about as many whole entities.
metric: {id: entity_f1}
data: {path: sentences.jsonl, id: id, label: tags}

evaluation:
  constraints:
    - {component: entity_f1, op: ">=", threshold: 0.8}
    - {component: entity_f1, op: ">=", threshold: baseline, tolerance: {absolute: 0.15}, confidence: 0.9}

candidates:
  published: {model: "tagger.py:build", predict: "tagger.py:predict", batch_size: 16, device: cpu}
  int8: {model: "tagger.py:build", kwargs: {int8: true}, predict: "tagger.py:predict", batch_size: 16, device: cpu}
  # The model was trained on cased text, so this arm loses most entities. It is reported, and does not block.
  lowercased: {model: "tagger.py:build", predict: "tagger.py:predict_lowercased", batch_size: 16, device: cpu}
baseline: published
gate: [int8]
