"""validation.yaml and verifiers.yaml: their schemas, and the checks that turn them into a contract."""
