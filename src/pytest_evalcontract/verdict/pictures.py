"""A row's picture, as it is kept under `changes/`. A merged one may come from anywhere, so each field is narrow."""

from typing import Annotated

from pydantic import Field

from .frozen import Frozen

Colour = Annotated[str, Field(pattern=r"^#[0-9a-f]{6}$")]
DataUrl = Annotated[str, Field(pattern=r"^data:image/(png|jpeg);base64,[A-Za-z0-9+/=]+$")]


class Frame(Frozen):
    """A box, in the picture's pixels."""

    label: str
    colour: Colour
    left: float
    top: float
    width: float
    height: float


class Panel(Frozen):
    """What is drawn over the image."""

    regions: DataUrl | None = None
    frames: tuple[Frame, ...] = ()


class Picture(Frozen):
    width: int
    height: int
    image: DataUrl | None = None
    truth: Panel
    baseline_answer: Panel | None  # None without a rival
    answer: Panel
    legend: tuple[tuple[str, Colour], ...] = ()
    caption: str = ""
