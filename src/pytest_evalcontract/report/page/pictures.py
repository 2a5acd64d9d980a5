"""A row's picture as markup: the truth and both answers, side by side. All of it stands in the page itself."""

from xml.etree.ElementTree import Element, SubElement

from pytest_evalcontract.report.text import printable
from pytest_evalcontract.verdict.pictures import Frame, Panel, Picture

_TEXT_HEIGHT = 11


def picture_element(picture: Picture, rival: str, candidate: str) -> Element:
    whole = Element("div", {"class": "picture"})
    for title, panel in ("truth", picture.truth), (rival, picture.baseline_answer), (candidate, picture.answer):
        if panel is None:
            continue
        figure = SubElement(whole, "figure")
        figure.append(_drawing(picture, panel, printable(title)))
        SubElement(figure, "figcaption").text = printable(title)
    legend = SubElement(whole, "p", {"class": "key"})
    for name, colour in picture.legend:
        SubElement(SubElement(legend, "span"), "i", style=f"background:{colour}").tail = printable(name)
    SubElement(legend, "span").text = printable(picture.caption)
    return whole


def _drawing(picture: Picture, panel: Panel, title: str) -> Element:
    drawing = Element("svg", {"viewBox": f"0 0 {picture.width} {picture.height}", "role": "img", "aria-label": title})
    for layer in filter(None, (picture.image, panel.regions)):
        SubElement(drawing, "image", href=layer, width=str(picture.width), height=str(picture.height))
    for frame in reversed(panel.frames):  # the most important on top
        _add_frame(drawing, frame)
    return drawing


def _add_frame(drawing: Element, frame: Frame) -> None:
    left, width, height = str(frame.left), str(frame.width), str(frame.height)
    SubElement(drawing, "rect", x=left, y=str(frame.top), width=width, height=height, stroke=frame.colour)
    line = str(max(frame.top - 2, _TEXT_HEIGHT))
    SubElement(drawing, "text", x=left, y=line, fill=frame.colour).text = printable(frame.label)
