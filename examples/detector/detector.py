"""A small detector of bright shapes. It answers as torchvision's detectors do."""

import numpy as np
from PIL import Image
from scipy import ndimage

DISC, SQUARE = 1, 2


def predict(rows, threshold=None):
    return [detect(np.asarray(Image.open(path), float), threshold) for path in rows["file_name"]]


def detect(pixels, threshold):
    """Without a `threshold`, it takes what is much brighter than the picture's background."""
    smooth = ndimage.median_filter(pixels, 3)
    regions, _ = ndimage.label(smooth > (threshold or 2.4 * np.median(smooth)))
    found = {"boxes": [], "scores": [], "labels": []}
    for number, (rows, columns) in enumerate(ndimage.find_objects(regions), 1):
        region = regions[rows, columns] == number
        found["boxes"].append([columns.start, rows.start, columns.stop, rows.stop])
        found["scores"].append(region.sum() / (region.sum() + 100))
        found["labels"].append(SQUARE if region.mean() > 0.89 else DISC)
    return found
