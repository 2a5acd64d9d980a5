"""YAML text to trees that remember their lines, and the field types that schemas are made of."""
