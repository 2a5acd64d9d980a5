"""Classifiers of 8 x 8 digits. Each takes a batch of 64 pixel values from 0 to 16, and gives 10 logits a row."""

from torch import Tensor, nn


class Mlp(nn.Sequential):
    def __init__(self, hidden: int) -> None:
        super().__init__(nn.Linear(64, hidden), nn.ReLU(), nn.Linear(hidden, 10))

    def forward(self, pixels: Tensor) -> Tensor:
        return super().forward(pixels / 16)


class Cnn(nn.Sequential):
    def __init__(self, channels: int) -> None:
        super().__init__(
            nn.Conv2d(1, channels, 3, padding=1),
            nn.ReLU(),
            nn.Conv2d(channels, 2 * channels, 3, padding=1),
            nn.ReLU(),
            nn.MaxPool2d(2),
            nn.Flatten(),
            nn.Dropout(0.3),
            nn.Linear(32 * channels, 10),
        )

    def forward(self, pixels: Tensor) -> Tensor:
        return super().forward(pixels.reshape(-1, 1, 8, 8) / 16)
