"""Values over time, from saved reports."""
