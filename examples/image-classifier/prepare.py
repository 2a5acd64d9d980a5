"""Fills photos/ with a folder for each class: random crops of the photographs that scikit-image comes with."""

from pathlib import Path

import numpy as np
from PIL import Image
from skimage import data

PHOTOGRAPHS = {
    "cat": data.cat(),
    "coffee": data.coffee(),
    "motorcycle": data.stereo_motorcycle()[0],
    "rocket": data.rocket(),
}

rng = np.random.default_rng(0)
for name, pixels in PHOTOGRAPHS.items():
    folder = Path(__file__).parent / "photos" / name
    folder.mkdir(parents=True, exist_ok=True)
    for number in range(15):
        side = int(min(pixels.shape[:2]) * rng.uniform(0.6, 1))
        top, left = (rng.integers(length - side + 1) for length in pixels.shape[:2])
        Image.fromarray(pixels[top : top + side, left : left + side]).save(folder / f"{number}.jpg")
