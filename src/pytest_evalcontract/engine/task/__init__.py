"""The checks of a task contract."""
