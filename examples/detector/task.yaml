metric: {id: coco_ap}
secondary_metrics:
  - {id: ap50, of: coco_ap, kwargs: {iou: 0.5}}
data: {path: data/truth.json, files: [file_name]}
evaluation:
  constraints:
    - {component: coco_ap, op: ">=", threshold: baseline, tolerance: {absolute: 0.03}, confidence: 0.95}
    - {component: ap50, op: ">=", threshold: 0.9, each: [category, camera]}
candidates:
  main: {predict: "detector.py:predict"}
  pr: {predict: "detector.py:predict", kwargs: {threshold: 100}}
baseline: main
