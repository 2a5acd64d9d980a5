"""Intervals for the difference between two candidates: whole, by group, and slice by slice."""
