"""Draws 400 pictures of discs and squares, a third of them at night, and saves their truth in COCO's format."""

import json
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

FOLDER = Path(__file__).with_name("data")
SIDE, CELL = 128, 64
CATEGORIES = [{"id": 1, "name": "disc"}, {"id": 2, "name": "square"}]

rng = np.random.default_rng(0)
FOLDER.mkdir(exist_ok=True)
images, annotations = [], []
for number in range(400):
    camera, light = ("night", 0.55) if number % 3 == 0 else ("day", 1.0)
    picture = Image.new("L", (SIDE, SIDE), 40)
    pen = ImageDraw.Draw(picture)
    for corner in np.argwhere(rng.random((2, 2)) < 0.6) * CELL:
        size, category = int(rng.integers(14, 44)), int(rng.integers(1, 3))
        left, top = (corner + rng.integers(3, CELL - size - 3, 2)).tolist()
        shape, shade = (
            (pen.ellipse, rng.integers(150, 240)) if category == 1 else (pen.rectangle, rng.integers(190, 240))
        )
        shape([left, top, left + size - 1, top + size - 1], fill=int(shade))
        annotation = {"image_id": number, "category_id": category, "bbox": [left, top, size, size]}
        annotations.append({"id": len(annotations) + 1, **annotation, "area": size**2, "iscrowd": 0})
    pixels = np.asarray(picture) * light + rng.normal(0, 12, (SIDE, SIDE))
    Image.fromarray(pixels.clip(0, 255).astype(np.uint8)).save(FOLDER / f"{number}.png", compress_level=1)
    images.append({"id": number, "file_name": f"{number}.png", "width": SIDE, "height": SIDE, "camera": camera})
(FOLDER / "truth.json").write_text(json.dumps({"images": images, "annotations": annotations, "categories": CATEGORIES}))
