"""The one way in which a file's bytes become text."""


class NotUtf8(ValueError):
    """The message gives the remedy, and `line` says where the first stray byte stands."""

    def __init__(self, line: int) -> None:
        super().__init__("this is not UTF-8 text; save the file as UTF-8")
        self.line = line


def decode(content: bytes) -> str:
    """The text, without the byte-order mark that some programs put before it."""
    try:
        return content.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise NotUtf8(error.object.count(b"\n", 0, error.start) + 1) from None
