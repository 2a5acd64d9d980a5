"""How much a compressed file may unpack to, so that a few kilobytes cannot fill the memory."""

import zipfile
from pathlib import Path

from pytest_evalcontract.host.errors import EvidenceError

UNPACKED_BYTES = 2**30  # allowed of any file
MOST_RATIO = 200  # allowed of a larger one; the rows of real results differ, so they shrink far less
VALUE_BYTES = 8  # the least that a value counts as, since it is worked on as a double


def refuse_unpacked_size(name: str, size: int, stored: int) -> None:
    """For a table of `stored` bytes, of which `size` would be held in memory."""
    if size > (limit := max(UNPACKED_BYTES, MOST_RATIO * stored)):
        raise EvidenceError(
            f"{name}: unpacked, it is over the limit of {limit:,} bytes for a file of {stored:,}; "
            "if it is meant to be so large, save it as CSV or another format without compression"
        )


def refuse_large_archive(name: str, path: Path) -> None:
    """For a zip file. Python unpacks no more of a member than the size that the archive declares."""
    with zipfile.ZipFile(path) as archive:
        refuse_unpacked_size(name, sum(member.file_size for member in archive.infolist()), path.stat().st_size)
