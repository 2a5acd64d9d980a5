"""A model's or a file's outputs as arrays with one entry a row, so that two candidates can be compared."""
