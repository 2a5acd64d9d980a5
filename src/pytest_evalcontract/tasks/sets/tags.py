"""Moved to `tasks/tags`."""

from pytest_evalcontract.tasks.tags.sequences import TagRows, Tags

__all__ = ["TagRows", "Tags"]
