"""The pictures of where an artifact differs from its reference, as shapes that `differences.html` draws."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from pytest_evalcontract.report.model import ContractReport
from pytest_evalcontract.verdict.records import DifferenceImage

from .views import featured

_MOST_PICTURES = 12
_LEVELS = "abcdefghi"
_WITHOUT_NUMBER = "?"


@dataclass(frozen=True)
class Shade:
    """All the cells of one colour, as an SVG path in which a cell is a unit square."""

    tone: str  # one of the page's colours
    opacity: float
    path: str


@dataclass(frozen=True)
class Picture:
    candidate: str
    check: str
    image: DifferenceImage

    @property
    def width(self) -> int:
        return max(map(len, self.image.rows))

    @property
    def height(self) -> int:
        return len(self.image.rows)

    @property
    def tones(self) -> set[str]:
        return {shade.tone for shade in self.shades()}

    def shades(self) -> Iterator[Shade]:
        paths: dict[str, str] = {}
        for y, row in enumerate(self.image.rows):
            for run in re.finditer(r"([^.])\1*", row):
                length = len(run[0])
                paths[run[1]] = paths.get(run[1], "") + f"M{run.start()} {y}h{length}v1h-{length}z"
        for character, path in sorted(paths.items()):
            if character == _WITHOUT_NUMBER:
                yield Shade("text", 1.0, path)
            else:
                level = _LEVELS.index(character.lower()) + 1
                yield Shade("failed" if character.islower() else "accent", (level + 1) / (len(_LEVELS) + 1), path)


def pictures(contract: ContractReport) -> list[Picture]:
    found = [
        Picture(result.name, check.id, image)
        for result in featured(contract, len(contract.candidates))
        for check in result.checks
        for image in check.details.differences
    ]
    return found[:_MOST_PICTURES]
