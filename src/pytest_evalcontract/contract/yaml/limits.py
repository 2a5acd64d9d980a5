"""Input past these limits is refused."""

FILE_BYTES = 2**20
NESTING = 64
VALUES = 200_000  # after aliases are expanded
TEXT_BYTES = 16 * FILE_BYTES  # likewise
CANDIDATES = 10_000
