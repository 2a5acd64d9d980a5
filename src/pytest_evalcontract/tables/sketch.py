"""What a task hands over to have one of its rows drawn."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from .columns import Array


@dataclass(frozen=True)
class Box:
    name: str  # of its class
    left: float
    top: float
    width: float
    height: float
    score: float | None = None


@dataclass(frozen=True)
class Marks:
    """The truth, or one arm's answer."""

    boxes: Sequence[Box] = ()  # the most important first, since not all may be drawn
    regions: Mapping[str, Array] = field(default_factory=dict)  # by class, whether each pixel belongs to it


@dataclass(frozen=True)
class Sketch:
    """Boxes are in the units of `width` and `height`. Regions and the image are stretched to fill them."""

    width: float
    height: float
    truth: Marks
    baseline_answer: Marks
    answer: Marks
    image: Path | Array | None = None
    caption: str = ""
