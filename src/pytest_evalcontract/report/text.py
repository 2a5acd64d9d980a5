"""Users' text, made safe to show."""

import re

from pytest_evalcontract.host.errors import in_full

# Control characters, line and paragraph separators, bidirectional overrides, and what XML cannot hold.
_HIDDEN = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")
# A CI runner would obey these in a log.
_COMMANDS = re.compile(r"^([^\S\n]*:)(?=:)|(#)(?=#(?:vso)?\[)", re.MULTILINE)


def printable(text: str) -> str:
    """Text with its line breaks kept, and all that a terminal or a CI runner would act on spelled out."""
    visible = _HIDDEN.sub(lambda found: ascii(found[0])[1:-1], in_full(text))
    return _COMMANDS.sub(lambda found: found[0] + "\\", visible)


def one_line(text: str) -> str:
    return printable(text.replace("\n", "\\n"))
