"""`changes/index.html`: the rows, answers and errors that the report leaves out. It needs no extra.

The rows stand in the page as JSON, from which `rows.js` draws them.
"""

import base64
import hashlib
import json
from bisect import bisect_right
from collections.abc import Callable, Iterator
from itertools import accumulate
from pathlib import Path
from xml.etree.ElementTree import Element, SubElement, tostring

from pytest_evalcontract.report.model import ContractReport, Report
from pytest_evalcontract.report.text import printable
from pytest_evalcontract.text.wording import format_count
from pytest_evalcontract.verdict.changes import FOLDER, Examples, RowsFile, describe_counts

from .lettering import by_direction
from .pictures import picture_element
from .views import Card, cards_of

_ROOM = 20_000_000  # characters of rows on the whole page
_QUOTES = 3  # what a cell costs besides its text
_PANELS = 3  # of a picture, each of which repeats its image
_POLICY = (
    "default-src 'none'; script-src 'sha256-{}'; style-src 'unsafe-inline'; img-src data:; base-uri 'none'; "
    "form-action 'none'; require-trusted-types-for 'script'"
)


def render(report: Report, read: Callable[[RowsFile], Examples | None]) -> str | None:
    """None if there is nothing to show."""
    body, contracts = Element("body"), [(contract, _cards_with_rows(contract)) for contract in report.worst_first()]
    _add(body, "h1", "Rows and errors")
    _add(body, "p", "This page quotes the data and the answers. Show it only to those who may see them.", "muted")
    room = _Room(sum(len(cards) for _, cards in contracts))
    for contract, cards in contracts:
        article = Element("article")
        _add(_add(article, "h2", contract.path), "span", contract.status, f"pill {contract.status}")
        for title, texts in _withheld_texts(contract):
            section = _add(article, "section", style="card notes")
            _add(section, "h3", title)
            for text in texts:
                _add(section, "pre", text)
        for card, file in cards:
            if examples := read(file):
                article.append(_listing(card, file, room.fitted(examples)))
        if len(article) > 1:
            body.append(article)
    if (first := body.find("article/details")) is not None:
        first.set("open", "")
    return None if body.find("article") is None else _document(body)


def _cards_with_rows(contract: ContractReport) -> list[tuple[Card, RowsFile]]:
    return [(card, card.changes.file) for card in cards_of(contract) if card.changes.file]


def _withheld_texts(contract: ContractReport) -> Iterator[tuple[str, list[str]]]:
    """Each once, as one error fails every check that needs the same answers."""
    seen: set[tuple[str, str]] = set()
    for record in sorted(contract.records, key=lambda record: record.outcome == "passed"):
        texts = dict.fromkeys(filter(None, (record.withheld.message, *record.withheld.details)))
        if new := [text for text in texts if (record.candidate, text) not in seen]:
            seen.update((record.candidate, text) for text in new)
            yield f"{record.candidate}: {record.check} ({record.outcome})", new


class _Room:
    """Half of the page is shared equally among the lists. The other half goes to the first, which matter most."""

    def __init__(self, lists: int) -> None:
        self._share, self._spare = _ROOM // 2 // max(lists, 1), _ROOM // 2

    def fitted(self, examples: Examples) -> Examples:
        columns = [*examples.own.values(), *(cells for _, cells in examples.columns)]
        sizes = [sum(lengths) + _QUOTES * len(columns) for lengths in zip(*(map(len, c) for c in columns), strict=True)]
        for row, picture in enumerate(examples.pictures[: len(sizes)]):
            sizes[row] += _PANELS * len(picture.model_dump_json())
        totals = list(accumulate(sizes))
        rows = max(1, bisect_right(totals, self._share + self._spare))
        self._spare += self._share - totals[rows - 1]
        return examples.first(rows)


def _listing(card: Card, file: RowsFile, examples: Examples) -> Element:
    changes = card.changes
    section = Element("details", {"class": "card changes listing", "id": file.path})
    against = f" against {changes.rival}" if changes.rival else ""
    title = _add(section, "summary", f"{card.candidate}{against}: {', '.join(card.metrics)} ")
    _add(title, "small", describe_counts(changes))
    key = _add(section, "p", f"A row's score is {changes.score}. " if changes.score else "", "key")
    link = _add(key, "a", f"The CSV has {format_count(file.rows, 'row')} in full.")
    link.set("href", file.path.removeprefix(f"{FOLDER}/"))
    for sentence in _left_out(card, examples):
        _add(section, "p", sentence, "left-out")
    _add(section, "div", "The rows are drawn by a script, which has not run here. The CSV has them too.", "rows-here")
    _add_script(section, _as_json(card, examples)).set("type", "application/json")
    for picture in examples.pictures:
        SubElement(section, "template").append(picture_element(picture, changes.rival or "", card.candidate))
    return section


def _left_out(card: Card, examples: Examples) -> Iterator[str]:
    shown, total = len(examples.own["id"]), card.changes.blamed + card.changes.better
    if shown < total:
        yield f"This list has the first {shown:,} of {total:,} rows, the worst first. It leaves out {total - shown:,}."
    if 0 < len(examples.pictures) < min(shown, card.changes.blamed):
        yield f"Only the first {len(examples.pictures)} rows have a picture."
    if examples.more_columns:
        yield f"It leaves out {format_count(examples.more_columns, 'column')} of the data, which the CSV has."


def _as_json(card: Card, examples: Examples) -> str:
    changes, candidate = card.changes, card.candidate
    classes = {f"class {loss.name}": loss.name for loss in changes.classes}
    titles = {
        "broke": "broke",
        **({} if "broke" in examples.own else {"truth": "truth"}),
        "baseline_answer": changes.rival,
        "answer": candidate,
        "baseline_reason": f"judge on {changes.rival}",
        "reason": f"judge on {candidate}",
    }
    content = {
        "own": examples.own,
        "columns": examples.columns,
        "titles": titles,
        "blamed": changes.blamed,
        "answers": 1 if changes.rival else changes.answers,
        "truth_is_class": "truth" in examples.own and any(not loss.measure for loss in changes.classes),
        "classes": [(classes[name], rows) for name, rows in examples.groups.items() if name in classes],
        "slices": [(name, rows) for name, rows in examples.groups.items() if name not in classes],
    }
    # Only a `<` could end the script's element.
    return json.dumps(content, ensure_ascii=False, separators=(",", ":")).replace("<", "\\u003c")


def _document(body: Element) -> str:
    script, *styles = (
        Path(__file__).with_name(name).read_text("utf-8") for name in ("rows.js", "page.css", "rows.css")
    )
    _add_script(body, script)
    policy = _POLICY.format(base64.b64encode(hashlib.sha256(script.encode()).digest()).decode())
    page = Element("html", lang="en")
    head = SubElement(page, "head")
    SubElement(head, "meta", charset="utf-8")
    SubElement(head, "meta", name="viewport", content="width=device-width, initial-scale=1")
    SubElement(head, "meta", {"http-equiv": "Content-Security-Policy", "content": policy})
    SubElement(head, "link", rel="icon", href="data:,")
    SubElement(head, "title").text = "Rows and errors"
    SubElement(head, "style").text = "".join(styles)
    page.append(body)
    return f"<!doctype html>\n{tostring(page, 'unicode', method='html')}\n"


def _add_script(parent: Element, text: str) -> Element:
    """Its text is written as it is."""
    script = SubElement(parent, "script")
    script.text = text
    return script


def _add(parent: Element, tag: str, text: str = "", style: str = "") -> Element:
    element = SubElement(parent, tag, {"class": style} if style else {})
    for piece, is_leftward in by_direction(printable(text)):
        if is_leftward:
            SubElement(element, "bdi").text = piece
        elif len(element):
            element[-1].tail = piece
        else:
            element.text = piece
    return element
