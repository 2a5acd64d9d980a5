"""`changes/index.html`: the rows, answers and errors that the report leaves out. It needs no extra."""

import re
from collections.abc import Iterator, Mapping, Sequence
from difflib import SequenceMatcher
from pathlib import Path
from xml.etree.ElementTree import Element, SubElement, tostring

from pytest_evalcontract.host.errors import in_full
from pytest_evalcontract.report.model import ContractReport, Report
from pytest_evalcontract.report.text import printable
from pytest_evalcontract.verdict.changes import FOLDER, Example, RowsFile, describe_counts

from .pictures import picture_element
from .views import Card, cards_of, format_arrow

_BUDGET = 250_000  # characters of rows on the whole page; escaped and marked up, they stay under 4 MB
_PICTURE_SHARE = 0.2  # of its characters that a picture costs, since it needs no escaping and little markup
_MARKUP = 50  # what a cell costs besides its text
# Words, but single characters in scripts that put no spaces between words.
_TOKEN = re.compile(r"[^\W\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff]+|\s+|.", re.DOTALL)


def render(report: Report, examples: Mapping[RowsFile, Sequence[Example]]) -> str:
    body, room = Element("body"), _BUDGET
    _add(body, "h1", "Rows and errors")
    _add(body, "p", "This page quotes the data and the answers. Show it only to those who may see them.", "muted")
    for contract in report.worst_first():
        article = Element("article")
        _add(article, "h2", contract.path)
        for title, texts in _withheld_texts(contract):
            section = _section(article, title)
            for text in texts:
                _add(section, "pre", in_full(text))
        for card in cards_of(contract):
            if (file := card.changes.file) and file in examples:
                room = _add_rows(article, card, file, examples[file], room)
        if article.find("section") is not None:
            body.append(article)
    head, style = (Path(__file__).parent.joinpath(name).read_text("utf-8") for name in ("parts/head.html", "page.css"))
    head += f"<title>Rows and errors</title>\n<style>{style}</style>\n</head>"
    return f"{head}\n{tostring(body, 'unicode', method='html')}\n</html>\n"


def _withheld_texts(contract: ContractReport) -> Iterator[tuple[str, list[str]]]:
    """Each once, as one error fails every check that needs the same answers."""
    seen: set[tuple[str, str]] = set()
    for record in sorted(contract.records, key=lambda record: record.outcome == "passed"):
        texts = dict.fromkeys(filter(None, (record.withheld.message, *record.withheld.details)))
        if new := [text for text in texts if (record.candidate, text) not in seen]:
            seen.update((record.candidate, text) for text in new)
            yield f"{record.candidate}: {record.check} ({record.outcome})", new


def _add_rows(article: Element, card: Card, file: RowsFile, examples: Sequence[Example], room: int) -> int:
    """Gives the room that is left."""
    changes = card.changes
    section = _section(article, f"{card.candidate} against {changes.rival or 'the truth'}: {', '.join(card.metrics)}")
    summary, shown = _add(section, "p", style="key"), 0
    for example in examples:
        room -= len(example.model_dump_json(exclude={"picture"})) + _MARKUP * len(example.columns)
        room -= round(_PICTURE_SHARE * len(example.picture.model_dump_json())) if example.picture else 0
        if room > 0:
            _add_row(_add(section, "div", style="changed-row"), card, example)
            shown += 1
    summary.text = f"Shown: {shown:,} of {changes.blamed:,}; {describe_counts(changes)}. "
    summary.text += f"A row's score is {changes.score}. " if changes.score else ""
    _add(summary, "a", f"The CSV lists {file.rows:,}.").set("href", file.path.removeprefix(f"{FOLDER}/"))
    return room


def _add_row(row: Element, card: Card, example: Example) -> None:
    title = _add(row, "p", "" if example.id.startswith("row ") else "row ")
    _add(title, "code", example.id).tail = " · "
    _add(title, "span", format_arrow(example), "fall")
    rival, answers = card.changes.rival or "", card.changes.answers
    if answers > 1 and not rival and example.value is not None:
        _add(title, "span", f" · right in {round(example.value * answers)} of {answers}")
    if example.picture:
        row.append(picture_element(example.picture, rival, card.candidate))
    fields = _add(row, "dl")
    if example.broke:
        _add_field(fields, "broke", example.broke)
    elif example.truth is not None:
        _add_field(fields, "truth", example.truth)
    if example.baseline_answer is not None:
        _mark_differences(_add_field(fields, rival), example.baseline_answer, example.answer or "", "del")
    if example.answer is not None:
        other = example.baseline_answer or "" if rival else example.answer
        _mark_differences(_add_field(fields, card.candidate), example.answer, other, "ins")
    for name, reason in (rival, example.baseline_reason), (card.candidate, example.reason):
        if reason:
            _add_field(fields, f"judge on {name}", reason)
    for name, cell in example.columns:
        _add_field(fields, name, cell)


def _mark_differences(parent: Element, answer: str, other: str, tag: str) -> None:
    tokens = _TOKEN.findall(answer)
    if not tokens:
        _add(parent, "i", "(empty)", "muted")
    for kind, start, end, _, _ in SequenceMatcher(None, tokens, _TOKEN.findall(other)).get_opcodes():
        text = "".join(tokens[start:end])
        if text and kind != "equal":
            _add(parent, tag, text)
        elif len(parent):
            parent[-1].tail = (parent[-1].tail or "") + printable(text)
        else:
            parent.text = (parent.text or "") + printable(text)


def _section(article: Element, title: str) -> Element:
    section = _add(article, "section", style="card notes changes")
    _add(section, "h3", title)
    return section


def _add_field(fields: Element, name: str, text: str = "") -> Element:
    _add(fields, "dt", name)
    return _add(fields, "dd", text)


def _add(parent: Element, tag: str, text: str = "", style: str = "") -> Element:
    element = SubElement(parent, tag, {"class": style} if style else {})
    element.text = printable(text)
    return element
