"""`coco_ap` and `coco_ar`: their values, classes and intervals, with a quick part of benchmarks/boxes_interval.py."""

import json
import re
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pytest_evalcontract.host.errors import EvidenceError
from pytest_evalcontract.metrics.scored import Scored, Units
from pytest_evalcontract.tasks.registry import built_ins

from support.boxes import Population, Scenes, as_coco, read_rows, reference, write_contract

AREAS = ("small", "medium", "large")
# By their places among pycocotools' figures.
FIGURES = {0: ("coco_ap", {}), 1: ("coco_ap", {"iou": 0.5}), 2: ("coco_ap", {"iou": 0.75}), 8: ("coco_ar", {})}
FIGURES |= {place: ("coco_ap", {"area": area}) for place, area in enumerate(AREAS, 3)}
FIGURES |= {place: ("coco_ar", {"area": area}) for place, area in enumerate(AREAS, 9)}
AP = built_ins()["coco_ap"].make({})
PAIRED = {"component": "coco_ap", "op": ">=", "threshold": "baseline", "tolerance": {"absolute": 0.05}}


def assert_equals_pycocotools(folder, truth, results, kind):
    (rows,), expected = read_rows(folder, truth, results), reference(truth, results, kind)
    for place, (name, kwargs) in FIGURES.items():
        metric = built_ins()[name].make(kwargs | {"type": kind})
        if expected[place] == -1:
            with pytest.raises(EvidenceError, match="these images have no object"):
                metric.value(rows)
        else:
            assert metric.value(rows) == pytest.approx(expected[place], abs=1e-12), (name, kwargs)


@pytest.mark.parametrize(
    ("kind", "published"),
    [
        ("bbox", [0.504580699, 0.696972725, 0.572981667, 0.585625721, 0.595352983]),
        ("segm", [0.319545276, 0.562288397, 0.298926534, 0.387374032, 0.416839499]),
    ],
)
def test_cocos_own_samples_give_the_published_values(project, samples, kind, published):
    figures = (FIGURES[place] for place in (0, 1, 2, 3, 8))
    metrics = [{"id": f"m{n}", "of": name, "kwargs": own | {"type": kind}} for n, (name, own) in enumerate(figures)]
    project.write("truth.json", (samples / "coco/instances_val2014_100.json").read_bytes())
    project.write("pr.json", (samples / f"coco/instances_val2014_fake{kind}100_results.json").read_bytes())
    write_contract(project, secondary_metrics=metrics)
    run = project.evaluate()
    assert run.code == 0, run.text
    assert [run.value("pr", metric["id"]) for metric in metrics] == pytest.approx(published, abs=1e-9)


# On a coarse grid, overlaps tie with each other and with the thresholds, and areas fall on the limits of the sizes.
BOXES = st.tuples(*[st.sampled_from([0, 16, 32])] * 2, *[st.sampled_from([16, 32, 48, 64, 96, 128])] * 2).map(list)
OBJECTS = st.fixed_dictionaries(
    {"category_id": st.integers(1, 2), "bbox": BOXES, "iscrowd": st.sampled_from([0, 0, 1])}
    | {"area": st.sampled_from([500, 32**2, 5000, 96**2, 10_000])}
)
DETECTIONS = st.tuples(st.integers(0, 5), st.integers(1, 3), BOXES, st.sampled_from([0.2, 0.5, 0.9]), st.booleans())


def outline(box):
    left, top, width, height = box
    return [[left, top, left + width, top, left + width, top + height, left + width / 4, top + height]]


@settings(max_examples=80)
@given(
    images=st.lists(st.lists(OBJECTS, max_size=4), min_size=1, max_size=4).filter(any),
    detections=st.lists(DETECTIONS, min_size=1, max_size=12),
    ids=st.permutations([0, 2, 9, 10]),
    kind=st.sampled_from(["bbox", "segm"]),
)
def test_crowds_ties_and_empty_images_equal_pycocotools(tmp_path_factory, images, detections, ids, kind):
    labels = [[own | {"segmentation": outline(own["bbox"])} for own in objects] for objects in images]
    truth = as_coco(
        [{"id": key, "width": 160, "height": 160, "label": own} for key, own in zip(ids, labels, strict=False)]
    )
    results = []
    for place, category, box, score, is_right in detections:
        own = {"image_id": ids[place % len(images)], "category_id": category, "bbox": box}
        own = truth["annotations"][place % len(truth["annotations"])] if is_right else own
        results.append({key: own[key] for key in ("image_id", "category_id", "bbox")} | {"score": score})
        results[-1]["segmentation"] = outline(own["bbox"])
    with pytest.MonkeyPatch.context() as patch:  # on so coarse a grid, another convention can fit by chance
        patch.setattr("pytest_evalcontract.tasks.detection.images.refuse_other_convention", lambda *_: None)
        assert_equals_pycocotools(tmp_path_factory.mktemp("boxes"), truth, results, kind)


def test_only_the_surest_hundred_of_a_class_count_in_an_image(tmp_path):
    scenes = Scenes(3, classes=2, objects=10)
    assert_equals_pycocotools(tmp_path, scenes.truth(), scenes.results(1, ghosts=160), "bbox")


@pytest.fixture(scope="module")
def arms(tmp_path_factory):
    """The baseline, a retrained one, one with looser boxes, and one that is blind in a few images."""
    scenes = Scenes(1500, classes=2)
    is_missed = np.random.default_rng(0).random(scenes.images)[scenes.owners] < 0.02
    results = scenes.results(1), scenes.results(2), scenes.results(2, blur=1.2), scenes.results(1, missed=is_missed)
    return list(read_rows(tmp_path_factory.mktemp("boxes"), scenes.truth(), *results))


@pytest.mark.parametrize("weight", [0.1, 1e-20, 7e20])
def test_equal_weights_change_nothing(arms, weight):
    rows = arms[0].take(np.arange(40))
    assert AP.value(replace(rows, weights=np.full(40, weight))) == pytest.approx(AP.value(rows), abs=1e-12)


@pytest.mark.parametrize(("name", "closeness"), [("coco_ar", 1e-9), ("coco_ap", 0.15)])
def test_the_reweighted_jackknife_is_that_of_leaving_images_out(arms, name, closeness):
    metric, rows, folds = built_ins()[name].make({}), arms[0].take(np.arange(100)), np.arange(100) % 10
    values = np.array([metric.value(rows.take(np.flatnonzero(folds != fold))) for fold in range(10)])
    expected = (values - values.mean()) * 0.9**0.5
    deviations = Scored(metric, rows).deviations(Units(folds, 10))
    assert np.linalg.norm(deviations - expected) <= closeness * np.linalg.norm(expected)


def test_few_pass_at_the_limit_and_an_equal_detector_passes(arms):
    baseline, retrained, *worse = arms
    for ours, cluster_size in zip(worse, (5, 1), strict=True):
        population = Population(AP, ours, baseline, cluster_size)
        assert population.pass_rates(200, [population.drop], 100)[0] <= 0.065
    assert Population(AP, retrained, baseline).pass_rates(1000, [0.025], 20)[0] >= 0.8


def write_arms(project, scenes, results, **fields):
    project.write("truth.json", json.dumps(scenes.truth(**fields)))
    project.write("main.json", json.dumps(scenes.results(1)))
    project.write("pr.json", json.dumps(results))


def test_each_class_and_camera_has_the_value_that_pycocotools_gives_it(project):
    scenes = Scenes(40)
    results, cameras = scenes.results(1, missed=scenes.categories == 3, ghosts=1), ["north", "south"] * 20
    write_arms(project, scenes, results, camera=cameras)
    write_contract(project, {"component": "coco_ap", "op": ">=", "threshold": 0.1, "each": ["category", "camera"]})
    check = project.evaluate().check("pr", "coco_ap>=0.1[each=category,camera]")
    assert "does not hold (worst in category = class3)" in check["message"]
    parts = {f"category = class{n}": {"categories": [n]} for n in (1, 2, 3)}
    parts |= {f"camera = {cameras[n - 1]}": {"images": list(range(n, 41, 2))} for n in (1, 2)}
    table = {name: (rows, value) for name, rows, value, _ in check["details"]["tables"][0]["rows"]}
    assert {name: value for name, (_, value) in table.items()} == pytest.approx(
        {name: reference(scenes.truth(), results, **part)[0] for name, part in parts.items()}
    )
    assert table["category = class3"][0] == len(set(scenes.owners[scenes.categories == 3]))


def test_rare_classes_are_pooled_under_confidence_and_a_lost_class_fails(project):
    scenes = Scenes(150, classes=20)
    write_arms(project, scenes, scenes.results(1, missed=scenes.categories == 2))
    write_contract(project, PAIRED | {"each": "category", "confidence": 0.95})
    check = project.evaluate().check("pr", "coco_ap>=baseline[each=category]")
    outcomes = {row[0]: row[-1] for row in check["details"]["tables"][0]["rows"]}
    rare = [n for n in range(1, 21) if len(set(scenes.owners[scenes.categories == n])) < 20]
    assert [name for name, outcome in outcomes.items() if outcome == "failed"] == ["category = class2"]
    (pool,) = (row for row in check["details"]["tables"][0]["rows"] if row[0].startswith("category:"))
    assert (pool[0], len(outcomes)) == (f"category: {len(rare)} small slices, pooled", 21 - len(rare))
    assert pool[2] == pytest.approx(reference(scenes.truth(), scenes.results(1), categories=rare)[0])


def test_category_is_never_both_the_classes_and_a_column(project):
    write_arms(project, Scenes(4), Scenes(4).results(1), category=["indoor"] * 4)
    write_contract(project, PAIRED | {"each": "category"})
    assert "truth.json also has a column of that name; rename the column" in project.evaluate().text


def test_private_classes_are_only_numbered(project):
    write_arms(project, Scenes(20), Scenes(20).results(2, blur=3))
    write_contract(project, PAIRED | {"each": "category"}, data={"private": ["annotations"]})
    run = project.evaluate()
    assert "category = (private value 1)" in run.text
    assert not [path for path in run.folder.rglob("*") if path.is_file() and re.search(rb"class\d", path.read_bytes())]


@pytest.mark.parametrize("damage", ["missed", "ghosts"])
def test_a_red_gate_names_the_slice_and_the_images_that_lost(project, damage):
    """False boxes cost precision in the other images too, and those are not blamed."""
    scenes, is_night = Scenes(120), np.arange(120) % 3 == 0
    keys = (
        {"missed": is_night[scenes.owners] & (scenes.categories == 2)}
        if damage == "missed"
        else {"ghosts": 2 * is_night}
    )
    write_arms(project, scenes, scenes.results(1, **keys), camera=np.where(is_night, "night", "day").tolist())
    write_contract(project, PAIRED)
    check = project.evaluate().check("pr", "coco_ap>=baseline")
    changes = check["details"]["changes"]
    assert re.search(r"mostly in +camera = night", check["message"])
    assert all(is_night[int(row["id"]) - 1] for row in changes["worst"])
    assert changes["worse"] + changes["better"] <= 40
    if damage == "missed":
        assert re.search(r"class +class2: 0\.\d+ -> 0\.\d+", check["message"])
        assert len(changes["classes"]) == 1
