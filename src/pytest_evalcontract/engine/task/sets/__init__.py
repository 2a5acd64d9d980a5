"""Several test sets. Each has the evidence of a contract of its own, and their values and rules are combined here."""
