"""Made-up scenes and detectors, pycocotools as the reference, and trials of the interval for boxes."""

import contextlib
import copy
import io
import json
from dataclasses import dataclass

import numpy as np

from pytest_evalcontract.contract.task.schema import Constraint, Data
from pytest_evalcontract.metrics.intervals.arms import Arms
from pytest_evalcontract.metrics.intervals.paired import paired_interval
from pytest_evalcontract.metrics.intervals.slices import slices_of_categories
from pytest_evalcontract.metrics.scored import Scored
from pytest_evalcontract.tables.dataset import Dataset
from pytest_evalcontract.tasks.detection.images import Images
from pytest_evalcontract.tasks.predictions import read_predictions
from pytest_evalcontract.verdict.limits import Limit

WIDTH, HEIGHT = 640, 480


class Scenes:
    """Images with 0 to some 40 objects each. The n-th class is 1/n as common as the first."""

    def __init__(self, images, classes=3, objects=4.0, seed=0):
        rng = np.random.default_rng(seed)
        self.images, self.classes = images, classes
        self.counts = rng.negative_binomial(2, 2 / (2 + objects), images)
        self.owners = np.repeat(np.arange(images), self.counts)
        self.categories = self.draw_classes(rng, len(self.owners))
        self.boxes = self.draw_boxes(rng, len(self.owners))
        # What all detectors have in common: some images and objects are hard, and misplaced in one direction.
        self.hardness = 0.6 * rng.normal(size=images)[self.owners] + 0.8 * rng.normal(size=len(self.owners))
        self.offsets = rng.normal(size=self.boxes.shape)

    def draw_classes(self, rng, count):
        chances = 1 / np.arange(1, self.classes + 1)
        return 1 + rng.choice(self.classes, count, p=chances / chances.sum())

    @staticmethod
    def draw_boxes(rng, count):
        sizes = np.exp(rng.uniform(np.log(15), np.log(200), (count, 1)) + rng.normal(0, 0.2, (count, 2))).clip(5, 400)
        return np.hstack([rng.random((count, 2)) * ([WIDTH, HEIGHT] - sizes), sizes]).round(1)

    def truth(self, **fields):
        """`fields`: further ones of the images, each with a value for every image."""
        images = [
            {"id": number + 1, "file_name": f"{number + 1}.png", "width": WIDTH, "height": HEIGHT}
            | {name: values[number] for name, values in fields.items()}
            for number in range(self.images)
        ]
        columns = zip(self.owners.tolist(), self.categories.tolist(), self.boxes.tolist(), strict=True)
        annotations = [
            {"id": number, "image_id": owner + 1, "category_id": category, "bbox": box}
            | {"area": box[2] * box[3], "iscrowd": 0}
            for number, (owner, category, box) in enumerate(columns, 1)
        ]
        categories = [{"id": number, "name": f"class{number}"} for number in range(1, self.classes + 1)]
        return {"images": images, "annotations": annotations, "categories": categories}

    def results(self, seed, *, blur=1.0, missed=False, ghosts=0, false_boxes=3):
        """`blur`, `missed`: for each object or for all. `ghosts`: sure false boxes in each image.

        `false_boxes`: unsure ones in each image. Detectors of one seed differ only by these arguments.
        """
        rng, count = np.random.default_rng(seed), len(self.owners)
        hardness = self.hardness + 0.3 * rng.normal(size=count)
        error = (self.offsets + 0.4 * rng.normal(size=(count, 4))) * (0.045 * blur * np.exp(0.3 * hardness))[:, None]
        boxes = self.boxes + error.clip(-0.9, 0.9) * np.tile(self.boxes[:, 2:], 2)
        is_found = (hardness < 1.4) & ~np.broadcast_to(missed, count)
        parts = [[column[is_found] for column in (self.owners, self.categories, boxes, 1.2 - hardness)]]
        for number, mean in (false_boxes, -1.5), (ghosts, 2.5):
            owners = np.repeat(np.arange(self.images), number)
            size = len(owners)
            parts.append([owners, self.draw_classes(rng, size), self.draw_boxes(rng, size), rng.normal(mean, 1, size)])
        owners, categories, boxes, logits = map(np.concatenate, zip(*parts, strict=True))
        columns = owners + 1, categories, boxes.round(2), (1 / (1 + np.exp(-logits))).round(4)
        names = "image_id", "category_id", "bbox", "score"
        return [dict(zip(names, row, strict=True)) for row in zip(*(each.tolist() for each in columns), strict=True)]


def reference(truth, results, kind="bbox", categories=None, images=None):
    """pycocotools' twelve figures: AP, AP50, AP75, AP by area, AR at 1, 10 and 100, and AR by area."""
    from pycocotools.coco import COCO
    from pycocotools.cocoeval import COCOeval

    with contextlib.redirect_stdout(io.StringIO()):
        annotations = COCO()
        annotations.dataset = copy.deepcopy(truth)
        annotations.createIndex()
        evaluation = COCOeval(annotations, annotations.loadRes(copy.deepcopy(results)), kind)
        evaluation.params.catIds = categories or evaluation.params.catIds
        evaluation.params.imgIds = images or evaluation.params.imgIds
        evaluation.evaluate()
        evaluation.accumulate()
        evaluation.summarize()
    return evaluation.stats


DATA = {"path": "truth.json"}


def sample(rng):
    """For the tests of every metric: each image's annotations, and its detections."""
    scenes = Scenes(60, seed=rng.integers(100))
    truth, results = scenes.truth()["annotations"], scenes.results(1, false_boxes=1)
    for number, record in enumerate(results):
        record["score"] += number * 1e-8  # a weight repeats an image, which would mingle it with those that tie
    labels, answers = (
        [[own for own in each if own["image_id"] == n] for n in range(1, 61)] for each in (truth, results)
    )
    return labels, {"prediction": answers}


def as_coco(images, names=("class1", "class2", "class3")):
    """From records whose `label` lists an image's annotations."""
    annotations = [own | {"image_id": image["id"]} for image in images for own in image["label"]]
    return {
        "images": [{name: value for name, value in image.items() if name != "label"} for image in images],
        "annotations": [own | {"id": number} for number, own in enumerate(annotations, 1)],
        "categories": [{"id": number, "name": name} for number, name in enumerate(names, 1)],
    }


def save_as_coco(path, *names):
    images = list(map(json.loads, path.read_text().splitlines()))
    path.with_suffix(".json").write_text(json.dumps(as_coco(images, *names)))


def figure(place, truth, columns, sample_weight=None):
    """pycocotools takes no weights, so each image is repeated twice as often as its weight says."""
    rows = list(
        enumerate(np.repeat(range(len(truth)), 1 if sample_weight is None else (2 * sample_weight).astype(int)))
    )
    results = [own | {"image_id": image} for image, row in rows for own in columns["prediction"][row]]
    return reference(as_coco([{"id": image, "label": truth[row]} for image, row in rows]), results)[place]


def read_rows(folder, truth, *arms, **keys):
    """Each arm's rows, read from files as a run reads them. `keys`: those of `data`."""
    spec, path = Images.with_defaults(Data(**keys)), folder / "truth.json"
    path.write_text(json.dumps(truth))
    kind = Images(Dataset(Images.read_truth(path, path.name, spec), spec, path))
    for results in arms:
        (path := folder / "results.json").write_text(json.dumps(results))
        yield read_predictions(path, path.name, kind)


@dataclass
class Population:
    """Two arms on very many images, from which test sets are drawn. Its own difference is the true one."""

    metric: object
    ours: object
    theirs: object
    cluster_size: int = 1  # so many images in a row are drawn together
    by_category: bool = False  # whether the metric's one class is judged as `each: category` would

    @property
    def drop(self):
        return self.metric.value(self.theirs) - self.metric.value(self.ours)

    def pass_rates(self, images, allowances, trials):
        """For each allowance, the share of test sets on which `confidence: 0.95` passes."""
        rng, size, lows = np.random.default_rng(images), self.cluster_size, []
        rule = Constraint.model_validate({"component": "m", "op": ">=", "threshold": "baseline"})
        for _ in range(trials):
            starts = size * rng.integers(len(self.ours) // size, size=images // size)
            drawn = (starts[:, None] + np.arange(size)).ravel()
            ours, theirs = (Scored(self.metric, arm.take(drawn)) for arm in (self.ours, self.theirs))
            arms = Arms([ours], [theirs], np.arange(len(drawn)) // size if size > 1 else None)
            if self.by_category:
                ((_, own),) = slices_of_categories(arms, 1, None)
                lows.append(own.noise().interval(ours.value - theirs.value, 0.95).low)
                continue
            lows.append(paired_interval(arms, Limit(rule, theirs.value), ours.value - theirs.value, 0.95).interval.low)
        return [float(np.mean(np.array(lows) >= -allowance)) for allowance in allowances]


def write_contract(project, rule=None, data=None, **keys):
    """On truth.json and pr.json, and on main.json if the rule is about the baseline."""
    rule = rule or {"component": "coco_ap", "op": ">=", "threshold": 0}
    names = ("main", "pr") if rule["threshold"] == "baseline" else ("pr",)
    contract = {"metric": {"id": "coco_ap"}, "data": DATA | (data or {}), "evaluation": {"constraints": [rule]}}
    contract |= {"candidates": {name: {"predictions": f"{name}.json"} for name in names}}
    contract |= {"baseline": "main"} if "main" in names else {}
    project.write("task.yaml", json.dumps({key: value for key, value in (contract | keys).items() if value}))
