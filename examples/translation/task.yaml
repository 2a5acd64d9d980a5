# May a cheaper way of decoding replace beam search? Only if it loses less than 2 points of chrF and 4 of BLEU.
metric: {id: chrf}
secondary_metrics: [{id: bleu}, {id: rouge_l, kwargs: {tokenize: intl}}]
data: {path: sentences.jsonl, id: id, label: german}

evaluation:
  constraints:
    - {component: chrf, op: ">=", threshold: baseline, tolerance: {absolute: 2}}
    - {component: bleu, op: ">=", threshold: baseline, tolerance: {absolute: 4}}

candidates:
  beams: {model: "models.py:Translator", kwargs: {beams: 2}, predict: "models.py:predict", batch_size: 32}
  greedy: {model: "models.py:Translator", predict: "models.py:predict", batch_size: 32}
  clipped: {model: "models.py:Translator", kwargs: {most_tokens: 10}, predict: "models.py:predict", batch_size: 32}
baseline: beams
gate: [greedy]
