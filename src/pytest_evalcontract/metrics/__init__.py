"""Metrics and health checks over rows, and the interval for a difference between two candidates."""
