"""A classifier of 8 x 8 digits. It takes a batch of 64 pixel values from 0 to 16, and gives 10 logits a row."""

from torch import Tensor, nn


class Mlp(nn.Sequential):
    def __init__(self) -> None:
        super().__init__(nn.Linear(64, 48), nn.ReLU(), nn.Linear(48, 10))

    def forward(self, pixels: Tensor) -> Tensor:
        return super().forward(pixels / 16)
