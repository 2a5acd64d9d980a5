"""What a red gate on masks names, and what it draws."""

import base64
import io
import json
import re

import numpy as np
import pytest
from PIL import Image
from pydantic import ValidationError

from pytest_evalcontract.cli import main
from pytest_evalcontract.explain.pictures import picture_of
from pytest_evalcontract.report.page.pictures import picture_element
from pytest_evalcontract.tables.sketch import Box, Marks, Sketch
from pytest_evalcontract.verdict.pictures import Picture

from support.masks import save_mask, save_masks, write_contract

TRUTH = np.zeros((8, 12), np.uint8)
TRUTH[:4, :6], TRUTH[4:, 6:] = 1, 2
TABLE = {"path": "test.csv", "id": "id", "label": "mask", "files": ["image"], "classes": ["air", "liver", "<lesion>"]}


def pixels_of(url):
    return np.asarray(Image.open(io.BytesIO(base64.b64decode(url.partition(",")[2]))))


def examples(run):
    (path,) = (run.folder / "changes").glob("*/pr*.json")
    return json.loads(path.read_text())


def write_scans(project, rows=80, **data):
    """`pr` misses the lesion on the old scanner."""
    scanners = ["new", "old"] * (rows // 2)
    save_masks(project, "main", [TRUTH] * rows)
    save_masks(project, "pr", [TRUTH % 2 if scanner == "old" else TRUTH for scanner in scanners])
    save_mask(project.path / "truth.png", TRUTH)
    save_mask(project.path / "image.png", TRUTH.astype(np.uint16) * 9000)
    ids = [f"m{row}" for row in range(rows)]
    project.csv("test.csv", id=ids, mask=["truth.png"] * rows, image=["image.png"] * rows, scanner=scanners)
    return TABLE | data


@pytest.mark.parametrize("metric", ["dice", "mean_iou"])
def test_a_red_gate_names_the_class_the_slice_and_the_images_and_draws_them(project, metric):
    write_contract(project, {}, metric=metric, data=write_scans(project))
    run = project.evaluate("--eval-html=evalcontract-report/report.html")
    assert re.search(r"class +<lesion>: 1 -> 0.5", run.text), run.text
    assert re.search(r"mostly in +scanner = old", run.text)
    assert re.search(r"worst +m1, m3, m5", run.text)
    rows = examples(run)
    assert rows["own"]["answer"][0] == "m1.png: 24 pixels of class liver"
    assert (len(rows["pictures"]), len(rows["own"]["id"])) == (8, 40)
    picture = rows["pictures"][0]
    image = pixels_of(picture["image"])
    assert (image.shape, image[10, -10] < 10, image[-10, -10] > 245) == ((224, 336), True, True)
    truth, theirs, ours = (
        pixels_of(picture[side]["regions"])[..., 3] > 0 for side in ("truth", "baseline_answer", "answer")
    )
    assert np.array_equal(truth, np.kron(TRUTH, np.ones((28, 28))) > 0)
    assert np.array_equal(theirs, truth)
    assert np.array_equal(ours, np.kron(TRUTH == 1, np.ones((28, 28))))

    page = (run.folder / "changes/index.html").read_text()
    assert (page.count("<svg"), "&lt;lesion&gt;" in page) == (24, True)
    assert {link.partition(":")[0] for link in re.findall(r'<(?:image|link)[^>]* href="(.*?)"', page)} == {"data"}
    assert not any(picture["image"] in (run.folder / name).read_text() for name in ("report.json", "report.html"))
    assert main(["merge", str(run.folder), "--output", "merged"]) == 1
    assert (project.path / "merged/changes/index.html").read_text().count("<svg") == 24


def test_private_images_and_masks_are_not_drawn(project):
    write_contract(project, {}, data=write_scans(project, 2, private=["image"]))
    (picture,) = examples(project.evaluate())["pictures"]
    assert (picture["image"], bool(picture["truth"]["regions"])) == (None, True)
    write_contract(project, {}, data=write_scans(project, 2, private=["mask"]))
    assert examples(project.evaluate())["pictures"] == []


def test_of_a_volume_the_slice_that_lost_most_is_drawn_over_its_public_image(project):
    truth, affine = np.dstack([TRUTH] * 5), np.diag([3, 1, 5, 1])
    answer = truth * (np.arange(5) != 3).astype(np.uint8)
    for folder, volume in ("truth", truth), ("main", truth), ("pr", answer), ("images", truth * np.float32(-500)):
        save_mask(project.path / folder / "m0.nii.gz", volume, affine)
    write_contract(project, {}, data={"public": "images"})
    picture = examples(project.evaluate())["pictures"][0]
    assert picture["caption"].startswith("slice 3 along axis 2")
    assert (picture["width"], picture["height"], picture["answer"]["regions"]) == (336, 168, None)
    is_marked, image = pixels_of(picture["truth"]["regions"])[..., 3] > 0, pixels_of(picture["image"])
    assert (is_marked[-5, 5], is_marked[5, 5]) == (True, False)
    assert (image[5, -5] < 10, image[5, 5] > 245) == (True, True)


def test_boxes_and_a_thin_region_over_a_file_that_is_no_image(tmp_path):
    thin = np.zeros((1000, 2000), bool)
    thin[500] = True
    boxes = Marks([Box("<cat>", 1000, 500, 500, 250, 0.9)] * 60)
    (tmp_path / "a.jpg").write_text("text")
    picture = picture_of(Sketch(2000, 1000, Marks(regions={"wire": thin}), Marks(), boxes, tmp_path / "a.jpg"))
    assert (picture.image, pixels_of(picture.truth.regions)[..., 3].any(axis=0).all()) == (None, True)
    drawn = picture_element(picture, "main", "pr")
    assert len(drawn.findall(".//rect")) == 50
    assert [drawn.find(".//rect").get(key) for key in ("x", "y", "width", "height")] == [
        "168.0",
        "84.0",
        "84.0",
        "42.0",
    ]
    assert drawn.find(".//text").text == "<cat> 0.90"
    with pytest.raises(ValidationError, match="pattern"):
        Picture.model_validate(picture.model_dump() | {"image": "other.png"})
