"""The tasks. To add one, write a folder that exports a `TASK`, and list it in `registry.TASKS`."""
