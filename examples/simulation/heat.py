"""The heat equation on a plate with insulated edges, by finite volumes and explicit steps."""

import numpy as np

WIDTH, HEIGHT = 0.4, 0.3  # m
DIFFUSIVITY = 1e-4  # m2/s, about that of copper


def grid(columns):
    """The centres of square cells, and their side."""
    side = WIDTH / columns
    return (np.arange(round(HEIGHT / side)) + 0.5) * side, (np.arange(columns) + 0.5) * side, side


def advance(temperature, side, seconds):
    steps = int(np.ceil(seconds / (0.2 * side**2 / DIFFUSIVITY)))
    rate = DIFFUSIVITY * seconds / steps / side**2
    for _ in range(steps):
        padded = np.pad(temperature, 1, mode="edge")  # each edge mirrors its neighbours, so no heat crosses it
        neighbours = padded[:-2, 1:-1] + padded[2:, 1:-1] + padded[1:-1, :-2] + padded[1:-1, 2:]
        temperature = temperature + rate * (neighbours - 4 * temperature)
    return temperature
