"""Metrics of free text. The libraries of the `text` extra are imported only when a value is computed."""
