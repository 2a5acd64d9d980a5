"""Rewrites the reference's tables from the descriptions in the code: `python docs/generate.py`.

A table stands between `<!-- generated: NAME -->` and `<!-- end -->`. NAME is `options`, `metrics`, `doubts` or the
class of a section of a contract. To link a row to more detail, make its first cell a link by hand; that link is kept.
"""

import inspect
import json
import re
from pathlib import Path
from typing import Literal, get_args, get_origin

from pytest_evalcontract import plugin
from pytest_evalcontract.contract.doubts import Assumption
from pytest_evalcontract.contract.task.schema import Rubric, TaskFile
from pytest_evalcontract.contract.task.siderius import Declaration
from pytest_evalcontract.contract.validation.schema import ValidationFile, VerifiersFile
from pytest_evalcontract.contract.yaml.fields import SIDERIUS_ONLY, Node
from pytest_evalcontract.tasks.registry import built_ins

PAGES = sorted(Path(__file__).parent.glob("reference/*.md"))
BLOCK = re.compile(r"<!-- generated: (\w+) -->\n(.*?)<!-- end -->", re.DOTALL)


def sections_in(annotation):
    """The sections of a contract that a type can hold, at any depth, by their names."""
    if isinstance(annotation, type) and issubclass(annotation, Node):
        found, parts = (
            {annotation.__name__: annotation},
            [field.annotation for field in annotation.model_fields.values()],
        )
    else:
        found, parts = {}, get_args(annotation)
    for part in parts:
        found |= sections_in(part)
    return found


SECTIONS = sections_in(TaskFile | Rubric | Declaration | ValidationFile | VerifiersFile)


def keys(section):
    """A section's own keys come before those that it shares with others."""
    yield "Key", "Meaning", "Default"
    for name in dict.fromkeys(name for base in section.__mro__ for name in inspect.get_annotations(base)):
        if (field := section.model_fields.get(name)) and section.without_rule.get(name) != SIDERIUS_ONLY:
            yield f"`{field.alias or name}`", _meaning(field), _default(field)


def _meaning(field):
    kinds = [field.annotation, *get_args(field.annotation)]
    choices = [f"`{choice}`" for kind in kinds if get_origin(kind) is Literal for choice in get_args(kind)]
    if get_origin(field.annotation) is dict or all(choice in field.description for choice in choices):
        return field.description
    listed = " or ".join(filter(None, [", ".join(choices[:-1]), choices[-1]]))
    first, mark, rest = field.description.removesuffix(".").partition(";")
    return f"{first}: {listed}{mark}{rest}."


def _default(field):
    if field.is_required():
        return "required"
    if field.default in (None, [], {}):
        return ""
    return f"`{field.default if isinstance(field.default, str) else json.dumps(field.default).removesuffix('.0')}`"


class _Parser(list):
    """Stands in for pytest's, and keeps a row for each option."""

    def getgroup(self, *_):
        return self

    def addoption(self, flag, *, help, metavar=None, **_):
        self.append((f"`{flag}={metavar}`" if metavar else f"`{flag}`", help))

    def addini(self, name, *, help, **_):
        self.append((f"`{name}` (ini)", help))


def options():
    parser = _Parser([("Option", "Effect")])
    plugin.pytest_addoption(parser)
    return parser


def metrics():
    yield "Id", "Better", "Value", "`kwargs`"
    for name, metric in built_ins().items():
        yield f"`{name}`", metric.direction, metric.description, ", ".join(map(_parameter, metric.kwargs.values()))


def _parameter(parameter):
    if parameter.default is parameter.empty:
        return f"`{parameter.name}` (required)"
    return f"`{parameter.name}`" + ("" if parameter.default is None else f" (`{json.dumps(parameter.default)}`)")


def doubts():
    yield "Assumption", "What was noticed", "Remedy"
    for each in Assumption:
        yield f"`{each.word}:{each.subject}`" if each.subject else f"`{each.word}`", each.noticed, each.remedy


TABLES = {"options": options, "metrics": metrics, "doubts": doubts}


def _rewritten(block):
    name, old = block.groups()
    links = {text: link for link, text in re.findall(r"^\| (\[(.+?)\]\(.+?\)) \|", old, re.MULTILINE)}
    rows = TABLES[name]() if name in TABLES else keys(SECTIONS[name])
    header, *body = zip(*(column for column in zip(*rows, strict=True) if any(column[1:])), strict=True)
    lines = [_line(header), "|---" * len(header) + "|", *(_line([links.get(key, key), *rest]) for key, *rest in body)]
    return "\n".join([f"<!-- generated: {name} -->", "", *lines, "", "<!-- end -->"])


def _line(cells):
    return "|" + "".join(" " + cell.replace("|", "\\|") + " |" if cell else " |" for cell in cells)


def with_tables(text):
    return BLOCK.sub(_rewritten, text)


if __name__ == "__main__":
    for page in PAGES:
        page.write_text(with_tables(page.read_text(encoding="utf-8")), encoding="utf-8")
