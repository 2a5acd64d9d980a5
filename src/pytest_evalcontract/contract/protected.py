"""Which keys of a contract a change may edit without a review."""

from .meaning import without_free_keys

__all__ = ["without_free_keys"]
