"""The report as one HTML page. It needs the `html` extra."""
