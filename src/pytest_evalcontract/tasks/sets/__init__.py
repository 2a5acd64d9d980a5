"""Several labels a row: sets, and sequences of tags."""
