"""Masks: their values, the forms in which they are saved, and what is refused."""

import itertools
import struct
import zlib

import numpy as np
import pytest
from hypothesis import HealthCheck, assume, given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays
from PIL import Image

from pytest_evalcontract.cli import main
from pytest_evalcontract.tasks.masks.overlap import overlap_of

from support import masks
from support.masks import save_mask, save_masks, write_contract

TRUTH = np.array([[0, 1, 1, 0], [0, 1, 1, 0], [2, 2, 0, 0]])
ANSWER = np.array([[0, 1, 1, 1], [0, 1, 0, 0], [2, 0, 0, 0]])
DICE = (3 / 4 + 2 / 3) / 2
_folders = itertools.count()


@st.composite
def pairs(draw):
    shape = draw(arrays.array_shapes(min_dims=2, max_dims=3, min_side=2, max_side=4))
    values = st.sampled_from([0, 0, 1, 2, 7, 300, -1])
    return tuple(draw(arrays.arrays(np.int16, shape, elements=values, fill=st.just(0))) for _ in range(2))


@settings(max_examples=15, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.lists(pairs(), min_size=1, max_size=4),
    st.sampled_from([[-1], [-1, 7], [-1, 0]]),
    st.sampled_from([".npy", ".nii.gz"]),
)
def test_both_metrics_equal_scikit_learn(project, rows, ignore, suffix):
    truths, answers = zip(*rows, strict=True)
    assume(not all(np.isin(truth, [0, *ignore]).all() for truth in truths))
    folder = next(_folders)
    save_masks(project, f"truth{folder}", truths, suffix)
    save_masks(project, f"pr{folder}", answers, ".npy")
    candidates = {"pr": {"predictions": f"pr{folder}"}}
    write_contract(project, data={"path": f"truth{folder}", "ignore": ignore}, candidates=candidates)
    run = project.evaluate()
    assert run.code == 0, run.text
    assert run.value("pr", "dice") == pytest.approx(masks.dice(truths, answers, ignore), abs=1e-12)
    assert run.value("pr", "mean_iou") == pytest.approx(masks.mean_iou(truths, answers, ignore), abs=1e-12)


def test_a_large_mask_is_counted_in_pieces_without_a_pixel_lost():
    truth, answer = np.random.default_rng(0).integers(3, size=(2, 2**15 + 1), dtype=np.uint8).repeat(65, axis=1)
    overlap = overlap_of(truth, answer, ())
    for counted, pixels in (overlap.actual, truth), (overlap.marked, answer), (overlap.hits, truth[truth == answer]):
        assert [counted[number] for number in range(3)] == np.bincount(pixels).tolist()


def with_palette(path, pixels):
    image = Image.fromarray(pixels.astype(np.uint8))
    image.putpalette([9, 9, 9, 200, 0, 0, 0, 200, 0])
    path.parent.mkdir(exist_ok=True)
    image.save(path)


@pytest.mark.parametrize(
    ("name", "write"),
    [
        ("m0.png", with_palette),
        ("m0.PNG", lambda path, pixels: save_mask(path, pixels.astype(np.uint16))),
        ("m0.npy", lambda path, pixels: save_mask(path, np.asfortranarray(pixels, ">i4"))),
        ("m0.npy", lambda path, pixels: save_mask(path, pixels[None, :, :, None].astype(np.float16))),
        ("m0.nii", lambda path, pixels: save_mask(path, pixels[..., None] * 1.0000001)),
    ],
)
def test_forms_of_a_mask(project, name, write):
    save_masks(project, "truth", [TRUTH])
    write(project.path / "pr" / name, ANSWER)
    for litter in ("plans.json", ".DS_Store", "._m0.png", "__MACOSX/m0.png"):
        project.write(f"pr/{litter}", "{}")
    write_contract(project)
    assert project.evaluate().value("pr", "dice") == pytest.approx(DICE)


def test_columns_of_paths_start_at_their_tables_and_are_joined_by_id(project):
    save_masks(project, "data/truth", [TRUTH, TRUTH * 0])
    save_masks(project, "out/masks", [ANSWER, TRUTH * 0])
    project.csv("data/test.csv", case=[7, 8, 9], mask=["truth/m0.png", "truth/m1.png", "none"])
    project.csv("out/pr.csv", case=[9, 8, 7], file=["", "masks/m1.png", project.path / "out/masks/m0.png"])
    data = {"path": "data/test.csv", "id": "case", "label": "mask", "ignore": ["none"]}
    write_contract(project, data=data, candidates={"pr": {"predictions": "out/pr.csv"}})
    run = project.evaluate()
    assert run.value("pr", "dice") == pytest.approx((DICE + 1) / 2), run.text
    before = run.report["provenance"]["files"]["the files of data/test.csv"]
    save_masks(project, "data/truth", [ANSWER])
    assert project.evaluate().report["provenance"]["files"]["the files of data/test.csv"] != before


def huge_png(path):
    def chunk(kind, content):
        return struct.pack(">I", len(content)) + kind + content + struct.pack(">I", zlib.crc32(kind + content))

    header = chunk(b"IHDR", struct.pack(">IIBBBBB", 20_000, 20_000, 8, 0, 0, 0, 0))
    path.write_bytes(b"\x89PNG\r\n\x1a\n" + header + chunk(b"IDAT", b"") + chunk(b"IEND", b""))


def huge_nifti(path):
    content = bytearray(save_mask(path, ANSWER.astype(np.uint8)).read_bytes())
    content[40:48] = struct.pack("<4h", 3, 2000, 2000, 2000)
    path.write_bytes(content)


def cut(path):
    content = save_mask(path, np.arange(12).reshape(3, 4).astype(np.uint8) % 3).read_bytes()
    path.write_bytes(content[: len(content) - 25])


def saved(pixels, **options):
    return lambda path: save_mask(path, pixels, **options)


@pytest.mark.parametrize(
    ("name", "write", "message"),
    [
        ("m1.png", lambda path: None, "pr/m1.png is missing; every row needs a mask"),
        ("M1.png", saved(ANSWER), "ids are missing (m1); 1 ids are not in the data (M1; first at pr/M1.png)"),
        ("m1.npy", lambda path: [save_mask(own, ANSWER) for own in (path, path.with_suffix(".png"))], "id is repeated"),
        ("m1.png", saved(ANSWER[:2]), "pr/m1.png has the shape 2 x 4, but truth/m1.nii has 3 x 4; resample it"),
        ("m1.png", saved(ANSWER.T), "its axes may be in the reverse order"),
        ("m1.npy", saved(np.eye(3, dtype=int)[ANSWER]), "give one class for each pixel"),
        ("m1.npy", saved(ANSWER.ravel()), "pr/m1.npy holds int64 in the shape 12;"),
        ("m1.npy", saved(ANSWER / 4), "pr/m1.npy holds values that are not whole numbers; give classes"),
        ("m1.npy", saved(ANSWER * np.nan), "pr/m1.npy holds values that are not whole numbers"),
        ("m1.npy", saved(ANSWER - 1), "pr/m1.npy holds -1, but classes go from 0 to 65,535; list it in `data.ignore`"),
        ("m1.npy", saved(ANSWER * 1e30), "but classes go from 0 to 65,535"),
        ("m1.npy", saved(ANSWER.astype(object)), "pr/m1.npy cannot be read"),
        ("m1.png", saved(np.eye(3, dtype=np.uint8)[ANSWER] * 255), "pr/m1.png holds colours (RGB), not classes"),
        (
            "m1.nii",
            saved(ANSWER, affine=np.diag([-1, 1, 1, 1])),
            "pr/m1.nii has another origin, spacing or orientation",
        ),
        ("m1.nii", saved(ANSWER, affine=np.diag([1, 1.1, 1, 1])), "than truth/m1.nii, so their voxels are not"),
        ("m1.nii", saved(ANSWER, affine=np.eye(4) + np.eye(4, k=3) / 2), "another origin"),
        ("m1.png", huge_png, "pr/m1.png has the shape 20000 x 20000, over the limit of 268,435,456 pixels"),
        ("m1.nii", huge_nifti, "pr/m1.nii has the shape 2000 x 2000 x 2000, over the limit"),
        *((f"m1{suffix}", cut, f"pr/m1{suffix} cannot be read") for suffix in (".png", ".npy", ".nii", ".nii.gz")),
        ("m1.png", lambda path: path.write_text("text"), "pr/m1.png cannot be read: not a PNG file"),
        ("m1.png", lambda path: path.write_text("version https://git-lfs.github.com/spec/v1"), "Git LFS pointer"),
        ("m1.png", lambda path: path.symlink_to("gone.png"), "pr/m1.png is a link to a file that does not exist"),
    ],
)
def test_a_bad_mask_is_refused_by_name(project, name, write, message):
    save_masks(project, "truth", [TRUTH, TRUTH], ".nii")
    save_masks(project, "pr", [ANSWER])
    write(project.path / "pr" / name)
    write_contract(project)
    run = project.evaluate()
    assert (run.statuses["pr"], message in run.text) == ("invalid", True), run.text


SHADES = np.arange(100).reshape(10, 10)


@pytest.mark.parametrize(
    ("truth", "answer", "data", "message"),
    [
        (SHADES > 50, SHADES, {}, "pr/m0.png holds 100 values, which look like probabilities or shades"),
        (SHADES, SHADES > 50, {}, "truth/m0.png holds 100 values"),
        (255 * (TRUTH > 0), ANSWER > 0, {}, "pr/m0.png holds 1, but the true masks hold only 0 and 255"),
        (255 * (TRUTH > 0), 127 * ANSWER, {}, "pr/m0.png holds 127, but the true masks hold only 0 and 255"),
        (TRUTH > 0, 255 * (ANSWER > 0), {"ignore": [255]}, "pr/m0.png holds 255, but the true masks mark their class"),
        (TRUTH, ANSWER, {"classes": ["air", "liver"]}, "truth/m0.png holds 2, but `data.classes` names only 0 to 1"),
        (TRUTH, ANSWER, {"ignore": [0, 1, 2]}, "`data.ignore` leaves no pixel to score"),
        (255 * (TRUTH > 0), 0 * ANSWER, {"ignore": [255]}, "`data.ignore` leaves only background"),
        (255 * (TRUTH > 0), 0 * ANSWER, {"classes": ["air", "liver"]}, "remove `data.classes` if 255 marks the"),
        (TRUTH, ANSWER, {"positive": 1}, "`positive` has no effect on masks"),
        (TRUTH, ANSWER, {"path": "pr"}, "pr/m0.png is the true mask itself"),
    ],
)
def test_values_that_are_no_classes_are_refused(project, truth, answer, data, message):
    save_masks(project, "truth", [truth])
    save_masks(project, "pr", [answer])
    write_contract(project, data=data)
    run = project.evaluate()
    assert run.code, run.text
    assert message in run.text


def test_a_mask_that_is_wholly_ignored_earns_nothing(project):
    save_masks(project, "truth", [TRUTH, 0 * TRUTH + 255])
    save_masks(project, "pr", [ANSWER, 0 * ANSWER])
    write_contract(project, data={"ignore": [255]})
    assert project.evaluate().value("pr", "dice") == pytest.approx(DICE)


@pytest.mark.parametrize(("other", "is_refused"), [("m1.tif", True), ("m0.jpg", False), ("notes.txt", False)])
def test_no_true_mask_is_passed_over_for_its_format(project, other, is_refused):
    save_masks(project, "truth", [TRUTH])
    save_masks(project, "pr", [ANSWER])
    project.write(f"truth/{other}", "")
    write_contract(project)
    run = project.evaluate()
    assert (run.code, f"truth/{other} is no PNG, .npy or NIfTI file" in run.text) == (is_refused, is_refused), run.text


def test_jpeg_is_refused(project):
    save_masks(project, "truth", [TRUTH])
    save_masks(project, "pr", [ANSWER], ".jpg")
    write_contract(project)
    assert "pr/m0.jpg is no PNG, .npy or NIfTI file" in project.evaluate().text


def test_void_is_pointed_out_and_then_counted(project):
    save_masks(project, "truth", [np.where(TRUTH == ANSWER, TRUTH, 255)])
    save_masks(project, "pr", [ANSWER])
    write_contract(project)
    assert "if it is void, set `data.ignore: [255]`" in project.evaluate().text
    write_contract(project, data={"ignore": [255]})
    run = project.evaluate()
    assert run.value("pr", "dice") == run.value("pr", "mean_iou") == 1
    assert "3 ignored pixels are not scored" in run.check("pr", "evidence")["message"]


def test_a_health_check_sees_that_all_masks_are_the_same(project):
    save_masks(project, "truth", [TRUTH, ANSWER])
    save_masks(project, "pr", [TRUTH, TRUTH])
    roster = [{"gate_id": "varied", "check": "categorical_distinct_symbols", "disposition": "blocking"}]
    write_contract(project, task_health={"roster": roster})
    assert "varied: 1 distinct prediction" in project.evaluate().text


def test_each_class_is_held_to_the_rule(project):
    save_masks(project, "truth", [TRUTH, TRUTH, TRUTH * 0])
    save_masks(project, "main", [TRUTH, TRUTH, TRUTH * 0])
    save_masks(project, "pr", [TRUTH, TRUTH % 2, 2 * (TRUTH == 2)])
    for metric, expected in ("dice", 1 / 3), ("mean_iou", 2 / 6):
        write_contract(project, {"each": "category"}, metric=metric, data={"classes": ["air", "liver", "tumour"]})
        run = project.evaluate()
        rows = {row[0]: row[1:] for row in run.candidate("pr")["checks"][-1]["details"]["tables"][0]["rows"]}
        assert rows["category = tumour"] == [2, pytest.approx(expected), 1, "failed"]
        assert rows["category = liver"] == [2, 1, 1, "passed"]
        assert ("category = air" in rows) == (metric == "mean_iou")


@pytest.mark.parametrize("data", ["truth", "test.csv"])
def test_init_recognises_masks(project, capsys, data):
    save_masks(project, "truth", [TRUTH, TRUTH])
    save_masks(project, "unet", [ANSWER, ANSWER], ".npy")
    project.csv("test.csv", case_id=["m0", "m1"], mask=["truth/m0.png", "truth/m1.png"], site=["a", "b"])
    assert main(["init", "gate", "--data", data, "--predictions", "unet"]) == 0
    assert "unet: dice is 0.708" in capsys.readouterr().out
    run = project.evaluate()
    assert (run.code, run.value("unet", "dice")) == (0, pytest.approx(DICE))
