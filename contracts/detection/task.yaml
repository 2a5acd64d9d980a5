# Gates a detector on its boxes. It needs the `vision` extra. Paths are relative to this file.
# Run it:      pytest --eval-contract
# Explain it:  evalcontract check

# COCO's mean average precision, over the overlaps 0.5 to 0.95. For outlines, add `kwargs: {type: segm}`.
metric: {id: coco_ap}

# These are reported, and a constraint can name them.
secondary_metrics:
  - {id: ap50, of: coco_ap, kwargs: {iou: 0.5}}
  - {id: coco_ar}

# The truth: a COCO file. Its images are the rows, and their fields are the columns.
data: {path: annotations.json}

# Every constraint must hold. With `each: category`, it must hold for each class.
evaluation:
  constraints:
    - {component: coco_ap, op: ">=", threshold: 0.6}

# Each is a COCO results file. To run a function that answers as torchvision does: {predict: "model.py:predict"}
candidates:
  model: {predictions: results.json}
