"""Files of scientific results, inspected and compared with their references."""
