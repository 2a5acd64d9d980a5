"""Masks on disk, and scikit-learn's values on their pixels."""

import json

import numpy as np
from sklearn import metrics as sk


def save_mask(path, pixels, affine=None):
    path.parent.mkdir(parents=True, exist_ok=True)
    pixels = np.asarray(pixels)
    if path.suffix == ".npy":
        np.save(path, pixels)
    elif ".nii" in path.name:
        import nibabel

        nibabel.Nifti1Image(pixels, np.eye(4) if affine is None else affine, dtype=pixels.dtype).to_filename(path)
    else:
        from PIL import Image

        Image.fromarray(pixels.astype(np.uint8) if pixels.dtype == int else pixels).save(path)
    return path


def save_masks(project, folder, masks, suffix=".png"):
    for number, pixels in enumerate(masks):
        save_mask(project.path / folder / f"m{number}{suffix}", pixels)


def write_contract(project, *rules, data=None, metric="dice", **keys):
    """The truth is the folder `truth`. With rules, `pr` is compared with `main`."""
    arms = ("main", "pr") if rules else ("pr",)
    contract = {
        "metric": {"id": metric} if isinstance(metric, str) else metric,
        "secondary_metrics": [{"id": name} for name in ("dice", "mean_iou") if name != metric],
        "data": {"path": "truth"} | (data or {}),
        "candidates": {arm: {"predictions": arm} for arm in arms},
    }
    if rules:
        constraints = [{"component": contract["metric"]["id"], "op": ">=", "threshold": "baseline"} | r for r in rules]
        contract |= {"evaluation": {"constraints": constraints}, "baseline": "main"}
    project.write("task.yaml", json.dumps(contract | keys))


def _scored_pixels(truths, answers, ignore):
    return [
        (truth[~np.isin(truth, ignore)], answer[~np.isin(truth, ignore)])
        for truth, answer in zip(truths, answers, strict=True)
    ]


def dice(truths, answers, ignore=(), sample_weight=None):
    def of_row(truth, answer):
        labels = sorted({*truth.tolist(), *answer.tolist()} - {0, *ignore})
        return sk.f1_score(truth, answer, labels=labels, average="macro") if labels else 1.0

    pairs = _scored_pixels(truths, answers, ignore)
    weights = np.array([len(truth) > 0 for truth, _ in pairs]) * (1 if sample_weight is None else sample_weight)
    return np.average([of_row(*pair) for pair in pairs], weights=weights)


def mean_iou(truths, answers, ignore=(), sample_weight=None):
    pairs = _scored_pixels(truths, answers, ignore)
    truth, answer = map(np.concatenate, zip(*pairs, strict=True))
    weights = np.repeat(np.ones(len(pairs)) if sample_weight is None else sample_weight, [len(one) for one, _ in pairs])
    labels = sorted({*truth[weights > 0].tolist(), *answer[weights > 0].tolist()} - set(ignore))
    return sk.jaccard_score(truth, answer, labels=labels, average="macro", sample_weight=weights)


def sample(rng, rows=30):
    """Some masks are empty, and one class is only ever predicted."""
    truths = [rng.integers(4, size=(3, 5)) * (row % 5 > 0) for row in range(rows)]
    answers = [
        np.where(rng.random((3, 5)) < 0.1 * (row % 10), rng.integers(5, size=(3, 5)), truths[row])
        for row in range(rows)
    ]
    return truths, {"prediction": answers}
