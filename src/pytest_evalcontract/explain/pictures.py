"""A task's sketch of a row, made into a picture that is small enough to stand in a page."""

import base64
import io
import warnings
from collections.abc import Mapping
from contextlib import suppress
from itertools import cycle
from pathlib import Path

import numpy as np
from PIL import Image, ImageColor, ImageFilter

from pytest_evalcontract.tables.columns import Array
from pytest_evalcontract.tables.sketch import Box, Marks, Sketch
from pytest_evalcontract.verdict.pictures import Frame, Panel, Picture

from .cells import shorten

_SIDE = 336  # pixels, of the longer side
_MOST_BOXES = 50
_MOST_PIXELS = 2**26  # of an image that is opened
_FORMATS = ("JPEG", "PNG", "TIFF", "WEBP", "BMP", "GIF", "PPM")  # others would have Pillow start a program
_FILL = 90  # the opacity within a region, of 255
_WINDOW = (0.5, 99.5)  # the percentiles that become black and white, where an image has no scale of its own
_COLOURS = (  # the most unlike first
    *("#4da3ff", "#ffd23f", "#ff5c5c", "#3ddc84", "#d77bff", "#2ee6d6"),
    *("#ff9f40", "#ff7ac2", "#b6e62e", "#9d9bff", "#d9b38c", "#ffffff"),
)
Size = tuple[int, int]


def picture_of(sketch: Sketch) -> Picture:
    scale = _SIDE / max(sketch.width, sketch.height)
    size = max(1, round(sketch.width * scale)), max(1, round(sketch.height * scale))
    sides = sketch.truth, sketch.baseline_answer, sketch.answer
    names = (name for marks in sides for name in (*marks.regions, *(box.name for box in marks.boxes[:_MOST_BOXES])))
    colours = dict(zip(dict.fromkeys(names), cycle(_COLOURS)))
    truth, baseline_answer, answer = (_panel(marks, colours, size, scale) for marks in sides)
    image = _from_file(sketch.image, size) if isinstance(sketch.image, Path) else _from_array(sketch.image, size)
    return Picture(
        width=size[0],
        height=size[1],
        image=_data_url(image, "jpeg") if image else None,
        truth=truth,
        baseline_answer=baseline_answer,
        answer=answer,
        legend=tuple((shorten(name), colour) for name, colour in colours.items()),
        caption=sketch.caption,
    )


def _panel(marks: Marks, colours: Mapping[str, str], size: Size, scale: float) -> Panel:
    frames = tuple(_frame(box, colours[box.name], scale) for box in marks.boxes[:_MOST_BOXES])
    if not marks.regions:
        return Panel(frames=frames)
    layer = Image.new("RGBA", size)
    for name, region in marks.regions.items():
        # A pixel that holds any of the region counts, so that a thin one does not vanish.
        inside = Image.fromarray(region.astype(np.float32)).resize(size, Image.Resampling.BOX)
        stencil, colour = Image.fromarray(np.asarray(inside) > 0).convert("L"), ImageColor.getrgb(colours[name])
        layer.paste((*colour, 255), mask=stencil)
        layer.paste((*colour, _FILL), mask=stencil.filter(ImageFilter.MinFilter(3)))
    return Panel(regions=_data_url(layer, "png"), frames=frames)


def _frame(box: Box, colour: str, scale: float) -> Frame:
    left, top, width, height = (round(side * scale, 1) for side in (box.left, box.top, box.width, box.height))
    label = shorten(box.name) + ("" if box.score is None else f" {box.score:.2f}")
    return Frame(label=label, colour=colour, left=left, top=top, width=width, height=height)


def _from_file(path: Path, size: Size) -> Image.Image | None:
    """None for a file that is no image, or too large."""
    with suppress(OSError, ValueError, SyntaxError, Image.DecompressionBombError), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        with Image.open(path, formats=_FORMATS) as image:
            if image.width * image.height > _MOST_PIXELS:
                return None
            if image.mode.startswith(("I", "F")):
                return _from_array(np.asarray(image), size)
            image.draft("RGB", size)
            return image.convert("RGB").resize(size)
    return None


def _from_array(pixels: Array | None, size: Size) -> Image.Image | None:
    """Of rows and columns, and perhaps three colours."""
    if pixels is None:
        return None
    if pixels.dtype != np.uint8:
        pixels = np.nan_to_num(pixels.astype(float), posinf=0, neginf=0)
        black, white = np.percentile(pixels, _WINDOW)
        pixels = (255 * np.clip((pixels - black) / ((white - black) or 1), 0, 1)).astype(np.uint8)
    return Image.fromarray(np.ascontiguousarray(pixels)).resize(size)


def _data_url(image: Image.Image, kind: str) -> str:
    content = io.BytesIO()
    image.info.clear()  # a photograph's own notes, such as where it was taken
    image.save(content, kind)
    return f"data:image/{kind};base64,{base64.b64encode(content.getvalue()).decode()}"
