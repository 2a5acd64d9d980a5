"""A whole gate on boxes, against pycocotools computing only the two values. An argument sets the number of images."""

import json
import sys
from pathlib import Path

from harness import OURS, folder, in_turns, report

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from support.boxes import Scenes

IMAGES = int(sys.argv[1]) if sys.argv[1:] else 5000
DETECTIONS, OBJECTS = 100, 7.3  # in an image, as in COCO's validation set
CONTRACT = """
metric: {id: coco_ap}
data: {path: truth.json}
evaluation:
  constraints: [{component: coco_ap, op: ">=", threshold: baseline, tolerance: {absolute: 0.2}, confidence: 0.95}]
candidates: {main: {predictions: main.json}, pr: {predictions: pr.json}}
baseline: main
"""
PYCOCOTOOLS = """
import json
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

truth, values = COCO("truth.json"), []
for name in "main.json", "pr.json":
    evaluation = COCOeval(truth, truth.loadRes(name), "bbox")
    evaluation.evaluate()
    evaluation.accumulate()
    precision = evaluation.eval["precision"][:, :, :, 0, -1]
    values.append(precision[precision > -1].mean())
    del evaluation
json.dump(values, open("values.json", "w"))
""".lstrip()


def results_of(scenes, seed):
    """Unsure false boxes fill each image up, as a detector's own limit leaves it."""
    by_image = {}
    for record in scenes.results(seed, false_boxes=DETECTIONS):
        by_image.setdefault(record["image_id"], []).append(record)
    return json.dumps([record for records in by_image.values() for record in records[:DETECTIONS]])


def against_pycocotools(classes):
    scenes = Scenes(IMAGES, classes, OBJECTS)
    files = {"main_json": results_of(scenes, 1), "pr_json": results_of(scenes, 2)}
    with folder(task_yaml=CONTRACT, truth_json=json.dumps(scenes.truth()), **files) as here:
        ours, theirs = in_turns([(OURS, here), ([sys.executable, "-c", PYCOCOTOOLS], here)], 1)
        (contract,) = json.loads((here / "evalcontract-report/report.json").read_text())["contracts"]
        values = [candidate["values"]["coco_ap"]["value"] for candidate in contract["candidates"]]
        expected = json.loads((here / "values.json").read_text())
    ratio, apart = theirs.seconds / ours.seconds, max(abs(a - b) for a, b in zip(values, expected, strict=True))
    line = f"{IMAGES:,} images, {classes} classes: the gate {ours}; pycocotools {theirs}; {ratio:.1f}x (at least 3x)"
    return report(f"{line}; the values differ by {apart:.0e}", ratio >= 3 and ours.mib < 2048 and apart < 1e-9)


if __name__ == "__main__":
    sys.exit(not all([against_pycocotools(80), against_pycocotools(1)]))
