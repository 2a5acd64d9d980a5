"""Asking a system about rows, and keeping what it says."""
