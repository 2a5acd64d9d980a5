"""A folder for PYTHONPATH: it must hold nothing but the guard."""
