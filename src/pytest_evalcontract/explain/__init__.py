"""What changed between two candidates: which rows, classes and slices got worse."""
