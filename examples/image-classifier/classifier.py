"""A pretrained ResNet-50, whose ImageNet classes are gathered into the folders' classes."""

from functools import partial

import numpy as np
import torch
from PIL import Image
from transformers import AutoModelForImageClassification

IMAGENET = {
    "cat": [281, 282, 283, 284, 285],
    "coffee": [504, 967, 968],
    "motorcycle": [665, 670],
    "rocket": [657, 744, 812],
}
MEAN, SPREAD = np.array([0.485, 0.456, 0.406]), np.array([0.229, 0.224, 0.225])


def build():
    return AutoModelForImageClassification.from_pretrained("microsoft/resnet-50")


def predict(model, rows, side=224, brightest=255):
    images = np.stack([Image.open(path).convert("RGB").resize((side, side)) for path in rows["file"]])
    pixels = torch.from_numpy((images / brightest - MEAN) / SPREAD).float().permute(0, 3, 1, 2)
    with torch.no_grad():
        logits = model(pixels).logits
    return [max(IMAGENET, key=lambda name: row[IMAGENET[name]].logsumexp(0)) for row in logits]


predict_smaller = partial(predict, side=160)
predict_unscaled = partial(predict, brightest=1)
