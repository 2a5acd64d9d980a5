"""The checks of a validation contract."""
