"""Finished values that another tool has computed."""
