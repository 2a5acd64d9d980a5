"""Measuring a running model: its calls timed alone or in pairs, and what its process uses."""
