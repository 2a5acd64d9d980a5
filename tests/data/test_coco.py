"""COCO's files and torchvision's answers: what is read, what is refused, and what is drawn."""

import gzip
import json

import numpy as np
import polars as pl
import pytest
from PIL import Image

from pytest_evalcontract.cli import main

from support.boxes import HEIGHT, WIDTH, Scenes, as_coco, reference, write_contract

SCENES = Scenes(12)
TRUTH = SCENES.truth()
RESULTS = [record for record in SCENES.results(1) if record["image_id"] != 2]
MASK_AP = {"id": "mask_ap", "of": "coco_ap", "kwargs": {"type": "segm"}}
PAIRED = {"component": "coco_ap", "op": ">=", "threshold": "baseline", "tolerance": {"absolute": 0.05}}


@pytest.fixture(scope="module")
def expected():
    return pytest.approx(reference(TRUTH, RESULTS)[0])


def corners(box):
    return [box[0], box[1], box[0] + box[2], box[1] + box[3]]


def as_torchvision(results, box=corners):
    by_image = {image["id"]: [own for own in results if own["image_id"] == image["id"]] for image in TRUTH["images"]}
    return {
        key: {"boxes": [box(own["bbox"]) for own in records], "scores": [own["score"] for own in records]}
        | {"labels": [own["category_id"] for own in records]}
        for key, records in reversed(by_image.items())
    }


def evaluate(project, results=RESULTS, truth=TRUTH, **keys):
    project.write("truth.json", json.dumps(truth))
    project.write("pr.json", json.dumps(results))
    write_contract(project, **keys)
    return project.evaluate()


def changed(key, change):
    return [record | {key: change(record[key])} for record in RESULTS]


def lines(records):
    return "".join(json.dumps(record) + "\n" for record in records)


def as_csv(records):
    cells = [{key: str(value) for key, value in record.items()} for record in records]
    return pl.DataFrame(cells).write_csv()


BY_IMAGE = [{"image_id": key} | answer for key, answer in as_torchvision(RESULTS).items()]
FORMS = {
    "names.json": json.dumps(changed("category_id", "class{}".format)),
    "texts.json": json.dumps(changed("image_id", str), indent=2).replace("\n", "\r\n").encode("utf-8-sig"),
    "floats.json": json.dumps(changed("category_id", float)),
    "results.json.gz": gzip.compress(json.dumps(RESULTS).encode()),
    "results.jsonl": lines(RESULTS),
    "results.csv": as_csv(RESULTS),
    "by_id.json": json.dumps(as_torchvision(RESULTS)),
    "by_image.jsonl": lines(BY_IMAGE),
    "by_image.csv": as_csv(BY_IMAGE),
    "cells.jsonl": lines({"id": key, "prediction": answer} for key, answer in as_torchvision(RESULTS).items()),
}


def test_every_form_of_detections_gives_one_value(project, expected):
    for name, content in FORMS.items():
        project.write(name, content if isinstance(content, bytes) else content.encode())
    pl.DataFrame(RESULTS).write_parquet(project.path / "results.parquet")
    project.write("shards/0.json", json.dumps(RESULTS[:9]))
    project.write("shards/1.json", json.dumps(RESULTS[9:]))
    names = [*FORMS, "results.parquet", "shards"]
    run = evaluate(project, candidates={name: {"predictions": name} for name in names})
    assert run.code == 0, run.text
    assert {name: run.value(name, "coco_ap") for name in names} == dict.fromkeys(names, expected)


SYSTEMS = """
import json, sys

def predict(rows):
    import numpy as np
    assert list(rows.columns) == ["id", "file_name", "width", "height"]
    answers = json.load(open("by_id.json"))
    return [{key: np.array(value) for key, value in answers[str(image)].items()} for image in rows["id"]]

if __name__ == "__main__":
    asked = [json.loads(line) for line in open(sys.argv[1])]
    assert "annotations" not in asked[0]
    ids = {row["id"] for row in asked}
    json.dump([own for own in json.load(open("pr.json")) if own["image_id"] in ids], open(sys.argv[2], "w"))
"""


def test_a_function_and_a_command_see_the_images_and_never_the_annotations(project, expected):
    project.write("systems.py", SYSTEMS)
    project.write("by_id.json", FORMS["by_id.json"])
    candidates = {"function": {"predict": "systems.py:predict", "batch_size": 11}}
    candidates["command"] = {"command": ["python", "systems.py", "{input}", "{output}"]}
    run = evaluate(project, candidates=candidates)
    assert run.code == 0, run.text
    assert [run.value(name, "coco_ap") for name in candidates] == [expected] * 2


def test_a_commands_results_are_kept_image_by_image(project, expected):
    project.write("systems.py", SYSTEMS)
    entry = {"command": ["python", "systems.py", "{input}", "{output}"], "cache": True}
    project.write("truth.json", json.dumps(TRUTH))
    project.write("pr.json", json.dumps(RESULTS))
    write_contract(project, candidates={"pr": entry | {"shards": 2}})
    assert project.evaluate().value("pr", "coco_ap") == expected
    again = project.evaluate()
    assert (again.value("pr", "coco_ap"), "12 of 12 rows reused" in again.text) == (expected, True), again.text


def test_a_trial_scores_only_its_own_images_and_stop_early_takes_all(project, expected):
    project.write("systems.py", SYSTEMS)
    project.write("by_id.json", FORMS["by_id.json"])
    candidates = {"pr": {"predict": "systems.py:predict", "isolate": False}}
    assert evaluate(project, candidates=candidates, stop_early=True).value("pr", "coco_ap") == expected
    write_contract(project, candidates=candidates)
    run = project.evaluate("--eval-rows=3")
    assert (run.candidate("pr")["values"]["coco_ap"]["support"], "no detection in" in run.text) == (3, False)
    assert run.value("pr", "coco_ap") > 0.3


def test_torchvisions_masks_are_scored_as_outlines(project):
    project.write(
        "model.py",
        """
        import numpy as np

        def predict(rows):
            masks = np.full((1, 1, 20, 30), 0.4)
            masks[..., :10, :8] = 0.6
            return {"boxes": np.array([[0, 0, 10, 10]]), "scores": [1], "labels": [1], "masks": masks}
        """,
    )
    square = {"category_id": 1, "bbox": [0, 0, 10, 10], "segmentation": [[0, 0, 10, 0, 10, 10, 0, 10]]}
    truth = as_coco([{"id": 1, "width": 30, "height": 20, "label": [square]}])
    candidates = {"pr": {"predict": "model.py:predict", "isolate": False}}
    run = evaluate(project, truth=truth, candidates=candidates, secondary_metrics=[MASK_AP])
    assert (run.value("pr", "coco_ap"), run.value("pr", "mask_ap")) == (1, pytest.approx(0.7))  # 0.5 to 0.8 are met


def test_samples_test_sets_and_a_fixed_limit_with_confidence(project, expected):
    project.write("systems.py", SYSTEMS)
    project.write("by_id.json", FORMS["by_id.json"])
    rule = {"component": "coco_ap", "op": ">=", "threshold": 0.1}
    candidates = {"pr": {"predict": "systems.py:predict", "isolate": False}}
    run = evaluate(project, rule=rule | {"each": "category"}, candidates=candidates, samples=2)
    assert (run.code, run.value("pr", "coco_ap")) == (0, expected), run.text
    test_sets = {"day": {"path": "truth.json"}, "night": {"path": "truth.json"}}
    write_contract(project, rule | {"confidence": 0.8})
    contract = json.loads((project.path / "task.yaml").read_text())
    project.write("task.yaml", json.dumps(contract | {"data": {"test_sets": test_sets}}))
    run = project.evaluate()
    assert (run.code, run.value("pr", "coco_ap")) == (0, expected), run.text


def test_the_images_that_a_coco_file_names_are_protected(project):
    project.write("1.png", "an image")
    evaluate(project)
    project.commit()
    project.write("1.png", "an easier one")
    run = project.evaluate("--eval-protect=main")
    assert (run.code, "1.png" in run.text) == (1, True), run.text


def test_a_function_of_your_own_gets_torchvisions_records(project):
    project.write(
        "own.py",
        """
        def miscount(y_true, y_pred):
            assert all((truth["boxes"][:, 2:] > truth["boxes"][:, :2]).all() for truth in y_true)
            return [len(found["scores"]) - (truth["labels"] > 0).sum() for truth, found in zip(y_true, y_pred)]
        """,
    )
    metric = {"id": "miscount", "direction": "lower", "function": "own.py:miscount", "per_row": True}
    run = evaluate(project, secondary_metrics=[metric])
    assert run.value("pr", "miscount") == pytest.approx((len(RESULTS) - len(TRUTH["annotations"])) / 12)


def one_changed(**fields):
    return [*RESULTS[:4], RESULTS[4] | fields, *RESULTS[5:]]


def scaled(box):
    return (np.array(box) / [WIDTH, HEIGHT, WIDTH, HEIGHT]).tolist()


ANSWERS = as_torchvision(RESULTS)
REFUSED = {
    "row 5: `image_id` is `99`; truth.json has no such image": one_changed(image_id=99),
    "row 5: `category_id` is `0`; truth.json has no such category; give its ids (1, 2, 3)": one_changed(category_id=0),
    "row 5: `bbox` is `[1, nan, 3, 4]`; a box must be four finite numbers": one_changed(bbox=[1, np.nan, 3, 4]),
    "row 5: `bbox` is `[1, 2, inf, 4]`": one_changed(bbox=[1, 2, np.inf, 4]),
    "row 5: `bbox` is `[1, 2, 3]`": one_changed(bbox=[1, 2, 3]),
    "row 5: `bbox` is missing": one_changed(bbox=None),
    "row 5: `score` is missing; it must be a finite number": one_changed(score=None),
    "row 5: `score` is `high`": one_changed(score="high"),
    "has a negative width or height": one_changed(bbox=[9, 9, -3, 4]),
    "row 1: `score` is missing": [{key: own[key] for key in ("image_id", "category_id", "bbox")} for own in RESULTS],
    "is a COCO file of annotations; give a results file": TRUTH,
    "look like [left, top, right, bottom] in pixels": changed("bbox", corners),
    "look like [left, top, width, height] as fractions of the image": changed("bbox", scaled),
    "look like [centre x, centre y, width, height] as fractions": changed(
        "bbox", lambda box: scaled([box[0] + box[2] / 2, box[1] + box[3] / 2, *box[2:]])
    ),
    "look like [top, left, bottom, right] in pixels": changed(
        "bbox", lambda box: corners([box[1], box[0], box[3], box[2]])
    ),
    "`boxes` are [left, top, right, bottom] in pixels": as_torchvision(RESULTS, list),
    "have the category after the object's": [
        own | {"category_id": own["category_id"] + 1} for own in RESULTS if own["category_id"] < 3
    ],
    "must be equally long": ANSWERS | {3: ANSWERS[3] | {"scores": []}},
    "(image 3): an image's answer needs the lists `boxes`, `scores` and `labels`": ANSWERS
    | {3: ANSWERS[3] | {"boxes": None}},
    "(image 3), box 1: `labels` is `7`": ANSWERS | {3: {"boxes": [[0, 0, 1, 1]], "scores": [1], "labels": [7]}},
}


def test_broken_detections_make_the_candidate_invalid(project):
    for number, results in enumerate(REFUSED.values()):
        project.write(f"{number}.json", json.dumps(results))
    run = evaluate(project, candidates={f"c{n}": {"predictions": f"{n}.json"} for n in range(len(REFUSED))})
    assert set(run.statuses.values()) == {"invalid"}
    for number, message in enumerate(REFUSED):
        assert message in run.check(f"c{number}", "evidence")["message"]


def test_a_detector_that_is_merely_bad_stays_valid(project):
    bad = {"guesses": SCENES.results(1, missed=True, ghosts=30), "loose": SCENES.results(1, blur=6), "nothing": []}
    for name, results in bad.items():
        project.write(f"{name}.json", json.dumps(results))
    run = evaluate(project, candidates={name: {"predictions": f"{name}.json"} for name in bad})
    assert set(run.statuses.values()) == {"eligible"}
    assert run.value("nothing", "coco_ap") == 0


def test_a_baseline_that_was_cut_short_does_not_lower_the_bar(project):
    project.write("main.json", json.dumps([own for own in RESULTS if own["image_id"] < 4]))
    run = evaluate(project, rule=PAIRED)
    assert run.check("pr", "coco_ap>=baseline")["outcome"] == "inconclusive"
    assert "main.json has no detection in" in run.text


def with_annotations(change):
    return TRUTH | {"annotations": [own | change(own) for own in TRUTH["annotations"]]}


@pytest.mark.parametrize(
    ("truth", "message"),
    [
        (RESULTS, "truth.json is no COCO file: a JSON object with the lists"),
        (TRUTH | {"annotations": []}, "`annotations` must be a list of one or more objects"),
        (TRUTH | {"images": TRUTH["images"] * 2}, "entry 13 of `images`: `id` is `1`; an earlier one has that id too"),
        (with_annotations(lambda _: {"image_id": 99}), "annotation 1: `image_id` is `99`; `images` has no such id"),
        (
            with_annotations(lambda _: {"category_id": 9}),
            "annotation 1: `category_id` is `9`; `categories` has no such",
        ),
        (with_annotations(lambda _: {"bbox": []}), "annotation 1: `bbox` is `[]`; a box must be four finite numbers"),
        (
            with_annotations(lambda own: {"bbox": corners(own["bbox"])}),
            "its boxes look like [left, top, right, bottom]",
        ),
        (with_annotations(lambda own: {"bbox": scaled(own["bbox"])}), "its boxes look like fractions of the image"),
    ],
    ids=lambda value: value[-30:] if isinstance(value, str) else "",
)
def test_broken_truth_is_refused(project, truth, message):
    run = evaluate(project, truth=truth)
    assert (run.code, message in run.text) == (1, True), run.text


def test_the_truth_needs_no_areas_crowds_sizes_or_numbers_as_ids(project, expected):
    annotations = [
        {"image_id": f"i{own['image_id']}", "category_id": own["category_id"], "bbox": own["bbox"]}
        for own in TRUTH["annotations"]
    ]
    truth = TRUTH | {"images": [{"id": f"i{image['id']}"} for image in TRUTH["images"]], "annotations": annotations}
    assert evaluate(project, changed("image_id", "i{}".format), truth).value("pr", "coco_ap") == expected


@pytest.mark.parametrize("data", [{"ignore": [0]}, {"classes": ["a", "b"]}, {"positive": "a"}])
def test_keys_without_an_effect_on_boxes_are_refused(project, data):
    run = evaluate(project, data=data | {"task": "detection"})
    assert run.code
    assert f"{next(iter(data))}`" in run.text


@pytest.mark.parametrize(
    ("outline", "message"),
    [
        (None, "`type: segm` needs a `segmentation`, and a detection in image 1 has none"),
        ({"size": [28, 28], "counts": [784]}, "must have the image's size, [480, 640]"),
        ({"size": [480, 640], "counts": "?!"}, "is neither polygons nor COCO's RLE"),
        ([[0, 0, 1, "a", 2, 2]], "is neither polygons nor COCO's RLE"),
    ],
)
def test_outlines_are_checked_where_they_are_scored(project, outline, message):
    results = [own | {"segmentation": outline} for own in RESULTS]
    run = evaluate(project, results, secondary_metrics=[MASK_AP])
    assert message in json.dumps(run.report)


@pytest.mark.parametrize("metric", [{"id": "map"}, {"id": "mAP", "direction": "higher"}])
def test_map_on_coco_files_points_to_coco_ap(project, metric):
    run = evaluate(project, metric=metric, evaluation={})
    assert run.code == 1
    assert "truth.json is a COCO file, which `coco_ap` or `coco_ar` scores" in run.text


def test_init_recognises_coco_files(project, capsys, expected):
    project.write("truth.json", json.dumps(TRUTH))
    project.write("yolo.json", json.dumps(RESULTS))
    assert main(["init", "--data", "truth.json", "--predictions", "yolo.json"]) == 0
    assert "A detection task" in capsys.readouterr().out
    run = project.evaluate()
    assert (run.code, run.value("yolo", "coco_ap")) == (0, expected)


@pytest.mark.parametrize(
    ("truth", "folder", "data"),
    [
        ("valid/_annotations.coco.json", "valid", {}),
        ("coco/annotations/instances_val2017.json", "coco/val2017", {}),
        ("coco/annotations/instances_val2017.json", "coco/val2017", {"files": ["file_name"]}),
        ("truth.json", "elsewhere", {}),
        ("truth.json", "images", {"private": ["file_name"]}),
    ],
)
def test_the_worst_images_are_drawn_over_their_files(project, truth, folder, data):
    project.write(truth, json.dumps(TRUTH))
    (project.path / folder).mkdir(exist_ok=True)
    for image in TRUTH["images"]:
        Image.new("L", (8, 6)).save(project.path / folder / image["file_name"])
    project.write("main.json", json.dumps(RESULTS))
    project.write("pr.json", json.dumps([own for own in RESULTS if own["image_id"] != 1]))
    write_contract(project, PAIRED | {"tolerance": {"absolute": 0}}, data={"path": truth} | data)
    run = project.evaluate("--eval-html=evalcontract-report/report.html")
    listed = json.loads((run.folder / "changes/task/pr.json").read_text())
    (picture,), objects = listed["pictures"], SCENES.counts[0]
    assert (listed["own"]["id"], listed["own"]["answer"]) == (["1"], ["nothing"])
    assert bool(picture["image"]) == (folder not in ("elsewhere", "images"))
    assert (len(picture["truth"]["frames"]), picture["answer"]["frames"]) == (objects, [])
    assert (
        (run.folder / "changes/index.html").read_text().count("<rect")
        == objects + len(picture["baseline_answer"]["frames"])
        > objects
    )
