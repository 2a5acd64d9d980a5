"""The places in which each key of a contract is tried, for tests/contract/test_key_effects.py."""
