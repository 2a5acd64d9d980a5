"""task.yaml: its schema, and the checks that turn it into a contract."""
