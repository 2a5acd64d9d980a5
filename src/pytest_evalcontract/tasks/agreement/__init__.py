"""Answers beside the baseline's, without a truth."""
