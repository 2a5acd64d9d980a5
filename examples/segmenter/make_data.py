"""Draws five slices for each of 30 made-up patients: an organ, and in most slices a lesion within it."""

from pathlib import Path

import numpy as np
from PIL import Image

HERE = Path(__file__).parent
SIDE = 96
SHADES = np.array([40, 120, 200])  # of the background, the organ and a lesion

rng, (down, across) = np.random.default_rng(0), np.ogrid[:SIDE, :SIDE]
lines = ["slice,patient,scanner,image,mask"]
for folder in ("images", "masks"):
    (HERE / folder).mkdir(exist_ok=True)
for patient in range(30):
    scanner = "old" if patient % 2 else "new"
    centre, radii = rng.uniform(42, 54, 2), rng.uniform(24, 34, 2)
    for number in range(5):
        (y, x), (height, width) = centre + rng.normal(0, 2, 2), radii + rng.normal(0, 2, 2)
        mask = (((down - y) / height) ** 2 + ((across - x) / width) ** 2 < 1).astype(np.uint8)
        if rng.random() < 0.8:
            mask[np.hypot(down - y - rng.uniform(-8, 8), across - x - rng.uniform(-8, 8)) < rng.uniform(5, 10)] = 2
        shades = SHADES - [0, 0, 25] if scanner == "old" else SHADES
        image = np.clip(shades[mask] + rng.normal(0, 14, mask.shape), 0, 255).astype(np.uint8)
        name = f"p{patient:02}-{number}"
        Image.fromarray(image).save(HERE / f"images/{name}.png")
        Image.fromarray(mask).save(HERE / f"masks/{name}.png")
        lines.append(f"{name},p{patient:02},{scanner},images/{name}.png,masks/{name}.png")
(HERE / "scans.csv").write_text("\n".join(lines) + "\n")
