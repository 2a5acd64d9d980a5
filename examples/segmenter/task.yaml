metric: {id: dice}
secondary_metrics: [{id: mean_iou}]
data:
  path: scans.csv
  id: slice
  label: mask
  files: [image]
  classes: [background, organ, lesion]
  cluster: patient

evaluation:
  constraints:
    - {component: dice, op: ">=", threshold: baseline, tolerance: {absolute: 0.03}, confidence: 0.95}
    - {component: dice, op: ">=", threshold: 0.85, each: [category, scanner]}

candidates:
  main: {predict: "segmenter.py:predict"}
  smoother: {predict: "segmenter.py:predict", kwargs: {smoothing: 1.2}}
  stricter: {predict: "segmenter.py:predict", kwargs: {lesion_from: 174}}
baseline: main
gate: [smoother]
