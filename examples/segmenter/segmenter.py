"""A stand-in for your network: it smooths each image, and tells the classes by their brightness."""

import numpy as np
from PIL import Image
from scipy.ndimage import gaussian_filter


def predict(rows, smoothing=1.0, lesion_from=150):
    images = (np.asarray(Image.open(path), float) for path in rows["image"])
    return [np.digitize(gaussian_filter(image, smoothing), [80, lesion_from]) for image in images]
