"""Intervals: over rows, over blocks of timed calls, and over repeated looks."""
