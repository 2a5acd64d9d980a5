"""Ranked ids for each query."""
